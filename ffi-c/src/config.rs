//! The config struct, and its translation to and from the core's settings.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use corepool::{Capacity, Config, Growth, Policy, Rejection, Settings};

use crate::boundary::{Versioned, status};
use crate::hooks::{
    Context, corepool_after_task_fn, corepool_before_task_fn, corepool_error_fn, corepool_hook_fn,
    corepool_rejection_fn,
};
use crate::job::{corepool_destroy_fn, corepool_finalizer_fn};
use crate::status::{Error, Result, corepool_status};
use crate::values::{
    UNBOUNDED, UNSET, choice, count, duration, flag, given, limit, nanos, policies, policy,
};
use crate::worker::corepool_thread_factory_fn;

/// What becomes of a task for which there is no room. After shutdown, every policy refuses it.
#[repr(C)]
pub enum corepool_rejection {
    /// Refuse it, with COREPOOL_REJECTED.
    Abort = 0,
    /// Run it inside the submit call.
    CallerRuns = 1,
    /// Count it as discarded, and return COREPOOL_DISCARDED.
    Discard = 2,
    /// Evict the oldest of the least urgent waiting tasks in its place.
    DiscardOldest = 3,
    /// Wait for room, for at most `block_timeout`. One of the pool's own tasks runs it instead.
    Block = 4,
    /// Ask `rejection_callback` for one of the above. Only for a pool.
    Callback = 5,
}

/// When a pool starts another worker.
#[repr(C)]
pub enum corepool_growth {
    /// Java's order: a core worker, else the queue, else a worker up to the maximum.
    QueueFirst = 0,
    /// An idle worker, else a new one up to the maximum, else the queue.
    Eager = 1,
}

const GROWTHS: [(i32, Growth); 2] = [
    (corepool_growth::QueueFirst as i32, Growth::QueueFirst),
    (corepool_growth::Eager as i32, Growth::Eager),
];

/// A pool's settings. Start with corepool_config_init(), then set the fields that you care about.
/// A field that is left COREPOOL_UNSET or NULL has its default in a new pool, and stays as it is in
/// corepool_reconfigure(). Flags are 0 or 1. The struct only ever grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_config {
    /// Set by corepool_config_init().
    pub size: u64,
    /// The workers that stay when idle. Until it is given, it follows `max_workers`.
    pub core_workers: i64,
    /// The most workers. Default: the CPUs that the process may use, or `core_workers` if more.
    pub max_workers: i64,
    /// How many tasks may wait: 0 for direct hand-off, or COREPOOL_UNBOUNDED. Default: 1024.
    pub queue_capacity: i64,
    /// A corepool_rejection. Default: abort, unless there is a `rejection_callback`.
    pub rejection: i32,
    /// A corepool_growth. Default: queue first.
    pub growth: i32,
    /// How long the block policy waits. Set it together with the policy. Default: forever.
    pub block_timeout: i64,
    /// How long a surplus worker stays idle before it retires. Default: 60 s.
    pub keep_alive: i64,
    /// How long a task may wait to start. Timers are exempt. Default: forever.
    pub queue_timeout: i64,
    /// How long a task may run before it is interrupted. No thread is killed. Default: forever.
    pub run_timeout: i64,
    /// The most timers that may be pending. Default: ten million.
    pub max_timers: i64,
    /// Whether core workers retire too. Default: 0.
    pub allow_core_timeout: i32,
    /// Whether one-shot timers still run, when due, after shutdown. Default: 1.
    pub run_delayed_after_shutdown: i32,
    /// Whether periodic tasks go on after shutdown. Default: 0.
    pub continue_periodic_after_shutdown: i32,
    /// Whether the pool's threads start with asynchronous signals blocked. Processes that a task
    /// starts inherit the mask. Default: 1. Fixed once the pool is made.
    pub block_signals: i32,
    /// The first argument of every callback in this config but `finalizer`.
    pub context: *mut c_void,
    /// Called with `context`, on any thread, once no callback in this config can run again. That is
    /// after the pool, its futures, its completion queues and its handed-back lists are all freed.
    pub destroy_context: corepool_destroy_fn,
    /// Picks a policy for each task that finds no room.
    pub rejection_callback: corepool_rejection_fn,
    /// Starts each worker's thread, in place of the pool.
    pub thread_factory: corepool_thread_factory_fn,
    /// Names the pool in messages, in UTF-8. Default: "pool-P". This field and those below it are
    /// fixed once the pool is made.
    pub name: *const c_char,
    /// A worker's thread is named this, followed by a count from 1. Default: "<name>-thread-".
    pub thread_name_prefix: *const c_char,
    /// Each thread's stack in bytes, from 64 KiB to 1 GiB. Default: 8 MiB.
    pub stack_size: i64,
    /// The finalizer of every task whose options give none, inline and invoked tasks aside.
    pub finalizer: corepool_finalizer_fn,
    /// Runs on each worker's thread, before its first task.
    pub on_worker_start: corepool_hook_fn,
    /// Runs on each worker's thread, after its last task.
    pub on_worker_stop: corepool_hook_fn,
    /// Runs before each task, unless its submitter runs it.
    pub before_task: corepool_before_task_fn,
    /// Runs after each task that was started, unless its submitter ran it.
    pub after_task: corepool_after_task_fn,
    /// Runs once, on the thread that completes termination, before any awaiter is released.
    pub on_terminated: corepool_hook_fn,
    /// Is told of failures that nobody read, in place of stderr.
    pub on_error: corepool_error_fn,
}

