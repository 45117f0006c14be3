//! Ending a task from outside: cancelling, evicting, expiring, handing back.

use std::sync::Arc;

use super::claim::{Claim, Phase, Waiter};
use super::run::Settled;
use super::scope::Scope;
use super::task::{HostTask, Task, View};
use super::{Kernel, Locked, Refused, State};
use crate::error::{Refusal, TaskError};
use crate::hooks::IncidentKind;
use crate::layers;
use crate::outcome::{DropReason, Outcome};
use crate::unstarted::{TaskKind, Unstarted};
use crate::work::Work;

impl Locked<'_> {
    /// Closes a waiting task and frees its place, leaving a dead entry there. If this returns true,
    /// the caller holds a reservation and must [`conclude`] the task.
    pub(crate) fn withdraw(&mut self, claim: &Claim, outcome: Outcome) -> bool {
        let phase = claim.phase();
        if !phase.is_waiting() || !claim.close(phase, outcome, false) {
            return false;
        }
        match phase {
            Phase::Queued | Phase::Due => self.queue().leave_dead_entry(phase),
            Phase::Scheduled => self.leave_dead_timer(),
            Phase::Held => self.forget_follower(claim),
            _ => {}
        }
        self.reserve_ending(outcome, 1);
        true
    }

    /// Closes a running task, whose body carries on. If this returns true, the caller holds a
    /// reservation and must [`announce`] the task.
    pub(crate) fn cut_short(&mut self, claim: &Claim, outcome: Outcome, interrupt: bool) -> bool {
        let closed = claim.close(Phase::Running, outcome, interrupt);
        if closed {
            self.reserve_ending(outcome, 1);
        }
        closed
    }

    /// Closes tasks that have been taken out of the pool, and holds a reservation for each.
    pub(super) fn close_taken(&mut self, tasks: &[Task], outcome: Outcome) {
        for claim in tasks.iter().filter_map(Task::claim) {
            claim.close(claim.phase(), outcome, false);
        }
        self.reserve_ending(outcome, tasks.len());
    }

    /// Ends tasks that have been taken out of the pool, once it is unlocked.
    pub(crate) fn end_taken(&mut self, tasks: Vec<Task>, outcome: Outcome) {
        if !tasks.is_empty() {
            self.close_taken(&tasks, outcome);
            self.later(move |kernel| tasks.into_iter().for_each(|task| kernel.end(task, outcome)));
        }
    }

    /// Takes out the waiting tasks, timers that are not yet due aside, in the order that they would
    /// start. Those that have claimed a worker stay, unless `claimed_too`.
    pub(super) fn take_waiting(&mut self, claimed_too: bool) -> Vec<Task> {
        let available = self.counts().available;
        let mut queue = self.queue();
        queue.pin_claims(available);
        let mut tasks = queue.drain(claimed_too);
        tasks.append(&mut self.take_followers());
        tasks
    }

    fn reserve_ending(&mut self, outcome: Outcome, tasks: usize) {
        self.counters.add(outcome, tasks as u64);
        self.reservations += tasks;
    }
}

impl Kernel {
    pub(crate) fn cancel(self: &Arc<Self>, task: &impl HostTask, interrupt: bool) -> bool {
        let claim = task.claim();
        if self.is_inherited() || claim.phase() == Phase::Closed {
            return false;
        }
        let mut pool = self.lock();
        if pool.withdraw(claim, Outcome::Cancelled) {
            drop(pool);
            conclude(task, None);
        } else if (interrupt || claim.is_periodic())
            && pool.cut_short(claim, Outcome::Cancelled, interrupt)
        {
            drop(pool);
            announce(task).publish_interrupted(task);
        } else {
            return false;
        }
        true
    }

    /// Cancels every task that is waiting for a worker, a key or its time.
    pub(crate) fn cancel_waiting(self: &Arc<Self>) -> usize {
        let mut pool = self.lock();
        let paused = pool.paused;
        let mut tasks = pool.take_waiting(paused);
        tasks.append(&mut pool.take_timers(|_| true));
        let count = tasks.len();
        pool.end_taken(tasks, Outcome::Cancelled);
        count
    }

