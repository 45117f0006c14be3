//! Starting a worker's thread, and undoing its reservation if there is none to be had.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, io, mem, thread};

use super::claim::Phase;
use super::task::Task;
use super::{Kernel, Locked, State, worker};
use crate::error::Failure;
use crate::os::SignalsBlocked;
use crate::outcome::{DropReason, Outcome};
use crate::sync::Lock;
use crate::threads::Threads;

pub(crate) type ThreadFactory = Arc<dyn Fn(WorkerBody) -> io::Result<()> + Send + Sync>;

/// How a pool's threads are named and set up.
pub(crate) struct Spawner {
    prefix: String,
    stack_size: usize,
    block_signals: bool,
    last_number: AtomicU64,
    pub(crate) threads: Threads,
}

impl Spawner {
    pub(crate) fn new(prefix: String, stack_size: usize, block_signals: bool) -> Self {
        let (last_number, threads) = Default::default();
        Self { prefix, stack_size, block_signals, last_number, threads }
    }

    pub(crate) fn worker_name(&self, number: u64) -> String {
        format!("{}{number}", self.prefix)
    }

    fn thread(&self, name: String) -> thread::Builder {
        thread::Builder::new().name(name).stack_size(self.stack_size)
    }

    /// Starts a thread that serves the pool but is no worker.
    pub(crate) fn start_service(
        &self,
        role: &str,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let _signals = self.block_signals.then(SignalsBlocked::new);
        self.threads.spawn(None, self.thread(format!("{}{role}", self.prefix)), body)
    }
}

/// A worker, waiting for a thread. The [thread factory](crate::Builder::thread_factory) calls
/// [`run`](Self::run) on a new one. Dropping it unrun counts as failing to start the thread.
pub struct WorkerBody(Arc<Launch>);

struct Launch {
    kernel: Arc<Kernel>,
    number: u64,
    slot: Lock<Slot>,
}

struct Slot {
    stage: Stage,
    first: Option<Task>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The factory has not returned, and the thread has not started.
    Pending,
    /// The factory returned success. The first task is accepted.
    Promised,
    Started,
    /// The thread will not be used.
    Failed,
}

impl WorkerBody {
    /// Counts the pool's attempts to start a worker, from 1.
    pub fn number(&self) -> u64 {
        self.0.number
    }

    /// The pool's `thread_name_prefix`, followed by the number.
    pub fn name(&self) -> String {
        self.0.kernel.spawner.worker_name(self.0.number)
    }

    /// The pool's `stack_size`.
    pub fn stack_size(&self) -> usize {
        self.0.kernel.spawner.stack_size
    }

    /// Works until the worker retires. Returns at once if the factory has already reported failure.
    pub fn run(self) {
        let Launch { kernel, number, slot } = &*self.0;
        if kernel.is_inherited() {
            return;
        }
        let mut slot = slot.lock();
        match slot.stage {
            Stage::Failed => return kernel.spawner.threads.retire(*number),
            Stage::Pending => kernel.confirm_worker(slot.first.as_ref()),
            Stage::Promised | Stage::Started => {}
        }
        slot.stage = Stage::Started;
        let first = slot.first.take();
        drop(slot);
        worker::work(kernel, *number, first);
    }
}

impl Drop for WorkerBody {
    fn drop(&mut self) {
        let Launch { kernel, slot, .. } = &*self.0;
        if kernel.is_inherited() {
            return;
        }
        let mut slot = slot.lock();
        // While it is pending the spawner is still there, to undo the reservation itself.
        if slot.stage == Stage::Started
            || mem::replace(&mut slot.stage, Stage::Failed) != Stage::Promised
        {
            return;
        }
        let first = slot.first.take();
        drop(slot);
        let mut pool = kernel.lock();
        let had_task = first.is_some();
        if let Some(task) = first {
            pool.requeue_first_task(task);
        }
        pool.give_up_slot(had_task);
    }
}

impl fmt::Debug for WorkerBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerBody").field(&self.name()).finish()
    }
}

