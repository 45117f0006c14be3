//! `corepool-ops`, translated for CPython.

mod endpoints;
mod listener;
mod sizing;
mod supervisor;
mod waiting;

pub use endpoints::{Source, Webhook};
pub use sizing::{cpu_bound, cpus, io_bound, size_for_load};
pub use supervisor::Supervisor;
