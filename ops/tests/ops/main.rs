//! The supervisor, through its public API.

mod documents;
mod support;
