//! Deadlines: `queue_timeout` for a task to start, and `run_timeout` for it to finish.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Layers;
use crate::error::Failure;
use crate::kernel::{
    Errand, HostTask, Locked, Scope, SharedTask, Task, announce, attempt, conclude,
};
use crate::outcome::{DropReason, Outcome};
use crate::time::Moment;

/// The most tasks that are expired before workers get a turn at the locks.
const STRIDE: usize = 1024;

pub(super) type Id = (Moment, u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    ToStart,
    ToFinish,
}

/// A map and not a heap: most deadlines are cleared, and must then let go of the task's result.
#[derive(Default)]
pub(super) struct Deadlines {
    pending: BTreeMap<Id, (Kind, SharedTask)>,
    last_id: u64,
}

impl Deadlines {
    pub(super) fn next_due(&self) -> Option<Moment> {
        self.pending.first_key_value().map(|(&(due, _), _)| due)
    }
}

impl Layers {
    pub(crate) fn start_queue_deadline(&mut self, task: &Task) {
        let task = task.share().expect("a layered task is prepared");
        let limit = task.claim().layers().queue_timeout;
        if let Some(limit) = limit {
            let replaced = self.set_deadline(task, Kind::ToStart, limit);
            debug_assert!(replaced.is_none());
        }
    }

    /// Replaces the task's deadline, and returns what [`Self::clear_deadline`] does for the old one.
    #[must_use]
    fn set_deadline(
        &mut self,
        task: SharedTask,
        kind: Kind,
        limit: Duration,
    ) -> Option<SharedTask> {
        self.deadlines.last_id += 1;
        let id = (Moment::now().plus(limit), self.deadlines.last_id);
        let previous = task.claim().layers().deadline.replace(id);
        self.deadlines.pending.insert(id, (kind, task));
        self.clock.wake_by(id.0);
        self.clear_deadline(previous)
    }

    /// Returns the deadline's reference to its task, to be dropped after the unlock.
    #[must_use]
    pub(super) fn clear_deadline(&mut self, id: Option<Id>) -> Option<SharedTask> {
        self.deadlines.pending.remove(&id?).map(|(_, task)| task)
    }
}

/// Runs the before-task hook and the body, under the task's `run_timeout`.
pub(crate) fn attempt_in_time<H: HostTask + Clone>(
    task: &H,
    scope: &Scope<'_>,
) -> Result<(), Failure> {
    let (claim, kernel) = (task.claim(), scope.kernel);
    let Some(limit) = claim.layers().run_timeout else { return attempt(task, scope) };
    let shared = SharedTask::new(task);
    let _replaced = kernel.inbox().layers.set_deadline(shared, Kind::ToFinish, limit);
    let result = attempt(task, scope);
    if !kernel.is_inherited() {
        let deadline = claim.layers().deadline.take();
        let _cleared = kernel.inbox().layers.clear_deadline(deadline);
    }
    result
}

/// A task that missed its deadline and is closed, but not yet settled.
pub(super) struct Overdue(Kind, SharedTask);

impl Overdue {
    /// Settles it now, and returns the part that is user code.
    pub(super) fn announce(self) -> Errand {
        let Self(kind, task) = self;
        let announced = announce(&*task);
        Box::new(move |kernel| {
            if kind == Kind::ToStart {
                return conclude(&*task, Some(announced));
            }
            announced.publish_interrupted(&*task);
            // A periodic task's future is seldom read, and this is the end of its series.
            if task.claim().is_periodic() {
                task.claim().report_if_unread(|| None);
            }
            kernel.hooks.attempt("task's destructor", || drop(task));
        })
    }
}

impl Locked<'_> {
    pub(super) fn close_overdue(&mut self, now: Moment) -> Vec<Overdue> {
        let mut overdue = Vec::new();
        for _ in 0..STRIDE {
            let next =
                self.layers.deadlines.pending.first_entry().filter(|next| next.key().0 <= now);
            let Some((kind, task)) = next.map(|next| next.remove()) else { break };
            let closed = match kind {
                Kind::ToStart => self.withdraw(task.claim(), Outcome::Dropped(DropReason::Expired)),
                Kind::ToFinish => self.cut_short(task.claim(), Outcome::TimedOut, true),
            };
            if closed {
                overdue.push(Overdue(kind, task));
            } else {
                self.litter(task);
            }
        }
        overdue
    }
}
