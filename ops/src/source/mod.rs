//! Where a configuration document comes from.

mod etcd;
mod follower;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use follower::Follower;

use crate::config::Format;
use crate::http::{Access, redact};

/// A document to follow. A path or a string converts to this:
///
/// - `http://…` or `https://…` is polled;
/// - `etcd://[user:password@]host:port[,host:port…]/key` is watched, and `etcds://…` over TLS;
/// - anything else is a file.
#[derive(Clone)]
#[must_use]
pub struct Source {
    place: Place,
    format: Option<Format>,
    interval: Option<Duration>,
    pointer: Option<String>,
    access: Access,
}

#[derive(Clone)]
enum Place {
    /// Also as an absolute path, since the program may change its directory.
    File {
        given: PathBuf,
        absolute: PathBuf,
    },
    Url(String),
    Etcd(String),
}

impl Source {
    fn at(place: Place) -> Self {
        Self { place, format: None, interval: None, pointer: None, access: Access::default() }
    }

    /// From a path or a URL.
    pub fn new(location: impl Into<Self>) -> Self {
        location.into()
    }

    /// States the format. By default it goes by the extension that ends the path, the key or one of
    /// the URL's parameters.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// How often a URL is polled. Every 5 s by default.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = Some(interval);
        self
    }

    /// Takes the document from the string at this JSON pointer in a URL's reply, such as `/data`.
    pub fn pointer(mut self, pointer: impl Into<String>) -> Self {
        self.pointer = Some(pointer.into());
        self
    }

    /// Sends this header with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.access.headers.push((name.into(), value.into()));
        self
    }

    /// Trusts the certificates in this PEM file, in place of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.access.ca_file = Some(path.into());
        self
    }

    /// Shows the server this certificate. Both files are PEM.
    pub fn client_certificate(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.access.identity = Some((certificate.into(), key.into()));
        self
    }

    pub(crate) fn known_format(&self) -> Option<Format> {
        let by_extension = |name: &Path| name.extension()?.to_str()?.parse().ok();
        self.format.or_else(|| match &self.place {
            Place::File { given, .. } => by_extension(given),
            Place::Url(url) | Place::Etcd(url) => {
                url.split(['?', '&']).find_map(|part| by_extension(Path::new(part)))
            }
        })
    }
}

impl From<&str> for Source {
    fn from(location: &str) -> Self {
        let scheme = location.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        match scheme.as_deref() {
            Some("etcd" | "etcds") => Self::at(Place::Etcd(location.into())),
            Some(_) => Self::at(Place::Url(location.into())),
            None => Path::new(location).into(),
        }
    }
}

impl From<String> for Source {
    fn from(location: String) -> Self {
        location.as_str().into()
    }
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        // Links are left to be followed at each read.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self::at(Place::File { given: path.into(), absolute })
    }
}

impl From<&PathBuf> for Source {
    fn from(path: &PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

/// Without credentials.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::File { given, .. } => given.display().fmt(f),
            Place::Url(url) => f.write_str(&redact(url)),
            Place::Etcd(url) => match etcd::locate(url) {
                Ok((_, key)) => write!(f, "etcd key {key}"),
                Err(_) => f.write_str("(not shown)"),
            },
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.to_string()).finish()
    }
}
