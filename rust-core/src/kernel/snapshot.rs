//! Reading a pool's gauges and counters together.

use std::sync::Arc;

use super::{Kernel, State};
use crate::stats::{Counters, Stats};

impl Kernel {
    /// For a caller that may just have seen a result, and expects its worker to count as free.
    /// A raised mark does not show that: the worker may yet lower it to run a callback.
    pub(crate) fn settled_stats(self: &Arc<Self>) -> Stats {
        let marks = if self.is_inherited() { Vec::new() } else { self.inbox().crew.marks() };
        if !marks.is_empty() {
            self.outwait(&marks);
        }
        self.stats()
    }

    pub(crate) fn stats(self: &Arc<Self>) -> Stats {
        if self.is_inherited() {
            return Counters::default().snapshot(State::Terminated, self.initial.queue_capacity);
        }
        let pool = self.lock();
        let (crew, counts) = (&pool.crew, pool.counts());
        let mut counters = pool.counters.clone();
        crew.roster.iter().for_each(|worker| worker.add_counts_to(&mut counters));
        let workers = crew.size - crew.unconfirmed;
        let mut stats = Stats {
            paused: pool.paused,
            workers,
            active: workers.min(pool.engaged(&counts)),
            largest: crew.largest,
            queued: counts.queued(),
            scheduled: pool.layers.timers.len(),
            queue_wait: pool.timings.queue_wait.clone(),
            run_time: pool.timings.run_time.clone(),
            ..counters.snapshot(pool.state, pool.config.queue_capacity)
        };
        // Merging takes a while, so it is done unlocked. A worker keeps its figures when it retires.
        let roster = crew.roster.clone();
        drop(pool);
        for worker in roster {
            worker.meter.add_histograms_to(&mut stats.queue_wait, &mut stats.run_time);
        }
        stats
    }
}
