//! Running one task: hooks, body, release, count, settle.

use super::claim::{Claim, Reached};
use super::crew::Worker;
use super::host_task::HostTask;
use super::scope::Scope;
use super::watchers::Waiters;
use crate::error::{Failure, TaskError};
use crate::hooks::{IncidentKind, TaskInfo};
use crate::layers;
use crate::outcome::Outcome;
use crate::work::Work;

/// What [`HostTask::publish`] is told.
pub struct Settled<'a> {
    pub(super) reached: Reached,
    pub(super) outcome: Outcome,
    pub(super) finisher: Option<&'a Worker>,
}

impl Settled<'_> {
    /// How the task ended.
    #[inline]
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Must be called before `publish` blocks or runs user code, and also if the drop of the task
    /// reference that follows it will. Until then, submitters may be waiting for this worker.
    #[inline]
    pub fn before_user_code(&self) {
        if let Some(worker) = self.finisher {
            worker.lower_mark();
        }
    }

    #[inline]
    pub(crate) fn has_readers(&self) -> bool {
        self.reached.has_readers()
    }

    /// Wakes the blocked threads, and returns the waiters that are user code.
    #[inline]
    pub(super) fn wake_threads(&self, claim: &Claim) -> Waiters {
        if self.reached.is_watched() { claim.wake_threads(self.reached) } else { Waiters::new() }
    }

    #[inline(always)]
    pub(super) fn tell(&self, claim: &Claim, waiters: Waiters) {
        if !waiters.is_empty() {
            self.tell_each(claim, waiters);
        }
    }

    fn tell_each(&self, claim: &Claim, waiters: Waiters) {
        for waiter in waiters {
            claim.tell(waiter, self.outcome(), &|| self.before_user_code());
        }
    }

    #[inline(always)]
    pub(super) fn publish(self, task: &(impl HostTask + ?Sized), waiters: Waiters) {
        let claim = task.claim();
        self.tell(claim, waiters);
        claim.kernel.hooks.attempt("result's destructor", || task.publish(self));
    }
}

pub(crate) fn info_of(task: &(impl HostTask + ?Sized)) -> TaskInfo<'_> {
    let claim = task.claim();
    TaskInfo { name: claim.name(), tag: claim.tag(), work: task.work() }
}

#[inline]
pub(super) fn run_plain<W: Work>(mut work: W, scope: &Scope<'_>) {
    let hooks = &scope.kernel.hooks;
    let result = scope
        .before_task(|| TaskInfo { name: None, tag: 0, work: &work })
        .and_then(|()| Failure::catch(|| work.run().map(drop)));
    scope.stop_timing(|| None);
    let (outcome, failure) = (Outcome::of(&result), result.err());
    scope.after_task(|| TaskInfo { name: None, tag: 0, work: &work }, outcome, failure.as_ref());
    if let Some(failure) = failure {
        hooks.report(None, IncidentKind::Task(TaskError::Failed(failure)));
    }
    hooks.attempt("task's destructor", || work.release(outcome));
    if !scope.kernel.is_inherited() {
        scope.count(outcome);
    }
}

/// Runs a task whose claim the caller has moved to `Running`.
#[inline]
pub(super) fn run_hosted<H: HostTask + Clone>(task: &H, scope: &Scope<'_>) {
    let claim = task.claim();
    let result = if claim.is_layered() {
        if claim.is_periodic() {
            return layers::run_periodic(task, scope);
        }
        layers::attempt_in_time(task, scope)
    } else {
        attempt(task, scope)
    };
    let closed_here = claim.close_running(Outcome::of(&result), false);
    let outcome = claim.fixed_outcome();
    let failure = result.as_ref().err().filter(|_| closed_here);
    scope.after_task(|| info_of(task), outcome, failure);
    finish(task, scope, closed_here, result.err());
}

/// Runs the before-task hook and the body.
#[inline(always)]
pub(crate) fn attempt(task: &impl HostTask, scope: &Scope<'_>) -> Result<(), Failure> {
    let result = scope.running(task.claim(), || {
        scope.before_task(|| info_of(task))?;
        Failure::catch(|| task.run())
    });
    let described = || Failure::catch(|| Ok(task.describe())).ok()?;
    scope.stop_timing(|| task.claim().shared_name().cloned().or_else(described));
    result
}

/// Ends a closed task whose body has left. If it was closed elsewhere, it is settled there too.
#[inline(always)]
pub(crate) fn finish(
    task: &impl HostTask,
    scope: &Scope<'_>,
    closed_here: bool,
    failure: Option<Failure>,
) {
    let (claim, kernel) = (task.claim(), scope.kernel);
    if kernel.is_inherited() {
        return; // The task forked, and this is the child.
    }
    let outcome = claim.fixed_outcome();
    let (failure, thrown_away) =
        if outcome == Outcome::Failed { (failure, None) } else { (None, failure) };
    kernel.hooks.attempt("task's destructor", || drop(thrown_away));
    let release = || task.release(outcome, failure);
    kernel.hooks.attempt("task's destructor", release);
    if claim.is_layered() {
        layers::leave(claim, scope.frees_worker());
    }
    if closed_here {
        scope.count(outcome);
    }
    if let Some(worker) = scope.worker {
        worker.raise_mark();
    }
    let settled =
        Settled { reached: claim.reach(closed_here, true), outcome, finisher: scope.worker };
    let waiters = settled.wake_threads(claim);
    if closed_here {
        settled.publish(task, waiters);
    } else {
        settled.before_user_code(); // The task reference that is about to be dropped may be the last.
        settled.tell(claim, waiters);
    }
}
