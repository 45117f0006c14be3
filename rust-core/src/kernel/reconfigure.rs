//! Reading and changing a running pool.

use std::mem;
use std::sync::Arc;

use super::{Kernel, Locked, State, ThreadFactory};
use crate::error::ConfigError;
use crate::settings::{Config, Settings};
use crate::stats::{Counters, Stats};
use crate::sync::atomic::Ordering;

impl Kernel {
    pub(crate) fn config(&self) -> Config {
        if self.is_inherited() { self.initial.clone() } else { self.inbox().config.clone() }
    }

    pub(crate) fn reconfigure(
        self: &Arc<Self>,
        changes: &Settings,
        factory: Option<&ThreadFactory>,
    ) -> Result<(), ConfigError> {
        self.check_changeable(changes)?;
        let pool = self.lock();
        let (declared, overrides) = (changes.or(&pool.declared), pool.overrides.without(changes));
        self.put_in_force(pool, declared, overrides, factory)
    }

    pub(crate) fn set_overrides(self: &Arc<Self>, overrides: &Settings) -> Result<(), ConfigError> {
        self.check_changeable(overrides)?;
        let pool = self.lock();
        let declared = pool.declared.clone();
        self.put_in_force(pool, declared, overrides.clone(), None)
    }

    pub(crate) fn try_overrides(&self, overrides: &Settings) -> Result<Config, ConfigError> {
        self.check_changeable(overrides)?;
        let settings = overrides.or(&self.inbox().declared);
        settings.resolve(self.cpus)
    }

    fn check_changeable(&self, changes: &Settings) -> Result<(), ConfigError> {
        if self.is_inherited() {
            let problem = "it was inherited across fork; create a new one in the child";
            return Err(ConfigError::new("pool", format_args!("{:?}", self.hooks.pool), problem));
        }
        if self.resizable { Ok(()) } else { changes.check_single() }
    }

    fn put_in_force(
        &self,
        mut pool: Locked<'_>,
        declared: Settings,
        overrides: Settings,
        factory: Option<&ThreadFactory>,
    ) -> Result<(), ConfigError> {
        let config = overrides.or(&declared).resolve(self.cpus)?;
        self.has_deadlines.store(config.has_deadlines(), Ordering::Relaxed);
        let raised_max = config.max_workers > pool.config.max_workers;
        // These may hold the last references to a rejection callback or a thread factory.
        let old = (
            mem::replace(&mut pool.declared, declared),
            mem::replace(&mut pool.overrides, overrides),
            mem::replace(&mut pool.config, config),
            factory.and_then(|factory| pool.factory.replace(factory.clone())),
        );
        pool.later(|kernel| kernel.hooks.attempt("old setting's destructor", || drop(old)));

        if raised_max {
            pool.grow_to(pool.config.max_workers);
        }
        pool.grow();
        pool.call_all();
        pool.release_blocked();
        pool.apply_shutdown_policies();
        Ok(())
    }

    /// Has no effect after shutdown, which would otherwise never end.
    pub(crate) fn pause(self: &Arc<Self>) {
        let mut pool = self.lock();
        pool.paused = pool.state == State::Running;
    }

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

impl Locked<'_> {
    pub(crate) fn resume(&mut self) {
        let was_full = !self.counts().has_slot(&self.config);
        if mem::take(&mut self.paused) {
            self.grow_to(if was_full {
                self.config.max_workers
            } else {
                self.config.unforced_workers()
            });
            self.release_blocked();
        }
    }
}
