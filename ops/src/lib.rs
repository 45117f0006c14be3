//! Live configuration, metrics, alarms, a dashboard and sizing advice for [`corepool`].
//!
//! ```
//! use corepool::ThreadPool;
//! use corepool_ops::Supervisor;
//!
//! let pool = ThreadPool::builder().name("orders").max_workers(4).build()?;
//! let supervisor = Supervisor::builder().pool(&pool).start()?;
//!
//! supervisor.apply("[pools.orders]\nmax_workers = 16", None)?;
//! assert_eq!(pool.config().max_workers, 16);
//! assert!(supervisor.prometheus().contains(r#"executor_pool_max_threads{name="orders"} 16"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # For bindings
//!
//! Every callback runs on one thread, `corepool-events`, under no lock. Any call on a [`Supervisor`]
//! may wait for that thread or for a pool's thread factory, so let go of an interpreter's lock
//! first. [`Source`], [`Webhook`], [`Format`] and the address to listen on can all be made from
//! strings, and [`Builder::start`] checks them.

#![warn(missing_docs)]

mod advice;
mod alarm;
mod bequest;
mod builder;
mod config;
mod courier;
mod dashboard;
mod error;
mod event;
mod history;
mod http;
mod hub;
mod mailbox;
mod metrics;
mod os;
pub mod sizing;
mod source;
mod status;
mod supervisor;
mod text;
mod watched;

pub use advice::{Advice, Diagnosis};
pub use alarm::{Alarm, AlarmKind, Webhook};
pub use builder::Builder;
pub use config::{Format, MAX_DOCUMENT_BYTES};
pub use courier::TaskDetail;
pub use error::{DocumentError, Error};
pub use event::{Change, Event, Level, SettingChange};
pub use metrics::{Family, FamilyKind, Series, SeriesValue};
pub use source::Source;
pub use supervisor::Supervisor;

/// No state here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
