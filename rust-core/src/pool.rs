//! The pool's handle: presets, lifecycle, settings and statistics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io};

use crate::builder::Builder;
use crate::error::{ConfigError, WaitError};
use crate::kernel::{Kernel, Scope, State, WorkerBody};
use crate::settings::{Config, Settings};
use crate::stats::Stats;
use crate::time::Moment;
use crate::unstarted::HandedBack;

/// A pool of worker threads. Clones are handles to the same pool.
///
/// Dropping the last handle shuts the pool down, waits for its tasks and joins its threads. It does
/// not wait on one of the pool's own workers, nor after a [`close`](Self::close) that timed out.
/// Timers that are not yet due are dropped and reported.
///
/// In a forked child an inherited pool refuses tasks, reads as terminated, and is safe to drop.
#[derive(Clone)]
pub struct ThreadPool {
    kernel: Arc<Kernel>,
    owner: Arc<Owner>,
}

/// Shared by the handles and by nothing else, so that it is dropped with the last of them.
struct Owner {
    kernel: Arc<Kernel>,
    waits: AtomicBool,
}

/// What came of [`ThreadPool::close`].
#[derive(Debug)]
#[must_use = "some tasks may not have run"]
pub struct Closed {
    /// Whether the pool had terminated when the call returned.
    pub terminated: bool,
    /// What had not started by the deadline.
    pub unstarted: HandedBack,
}

impl ThreadPool {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// See [`Builder::fixed`].
    pub fn fixed(workers: usize) -> Result<Self, ConfigError> {
        Builder::fixed(workers).build()
    }

    /// See [`Builder::scheduled`].
    pub fn scheduled(workers: usize) -> Result<Self, ConfigError> {
        Builder::scheduled(workers).build()
    }

    /// See [`Builder::single`].
    pub fn single() -> Self {
        Builder::single().build().expect("the preset is valid")
    }

    /// The same as [`single`](Self::single), since any pool can schedule.
    pub fn single_scheduled() -> Self {
        Self::single()
    }

    /// See [`Builder::cached`].
    pub fn cached() -> Self {
        Builder::cached().build().expect("the preset is valid")
    }

    pub(crate) fn new(kernel: Arc<Kernel>) -> Self {
        let owner = Arc::new(Owner { kernel: kernel.clone(), waits: AtomicBool::new(true) });
        Self { kernel, owner }
    }

    #[inline]
    pub(crate) fn kernel(&self) -> &Arc<Kernel> {
        &self.kernel
    }

    /// `None` in a forked child, which must take no lock of the pool's.
    fn live(&self) -> Option<&Arc<Kernel>> {
        (!self.is_inherited()).then_some(&self.kernel)
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.kernel.hooks.pool
    }

