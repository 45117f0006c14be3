//! The pool's behaviour, through its public API. Latches fix the order of events, never sleeps.

#![cfg(not(loom))]

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod batches;
mod deadlines;
mod endings;
mod futures;
mod hooks;
mod host;
mod keys;
mod lifecycle;
mod metrics;
mod nested;
mod ordering;
mod periodic;
mod rejection;
mod settings;
mod timers;
mod workers;

/// What nearly every module needs.
mod prelude {
    pub use std::sync::Arc;
    pub use std::thread;
    pub use std::time::{Duration, Instant};

    pub use corepool::*;

    pub use crate::support::*;
}
