//! Futures. A handle is the core's own one-word `SharedFuture`, so it costs no allocation.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::{ptr, slice};

use corepool::host::Milestone;
use corepool::{Future, Outcome, SharedFuture, TaskError, TaskState, WaitError};

use crate::boundary::{Opaque, copy_text, give, required, status, value};
use crate::job::Value;
use crate::status::{COREPOOL_TAKEN, COREPOOL_TIMEOUT, Error, Result, corepool_status};
use crate::task::{self, corepool_failure};
use crate::tsan;
use crate::values::{nanos, timeout};

/// A task's outcome and result. It outlives its pool.
pub struct corepool_future {}

pub(crate) type Handle = SharedFuture<Value>;

impl corepool_future {
    #[inline(always)]
    pub(crate) fn new(future: Future<Value>) -> *mut Self {
        Self::from_handle(future.share())
    }

    #[inline(always)]
    pub(crate) fn from_handle(handle: Handle) -> *mut Self {
        // SAFETY: a handle is one pointer, and is only ever turned back into a handle.
        unsafe { mem::transmute(handle) }
    }

    /// # Safety
    /// `future` is NULL, or came from `from_handle` and is not freed while the result is in use.
    #[inline(always)]
    pub(crate) unsafe fn borrow(future: *const Self) -> Result<ManuallyDrop<Handle>> {
        required("future", (!future.is_null()).then_some(()))?;
        // SAFETY: by this function's contract.
        Ok(unsafe { mem::transmute::<*const Self, ManuallyDrop<Handle>>(future) })
    }
}

/// Where a task is in its life.
#[repr(C)]
pub enum corepool_task_state {
    /// A timer that is not yet due.
    Scheduled = 0,
    /// Waiting to start.
    Queued = 1,
    /// Started, or in the act of ending.
    Running = 2,
    /// It has an outcome, for good.
    Done = 3,
}

/// Told of a task's end. `future` is lent for the call. A failure code goes to the error handler.
pub type corepool_done_fn = Option<
    extern "C" fn(
        context: *mut c_void,
        future: *mut corepool_future,
        outcome: corepool_status,
    ) -> c_int,
>;

/// # Safety
/// As `corepool_future::borrow`.
#[inline(always)]
unsafe fn read(
    future: *const corepool_future,
    timeout_ns: i64,
    result: Option<&mut MaybeUninit<*mut c_void>>,
    access: fn(&Value) -> Option<*mut c_void>,
) -> corepool_status {
    status(move || {
        // SAFETY: by this function's contract.
        let future = unsafe { corepool_future::borrow(future) }?;
        let value = future.wait(timeout(timeout_ns)?).map_err(Error::from);
        if !matches!(value, Err(Error(COREPOOL_TIMEOUT))) {
            tsan::observe();
        }
        let taken = || Error::new(COREPOOL_TAKEN, "the result has been taken already");
        let pointer = access(value?).ok_or_else(taken)?;
        give(result, || pointer);
        Ok(())
    })
}

/// # Safety
/// As `corepool_future::borrow`.
unsafe fn query<T: Default>(future: *const corepool_future, ask: impl FnOnce(&Handle) -> T) -> T {
    // SAFETY: by this function's contract.
    value(|| unsafe { corepool_future::borrow(future) }.map(|future| ask(&future)))
}

/// # Safety
/// As `corepool_future::borrow`.
unsafe fn wait(
    future: *const corepool_future,
    outcome: Option<&mut MaybeUninit<corepool_status>>,
    until: impl FnOnce(&Handle) -> Result<Outcome>,
) -> corepool_status {
    status(|| {
        // SAFETY: by this function's contract.
        let reached = until(&*unsafe { corepool_future::borrow(future) }?)?;
        tsan::observe();
        give(outcome, || reached.into());
        Ok(())
    })
}

/// # Safety
/// As `corepool_future::borrow`.
unsafe fn watch(
    future: *const corepool_future,
    milestone: Milestone,
    callback: corepool_done_fn,
    context: Opaque,
) -> corepool_status {
    status(|| {
        // SAFETY: by this function's contract.
        let future = Handle::clone(&*unsafe { corepool_future::borrow(future) }?);
        let (callback, lent) = (required("callback", callback)?, future.clone());
        if future.claim().is_inherited() && future.claim().reached(milestone).is_none() {
            return Err(WaitError::Forked.into());
        }
        future.claim().on(milestone, move |outcome| {
            let lent = corepool_future::from_handle(lent);
            let code = tsan::later_callback(|| callback(context.get(), lent, outcome.into()));
            let result = task::check(code);
            // SAFETY: the callback only borrowed it.
            unsafe { corepool_future_free(lent) };
            result
        });
        Ok(())
    })
}

fn has_outcome(future: &Handle) -> Option<Outcome> {
    future.claim().outcome().inspect(|_| tsan::observe())
}

/// Waits for the task, and returns its outcome; or COREPOOL_TIMEOUT, WOULD_DEADLOCK or FORKED if the
/// wait ends first. On COREPOOL_OK, `*result` is borrowed until the future is freed. `result` may be
/// NULL. This can be repeated, and from many threads.
///
/// A worker that waits without a limit for a task of its own pool does not deadlock it: the pool
/// grows, or the worker runs that task.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_get(
    future: *mut corepool_future,
    timeout_ns: i64,
    result: Option<&mut MaybeUninit<*mut c_void>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { read(future, timeout_ns, result, Value::get) }
}

/// As corepool_future_get(), but `*result` becomes yours, and `destroy_result` will not run. Later
/// reads return COREPOOL_TAKEN. If `result` is NULL, nothing is taken.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_take(
    future: *mut corepool_future,
    timeout_ns: i64,
    result: Option<&mut MaybeUninit<*mut c_void>>,
) -> corepool_status {
    let access = if result.is_some() { Value::take } else { Value::get };
    // SAFETY: by the header's rules.
    unsafe { read(future, timeout_ns, result, access) }
}

