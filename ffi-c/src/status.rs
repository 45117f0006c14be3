//! Statuses, the thread's last message, and the version.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::{fmt, io};

use corepool::{ConfigError, DropReason, InvokeError, Outcome, Refusal, TaskError, WaitError};

use crate::boundary::copy_text;
pub(crate) use corepool_status::*;

/// What a call returns. Where it is called an outcome, it is how a task ended: COREPOOL_OK,
/// TASK_FAILED, CANCELLED, RUN_TIMEOUT, DISCARDED, EVICTED, EXPIRED, HANDED_BACK or NO_WORKER.
/// cbindgen:rename-all=None
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum corepool_status {
    /// Success.
    COREPOOL_OK = 0,
    /// A NULL, or a value that is out of range or contradicts another.
    COREPOOL_INVALID_ARGUMENT = 1,
    /// There was no room for the task, or none came within `block_timeout`.
    COREPOOL_REJECTED = 2,
    /// The pool takes no more tasks, or the supervisor is closed.
    COREPOOL_SHUT_DOWN = 3,
    /// The rejection policy dropped the task, or it was a timer of a pool that was freed.
    COREPOOL_DISCARDED = 4,
    /// The task is `non_blocking`, and the policy would have made the caller wait or run it.
    COREPOOL_WOULD_BLOCK = 5,
    /// A thread was needed, and none could be started.
    COREPOOL_NO_WORKER = 6,
    /// The pool holds `max_timers` timers already.
    COREPOOL_TOO_MANY_TIMERS = 7,
    /// The rejection callback failed, or returned no policy.
    COREPOOL_CALLBACK_FAILED = 8,
    /// This wait ran out. What it waited for is unaffected.
    COREPOOL_TIMEOUT = 9,
    /// A task waited without a limit for its own pool to be done, or waits are nested too deep.
    COREPOOL_WOULD_DEADLOCK = 10,
    /// The pool or the supervisor belongs to the process that this one was forked from.
    COREPOOL_FORKED = 11,
    /// The task's body, or the `before_task` hook, returned a failure code.
    COREPOOL_TASK_FAILED = 12,
    /// A user cancelled the task.
    COREPOOL_CANCELLED = 13,
    /// The task ran past its `run_timeout`. Its body may still be running.
    COREPOOL_RUN_TIMEOUT = 14,
    /// The task waited past its `queue_timeout`, and never ran.
    COREPOOL_EXPIRED = 15,
    /// The discard-oldest policy dropped the task for a newer one.
    COREPOOL_EVICTED = 16,
    /// corepool_shutdown_now() or corepool_close() handed the task back.
    COREPOOL_HANDED_BACK = 17,
    /// corepool_sleep() was cut short.
    COREPOOL_INTERRUPTED = 18,
    /// The result or the entry has been taken already.
    COREPOOL_TAKEN = 19,
    /// The operating system refused a resource.
    COREPOOL_SYSTEM_ERROR = 20,
    /// A fault in corepool itself. Please report it, with the message.
    COREPOOL_INTERNAL_ERROR = 21,
    /// A supervisor's configuration document is bad or missing, and nothing changed.
    COREPOOL_BAD_DOCUMENT = 22,
}

thread_local! {
    /// A plain buffer, since a destructor would have to outlive `dlclose` and `exit`.
    static LAST_ERROR: Cell<[c_char; 512]> = const { Cell::new([0; 512]) };
}

/// A status whose message is in place.
#[derive(Clone, Copy)]
pub(crate) struct Error(pub(crate) corepool_status);

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(status: corepool_status, message: impl fmt::Display) -> Self {
        let mut buffer = [0; _];
        copy_text(&message.to_string(), &mut buffer);
        LAST_ERROR.set(buffer);
        Self(status)
    }

    #[cold]
    pub(crate) fn invalid(name: &'static str, value: impl fmt::Display, problem: &str) -> Self {
        ConfigError::new(name, value, problem).into()
    }

    pub(crate) fn no_worker(error: io::Error) -> Self {
        Refusal::NoWorker(error).into()
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::new(COREPOOL_INVALID_ARGUMENT, error)
    }
}

impl From<Refusal> for Error {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Shutdown => COREPOOL_SHUT_DOWN,
            Refusal::NoWorker(_) => COREPOOL_NO_WORKER,
            Refusal::TooManyTimers(_) => COREPOOL_TOO_MANY_TIMERS,
            Refusal::Discarded => COREPOOL_DISCARDED,
            Refusal::WouldBlock => COREPOOL_WOULD_BLOCK,
            Refusal::CallbackFailed(_) => COREPOOL_CALLBACK_FAILED,
            Refusal::Invalid(_) => COREPOOL_INVALID_ARGUMENT,
            Refusal::Forked => COREPOOL_FORKED,
            _ => COREPOOL_REJECTED,
        };
        // Dropping a failure runs user code, which could overwrite the message.
        let message = refusal.to_string();
        drop(refusal);
        Self::new(status, message)
    }
}

