//! Keeping up with a source.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use corepool::ConfigError;
use serde_json::Value;

use super::etcd::Etcd;
use super::{Place, Source};
use crate::config::{Document, Format, MAX_DOCUMENT_BYTES};
use crate::error::{DocumentError, Error};
use crate::http::{Client, Endpoint};
use crate::hub::Hub;
use crate::lock;
use crate::os::Flag;

/// A file is read by its name, so renames, swapped links and network file systems all just work.
const FILE_INTERVAL: Duration = Duration::from_millis(250);
/// A file must read the same this many more times, since its writer may not have finished.
const SETTLING_READS: u32 = 3;
const URL_INTERVAL: Duration = Duration::from_secs(5);

/// A document's text, or why there is none.
pub(super) type Fetched = Result<Vec<u8>, String>;

enum Feed {
    File(PathBuf),
    Url { endpoint: Endpoint, client: Client, pointer: Option<String>, interval: Duration },
    Etcd(Etcd),
}

pub(crate) struct Follower {
    feed: Feed,
    format: Format,
    origin: String,
    /// Raised after the first attempt, however that went.
    pub(crate) has_tried: Arc<Flag>,
}

impl Follower {
    pub(crate) fn new(source: &Source, stop: &Arc<Flag>) -> Result<Self, Error> {
        let invalid = |problem| Error::from(ConfigError::new("config", source, problem));
        let Source { place, interval, pointer, access, .. } = source.clone();
        if !matches!(place, Place::Url(_)) && (interval.is_some() || pointer.is_some()) {
            return Err(invalid("only an HTTP URL takes an interval or a pointer"));
        }
        if interval.is_some_and(|interval| interval < Duration::from_millis(10)) {
            return Err(invalid("its interval must be at least 10 ms"));
        }
        if pointer.as_ref().is_some_and(|pointer| !pointer.starts_with('/')) {
            return Err(invalid("its pointer must start with a slash, as /data/content does"));
        }
        let feed = match place {
            Place::File { absolute, .. } => Feed::File(absolute),
            Place::Etcd(url) => Feed::Etcd(Etcd::new(&url, &access, stop)?),
            Place::Url(url) => {
                let endpoint = Endpoint::parse("config", &url)?;
                let client = Client::new(&endpoint, &access, stop)?;
                Feed::Url { endpoint, client, pointer, interval: interval.unwrap_or(URL_INTERVAL) }
            }
        };
        let unknown = || invalid("it does not end in .toml, .yaml or .json, so state its format");
        let format = source.known_format().ok_or_else(unknown)?;
        let has_tried = Arc::new(Flag::new().map_err(Error::io("open a pipe"))?);
        Ok(Self { feed, format, origin: source.to_string(), has_tried })
    }

    pub(crate) fn is_remote(&self) -> bool {
        !matches!(self.feed, Feed::File(_))
    }

    /// Applies the document now, if it is a file.
    pub(crate) fn load_file(&self, hub: &Hub) -> Result<(), DocumentError> {
        let Feed::File(path) = &self.feed else { return Ok(()) };
        self.apply(hub, &read_file(path))
    }

    fn apply(&self, hub: &Hub, fetched: &Fetched) -> Result<(), DocumentError> {
        let text = fetched.as_ref().map_err(|cause| DocumentError::new(cause).of(&self.origin))?;
        if hub.applied.get().source_text.as_deref() != Some(text) {
            hub.apply(Arc::new(Document::parse(text, self.format, &self.origin)?), Some(text))?;
        }
        Ok(())
    }

    /// A fault is reported once, and stays on the dashboard until it is mended.
    fn offer(&self, hub: &Hub, fetched: &Fetched) {
        if hub.stop.is_raised() {
            return;
        }
        let fault = self.apply(hub, fetched).err();
        let earlier = std::mem::replace(&mut lock(&hub.journal).fault, fault.clone());
        if let Some(fault) = fault.filter(|fault| Some(fault) != earlier.as_ref()) {
            hub.report_refusal(&fault);
        }
        self.has_tried.raise();
    }

    pub(crate) fn follow(&self, hub: &Hub) {
        match &self.feed {
            Feed::Etcd(etcd) => etcd.watch(&hub.stop, &|fetched| self.offer(hub, &fetched)),
            Feed::File(path) => {
                let (mut last, mut repeats) = (read_file(path), 0);
                while !hub.stop.wait(FILE_INTERVAL) {
                    let fetched = read_file(path);
                    repeats = if fetched == last { u32::saturating_add(repeats, 1) } else { 0 };
                    last = fetched;
                    if repeats == SETTLING_READS {
                        self.offer(hub, &last);
                    }
                }
            }
            Feed::Url { endpoint, client, pointer, interval } => loop {
                let reply = client.fetch(&endpoint.url, None, None);
                self.offer(hub, &reply.and_then(|reply| unwrap_reply(reply, pointer.as_deref())));
                if hub.stop.wait(*interval) {
                    return;
                }
            },
        }
    }
}

fn read_file(path: &Path) -> Fetched {
    let read = || {
        // Opening a pipe would block.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut text = Vec::new();
        File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut text)?;
        Ok(text)
    };
    read().map_err(|error| format!("cannot read it: {error}"))
}

fn unwrap_reply(reply: Vec<u8>, pointer: Option<&str>) -> Fetched {
    let Some(pointer) = pointer else { return Ok(reply) };
    let reply: Value = serde_json::from_slice(&reply).map_err(|_| "the reply is not JSON")?;
    let text = reply.pointer(pointer).and_then(Value::as_str);
    text.map(Vec::from).ok_or_else(|| format!("the reply has no string at {pointer}"))
}