// SAFETY: the 32-bit fields come in pairs, as the layout test checks.
unsafe impl Versioned for corepool_config {
    const SIZE_NAME: &str = "config size";
}

impl corepool_config {
    pub(crate) fn unset(size: usize) -> Self {
        let unset = UNSET.into();
        Self {
            size: size as u64,
            core_workers: unset,
            max_workers: unset,
            queue_capacity: unset,
            rejection: UNSET,
            growth: UNSET,
            block_timeout: unset,
            keep_alive: unset,
            queue_timeout: unset,
            run_timeout: unset,
            max_timers: unset,
            allow_core_timeout: UNSET,
            run_delayed_after_shutdown: UNSET,
            continue_periodic_after_shutdown: UNSET,
            block_signals: UNSET,
            context: ptr::null_mut(),
            destroy_context: None,
            rejection_callback: None,
            thread_factory: None,
            name: ptr::null(),
            thread_name_prefix: ptr::null(),
            stack_size: unset,
            finalizer: None,
            on_worker_start: None,
            on_worker_stop: None,
            before_task: None,
            after_task: None,
            on_terminated: None,
            on_error: None,
        }
    }

    /// # Safety
    /// `config` is NULL, or as long as its `size` says.
    pub(crate) unsafe fn read(config: *const Self) -> Result<Option<Self>> {
        // SAFETY: it starts with its size.
        (!config.is_null()).then(|| unsafe { Self::unset(0).read_from(config) }).transpose()
    }

    /// The live settings that are given.
    pub(crate) fn settings(&self, context: &Arc<Context>) -> Result<Settings> {
        macro_rules! convert {
            ($($field:ident: $convert:expr,)*) => {{
                let mut settings = Settings::new();
                $(settings.$field = given(stringify!($field), self.$field, $convert)?;)*
                settings
            }};
        }
        let mut settings = convert! {
            core_workers: count,
            max_workers: count,
            queue_capacity: capacity,
            growth: |name, value| choice(name, value, &GROWTHS),
            keep_alive: duration,
            queue_timeout: limit,
            run_timeout: limit,
            max_timers: count,
            allow_core_timeout: flag,
            run_delayed_after_shutdown: flag,
            continue_periodic_after_shutdown: flag,
        };
        settings.rejection = self.rejection(context)?;
        Ok(settings)
    }

    fn rejection(&self, context: &Arc<Context>) -> Result<Option<Rejection>> {
        let wants_callback = self.rejection == corepool_rejection::Callback as i32;
        match self.rejection_callback {
            Some(judge) if wants_callback || self.rejection == UNSET => {
                let block_timeout = given("block_timeout", self.block_timeout, limit)?.flatten();
                Ok(Some(context.rejection(judge, block_timeout)))
            }
            Some(_) => Err(Error::invalid(
                "rejection",
                self.rejection,
                "with a rejection_callback it must be COREPOOL_REJECTION_CALLBACK, or unset",
            )),
            None if wants_callback => {
                Err(Error::invalid("rejection_callback", "NULL", "the callback policy needs one"))
            }
            None => Ok(policy(self.rejection, self.block_timeout)?.map(Rejection::Policy)),
        }
    }

