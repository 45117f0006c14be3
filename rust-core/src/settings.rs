//! The settings that can change while a pool runs, their defaults and their validation.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{ConfigError, Failure};
use crate::hooks::TaskInfo;

/// The most workers that a pool may be given: Java's limit.
pub const MAX_WORKERS: usize = (1 << 29) - 1;

/// The longest duration that a setting may have: about 292 years.
pub const MAX_DURATION: Duration = Duration::from_nanos(i64::MAX as u64);

/// How many tasks may wait. A plain number converts to this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    /// At most this many. Zero is direct hand-off: a task needs a worker at once.
    Bounded(usize),
    /// As many as memory holds.
    Unbounded,
}

impl From<usize> for Capacity {
    fn from(tasks: usize) -> Self {
        Self::Bounded(tasks)
    }
}

impl Capacity {
    /// `None` if it is unbounded.
    pub fn bound(self) -> Option<usize> {
        match self {
            Self::Bounded(tasks) => Some(tasks),
            Self::Unbounded => None,
        }
    }

    pub(crate) fn limit(self) -> usize {
        self.bound().unwrap_or(usize::MAX)
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bounded(tasks) => tasks.fmt(f),
            Self::Unbounded => f.write_str("unbounded"),
        }
    }
}

/// When a pool starts another worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// Java's order: a core worker, else the queue, else a worker up to the maximum.
    QueueFirst,
    /// An idle worker, else a new one up to the maximum, else the queue.
    Eager,
}

impl Growth {
    /// Whether a pool with this queue would never have more than its core workers.
    pub fn stops_at_core(self, queue_capacity: Capacity) -> bool {
        self == Self::QueueFirst && queue_capacity == Capacity::Unbounded
    }
}

/// What becomes of a task for which there is no room. After shutdown, every policy refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Refuse it.
    Abort,
    /// Run it inside the submit call.
    CallerRuns,
    /// Drop it.
    Discard,
    /// Drop the oldest of the least urgent waiting tasks in its place.
    DiscardOldest,
    /// Wait for room, for at most this long. One of the pool's own tasks runs it instead.
    Block(Option<Duration>),
}

/// Why a rejection callback is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The workers and the queue are all taken.
    Saturated,
    /// The pool is shut down. The task is refused whatever the verdict.
    Shutdown,
    /// The task needed a new thread, and none could be started.
    NoWorker,
}

type Judge = dyn Fn(TaskInfo<'_>, Cause) -> Result<Policy, Failure> + Send + Sync;

/// One [`Policy`] for all tasks, or a callback that picks one for each.
#[derive(Clone)]
pub enum Rejection {
    /// Always this policy.
    Policy(Policy),
    /// Called on the submitting thread. Its failure refuses the task.
    Callback(Arc<Judge>),
}

impl Rejection {
    /// Picks a policy for each task that finds no room.
    pub fn callback(judge: impl Fn(TaskInfo<'_>, Cause) -> Policy + Send + Sync + 'static) -> Self {
        Self::Callback(Arc::new(move |task, cause| Ok(judge(task, cause))))
    }

    /// The policy, unless a callback picks it.
    pub fn policy(&self) -> Option<Policy> {
        match self {
            Self::Policy(policy) => Some(*policy),
            Self::Callback(_) => None,
        }
    }
}

impl From<Policy> for Rejection {
    fn from(policy: Policy) -> Self {
        Self::Policy(policy)
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(policy) => policy.fmt(f),
            Self::Callback(_) => f.write_str("Callback"),
        }
    }
}

/// Lists each live setting once, as `name: type in force = type that its setter takes`.
macro_rules! live_settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $given:ty,)*) => {
        /// Values for some of a pool's live settings, for
        /// [`reconfigure`](crate::ThreadPool::reconfigure). Those left out stay as they are.
        #[derive(Clone, Debug, Default)]
        #[non_exhaustive]
        pub struct Settings {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        /// The live settings that are in force.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Config {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Settings {
            $($(#[$doc])*
            #[must_use]
            pub fn $name(mut self, value: $given) -> Self {
                self.$name = Some(value.into());
                self
            })*

            /// These settings, with `base` filling the gaps.
            #[must_use]
            pub fn or(&self, base: &Self) -> Self {
                Self { $($name: self.$name.as_ref().or(base.$name.as_ref()).cloned(),)* }
            }

            /// These settings, less those that `other` has.
            pub(crate) fn without(&self, other: &Self) -> Self {
                Self { $($name: self.$name.clone().filter(|_| other.$name.is_none()),)* }
            }
        }

        impl crate::Builder {
            $($(#[$doc])*
            pub fn $name(self, value: $given) -> Self {
                self.settings(Settings::new().$name(value))
            })*
        }
    };
}

live_settings! {
    /// The workers that stay when idle. Until it is given, it follows `max_workers`.
    core_workers: usize = usize,
    /// The most workers. By default the CPUs that this process may use, or `core_workers` if more.
    max_workers: usize = usize,
    /// How long a surplus worker stays idle before it retires. 60 s by default.
    keep_alive: Duration = Duration,
    /// Whether core workers retire too. Off by default.
    allow_core_timeout: bool = bool,
    /// How many tasks may wait. 1024 by default. Shrinking it evicts nothing.
    queue_capacity: Capacity = impl Into<Capacity>,
    /// What becomes of a task for which there is no room. [`Policy::Abort`] by default.
    rejection: Rejection = impl Into<Rejection>,
    /// When to start another worker. [`Growth::QueueFirst`] by default.
    growth: Growth = Growth,
    /// How long a task may wait to start. No limit by default. Timers are exempt.
    queue_timeout: Option<Duration> = impl Into<Option<Duration>>,
    /// How long a task may run before it is interrupted. No limit by default.
    run_timeout: Option<Duration> = impl Into<Option<Duration>>,
    /// The most timers that may be pending. Ten million by default.
    max_timers: usize = usize,
    /// Whether one-shot timers still run, when due, after `shutdown`. On by default.
    run_delayed_after_shutdown: bool = bool,
    /// Whether periodic tasks go on after `shutdown`. Off by default.
    continue_periodic_after_shutdown: bool = bool,
}

impl Settings {
    /// No values yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn check_single(&self) -> Result<(), ConfigError> {
        for (setting, size) in
            [("core_workers", self.core_workers), ("max_workers", self.max_workers)]
        {
            if let Some(size) = size.filter(|&size| size != 1) {
                return Err(ConfigError::new(
                    setting,
                    size,
                    "a single pool has exactly one worker",
                ));
            }
        }
        Ok(())
    }

    /// Fills in the defaults, and checks the whole.
    pub(crate) fn resolve(&self, cpus: usize) -> Result<Config, ConfigError> {
        let queue_capacity = self.queue_capacity.unwrap_or(Capacity::Bounded(1024));
        let growth = self.growth.unwrap_or(Growth::QueueFirst);
        let never_fills = growth.stops_at_core(queue_capacity);
        let max_workers = self.max_workers.unwrap_or(match self.core_workers {
            Some(core) if never_fills => core.max(1),
            Some(core) => core.max(cpus),
            None => cpus,
        });
        let config = Config {
            core_workers: self.core_workers.unwrap_or(max_workers),
            max_workers,
            keep_alive: self.keep_alive.unwrap_or(Duration::from_secs(60)),
            allow_core_timeout: self.allow_core_timeout.unwrap_or(false),
            queue_capacity,
            rejection: self.rejection.clone().unwrap_or(Policy::Abort.into()),
            growth,
            queue_timeout: self.queue_timeout.flatten(),
            run_timeout: self.run_timeout.flatten(),
            max_timers: self.max_timers.unwrap_or(10_000_000),
            run_delayed_after_shutdown: self.run_delayed_after_shutdown.unwrap_or(true),
            continue_periodic_after_shutdown: self
                .continue_periodic_after_shutdown
                .unwrap_or(false),
        };
        if let Some(core) = self.core_workers {
            check_range("core_workers", core, 0)?;
        }
        config.validate(never_fills)?;
        Ok(config)
    }
}

