//! What `corepool.sizing` calls.

use std::collections::BTreeMap;

use corepool_ops::sizing::{self, Load};
use pyo3::prelude::*;

use crate::errors::config_error;
use crate::settings::{count, length, typed};

type Size = BTreeMap<&'static str, usize>;

fn keywords(sizing::Size { core_workers, max_workers, queue_capacity }: sizing::Size) -> Size {
    [
        ("core_workers", core_workers),
        ("max_workers", max_workers),
        ("queue_capacity", queue_capacity),
    ]
    .into()
}

#[pyfunction]
pub fn cpus() -> usize {
    sizing::cpus()
}

#[pyfunction]
pub fn cpu_bound() -> Size {
    keywords(sizing::cpu_bound())
}

#[pyfunction]
pub fn io_bound() -> Size {
    keywords(sizing::io_bound())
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
    load.size().map(keywords).map_err(config_error)
}