/// Waits until the task has an outcome, whatever it is, then returns COREPOOL_OK. `outcome` may be
/// NULL. This does not count as reading a failure.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_wait(
    future: *mut corepool_future,
    timeout_ns: i64,
    outcome: Option<&mut MaybeUninit<corepool_status>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { wait(future, outcome, |future| Ok(future.wait_done(timeout(timeout_ns)?)?)) }
}

/// As corepool_future_wait(), but until the body has left or can no longer start, and the finalizer
/// has run. Then what the task borrowed is safe to free. A task that is interrupted or times out has
/// its outcome before that.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_wait_left(
    future: *mut corepool_future,
    timeout_ns: i64,
    outcome: Option<&mut MaybeUninit<corepool_status>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { wait(future, outcome, |future| Ok(future.wait_left(timeout(timeout_ns)?)?)) }
}

/// Cancels a task that has not started, or ends a periodic task's series. With `interrupt`, a
/// running task is cancelled too: its waiters wake at once, corepool_interrupted() turns true for
/// it, and its result is destroyed. Returns whether this call gave the task its outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_cancel(
    future: *mut corepool_future,
    interrupt: bool,
) -> bool {
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| if interrupt { future.interrupt() } else { future.cancel() }) }
}

/// Says where the task is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_state(
    future: *const corepool_future,
    out: Option<&mut MaybeUninit<corepool_task_state>>,
) -> corepool_status {
    status(|| {
        // SAFETY: by the header's rules.
        let state = unsafe { corepool_future::borrow(future) }?.state();
        required("out", out)?.write(match state {
            TaskState::Scheduled => corepool_task_state::Scheduled,
            TaskState::Queued => corepool_task_state::Queued,
            TaskState::Running => corepool_task_state::Running,
            TaskState::Done(_) => {
                tsan::observe();
                corepool_task_state::Done
            }
        });
        Ok(())
    })
}

/// Whether the task has an outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_is_done(future: *const corepool_future) -> bool {
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| has_outcome(future).is_some()) }
}

/// Whether its outcome is COREPOOL_CANCELLED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_is_cancelled(future: *const corepool_future) -> bool {
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| has_outcome(future) == Some(Outcome::Cancelled)) }
}

/// What the task failed with, if its outcome is COREPOOL_TASK_FAILED; otherwise NULL. It lasts until
/// the future is freed. This counts as reading the failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_failure(
    future: *const corepool_future,
) -> *const corepool_failure {
    let failure = |future: &Handle| match (has_outcome(future) == Some(Outcome::Failed))
        .then(|| future.wait(None))
    {
        Some(Err(TaskError::Failed(failure))) => corepool_failure::of(Some(&failure)),
        _ => ptr::null(),
    };
    // SAFETY: by the header's rules.
    unsafe { query(future, failure) }
}

/// The code of corepool_future_failure(), or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_error_code(future: *const corepool_future) -> c_int {
    // SAFETY: by the header's rules; the future keeps the failure alive.
    unsafe { corepool_future_failure(future).as_ref() }.map_or(0, |failure| failure.code)
}

/// The `user_data` of the task's options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_user_data(future: *const corepool_future) -> *mut c_void {
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| ptr::with_exposed_provenance_mut(future.claim().tag())) }
}

/// Copies the task's name, or "", as snprintf would, and returns its full length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_name(
    future: *const corepool_future,
    buffer: *mut c_char,
    size: usize,
) -> usize {
    let copy = |future: &Handle| {
        let name = future.claim().name().unwrap_or_default();
        if !buffer.is_null() {
            // SAFETY: the caller's buffer has `size` bytes.
            copy_text(name, unsafe { slice::from_raw_parts_mut(buffer, size.min(name.len() + 1)) });
        }
        name.len()
    };
    // SAFETY: by the header's rules.
    unsafe { query(future, copy) }
}

/// How long until a timer is next due: negative once it is overdue, and 0 for any other task.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_delay(future: *const corepool_future) -> i64 {
    let signed = |delay: std::result::Result<_, _>| delay.map_or_else(|ago| -nanos(ago), nanos);
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| future.claim().delay().map_or(0, signed)) }
}

/// Calls `callback` exactly once, when the task has its outcome: on the thread that gives it, or now
/// if that is past. You may free the future meanwhile. This does not count as reading a failure.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_on_done(
    future: *mut corepool_future,
    callback: corepool_done_fn,
    context: *mut c_void,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { watch(future, Milestone::Settled, callback, Opaque(context)) }
}

/// As corepool_future_on_done(), but at the moment that corepool_future_wait_left() waits for.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_future_on_left(
    future: *mut corepool_future,
    callback: corepool_done_fn,
    context: *mut c_void,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { watch(future, Milestone::Left, callback, Opaque(context)) }
}

/// Adds a reference, which needs a corepool_future_free() of its own, and returns `future`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_retain(
    future: *mut corepool_future,
) -> *mut corepool_future {
    // SAFETY: by the header's rules.
    unsafe { query(future, |future| corepool_future::from_handle(future.clone())) }
}

/// Frees a reference. It never cancels, and never waits. Once the last is gone, a failure that nobody
/// read goes to the pool's error handler, and a result that nobody took is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_future_free(future: *mut corepool_future) {
    value(move || {
        if !future.is_null() {
            // SAFETY: the caller gives up its reference.
            drop(ManuallyDrop::into_inner(unsafe { corepool_future::borrow(future) }?));
        }
        Ok(())
    })
}
