//! Ending a task from outside: cancelling, evicting, expiring, handing back.

use std::sync::Arc;

use super::claim::{Claim, Phase};
use super::host_task::HostTask;
use super::run::Settled;
use super::scope::Scope;
use super::task::{Task, View};
use super::watchers::Waiters;
use super::{Inbox, Kernel, Locked, Refused, State};
use crate::error::{Refusal, TaskError};
use crate::hooks::IncidentKind;
use crate::layers;
use crate::outcome::{DropReason, Outcome};
use crate::unstarted::Unstarted;
use crate::work::Work;

impl Locked<'_> {
    /// Closes a waiting task and frees its place, leaving a dead entry there. If this returns true,
    /// the caller holds a reservation and must [`conclude`] the task.
    pub(crate) fn withdraw(&mut self, claim: &Claim, outcome: Outcome) -> bool {
        let phase = claim.phase();
        if !phase.is_waiting() {
            return false;
        }
        claim.close_unstarted(outcome);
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
        let closed = claim.close_running(outcome, interrupt);
        if closed {
            self.reserve_ending(outcome, 1);
        }
        closed
    }

    /// Closes tasks that have been taken out of the pool, and holds a reservation for each.
    pub(super) fn close_taken(&mut self, tasks: &[Task], outcome: Outcome) {
        for claim in tasks.iter().filter_map(Task::claim) {
            claim.close_unstarted(outcome);
        }
        self.reserve_ending(outcome, tasks.len());
    }

    /// Ends tasks that have been taken out of the pool, once it is unlocked.
    pub(crate) fn end_taken(&mut self, tasks: Vec<Task>, outcome: Outcome) {
        if !tasks.is_empty() {
            self.close_taken(&tasks, outcome);
            self.later(move |kernel| kernel.end_all(tasks, outcome));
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
}

impl Inbox {
    /// [`Locked::withdraw`] for the timeout that did not fire, which is most timers. While others are
    /// pending and no sweep is due, it makes nothing else possible, and so needs only this lock.
    #[inline]
    fn cancel_one_of_many_timers(&mut self, claim: &Claim) -> bool {
        let cancels = claim.phase() == Phase::Scheduled && self.layers.timers.add_dead_if_few();
        if cancels {
            claim.close_unstarted(Outcome::Cancelled);
            self.reserve_ending(Outcome::Cancelled, 1);
        }
        cancels
    }

    #[inline]
    fn reserve_ending(&mut self, outcome: Outcome, tasks: usize) {
        self.counters.add(outcome, tasks as u64);
        self.reservations += tasks;
    }
}

impl Kernel {
    pub(crate) fn cancel(self: &Arc<Self>, task: &impl HostTask, interrupt: bool) -> bool {
        let claim = task.claim();
        if self.is_inherited() {
            return false;
        }
        if claim.phase() == Phase::Closed {
            // A cancel without interrupt lets a periodic task's last run go on.
            if interrupt && claim.is_periodic() && claim.interrupt_last_run() {
                self.lock().announce(super::Event::Stop);
            }
            return false;
        }
        if claim.phase() == Phase::Scheduled && self.inbox().cancel_one_of_many_timers(claim) {
            conclude(task, None);
            return true;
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

    /// Ends closed tasks that never started, and gives back their reservations. All settle before
    /// any callback runs, since a callback may wait for another of them, or for termination.
    fn end_all(self: &Arc<Self>, tasks: Vec<Task>, outcome: Outcome) {
        let end = |task: Task| match task.view() {
            View::Hosted(hosted) => {
                release(hosted);
                Some((leave_unstarted(hosted, None), task))
            }
            View::Plain(_) => {
                Scope::enter(self, None, |_| self.release_plain(task, outcome));
                self.release_reservation();
                None
            }
        };
        let ended: Vec<_> = tasks.into_iter().filter_map(end).collect();
        self.publish_all(ended);
    }

    fn release_plain(&self, task: Task, outcome: Outcome) {
        if let Some(error) = TaskError::from_outcome(outcome, None)
            && outcome.is_unwanted()
        {
            self.hooks.report(None, IncidentKind::Task(error));
        }
        self.hooks.attempt("task's destructor", || task.into_unstarted().release(outcome));
    }

    /// As [`Self::end_all`], but the work survives.
    pub(super) fn hand_back_all(self: &Arc<Self>, tasks: Vec<Task>) -> Vec<Unstarted> {
        let mut ended = Vec::new();
        let hand_back = |task: Task| {
            let View::Hosted(hosted) = task.view() else {
                self.release_reservation();
                return task.into_unstarted();
            };
            let work = hosted.hand_back().labelled(hosted.claim());
            ended.push((leave_unstarted(hosted, None), task));
            work
        };
        let works = tasks.into_iter().map(hand_back).collect();
        self.publish_all(ended);
        works
    }

    fn publish_all(&self, ended: Vec<(Announced, Task)>) {
        for (announced, task) in ended {
            if let View::Hosted(hosted) = task.view() {
                announced.publish(hosted);
            }
            self.hooks.attempt("task's destructor", || drop(task));
        }
    }

    /// Cancels a task that was never offered, so that its future settles. It is in no counter.
    pub(crate) fn cancel_unoffered(self: &Arc<Self>, task: &impl HostTask) {
        if !self.is_inherited() && task.claim().phase() == Phase::New {
            task.claim().close_unstarted(Outcome::Cancelled);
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
            claim.close_unstarted(outcome);
        }
        self.inbox().reservations += 1;
        self.end_all(vec![task], outcome);
        Ok(())
    }

    #[inline]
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

/// A task that has settled, and whose callbacks are yet to run.
pub(crate) struct Announced {
    settled: Settled<'static>,
    waiters: Waiters,
}

/// Settles a closed task ahead of its release, and wakes the threads that wait for it.
/// Runs no user code.
pub(crate) fn announce(task: &(impl HostTask + ?Sized)) -> Announced {
    Announced::reach(task.claim(), true, false)
}

impl Announced {
    #[inline]
    fn reach(claim: &Claim, settled: bool, left: bool) -> Self {
        let (reached, outcome) = (claim.reach(settled, left), claim.fixed_outcome());
        let settled = Settled { reached, outcome, finisher: None };
        Self { waiters: settled.wake_threads(claim), settled }
    }

    /// The rest of ending a task that was cut short, whose runner releases it.
    pub(crate) fn publish_interrupted(self, task: &(impl HostTask + ?Sized)) {
        task.claim().kernel.release_reservation();
        self.publish(task);
    }

    fn publish(self, task: &(impl HostTask + ?Sized)) {
        self.settled.publish(task, self.waiters);
    }
}

/// Releases a withdrawn task, settles it unless it was announced, and gives back its reservation.
pub(crate) fn conclude(task: &(impl HostTask + ?Sized), announced: Option<Announced>) {
    release(task);
    leave_unstarted(task, announced).publish(task);
}

fn release(task: &(impl HostTask + ?Sized)) {
    let (claim, kernel) = (task.claim(), &task.claim().kernel);
    let release = || task.release(claim.fixed_outcome(), None);
    Scope::enter(kernel, None, |_| kernel.hooks.attempt("task's destructor", release));
}

/// Callbacks are free to wait for termination, so the reservation goes before they run.
#[inline]
fn leave_unstarted(task: &(impl HostTask + ?Sized), earlier: Option<Announced>) -> Announced {
    let claim = task.claim();
    if claim.is_layered() {
        layers::leave(claim, false);
    }
    let mut announced = Announced::reach(claim, earlier.is_none(), true);
    if let Some(mut earlier) = earlier {
        earlier.waiters.append(&mut announced.waiters);
        announced = earlier;
    }
    claim.kernel.release_reservation();
    announced
}