    /// Ends a closed task that never started, and gives back its reservation.
    fn end(self: &Arc<Self>, task: Task, outcome: Outcome) {
        if let View::Hosted(hosted) = task.view() {
            conclude(hosted, None);
            return self.hooks.attempt("task's destructor", || drop(task));
        }
        Scope::enter(self, None, |_| {
            if let Some(error) = TaskError::from_outcome(outcome, None)
                && outcome.is_unwanted()
            {
                self.hooks.report(None, IncidentKind::Task(error));
            }
            self.hooks.attempt("task's destructor", || task.into_unstarted().release(outcome));
        });
        self.release_reservation();
    }

    /// As [`Self::end`], but the work survives.
    pub(super) fn hand_back(self: &Arc<Self>, task: Task) -> Unstarted {
        let Some(hosted) = task.share() else {
            self.release_reservation();
            return task.into_unstarted();
        };
        let (claim, mut work) = (hosted.claim(), task.into_unstarted());
        work.name = claim.shared_name().cloned();
        work.tag = claim.tag();
        work.kind = match claim.due() {
            Some(_) if claim.is_periodic() => TaskKind::Periodic,
            Some(_) => TaskKind::Delayed,
            None => TaskKind::Immediate,
        };
        debug_assert_eq!(claim.fixed_outcome(), Outcome::Dropped(DropReason::HandedBack));
        leave_unstarted(&hosted, None);
        work
    }

    pub(super) fn release_reservation(self: &Arc<Self>) {
        if self.is_inherited() {
            return;
        }
        let mut inbox = self.inbox();
        inbox.reservations -= 1;
        let awaited = inbox.state != State::Running || inbox.observers.any(super::Event::Idle);
        if awaited && inbox.reservations == 0 {
            drop(inbox);
            drop(self.lock());
        }
    }
}

/// A task that has settled ahead of its release, and whose callbacks are yet to run.
pub(crate) struct Announced {
    settled: Settled<'static>,
    waiters: Vec<Waiter>,
}

/// Settles a closed task and wakes the threads that wait for it. Runs no user code.
pub(crate) fn announce(task: &impl HostTask) -> Announced {
    let settled = Settled { reached: task.claim().reach(true, false), finisher: None };
    Announced { waiters: settled.wake_threads(task.claim()), settled }
}

impl Announced {
    /// The rest of ending a task that was cut short, whose runner releases it.
    pub(crate) fn publish_interrupted(self, task: &impl HostTask) {
        task.claim().kernel.release_reservation();
        self.settled.publish(task, self.waiters);
    }
}

/// Releases a withdrawn task, settles it unless it was announced, and gives back its reservation.
pub(crate) fn conclude(task: &(impl HostTask + ?Sized), announced: Option<Announced>) {
    let (claim, kernel) = (task.claim(), &task.claim().kernel);
    let release = || task.release(claim.fixed_outcome(), None);
    Scope::enter(kernel, None, |_| kernel.hooks.attempt("task's destructor", release));
    leave_unstarted(task, announced);
}

fn leave_unstarted(task: &(impl HostTask + ?Sized), announced: Option<Announced>) {
    let claim = task.claim();
    if claim.is_layered() {
        layers::leave(claim, false);
    }
    let settled = Settled { reached: claim.reach(announced.is_none(), true), finisher: None };
    let mut waiters = settled.wake_threads(claim);
    let settled = match announced {
        Some(mut early) => {
            early.waiters.append(&mut waiters);
            waiters = early.waiters;
            early.settled
        }
        None => settled,
    };
    // Callbacks are free to wait for termination, so they must not hold it up.
    claim.kernel.release_reservation();
    settled.publish(task, waiters);
}

impl Kernel {
    /// Cancels a task that was never offered, so that its future settles. It is in no counter.
    pub(crate) fn cancel_unoffered(self: &Arc<Self>, task: &impl HostTask) {
        if !self.is_inherited() && task.claim().close(Phase::New, Outcome::Cancelled, false) {
            self.inbox().reservations += 1;
            conclude(task, None);
        }
    }

    /// Turns a refusal as discarded, which is already counted, into a task that ends as dropped.
    pub(crate) fn discarding(
        self: &Arc<Self>,
        offered: Result<(), Refused>,
    ) -> Result<(), Refused> {
        let task = match offered {
            Err(refused) if matches!(refused.reason, Refusal::Discarded) => refused.work,
            other => return other,
        };
        let outcome = Outcome::Dropped(DropReason::Discarded);
        if let Some(claim) = task.claim() {
            claim.close(Phase::New, outcome, false);
        }
        self.inbox().reservations += 1;
        self.end(task, outcome);
        Ok(())
    }
}
