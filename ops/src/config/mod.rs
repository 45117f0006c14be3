//! Configuration documents: reading them, and putting them in force.

mod apply;
mod document;
mod settings;
mod tree;
pub(crate) mod values;

use std::str::FromStr;

use corepool::ConfigError;

pub(crate) use apply::Applied;
pub(crate) use document::Document;
pub(crate) use settings::{spell_config, spell_settings};

/// The largest document that is read: 1 MiB.
pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The deepest that a document's tables may nest.
const MAX_DOCUMENT_DEPTH: usize = 8;

/// A document's syntax. It parses from its name or its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Toml,
    Yaml,
    Json,
}

impl FromStr for Format {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        match name.to_ascii_lowercase().as_str() {
            "toml" => Ok(Self::Toml),
            "yaml" | "yml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            _ => Err(ConfigError::new("format", format!("{name:?}"), "use toml, yaml or json")),
        }
    }
}
