//! A C task as the core's `Work`: in full, and in small forms for the common cases.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use corepool::host::Work;
use corepool::{Failure, Outcome, TaskInfo, Unstarted};

use crate::boundary::{Opaque, c_pointer};
use crate::options::Options;
use crate::status::corepool_status;
use crate::{task, tsan};

/// A task's body, with no result.
pub type corepool_run_fn = Option<extern "C" fn(arg: *mut c_void)>;

/// A task's body. It returns 0 and may store a result, or returns a failure code of your choosing.
/// `result` is never NULL, and `*result` starts as NULL. See also corepool_fail().
pub type corepool_call_fn =
    Option<extern "C" fn(arg: *mut c_void, result: *mut *mut c_void) -> c_int>;

/// Releases a task's argument. It runs exactly once for an accepted task, when the body has left or
/// can no longer start, on the thread that ends the task. That may be before the submit call returns.
pub type corepool_finalizer_fn = Option<extern "C" fn(arg: *mut c_void, outcome: corepool_status)>;

/// Frees something. `free` itself will do.
pub type corepool_destroy_fn = Option<extern "C" fn(pointer: *mut c_void)>;

pub(crate) type RunFn = extern "C" fn(*mut c_void);
pub(crate) type CallFn = extern "C" fn(*mut c_void, *mut *mut c_void) -> c_int;

/// An argument that travels with its task, and so needs no allocation and no finalizer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_inline_arg {
    /// Any bytes.
    pub words: [*mut c_void; 2],
}

/// How a task was submitted.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum corepool_kind {
    /// To run as soon as it could.
    Immediate = 0,
    /// As a one-shot timer.
    Delayed = 1,
    /// As a periodic task.
    Periodic = 2,
}

/// A task, as a callback or a handed-back list shows it. The library owns the struct.
#[repr(C)]
pub struct corepool_task_info {
    /// Its body, if that is a corepool_run_fn. Otherwise NULL.
    pub run: corepool_run_fn,
    /// Its body, if that is a corepool_call_fn. Otherwise NULL.
    pub call: corepool_call_fn,
    /// Its argument. For an inline task, a copy that lasts as long as this struct.
    pub arg: *mut c_void,
    /// Its finalizer, or NULL.
    pub finalizer: corepool_finalizer_fn,
    /// Its name, or NULL.
    pub name: *const c_char,
    /// From its options.
    pub user_data: *mut c_void,
    /// How it was submitted.
    pub kind: corepool_kind,
}

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Run(RunFn, Opaque),
    Call(CallFn, Opaque),
    /// The argument is the caller's again once its invoke call returns.
    Borrowing(CallFn, Opaque),
    Inline(CallFn, [Opaque; 2]),
}

/// `Body` taken apart, so that its tag shares a word with the other small fields.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    function: Function,
    words: [Opaque; 2],
    finalizer: corepool_finalizer_fn,
    destroy_result: corepool_destroy_fn,
    form: Form,
    /// The pool runs it after earlier bodies: those of its key, or its own earlier runs.
    is_in_series: bool,
    kind: corepool_kind,
}

#[derive(Clone, Copy)]
union Function {
    run: RunFn,
    call: CallFn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Run,
    Call,
    Borrowing,
    Inline,
}

impl Job {
    #[inline(always)]
    pub(crate) fn new(body: Body, finalizer: corepool_finalizer_fn) -> Self {
        let pad = |arg| [arg, Opaque(ptr::null_mut())];
        let (form, function, words) = match body {
            Body::Run(run, arg) => (Form::Run, Function { run }, pad(arg)),
            Body::Call(call, arg) => (Form::Call, Function { call }, pad(arg)),
            Body::Borrowing(call, arg) => (Form::Borrowing, Function { call }, pad(arg)),
            Body::Inline(call, words) => (Form::Inline, Function { call }, words),
        };
        let kind = corepool_kind::Immediate;
        Self { function, words, finalizer, destroy_result: None, form, is_in_series: false, kind }
    }

    /// `default` is the pool's finalizer, which is only for arguments that the task owns.
    #[inline(always)]
    pub(crate) fn with(body: Body, options: &Options, default: corepool_finalizer_fn) -> Self {
        let default = default.filter(|_| matches!(body, Body::Run(..) | Body::Call(..)));
        Self {
            destroy_result: options.destroy_result,
            is_in_series: options.task.key.is_some(),
            ..Self::new(body, options.finalizer.or(default))
        }
    }

    pub(crate) fn timer(self, kind: corepool_kind) -> Self {
        Self { kind, is_in_series: kind == corepool_kind::Periodic, ..self }
    }

    #[inline(always)]
    fn body(&self) -> Body {
        let (function, [arg, _]) = (self.function, self.words);
        // SAFETY: `new` wrote the field that goes with the form.
        unsafe {
            match self.form {
                Form::Run => Body::Run(function.run, arg),
                Form::Call => Body::Call(function.call, arg),
                Form::Borrowing => Body::Borrowing(function.call, arg),
                Form::Inline => Body::Inline(function.call, self.words),
            }
        }
    }

    #[inline(always)]
    fn arg(&mut self) -> *mut c_void {
        if self.form == Form::Inline { self.words.as_mut_ptr().cast() } else { self.words[0].0 }
    }

    pub(crate) fn borrows_arg(&self) -> bool {
        self.form == Form::Borrowing
    }

    /// The same task in three words, if it has no more to say than that.
    #[inline(always)]
    pub(crate) fn compact(&self) -> Option<Compact> {
        match self.body() {
            _ if self.is_in_series || self.destroy_result.is_some() => None,
            Body::Run(run, arg) => Some(Compact::Run(SmallRun(run, arg, self.finalizer))),
            Body::Call(call, arg) => Some(Compact::Call(SmallCall(call, arg, self.finalizer))),
            Body::Inline(call, words) if self.finalizer.is_none() => {
                Some(Compact::Inline(SmallInline(call, words)))
            }
            _ => None,
        }
    }

