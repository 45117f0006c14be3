//! The core's errors and outcomes as Python's, and Python's exceptions as the core's failures.

use std::fmt;

use corepool::{ConfigError, Failure, InvokeError, Outcome, Refusal, TaskError, WaitError};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyRecursionError, PyRuntimeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::glue::glue;
use crate::interpreter::{abort_cause, attached, is_exiting, pass_on_interrupt};

/// A Python exception, on its way through the core.
#[derive(Debug)]
struct Raised(Py<PyAny>);

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        attached(|py| write!(f, "{:?}", self.0.bind(py)))
            .unwrap_or_else(|| f.write_str("a Python exception"))
    }
}

impl std::error::Error for Raised {}

pub fn failure_of(exception: Py<PyAny>) -> Failure {
    Failure::new(Raised(exception))
}

/// Runs user code for the core.
#[inline]
pub fn for_core<R>(code: impl FnOnce(Python<'_>) -> PyResult<R>) -> Result<R, Failure> {
    let fail = |py: Python<'_>, error: PyErr| {
        pass_on_interrupt(py, &error);
        failure_of(error.into_value(py).into_any())
    };
    attached(|py| code(py).map_err(|error| fail(py, error)))
        .unwrap_or_else(|| Err(Failure::new("the interpreter is finalizing")))
}

pub fn exception_of(py: Python<'_>, failure: &Failure) -> Py<PyAny> {
    match failure.downcast_ref::<Raised>() {
        Some(raised) => raised.0.clone_ref(py),
        None => PyRuntimeError::new_err(failure.to_string()).into_value(py).into_any(),
    }
}

/// As the `raise` statement, which also chains the exception that is being handled.
pub fn raise(exception: &Bound<'_, PyAny>) -> PyErr {
    // SAFETY: both are live objects and the thread is attached. CPython checks the class.
    unsafe { ffi::PyErr_SetObject(exception.get_type().as_ptr(), exception.as_ptr()) };
    PyErr::fetch(exception.py())
}

/// Calls one of the glue's exception makers.
pub fn make<'py>(py: Python<'py>, maker: &Py<PyAny>, args: impl PyCallArgs<'py>) -> PyErr {
    maker.bind(py).call1(args).map_or_else(|error| error, |exception| raise(&exception))
}

pub fn rejected(py: Python<'_>, message: impl fmt::Display, reason: &str) -> PyErr {
    make(py, &glue(py).rejected_error, (message.to_string(), reason))
}

pub fn config_error(error: ConfigError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The exception that stands for a task's bad end, unraised.
pub fn task_exception(py: Python<'_>, error: &TaskError) -> PyResult<Py<PyAny>> {
    let glue = glue(py);
    let rejected = |reason| glue.rejected_error.call1(py, (error.to_string(), reason));
    match error {
        TaskError::Failed(failure) => Ok(exception_of(py, failure)),
        TaskError::TimedOut => glue.run_timeout_error.call1(py, (error.to_string(),)),
        TaskError::Dropped(reason) => rejected(Outcome::Dropped(*reason).name()),
        TaskError::Wait(WaitError::Forked) => rejected("forked"),
        _ => glue.cancelled_error.call0(py),
    }
}

pub fn wait_error(py: Python<'_>, error: WaitError) -> PyErr {
    match error {
        WaitError::TimedOut => make(py, &glue(py).timeout_error, ()),
        WaitError::Aborted => abort_cause(py),
        WaitError::TooDeep => PyRecursionError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Whether a wait ended in time. In a forked child there is nothing left to wait for.
pub fn in_time<T>(py: Python<'_>, wait: Result<T, WaitError>) -> PyResult<bool> {
    match wait {
        Ok(_) | Err(WaitError::Forked) => Ok(true),
        Err(WaitError::TimedOut) => Ok(false),
        Err(error) => Err(wait_error(py, error)),
    }
}

/// `was_closed` says that a user shut the pool down, and not the interpreter's exit.
pub fn refusal_error(py: Python<'_>, refusal: Refusal, was_closed: bool) -> PyErr {
    match refusal {
        Refusal::Invalid(error) => config_error(error),
        Refusal::Aborted => abort_cause(py),
        Refusal::CallbackFailed(failure) => raise(exception_of(py, &failure).bind(py)),
        // The standard library's words, and at exit its very class: CPython's tests match on both.
        Refusal::Shutdown | Refusal::Forked if !was_closed && is_exiting() => {
            PyRuntimeError::new_err("cannot schedule new futures after interpreter shutdown")
        }
        Refusal::Shutdown | Refusal::Forked => {
            rejected(py, "cannot schedule new futures after shutdown", "shutdown")
        }
        Refusal::NoWorker(_) => rejected(py, refusal, "no_worker"),
        Refusal::TooManyTimers(_) => rejected(py, refusal, "too_many_timers"),
        _ => rejected(py, refusal, "saturated"),
    }
}

pub fn invoke_error(py: Python<'_>, error: InvokeError, was_closed: bool) -> PyErr {
    match error {
        InvokeError::Refused(refusal) => refusal_error(py, refusal, was_closed),
        InvokeError::Wait(error) => wait_error(py, error),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
