//! Submitting one task.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use corepool::host::Work;
use corepool::{SubmitError, TaskOptions};

use crate::boundary::{Opaque, required, status};
use crate::future::corepool_future;
use crate::hooks::corepool_hook_fn;
use crate::job::{
    BareCall, Body, CallFn, Compact, Job, RunFn, SmallCall, SmallInline, SmallRun, Value,
    corepool_call_fn, corepool_inline_arg, corepool_run_fn,
};
use crate::options::{Options, corepool_options};
use crate::pool::corepool_pool;
use crate::status::{Error, Result, corepool_status};
use crate::{task, tsan};

/// The work in the error holds only the caller's pointers, so dropping it leaves them the caller's.
#[cold]
pub(crate) fn refused<W>(error: SubmitError<W>) -> Error {
    error.reason.into()
}

#[inline(always)]
fn execute(pool: &corepool_pool, options: &TaskOptions, job: Job) -> Result {
    let port = pool.port(options);
    match job.compact() {
        Some(Compact::Run(work)) => port.execute(work).map_err(refused),
        Some(Compact::Call(work)) => port.execute(work).map_err(refused),
        Some(Compact::Inline(work)) => port.execute(work).map_err(refused),
        None => port.execute(job).map_err(refused),
    }
}

/// # Safety
/// `options` is NULL or valid.
#[inline(never)]
unsafe fn execute_with(
    pool: &corepool_pool,
    body: Body,
    options: *const corepool_options,
) -> Result {
    // SAFETY: by this function's contract.
    if let Some(plain) = unsafe { Options::read_if_plain(options) } {
        return execute(pool, TaskOptions::NONE, Job::with(body, &plain, pool.finalizer));
    }
    // SAFETY: as above.
    let options = unsafe { Options::read(options) }?;
    execute(pool, &options.task, Job::with(body, &options, pool.finalizer))
}

/// # Safety
/// `options` is NULL or valid.
#[inline(never)]
unsafe fn submit_with(
    pool: &corepool_pool,
    body: Body,
    options: *const corepool_options,
) -> Result<*mut corepool_future> {
    // SAFETY: by this function's contract.
    let options = unsafe { Options::read(options) }?;
    let job = Job::with(body, &options, pool.finalizer);
    pool.port(&options.task).submit(job).map(corepool_future::new).map_err(refused)
}

// The calls with no options. Out of line, they get their arguments in registers: inside the closure
// that `status` guards, they would read them from the stack, and stall on the caller's stores.

#[inline(never)]
fn execute_run(pool: &corepool_pool, run: RunFn, arg: Opaque) -> Result {
    pool.port(TaskOptions::NONE).execute(SmallRun(run, arg, pool.finalizer)).map_err(refused)
}

#[inline(never)]
fn execute_inline(pool: &corepool_pool, call: CallFn, a: Opaque, b: Opaque) -> Result {
    pool.port(TaskOptions::NONE).execute(SmallInline(call, [a, b])).map_err(refused)
}

#[inline(never)]
fn submit_call(pool: &corepool_pool, call: CallFn, arg: Opaque) -> Result<*mut corepool_future> {
    match pool.finalizer {
        None => submit(pool, BareCall(call, arg)),
        finalizer => submit(pool, SmallCall(call, arg, finalizer)),
    }
}

#[inline(never)]
fn submit_inline(
    pool: &corepool_pool,
    call: CallFn,
    a: Opaque,
    b: Opaque,
) -> Result<*mut corepool_future> {
    submit(pool, SmallInline(call, [a, b]))
}

#[inline(always)]
fn submit(pool: &corepool_pool, work: impl Work<Output = Value>) -> Result<*mut corepool_future> {
    pool.port(TaskOptions::NONE).submit(work).map(corepool_future::new).map_err(refused)
}

