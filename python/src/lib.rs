//! `corepool._native`: the core, translated for CPython.
//!
//! What runs once a task is here. What runs once a pool or a worker is in the `corepool` package.

mod allocation;
mod call;
mod completions;
mod crew;
mod errors;
mod finalization;
mod future;
mod glue;
mod guarded;
mod interpreter;
mod names;
mod observers;
#[cfg(feature = "ops")]
mod ops;
mod pool;
mod route;
mod settings;
mod snapshots;
mod task;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        completions::{Completions, partition, wait_for_all},
        crew::WorkerBody,
        future::result_or_cancel,
        interpreter::{adopt_main_thread, begin_exit, interrupted, is_exiting, sleep_in_task},
        pool::Pool,
        route::{Port, Route},
        settings::seconds,
        snapshots::Histogram,
    };

    #[cfg(feature = "ops")]
    #[pymodule_export]
    use crate::ops::{Source, Supervisor, Webhook, cpu_bound, cpus, io_bound, size_for_load};

    #[pymodule_export]
    const MAX_WORKERS: usize = corepool::MAX_WORKERS;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("Future", &crate::glue::load(module.py())?.future_class)
    }
}
