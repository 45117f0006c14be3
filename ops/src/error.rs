//! What can go wrong.

use std::{fmt, io};

use corepool::ConfigError;

/// Why a call on a supervisor failed. It changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A configuration document was refused.
    #[error(transparent)]
    Document(#[from] DocumentError),
    /// An argument is invalid.
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// The operating system refused something.
    #[error("could not {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// What the system said.
        #[source]
        cause: io::Error,
    },
    /// The supervisor has been closed.
    #[error("the supervisor is closed")]
    Closed,
    /// The supervisor belongs to the process that this one was forked from.
    #[error("the supervisor was inherited across fork; start its successor in the child")]
    Forked,
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}

/// Where and why a configuration document is bad, or could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct DocumentError {
    /// Where the document came from, without credentials.
    pub origin: String,
    /// The line, from 1, if the fault has one.
    pub line: Option<usize>,
    /// The dotted key, if the fault has one.
    pub key: Option<String>,
    /// What is wrong.
    pub cause: String,
}

impl DocumentError {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self { origin: String::new(), line: None, key: None, cause: cause.to_string() }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn key(self, key: &str) -> Self {
        Self { key: (!key.is_empty()).then(|| crate::text::clip(key).into_owned()), ..self }
    }

    pub(crate) fn of(self, origin: &str) -> Self {
        Self { origin: origin.to_owned(), ..self }
    }
}

impl fmt::Display for DocumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(key) = &self.key {
            write!(f, ", {key}")?;
        }
        write!(f, ": {}", self.cause)
    }
}