impl Config {
    pub(crate) fn has_deadlines(&self) -> bool {
        self.queue_timeout.is_some() || self.run_timeout.is_some()
    }

    fn validate(&self, never_fills: bool) -> Result<(), ConfigError> {
        let (core, max) = (self.core_workers, self.max_workers);
        check_range("max_workers", max, 1)?;
        if core > max {
            let problem = format!("it must not exceed max_workers ({max})");
            return Err(ConfigError::new("core_workers", core, problem));
        }
        if never_fills && max > core.max(1) {
            let problem = format!(
                "with an unbounded queue and queue_first growth the pool never grows past \
                 core_workers ({core}); set a queue_capacity, or eager growth"
            );
            return Err(ConfigError::new("max_workers", max, problem));
        }
        check_duration("keep_alive", self.keep_alive)?;
        if self.allow_core_timeout && self.keep_alive.is_zero() {
            let problem = "it must be above zero while allow_core_timeout is on";
            return Err(ConfigError::new("keep_alive", "0s", problem));
        }
        match self.rejection.policy() {
            Some(Policy::Block(Some(limit))) => check_duration("block time limit", limit)?,
            Some(Policy::DiscardOldest) if self.queue_capacity == Capacity::Bounded(0) => {
                let problem = "with a queue_capacity of 0 there is never a task to discard";
                return Err(ConfigError::new("rejection", "discard_oldest", problem));
            }
            _ => {}
        }
        if self.max_timers == 0 {
            return Err(ConfigError::new("max_timers", 0, "it must be at least 1"));
        }
        check_timeout("queue_timeout", self.queue_timeout)?;
        check_timeout("run_timeout", self.run_timeout)
    }
}

fn check_range(setting: &'static str, workers: usize, least: usize) -> Result<(), ConfigError> {
    if (least..=MAX_WORKERS).contains(&workers) {
        return Ok(());
    }
    Err(ConfigError::new(setting, workers, format!("it must be from {least} to {MAX_WORKERS}")))
}

fn check_duration(setting: &'static str, value: Duration) -> Result<(), ConfigError> {
    if value <= MAX_DURATION {
        return Ok(());
    }
    Err(ConfigError::new(setting, format_args!("{value:?}"), "it must be at most 292 years"))
}

pub(crate) fn check_timeout(
    setting: &'static str,
    value: Option<Duration>,
) -> Result<(), ConfigError> {
    match value {
        Some(Duration::ZERO) => Err(ConfigError::new(setting, "0s", "it must be above zero")),
        Some(value) => check_duration(setting, value),
        None => Ok(()),
    }
}