/// Runs `run(arg)` on the pool, with no future and no allocation.
///
/// After COREPOOL_OK the task is the pool's, and ends in exactly one way. After any other status it
/// will not run, and `arg` is still yours. The refusals are COREPOOL_REJECTED, SHUT_DOWN, DISCARDED,
/// WOULD_BLOCK, NO_WORKER, CALLBACK_FAILED and FORKED. Under the block and caller-runs policies the
/// call may wait, or run the task itself. All this holds for every call that submits.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_execute(
    pool: Option<&corepool_pool>,
    run: corepool_run_fn,
    arg: *mut c_void,
) -> corepool_status {
    status(move || execute_run(required("pool", pool)?, required("run", run)?, Opaque(arg)))
}

/// As corepool_execute(), with options.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_execute_with(
    pool: Option<&corepool_pool>,
    run: corepool_run_fn,
    arg: *mut c_void,
    options: *const corepool_options,
) -> corepool_status {
    status(move || {
        let body = Body::Run(required("run", run)?, Opaque(arg));
        // SAFETY: by the header's rules.
        unsafe { execute_with(required("pool", pool)?, body, options) }
    })
}

/// As corepool_execute_with(), for a body that can fail. Its failure goes to the error handler.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_execute_call(
    pool: Option<&corepool_pool>,
    call: corepool_call_fn,
    arg: *mut c_void,
    options: *const corepool_options,
) -> corepool_status {
    status(move || {
        let body = Body::Call(required("call", call)?, Opaque(arg));
        // SAFETY: by the header's rules.
        unsafe { execute_with(required("pool", pool)?, body, options) }
    })
}

/// As corepool_execute_call(), but `arg` is copied, and the body gets a pointer to the copy.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_execute_inline(
    pool: Option<&corepool_pool>,
    call: corepool_call_fn,
    arg: corepool_inline_arg,
    options: *const corepool_options,
) -> corepool_status {
    status(move || {
        let (pool, call) = (required("pool", pool)?, required("call", call)?);
        let [a, b] = arg.words.map(Opaque);
        if options.is_null() {
            return execute_inline(pool, call, a, b);
        }
        // SAFETY: by the header's rules.
        unsafe { execute_with(pool, Body::Inline(call, [a, b]), options) }
    })
}

/// Runs `call(arg, &result)` on the pool, and gives a future, which you free with
/// corepool_future_free().
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_submit(
    pool: Option<&corepool_pool>,
    call: corepool_call_fn,
    arg: *mut c_void,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    status(move || {
        let (pool, out) = (required("pool", pool)?, required("out", out)?);
        out.write(submit_call(pool, required("call", call)?, Opaque(arg))?);
        Ok(())
    })
}

/// As corepool_submit(), with options.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_submit_with(
    pool: Option<&corepool_pool>,
    call: corepool_call_fn,
    arg: *mut c_void,
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    status(move || {
        let (pool, out) = (required("pool", pool)?, required("out", out)?);
        let body = Body::Call(required("call", call)?, Opaque(arg));
        // SAFETY: by the header's rules.
        out.write(unsafe { submit_with(pool, body, options) }?);
        Ok(())
    })
}

/// As corepool_submit_with(), but `arg` is copied, and the body gets a pointer to the copy.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_submit_inline(
    pool: Option<&corepool_pool>,
    call: corepool_call_fn,
    arg: corepool_inline_arg,
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    status(move || {
        let (pool, out) = (required("pool", pool)?, required("out", out)?);
        let (call, [a, b]) = (required("call", call)?, arg.words.map(Opaque));
        out.write(if options.is_null() {
            submit_inline(pool, call, a, b)?
        } else {
            // SAFETY: by the header's rules.
            unsafe { submit_with(pool, Body::Inline(call, [a, b]), options) }?
        });
        Ok(())
    })
}

/// After COREPOOL_WOULD_BLOCK: calls `callback(context)` exactly once, on any thread, when it is
/// worth submitting a task with these options again. That may be before this call returns.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_on_room(
    pool: Option<&corepool_pool>,
    options: *const corepool_options,
    callback: corepool_hook_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        corepool_pool::live(pool)?;
        let (callback, context) = (required("callback", callback)?, Opaque(context));
        // SAFETY: by the header's rules.
        let options = unsafe { Options::read(options) }?;
        required("pool", pool)?
            .port(&options.task)
            .on_room(move || task::check(tsan::callback(|| callback(context.get()))));
        Ok(())
    })
}
