//! The future, which is also the task: one object holds the claim, the call and the result.

use std::mem;
use std::time::Duration;

use corepool::host::{self, Claim, Milestone};
use corepool::{Outcome, TaskError, TaskState, WaitError};
use pyo3::exceptions::{PyException, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use pyo3::{PyTraverseError, PyVisit};

use crate::allocation::{self, Reader};
use crate::call::Call;
use crate::errors::{in_time, make, raise, task_exception, wait_error};
use crate::finalization::cover_thread;
use crate::glue::glue;
use crate::guarded::Guarded;
use crate::interpreter::raise_deferred;
use crate::names::name;
use crate::observers::{self, Observers};
use crate::settings::time_limit;
use crate::task::TaskRef;

/// The native half of `corepool.Future`.
#[pyclass(frozen, subclass, module = "corepool._native", name = "_NativeFuture")]
pub struct NativeFuture {
    pub claim: Claim,
    pub slot: Guarded<Slot>,
}

#[derive(Default)]
pub struct Slot {
    /// Absent once released, and while it runs.
    pub call: Option<Call>,
    /// The result or the exception, as the claim's outcome says.
    pub value: Option<Py<PyAny>>,
    /// The pool's handler, for as long as there may be a failure to report. A future can outlive
    /// its pool, and the collector sees this reference where it would not see one in the core.
    pub on_error: Option<Py<PyAny>>,
    pub observers: Option<Box<Observers>>,
    pub reader: Reader,
    /// Only the pool held the future as its task ended, so the worker will run its destructors.
    pub is_unheld: bool,
}

/// How a future ended, in the standard library's terms.
pub enum End {
    Result(Py<PyAny>),
    Exception(Py<PyAny>),
    Cancelled,
}

impl NativeFuture {
    /// A task that a forked child inherited will never end there, so it counts as ended.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.claim.outcome().is_some() || self.claim.is_inherited()
    }

    /// How it ended, if it has. Looking does not count as reading a failure.
    #[inline]
    pub fn peek(&self, py: Python<'_>) -> PyResult<Option<End>> {
        let value = || {
            let value = self.slot.with(py, |slot| slot.value.as_ref().map(|it| it.clone_ref(py)));
            value.unwrap_or_else(|| py.None())
        };
        let error = match self.claim.outcome() {
            Some(Outcome::Succeeded) => return Ok(Some(End::Result(value()))),
            Some(Outcome::Failed) => return Ok(Some(End::Exception(value()))),
            Some(Outcome::Cancelled) => {
                return Ok(Some(observers::imposed_end(self, py).unwrap_or(End::Cancelled)));
            }
            Some(Outcome::TimedOut) => TaskError::TimedOut,
            Some(Outcome::Dropped(reason)) => TaskError::Dropped(reason),
            None if self.claim.is_inherited() => TaskError::Wait(WaitError::Forked),
            None => return Ok(None),
        };
        Ok(Some(End::Exception(observers::keep_stand_in(self, py, task_exception(py, &error)?))))
    }

    #[inline]
    fn read(&self, py: Python<'_>) -> PyResult<Option<End>> {
        let end = self.peek(py)?;
        if let Some(End::Exception(_)) = end {
            self.claim.mark_read();
        }
        Ok(end)
    }

    /// Says whether it reached the milestone in time.
    #[inline]
    pub fn wait(
        future: &Bound<'_, Self>,
        milestone: Milestone,
        timeout: Option<Duration>,
    ) -> PyResult<bool> {
        if future.get().claim.reached(milestone).is_some() {
            return Ok(true);
        }
        in_time(future.py(), host::wait(&TaskRef::new(future), milestone, timeout))
    }

    /// The result as `Ok`, or the task's exception as `Err`.
    #[inline]
    fn await_end(
        future: &Bound<'_, Self>,
        timeout: Option<Duration>,
    ) -> PyResult<Result<Py<PyAny>, Py<PyAny>>> {
        let py = future.py();
        Self::wait(future, Milestone::Settled, timeout)?;
        match future.get().read(py)? {
            Some(End::Result(value)) => Ok(Ok(value)),
            Some(End::Exception(exception)) => Ok(Err(exception)),
            Some(End::Cancelled) => Err(make(py, &glue(py).cancelled_error, ())),
            None => Err(wait_error(py, WaitError::TimedOut)),
        }
    }

    /// Ends the task from outside: the core cancels it, and the future shows `end` instead.
    fn impose(future: &Bound<'_, Self>, end: End) -> PyResult<()> {
        let (py, this) = (future.py(), future.get());
        if observers::impose_end(this, py, end) {
            host::cancel(&TaskRef::new(future), true);
            Self::wait(future, Milestone::Settled, None)?;
            if this.claim.outcome() == Some(Outcome::Cancelled) {
                return raise_deferred(py);
            }
        }
        let message = format!("{}: {}", this._state(py), Self::__repr__(future)?);
        Err(make(py, &glue(py).invalid_state_error, (message,)))
    }
}

