//! What a supervisor tells the program.

use std::fmt;

use serde_json::{Value, json};

use crate::alarm::Alarm;
use crate::error::DocumentError;

/// Something that happened. It displays as a line for the log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A pool got into trouble, or out of it.
    Alarm(Alarm),
    /// A document was applied.
    Change(Change),
    /// A document was bad or could not be had, and nothing changed.
    Refused(DocumentError),
    /// Something deserves a look, such as a section that names no pool.
    Warning(String),
}

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A change, or the end of an alarm.
    Info,
    /// An alarm or a warning.
    Warning,
    /// A refused document, or a callback that panicked.
    Error,
}

/// What applying a document did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Where the document came from, without credentials.
    pub origin: String,
    /// Each setting and alarm rule that now has another value.
    pub settings: Vec<SettingChange>,
    /// One for each section that names no pool yet.
    pub warnings: Vec<String>,
}

/// One value before and after, spelt as a document would spell it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingChange {
    /// The pool's name.
    pub pool: String,
    /// Such as `max_workers` or `alarms.busy.threshold`.
    pub key: String,
    /// The value that was in force.
    pub old: String,
    /// The value that is in force.
    pub new: String,
}

impl Event {
    /// `alarm`, `change`, `refused` or `warning`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Alarm(_) => "alarm",
            Self::Change(_) => "change",
            Self::Refused(_) => "refused",
            Self::Warning(_) => "warning",
        }
    }

    /// The level at which it is logged.
    pub fn level(&self) -> Level {
        match self {
            Self::Alarm(Alarm { resolved: true, .. }) | Self::Change(_) => Level::Info,
            Self::Alarm(_) | Self::Warning(_) => Level::Warning,
            Self::Refused(_) => Level::Error,
        }
    }

    /// A JSON object with `event` (its kind), `message` and its own fields.
    pub fn json(&self) -> String {
        self.to_value().to_string()
    }

    pub(crate) fn to_value(&self) -> Value {
        let mut value = match self {
            Self::Alarm(alarm) => alarm.to_value(),
            Self::Change(change) => {
                let settings = change.settings.iter().map(|SettingChange { pool, key, old, new }| {
                    json!({ "pool": pool, "key": key, "old": old, "new": new })
                });
                let settings = Value::from_iter(settings);
                json!({ "origin": change.origin, "settings": settings, "warnings": change.warnings })
            }
            Self::Refused(DocumentError { origin, line, key, cause }) => {
                json!({ "origin": origin, "line": line, "key": key, "cause": cause })
            }
            Self::Warning(_) => json!({}),
        };
        value["event"] = self.kind().into();
        value["message"] = self.to_string().into();
        value
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alarm(alarm) => alarm.fmt(f),
            Self::Change(change) => change.fmt(f),
            Self::Refused(error) => write!(f, "settings kept: {error}"),
            Self::Warning(warning) => f.write_str(warning),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "applied {}", self.origin)?;
        if self.settings.is_empty() {
            return f.write_str(": nothing changed");
        }
        for (at, SettingChange { pool, key, old, new }) in self.settings.iter().enumerate() {
            write!(f, "{} {pool}.{key} {old} -> {new}", if at == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}
