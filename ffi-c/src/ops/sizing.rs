//! Starting points for a pool's size.

use corepool_ops::sizing::{self, Load, Size};

use crate::boundary::{Versioned, required, status};
use crate::config::corepool_config;
use crate::pool::with;
use crate::status::{Result, corepool_status};
use crate::values::{FOREVER, UNBOUNDED, count, duration, limit};

/// What a pool is expected to take. Start with corepool_sizing_load_init(). The struct only ever
/// grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_sizing_load {
    /// Set by corepool_sizing_load_init().
    pub size: u64,
    /// The usual rate, in tasks a second. Required.
    pub rate: f64,
    /// How long a task takes. Required.
    pub task_time: i64,
    /// The highest rate. Default: 0, for the usual one.
    pub peak_rate: f64,
    /// How long the peak lasts. Default: COREPOOL_FOREVER.
    pub burst: i64,
    /// The most tasks that can usefully run at once, such as a database's connections. Default:
    /// COREPOOL_UNBOUNDED.
    pub downstream_limit: i64,
}

// SAFETY: it has no 32-bit field, as the layout test checks.
unsafe impl Versioned for corepool_sizing_load {
    const SIZE_NAME: &str = "load size";
}

impl corepool_sizing_load {
    fn unset(size: usize) -> Self {
        let (size, burst, downstream_limit) = (size as u64, FOREVER, UNBOUNDED);
        Self { size, rate: 0.0, task_time: 0, peak_rate: 0.0, burst, downstream_limit }
    }

    fn translate(self) -> Result<Load> {
        let peak_rate = if self.peak_rate == 0.0 { self.rate } else { self.peak_rate };
        let load = Load::new(self.rate, duration("task_time", self.task_time)?);
        let most = Some(self.downstream_limit).filter(|most| *most != UNBOUNDED);
        let most = most.map(|most| count("downstream_limit", most)).transpose()?;
        Ok(with(load.peak(peak_rate, limit("burst", self.burst)?), most, Load::downstream_limit))
    }
}

/// # Safety
/// `config` is NULL, or as long as its `size` says.
unsafe fn resize(config: *mut corepool_config, size: Size) -> Result {
    // SAFETY: by this function's contract.
    let given = required("config", unsafe { corepool_config::read(config) }?)?;
    let corepool_config { core_workers, max_workers, queue_capacity, .. } =
        corepool_config::asking_for(&size.into(), 0);
    let sized = corepool_config { core_workers, max_workers, queue_capacity, ..given };
    // SAFETY: as above.
    unsafe { sized.write_to("config", config, given.size as usize) }
}

/// Sets `core_workers`, `max_workers` and `queue_capacity` in an initialized `config`, for tasks that
/// compute: a worker for each CPU that the process may use, and one to spare.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_sizing_cpu_bound(
    config: *mut corepool_config,
) -> corepool_status {
    // SAFETY: by the header's rules.
    status(|| unsafe { resize(config, sizing::cpu_bound()) })
}

/// As corepool_sizing_cpu_bound(), for tasks that mostly wait: two workers for each CPU, and three
/// under load.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_sizing_io_bound(config: *mut corepool_config) -> corepool_status {
    // SAFETY: by the header's rules.
    status(|| unsafe { resize(config, sizing::io_bound()) })
}

/// Gives every field of `load` its default. Pass `sizeof *load`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_sizing_load_init(
    load: *mut corepool_sizing_load,
    size: usize,
) -> corepool_status {
    // SAFETY: the caller gives the struct's true size.
    status(|| unsafe { corepool_sizing_load::unset(size).write_to("load", load, size) })
}

/// As corepool_sizing_cpu_bound(), for a known load: core workers for the usual rate, a queue for two
/// seconds of it, and a maximum for as much of the peak as the queue cannot absorb.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_sizing_for_load(
    config: *mut corepool_config,
    load: *const corepool_sizing_load,
) -> corepool_status {
    status(|| {
        required("load", (!load.is_null()).then_some(()))?;
        // SAFETY: by the header's rules.
        unsafe {
            let load = corepool_sizing_load::unset(0).read_from(load)?;
            resize(config, load.translate()?.size()?)
        }
    })
}
