//! The C library. It translates calls and holds no rule of the pool's.
//!
//! The doc comments of exported items become `include/corepool.h`, in the order of the modules
//! below. The rules at the top of that header are every exported function's safety contract.

#![allow(non_camel_case_types, reason = "exported types have their C names")]
#![allow(clippy::missing_safety_doc, reason = "the header states the contract once")]

mod status;

mod config;

mod pool;

mod options;

mod submit;

mod future;

mod task;

mod timers;

mod batch;

mod completions;

mod lifecycle;

mod unstarted;

mod stats;

mod hooks;

mod worker;

#[cfg(feature = "ops")]
mod ops;

mod boundary;
mod job;
mod tsan;
mod values;