    pub(crate) fn lacks_its_callback(&self) -> bool {
        self.rejection == corepool_rejection::Callback as i32 && self.rejection_callback.is_none()
    }

    /// Refuses a field that only a new pool can take.
    pub(crate) fn check_live(&self) -> Result {
        let fixed = [
            ("block_signals", self.block_signals != UNSET),
            ("name", !self.name.is_null()),
            ("thread_name_prefix", !self.thread_name_prefix.is_null()),
            ("stack_size", self.stack_size != i64::from(UNSET)),
            ("finalizer", self.finalizer.is_some()),
            ("on_worker_start", self.on_worker_start.is_some()),
            ("on_worker_stop", self.on_worker_stop.is_some()),
            ("before_task", self.before_task.is_some()),
            ("after_task", self.after_task.is_some()),
            ("on_terminated", self.on_terminated.is_some()),
            ("on_error", self.on_error.is_some()),
        ];
        match fixed.into_iter().find(|(_, is_set)| *is_set) {
            Some((name, _)) => Err(Error::invalid(name, "change", "only a new pool can take it")),
            None => Ok(()),
        }
    }

    pub(crate) fn describing(config: &Config, size: usize) -> Self {
        let policy = config.rejection.policy();
        let block_timeout =
            if let Some(Policy::Block(limit)) = policy { Some(limit) } else { None };
        Self {
            core_workers: number(config.core_workers),
            max_workers: number(config.max_workers),
            queue_capacity: capacity_number(config.queue_capacity),
            rejection: policy.map_or(corepool_rejection::Callback as i32, |policy| {
                constant(policy, &policies(block_timeout.flatten()))
            }),
            growth: constant(config.growth, &GROWTHS),
            block_timeout: block_timeout.map_or(UNSET.into(), nanos),
            keep_alive: nanos(config.keep_alive),
            queue_timeout: nanos(config.queue_timeout),
            run_timeout: nanos(config.run_timeout),
            max_timers: number(config.max_timers),
            allow_core_timeout: config.allow_core_timeout.into(),
            run_delayed_after_shutdown: config.run_delayed_after_shutdown.into(),
            continue_periodic_after_shutdown: config.continue_periodic_after_shutdown.into(),
            ..Self::unset(size)
        }
    }

    /// The settings that size a pool, which are all that advice and the formulas give.
    #[cfg(feature = "ops")]
    pub(crate) fn asking_for(settings: &Settings, size: usize) -> Self {
        let unset = UNSET.into();
        Self {
            core_workers: settings.core_workers.map_or(unset, number),
            max_workers: settings.max_workers.map_or(unset, number),
            queue_capacity: settings.queue_capacity.map_or(unset, capacity_number),
            growth: settings.growth.map_or(UNSET, |growth| constant(growth, &GROWTHS)),
            ..Self::unset(size)
        }
    }
}

fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn capacity(name: &'static str, value: i64) -> Result<Capacity> {
    if value == UNBOUNDED {
        Ok(Capacity::Unbounded)
    } else {
        count(name, value).map(Capacity::from)
    }
}

pub(crate) fn capacity_number(capacity: Capacity) -> i64 {
    match capacity {
        Capacity::Bounded(tasks) => tasks.try_into().unwrap_or(UNBOUNDED),
        Capacity::Unbounded => UNBOUNDED,
    }
}

fn constant<T: PartialEq>(choice: T, among: &[(i32, T)]) -> i32 {
    among.iter().find(|(_, other)| *other == choice).expect("every choice has a constant").0
}

/// Makes `config` ask for the defaults, by leaving every field unset. Pass `sizeof *config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_config_init(
    config: *mut corepool_config,
    size: usize,
) -> corepool_status {
    // SAFETY: the caller gives the struct's true size.
    status(|| unsafe { corepool_config::unset(size).write_to("config", config, size) })
}
