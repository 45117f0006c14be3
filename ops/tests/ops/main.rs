//! The supervisor, through its public API.

mod alarms;
mod documents;
mod lifecycle;
mod serving;
mod sources;
mod support;