    /// Whether the pool belongs to the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.kernel.is_inherited()
    }

    /// The settings in force.
    pub fn config(&self) -> Config {
        self.kernel.config()
    }

    /// Changes any number of settings in one step, or none if the result would be invalid.
    ///
    /// A backlog gets at once the workers that the new settings allow. Surplus workers leave when
    /// they are between tasks. No task is interrupted or evicted.
    pub fn reconfigure(&self, changes: Settings) -> Result<(), ConfigError> {
        self.kernel.reconfigure(&changes, None)
    }

    /// Replaces the [thread factory](Builder::thread_factory), from the next worker on.
    pub fn set_thread_factory(
        &self,
        factory: impl Fn(WorkerBody) -> io::Result<()> + Send + Sync + 'static,
    ) {
        if let Some(kernel) = self.live() {
            kernel.set_thread_factory(Arc::new(factory));
        }
    }

    /// A snapshot of the gauges and counters.
    pub fn stats(&self) -> Stats {
        self.kernel.settled_stats()
    }

    /// Starts an idle worker if there are fewer than `core_workers`, and says whether it did.
    pub fn prestart_core_worker(&self) -> io::Result<bool> {
        self.live().ok_or_else(|| io::Error::other(WaitError::Forked))?.prestart()
    }

    /// Starts idle workers up to `core_workers`, and says how many.
    pub fn prestart_all_core_workers(&self) -> io::Result<usize> {
        // Bounded, since workers that time out at once would keep making room for more.
        let (most, mut started) = (self.config().core_workers, 0);
        while started < most && self.prestart_core_worker()? {
            started += 1;
        }
        Ok(started)
    }

    /// Starts no more tasks until [`resume`](Self::resume) or shutdown. Running ones carry on, and new
    /// ones are queued up to the capacity.
    pub fn pause(&self) {
        if let Some(kernel) = self.live() {
            kernel.pause();
        }
    }

    /// Ends a pause.
    pub fn resume(&self) {
        if let Some(kernel) = self.live() {
            kernel.lock().resume();
        }
    }

    /// Cancels every task that is waiting for a worker, a key or its time, and says how many.
    pub fn cancel_waiting(&self) -> usize {
        self.live().map_or(0, Kernel::cancel_waiting)
    }

    /// Waits until no task is queued or running. Timers that are not yet due do not count.
    /// Zero only checks, and `None` has no limit.
    pub fn wait_idle(&self, timeout: impl Into<Option<Duration>>) -> Result<(), WaitError> {
        self.kernel.wait_idle(Moment::after(timeout.into()))
    }

    /// Refuses new tasks, and lets the accepted ones finish. Does not wait.
    pub fn shutdown(&self) {
        if let Some(kernel) = self.live() {
            kernel.shutdown();
        }
    }

    /// Refuses new tasks, interrupts the running ones, and hands back those that have no worker.
    /// Their futures fail at once. Does not wait.
    pub fn shutdown_now(&self) -> HandedBack {
        HandedBack::new(&self.kernel, self.live().map(Kernel::shutdown_now).unwrap_or_default())
    }

    /// Waits until the pool has terminated and its threads are joined. Does not start a shutdown.
    /// Zero only checks, and `None` has no limit.
    pub fn await_termination(&self, timeout: impl Into<Option<Duration>>) -> Result<(), WaitError> {
        self.kernel.await_termination(Moment::after(timeout.into()))
    }

    /// Shuts down and waits. If `timeout` runs out, calls [`shutdown_now`](Self::shutdown_now) and
    /// returns. If no worker has a task then, they get up to 100 ms more to leave.
    /// On an error the pool is still shutting down gracefully, and has lost nothing.
    pub fn close(&self, timeout: impl Into<Option<Duration>>) -> Result<Closed, WaitError> {
        const TIME_TO_LEAVE: Duration = Duration::from_millis(100);
        let deadline = Moment::after(timeout.into());
        self.shutdown();
        let unstarted = match self.kernel.await_termination(deadline) {
            Ok(()) => HandedBack::new(&self.kernel, Vec::new()),
            Err(WaitError::TimedOut) => {
                self.owner.waits.store(false, Ordering::Relaxed);
                let unstarted = self.shutdown_now();
                if self.stats().active == 0 && Scope::depth_in(&self.kernel) == 0 {
                    let _ = self.await_termination(TIME_TO_LEAVE);
                }
                unstarted
            }
            Err(error) => return Err(error),
        };
        Ok(Closed { terminated: self.is_terminated(), unstarted })
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        self.kernel.state()
    }

    /// Whether it takes no more tasks.
    pub fn is_shutdown(&self) -> bool {
        self.state() != State::Running
    }

    /// Whether it is shut down, but has yet to terminate.
    pub fn is_terminating(&self) -> bool {
        !matches!(self.state(), State::Running | State::Terminated)
    }

    /// Whether it has terminated.
    pub fn is_terminated(&self) -> bool {
        self.state() == State::Terminated
    }

    pub(crate) fn release(&self) {
        self.owner.release();
    }

    pub(crate) fn abandon(&self) {
        self.owner.waits.store(false, Ordering::Relaxed);
        if let Some(kernel) = self.live() {
            kernel.shutdown_without_timers();
        }
    }
}

impl Owner {
    fn release(&self) {
        let kernel = &self.kernel;
        if kernel.is_inherited() {
            // Its state may have been caught mid-change, and its threads are not ours to detach.
            return std::mem::forget(kernel.clone());
        }
        kernel.shutdown_without_timers();
        let waits =
            self.waits.swap(false, Ordering::Relaxed) || kernel.state() == State::Terminated;
        if waits && Scope::depth_in(kernel) == 0 {
            let _ = kernel.await_termination(Moment::NEVER);
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.release();
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("ThreadPool");
        out.field("name", &self.name()).field("state", &self.state()).finish_non_exhaustive()
    }
}
