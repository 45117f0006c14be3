//! Offering a task to the pool: the one-lock fast path, and the way in to the full decision.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::claim::Phase;
use super::offer;
use super::task::Task;
use super::waiters::{Need, Sleeper};
use super::{HotGuard, Inbox, Kernel, Locked, State};
use crate::error::{Failure, Refusal, SubmitError};
use crate::layers;
use crate::options::TaskOptions;
use crate::settings::{Cause, Rejection};
use crate::spin;
use crate::time::Moment;

pub(crate) type Refused = Box<SubmitError<Task>>;

/// The most tasks of a batch that are queued before workers get a turn at the lock.
const BATCH_STRIDE: usize = 1024;

/// How long a submitter waits for a finishing worker to take its task, before it wakes another.
const PATIENCE_WITH_FINISHER: Duration = Duration::from_micros(5);

/// The inbox, locked, with room for an ordinary task.
pub(crate) struct ClearWay<'a> {
    kernel: &'a Arc<Kernel>,
    inbox: HotGuard<'a, Inbox>,
}

impl ClearWay<'_> {
    /// Queues the task, and unlocks.
    #[inline(always)]
    pub(crate) fn append(mut self, task: impl FnOnce() -> Task) {
        let needs_call = self.inbox.crew.needs_call();
        if needs_call {
            self.inbox.sampler.notice_lull();
        }
        self.inbox.append(task);
        if needs_call {
            self.call_worker();
        }
    }

    #[inline(never)]
    fn call_worker(self) {
        // One who submits on seeing a result outruns the worker that gave it. Waking another would
        // cost a system call, and leave two workers competing for the submitter's CPU.
        if let Some((worker, mark)) = self.inbox.crew.about_to_look() {
            let kernel = self.kernel.clone(); // The task may free the handle that it is part of.
            drop(self.inbox);
            let limit = Moment::now().plus(PATIENCE_WITH_FINISHER);
            spin::until(limit, || worker.mark() != Some(mark));
            return call_if_news(kernel.inbox());
        }
        call_if_news(self.inbox);
    }
}

impl Inbox {
    /// Queues an ordinary task, for which `clear_way` has room. It is made last, so that it goes
    /// from registers straight to its place: copying it there would stall on its own stores.
    #[inline(always)]
    fn append(&mut self, task: impl FnOnce() -> Task) {
        self.clear_way -= 1;
        self.counters.accepted += 1;
        let stamp = self.sampler.next();
        self.intake.push(|| {
            let task = task();
            if let Some(claim) = task.claim() {
                claim.advance(Phase::Queued);
            }
            task.stamped(stamp)
        });
    }

    /// The moment from which the task is the pool's.
    pub(crate) fn accept(&mut self, task: &Task) {
        self.counters.accepted += 1;
        self.sampler.notice_lull();
        task.stamp.set(self.sampler.next());
        if task.claim().is_some_and(|claim| claim.is_layered()) {
            self.layers.start_queue_deadline(task);
        }
    }
}

impl Kernel {
    /// `None` if a task with these options needs the full decision.
    #[inline(always)]
    pub(crate) fn clear_way<'a>(
        self: &'a Arc<Self>,
        options: &TaskOptions,
    ) -> Option<ClearWay<'a>> {
        if !options.is_ordinary() || self.is_inherited() {
            return None;
        }
        let inbox = self.inbox.lock_in_stream();
        (inbox.clear_way > 0).then_some(ClearWay { kernel: self, inbox })
    }

    /// Gives the task to the pool, or says why not and gives it back.
    pub(crate) fn offer(
        self: &Arc<Self>,
        task: Task,
        options: &TaskOptions,
    ) -> Result<(), Refused> {
        let Some(way) = self.clear_way(options) else { return self.offer_in_full(task, options) };
        way.append(|| task);
        Ok(())
    }

    /// Offers tasks in order, and stops at the first refusal. The tasks after it stay in `tasks`.
    pub(crate) fn offer_all(
        self: &Arc<Self>,
        tasks: &mut VecDeque<Task>,
        options: &TaskOptions,
    ) -> Result<(), Refused> {
        loop {
            if options.is_ordinary() && !self.is_inherited() {
                let mut inbox = self.inbox();
                inbox.sampler.notice_lull();
                let fitting = tasks.len().min(inbox.clear_way).min(BATCH_STRIDE);
                tasks.drain(..fitting).for_each(|task| inbox.append(|| task));
                call_if_news(inbox);
            }
            let Some(task) = tasks.pop_front() else { return Ok(()) };
            self.offer(task, options)?;
        }
    }

    #[inline(never)]
    fn offer_in_full(self: &Arc<Self>, task: Task, options: &TaskOptions) -> Result<(), Refused> {
        if self.is_inherited() {
            return Err(refused(task, Refusal::Forked));
        }
        // The task may free the handle that `self` borrows from, and end the pool, before this returns.
        let kernel = &self.clone();
        let task = layers::prepare(kernel, task, options, None)?;
        offer::decide(kernel, task, options).inspect_err(|refused| layers::abandon(&refused.work))
    }

    /// Calls `callback` once there may be room for a task with these options, or the pool changes.
    pub(crate) fn on_room(
        self: &Arc<Self>,
        options: &TaskOptions,
        callback: Box<dyn FnOnce() -> Result<(), Failure> + Send>,
    ) {
        if self.is_inherited() {
            return self.hooks.attempt("room callback", callback);
        }
        let mut pool = self.lock();
        let need = Need { may_spawn: true, key: options.key.clone() };
        pool.blocked.push_back((need, Sleeper::Callback(callback)));
        if pool.state != State::Running {
            pool.release_blocked();
        }
    }

    /// Counts a refusal, after showing it to the rejection callback if that is yet to be asked.
    pub(crate) fn refuse_after_shutdown(
        mut pool: Locked<'_>,
        task: Task,
        tell_callback: bool,
    ) -> Refused {
        pool.counters.rejected[Cause::Shutdown as usize] += 1;
        let (kernel, rejection) = (pool.kernel(), pool.config.rejection.clone());
        drop(pool);
        if tell_callback && let Rejection::Callback(judge) = rejection {
            let ask = || judge(task.info(), Cause::Shutdown).map(drop);
            kernel.hooks.attempt("rejection callback", ask);
        }
        refused(task, Refusal::Shutdown)
    }
}

/// Unlocks, and wakes a worker for the tasks that none has seen, unless one is on its way.
fn call_if_news(mut inbox: HotGuard<'_, Inbox>) {
    let is_wanted = inbox.intake.has_news() && !inbox.paused;
    let worker = is_wanted.then(|| inbox.crew.call_one()).flatten();
    drop(inbox);
    if let Some(worker) = worker {
        worker.parker().unpark();
    }
}

pub(crate) fn refused(task: Task, reason: Refusal) -> Refused {
    Box::new(SubmitError { reason, work: task })
}
