//! Periodic tasks: after each run, the task goes back among the timers. So runs never overlap.

use std::time::Duration;

use super::timers::Timer;
use crate::error::TaskError;
use crate::hooks::IncidentKind;
use crate::kernel::{HostTask, Scope, SharedTask, finish, info_of};
use crate::outcome::Outcome;
use crate::time::Moment;

/// What a fixed-rate task does about runs that fell due while it was busy or kept waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedRuns {
    /// Makes them all, back to back, as Java does.
    #[default]
    CatchUp,
    /// Leaves them out, and keeps to the original times.
    Skip,
    /// Leaves them out, and counts periods afresh from the end of the late run.
    Rebase,
}

/// What a periodic task does after a run fails. Either way the failure is reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFailure {
    /// Ends, and fails its future.
    #[default]
    Stop,
    /// Runs again when next due.
    KeepGoing,
}

/// The times and policies of a periodic task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Repeat {
    pub(super) initial_delay: Duration,
    pub(super) period: Duration,
    fixed_rate: bool,
    missed_runs: MissedRuns,
    on_failure: OnFailure,
}

impl Repeat {
    /// Run `k` is due `k` periods after the first.
    pub fn fixed_rate(initial_delay: Duration, period: Duration) -> Self {
        let (missed_runs, on_failure) = Default::default();
        Self { initial_delay, period, fixed_rate: true, missed_runs, on_failure }
    }

    /// Each run is due `delay` after the last one ended.
    pub fn fixed_delay(initial_delay: Duration, delay: Duration) -> Self {
        Self { fixed_rate: false, ..Self::fixed_rate(initial_delay, delay) }
    }

    /// Matters only at a fixed rate.
    pub fn missed_runs(self, missed_runs: MissedRuns) -> Self {
        Self { missed_runs, ..self }
    }

    /// What follows a failed run.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    /// When the run after the one due at `due` is, and how many were missed by `now`.
    fn next(&self, due: Moment, now: Moment) -> (Moment, u64) {
        let next = if self.fixed_rate { due } else { now }.plus(self.period);
        if next >= now {
            return (next, 0);
        }
        let (late, period) = (now.since(next).as_nanos(), self.period.as_nanos());
        // Both are less than the clock's reading, and so fit.
        let (missed, to_next) = ((late / period + 1) as u64, (period - late % period) as u64);
        match self.missed_runs {
            MissedRuns::CatchUp => (next, 1),
            MissedRuns::Skip => (now.plus(Duration::from_nanos(to_next)), missed),
            MissedRuns::Rebase => (now.plus(self.period), missed),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Series {
    repeat: Repeat,
    priority: i32,
    pub(super) rank: u64,
}

impl Series {
    pub(super) fn new(repeat: Repeat, priority: i32) -> Self {
        Self { repeat, priority, rank: 0 }
    }
}

/// Makes one run, then schedules the next or ends the series.
pub(crate) fn run_periodic<H: HostTask + Clone>(task: &H, scope: &Scope<'_>) {
    let (claim, kernel) = (task.claim(), scope.kernel);
    let series = *claim.layers().series.as_deref().expect("it is periodic");
    let result = super::attempt_in_time(task, scope);
    if kernel.is_inherited() {
        return;
    }
    let (failure, thrown_away) =
        if claim.is_interrupted() { (None, result.err()) } else { (result.err(), None) };
    kernel.hooks.attempt("task's destructor", || drop(thrown_away));
    let outcome = match &failure {
        Some(_) => Outcome::Failed,
        None if claim.is_interrupted() => claim.fixed_outcome(),
        None => Outcome::Succeeded,
    };
    scope.after_task(|| info_of(task), outcome, failure.as_ref());
    let stops = failure.is_some() && series.repeat.on_failure == OnFailure::Stop;
    if let Some(failure) = &failure {
        kernel.hooks.report(claim.name(), IncidentKind::Task(TaskError::Failed(failure.clone())));
    }
    if stops {
        claim.mark_read();
    }

    let entry = SharedTask::new(task);
    let mut inbox = kernel.inbox();
    inbox.counters.periodic_runs += 1;
    inbox.counters.periodic_failures += u64::from(failure.is_some());
    if !stops && inbox.allows_periodic_runs() && claim.reschedule() {
        let (due, missed) = series.repeat.next(claim.due().expect("it is a timer"), Moment::now());
        inbox.counters.missed_runs += missed;
        inbox.add_timer(Timer { due, rank: series.rank, priority: series.priority, task: entry });
        drop(inbox);
        return kernel.hooks.attempt("task's destructor", || drop(failure));
    }
    drop(inbox);
    let end = if stops { Outcome::Failed } else { Outcome::Cancelled };
    let closed_here = claim.close_running(end, false);
    finish(task, scope, closed_here, failure);
}
