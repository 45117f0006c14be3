//! Waiting for many futures.

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, Instant};

use corepool::CompletionQueue;
use corepool::host::Milestone;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::errors::wait_error;
use crate::finalization::cover_thread;
use crate::future::NativeFuture;
use crate::guarded::Guarded;
use crate::pool::Pool;
use crate::settings::time_limit;
use crate::task::TaskRef;

/// The core's completion queue. That carries only tickets: the futures stay here, where the
/// collector can see them.
#[pyclass(frozen, module = "corepool._native")]
pub struct Completions {
    queue: CompletionQueue<u64>,
    watched: Guarded<Watched>,
}

#[derive(Default)]
struct Watched {
    futures: HashMap<u64, Py<NativeFuture>>,
    last_ticket: u64,
}

#[pymethods]
impl Completions {
    /// Takers block as those of `source` do, which is a pool or a future.
    #[new]
    fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let queue = match source.cast::<Pool>() {
            Ok(pool) => CompletionQueue::new(pool.get().core(source.py())?),
            Err(_) => CompletionQueue::for_claim(&source.cast::<NativeFuture>()?.get().claim),
        };
        Ok(Self { queue, watched: Guarded::default() })
    }

    fn add(&self, future: &Bound<'_, NativeFuture>) -> PyResult<()> {
        let claim = &future.get().claim;
        if claim.is_inherited() && claim.outcome().is_none() {
            return Err(wait_error(future.py(), corepool::WaitError::Forked));
        }
        let ticket = self.watched.with(future.py(), |watched| {
            watched.last_ticket += 1;
            watched.futures.insert(watched.last_ticket, future.clone().unbind());
            watched.last_ticket
        });
        self.queue.watch_task(&TaskRef::new(future), Milestone::Settled, ticket);
        Ok(())
    }

    /// The next future that is done, or `None` if `timeout` runs out.
    fn take(
        &self,
        py: Python<'_>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<Py<NativeFuture>>> {
        match self.queue.take(time_limit(timeout)?) {
            Ok(ticket) => Ok(self.watched.with(py, |watched| watched.futures.remove(&ticket))),
            Err(corepool::WaitError::TimedOut) => Ok(None),
            Err(error) => Err(wait_error(py, error)),
        }
    }

    /// Cancels every future that is yet to be taken, newest first, and forgets it.
    fn cancel_all(&self, py: Python<'_>) {
        let mut futures = Vec::from_iter(self.watched.with(py, |all| mem::take(&mut all.futures)));
        futures.sort_unstable_by_key(|&(ticket, _)| std::cmp::Reverse(ticket));
        for (_, future) in futures {
            corepool::host::cancel(&TaskRef::new(future.bind(py)), false);
        }
    }

    fn fileno(&self) -> PyResult<i32> {
        let descriptor = self.queue.fd().map_err(|error| match error.raw_os_error() {
            Some(_) => error.into(),
            None => PyRuntimeError::new_err(error.to_string()),
        });
        descriptor.map(|descriptor| std::os::fd::AsRawFd::as_raw_fd(&descriptor))
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.watched.with(py, |watched| watched.futures.len())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.watched.traverse(|all| all.futures.values().try_for_each(|future| visit.call(future)))
    }

    fn __clear__(&self, py: Python<'_>) {
        drop(self.watched.with(py, |watched| mem::take(&mut watched.futures)));
    }
}

type Futures<'py> = Vec<Bound<'py, NativeFuture>>;

/// Parts futures into the done and the rest. `None` if any of them is not corepool's.
#[pyfunction]
pub fn partition<'py>(
    futures: &Bound<'py, PyAny>,
) -> PyResult<Option<(Futures<'py>, Futures<'py>)>> {
    cover_thread();
    let (mut done, mut pending) = (Vec::new(), Vec::new());
    for future in futures.try_iter()? {
        let Ok(future) = future?.cast_into::<NativeFuture>() else { return Ok(None) };
        if future.get().is_done() { &mut done } else { &mut pending }.push(future);
    }
    Ok(Some((done, pending)))
}

/// Waits until all of the futures are done, or `timeout` runs out.
#[pyfunction]
pub fn wait_for_all(futures: Futures<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
    let (start, limit) = (Instant::now(), time_limit(timeout)?);
    for future in futures.iter().filter(|future| !future.get().is_done()) {
        let left = limit.map(|limit: Duration| limit.saturating_sub(start.elapsed()));
        if !NativeFuture::wait(future, Milestone::Settled, left)? {
            break;
        }
    }
    Ok(())
}
