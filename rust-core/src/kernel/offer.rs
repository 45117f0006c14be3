//! The full decision for one submission: spawn, queue, or follow the rejection policy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::admission::Action;
use super::claim::Phase;
use super::scope::Scope;
use super::submit::{Refused, refused};
use super::task::Task;
use super::waiters::{Need, Sleeper};
use super::{Kernel, Locked, State};
use crate::error::{Failure, Refusal, WaitError};
use crate::layers::MAX_NESTING;
use crate::options::TaskOptions;
use crate::outcome::{DropReason, Outcome};
use crate::park::Parker;
use crate::settings::{Cause, Policy, Rejection};
use crate::time::Moment;

/// Before it blocks on a long queue, a submitter leaves the workers alone for this long.
const REFILL_PAUSE: Duration = Duration::from_micros(6);
const LONG_QUEUE: usize = 64;

/// One submission, across the times that it has to unlock and decide again.
struct Offer<'a> {
    kernel: &'a Arc<Kernel>,
    options: &'a TaskOptions,
    need: Need,
    spawn_error: Option<io::Error>,
    /// The task's own policy, or the one that the callback picked for it.
    verdict: Option<Policy>,
    has_outwaited_marks: bool,
    has_stood_back: bool,
    has_started_worker: bool,
    block_until: Option<Moment>,
}

enum Step {
    Accepted,
    Again(Task),
}

pub(super) fn decide(
    kernel: &Arc<Kernel>,
    mut task: Task,
    options: &TaskOptions,
) -> Result<(), Refused> {
    let mut offer = Offer {
        kernel,
        options,
        need: Need { may_spawn: true, key: options.key.clone() },
        spawn_error: None,
        verdict: options.rejection,
        has_outwaited_marks: false,
        has_stood_back: false,
        has_started_worker: false,
        block_until: None,
    };
    while let Step::Again(unplaced) = offer.step(kernel.lock(), task)? {
        task = unplaced;
    }
    Ok(())
}

impl<'a> Offer<'a> {
    fn step(&mut self, mut pool: Locked<'a>, task: Task) -> Result<Step, Refused> {
        if pool.state != State::Running {
            return Err(Kernel::refuse_after_shutdown(pool, task, self.verdict.is_none()));
        }
        if self.spawn_error.is_some() && pool.crew.size == 0 {
            return Err(self.refuse(pool, task));
        }
        let action = pool.admit(&self.need);
        if action == Action::Reject && self.may_find_room_soon(&pool) {
            drop(pool);
            self.has_stood_back = true;
            self.kernel.parking.stand_back(REFILL_PAUSE);
            return Ok(Step::Again(task));
        }
        if matches!(action, Action::Spawn | Action::Reject) && !self.has_outwaited_marks {
            let marks = pool.crew.marks();
            if !marks.is_empty() {
                drop(pool);
                self.has_outwaited_marks = true;
                self.kernel.outwait(&marks);
                return Ok(Step::Again(task));
            }
        }
        match action {
            Action::Spawn => Ok(self.spawn(pool, task)),
            Action::Reject => self.reject(pool, task),
            Action::Enqueue | Action::Hold => Ok(self.place(&mut pool, task)),
        }
    }

    /// Whether the task is to block on a long queue, which short tasks drain in microseconds.
    fn may_find_room_soon(&self, pool: &Locked<'_>) -> bool {
        let policy = self.verdict.or(pool.config.rejection.policy());
        matches!(policy, Some(Policy::Block(_)))
            && !self.has_stood_back
            && !self.options.non_blocking
            && pool.counts().runnable >= LONG_QUEUE
    }

    fn place(&self, pool: &mut Locked<'_>, task: Task) -> Step {
        pool.accept(&task);
        let priority = self.options.priority;
        let runnable = match &self.need.key {
            Some(key) => pool.take_key_or_follow(key, task, priority),
            None => Some(task),
        };
        if let Some(task) = runnable {
            pool.enqueue(task, Phase::Queued, priority);
        }
        Step::Accepted
    }

    fn spawn(&mut self, mut pool: Locked<'_>, task: Task) -> Step {
        // A key cannot be taken for a start that may fail, so such a task goes by way of the queue.
        if self.has_started_worker && pool.counts().admit(&pool.config, false) == Action::Enqueue {
            let step = self.place(&mut pool, task);
            pool.grow(); // In case that worker has already retired.
            return step;
        }
        self.has_started_worker = self.need.key.is_some();
        let (error, task) = if self.need.key.is_some() {
            match pool.start_idle_worker() {
                Ok(()) => return Step::Again(task),
                Err(error) => (error, task),
            }
        } else {
            pool.crew.reserve(true);
            drop(pool);
            match self.kernel.start_worker(Some(task)) {
                Ok(()) => return Step::Accepted,
                Err((error, task)) => (error, task.expect("the first task comes back")),
            }
        };
        self.need.may_spawn = false;
        self.spawn_error = Some(error);
        Step::Again(task)
    }

