//! Many tasks in one call.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{iter, ptr, slice};

use corepool::host::Port;
use corepool::{Batch, Future, InvokeError, Refusal};

use crate::boundary::{Opaque, array, give, required, status};
use crate::future::corepool_future;
use crate::job::{Body, CallFn, Compact, Job, SmallCall, Value, corepool_call_fn};
use crate::options::{Options, corepool_options};
use crate::pool::corepool_pool;
use crate::status::{COREPOOL_TASK_FAILED, Error, Result, corepool_status};
use crate::submit::refused;
use crate::tsan;
use crate::values::timeout;

/// One task of a batch.
#[repr(C)]
pub struct corepool_task {
    /// Its body.
    pub call: corepool_call_fn,
    /// Its argument.
    pub arg: *mut c_void,
}

/// The caller's tasks, every one checked before any is submitted.
struct Jobs<'a> {
    pool: &'a corepool_pool,
    tasks: &'a [corepool_task],
    options: Options,
}

impl<'a> Jobs<'a> {
    /// # Safety
    /// `tasks` is NULL or has `count` items, and `options` is NULL or valid.
    unsafe fn read(
        pool: &'a corepool_pool,
        (tasks, count): (*const corepool_task, usize),
        options: *const corepool_options,
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        let (tasks, options) = unsafe { (array("tasks", tasks, count)?, Options::read(options)?) };
        if let Some(index) = tasks.iter().position(|task| task.call.is_none()) {
            let place = format_args!("NULL in task {index}");
            return Err(Error::invalid("call", place, "it is required"));
        }
        Ok(Self { pool, tasks, options })
    }

    fn port(&self) -> Port<'_> {
        self.pool.port(&self.options.task)
    }

    fn each(&self, body: impl Fn(CallFn, Opaque) -> Body) -> impl Iterator<Item = Job> {
        self.tasks.iter().map(move |task| {
            let body = body(task.call.expect("it was checked"), Opaque(task.arg));
            Job::with(body, &self.options, self.pool.finalizer)
        })
    }

    /// The same in less room, if the options allow.
    fn each_small(&self) -> Option<impl Iterator<Item = SmallCall>> {
        let small =
            |job: Job| if let Compact::Call(work) = job.compact()? { Some(work) } else { None };
        small(self.each(Body::Call).next()?)?;
        Some(self.each(Body::Call).map(move |job| small(job).expect("all have the same options")))
    }
}

/// The caller's array of futures, which is all NULL until it is filled.
struct Futures<'a>(&'a mut [MaybeUninit<*mut corepool_future>]);

impl Futures<'_> {
    /// # Safety
    /// `futures` is NULL, or has room for `count`.
    unsafe fn clear(futures: *mut *mut corepool_future, count: usize) -> Result<Self> {
        if futures.is_null() {
            return Ok(Self(&mut []));
        }
        // SAFETY: by this function's contract, once `array` has refused an impossible count.
        let slots = unsafe {
            array("futures", futures.cast::<MaybeUninit<usize>>(), count)?;
            slice::from_raw_parts_mut(futures.cast(), count)
        };
        slots.fill(MaybeUninit::new(ptr::null_mut()));
        Ok(Self(slots))
    }

    fn fill(self, futures: Vec<Future<Value>>) {
        for (slot, future) in iter::zip(self.0, futures) {
            slot.write(corepool_future::new(future));
        }
    }
}

fn split<H, W>(batch: Batch<H, W>) -> (Vec<H>, Result) {
    (batch.accepted, batch.refused.map(refused).map_or(Ok(()), Err))
}

/// The body of a batch call, which writes `accepted` whatever its status.
fn counting(
    accepted: Option<&mut MaybeUninit<usize>>,
    submit: impl FnOnce(&mut usize) -> Result,
) -> corepool_status {
    status(|| submit(required("accepted", accepted)?.write(0)))
}

/// As corepool_execute_call() for each task in order, but pays for the lock once. It stops at the
/// first refusal, and returns that. Whatever the status, the first `*accepted` tasks are the pool's,
/// and the rest are still yours.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_execute_all(
    pool: *const corepool_pool,
    tasks: *const corepool_task,
    count: usize,
    options: *const corepool_options,
    accepted: Option<&mut MaybeUninit<usize>>,
) -> corepool_status {
    counting(accepted, |accepted| {
        // SAFETY: by the header's rules.
        let pool = unsafe { corepool_pool::hold(pool) }?;
        // SAFETY: by the header's rules.
        let jobs = unsafe { Jobs::read(&pool, (tasks, count), options) }?;
        let (taken, result) = match jobs.each_small() {
            Some(works) => split(jobs.port().execute_all(works)),
            None => split(jobs.port().execute_all(jobs.each(Body::Call))),
        };
        *accepted = taken.len();
        result
    })
}

