//! One snapshot of what a pool is doing and has done.

use crate::kernel::State;
use crate::metrics::Histogram;
use crate::outcome::{DropReason, Outcome};
use crate::settings::Capacity;

/// A pool's gauges and counters, read together.
///
/// Counters never fall. While no task is in the act of starting or ending,
/// `accepted == ended() + active + queued + scheduled`, except that a task which was interrupted or
/// is run by its submitter or waiter is not one-to-one with an `active` worker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The pool's state.
    pub state: State,
    /// Whether it is paused.
    pub paused: bool,
    /// Live workers.
    pub workers: usize,
    /// Workers that have a task.
    pub active: usize,
    /// The most workers that there have been at once.
    pub largest: usize,
    /// Tasks that wait for a worker or for their key.
    pub queued: usize,
    /// The `queue_capacity` setting.
    pub queue_capacity: Capacity,
    /// Timers that are not yet due.
    pub scheduled: usize,

    /// Tasks that the pool took charge of, discarded ones included. A periodic task counts once.
    pub accepted: u64,
    /// Tasks whose body returned.
    pub succeeded: u64,
    /// Tasks whose body or before-task hook failed.
    pub failed: u64,
    /// Tasks that were cancelled.
    pub cancelled: u64,
    /// Tasks that ran past their `run_timeout`.
    pub timed_out: u64,
    /// Tasks dropped as [`DropReason::Discarded`].
    pub discarded: u64,
    /// Tasks dropped as [`DropReason::Evicted`].
    pub evicted: u64,
    /// Tasks dropped as [`DropReason::Expired`].
    pub expired: u64,
    /// Tasks dropped as [`DropReason::HandedBack`].
    pub handed_back: u64,
    /// Tasks dropped as [`DropReason::NoWorker`].
    pub no_worker: u64,

    /// Submissions refused for want of room, timers past `max_timers` included.
    pub rejected_saturated: u64,
    /// Submissions refused because the pool was shut down.
    pub rejected_shutdown: u64,
    /// Submissions refused because no thread could be started.
    pub rejected_no_worker: u64,

    /// Accepted tasks that their submitter ran. Each also counts under its outcome.
    pub caller_ran: u64,
    /// Runs of periodic tasks.
    pub periodic_runs: u64,
    /// Those of the `periodic_runs` that failed.
    pub periodic_failures: u64,
    /// Runs of fixed-rate tasks that fell due before the previous run had ended.
    pub missed_runs: u64,

    /// How long tasks waited between being accepted, or falling due, and starting.
    pub queue_wait: Histogram,
    /// How long their bodies ran.
    pub run_time: Histogram,
}

impl Stats {
    /// Tasks that the pool dropped, for any reason.
    pub fn dropped(&self) -> u64 {
        self.discarded + self.evicted + self.expired + self.handed_back + self.no_worker
    }

    /// Tasks that have an outcome.
    pub fn ended(&self) -> u64 {
        self.succeeded + self.failed + self.cancelled + self.timed_out + self.dropped()
    }

    /// Submissions that were refused, for any cause.
    pub fn rejected(&self) -> u64 {
        self.rejected_saturated + self.rejected_shutdown + self.rejected_no_worker
    }
}

/// The counters that are kept under the inbox lock. Workers keep their own.
#[derive(Clone, Default)]
pub(crate) struct Counters {
    pub(crate) accepted: u64,
    outcomes: [u64; Outcome::ALL.len()],
    /// By [`Cause`](crate::Cause).
    pub(crate) rejected: [u64; 3],
    pub(crate) caller_ran: u64,
    pub(crate) periodic_runs: u64,
    pub(crate) periodic_failures: u64,
    pub(crate) missed_runs: u64,
}

impl Counters {
    pub(crate) fn add(&mut self, outcome: Outcome, tasks: u64) {
        self.outcomes[outcome.index()] += tasks;
    }

    /// A snapshot of these counters, with the gauges of an empty pool.
    pub(crate) fn snapshot(&self, state: State, queue_capacity: Capacity) -> Stats {
        let ended = |outcome: Outcome| self.outcomes[outcome.index()];
        let dropped = |reason| ended(Outcome::Dropped(reason));
        let [rejected_saturated, rejected_shutdown, rejected_no_worker] = self.rejected;
        Stats {
            state,
            paused: false,
            workers: 0,
            active: 0,
            largest: 0,
            queued: 0,
            queue_capacity,
            scheduled: 0,
            accepted: self.accepted,
            succeeded: ended(Outcome::Succeeded),
            failed: ended(Outcome::Failed),
            cancelled: ended(Outcome::Cancelled),
            timed_out: ended(Outcome::TimedOut),
            discarded: dropped(DropReason::Discarded),
            evicted: dropped(DropReason::Evicted),
            expired: dropped(DropReason::Expired),
            handed_back: dropped(DropReason::HandedBack),
            no_worker: dropped(DropReason::NoWorker),
            rejected_saturated,
            rejected_shutdown,
            rejected_no_worker,
            caller_ran: self.caller_ran,
            periodic_runs: self.periodic_runs,
            periodic_failures: self.periodic_failures,
            missed_runs: self.missed_runs,
            queue_wait: Histogram::default(),
            run_time: Histogram::default(),
        }
    }
}