    fn reject(&mut self, mut pool: Locked<'a>, task: Task) -> Result<Step, Refused> {
        let policy = match (self.verdict, &pool.config.rejection) {
            (Some(policy), _) | (None, &Rejection::Policy(policy)) => policy,
            (None, Rejection::Callback(judge)) => {
                let judge = judge.clone();
                drop(pool);
                let cause = self.cause();
                return match Failure::catch(|| judge(task.info(), cause)) {
                    Ok(verdict) => {
                        self.verdict = Some(verdict);
                        Ok(Step::Again(task))
                    }
                    Err(failure) => {
                        self.kernel.inbox().counters.rejected[cause as usize] += 1;
                        Err(refused(task, Refusal::CallbackFailed(failure)))
                    }
                };
            }
        };
        match policy {
            Policy::Abort => Err(self.refuse(pool, task)),
            Policy::DiscardOldest if pool.evict(self.options.priority) => {
                Ok(self.place(&mut pool, task))
            }
            Policy::Discard | Policy::DiscardOldest => {
                pool.counters.accepted += 1;
                pool.counters.add(Outcome::Dropped(DropReason::Discarded), 1);
                Err(refused(task, Refusal::Discarded))
            }
            _ if self.options.non_blocking => Err(refused(task, Refusal::WouldBlock)),
            Policy::CallerRuns => self.run_or_block(pool, task, true, None),
            Policy::Block(limit) => self.run_or_block(pool, task, false, limit),
        }
    }

    /// A thread that the pool is waiting for may not wait for the pool, and a task may not start
    /// while the pool is paused or its key is busy. Within that, the policy has its way.
    fn run_or_block(
        &mut self,
        pool: Locked<'a>,
        task: Task,
        prefers_to_run: bool,
        limit: Option<Duration>,
    ) -> Result<Step, Refused> {
        let depth = Scope::depth_in(self.kernel);
        let key_is_busy = self.need.key.as_ref().is_some_and(|key| pool.layers.keys.is_busy(key));
        let may_run = !pool.paused && !key_is_busy && depth <= MAX_NESTING;
        match (may_run, depth) {
            (true, 1..) => Ok(self.run_here(pool, task)),
            (true, 0) if prefers_to_run => Ok(self.run_here(pool, task)),
            (_, 0) => self.block(pool, task, limit),
            (false, 1..) => Err(self.refuse(pool, task)),
        }
    }

    fn run_here(&self, mut pool: Locked<'_>, task: Task) -> Step {
        pool.accept(&task);
        pool.counters.caller_ran += 1;
        pool.reservations += 1;
        let task = match &self.need.key {
            Some(key) => pool.take_key_or_follow(key, task, 0).expect("the key is free"),
            None => task,
        };
        if let Some(claim) = task.claim() {
            claim.advance(Phase::Running);
        }
        drop(pool);
        Scope::enter(self.kernel, None, |scope| task.run(scope.without_hooks()));
        self.kernel.release_reservation();
        Step::Accepted
    }

    fn block(
        &mut self,
        mut pool: Locked<'a>,
        task: Task,
        limit: Option<Duration>,
    ) -> Result<Step, Refused> {
        let has_waited = self.block_until.is_some();
        let deadline = *self.block_until.get_or_insert_with(|| Moment::after(limit));
        let deadline = deadline.min(self.options.block_until.unwrap_or(Moment::NEVER));
        if deadline.has_passed() {
            return Err(self.refuse(pool, task));
        }
        let parker = Arc::<Parker>::default();
        let place = if has_waited { 0 } else { pool.blocked.len() };
        pool.blocked.insert(place, (self.need.clone(), Sleeper::Thread(parker.clone())));
        drop(pool);

        let result = self.kernel.parking.await_token(&parker, deadline);
        if result.is_err() {
            let is_me = |s: &Sleeper| matches!(s, Sleeper::Thread(p) if Arc::ptr_eq(p, &parker));
            self.kernel.lock().blocked.retain(|(_, sleeper)| !is_me(sleeper));
        }
        (self.need.may_spawn, self.spawn_error) = (true, None);
        match result {
            Err(WaitError::Aborted) => Err(refused(task, Refusal::Aborted)),
            _ => Ok(Step::Again(task)),
        }
    }

    fn cause(&self) -> Cause {
        if self.spawn_error.is_some() { Cause::NoWorker } else { Cause::Saturated }
    }

    fn refuse(&mut self, mut pool: Locked<'_>, task: Task) -> Refused {
        pool.counters.rejected[self.cause() as usize] += 1;
        let counts = pool.counts();
        let saturated = || Refusal::Saturated {
            pool: self.kernel.hooks.pool.clone(),
            workers: counts.workers,
            max_workers: pool.config.max_workers,
            queued: counts.queued(),
            queue_capacity: pool.config.queue_capacity,
        };
        refused(task, self.spawn_error.take().map_or_else(saturated, Refusal::NoWorker))
    }
}

impl Locked<'_> {
    /// Drops the oldest of the least urgent waiting tasks, unless all are above priority `at_most`.
    fn evict(&mut self, at_most: i32) -> bool {
        let available = self.counts().available;
        self.queue().pin_claims(available);
        // A task behind a key goes first only if it is less urgent than all that could run.
        let follower = self.layers.keys.least_priority().filter(|&least| least <= at_most);
        let victim = self.queue().evict(follower.unwrap_or(at_most));
        let victim = victim.or_else(|| follower.and_then(|_| self.take_follower()));
        let found = victim.is_some();
        self.end_taken(victim.into_iter().collect(), Outcome::Dropped(DropReason::Evicted));
        found
    }
}