impl From<WaitError> for Error {
    fn from(error: WaitError) -> Self {
        TaskError::Wait(error).into()
    }
}

impl From<TaskError> for Error {
    #[cold]
    fn from(error: TaskError) -> Self {
        Self::new((&error).into(), error)
    }
}

impl From<InvokeError> for Error {
    fn from(error: InvokeError) -> Self {
        match error {
            InvokeError::Refused(refusal) => refusal.into(),
            InvokeError::Wait(error) => error.into(),
            _ => Self::new(COREPOOL_TASK_FAILED, error),
        }
    }
}

impl From<&TaskError> for corepool_status {
    fn from(error: &TaskError) -> Self {
        match error {
            TaskError::Failed(_) => COREPOOL_TASK_FAILED,
            TaskError::Cancelled => COREPOOL_CANCELLED,
            TaskError::TimedOut => COREPOOL_RUN_TIMEOUT,
            TaskError::Dropped(reason) => Outcome::Dropped(*reason).into(),
            TaskError::Wait(WaitError::TimedOut) => COREPOOL_TIMEOUT,
            TaskError::Wait(WaitError::OwnWorker | WaitError::TooDeep) => COREPOOL_WOULD_DEADLOCK,
            TaskError::Wait(WaitError::Forked) => COREPOOL_FORKED,
            _ => COREPOOL_INTERNAL_ERROR,
        }
    }
}

impl From<Outcome> for corepool_status {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Succeeded => COREPOOL_OK,
            Outcome::Failed => COREPOOL_TASK_FAILED,
            Outcome::Cancelled => COREPOOL_CANCELLED,
            Outcome::TimedOut => COREPOOL_RUN_TIMEOUT,
            Outcome::Dropped(DropReason::Discarded) => COREPOOL_DISCARDED,
            Outcome::Dropped(DropReason::Evicted) => COREPOOL_EVICTED,
            Outcome::Dropped(DropReason::Expired) => COREPOOL_EXPIRED,
            Outcome::Dropped(DropReason::HandedBack) => COREPOOL_HANDED_BACK,
            Outcome::Dropped(DropReason::NoWorker) => COREPOOL_NO_WORKER,
        }
    }
}

/// The library's version, packed as COREPOOL_VERSION is.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_version() -> u32 {
    let parts = env!("CARGO_PKG_VERSION").split(['.', '-']).take(3);
    parts.flat_map(str::parse).fold(0, |version, part: u32| version * 1000 + part)
}

/// The library's version, as "major.minor.patch". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_version_string() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Describes this thread's last failed call; empty if there was none. The string belongs to the
/// library, and lasts until the next call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_last_error() -> *const c_char {
    LAST_ERROR.with(|buffer| buffer.as_ptr().cast())
}

/// The name of a status, such as "COREPOOL_REJECTED", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_status_name(status: c_int) -> *const c_char {
    macro_rules! name_among {
        ($($name:ident)*) => {{
            // Fails to compile if a status is left out.
            let _ = |status| match status { $($name)|* => () };
            match status {
                $(_ if status == $name as c_int => concat!(stringify!($name), "\0"),)*
                _ => "unknown\0",
            }
        }};
    }
    let name = name_among!(
        COREPOOL_OK COREPOOL_INVALID_ARGUMENT COREPOOL_REJECTED COREPOOL_SHUT_DOWN COREPOOL_DISCARDED
        COREPOOL_WOULD_BLOCK COREPOOL_NO_WORKER COREPOOL_TOO_MANY_TIMERS COREPOOL_CALLBACK_FAILED
        COREPOOL_TIMEOUT COREPOOL_WOULD_DEADLOCK COREPOOL_FORKED COREPOOL_TASK_FAILED
        COREPOOL_CANCELLED COREPOOL_RUN_TIMEOUT COREPOOL_EXPIRED COREPOOL_EVICTED COREPOOL_HANDED_BACK
        COREPOOL_INTERRUPTED COREPOOL_TAKEN COREPOOL_SYSTEM_ERROR COREPOOL_INTERNAL_ERROR
        COREPOOL_BAD_DOCUMENT
    );
    name.as_ptr().cast()
}
