//! Waiting for a future, which on one of the pool's own workers must not starve that very future.
//!
//! Once every worker is in such a wait, one of them starts another worker or, if it may not, runs the
//! task that it is waiting for.

use std::sync::Arc;

use crate::error::WaitError;
use crate::kernel::{HostTask, Kernel, Locked, Milestone, Phase, Scope, SharedTask, Task};
use crate::metrics::Stamp;
use crate::outcome::Outcome;
use crate::park::Parker;
use crate::time::Moment;

/// How many tasks one thread runs inside each other's waits or submit calls, to spare its stack.
pub const MAX_NESTING: usize = 256;

/// What a wait is for. These methods are called under the pool's locks.
pub(super) trait Awaited: Send + Sync {
    fn is_over(&self) -> bool;

    /// The first thing that `pick` makes of the tasks that could end the wait.
    fn find(&self, pick: &dyn Fn(&SharedTask) -> Option<SharedTask>) -> Option<SharedTask>;
}

impl Awaited for (SharedTask, Milestone) {
    fn is_over(&self) -> bool {
        self.0.claim().reached(self.1).is_some()
    }

    fn find(&self, pick: &dyn Fn(&SharedTask) -> Option<SharedTask>) -> Option<SharedTask> {
        pick(&self.0)
    }
}

/// A worker that waits, without a limit, for a task of its own pool.
#[derive(Clone)]
pub(super) struct Waiting {
    parker: Arc<Parker>,
    awaited: Arc<dyn Awaited>,
    /// Off once a thread has been refused.
    may_spawn: bool,
}

enum Remedy {
    Spawn,
    Run(SharedTask),
}

/// Waits until the task reaches `milestone`.
#[inline]
pub(crate) fn wait<H: HostTask + Clone>(
    task: &H,
    milestone: Milestone,
    deadline: impl FnOnce() -> Moment,
) -> Result<Outcome, WaitError> {
    match task.claim().reached(milestone) {
        Some(outcome) => Ok(outcome),
        None => wait_slowly(task, milestone, deadline()),
    }
}

#[inline(never)]
fn wait_slowly<H: HostTask + Clone>(
    task: &H,
    milestone: Milestone,
    deadline: Moment,
) -> Result<Outcome, WaitError> {
    let claim = task.claim();
    if claim.is_inherited() {
        return Err(WaitError::Forked);
    }
    if deadline.has_passed() {
        return Err(WaitError::TimedOut);
    }
    if is_nested(&claim.kernel, deadline) {
        let (awaited, parker) = (Arc::new((SharedTask::new(task), milestone)), Arc::default());
        claim.wake_at(milestone, &parker);
        let mut result = Ok(());
        while result.is_ok() && !awaited.is_over() {
            result = help_or_park(&claim.kernel, awaited.clone(), &parker);
        }
        if result.is_err() && !claim.is_inherited() {
            claim.forget(&parker);
        }
        return result.map(|()| claim.fixed_outcome());
    }
    claim.wait(milestone, deadline)
}

pub(super) fn is_nested(kernel: &Kernel, deadline: Moment) -> bool {
    deadline == Moment::NEVER && Scope::is_worker_of(kernel)
}

/// Runs one awaited task if the pool is stalled, or else parks. Whatever ends the wait must unpark
/// `parker`. The caller looks again when this returns.
pub(super) fn help_or_park(
    kernel: &Arc<Kernel>,
    awaited: Arc<dyn Awaited>,
    parker: &Arc<Parker>,
) -> Result<(), WaitError> {
    let mut me = Waiting { parker: parker.clone(), awaited, may_spawn: true };
    while !me.awaited.is_over() {
        if kernel.is_inherited() {
            return Err(WaitError::Forked);
        }
        let mut pool = kernel.lock();
        pool.layers.nested.push(me.clone());
        let Some(remedy) = pool.is_stalled().then(|| pool.remedy_for(&me)).flatten() else {
            drop(pool);
            let result = kernel.parking.await_token(parker, Moment::NEVER);
            kernel.inbox().layers.nested.retain(|other| !Arc::ptr_eq(&other.parker, parker));
            return result;
        };
        pool.layers.nested.pop();
        match remedy {
            Remedy::Spawn => me.may_spawn = pool.start_idle_worker().is_ok(),
            Remedy::Run(_) if Scope::depth_in(kernel) > MAX_NESTING => {
                return Err(WaitError::TooDeep);
            }
            Remedy::Run(task) => {
                pool.start_out_of_turn(task.claim());
                drop(pool);
                let entry = Task::from(task).stamped(Stamp::at(Moment::now()));
                Scope::enter(kernel, None, |scope| entry.run(scope));
                break;
            }
        }
    }
    Ok(())
}

impl Locked<'_> {
    fn is_stalled(&self) -> bool {
        let nested = &self.layers.nested;
        nested.len() >= self.crew.size
            && !self.paused
            && self.counts().runnable > 0
            && !nested.iter().any(|waiting| waiting.awaited.is_over())
    }

    fn remedy_for(&self, waiting: &Waiting) -> Option<Remedy> {
        if waiting.may_spawn && self.crew.size < self.config.max_workers {
            return Some(Remedy::Spawn);
        }
        let runnable = waiting.awaited.find(&|target| {
            let task = match target.claim().phase() {
                Phase::Held => self.layers.keys.holder_before(target.claim())?,
                _ => target,
            };
            matches!(task.claim().phase(), Phase::Queued | Phase::Due).then(|| task.clone())
        });
        runnable.map(Remedy::Run)
    }

    /// If every worker is waiting, wakes one that can do something about it.
    #[inline]
    pub(crate) fn rouse_nested_waiters(&mut self) {
        if !self.layers.nested.is_empty()
            && self.is_stalled()
            && let Some(able) = self.layers.nested.iter().find(|w| self.remedy_for(w).is_some())
        {
            self.wake(able.parker.clone());
        }
    }
}
