//! Where a new task goes: a pure function of the settings and the counts.

use crate::settings::{Config, Growth};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    pub(crate) workers: usize,
    /// Workers that have no task and will look for one. None while paused.
    pub(crate) available: usize,
    /// Live tasks in the queue, those that have claimed a worker included.
    pub(crate) runnable: usize,
    /// Those of the runnable tasks that are timers, and so use no capacity.
    pub(crate) due: usize,
    /// Tasks behind a busy key.
    pub(crate) held: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Start a worker with this task as its first.
    Spawn,
    Enqueue,
    /// Put it behind its key.
    Hold,
    /// Ask the rejection policy.
    Reject,
}

impl Counts {
    /// Runnable tasks that have no worker to claim.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        self.runnable.saturating_sub(self.available)
    }

    #[inline]
    pub(crate) fn has_slot(&self, config: &Config) -> bool {
        self.free_slots(config) > 0
    }

    #[inline]
    fn free_slots(&self, config: &Config) -> usize {
        let taken = self.backlog().min(self.runnable - self.due) + self.held;
        config.queue_capacity.limit().saturating_sub(taken)
    }

    /// Tasks that wait for a worker or for their key.
    #[inline]
    pub(crate) fn queued(&self) -> usize {
        self.backlog() + self.held
    }

    #[inline]
    pub(crate) fn admit(&self, config: &Config, may_spawn: bool) -> Action {
        let may_spawn = may_spawn && self.workers < config.max_workers;
        let finds_worker = self.runnable < self.available;
        let spawns_first = match config.growth {
            Growth::QueueFirst => self.workers < config.unforced_workers(),
            Growth::Eager => !finds_worker,
        };
        if may_spawn && spawns_first {
            Action::Spawn
        } else if finds_worker || self.has_slot(config) {
            Action::Enqueue
        } else if may_spawn {
            Action::Spawn
        } else {
            Action::Reject
        }
    }

    /// At most how many tasks in a row [`admit`](Self::admit) would simply enqueue.
    pub(crate) fn clear_way(&self, config: &Config) -> usize {
        let free_workers = self.available.saturating_sub(self.runnable);
        match config.growth {
            Growth::QueueFirst if self.workers < config.unforced_workers() => 0,
            Growth::Eager if self.workers < config.max_workers => free_workers,
            _ => free_workers.saturating_add(self.free_slots(config)),
        }
    }

    /// A task behind a busy key cannot run yet, so no worker is of use to it.
    pub(crate) fn admit_behind_key(&self, config: &Config) -> Action {
        if self.has_slot(config) { Action::Hold } else { Action::Reject }
    }
}

impl Config {
    /// The workers that a backlog gets without having to fill the queue.
    #[inline]
    pub(crate) fn unforced_workers(&self) -> usize {
        match self.growth {
            Growth::QueueFirst => self.core_workers.max(1),
            Growth::Eager => self.max_workers,
        }
    }
}
