//! What `corepool.sizing` calls.

use corepool_ops::sizing::{self, Load};
use pyo3::prelude::*;

use crate::errors::config_error;
use crate::settings::{count, length, typed};

#[derive(IntoPyObject)]
pub struct Size {
    core_workers: usize,
    max_workers: usize,
    queue_capacity: usize,
}

impl From<sizing::Size> for Size {
    fn from(sizing::Size { core_workers, max_workers, queue_capacity }: sizing::Size) -> Self {
        Self { core_workers, max_workers, queue_capacity }
    }
}

#[pyfunction]
pub fn cpus() -> usize {
    sizing::cpus()
}

#[pyfunction]
pub fn cpu_bound() -> Size {
    sizing::cpu_bound().into()
}

#[pyfunction]
pub fn io_bound() -> Size {
    sizing::io_bound().into()
}

#[pyfunction]
pub fn size_for_load(
    rate: &Bound<'_, PyAny>,
    task_time: &Bound<'_, PyAny>,
    peak_rate: Option<&Bound<'_, PyAny>>,
    burst: Option<&Bound<'_, PyAny>>,
    downstream_limit: Option<&Bound<'_, PyAny>>,
) -> PyResult<Size> {
    let mut load = Load::new(typed("rate", rate, "a number")?, length("task_time", task_time)?);
    let burst = burst.map(|burst| length("burst", burst)).transpose()?;
    load = load.peak(typed("peak_rate", peak_rate.unwrap_or(rate), "a number")?, burst);
    if let Some(limit) = downstream_limit {
        load = load.downstream_limit(count("downstream_limit", limit)?);
    }
    load.size().map(Size::from).map_err(config_error)
}
