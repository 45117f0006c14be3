//! Delayed and periodic tasks.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Duration;

use corepool::{Repeat, Schedule, TaskOptions};

use crate::boundary::{Opaque, give, required, status};
use crate::future::corepool_future;
use crate::job::{BareTimer, Body, Job, corepool_call_fn, corepool_kind};
use crate::options::{Options, corepool_options};
use crate::pool::corepool_pool;
use crate::status::{Result, corepool_status};
use crate::submit::refused;
use crate::values::duration;

/// A time that is already past is now.
fn delay(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.try_into().unwrap_or(0))
}

/// # Safety
/// `options` is NULL or valid.
unsafe fn schedule(
    pool: Option<&corepool_pool>,
    when: impl FnOnce() -> Result<Schedule>,
    (call, arg): (corepool_call_fn, *mut c_void),
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    status(|| {
        let (pool, body) =
            (required("pool", pool)?, Body::Call(required("call", call)?, Opaque(arg)));
        // SAFETY: by this function's contract.
        let options = unsafe { Options::read(options) }?;
        let (when, kind) = match when()? {
            Schedule::Repeat(repeat) => {
                (Schedule::Repeat(options.apply_to(repeat)), corepool_kind::Periodic)
            }
            once => (once, corepool_kind::Delayed),
        };
        let job = Job::with(body, &options, pool.finalizer).timer(kind);
        let future = pool.port(&options.task).schedule(when, job).map_err(refused)?;
        give(out, || corepool_future::new(future));
        Ok(())
    })
}

#[inline(never)]
fn schedule_bare(
    pool: &corepool_pool,
    delay_ns: i64,
    work: BareTimer,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> Result {
    let when = Schedule::After(delay(delay_ns));
    let future = pool.port(TaskOptions::NONE).schedule(when, work).map_err(refused)?;
    give(out, || corepool_future::new(future));
    Ok(())
}

/// As corepool_submit_with(), but runs the task once `delay_ns` has passed, and never before. A
/// negative delay is 0. An accepted timer is not lost to a full queue, and cancelling frees it at
/// once. The call never waits, and may return COREPOOL_TOO_MANY_TIMERS. `out` may be NULL.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_schedule(
    pool: Option<&corepool_pool>,
    delay_ns: i64,
    call: corepool_call_fn,
    arg: *mut c_void,
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    match (pool, call) {
        (Some(pool), Some(call)) if options.is_null() && pool.finalizer.is_none() => {
            status(move || schedule_bare(pool, delay_ns, BareTimer(call, Opaque(arg)), out))
        }
        // SAFETY: by the header's rules.
        _ => unsafe {
            schedule(pool, || Ok(Schedule::After(delay(delay_ns))), (call, arg), options, out)
        },
    }
}

/// As corepool_schedule(), and then once every `period_ns`, counted from the first due time. Runs
/// never overlap. The future never succeeds: the series ends when it is cancelled or fails, or the
/// pool shuts down, and the finalizer runs then.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_schedule_at_fixed_rate(
    pool: Option<&corepool_pool>,
    initial_delay_ns: i64,
    period_ns: i64,
    call: corepool_call_fn,
    arg: *mut c_void,
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    let when = || series(Repeat::fixed_rate, initial_delay_ns, period_ns);
    // SAFETY: by the header's rules.
    unsafe { schedule(pool, when, (call, arg), options, out) }
}

/// As corepool_schedule_at_fixed_rate(), but each run is due `delay_ns` after the last one ended.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_schedule_with_fixed_delay(
    pool: Option<&corepool_pool>,
    initial_delay_ns: i64,
    delay_ns: i64,
    call: corepool_call_fn,
    arg: *mut c_void,
    options: *const corepool_options,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    let when = || series(Repeat::fixed_delay, initial_delay_ns, delay_ns);
    // SAFETY: by the header's rules.
    unsafe { schedule(pool, when, (call, arg), options, out) }
}

fn series(repeat: fn(Duration, Duration) -> Repeat, first: i64, period: i64) -> Result<Schedule> {
    Ok(Schedule::Repeat(repeat(delay(first), duration("period", period)?)))
}
