//! Timers: tasks that wait in a heap, and join the queue when they are due.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::periodic::Repeat;
use crate::error::{ConfigError, Refusal};
use crate::kernel::{
    HostTask, Inbox, Kernel, Locked, Phase, Refused, SharedTask, State, Task, conclude, refused,
};
use crate::metrics::Stamp;
use crate::options::TaskOptions;
use crate::outcome::Outcome;
use crate::settings::{Cause, Growth};
use crate::time::Moment;

/// The most timers that are queued before workers get a turn at the locks.
const STRIDE: usize = 1024;

/// When a timer runs. Any delay is legal: one past the clock's range never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Once, after this delay.
    After(Duration),
    /// Again and again.
    Repeat(Repeat),
}

impl Schedule {
    pub(super) fn check(&self, options: &TaskOptions) -> Result<(), ConfigError> {
        if options.key.is_some() {
            return Err(ConfigError::new("key", "on a timer", "only other tasks can have one"));
        }
        if let Some(limit) = options.queue_timeout.flatten() {
            let problem = "a timer cannot have one, since it is never lost to the queue";
            return Err(ConfigError::new("queue_timeout", format_args!("{limit:?}"), problem));
        }
        match self {
            Self::Repeat(repeat) if repeat.period.is_zero() => {
                Err(ConfigError::new("period", "0s", "it must be above zero"))
            }
            _ => Ok(()),
        }
    }

    fn first_delay(&self) -> Duration {
        match self {
            Self::After(delay) => *delay,
            Self::Repeat(repeat) => repeat.initial_delay,
        }
    }
}

pub(crate) struct Timer {
    pub(crate) due: Moment,
    /// Breaks ties by submission order. A periodic task keeps its first.
    pub(super) rank: u64,
    pub(super) priority: i32,
    pub(super) task: SharedTask,
}

impl Ord for Timer {
    /// Reversed, since the heap gives its greatest first.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.due, other.rank).cmp(&(self.due, self.rank))
    }
}

impl PartialOrd for Timer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Timer {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Timer {}

impl Timer {
    fn is_dead(&self) -> bool {
        !self.task.claim().phase().is_waiting()
    }
}

#[derive(Default)]
pub(crate) struct Timers {
    heap: BinaryHeap<Timer>,
    /// Entries of cancelled timers. They hold no captures, and go once they outnumber the rest.
    dead: usize,
    last_rank: u64,
    /// No periodic task may run again, whatever the settings say.
    closed: bool,
}

impl Timers {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.heap.len() - self.dead
    }

    /// Counts a withdrawn timer, unless that would call for a sweep.
    #[inline]
    pub(crate) fn add_dead_if_few(&mut self) -> bool {
        let is_few = self.dead + 2 <= self.len();
        self.dead += usize::from(is_few);
        is_few
    }

    pub(crate) fn close(&mut self) {
        self.closed = true;
    }

    pub(super) fn next_due(&self) -> Option<Moment> {
        self.heap.peek().map(|timer| timer.due)
    }
}

impl Inbox {
    /// Whether a timer would be accepted with no thread to start.
    #[inline]
    fn is_ready_for_timer(&self) -> bool {
        self.state == State::Running
            && self.layers.timers.len() < self.config.max_timers
            && self.layers.clock.is_running()
            && !self.timer_needs_worker()
    }

    #[inline(always)]
    fn accept_timer(&mut self, task: SharedTask, due: Moment, priority: i32) {
        self.counters.accepted += 1;
        self.layers.timers.last_rank += 1;
        let (claim, rank) = (task.claim(), self.layers.timers.last_rank);
        claim.advance(Phase::Scheduled);
        if claim.is_periodic() {
            claim.layers().series.as_mut().expect("it is periodic").rank = rank;
        }
        self.add_timer(Timer { due, rank, priority, task });
    }

    /// The timer thread must be running, and the task's phase `Scheduled`.
    #[inline(always)]
    pub(super) fn add_timer(&mut self, timer: Timer) {
        timer.task.claim().set_due(timer.due);
        self.layers.clock.wake_by(timer.due);
        self.layers.timers.heap.push(timer);
    }

    pub(super) fn allows_periodic_runs(&self) -> bool {
        self.state == State::Running
            || self.config.continue_periodic_after_shutdown && !self.layers.timers.closed
    }

    /// As in Java, scheduling starts a core worker, so that the timer does not wait for one later.
    #[inline]
    fn timer_needs_worker(&self) -> bool {
        let wanted = match self.config.growth {
            Growth::QueueFirst => self.config.unforced_workers(),
            Growth::Eager => 1,
        };
        self.crew.size < wanted && self.state == State::Running
    }
}

impl Kernel {
    /// Accepts a task as a timer, or says why not and gives it back.
    #[inline(always)]
    pub(crate) fn schedule<H: HostTask + Clone>(
        self: &Arc<Self>,
        task: H,
        options: &TaskOptions,
        schedule: &Schedule,
    ) -> Result<(), Refused> {
        let (due, task) = (Moment::now().plus(schedule.first_delay()), SharedTask::owning(task));
        let is_simple = matches!(schedule, Schedule::After(_)) && !super::may_apply(self, options);
        if is_simple && !self.is_inherited() {
            let mut inbox = self.inbox();
            if inbox.is_ready_for_timer() {
                inbox.accept_timer(task, due, options.priority);
                return Ok(());
            }
        }
        self.schedule_in_full(task.into(), options, schedule, due)
    }

