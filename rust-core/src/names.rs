//! The words by which bindings, documents and metrics know the core's enums.

use std::mem::discriminant;

use crate::kernel::State;
use crate::outcome::{DropReason, Outcome};
use crate::settings::{Cause, Growth, Policy};

fn name_in<T>(named: &[(&'static str, T)], value: &T) -> &'static str {
    let found = named.iter().find(|(_, each)| discriminant(each) == discriminant(value));
    found.expect("every variant is listed").0
}

impl Policy {
    /// Each policy by its name. `block` has no limit.
    pub const NAMED: [(&str, Self); 5] = [
        ("abort", Self::Abort),
        ("caller_runs", Self::CallerRuns),
        ("discard", Self::Discard),
        ("discard_oldest", Self::DiscardOldest),
        ("block", Self::Block(None)),
    ];

    /// Such as `caller_runs`.
    pub fn name(self) -> &'static str {
        name_in(&Self::NAMED, &self)
    }
}

impl Growth {
    /// Each kind by its name.
    pub const NAMED: [(&str, Self); 2] =
        [("queue_first", Self::QueueFirst), ("eager", Self::Eager)];

    /// Such as `queue_first`.
    pub fn name(self) -> &'static str {
        name_in(&Self::NAMED, &self)
    }
}

impl State {
    /// Such as `running`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        }
    }
}

impl Cause {
    /// Such as `no_worker`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Saturated => "saturated",
            Self::Shutdown => "shutdown",
            Self::NoWorker => "no_worker",
        }
    }
}

impl Outcome {
    /// The name of its counter in [`Stats`](crate::Stats), such as `timed_out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Dropped(DropReason::Discarded) => "discarded",
            Self::Dropped(DropReason::Evicted) => "evicted",
            Self::Dropped(DropReason::Expired) => "expired",
            Self::Dropped(DropReason::HandedBack) => "handed_back",
            Self::Dropped(DropReason::NoWorker) => "no_worker",
        }
    }
}