#[pymethods]
impl NativeFuture {
    #[new]
    fn new() -> PyResult<Self> {
        let message = "only a pool makes a corepool.Future; use concurrent.futures.Future()";
        allocation::take_seed().ok_or_else(|| PyTypeError::new_err(message))
    }

    /// Waits for the task, and returns its result or raises its exception.
    ///
    /// Raises `CancelledError` if it was cancelled, and `TimeoutError` if `timeout` runs out.
    #[pyo3(signature = (timeout=None))]
    fn result(slf: &Bound<'_, Self>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Py<PyAny>> {
        Self::await_end(slf, time_limit(timeout)?)?.map_err(|error| raise(error.bind(slf.py())))
    }

    /// As `result`, but returns the task's exception, or `None` if it succeeded.
    #[pyo3(signature = (timeout=None))]
    fn exception(
        slf: &Bound<'_, Self>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<Py<PyAny>>> {
        Ok(Self::await_end(slf, time_limit(timeout)?)?.err())
    }

    /// Cancels the task unless it has started, and says whether it is now cancelled.
    ///
    /// With `interrupt`, a running task is cancelled too: its waiters wake at once, and
    /// `corepool.interrupted()` turns true inside it. A periodic task can always be cancelled.
    #[pyo3(signature = (interrupt=false))]
    fn cancel(slf: &Bound<'_, Self>, interrupt: bool) -> PyResult<bool> {
        cover_thread();
        host::cancel(&TaskRef::new(slf), interrupt);
        raise_deferred(slf.py())?;
        Ok(slf.get().cancelled(slf.py()))
    }

    /// Whether the task was cancelled.
    fn cancelled(&self, py: Python<'_>) -> bool {
        self.claim.outcome() == Some(Outcome::Cancelled)
            && observers::imposed_end(self, py).is_none()
    }

    /// Whether the task has started, and has no outcome yet.
    fn running(&self) -> bool {
        self.claim.state() == TaskState::Running && !self.claim.is_inherited()
    }

    /// Whether the task has an outcome.
    fn done(&self) -> bool {
        self.is_done()
    }

