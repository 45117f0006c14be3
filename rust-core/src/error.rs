//! What can go wrong, by who gets told.

use std::any::Any;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{fmt, io, mem};

use crate::layers::MAX_NESTING;
use crate::outcome::{DropReason, Outcome};
use crate::settings::Capacity;

/// An error raised by user code: a [`Panic`], or whatever a host language's code failed with.
#[derive(Clone)]
pub struct Failure(Arc<Box<dyn Error + Send + Sync>>);

impl Failure {
    /// Wraps an error, or a message.
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Arc::new(error.into()))
    }

    /// The original error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    /// Runs user code, and turns its panic into a failure.
    #[inline]
    pub(crate) fn catch<T>(code: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| Err(Self::panic(payload)))
    }

    #[cold]
    fn panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        let message = text.unwrap_or("a value that is not a string").to_owned();
        // A payload can panic when it is dropped, and so could the payload of that panic, without end.
        let drop_once = |payload: Box<_>| catch_unwind(AssertUnwindSafe(|| drop(payload))).err();
        mem::forget((0..4).try_fold(payload, |payload, _| drop_once(payload)));
        Self::new(Panic { message })
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

/// A caught panic.
#[derive(Debug, thiserror::Error)]
#[error("panicked with: {message}")]
#[non_exhaustive]
pub struct Panic {
    /// What it was raised with.
    pub message: String,
}

/// A setting that is out of range or contradicts another. Nothing was changed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid {setting} {value}: {problem}")]
#[non_exhaustive]
pub struct ConfigError {
    /// The setting's name.
    pub setting: &'static str,
    /// The value that was given.
    pub value: String,
    /// What is wrong with it, and how to mend it.
    pub problem: String,
}

impl ConfigError {
    /// For hosts, whose languages can spell values that Rust's types cannot hold.
    pub fn new(
        setting: &'static str,
        value: impl fmt::Display,
        problem: impl Into<String>,
    ) -> Self {
        Self { setting, value: value.to_string(), problem: problem.into() }
    }
}

/// Why a task was not accepted. It will not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// There was no room, or none came within the `block` policy's time limit.
    #[error(
        "pool {pool:?} is saturated: {workers} of {max_workers} workers, \
         {queued} queued with a capacity of {queue_capacity}"
    )]
    #[allow(missing_docs)]
    Saturated {
        pool: Arc<str>,
        workers: usize,
        max_workers: usize,
        queued: usize,
        queue_capacity: Capacity,
    },
    /// The pool takes no more tasks.
    #[error("the pool has been shut down")]
    Shutdown,
    /// The task needed a new thread, and none could be started.
    #[error("could not start a thread: {0}")]
    NoWorker(#[source] io::Error),
    /// The pool holds `max_timers` timers already.
    #[error("the pool already holds its max_timers of {0} pending timers")]
    TooManyTimers(usize),
    /// The policy dropped the task. Only [`host`](crate::host) calls see this as a refusal.
    #[error("the task was discarded by the rejection policy")]
    Discarded,
    /// The task is [`non_blocking`](crate::TaskOptions::non_blocking), and the policy would have
    /// made the submitter wait or work.
    #[error("the pool is saturated, and the task may not block its submitter")]
    WouldBlock,
    /// The rejection callback failed.
    #[error("the rejection callback failed: {0}")]
    CallbackFailed(#[source] Failure),
    /// The task's own settings are invalid.
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// The host's park wrapper gave up the wait for room.
    #[error("the wait for room was aborted")]
    Aborted,
    /// The pool belongs to the process that this one was forked from.
    #[error("the pool was inherited across fork; create a new one in the child")]
    Forked,
}

/// A refused submission, with the work that is still the caller's.
#[derive(thiserror::Error)]
#[error("{reason}")]
pub struct SubmitError<W> {
    /// Why it was refused.
    pub reason: Refusal,
    /// What was submitted.
    pub work: W,
}

impl<W> SubmitError<W> {
    pub(crate) fn map<V>(self, convert: impl FnOnce(W) -> V) -> SubmitError<V> {
        SubmitError { reason: self.reason, work: convert(self.work) }
    }
}

impl<W> fmt::Debug for SubmitError<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubmitError").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<W> From<SubmitError<W>> for Refusal {
    fn from(error: SubmitError<W>) -> Self {
        error.reason
    }
}

/// Why a wait ended before what it waited for. What it waited for is unaffected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The wait's own time limit ran out.
    #[error("the wait timed out")]
    TimedOut,
    /// Code that the pool is running waited, without a limit, for the pool to be done.
    #[error("the pool's own task cannot wait without a limit for the pool to be done")]
    OwnWorker,
    /// The waiter would have to run its target, inside too many others.
    #[error("every worker is waiting, and waits are already nested {MAX_NESTING} deep")]
    TooDeep,
    /// The host's park wrapper gave up the wait.
    #[error("the wait was aborted")]
    Aborted,
    /// The pool belongs to the process that this one was forked from.
    #[error("the pool was inherited across fork; its work does not run in the child")]
    Forked,
}

/// Why a future has no value.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// The task failed.
    #[error("the task failed: {0}")]
    Failed(#[source] Failure),
    /// The task was cancelled.
    #[error("the task was cancelled")]
    Cancelled,
    /// The task ran past its `run_timeout`.
    #[error("the task ran past its run_timeout")]
    TimedOut,
    /// The pool dropped the task.
    #[error("the task never ran: {0}")]
    Dropped(DropReason),
    /// The wait ended first. This is no outcome: the task may yet run.
    #[error(transparent)]
    Wait(#[from] WaitError),
}

impl TaskError {
    /// The error that an outcome stands for, if any. `Failed` needs its `failure`.
    pub(crate) fn from_outcome(outcome: Outcome, failure: Option<Failure>) -> Option<Self> {
        match outcome {
            Outcome::Succeeded => None,
            Outcome::Failed => failure.map(Self::Failed),
            Outcome::Cancelled => Some(Self::Cancelled),
            Outcome::TimedOut => Some(Self::TimedOut),
            Outcome::Dropped(reason) => Some(Self::Dropped(reason)),
        }
    }
}
