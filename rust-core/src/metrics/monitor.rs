//! Watching and retuning a pool without keeping it open.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use super::meter::{RunningTask, SlowTask, Slowest};
use crate::error::ConfigError;
use crate::kernel::Kernel;
use crate::pool::ThreadPool;
use crate::settings::{Config, Settings};
use crate::stats::Stats;
use crate::time::Moment;

/// The extremes since a [`Monitor`] last asked, so that a spike between two samples is not missed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Peaks {
    /// The most workers that had a task at once.
    pub active: usize,
    /// The most tasks that were queued at once, at most 3% short.
    pub queued: usize,
    /// Of the tasks that finished, the 64 that had waited longest, longest first.
    pub slow_waits: Vec<SlowTask>,
    /// Of the tasks that finished, the 64 that ran longest, longest first.
    pub slow_runs: Vec<SlowTask>,
}

#[derive(Default)]
struct Unread {
    active: usize,
    queued: usize,
    slow_waits: Slowest,
    slow_runs: Slowest,
}

/// The pool's side of its monitors, under the inbox lock.
#[derive(Default)]
pub(crate) struct Monitors {
    /// The peaks since any monitor last asked.
    active: usize,
    queued: usize,
    /// What each monitor has yet to be told, from before that.
    unread: BTreeMap<u64, Unread>,
}

impl Monitors {
    /// Notes exact counts, and says how many more tasks may queue before they must be noted again.
    #[inline]
    pub(crate) fn note(&mut self, active: usize, queued: usize) -> usize {
        if self.unread.is_empty() {
            return usize::MAX;
        }
        self.active = self.active.max(active);
        self.queued = self.queued.max(queued);
        self.queued + self.queued / 32 - queued
    }
}

/// A handle for watching and retuning a pool. Unlike a [`ThreadPool`], it does not keep the pool open.
pub struct Monitor {
    kernel: Arc<Kernel>,
    id: u64,
}

impl ThreadPool {
    /// Starts watching the pool.
    pub fn monitor(&self) -> Monitor {
        let kernel = self.kernel().clone();
        if kernel.is_inherited() {
            return Monitor { kernel, id: 0 };
        }
        let mut pool = self.kernel().lock();
        let id = pool.monitors.unread.last_key_value().map_or(0, |(id, _)| id + 1);
        pool.share_out_peaks();
        pool.monitors.unread.insert(id, Unread::default());
        Monitor { kernel, id }
    }

    /// The tasks that workers are in now, oldest first.
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        running_tasks(self.kernel())
    }
}

fn running_tasks(kernel: &Kernel) -> Vec<RunningTask> {
    if kernel.is_inherited() {
        return Vec::new();
    }
    let workers = kernel.inbox().crew.roster.clone();
    let running = workers.iter().filter(|worker| worker.mark().is_none()).filter_map(|worker| {
        let (meter, (name, started)) = (&worker.meter, worker.meter.running()?);
        let (worker, age) =
            (kernel.spawner.worker_name(meter.number), Moment::now().since(started));
        Some(RunningTask { name, worker, thread: meter.thread, age })
    });
    let mut running: Vec<_> = running.collect();
    running.sort_by_key(|task| std::cmp::Reverse(task.age));
    running
}

impl crate::kernel::Inbox {
    /// Moves the peaks so far to every monitor's account.
    fn share_out_peaks(&mut self) {
        let (timings, monitors) = (&mut self.timings, &mut self.monitors);
        self.crew.roster.iter().for_each(|worker| worker.meter.move_slowest_to(timings));
        let (waits, runs) = (mem::take(&mut timings.slow_waits), mem::take(&mut timings.slow_runs));
        let (active, queued) = (mem::take(&mut monitors.active), mem::take(&mut monitors.queued));
        for unread in monitors.unread.values_mut() {
            unread.active = unread.active.max(active);
            unread.queued = unread.queued.max(queued);
            unread.slow_waits.extend(waits.tasks.iter().cloned());
            unread.slow_runs.extend(runs.tasks.iter().cloned());
        }
    }
}

impl Monitor {
    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.kernel.hooks.pool
    }

    /// As [`ThreadPool::is_inherited`].
    pub fn is_inherited(&self) -> bool {
        self.kernel.is_inherited()
    }

    /// As [`ThreadPool::stats`], but never waits: a worker that has just given a result may be `active`.
    pub fn stats(&self) -> Stats {
        self.kernel.stats()
    }

    /// As [`ThreadPool::config`].
    pub fn config(&self) -> Config {
        self.kernel.config()
    }

    /// As [`ThreadPool::running_tasks`].
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        running_tasks(&self.kernel)
    }

    /// The first queued task that is being timed, and how long it has waited so far.
    pub fn next_in_queue(&self) -> Option<SlowTask> {
        let (name, accepted) =
            (!self.is_inherited()).then(|| self.kernel.lock().oldest_stamp())??;
        Some(SlowTask { name, duration: Moment::now().since(accepted) })
    }

    /// The CPU time that the pool's workers have used, retired ones included.
    pub fn cpu_time(&self) -> Duration {
        if self.is_inherited() {
            return Duration::ZERO;
        }
        // Under the lock, so that no worker is counted twice, or ends before its clock is read.
        let inbox = self.kernel.inbox();
        let live = inbox.crew.roster.iter().map(|worker| worker.meter.cpu.read());
        inbox.timings.cpu_time + live.sum::<Duration>()
    }

    /// The extremes since this monitor last asked, or was made.
    pub fn take_peaks(&self) -> Peaks {
        if self.is_inherited() {
            return Peaks::default();
        }
        let mut pool = self.kernel.lock();
        pool.note_peaks();
        pool.share_out_peaks();
        let mut unread = pool.monitors.unread.get_mut(&self.id).map(mem::take).unwrap_or_default();
        drop(pool);
        unread.slow_waits.cut();
        unread.slow_runs.cut();
        let Unread { active, queued, slow_waits, slow_runs } = unread;
        Peaks { active, queued, slow_waits: slow_waits.tasks, slow_runs: slow_runs.tasks }
    }

    /// Lays settings from outside over those that the program gave, in place of the last such layer.
    /// A setting that is no longer in the layer returns to the program's value. If the program
    /// reconfigures a setting later, its value holds until the next call.
    pub fn set_overrides(&self, overrides: &Settings) -> Result<(), ConfigError> {
        self.kernel.set_overrides(overrides)
    }

    /// What [`set_overrides`](Self::set_overrides) would put in force. Changes nothing.
    pub fn try_overrides(&self, overrides: &Settings) -> Result<Config, ConfigError> {
        self.kernel.try_overrides(overrides)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if !self.is_inherited() {
            self.kernel.inbox().monitors.unread.remove(&self.id);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.name()).finish()
    }
}