    #[inline(never)]
    fn schedule_in_full(
        self: &Arc<Self>,
        task: Task,
        options: &TaskOptions,
        schedule: &Schedule,
        due: Moment,
    ) -> Result<(), Refused> {
        if self.is_inherited() {
            return Err(refused(task, Refusal::Forked));
        }
        let task = super::prepare(self, task, options, Some(schedule))?;
        let result = self.admit_timer(task, options, due);
        result.inspect_err(|refused| super::abandon(&refused.work))
    }

    fn admit_timer(
        self: &Arc<Self>,
        task: Task,
        options: &TaskOptions,
        due: Moment,
    ) -> Result<(), Refused> {
        // Declared first, so that a thread factory's error is dropped after the unlock.
        let mut started = Ok(());
        let mut inbox = self.inbox();
        if inbox.timer_needs_worker() {
            drop(inbox);
            let pool = Some(self.lock()).filter(|pool| pool.timer_needs_worker());
            started = pool.map_or(Ok(()), Locked::start_idle_worker);
            inbox = self.inbox();
        }
        if inbox.state != State::Running {
            drop(inbox);
            return Err(Self::refuse_after_shutdown(
                self.lock(),
                task,
                options.rejection.is_none(),
            ));
        }
        if inbox.layers.timers.len() >= inbox.config.max_timers {
            inbox.counters.rejected[Cause::Saturated as usize] += 1;
            return Err(refused(task, Refusal::TooManyTimers(inbox.config.max_timers)));
        }
        let has_worker =
            if inbox.crew.size > 0 { Ok(()) } else { mem::replace(&mut started, Ok(())) };
        if let Err(error) = has_worker.and_then(|()| inbox.start_clock(self)) {
            inbox.counters.rejected[Cause::NoWorker as usize] += 1;
            return Err(refused(task, Refusal::NoWorker(error)));
        }
        inbox.accept_timer(task.into_shared(), due, options.priority);
        Ok(())
    }
}

impl Locked<'_> {
    /// Accounts for a timer that was withdrawn with its entry left in place.
    pub(crate) fn leave_dead_timer(&mut self) {
        self.layers.timers.dead += 1;
        self.sweep_timers();
    }

    fn sweep_timers(&mut self) {
        let timers = &mut self.layers.timers;
        if timers.dead > timers.len() {
            self.take_timers(|_| false);
        }
    }

    /// Takes out the timers that `wanted` picks, soonest first, and sweeps out the dead entries.
    pub(crate) fn take_timers(&mut self, wanted: impl Fn(&Timer) -> bool) -> Vec<Task> {
        let mut kept = mem::take(&mut self.layers.timers.heap).into_vec();
        let mut dead = Vec::with_capacity(self.layers.timers.dead);
        dead.extend(kept.extract_if(.., |timer| timer.is_dead()).map(|timer| timer.task));
        self.drop_later(dead);
        let mut taken: Vec<_> = kept.extract_if(.., |timer| wanted(timer)).collect();
        taken.sort_unstable_by(|a, b| b.cmp(a));
        kept.shrink_to(kept.len() * 2 + 16);
        self.layers.timers.heap = kept.into();
        self.layers.timers.dead = 0;
        self.let_clock_go_if_unused();
        taken.into_iter().map(|timer| timer.task.into()).collect()
    }

    /// Moves the timers that are due to the queue, past its capacity if need be.
    pub(super) fn release_due_timers(&mut self, now: Moment) {
        let mut released = false;
        for _ in 0..STRIDE {
            let next = self.layers.timers.heap.peek_mut().filter(|timer| timer.due <= now);
            let Some(timer) = next.map(PeekMut::pop) else { break };
            if timer.is_dead() {
                self.layers.timers.dead -= 1;
                self.litter(timer.task);
            } else {
                let task = Task::from(timer.task).stamped(Stamp::at(timer.due));
                self.enqueue(task, Phase::Due, timer.priority);
                released = true;
            }
        }
        if released {
            self.grow();
        }
        self.sweep_timers();
        let heap = &mut self.layers.timers.heap;
        if heap.len() < heap.capacity() / 4 {
            heap.shrink_to(heap.len() * 2 + 16);
        }
    }

    /// After shutdown, cancels the timers that the settings do not let run.
    pub(crate) fn apply_shutdown_policies(&mut self) {
        if self.state != State::Shutdown {
            return;
        }
        let (now, keeps_delayed) = (Moment::now(), self.config.run_delayed_after_shutdown);
        let keeps_periodic = self.allows_periodic_runs();
        let barred = self.take_timers(|timer| {
            if timer.task.claim().is_periodic() {
                !keeps_periodic
            } else {
                !keeps_delayed && timer.due > now
            }
        });
        self.end_taken(barred, Outcome::Cancelled);
        if keeps_periodic || self.counts().due == 0 {
            return;
        }
        let mut queued = Vec::new();
        self.for_each_queued(|task| {
            if task.claim().is_some_and(|c| c.is_periodic() && c.phase() == Phase::Due) {
                queued.extend(task.share());
            }
        });
        for task in queued {
            self.withdraw(task.claim(), Outcome::Cancelled);
            self.later(move |_| conclude(&*task, None));
        }
    }
}
