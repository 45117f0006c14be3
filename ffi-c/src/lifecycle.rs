//! Starting, pausing, shutting down, and waiting for a pool.

use std::mem::MaybeUninit;

use corepool::{State, ThreadPool, WaitError};

use crate::boundary::{give, required, status, value};
use crate::pool::corepool_pool;
use crate::status::{Error, Result, corepool_status};
use crate::tsan;
use crate::unstarted::corepool_unstarted;
use crate::values::timeout;

/// Where a pool is in its life. It only ever advances, and may skip SHUTDOWN or STOP.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum corepool_state {
    /// Taking tasks.
    Running = 0,
    /// Taking no more, and finishing those that it has.
    Shutdown = 1,
    /// The waiting tasks were handed back, and the running ones interrupted.
    Stop = 2,
    /// No task or worker is left, and the `on_terminated` hook is running.
    Tidying = 3,
    /// That hook has returned. An inherited pool reads as this in a forked child.
    Terminated = 4,
}

impl From<State> for corepool_state {
    fn from(state: State) -> Self {
        match state {
            State::Running => Self::Running,
            State::Shutdown => Self::Shutdown,
            State::Stop => Self::Stop,
            State::Tidying => Self::Tidying,
            State::Terminated => Self::Terminated,
        }
    }
}

/// # Safety
/// As for [`corepool_pool::hold`].
unsafe fn act(
    pool: *const corepool_pool,
    action: impl FnOnce(&ThreadPool) -> Result,
) -> corepool_status {
    // SAFETY: by this function's contract.
    status(|| action(corepool_pool::live(Some(&*unsafe { corepool_pool::hold(pool) }?))?))
}

fn infallibly(action: fn(&ThreadPool)) -> impl FnOnce(&ThreadPool) -> Result {
    move |pool| {
        action(pool);
        Ok(())
    }
}

fn ask(pool: Option<&corepool_pool>, question: fn(&ThreadPool) -> bool) -> bool {
    value(|| {
        let is_so = question(&required("pool", pool)?.pool);
        if is_so {
            tsan::observe();
        }
        Ok(is_so)
    })
}

fn observed(wait: std::result::Result<(), WaitError>) -> Result {
    Ok(wait.inspect(|()| tsan::observe())?)
}

/// Starts an idle worker if there are fewer than `core_workers`, and says whether it did. `started`
/// may be NULL. May return COREPOOL_NO_WORKER.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_prestart_core_worker(
    pool: *mut corepool_pool,
    started: Option<&mut MaybeUninit<bool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe {
        act(pool, |pool| {
            pool.prestart_core_worker().map(|did| give(started, || did)).map_err(Error::no_worker)
        })
    }
}

/// Starts idle workers up to `core_workers`, and says how many. `started` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_prestart_all_core_workers(
    pool: *mut corepool_pool,
    started: Option<&mut MaybeUninit<usize>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe {
        act(pool, |pool| {
            pool.prestart_all_core_workers().map(|n| give(started, || n)).map_err(Error::no_worker)
        })
    }
}

/// Starts no more tasks until corepool_resume() or shutdown. Running ones carry on, and new ones are
/// queued up to the capacity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_pause(pool: *mut corepool_pool) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { act(pool, infallibly(ThreadPool::pause)) }
}

/// Ends a pause.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_resume(pool: *mut corepool_pool) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { act(pool, infallibly(ThreadPool::resume)) }
}

/// Cancels every task that is waiting for a worker, a key or its time, and says how many.
/// `cancelled` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_cancel_waiting(
    pool: *mut corepool_pool,
    cancelled: Option<&mut MaybeUninit<usize>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe {
        act(pool, |pool| {
            let count = pool.cancel_waiting();
            give(cancelled, || count);
            Ok(())
        })
    }
}

/// Waits until no task is queued or running, or returns COREPOOL_TIMEOUT. Timers that are not yet
/// due do not count. One of the pool's own tasks that waits without a limit gets
/// COREPOOL_WOULD_DEADLOCK.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_wait_idle(
    pool: *mut corepool_pool,
    timeout_ns: i64,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { act(pool, |pool| observed(pool.wait_idle(timeout(timeout_ns)?))) }
}

/// Refuses new tasks, and lets the accepted ones finish. It does not wait, and can be repeated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_shutdown(pool: *mut corepool_pool) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { act(pool, infallibly(ThreadPool::shutdown)) }
}

/// Refuses new tasks, interrupts the running ones, and hands back those that have no worker, whose
/// futures give COREPOOL_HANDED_BACK at once. It does not wait. You free the list with
/// corepool_unstarted_free(). If `unstarted` is NULL, the list is freed unread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_shutdown_now(
    pool: *mut corepool_pool,
    unstarted: Option<&mut MaybeUninit<Box<corepool_unstarted>>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe {
        act(pool, |pool| {
            let list = corepool_unstarted::new(pool.shutdown_now());
            give(unstarted, || list);
            Ok(())
        })
    }
}

/// Waits until the pool has terminated and its threads are joined. It does not start a shutdown.
/// Returns as corepool_wait_idle() does.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_await_termination(
    pool: *mut corepool_pool,
    timeout_ns: i64,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { act(pool, |pool| observed(pool.await_termination(timeout(timeout_ns)?))) }
}

/// Shuts down and waits; if `timeout_ns` runs out, does corepool_shutdown_now() and returns. If no
/// worker has a task then, they get up to 100 ms more to leave. Returns COREPOOL_OK if the
/// pool has terminated, and otherwise COREPOOL_TIMEOUT.
/// After either, `*unstarted` is a list of what never ran, as from corepool_shutdown_now(). After
/// any other status it is NULL.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_close(
    pool: *mut corepool_pool,
    timeout_ns: i64,
    unstarted: Option<&mut MaybeUninit<Option<Box<corepool_unstarted>>>>,
) -> corepool_status {
    let out = unstarted.map(|out| out.write(None));
    // SAFETY: by the header's rules.
    unsafe {
        act(pool, |pool| {
            let closed = pool.close(timeout(timeout_ns)?)?;
            let list = corepool_unstarted::new(closed.unstarted);
            match out {
                Some(out) => *out = Some(list),
                None => drop(list),
            }
            observed(closed.terminated.then_some(()).ok_or(WaitError::TimedOut))
        })
    }
}

/// Says where the pool is in its life.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_get_state(
    pool: Option<&corepool_pool>,
    out: Option<&mut MaybeUninit<corepool_state>>,
) -> corepool_status {
    status(|| {
        required("out", out)?.write(required("pool", pool)?.pool.state().into());
        tsan::observe();
        Ok(())
    })
}

/// Whether the pool takes no more tasks.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_is_shutdown(pool: Option<&corepool_pool>) -> bool {
    ask(pool, ThreadPool::is_shutdown)
}

/// Whether it is shut down, but has yet to terminate.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_is_terminating(pool: Option<&corepool_pool>) -> bool {
    ask(pool, ThreadPool::is_terminating)
}

/// Whether it has terminated.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_is_terminated(pool: Option<&corepool_pool>) -> bool {
    ask(pool, ThreadPool::is_terminated)
}