/// As corepool_execute_all(), with futures. Whatever the status, `futures` gets `count` entries: a
/// future for each accepted task, which you free, and NULL for the rest.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_submit_all(
    pool: *const corepool_pool,
    tasks: *const corepool_task,
    count: usize,
    options: *const corepool_options,
    futures: *mut *mut corepool_future,
    accepted: Option<&mut MaybeUninit<usize>>,
) -> corepool_status {
    counting(accepted, |accepted| {
        required("futures", (count == 0 || !futures.is_null()).then_some(()))?;
        // SAFETY: by the header's rules.
        let (out, pool) = unsafe { (Futures::clear(futures, count)?, corepool_pool::hold(pool)?) };
        // SAFETY: by the header's rules.
        let jobs = unsafe { Jobs::read(&pool, (tasks, count), options) }?;
        let (taken, result) = match jobs.each_small() {
            Some(works) => split(jobs.port().submit_all(works)),
            None => split(jobs.port().submit_all(jobs.each(Body::Call))),
        };
        *accepted = taken.len();
        out.fill(taken);
        result
    })
}

type Invoked<T> = (Vec<Future<Value>>, std::result::Result<T, InvokeError>);

/// # Safety
/// The pointers are as the header says.
unsafe fn invoke<T>(
    pool: *const corepool_pool,
    tasks: (*const corepool_task, usize),
    options: *const corepool_options,
    timeout_ns: i64,
    out: Futures<'_>,
    run: impl FnOnce(&Jobs<'_>, Option<Duration>) -> Invoked<T>,
) -> Result<T> {
    // SAFETY: by this function's contract.
    let pool = unsafe { corepool_pool::hold(pool) }?;
    corepool_pool::live(Some(&pool))?;
    // SAFETY: by this function's contract.
    let jobs = unsafe { Jobs::read(&pool, tasks, options) }?;
    if jobs.options.finalizer.is_some() {
        return Err(Error::invalid("finalizer", "in options", "invoke only borrows its arguments"));
    }
    let (futures, result) = run(&jobs, timeout(timeout_ns)?);
    if !jobs.options.leave_running {
        for future in &futures {
            // A settled task is never run by its waiter, so only a fork can end this wait early.
            let _ = future.wait_left(None);
        }
    }
    tsan::observe();
    if !matches!(result, Err(InvokeError::Refused(Refusal::Invalid(_)))) {
        out.fill(futures);
    }
    Ok(result?)
}

/// Runs all the tasks, and waits for them. Those unfinished when `timeout_ns` runs out are cancelled
/// with interrupt. Returns COREPOOL_OK however the tasks ended. If one is refused, it returns that,
/// and cancels the others likewise.
///
/// The arguments are only borrowed: no finalizer runs, and the tasks are left out of handed-back
/// lists. The call returns once every body has left, so the arguments are then safe to free, and
/// may live on your stack. That means waiting for a body that ignores its interrupt. With the
/// `leave_running` option it returns on time instead, and each argument must last until
/// corepool_future_wait_left() or corepool_future_on_left() says so.
///
/// `futures` gets `count` futures, in input order and each with its outcome, which you free. After
/// COREPOOL_INVALID_ARGUMENT or FORKED they are NULL. If `futures` is NULL, failures go to the error
/// handler.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_invoke_all(
    pool: *const corepool_pool,
    tasks: *const corepool_task,
    count: usize,
    options: *const corepool_options,
    timeout_ns: i64,
    futures: *mut *mut corepool_future,
) -> corepool_status {
    // SAFETY: by the header's rules.
    status(|| unsafe {
        let out = Futures::clear(futures, count)?;
        invoke(pool, (tasks, count), options, timeout_ns, out, |jobs, limit| {
            jobs.port().invoke_all(jobs.each(Body::Borrowing), limit)
        })
    })
}

/// As corepool_invoke_all(), but only until one task succeeds: its index goes to `winner`, which may
/// be NULL, and the rest are cancelled with interrupt. Returns COREPOOL_TASK_FAILED if none succeeds,
/// with each one's error in its future, and COREPOOL_TIMEOUT if none does in time.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_invoke_any(
    pool: *const corepool_pool,
    tasks: *const corepool_task,
    count: usize,
    options: *const corepool_options,
    timeout_ns: i64,
    futures: *mut *mut corepool_future,
    winner: Option<&mut MaybeUninit<usize>>,
) -> corepool_status {
    status(|| {
        // SAFETY: by the header's rules.
        let index = unsafe {
            let out = Futures::clear(futures, count)?;
            invoke(pool, (tasks, count), options, timeout_ns, out, |jobs, limit| {
                jobs.port().invoke_any(jobs.each(Body::Borrowing), limit)
            })
        }?;
        let all_failed =
            || Error::new(COREPOOL_TASK_FAILED, format_args!("all {count} tasks failed"));
        let index = index.ok_or_else(all_failed)?;
        give(winner, || index);
        Ok(())
    })
}
