//! Timing tasks cheaply, and watching a pool from outside.
//!
//! A precise clock read costs more than an empty task. So every task is timed precisely at ordinary
//! rates, and a weighted random sample at very high ones. Every start also gets a reading of the
//! coarse clock, so that no long or stuck task is ever missed.

mod histogram;
mod meter;
mod monitor;
mod sampler;

pub use histogram::Histogram;
pub(crate) use meter::{Meter, Stopwatch, Timings};
pub use meter::{RunningTask, SlowTask};
pub(crate) use monitor::Monitors;
pub use monitor::{Monitor, Peaks};
pub(crate) use sampler::{Sampler, Stamp};
