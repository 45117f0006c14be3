//! How far a task has come, and how it ended.

use std::fmt;

/// How an accepted task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Its body returned.
    Succeeded,
    /// Its body or the before-task hook failed or panicked.
    Failed,
    /// A user cancelled it.
    Cancelled,
    /// It ran past its `run_timeout`. The body may still be running.
    TimedOut,
    /// The pool dropped it, and it never ran.
    Dropped(DropReason),
}

/// Why the pool dropped a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DropReason {
    /// The rejection policy dropped it on arrival, or it was a timer of a pool that was dropped.
    Discarded,
    /// The discard-oldest policy made room for a newer task.
    Evicted,
    /// It waited past its `queue_timeout`.
    Expired,
    /// `shutdown_now` or `close` returned it to the caller.
    HandedBack,
    /// The pool had no worker and could not start one.
    NoWorker,
}

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaskState {
    /// A timer that is not yet due.
    Scheduled,
    /// Waiting to start.
    Queued,
    /// Started, or in the act of ending.
    Running,
    /// Settled, for good.
    Done(Outcome),
}

impl Outcome {
    /// Every outcome, in the order of [`Outcome::index`].
    pub(crate) const ALL: [Self; 9] = [
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
        Self::TimedOut,
        Self::Dropped(DropReason::Discarded),
        Self::Dropped(DropReason::Evicted),
        Self::Dropped(DropReason::Expired),
        Self::Dropped(DropReason::HandedBack),
        Self::Dropped(DropReason::NoWorker),
    ];

    pub(crate) fn index(self) -> usize {
        match self {
            Self::Succeeded => 0,
            Self::Failed => 1,
            Self::Cancelled => 2,
            Self::TimedOut => 3,
            Self::Dropped(reason) => 4 + reason as usize,
        }
    }

    pub(crate) fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Succeeded } else { Self::Failed }
    }

    /// Whether nobody asked for this end, so that it is reported if it goes unread.
    pub fn is_unwanted(self) -> bool {
        use DropReason::{Expired, NoWorker};
        matches!(self, Self::Failed | Self::TimedOut | Self::Dropped(Expired | NoWorker))
    }
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Discarded => "discarded",
            Self::Evicted => "evicted from the queue by a newer task",
            Self::Expired => "expired in the queue (queue_timeout)",
            Self::HandedBack => "handed back at shutdown",
            Self::NoWorker => "no worker could be started",
        })
    }
}
