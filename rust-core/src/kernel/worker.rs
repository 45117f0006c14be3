//! A worker's life: take a task, run it, wait for the next, retire.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Phase;
use super::crew::Worker;
use super::scope::Scope;
use super::task::Task;
use super::{Kernel, Locked, State};
use crate::metrics::Stopwatch;
use crate::time::Moment;

/// A worker that keeps pace with a stream of submissions takes the inbox's cache line from the
/// submitter every few tasks. After a batch this small, it lets the next one build up.
const SMALL_BATCH: std::ops::Range<usize> = 1..128;
const BATCHING_PAUSE: Duration = Duration::from_micros(3);

struct Life<'a> {
    kernel: &'a Arc<Kernel>,
    worker: &'a Arc<Worker>,
    stopwatch: &'a Stopwatch,
    /// A reference for the idle stack, cloned ahead of time to keep it out of the locks.
    ticket: Option<Arc<Worker>>,
    /// How many tasks were left in the outbox after this worker last took one under both locks.
    batch: usize,
}

pub(super) fn work(kernel: &Arc<Kernel>, number: u64, first: Option<Task>) {
    let (worker, hooks) = (Arc::new(Worker::for_this_thread(number)), &kernel.hooks);
    Scope::enter(kernel, Some(&worker), |scope| {
        hooks.call("worker_start hook", &hooks.worker_start);
        let mut life =
            Life { kernel, worker: &worker, stopwatch: &scope.stopwatch, ticket: None, batch: 0 };
        let mut next = life.begin(first);
        while let Some(task) = next {
            task.run(scope);
            life.run_outbox(scope);
            next = life.refill_or_wait();
        }
        if kernel.is_inherited() {
            return; // A task forked, and this is the child.
        }
        hooks.call("worker_stop hook", &hooks.worker_stop);
        kernel.spawner.threads.retire(number);
        kernel.lock().note_exit();
    });
}

impl<'a> Life<'a> {
    fn begin(&mut self, first: Option<Task>) -> Option<Task> {
        let mut pool = self.kernel.lock();
        pool.crew.roster.push(self.worker.clone());
        match first {
            None => pool.crew.starting -= 1,
            Some(task) if pool.paused || task.is_dead() => pool.requeue_first_task(task),
            Some(task) => {
                if let Some(claim) = task.claim() {
                    claim.advance(Phase::Running);
                }
                return Some(task);
            }
        }
        self.find_task(pool)
    }

    /// Runs tasks for as long as the outbox lock is all that it takes.
    #[inline(never)]
    fn run_outbox(&self, scope: &Scope<'_>) {
        while !self.kernel.is_inherited() {
            let Some(task) = self.kernel.outbox.lock_in_stream().start_next() else { return };
            self.worker.lower_mark();
            task.run(scope);
        }
    }

    #[inline(never)]
    fn refill_or_wait(&mut self) -> Option<Task> {
        if self.kernel.is_inherited() {
            return None;
        }
        self.stopwatch.lap(&self.worker.meter, None);
        if SMALL_BATCH.contains(&self.batch) && self.kernel.outbox.lock().is_spent() {
            self.kernel.parking.stand_back(BATCHING_PAUSE);
        }
        self.find_task(self.kernel.lock())
    }

    /// Waits until there is a task to start. `None` means that the worker has retired.
    fn find_task(&mut self, mut pool: Locked<'a>) -> Option<Task> {
        self.worker.lower_mark();
        let mut idle_since = None;
        loop {
            let surplus = pool.crew.size > pool.config.max_workers;
            if !surplus
                && !pool.paused
                && let Some(task) = pool.queue().start_next()
            {
                pool.crew.note_taker(self.worker);
                self.batch = pool.queue().ready();
                return Some(task);
            }
            let patience = pool.patience();
            let idle_for = || idle_since.map_or(Duration::ZERO, |since| Moment::now().since(since));
            let has_timed_out = patience.is_some_and(|patience| idle_for() >= patience);
            if surplus
                || has_timed_out && pool.has_room_to_exit()
                || pool.state != State::Running && pool.is_drained()
            {
                let inbox = &mut *pool;
                inbox.crew.retire(self.worker, &mut inbox.counters, &mut inbox.timings);
                return None;
            }
            pool.crew.list(self.ticket.take().unwrap_or_else(|| self.worker.clone()));
            drop(pool);

            self.ticket = Some(self.worker.clone());
            let since = *idle_since.get_or_insert_with(Moment::now);
            let patience = patience.filter(|_| !has_timed_out);
            let deadline = patience.map_or(Moment::NEVER, |patience| since.plus(patience));
            // However the wait ends, the counts say what to do next.
            let _ = self.kernel.parking.await_token(self.worker.parker(), deadline);
            pool = self.kernel.lock();
            pool.crew.unlist(self.worker);
        }
    }
}

impl Locked<'_> {
    /// A thread outlives its slot, which a new one may take at once. With no limit on those that are
    /// leaving, a short `keep_alive` could pile them up.
    fn has_room_to_exit(&mut self) -> bool {
        let is_crowded = self.crew.leaving >= self.config.max_workers;
        self.crew.is_exit_crowded |= is_crowded;
        !is_crowded
    }

    fn note_exit(&mut self) {
        self.crew.leaving -= 1;
        // Waiting for half spares a call of everybody for each one that leaves.
        if self.crew.is_exit_crowded && self.crew.leaving <= self.config.max_workers / 2 {
            self.crew.is_exit_crowded = false;
            self.call_all();
        }
    }

    /// How long an idle worker may stay idle, if it may time out at all.
    fn patience(&mut self) -> Option<Duration> {
        let (config, counts) = (&self.config, self.counts());
        let spare = counts.workers > config.core_workers || config.allow_core_timeout;
        // What is accepted must not come to depend on a thread that the OS could refuse.
        let needed = counts.workers == 1 && !self.is_drained();
        let keep_alive = config.keep_alive;
        self.crew.on_call |= spare && needed;
        (spare && !needed).then_some(keep_alive)
    }
}
