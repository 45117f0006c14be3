//! Starting points for a pool's size.
//!
//! ```
//! use std::time::Duration;
//! use corepool_ops::sizing::Load;
//!
//! let size = Load::new(100.0, Duration::from_millis(100))
//!     .peak(1000.0, Duration::from_secs(1))
//!     .size()?;
//! assert_eq!((size.core_workers, size.queue_capacity, size.max_workers), (10, 200, 80));
//! let pool = corepool::ThreadPool::builder().settings(size.into()).build()?;
//! # Ok::<(), corepool::ConfigError>(())
//! ```

use std::time::Duration;

use corepool::{ConfigError, MAX_WORKERS, Settings};

const USUAL_CAPACITY: usize = 1024;
/// The queue holds this many seconds of the usual load.
const QUEUE_SECONDS: f64 = 2.0;

/// The three settings that size a pool. It converts to [`Settings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Size {
    pub core_workers: usize,
    pub max_workers: usize,
    pub queue_capacity: usize,
}

impl From<Size> for Settings {
    fn from(size: Size) -> Self {
        let workers = Self::new().core_workers(size.core_workers).max_workers(size.max_workers);
        workers.queue_capacity(size.queue_capacity)
    }
}

/// The CPUs that this process may use, by affinity and cgroup quota.
pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// For tasks that compute: a worker for each CPU, and one to spare.
pub fn cpu_bound() -> Size {
    let cpus = cpus();
    Size { core_workers: cpus, max_workers: cpus + 1, queue_capacity: USUAL_CAPACITY }
}

/// For tasks that mostly wait: two workers for each CPU, and three under load.
pub fn io_bound() -> Size {
    let cpus = cpus();
    Size { core_workers: 2 * cpus, max_workers: 3 * cpus, queue_capacity: USUAL_CAPACITY }
}

/// Rounds up to at least 1, but not for the last bits of a product such as 0.07 × 100.
pub(crate) fn whole(amount: f64) -> usize {
    ((amount * (1.0 - 1e-12)).ceil() as usize).max(1)
}

/// What a pool is expected to take. Rates are in tasks a second.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Load {
    rate: f64,
    task_time: Duration,
    peak_rate: f64,
    burst: Option<Duration>,
    downstream_limit: Option<usize>,
}

impl Load {
    /// The usual rate, and how long a task takes.
    pub fn new(rate: f64, task_time: Duration) -> Self {
        Self { rate, task_time, peak_rate: rate, burst: None, downstream_limit: None }
    }

    /// The highest rate, and how long it lasts. With no `burst` it is sustained.
    pub fn peak(self, peak_rate: f64, burst: impl Into<Option<Duration>>) -> Self {
        Self { peak_rate, burst: burst.into(), ..self }
    }

    /// The most tasks that can usefully run at once, such as a database's connections.
    pub fn downstream_limit(self, limit: usize) -> Self {
        Self { downstream_limit: Some(limit), ..self }
    }

    /// Core workers for the usual rate, a queue for two seconds of it, and a maximum for as much of
    /// the peak as the queue cannot absorb.
    pub fn size(self) -> Result<Size, ConfigError> {
        let Self { rate, task_time, peak_rate, burst, downstream_limit } = self;
        let require = |is_met: bool, setting, value: &dyn std::fmt::Debug, problem: &str| {
            is_met
                .then_some(())
                .ok_or_else(|| ConfigError::new(setting, format!("{value:?}"), problem))
        };
        let positive = "it must be finite and above zero";
        require(rate > 0.0 && rate.is_finite(), "rate", &rate, positive)?;
        require(!task_time.is_zero(), "task_time", &task_time, positive)?;
        let is_peak = peak_rate >= rate && peak_rate.is_finite();
        require(
            is_peak,
            "peak_rate",
            &peak_rate,
            "it must be finite, and at least the usual rate",
        )?;
        require(burst != Some(Duration::ZERO), "burst", &Duration::ZERO, positive)?;
        require(downstream_limit != Some(0), "downstream_limit", &0, positive)?;

        let queue_capacity = whole(rate * QUEUE_SECONDS);
        let absorbed = burst.map_or(0.0, |burst| queue_capacity as f64 / burst.as_secs_f64());
        let workers_for = |rate: f64| {
            whole(rate * task_time.as_secs_f64()).min(downstream_limit.unwrap_or(usize::MAX))
        };
        let core_workers = workers_for(rate);
        let max_workers = workers_for(peak_rate - absorbed).max(core_workers);
        let too_many = "it would take more workers than a pool can have";
        require(max_workers <= MAX_WORKERS, "peak_rate", &peak_rate, too_many)?;
        Ok(Size { core_workers, max_workers, queue_capacity })
    }
}