impl Kernel {
    /// Starts a thread for a slot that the caller has reserved. On failure the slot is given up,
    /// and the first task, not having been accepted, comes back.
    pub(super) fn start_worker(
        self: &Arc<Self>,
        first: Option<Task>,
    ) -> Result<(), (io::Error, Option<Task>)> {
        let number = self.spawner.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        let slot = Lock::new(Slot { stage: Stage::Pending, first });
        let launch = Arc::new(Launch { kernel: self.clone(), number, slot });
        let result = self.call_factory(WorkerBody(launch.clone()));

        let mut slot = launch.slot.lock();
        let error = match (slot.stage, result) {
            (Stage::Started, result) => {
                drop(slot);
                drop(result); // The factory's error is user code's to drop.
                return Ok(());
            }
            (Stage::Pending, Ok(())) => {
                self.confirm_worker(slot.first.as_ref());
                slot.stage = Stage::Promised;
                return Ok(());
            }
            (_, Ok(())) => {
                io::Error::other("the thread factory dropped the worker without running it")
            }
            (_, Err(error)) => error,
        };
        slot.stage = Stage::Failed;
        let first = slot.first.take();
        drop(slot);
        let mut pool = self.lock();
        pool.crew.unconfirmed -= 1;
        pool.give_up_slot(first.is_some());
        Err((error, first))
    }

    fn call_factory(self: &Arc<Self>, body: WorkerBody) -> io::Result<()> {
        let spawner = &self.spawner;
        let factory = self.inbox().factory.clone();
        let _signals = spawner.block_signals.then(SignalsBlocked::new);
        match factory {
            Some(factory) => Failure::catch(move || Ok(factory(body)))
                .unwrap_or_else(|f| Err(io::Error::other(f))),
            None => {
                let (number, thread) = (body.number(), spawner.thread(body.name()));
                spawner.threads.spawn(Some(number), thread, || body.run())
            }
        }
    }

    fn confirm_worker(&self, first: Option<&Task>) {
        let mut inbox = self.inbox();
        inbox.crew.confirm();
        if let Some(task) = first {
            inbox.accept(task);
            if let Some(claim) = task.claim() {
                claim.advance(Phase::Assigned);
            }
        }
    }

    pub(crate) fn set_thread_factory(&self, factory: ThreadFactory) {
        let _previous = self.inbox().factory.replace(factory);
    }

    /// Starts an idle worker if there are fewer than `core_workers`, and says whether it did.
    pub(crate) fn prestart(self: &Arc<Self>) -> io::Result<bool> {
        let pool = self.lock();
        let wanted = pool.state == State::Running && pool.crew.size < pool.config.core_workers;
        if wanted { pool.start_idle_worker().map(|()| true) } else { Ok(false) }
    }
}

impl Locked<'_> {
    /// Unlocks, and starts a worker that has no first task.
    pub(crate) fn start_idle_worker(mut self) -> io::Result<()> {
        let kernel = self.kernel();
        self.crew.reserve(false);
        drop(self);
        kernel.start_worker(None).map_err(|(error, _)| error)
    }

    /// Starts a worker for each task that has none to claim, up to `limit` workers in all.
    pub(crate) fn grow_to(&mut self, limit: usize) {
        if self.paused {
            return;
        }
        for _ in 0..self.counts().backlog().min(limit.saturating_sub(self.crew.size)) {
            self.crew.reserve(false);
            // A failure is dealt with where the slot is given up.
            self.later(|kernel| drop(kernel.start_worker(None)));
        }
    }

    /// Starts the workers that the backlog would have got, had it come through admission just now.
    pub(crate) fn grow(&mut self) {
        self.grow_to(self.config.unforced_workers());
    }

    /// Sends a first task, which cannot start where it is, to the front of the queue.
    pub(super) fn requeue_first_task(&mut self, task: Task) {
        if task.is_dead() {
            return self.litter(task);
        }
        if let Some(claim) = task.claim() {
            claim.advance(Phase::Queued);
        }
        self.queue().push_claimed(task);
    }

    fn give_up_slot(&mut self, had_task: bool) {
        self.crew.size -= 1;
        self.crew.starting -= usize::from(!had_task);
        if self.crew.size > 0 || self.paused {
            return;
        }
        // Tasks may have queued behind the slot. They get one start of their own.
        if had_task {
            self.grow_to(1);
        } else {
            let stranded = self.take_waiting(true);
            self.end_taken(stranded, Outcome::Dropped(DropReason::NoWorker));
        }
    }
}
