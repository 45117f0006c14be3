//! The statistics snapshot, and the tasks that are running.

use std::ffi::{c_char, c_void};

use corepool::{Histogram, Stats};

use crate::boundary::{Versioned, c_pointer, c_string, required, status, value};
use crate::config::capacity_number;
use crate::lifecycle::corepool_state;
use crate::pool::corepool_pool;
use crate::status::{Error, corepool_status};
use crate::tsan;
use crate::values::{FOREVER, duration, nanos};

/// How many buckets a histogram has.
pub const COREPOOL_BUCKETS: usize = 26;

/// A distribution of durations. At very high rates it is estimated from a sample of the tasks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_histogram {
    /// How many there are.
    pub count: u64,
    /// Their total.
    pub sum: i64,
    /// The longest.
    pub max: i64,
    /// How many fell at or below each corepool_bucket_bound(), and above the one before.
    pub buckets: [u64; COREPOOL_BUCKETS],
}

impl From<&Histogram> for corepool_histogram {
    fn from(histogram: &Histogram) -> Self {
        let (sum, max) = (nanos(histogram.sum), nanos(histogram.max));
        Self { count: histogram.count(), sum, max, buckets: histogram.buckets }
    }
}

/// A pool's gauges and counters, read together. Counters never fall. In a pool at rest, `accepted` is
/// the sum of the outcomes (`succeeded` to `no_worker`), `active`, `queued` and `scheduled`.
/// The struct only ever grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_stats {
    /// The pool's state.
    pub state: corepool_state,
    /// 1 if it is paused.
    pub paused: i32,
    /// The `queue_capacity` setting.
    pub queue_capacity: i64,
    /// Live workers.
    pub workers: u64,
    /// Workers that have a task.
    pub active: u64,
    /// The most workers that there have been at once.
    pub largest: u64,
    /// Tasks that wait for a worker or for their key.
    pub queued: u64,
    /// Timers that are not yet due.
    pub scheduled: u64,
    /// Tasks that the pool took charge of, and discarded ones. A periodic task counts once.
    pub accepted: u64,
    /// Tasks that ended as COREPOOL_OK.
    pub succeeded: u64,
    /// As COREPOOL_TASK_FAILED.
    pub failed: u64,
    /// As COREPOOL_CANCELLED.
    pub cancelled: u64,
    /// As COREPOOL_RUN_TIMEOUT.
    pub timed_out: u64,
    /// As COREPOOL_DISCARDED.
    pub discarded: u64,
    /// As COREPOOL_EVICTED.
    pub evicted: u64,
    /// As COREPOOL_EXPIRED.
    pub expired: u64,
    /// As COREPOOL_HANDED_BACK.
    pub handed_back: u64,
    /// As COREPOOL_NO_WORKER.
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
    pub queue_wait: corepool_histogram,
    /// How long their bodies ran.
    pub run_time: corepool_histogram,
}

/// A task that a worker is in. The library owns the struct.
#[repr(C)]
pub struct corepool_running_task {
    /// Its name, or NULL.
    pub name: *const c_char,
    /// The worker's name.
    pub worker: *const c_char,
    /// The worker's pthread_t.
    pub thread: u64,
    /// How long ago it started, to a few milliseconds.
    pub age: i64,
}

/// Borrows `task` for the call.
pub type corepool_visit_fn =
    Option<extern "C" fn(context: *mut c_void, task: *const corepool_running_task)>;

// SAFETY: the 32-bit fields come in pairs, as the layout test checks.
unsafe impl Versioned for corepool_stats {
    const SIZE_NAME: &str = "stats size";
}

impl From<Stats> for corepool_stats {
    fn from(stats: Stats) -> Self {
        macro_rules! with_counts {
            ($($count:ident)*) => {
                Self {
                    state: stats.state.into(),
                    paused: stats.paused.into(),
                    queue_capacity: capacity_number(stats.queue_capacity),
                    queue_wait: (&stats.queue_wait).into(),
                    run_time: (&stats.run_time).into(),
                    $($count: stats.$count as u64,)*
                }
            };
        }
        with_counts!(
            workers active largest queued scheduled accepted succeeded failed cancelled timed_out
            discarded evicted expired handed_back no_worker rejected_saturated rejected_shutdown
            rejected_no_worker caller_ran periodic_runs periodic_failures missed_runs
        )
    }
}

/// Fills `stats` with a snapshot. Pass `sizeof *stats`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_get_stats(
    pool: Option<&corepool_pool>,
    stats: *mut corepool_stats,
    size: usize,
) -> corepool_status {
    status(|| {
        let snapshot = corepool_stats::from(corepool_pool::live(pool)?.stats());
        tsan::observe();
        // SAFETY: the caller gives the struct's true size.
        unsafe { snapshot.write_to("stats", stats, size) }
    })
}

/// A bucket's upper bound: 1, 2.5 and 5 times each power of ten, from 1 us to 100 s, and then
/// COREPOOL_FOREVER.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_bucket_bound(bucket: usize) -> i64 {
    Histogram::BOUNDS.get(bucket).copied().map_or(FOREVER, nanos)
}

/// An estimate of the duration that `fraction` (0 to 1) of them did not exceed, or 0 if there are
/// none.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_quantile(histogram: Option<&corepool_histogram>, fraction: f64) -> i64 {
    value(|| {
        let (given, mut histogram) = (required("histogram", histogram)?, Histogram::default());
        if !(0.0..=1.0).contains(&fraction) {
            return Err(Error::invalid("fraction", fraction, "it must be from 0 to 1"));
        }
        (histogram.buckets, histogram.max) = (given.buckets, duration("max", given.max)?);
        Ok(histogram.quantile(fraction).map_or(0, nanos))
    })
}

/// Takes a snapshot of the tasks that workers are in, and calls `visit` on this thread for each,
/// oldest first.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_running_tasks(
    pool: Option<&corepool_pool>,
    visit: corepool_visit_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        let visit = required("visit", visit)?;
        for task in corepool_pool::live(pool)?.running_tasks() {
            let (name, worker) = (task.name.as_deref().map(c_string), c_string(&task.worker));
            let (name, worker, age) = (c_pointer(&name), worker.as_ptr(), nanos(task.age));
            let view = corepool_running_task { name, worker, thread: task.thread, age };
            tsan::callback(|| visit(context, &view));
        }
        Ok(())
    })
}
