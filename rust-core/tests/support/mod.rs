//! Latches, logs and a watchdog, shared by the test binaries.

#![allow(dead_code, reason = "each binary uses a part")]

pub mod resources;

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::{Duration, Instant};

use corepool::{Builder, Capacity, DropReason, Future, Outcome, TaskState, ThreadPool, WorkerBody};

/// How long a test waits for something that must happen. Only a failing test uses it up.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// A time that no test lives to see.
pub const HOUR: Duration = Duration::from_secs(3600);
pub const ZERO: Duration = Duration::ZERO;

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Ends the process if this thread neither exits nor calls this again soon, so that no test hangs.
pub fn arm_watchdog() {
    thread_local!(static LEASH: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    let (leash, released) = mpsc::channel();
    let test = thread::current();
    thread::spawn(move || {
        let mut progress = PROGRESS.load(Relaxed);
        while released.recv_timeout(2 * PATIENCE) == Err(RecvTimeoutError::Timeout) {
            if std::mem::replace(&mut progress, PROGRESS.load(Relaxed)) != progress {
                continue;
            }
            // Not `eprintln`, whose output the harness would hold back.
            let _ = writeln!(io::stderr(), "\n{} hangs", test.name().unwrap_or("a test"));
            std::process::exit(1);
        }
    });
    LEASH.set(Some(leash));
}

static PROGRESS: AtomicU64 = AtomicU64::new(0);

/// Tells the watchdog that a long test is still getting somewhere.
pub fn note_progress() {
    PROGRESS.fetch_add(1, Relaxed);
}

pub fn sized(core: usize, max: usize, capacity: impl Into<Capacity>) -> Builder {
    ThreadPool::builder().core_workers(core).max_workers(max).queue_capacity(capacity)
}

pub fn build(builder: Builder) -> ThreadPool {
    arm_watchdog();
    builder.build().unwrap()
}

pub fn fixed(workers: usize) -> ThreadPool {
    build(Builder::fixed(workers))
}

/// A pool, and what its error handler has been told.
pub fn reporting(builder: Builder) -> (ThreadPool, Log<String>) {
    let incidents = Log::new();
    let log = incidents.clone();
    (build(builder.on_error(move |incident| log.push(incident.to_string()))), incidents)
}

/// Shuts down, waits, and checks that every accepted task is accounted for.
#[track_caller]
pub fn finish(pool: &ThreadPool) {
    pool.shutdown();
    pool.await_termination(PATIENCE).unwrap();
    let stats = pool.stats();
    assert_eq!(stats.accepted, stats.ended(), "{stats:?}");
    assert_eq!((stats.workers, stats.active, stats.queued, stats.scheduled), (0, 0, 0, 0));
}

/// Polls for a state that has no event of its own.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "the condition never came true");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Panics without the noise of the panic hook.
pub fn boom() {
    std::panic::resume_unwind(Box::new("boom"))
}

pub fn here() -> ThreadId {
    thread::current().id()
}

pub fn dropped(reason: DropReason) -> TaskState {
    TaskState::Done(Outcome::Dropped(reason))
}

/// The outcome, once the task's body has left.
#[track_caller]
pub fn outcome<T: Send + 'static>(future: &Future<T>) -> Outcome {
    future.wait_left(PATIENCE).unwrap()
}

/// A list that many threads add to, and that a test can wait on.
pub struct Log<T>(Arc<(Mutex<Vec<T>>, Condvar)>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone + Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Gives nothing back, so that it can end a hook.
    pub fn push(&self, entry: T) {
        self.0.0.lock().unwrap().push(entry);
        self.0.1.notify_all();
    }

    /// A task or hook that adds `entry`.
    pub fn task(&self, entry: T) -> impl Fn() + Clone + Send + use<T> {
        let log = self.clone();
        move || log.push(entry.clone())
    }

    pub fn all(&self) -> Vec<T> {
        self.0.0.lock().unwrap().clone()
    }

    pub fn len(&self) -> usize {
        self.0.0.lock().unwrap().len()
    }

    /// Waits until there are at least `count` entries.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<T> {
        let (entries, grown) = &*self.0;
        let wait = grown.wait_timeout_while(entries.lock().unwrap(), PATIENCE, |e| e.len() < count);
        let entries = wait.unwrap().0.clone();
        assert!(entries.len() >= count, "only {} of {count} happened", entries.len());
        entries
    }
}

