//! The completion queue.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::AsRawFd;

use corepool::host::Milestone;
use corepool::{CompletionQueue, WaitError};

use crate::boundary::{free, required, status, value};
use crate::future::{Handle, corepool_future};
use crate::pool::corepool_pool;
use crate::status::{COREPOOL_SYSTEM_ERROR, Error, Result, corepool_status};
use crate::tsan;
use crate::values::timeout;

/// Yields futures in the order that their tasks end, once each, whatever the outcome. A future comes
/// only after its body has left and its finalizer has run.
pub struct corepool_completions {
    queue: CompletionQueue<Handle>,
}

fn live(queue: Option<&corepool_completions>) -> Result<&CompletionQueue<Handle>> {
    let queue = &required("queue", queue)?.queue;
    if queue.is_inherited() { Err(WaitError::Forked.into()) } else { Ok(queue) }
}

/// Makes an empty queue, which you free with corepool_completions_free(). It outlives `pool`, and
/// takes the futures of any pool.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_completions_new(
    pool: Option<&corepool_pool>,
    out: Option<&mut MaybeUninit<Box<corepool_completions>>>,
) -> corepool_status {
    status(|| {
        let queue = CompletionQueue::new(corepool_pool::live(pool)?);
        required("out", out)?.write(Box::new(corepool_completions { queue }));
        Ok(())
    })
}

/// Takes over your reference to `future`, until corepool_completions_take() gives it back. To use the
/// future meanwhile, say to cancel it, add corepool_future_retain(future) instead.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_completions_add(
    queue: Option<&corepool_completions>,
    future: *mut corepool_future,
) -> corepool_status {
    status(|| {
        // SAFETY: by the header's rules.
        let (queue, future) = (live(queue)?, unsafe { corepool_future::borrow(future) }?);
        if future.claim().is_inherited() {
            return Err(WaitError::Forked.into());
        }
        let future = ManuallyDrop::into_inner(future);
        queue.watch_future(&future.clone(), Milestone::Left, future);
        Ok(())
    })
}

/// Waits for the next future, which becomes yours to free, or returns COREPOOL_TIMEOUT.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_completions_take(
    queue: Option<&corepool_completions>,
    timeout_ns: i64,
    out: Option<&mut MaybeUninit<*mut corepool_future>>,
) -> corepool_status {
    status(|| {
        let (queue, out) = (live(queue)?, required("out", out)?);
        out.write(corepool_future::from_handle(queue.take(timeout(timeout_ns)?)?));
        tsan::observe();
        Ok(())
    })
}

/// Gives a descriptor that is readable while a future is ready, for poll, epoll or libuv. The queue
/// owns it: do not read or close it. When it fires, take with a limit of 0 until COREPOOL_TIMEOUT.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_completions_fd(
    queue: Option<&corepool_completions>,
    out: Option<&mut MaybeUninit<c_int>>,
) -> corepool_status {
    status(|| {
        let (queue, out) = (live(queue)?, required("out", out)?);
        out.write(
            queue.fd().map_err(|error| Error::new(COREPOOL_SYSTEM_ERROR, error))?.as_raw_fd(),
        );
        Ok(())
    })
}

/// How many futures were added and are yet to be taken, ready or not.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_completions_outstanding(queue: Option<&corepool_completions>) -> usize {
    value(|| Ok(live(queue)?.outstanding()))
}

/// Frees the queue and the futures that it holds. It never cancels, and never waits.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_completions_free(queue: Option<Box<corepool_completions>>) {
    free(queue);
}