    /// The view borrows from `self` and `name`.
    pub(crate) fn info(&mut self, name: &Option<CString>, tag: usize) -> corepool_task_info {
        let (run, call) = match self.body() {
            Body::Run(run, _) => (Some(run), None),
            Body::Call(call, _) | Body::Borrowing(call, _) | Body::Inline(call, _) => {
                (None, Some(call))
            }
        };
        corepool_task_info {
            run,
            call,
            arg: self.arg(),
            finalizer: self.finalizer,
            name: c_pointer(name),
            user_data: ptr::with_exposed_provenance_mut(tag),
            kind: self.kind,
        }
    }
}

impl Work for Job {
    type Output = Value;

    #[inline(always)]
    fn run(&mut self) -> Result<Value, Failure> {
        if self.is_in_series {
            tsan::observe();
        }
        let (body, arg) = (self.body(), self.arg());
        let (code, result) = tsan::callback(move || {
            let mut result = ptr::null_mut();
            match body {
                Body::Run(run, _) => run(arg),
                Body::Call(call, _) | Body::Borrowing(call, _) | Body::Inline(call, _) => {
                    return (call(arg, &raw mut result), result);
                }
            }
            (0, result)
        });
        let value = Value::new(result, self.destroy_result);
        task::check(code).map(|()| value)
    }

    #[inline(always)]
    fn release(mut self, outcome: Outcome) {
        if let Some(finalizer) = self.finalizer {
            if self.is_in_series {
                tsan::observe();
            }
            let arg = self.arg();
            tsan::callback(move || finalizer(arg, outcome.into()));
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SmallRun(pub(crate) RunFn, pub(crate) Opaque, pub(crate) corepool_finalizer_fn);

#[derive(Clone, Copy)]
pub(crate) struct SmallCall(pub(crate) CallFn, pub(crate) Opaque, pub(crate) corepool_finalizer_fn);

#[derive(Clone, Copy)]
pub(crate) struct SmallInline(pub(crate) CallFn, pub(crate) [Opaque; 2]);

/// With no finalizer, which makes its future a word smaller.
#[derive(Clone, Copy)]
pub(crate) struct BareCall(pub(crate) CallFn, pub(crate) Opaque);

#[derive(Clone, Copy)]
pub(crate) struct BareTimer(pub(crate) CallFn, pub(crate) Opaque);

pub(crate) enum Compact {
    Run(SmallRun),
    Call(SmallCall),
    Inline(SmallInline),
}

/// Each small form behaves as the `Job` that it stands for, which the compiler folds away.
macro_rules! small_forms {
    ($($form:ident: |$small:ident| $job:expr,)*) => {
        $(
            const _: () = assert!(size_of::<$form>() <= 3 * size_of::<usize>());

            impl From<$form> for Job {
                #[inline(always)]
                fn from($small: $form) -> Self {
                    $job
                }
            }

            impl Work for $form {
                type Output = Value;

                #[inline(always)]
                fn run(&mut self) -> Result<Value, Failure> {
                    Job::from(*self).run()
                }

                #[inline(always)]
                fn release(self, outcome: Outcome) {
                    Job::from(self).release(outcome);
                }
            }
        )*

        impl Job {
            pub(crate) fn shown_in(task: TaskInfo<'_>) -> Self {
                let job = task.work().copied()$(.or(task.work::<$form>().map(|&w| w.into())))*;
                job.expect("a C pool has only C tasks")
            }

            pub(crate) fn taken_from(task: Unstarted) -> Self {
                let job = task.into_work()$(.or_else(|t| t.into_work::<$form>().map(Self::from)))*;
                job.expect("a C pool has only C tasks")
            }
        }
    };
}

small_forms! {
    SmallRun: |small| Job::new(Body::Run(small.0, small.1), small.2),
    SmallCall: |small| Job::new(Body::Call(small.0, small.1), small.2),
    SmallInline: |small| Job::new(Body::Inline(small.0, small.1), None),
    BareCall: |bare| Job::new(Body::Call(bare.0, bare.1), None),
    BareTimer: |bare| Job::new(Body::Call(bare.0, bare.1), None).timer(corepool_kind::Delayed),
}

/// A task's result.
pub(crate) struct Value {
    result: Opaque,
    /// Its destructor, null if it has none, or `TAKEN`.
    owner: AtomicPtr<()>,
}

const TAKEN: *mut () = ptr::without_provenance_mut(usize::MAX);

impl Value {
    #[inline(always)]
    fn new(result: *mut c_void, destroy: corepool_destroy_fn) -> Self {
        let owner = destroy.map_or(ptr::null_mut(), |destroy| destroy as *mut ());
        Self { result: Opaque(result), owner: AtomicPtr::new(owner) }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<*mut c_void> {
        (self.owner.load(Ordering::Relaxed) != TAKEN).then_some(self.result.0)
    }

    pub(crate) fn take(&self) -> Option<*mut c_void> {
        (self.owner.swap(TAKEN, Ordering::Relaxed) != TAKEN).then_some(self.result.0)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        let (owner, result) = (*self.owner.get_mut(), self.result.0);
        if !owner.is_null() && owner != TAKEN && !result.is_null() {
            // SAFETY: any other value is the function that `new` was given.
            let destroy = unsafe { mem::transmute::<*mut (), extern "C" fn(*mut c_void)>(owner) };
            tsan::later_callback(|| destroy(result));
        }
    }
}
