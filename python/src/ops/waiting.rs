//! Calling a supervisor. Any call may wait for a thread that needs the GIL, so all are detached.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::finalization::cover_thread;
use crate::interpreter::{SIGNAL_SLICE, is_main_thread, raise_deferred};

/// For a call that waits for no network and no callback.
pub fn briefly<R: Send>(py: Python<'_>, call: impl FnOnce() -> R + Send) -> PyResult<R> {
    cover_thread();
    let result = py.detach(call);
    raise_deferred(py).map(|()| result)
}

/// For a call that can take long enough for a signal to matter.
pub fn interruptibly<R: Send + 'static>(
    py: Python<'_>,
    call: impl FnOnce() -> R + Send + 'static,
) -> PyResult<R> {
    if !is_main_thread() {
        return briefly(py, call);
    }
    Ok(within(py, Duration::MAX, call)?.expect("the wait has no limit"))
}

/// Makes the call on a thread of its own, which carries on if a signal or `limit` ends the wait.
pub fn within<R: Send + 'static>(
    py: Python<'_>,
    limit: Duration,
    call: impl FnOnce() -> R + Send + 'static,
) -> PyResult<Option<R>> {
    let (reply, mut replies) = mpsc::channel();
    let thread = std::thread::Builder::new().name("corepool-call".into());
    thread.spawn(move || drop(reply.send(call())))?;
    let (start, replies) = (Instant::now(), &mut replies);
    while start.elapsed() < limit {
        let replies = &mut *replies;
        match briefly(py, move || replies.recv_timeout(SIGNAL_SLICE))? {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("the supervisor panicked"));
            }
        }
    }
    Ok(None)
}
