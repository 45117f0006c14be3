//! Reading and changing a running pool.

use std::mem;
use std::sync::Arc;

use super::{Kernel, Locked, State};
use crate::error::ConfigError;
use crate::settings::{Config, Settings};
use crate::stats::{Counters, Stats};

impl Kernel {
    pub(crate) fn config(&self) -> Config {
        if self.is_inherited() { self.initial.clone() } else { self.inbox().config.clone() }
    }

    pub(crate) fn reconfigure(self: &Arc<Self>, changes: &Settings) -> Result<(), ConfigError> {
        if self.is_inherited() {
            let problem = "it was inherited across fork; create a new one in the child";
            return Err(ConfigError::new("pool", format_args!("{:?}", self.hooks.pool), problem));
        }
        if !self.resizable {
            changes.check_single()?;
        }
        let mut pool = self.lock();
        let declared = changes.or(&pool.declared);
        let config = declared.resolve(self.cpus)?;
        let raised_max = config.max_workers > pool.config.max_workers;
        // These may hold the last references to a rejection callback.
        let old =
            (mem::replace(&mut pool.declared, declared), mem::replace(&mut pool.config, config));
        pool.later(|kernel| kernel.hooks.attempt("rejection callback's destructor", || drop(old)));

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

    pub(crate) fn stats(self: &Arc<Self>) -> Stats {
        if self.is_inherited() {
            return Counters::default().snapshot(State::Terminated, self.initial.queue_capacity);
        }
        let pool = self.lock();
        let (crew, counts) = (&pool.crew, pool.counts());
        let mut counters = pool.counters.clone();
        crew.roster.iter().for_each(|worker| worker.add_counts_to(&mut counters));
        let finishing = crew.roster.iter().filter(|worker| worker.mark().is_some()).count();
        let workers = crew.size - crew.unconfirmed;
        let busy = crew.size - crew.available() - finishing;
        Stats {
            paused: pool.paused,
            workers,
            active: workers.min(busy + counts.runnable - counts.backlog()),
            largest: crew.largest,
            queued: counts.backlog() + counts.held,
            scheduled: pool.layers.timers.len(),
            ..counters.snapshot(pool.state, pool.config.queue_capacity)
        }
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
