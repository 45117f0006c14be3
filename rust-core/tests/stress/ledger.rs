//! A task that keeps its own books, to set against the pool's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use corepool::host::{Port, Work};
use corepool::{DropReason, Failure, Outcome, Stats, TaskOptions, ThreadPool};

use crate::support::{Log, boom};

pub const KEYS: usize = 32;

pub struct Ledger {
    pub created: AtomicU64,
    dropped: AtomicU64,
    /// Tasks of `invoke` calls, which may be cancelled without ever being counted.
    pub invoked: AtomicU64,
    released: [AtomicU64; 9],
    /// For each key, twice the turn of the last task to start, plus one while that is running.
    keys: [AtomicU64; KEYS],
    /// The pool catches panics, so what goes wrong on its threads is noted here.
    pub faults: Log<String>,
}

fn counts(stats: &Stats) -> [(Outcome, u64); 9] {
    use {DropReason::*, Outcome::*};
    [
        (Succeeded, stats.succeeded),
        (Failed, stats.failed),
        (Cancelled, stats.cancelled),
        (TimedOut, stats.timed_out),
        (Dropped(Discarded), stats.discarded),
        (Dropped(Evicted), stats.evicted),
        (Dropped(Expired), stats.expired),
        (Dropped(HandedBack), stats.handed_back),
        (Dropped(NoWorker), stats.no_worker),
    ]
}

impl Ledger {
    pub fn new() -> Arc<Self> {
        let (created, dropped, invoked, released, keys) = Default::default();
        Arc::new(Self { created, dropped, invoked, released, keys, faults: Log::new() })
    }

    pub fn probe(self: &Arc<Self>, act: Act) -> Probe {
        self.created.fetch_add(1, Relaxed);
        Probe { ledger: self.clone(), act, runs: 0 }
    }

    fn releases(&self, outcome: Outcome) -> &AtomicU64 {
        &self.released[match outcome {
            Outcome::Succeeded => 0,
            Outcome::Failed => 1,
            Outcome::Cancelled => 2,
            Outcome::TimedOut => 3,
            Outcome::Dropped(reason) => 4 + reason as usize,
        }]
    }

    /// Checks the books against those of a pool that has terminated.
    pub fn audit(&self, stats: &Stats) {
        assert_eq!(self.faults.all(), [""; 0]);
        assert_eq!(self.created.load(Relaxed), self.dropped.load(Relaxed), "each is dropped once");
        for (outcome, counted) in counts(stats) {
            let slack = if outcome == Outcome::Cancelled { self.invoked.load(Relaxed) } else { 0 };
            let seen = self.releases(outcome).load(Relaxed);
            assert!((counted..=counted + slack).contains(&seen), "{seen} {outcome:?}: {stats:?}");
        }
    }
}

/// What a task does when it runs.
pub enum Act {
    Nothing,
    Panic,
    Sleep(u16),
    Repeat,
    /// Submits another task, and waits for it.
    Nest(Box<ThreadPool>),
    Keyed {
        key: u8,
        turn: u32,
    },
}

pub struct Probe {
    ledger: Arc<Ledger>,
    act: Act,
    runs: u32,
}

impl Work for Probe {
    type Output = ();

    fn run(&mut self) -> Result<(), Failure> {
        self.runs += 1;
        match &self.act {
            Act::Nothing | Act::Repeat => {}
            Act::Panic => boom(),
            &Act::Sleep(micros) => _ = corepool::sleep(Duration::from_micros(micros.into())),
            Act::Nest(pool) => {
                let child =
                    Port::new(pool, TaskOptions::NONE).submit(self.ledger.probe(Act::Nothing));
                drop(child.map(|future| future.get()));
            }
            &Act::Keyed { key, turn } => {
                let (state, mine) = (&self.ledger.keys[usize::from(key)], 2 * u64::from(turn));
                let last = state.swap(mine + 1, Relaxed);
                std::thread::yield_now();
                if last % 2 == 1 || last >= mine || state.swap(mine, Relaxed) != mine + 1 {
                    self.ledger.faults.push(format!("turn {turn} of key {key} was out of order"));
                }
            }
        }
        Ok(())
    }

    fn release(self, outcome: Outcome) {
        self.ledger.releases(outcome).fetch_add(1, Relaxed);
        let fits = match outcome {
            _ if matches!(self.act, Act::Repeat) => outcome != Outcome::Succeeded,
            Outcome::Succeeded | Outcome::Failed | Outcome::TimedOut => self.runs == 1,
            Outcome::Cancelled => self.runs <= 1,
            Outcome::Dropped(_) => self.runs == 0,
        };
        if !fits {
            self.ledger.faults.push(format!("{outcome:?} after {} runs", self.runs));
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.ledger.dropped.fetch_add(1, Relaxed);
    }
}
