//! The supervisor and the sizing formulas, from `corepool-ops`.

mod config;

mod supervisor;

mod events;

mod sizing;

use corepool_ops::Error as OpsError;

use crate::status::{
    COREPOOL_BAD_DOCUMENT, COREPOOL_FORKED, COREPOOL_INTERNAL_ERROR, COREPOOL_INVALID_ARGUMENT,
    COREPOOL_SHUT_DOWN, COREPOOL_SYSTEM_ERROR, Error,
};

impl From<OpsError> for Error {
    fn from(error: OpsError) -> Self {
        let status = match error {
            OpsError::Document(_) => COREPOOL_BAD_DOCUMENT,
            OpsError::Invalid(_) => COREPOOL_INVALID_ARGUMENT,
            OpsError::Io { .. } => COREPOOL_SYSTEM_ERROR,
            OpsError::Closed => COREPOOL_SHUT_DOWN,
            OpsError::Forked => COREPOOL_FORKED,
            _ => COREPOOL_INTERNAL_ERROR,
        };
        Self::new(status, without_nul(error))
    }
}

/// A document can put a NUL in a key or a value, and C would take it for the end.
fn without_nul(text: impl ToString) -> String {
    text.to_string().replace('\0', "\\0")
}
