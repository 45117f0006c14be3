//! The core's settings and statistics as Python values.

use std::time::Duration;

use corepool::{Config, Policy, Stats};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::names::name;

/// A dict of some of `$source`'s fields as they are, and of some other values.
macro_rules! fields {
    ($py:expr, $source:expr, [$($field:ident),*], $($name:ident = $value:expr,)*) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(name!($py, stringify!($field)), $source.$field)?;)*
        $(dict.set_item(name!($py, stringify!($name)), $value)?;)*
        Ok(dict)
    }};
}

/// The fields of `corepool.Config`. A `rejection` of `None` stands for a callback.
pub fn config_fields<'py>(py: Python<'py>, config: &Config) -> PyResult<Bound<'py, PyDict>> {
    let policy = config.rejection.policy();
    let block_timeout = if let Some(Policy::Block(limit)) = policy { limit } else { None };
    let seconds = |limit: Option<Duration>| limit.as_ref().map(Duration::as_secs_f64);
    fields! {
        py, config,
        [core_workers, max_workers, allow_core_timeout, max_timers, run_delayed_after_shutdown,
         continue_periodic_after_shutdown],
        keep_alive = config.keep_alive.as_secs_f64(),
        queue_capacity = config.queue_capacity.bound(),
        rejection = policy.map(Policy::name),
        block_timeout = seconds(block_timeout),
        growth = config.growth.name(),
        queue_timeout = seconds(config.queue_timeout),
        run_timeout = seconds(config.run_timeout),
    }
}

/// The fields of `corepool.Stats`.
pub fn stats_fields<'py>(py: Python<'py>, stats: &Stats) -> PyResult<Bound<'py, PyDict>> {
    fields! {
        py, stats,
        [paused, workers, active, largest, queued, scheduled, accepted, succeeded, failed,
         cancelled, timed_out, discarded, evicted, expired, handed_back, no_worker,
         rejected_saturated, rejected_shutdown, rejected_no_worker, caller_ran, periodic_runs,
         periodic_failures, missed_runs],
        state = stats.state.name(),
        queue_capacity = stats.queue_capacity.bound(),
        queue_wait = Histogram(stats.queue_wait.clone()),
        run_time = Histogram(stats.run_time.clone()),
        dropped = stats.dropped(),
        ended = stats.ended(),
        rejected = stats.rejected(),
    }
}

/// How durations were distributed. All are in seconds.
#[pyclass(frozen, eq, module = "corepool")]
#[derive(PartialEq)]
pub struct Histogram(corepool::Histogram);

#[pymethods]
impl Histogram {
    /// Each bucket's upper bound, with how many fell in it. The last bound is infinite.
    #[getter]
    fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = corepool::Histogram::BOUNDS.into_iter().map(|bound| bound.as_secs_f64());
        bounds.chain([f64::INFINITY]).zip(self.0.buckets).collect()
    }

    /// How many there were.
    #[getter]
    fn count(&self) -> u64 {
        self.0.count()
    }

    /// Their total.
    #[getter]
    fn sum(&self) -> f64 {
        self.0.sum.as_secs_f64()
    }

    /// The longest.
    #[getter]
    fn max(&self) -> f64 {
        self.0.max.as_secs_f64()
    }

    /// An estimate of the duration that this fraction of them did not exceed.
    fn quantile(&self, fraction: f64) -> PyResult<Option<f64>> {
        if !(0.0..=1.0).contains(&fraction) {
            let message = format!("invalid fraction {fraction}: it must be from 0 to 1");
            return Err(PyValueError::new_err(message));
        }
        Ok(self.0.quantile(fraction).map(|duration| duration.as_secs_f64()))
    }

    fn __repr__(&self) -> String {
        format!("Histogram(count={}, sum={}, max={})", self.count(), self.sum(), self.max())
    }
}
