//! Loom models of the kernel's protocol, on the real code: `make test-loom`.
//!
//! A lost task or wake-up leaves a thread blocked, which loom reports as a deadlock. Time is virtual:
//! a timed wait runs out at once, so each model also sees the time-out race with everything else.
//! The two queue locks are loom's mutex here, and nothing spins.
//!
//! Each of these faults, put into the core on purpose, makes a model fail:
//!
//! | Protocol | Fault |
//! |---|---|
//! | Waking | a submit calls nobody; a called worker does not call the next; `unpark` skips its lock |
//! | Retiring | a worker that timed out does not look again; one that is leaving counts as surplus |
//! | Spawning | no finishing mark; a rollback forgets the queue, or undoes a started worker; no growth |
//! | Shutdown | the fast path stays open; idle workers, blocked submitters or sleepers are not told |
//! | Cancelling | the phase is read before the lock; closing a running task is not atomic |
//! | Futures | a new watcher does not look again; settling is relaxed; a reader looks before it leaves |
//! | Room, idleness | workers pop past a blocked submitter; a reservation ends unannounced; a mark reads as idle |
//! | Keys, nesting | a busy key is ignored; a cancelled holder keeps it; nested waiters are not roused |
//! | Timers | a new one wakes nobody; draining ignores them; re-arming ignores shutdown |
//! | Deadlines | expiry ignores that the task has started |

#![cfg(loom)]

mod kernel;
mod layers;

use std::ops::Deref;
use std::sync::Arc;
// Loom does not see these, so counting with them adds no ordering that could hide a race.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::*;
use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};
use loom::thread::JoinHandle;

const ZERO: Duration = Duration::ZERO;
const SECOND: Duration = Duration::from_secs(1);
const BLOCK: Policy = Policy::Block(None);

fn model(check: impl Fn() + Send + Sync + 'static) {
    model_up_to(2, check);
}

/// Checks every schedule with up to so many preemptions, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model_up_to(preemptions: usize, check: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(check);
}

fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

/// Runs `call` on another thread.
fn beside<T: Send + 'static>(
    pool: &ThreadPool,
    call: impl FnOnce(&ThreadPool) -> T + Send + 'static,
) -> JoinHandle<T> {
    let pool = pool.clone();
    spawn(move || call(&pool))
}

fn sized(core: usize, max: usize, capacity: usize) -> Builder {
    let builder = ThreadPool::builder().core_workers(core).max_workers(max);
    builder.queue_capacity(capacity).keep_alive(ZERO).block_signals(false)
}

/// A pool whose drop ends the search, so that only the models of shutdown pay for its schedules.
struct Pool(ThreadPool);

impl Deref for Pool {
    type Target = ThreadPool;

    fn deref(&self) -> &ThreadPool {
        &self.0
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            loom::stop_exploring();
        }
    }
}

fn build(builder: Builder) -> Pool {
    Pool(builder.build().unwrap())
}

/// A pool whose core workers are on their way to park.
fn started(builder: Builder) -> Pool {
    let pool = build(builder);
    pool.prestart_all_core_workers().unwrap();
    pool
}

fn finish(pool: &ThreadPool) -> Stats {
    pool.shutdown();
    pool.await_termination(None).unwrap();
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.workers, stats.queued), (stats.ended(), 0, 0));
    stats
}

#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let count = self.clone();
        move || _ = count.0.fetch_add(1, Relaxed)
    }

    /// A value that counts its drop.
    fn tracked(&self) -> Tracked {
        Tracked(self.clone())
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

struct Tracked(Count);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.task()();
    }
}

/// Makes a call that returns once it has been made `parties` times.
fn barrier(parties: usize) -> impl Fn() + Clone + Send {
    let shared = Arc::new((Mutex::new(0), Condvar::new()));
    move || {
        let mut arrived = shared.0.lock().unwrap();
        *arrived += 1;
        shared.1.notify_all();
        while *arrived < parties {
            arrived = shared.1.wait(arrived).unwrap();
        }
    }
}

/// Memory for which loom checks that each access happens before the next.
#[derive(Clone, Default)]
struct Unguarded(Arc<UnsafeCell<usize>>);

// SAFETY: loom runs one thread at a time, and fails the model on an unordered access.
unsafe impl Send for Unguarded {}

impl Unguarded {
    fn increment(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { value.replace(*value + 1) })
    }

    fn task(&self) -> impl Fn() -> usize + Send + use<> {
        let cell = self.clone();
        move || cell.increment()
    }
}
