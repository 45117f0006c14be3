//! A thread pool for blocking work, with the contract of Java's `ThreadPoolExecutor`.
//!
//! ```
//! use std::time::Duration;
//! use corepool::ThreadPool;
//!
//! let pool = ThreadPool::builder()
//!     .name("orders")
//!     .core_workers(4)
//!     .max_workers(16)
//!     .queue_capacity(200)
//!     .build()?;
//! pool.execute(|| println!("order logged"))?;
//! assert_eq!(pool.submit(|| 6 * 7)?.get()?, 42);
//! pool.shutdown();
//! pool.await_termination(Duration::from_secs(30))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # The promise
//!
//! An error from a submit call means that the task will not run, and the error gives it back.
//! Otherwise the task ends with exactly one [`Outcome`], which [`Stats`] counts and its [`Future`]
//! shows. What it captured is released exactly once, outside every pool lock. A failure that nobody
//! reads goes to the pool's [error handler](Builder::on_error).

#![warn(missing_docs)]
#![cfg_attr(loom, allow(dead_code))]

mod arena;
mod builder;
mod error;
mod future;
mod hooks;
pub mod host;
mod kernel;
mod layers;
mod metrics;
mod names;
mod options;
mod os;
mod outcome;
mod park;
mod pool;
mod promise;
mod settings;
mod spin;
mod stats;
mod submitter;
mod sync;
#[cfg(not(loom))]
mod threads;
#[cfg(loom)]
use sync::model as threads;
mod time;
mod token;
mod unstarted;
mod work;

pub use builder::Builder;
pub use error::{ConfigError, Failure, Panic, Refusal, SubmitError, TaskError, WaitError};
pub use future::{Future, SharedFuture};
pub use hooks::{HookResult, Incident, IncidentKind, TaskInfo};
pub use host::Batch;
pub use kernel::{State, WorkerBody};
pub use layers::{
    CompletionQueue, InvokeError, MAX_NESTING, MissedRuns, OnFailure, Repeat, Schedule,
};
pub use metrics::{Histogram, Monitor, Peaks, RunningTask, SlowTask};
pub use options::{Key, TaskOptions};
pub use outcome::{DropReason, Outcome, TaskState};
pub use pool::{Closed, ThreadPool};
pub use settings::{
    Capacity, Cause, Config, Growth, MAX_DURATION, MAX_WORKERS, Policy, Rejection, Settings,
};
pub use stats::Stats;
pub use submitter::Submitter;
pub use token::{Interrupted, interrupted, sleep};
pub use unstarted::{HandedBack, TaskKind, Unstarted};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/scheduling.md")]
struct SchedulingManual;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
