//! Alarms: the rules, what each kind reads, when it fires, and posting it.

mod judge;
mod reading;
mod rules;
mod webhook;

use std::fmt;
use std::time::SystemTime;

use serde_json::{Value, json};

pub(crate) use judge::Judge;
pub(crate) use reading::read;
pub(crate) use rules::Rules;
pub(crate) use webhook::Poster;
pub use webhook::Webhook;

/// What an alarm is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AlarmKind {
    /// Active workers, as a share of `max_workers`.
    Busy,
    /// Queued tasks, as a share of `queue_capacity`; for an unbounded queue, their number.
    Queue,
    /// Tasks that found no room, whatever the policy did with them.
    Rejected,
    /// A task ran long, or is still running.
    SlowTask,
    /// A task waited long, or is still waiting.
    SlowQueue,
}

impl AlarmKind {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Busy, Self::Queue, Self::Rejected, Self::SlowTask, Self::SlowQueue];

    /// Its name in documents and metrics.
    pub fn name(self) -> &'static str {
        ["busy", "queue", "rejected", "slow_task", "slow_queue"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for AlarmKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A pool got into trouble, or out of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alarm {
    /// The pool's name.
    pub pool: String,
    /// What the trouble is.
    pub kind: AlarmKind,
    /// Whether it is over. The figures are then those of the last breach.
    pub resolved: bool,
    /// A sentence with the pool, the kind and the `detail`.
    pub message: String,
    /// The figures and the task at fault, in words.
    pub detail: String,
    /// What was measured: a share, a number of tasks, or seconds.
    pub value: f64,
    /// The rule's threshold, in the same unit.
    pub threshold: f64,
    /// The task at fault, if it has a name: the slow one, or else the one that has run longest.
    pub task: Option<String>,
    /// A stuck task's stack, if the host [describes tasks](crate::Builder::describe_tasks).
    pub stack: Option<String>,
    /// When the trouble began.
    pub since: SystemTime,
}

impl Alarm {
    pub(crate) fn to_value(&self) -> Value {
        json!({
            "pool": self.pool,
            "kind": self.kind.name(),
            "resolved": self.resolved,
            "message": self.message,
            "detail": self.detail,
            "value": self.value,
            "threshold": self.threshold,
            "task": self.task,
            "stack": self.stack,
            "since": crate::text::unix_seconds(self.since),
            "pid": std::process::id(),
        })
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
