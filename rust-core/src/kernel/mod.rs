//! Queue, admission, workers and lifecycle. `README.md`, beside this file, has the protocol.

mod admission;
mod claim;
mod crew;
mod host_task;
#[cfg(not(loom))]
mod hot_lock;
mod lifecycle;
mod locked;
mod offer;
mod queue;
mod reconfigure;
mod run;
mod scope;
mod snapshot;
mod spawn;
mod submit;
mod task;
mod waiters;
mod watchers;
mod withdraw;
mod worker;

use std::sync::Arc;

pub(crate) use claim::Phase;
pub use claim::{Claim, Milestone};
pub use host_task::HostTask;
pub use lifecycle::State;
pub(crate) use locked::{Errand, Locked, run_errands};
pub use run::Settled;
pub(crate) use run::{attempt, finish, info_of};
pub(crate) use scope::Scope;
pub use spawn::WorkerBody;
pub(crate) use spawn::{Spawner, ThreadFactory};
pub(crate) use submit::{Refused, refused};
pub(crate) use task::{SharedTask, Task};
pub(crate) use waiters::Event;
pub(crate) use watchers::Waiter;
pub(crate) use withdraw::{announce, conclude};

use crate::arena::Arena;
use crate::error::ConfigError;
use crate::hooks::Hooks;
use crate::layers::Layers;
use crate::metrics::{Monitors, Sampler, Timings};
use crate::os::{self, Process};
use crate::park::Parking;
use crate::settings::{Config, Settings};
use crate::stats::Counters;
use crate::sync::Padded;
use crate::sync::atomic::{AtomicBool, Ordering};
#[cfg(loom)]
use crate::sync::{Lock as HotLock, MutexGuard as HotGuard};
#[cfg(not(loom))]
use hot_lock::{HotGuard, HotLock};

#[cfg(loom)]
impl<T> HotLock<T> {
    fn lock_in_stream(&self) -> HotGuard<'_, T> {
        self.lock()
    }
}

/// A pool, as shared by its handles, workers and futures.
pub(crate) struct Kernel {
    inbox: Padded<HotLock<Inbox>>,
    outbox: Padded<HotLock<queue::Outbox>>,
    pub(crate) arena: Padded<Arena>,
    /// The state is `Stop` or later by way of `shutdown_now`: every task's token is raised.
    stopping: AtomicBool,
    /// A copy of [`Config::has_deadlines`], which saves most tasks a lock to find that out.
    has_deadlines: AtomicBool,
    process: Process,
    /// What a forked child is shown, since it may take no lock.
    initial: Config,
    cpus: usize,
    resizable: bool,
    pub(crate) hooks: Hooks,
    pub(crate) parking: Parking,
    pub(crate) spawner: Spawner,
}

/// All that the inbox lock guards.
pub(crate) struct Inbox {
    /// How many ordinary tasks may join the queue before any needs a decision.
    clear_way: usize,
    intake: queue::Intake,
    sampler: Sampler,
    pub(crate) crew: crew::Crew,
    pub(crate) state: State,
    pub(crate) paused: bool,
    pub(crate) config: Config,
    /// The program's settings, and those laid over them from outside. `config` follows from both.
    declared: Settings,
    overrides: Settings,
    factory: Option<ThreadFactory>,
    pub(crate) counters: Counters,
    /// Of the tasks that did not run on a worker that is still there.
    pub(crate) timings: Timings,
    pub(crate) monitors: Monitors,
    /// Tasks that are running or ending outside a worker.
    reservations: usize,
    blocked: waiters::Blocked,
    pub(crate) observers: waiters::Observers,
    pub(crate) layers: Layers,
}

/// What a pool is made from.
pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) resizable: bool,
    pub(crate) hooks: Hooks,
    pub(crate) parking: Parking,
    pub(crate) spawner: Spawner,
    pub(crate) factory: Option<ThreadFactory>,
}

impl Kernel {
    pub(crate) fn new(parts: Parts) -> Result<Arc<Self>, ConfigError> {
        if !parts.resizable {
            parts.settings.check_single()?;
        }
        let cpus = os::cpu_count();
        let config = parts.settings.resolve(cpus)?;
        let inbox = Inbox {
            clear_way: 0,
            intake: Default::default(),
            sampler: Sampler::new(),
            crew: Default::default(),
            state: State::Running,
            paused: false,
            config: config.clone(),
            declared: parts.settings,
            overrides: Settings::new(),
            factory: parts.factory,
            timings: Default::default(),
            monitors: Default::default(),
            counters: Default::default(),
            reservations: 0,
            blocked: Default::default(),
            observers: Default::default(),
            layers: Default::default(),
        };
        Ok(Arc::new(Self {
            inbox: Padded(HotLock::new(inbox)),
            outbox: Default::default(),
            arena: Default::default(),
            stopping: AtomicBool::new(false),
            has_deadlines: AtomicBool::new(config.has_deadlines()),
            process: Process::current(),
            initial: config,
            cpus,
            resizable: parts.resizable,
            hooks: parts.hooks,
            parking: parts.parking,
            spawner: parts.spawner,
        }))
    }

    /// Whether this is a forked child's copy, whose locks may be held by threads that it lacks.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        self.process.is_ancestor()
    }

    #[inline]
    pub(crate) fn has_deadlines(&self) -> bool {
        self.has_deadlines.load(Ordering::Relaxed)
    }

    /// Takes the inbox lock alone, for a change that makes nothing else possible.
    #[inline]
    pub(crate) fn inbox(&self) -> HotGuard<'_, Inbox> {
        self.inbox.lock()
    }
}
