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

/// A worker that waits, without a limit, for any of some tasks of its own pool.
#[derive(Clone)]
pub(super) struct Waiting {
    parker: Arc<Parker>,
    targets: Arc<[SharedTask]>,
    milestone: Milestone,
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
        wait_for_any(&claim.kernel, [SharedTask::new(task)].into(), milestone)?;
        return Ok(claim.fixed_outcome());
    }
    claim.wait(milestone, deadline)
}

pub(super) fn is_nested(kernel: &Kernel, deadline: Moment) -> bool {
    deadline == Moment::NEVER && Scope::is_worker_of(kernel)
}

pub(super) fn wait_for_any(
    kernel: &Arc<Kernel>,
    targets: Arc<[SharedTask]>,
    milestone: Milestone,
) -> Result<(), WaitError> {
    let mut me = Waiting { parker: Arc::default(), targets, milestone, may_spawn: true };
    me.targets.iter().for_each(|target| target.claim().wake_at(milestone, &me.parker));
    let result = me.wait(kernel);
    if !kernel.is_inherited() {
        me.targets.iter().for_each(|target| target.claim().forget(&me.parker));
    }
    result
}

impl Waiting {
    fn is_over(&self) -> bool {
        self.targets.iter().any(|target| target.claim().reached(self.milestone).is_some())
    }

    fn wait(&mut self, kernel: &Arc<Kernel>) -> Result<(), WaitError> {
        while !self.is_over() {
            if kernel.is_inherited() {
                return Err(WaitError::Forked);
            }
            let mut pool = kernel.lock();
            pool.layers.nested.push(self.clone());
            let Some(remedy) = pool.is_stalled().then(|| pool.remedy_for(self)).flatten() else {
                drop(pool);
                let result = kernel.parking.await_token(&self.parker, Moment::NEVER);
                let is_me = |other: &Self| Arc::ptr_eq(&other.parker, &self.parker);
                kernel.inbox().layers.nested.retain(|other| !is_me(other));
                result?;
                continue;
            };
            pool.layers.nested.pop();
            match remedy {
                Remedy::Spawn => self.may_spawn = pool.start_idle_worker().is_ok(),
                Remedy::Run(_) if Scope::depth_in(kernel) > MAX_NESTING => {
                    return Err(WaitError::TooDeep);
                }
                Remedy::Run(task) => {
                    pool.start_out_of_turn(task.claim());
                    drop(pool);
                    let entry = Task::hosted(task).stamped(Stamp::at(Moment::now()));
                    Scope::enter(kernel, None, |scope| entry.run(scope));
                }
            }
        }
        Ok(())
    }
}

impl Locked<'_> {
    fn is_stalled(&self) -> bool {
        let nested = &self.layers.nested;
        nested.len() >= self.crew.size
            && !self.paused
            && self.counts().runnable > 0
            && !nested.iter().any(Waiting::is_over)
    }

    fn remedy_for(&self, waiting: &Waiting) -> Option<Remedy> {
        if waiting.may_spawn && self.crew.size < self.config.max_workers {
            return Some(Remedy::Spawn);
        }
        let runnable = waiting.targets.iter().find_map(|target| {
            let task = match target.claim().phase() {
                Phase::Held => self.layers.keys.holder_before(target.claim())?,
                _ => target,
            };
            matches!(task.claim().phase(), Phase::Queued | Phase::Due).then_some(task)
        });
        runnable.cloned().map(Remedy::Run)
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
