//! Making a pool.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::error::{ConfigError, Failure};
use crate::hooks::{HookResult, Hooks, Incident, TaskInfo};
use crate::kernel::{Kernel, Parts, Spawner, ThreadFactory, WorkerBody};
use crate::outcome::Outcome;
use crate::park::{Park, Parking};
use crate::pool::ThreadPool;
use crate::settings::{Capacity, Settings};

const DEFAULT_STACK_SIZE: usize = 8 << 20;
const STACK_SIZES: std::ops::RangeInclusive<usize> = 64 << 10..=1 << 30;
const CACHED_MAX_WORKERS: usize = 512;

/// The settings and hooks of a pool that is yet to be built.
///
/// Hooks run outside every pool lock, and may call back into the pool. A hook that panics, or returns
/// an error, costs neither the worker nor another task: it is reported to the error handler.
#[derive(Default)]
#[must_use]
pub struct Builder {
    settings: Settings,
    fixed_size: bool,
    name: Option<String>,
    thread_name_prefix: Option<String>,
    stack_size: Option<usize>,
    inherits_signals: bool,
    factory: Option<ThreadFactory>,
    parking: Parking,
    hooks: Hooks,
}

impl Builder {
    /// Up to this many workers, which stay, and an unbounded queue.
    pub fn fixed(workers: usize) -> Self {
        Self::default()
            .max_workers(workers)
            .queue_capacity(Capacity::Unbounded)
            .keep_alive(Duration::ZERO)
    }

    /// As [`fixed`](Self::fixed), since any pool can schedule. With 0, one worker stays only while
    /// there are timers.
    pub fn scheduled(workers: usize) -> Self {
        let builder =
            if workers > 0 { Self::fixed(workers) } else { Self::fixed(1).core_workers(0) };
        builder.keep_alive(Duration::from_millis(10))
    }

    /// One worker and an unbounded queue, so that tasks run in order. It refuses to be resized.
    pub fn single() -> Self {
        Self { fixed_size: true, ..Self::fixed(1) }
    }

    /// No queue, and workers that come with the load, up to 512, and leave after a minute idle.
    pub fn cached() -> Self {
        Self::default().core_workers(0).max_workers(CACHED_MAX_WORKERS).queue_capacity(0)
    }

    /// Sets every live setting that `settings` has a value for.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.settings = settings.or(&self.settings);
        self
    }

    /// Names the pool in errors and reports. By default `pool-P`, where `P` counts from 1.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// A worker's thread is named this, followed by a count from 1. By default `<name>-thread-`.
    pub fn thread_name_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.thread_name_prefix = Some(prefix.into());
        self
    }

    /// Each thread's stack, from 64 KiB to 1 GiB. 8 MiB by default.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Whether threads start with asynchronous signals blocked, so that those reach the program's own
    /// threads. On by default. Processes that a task starts inherit the mask.
    pub fn block_signals(mut self, block: bool) -> Self {
        self.inherits_signals = !block;
        self
    }

    /// Starts workers in place of the pool, by calling [`WorkerBody::run`] on a new thread.
    ///
    /// Termination then waits for `run` to return, and joining the thread is up to the factory.
    pub fn thread_factory(
        mut self,
        factory: impl Fn(WorkerBody) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.factory = Some(Arc::new(factory));
        self
    }

    /// For hosts: surrounds every stretch in which a worker or a waiter blocks.
    ///
    /// The wrapper calls [`Park::wait`] until that returns true. If it returns sooner, the wait ends
    /// with [`WaitError::Aborted`](crate::WaitError::Aborted). It must not panic.
    pub fn park_wrapper(mut self, wrapper: impl Fn(&mut Park<'_>) + Send + Sync + 'static) -> Self {
        self.parking = Parking(Some(Arc::new(wrapper)));
        self
    }

    /// Runs on each worker's thread, before its first task.
    pub fn on_worker_start<R: HookResult>(
        mut self,
        hook: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.worker_start = Some(Box::new(move || hook().into_result()));
        self
    }

    /// Runs on each worker's thread, after its last task.
    pub fn on_worker_stop<R: HookResult>(
        mut self,
        hook: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.worker_stop = Some(Box::new(move || hook().into_result()));
        self
    }

    /// Runs on the worker before each task. If it fails, the task fails with that, unrun.
    pub fn before_task<R: HookResult>(
        mut self,
        hook: impl Fn(TaskInfo<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.before_task = Some(Box::new(move |task| hook(task).into_result()));
        self
    }

    /// Runs on the worker after each task that it started, before the future shows a result.
    pub fn after_task<R: HookResult>(
        mut self,
        hook: impl Fn(TaskInfo<'_>, Outcome, Option<&Failure>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.after_task = Some(Box::new(move |task, outcome, failure| {
            hook(task, outcome, failure).into_result()
        }));
        self
    }

    /// Runs once, on the thread that completes termination, before any awaiter is released.
    pub fn on_terminated<R: HookResult>(
        mut self,
        hook: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.terminated = Some(Box::new(move || hook().into_result()));
        self
    }

    /// Is told of failures that nobody read, in place of stderr. It runs on any thread, and for as
    /// long as one of the pool's futures lives.
    pub fn on_error<R: HookResult>(
        mut self,
        handler: impl Fn(&Incident<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.hooks.error = Some(Box::new(move |incident| handler(incident).into_result()));
        self
    }

    /// Checks the settings and makes the pool. No thread starts until a task needs one.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        let numbered = || format!("pool-{}", POOLS.fetch_add(1, Ordering::Relaxed) + 1);
        let name = check_text("name", self.name.unwrap_or_else(numbered))?;
        let prefix = self.thread_name_prefix.unwrap_or_else(|| format!("{name}-thread-"));
        let prefix = check_text("thread_name_prefix", prefix)?;
        let stack_size = self.stack_size.unwrap_or(DEFAULT_STACK_SIZE);
        if !STACK_SIZES.contains(&stack_size) {
            return Err(ConfigError::new(
                "stack_size",
                stack_size,
                "it must be from 64 KiB to 1 GiB",
            ));
        }
        let parts = Parts {
            settings: self.settings,
            resizable: !self.fixed_size,
            hooks: Hooks { pool: name.into(), ..self.hooks },
            parking: self.parking,
            spawner: Spawner::new(prefix, stack_size, !self.inherits_signals),
            factory: self.factory,
        };
        Kernel::new(parts).map(ThreadPool::new)
    }
}

fn check_text(setting: &'static str, text: String) -> Result<String, ConfigError> {
    if text.contains('\0') {
        return Err(ConfigError::new(setting, format_args!("{text:?}"), "it must not contain NUL"));
    }
    Ok(text)
}
