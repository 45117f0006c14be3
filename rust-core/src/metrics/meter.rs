//! What one thread measures of the tasks that it runs.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::histogram::Histogram;
use super::sampler::Stamp;
use crate::os::{self, CpuClock};
use crate::sync::Lock;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::time::Moment;

/// Several ticks of the coarse clock, which can therefore be trusted to see a run this long.
const LONG_RUN: Duration = Duration::from_millis(20);
/// Waits and runs from this long on are remembered one by one, for [`Peaks`](super::Peaks).
const NOTABLE: Duration = Duration::from_millis(1);
const MOST_NOTABLE: usize = 64;

/// A task that a worker is in now, its hooks and callbacks included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningTask {
    /// Its name, if it has one.
    pub name: Option<Arc<str>>,
    /// The worker's [name](crate::WorkerBody::name).
    pub worker: String,
    /// The worker's `pthread_t`.
    pub thread: u64,
    /// How long ago it started, to a few milliseconds.
    pub age: Duration,
}

/// A task that waited, or ran, for a millisecond or more.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlowTask {
    /// Its name, if it has one.
    pub name: Option<Arc<str>>,
    /// For how long.
    pub duration: Duration,
}

/// The slowest few tasks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slowest {
    pub(super) tasks: Vec<SlowTask>,
    /// What a task must exceed to be kept, once the list has had to be cut.
    cut_at: Duration,
}

impl Slowest {
    fn wants(&self, duration: Duration) -> bool {
        duration >= NOTABLE && duration > self.cut_at
    }

    pub(super) fn extend(&mut self, tasks: impl IntoIterator<Item = SlowTask>) {
        self.tasks.extend(tasks);
        if self.tasks.len() >= 2 * MOST_NOTABLE {
            self.cut();
        }
    }

    /// Leaves the slowest, slowest first.
    pub(super) fn cut(&mut self) {
        self.tasks.sort_by_key(|task| std::cmp::Reverse(task.duration));
        self.cut_at = self.tasks.get(MOST_NOTABLE).map_or(self.cut_at, |task| task.duration);
        self.tasks.truncate(MOST_NOTABLE);
    }
}

/// All that was measured of some tasks.
#[derive(Default)]
pub(crate) struct Timings {
    pub(crate) queue_wait: Histogram,
    pub(crate) run_time: Histogram,
    pub(super) slow_waits: Slowest,
    pub(super) slow_runs: Slowest,
    /// That of the workers who have retired.
    pub(super) cpu_time: Duration,
}

/// A worker's measurements, where other threads can read them.
pub(crate) struct Meter {
    /// The bits of the coarse moment when its task started. Zero between tasks.
    started: AtomicU64,
    pub(super) number: u64,
    pub(super) thread: u64,
    pub(super) cpu: CpuClock,
    state: Lock<(Timings, Option<Arc<str>>)>,
}

impl Meter {
    pub(crate) fn for_this_thread(number: u64) -> Self {
        let (started, state) = Default::default();
        Self { started, number, thread: os::thread_id(), cpu: CpuClock::of_this_thread(), state }
    }

    pub(crate) fn add_histograms_to(&self, queue_wait: &mut Histogram, run_time: &mut Histogram) {
        let timings = &self.state.lock().0;
        queue_wait.merge(&timings.queue_wait);
        run_time.merge(&timings.run_time);
    }

    pub(super) fn move_slowest_to(&self, total: &mut Timings) {
        let timings = &mut self.state.lock().0;
        total.slow_waits.extend(std::mem::take(&mut timings.slow_waits).tasks);
        total.slow_runs.extend(std::mem::take(&mut timings.slow_runs).tasks);
    }

    pub(crate) fn retire_into(&self, total: &mut Timings) {
        self.add_histograms_to(&mut total.queue_wait, &mut total.run_time);
        self.move_slowest_to(total);
        total.cpu_time += self.cpu.read();
    }

    /// The running task's name and start.
    pub(super) fn running(&self) -> Option<(Option<Arc<str>>, Moment)> {
        let state = self.state.lock();
        let started = self.started.load(Ordering::Relaxed);
        (started != 0).then(|| (state.1.clone(), Moment::from_bits(started)))
    }
}

/// One task's precise times.
#[derive(Clone, Copy)]
struct Sample {
    accepted: Moment,
    started: Moment,
    weight: u32,
}

/// Times the tasks of one thread, one after another.
#[derive(Default)]
pub(crate) struct Stopwatch {
    sample: Cell<Option<Sample>>,
    is_named: Cell<bool>,
    /// The last task was timed precisely, so the coarse clock need not judge it.
    was_sampled: Cell<bool>,
}

impl Stopwatch {
    #[inline]
    pub(crate) fn start(&self, stamp: Stamp, name: Option<&Arc<str>>, meter: Option<&Meter>) {
        if let Some(meter) = meter {
            self.lap(meter, Some(name));
        }
        self.was_sampled.set(stamp.get().is_some());
        if let Some((accepted, weight)) = stamp.get() {
            self.sample.set(Some(Sample { accepted, started: Moment::now(), weight }));
        }
    }

    /// Ends the last task's turn on the coarse clock and, if there is a `next` one, begins its.
    #[inline]
    pub(crate) fn lap(&self, meter: &Meter, next: Option<Option<&Arc<str>>>) {
        let (started, now) = (meter.started.load(Ordering::Relaxed), Moment::coarse());
        let bits = if next.is_some() { now.to_bits() } else { 0 };
        let has_ticked = started != now.to_bits() && started != 0;
        if has_ticked || self.is_named.get() || next.flatten().is_some() {
            return self.lap_in_full(meter, now, bits, next.flatten());
        }
        meter.started.store(bits, Ordering::Relaxed);
    }

    #[cold]
    fn lap_in_full(&self, meter: &Meter, now: Moment, bits: u64, next_name: Option<&Arc<str>>) {
        let (timings, name) = &mut *meter.state.lock();
        let name = std::mem::replace(name, next_name.cloned());
        let started = meter.started.swap(bits, Ordering::Relaxed);
        let duration = now.since(Moment::from_bits(started));
        if started != 0 && duration >= LONG_RUN && !self.was_sampled.get() {
            timings.run_time.record(duration, 1);
            timings.slow_runs.extend([SlowTask { name, duration }]);
        }
        self.is_named.set(next_name.is_some());
    }

    /// Whether [`stop`](Self::stop) has anything to do.
    #[inline]
    pub(crate) fn is_timing(&self) -> bool {
        self.sample.get().is_some()
    }

    /// Ends a precise timing, and gives what will record it. `name` may run the host's code.
    pub(crate) fn stop(
        &self,
        name: impl FnOnce() -> Option<Arc<str>>,
    ) -> impl FnOnce(&mut Timings) {
        let Sample { accepted, started, weight } = self.sample.take().expect("it is timing");
        let (wait, run) = (started.since(accepted), Moment::now().since(started));
        let name = (wait.max(run) >= NOTABLE).then(name).flatten();
        move |timings| {
            timings.queue_wait.record(wait, weight);
            // Long runs are all counted, so none stands for others.
            timings.run_time.record(run, if run < LONG_RUN { weight } else { 1 });
            for (slowest, duration) in
                [(&mut timings.slow_waits, wait), (&mut timings.slow_runs, run)]
            {
                if slowest.wants(duration) {
                    slowest.extend([SlowTask { name: name.clone(), duration }]);
                }
            }
        }
    }
}

impl Meter {
    pub(crate) fn record(&self, record: impl FnOnce(&mut Timings)) {
        record(&mut self.state.lock().0);
    }
}