impl Log<String> {
    /// Checks that there is one entry for each of `parts`, in order, and that it contains that part.
    #[track_caller]
    pub fn assert_mentions(&self, parts: &[&str]) {
        let all = self.all();
        let matches = all.iter().zip(parts).all(|(entry, part)| entry.contains(part));
        assert!(matches && all.len() == parts.len(), "expected {parts:?}, got {all:?}");
    }
}

/// Holds tasks until it is opened or dropped, so that a failed assertion does not leave them stuck.
pub struct Gate {
    arrivals: Log<()>,
    opened: Log<()>,
}

impl Gate {
    pub fn new() -> Self {
        Self { arrivals: Log::new(), opened: Log::new() }
    }

    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let (arrivals, opened) = (self.arrivals.clone(), self.opened.clone());
        move || {
            arrivals.push(());
            opened.wait_for(1);
        }
    }

    /// A task that passes the gate and then does `rest`.
    pub fn then<T, F: FnOnce() -> T>(&self, rest: F) -> impl FnOnce() -> T + use<T, F> {
        let pass = self.task();
        move || {
            pass();
            rest()
        }
    }

    #[track_caller]
    pub fn wait_for(&self, arrivals: usize) {
        self.arrivals.wait_for(arrivals);
    }

    pub fn open(&self) {
        self.opened.push(());
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// Keeps this many workers busy.
#[track_caller]
pub fn occupy(pool: &ThreadPool, workers: usize) -> Gate {
    let gate = Gate::new();
    (0..workers).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.wait_for(workers);
    gate
}

/// A value that logs its own drop.
pub struct Tracked(Log<()>);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.push(());
    }
}

impl Log<()> {
    pub fn tracked(&self) -> Tracked {
        Tracked(self.clone())
    }

    /// A task that does nothing but capture a tracked value.
    pub fn holder(&self) -> impl Fn() + Send + use<> {
        let captured = self.tracked();
        move || _ = &captured
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Sees, through the park wrapper, when a thread blocks in a pool.
pub struct Parks(Log<ThreadId>);

impl Parks {
    pub fn pool(builder: Builder) -> (ThreadPool, Self) {
        let parked = Log::new();
        let log = parked.clone();
        let builder = builder.park_wrapper(move |park| {
            log.push(here());
            while !park.wait(None) {}
        });
        (build(builder), Self(parked))
    }

    /// Runs `call` on a new thread, and returns once that has blocked in the pool.
    #[track_caller]
    pub fn blocked<T: Send + 'static>(
        &self,
        pool: &ThreadPool,
        call: impl FnOnce(&ThreadPool) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let pool = pool.clone();
        let handle = thread::spawn(move || call(&pool));
        eventually(|| self.0.all().contains(&handle.thread().id()));
        handle
    }
}

pub fn start_thread(body: WorkerBody) -> io::Result<()> {
    thread::Builder::new().spawn(|| body.run()).map(drop)
}

/// A thread factory that can be told to refuse.
#[derive(Default)]
pub struct Supply(Arc<AtomicBool>);

impl Supply {
    pub fn pool(builder: Builder) -> (ThreadPool, Self) {
        let supply = Self::default();
        let refuses = supply.0.clone();
        let factory = move |body| match refuses.load(Ordering::SeqCst) {
            true => Err(io::Error::other("no threads today")),
            false => start_thread(body),
        };
        (build(builder.thread_factory(factory)), supply)
    }

    pub fn refuse(&self, refuses: bool) {
        self.0.store(refuses, Ordering::SeqCst);
    }
}