    /// Calls `fn(future)` once the future is done, or now if it is. Callbacks run in order.
    fn add_done_callback(slf: &Bound<'_, Self>, r#fn: &Bound<'_, PyAny>) -> PyResult<()> {
        cover_thread();
        if observers::add_callback(slf.get(), r#fn) {
            return Ok(());
        }
        match r#fn.call1((slf,)) {
            Err(error) if error.is_instance_of::<PyException>(slf.py()) => {
                observers::log_failure(slf, error)
            }
            other => other.map(drop),
        }
    }

    /// Ends the future with this result. The task is cancelled, with interrupt.
    fn set_result(slf: &Bound<'_, Self>, result: Py<PyAny>) -> PyResult<()> {
        Self::impose(slf, End::Result(result))
    }

    /// Ends the future with this exception. The task is cancelled, with interrupt.
    fn set_exception(slf: &Bound<'_, Self>, exception: Option<Py<PyAny>>) -> PyResult<()> {
        Self::impose(slf, exception.map_or(End::Result(slf.py().None()), End::Exception))
    }

    /// Only for executors, and this future has one: returns false if cancelled, or else raises.
    fn set_running_or_notify_cancel(&self, py: Python<'_>) -> PyResult<bool> {
        let refuse = || PyRuntimeError::new_err("only its pool can start this future");
        self.cancelled(py).then_some(false).ok_or_else(refuse)
    }

    /// Where the task is, or how it ended, as a `TaskState`.
    fn state(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let name = match self.claim.state() {
            TaskState::Done(outcome) => outcome.name(),
            _ if self.claim.is_inherited() => "forked",
            TaskState::Scheduled => "scheduled",
            TaskState::Queued => "queued",
            TaskState::Running => "running",
        };
        glue(py).task_state.call1(py, (name,))
    }

    /// Waits until the task's body has returned or can no longer start, and says whether it has.
    ///
    /// After an interrupt or a `run_timeout`, that is later than the future is done.
    #[pyo3(signature = (timeout=None))]
    fn wait_stopped(slf: &Bound<'_, Self>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        Self::wait(slf, Milestone::Left, time_limit(timeout)?)
    }

    /// Seconds until a timer is next due, negative once it is. `None` for any other task.
    fn remaining_delay(&self) -> Option<f64> {
        let signed = |delay: Result<Duration, Duration>| {
            delay.map_or_else(|ago| -ago.as_secs_f64(), |ahead| ahead.as_secs_f64())
        };
        self.claim.delay().map(signed)
    }

    /// The `name` option that the task was submitted with.
    fn task_name(&self) -> Option<&str> {
        self.claim.name()
    }

    /// The `tag` option that the task was submitted with.
    fn task_tag(&self) -> usize {
        self.claim.tag()
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let class_of = |value: Py<PyAny>| value.bind(slf.py()).get_type().name();
        let state = match slf.get().peek(slf.py())? {
            Some(End::Result(value)) => format!("finished returned {}", class_of(value)?),
            Some(End::Exception(error)) => format!("finished raised {}", class_of(error)?),
            Some(End::Cancelled) => "cancelled".into(),
            None if slf.get().running() => "running".into(),
            None => "pending".into(),
        };
        Ok(format!("<{} at {:p} state={state}>", slf.get_type().name()?, slf.as_ptr()))
    }

    /// Whether it ended with an exception, which this does not count as reading.
    fn _has_failed(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(matches!(self.peek(py)?, Some(End::Exception(_))))
    }

    // The rest are the private names that the standard library reaches for.

    /// Done, cancelled, result and exception, for asyncio from 3.15.
    #[allow(clippy::type_complexity)]
    fn _get_snapshot(
        &self,
        py: Python<'_>,
    ) -> PyResult<(bool, bool, Option<Py<PyAny>>, Option<Py<PyAny>>)> {
        Ok(match self.read(py)? {
            Some(End::Result(value)) => (true, false, Some(value), None),
            Some(End::Exception(exception)) => (true, false, None, Some(exception)),
            Some(End::Cancelled) => (true, true, None, None),
            None => (false, false, None, None),
        })
    }

    #[getter]
    fn _state<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        let state = match observers::shows_as_done(self, py) {
            true if self.cancelled(py) => name!(py, "CANCELLED_AND_NOTIFIED"),
            true => name!(py, "FINISHED"),
            false if self.running() || self.is_done() => name!(py, "RUNNING"),
            false => name!(py, "PENDING"),
        };
        state.clone()
    }

    #[getter]
    fn _result(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        Ok(if let Some(End::Result(value)) = self.peek(py)? { Some(value) } else { None })
    }

    #[getter]
    fn _exception(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        Ok(self._get_snapshot(py)?.3)
    }

    #[getter]
    fn _condition(slf: &Bound<'_, Self>) -> PyResult<Py<PyAny>> {
        observers::condition(slf)
    }

    #[getter]
    fn _waiters(&self, py: Python<'_>) -> PyResult<Py<PyList>> {
        Ok(observers::standard_view(self, py)?.waiters)
    }

    #[getter]
    fn _done_callbacks(&self, py: Python<'_>) -> Vec<Py<PyAny>> {
        observers::callbacks(self, py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.slot.traverse(|slot| {
            visit.call(&slot.value)?;
            visit.call(&slot.on_error)?;
            slot.call.iter().try_for_each(|call| call.traverse(visit))?;
            slot.observers.iter().try_for_each(|observers| observers.traverse(visit))
        })
    }

    fn __clear__(&self, py: Python<'_>) {
        drop(self.slot.with(py, mem::take));
    }
}

/// The result of any kind of future. One that is left unfinished is cancelled.
#[pyfunction]
pub fn result_or_cancel(
    future: &Bound<'_, PyAny>,
    timeout: Option<&Bound<'_, PyAny>>,
) -> PyResult<Py<PyAny>> {
    cover_thread();
    let py = future.py();
    let result = match future.cast::<NativeFuture>() {
        Ok(native) => NativeFuture::result(native, timeout),
        Err(_) => future.call_method1(name!(py, "result"), (timeout,)).map(Bound::unbind),
    };
    result.or_else(|error| future.call_method0(name!(py, "cancel")).and(Err(error)))
}
