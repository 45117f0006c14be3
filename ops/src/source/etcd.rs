//! Watching a key through the JSON gateway of etcd's v3 API.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use corepool::ConfigError;
use serde_json::{Value, json};
use ureq::http::{HeaderValue, Uri};

use super::follower::Fetched;
use crate::error::Error;
use crate::http::{Access, Client, Endpoint};
use crate::os::Flag;

/// A watch is renewed this often, which bounds the harm of a connection that died silently.
const WATCH_TIME: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// The members and the key in `etcd://user:password@host:port,host:port/key`.
pub(super) fn locate(url: &str) -> Result<(Vec<Endpoint>, String), ConfigError> {
    let parse = || {
        let (scheme, rest) = url.split_once("://")?;
        let scheme = if scheme.eq_ignore_ascii_case("etcds") { "https" } else { "http" };
        let (authority, key) = rest.split_once('/').filter(|(_, key)| !key.is_empty())?;
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let members = hosts.split(',').map(|host| {
            let port = if host.ends_with(']') || !host.contains(':') { ":2379" } else { "" };
            Endpoint::parse("", &format!("{scheme}://{login}{host}{port}/")).ok()
        });
        Some((members.collect::<Option<_>>()?, key.to_owned()))
    };
    let problem = "it must be a URL such as etcd://host:2379/key";
    parse().ok_or_else(|| ConfigError::new("config", "(not shown)", problem))
}

struct Member {
    endpoint: Endpoint,
    client: Client,
}

pub(super) struct Etcd {
    members: Vec<Member>,
    login: Option<(String, String)>,
    /// In base 64, as the gateway has all bytes.
    key: String,
}

impl Etcd {
    pub(super) fn new(url: &str, access: &Access, stop: &Arc<Flag>) -> Result<Self, Error> {
        let ((endpoints, key), mut access) = (locate(url)?, access.clone());
        // A member that is cut off from its cluster then ends the watch, rather than stay quiet.
        access.headers.push(("Grpc-Metadata-Hasleader".into(), "true".into()));
        let mut etcd = Self { members: Vec::new(), login: None, key: BASE64_STANDARD.encode(key) };
        for mut endpoint in endpoints {
            etcd.login = endpoint.login.take();
            etcd.members.push(Member { client: Client::new(&endpoint, &access, stop)?, endpoint });
        }
        Ok(etcd)
    }

    pub(super) fn watch(&self, stop: &Flag, offer: &dyn Fn(Fetched)) {
        loop {
            let (started, mut causes) = (Instant::now(), Vec::new());
            for member in self.members.iter().take_while(|_| !stop.is_raised()) {
                if let Err(cause) = self.read_and_watch(member, offer) {
                    causes.push(format!("{}: {cause}", member.endpoint));
                }
            }
            if causes.len() == self.members.len() {
                offer(Err(causes.join("; ")));
            }
            if stop.wait(RETRY_AFTER.saturating_sub(started.elapsed())) {
                return;
            }
        }
    }

    /// Each watch starts from a fresh read, so no restart or compaction can make it miss the last
    /// write. A watch that ends, or never opens, is therefore no failure.
    fn read_and_watch(&self, member: &Member, offer: &dyn Fn(Fetched)) -> Result<(), String> {
        let token = self.login.as_ref().map(|login| member.log_in(login)).transpose()?;
        let range = member.call("kv/range", &json!({ "key": self.key }), token.as_ref())?;
        // The gateway writes 64-bit numbers as strings.
        let revision = range["header"]["revision"].as_str().and_then(|it| it.parse::<u64>().ok());
        let next = revision.ok_or("the reply is not etcd's")?.saturating_add(1);
        offer(value_of(&range["kvs"][0]));

        let request = json!({ "create_request": { "key": self.key, "start_revision": next } });
        let stream =
            member.client.open(&member.url("watch"), Some(&request), token.as_ref(), WATCH_TIME);
        let Ok(stream) = stream else { return Ok(()) };
        let replies = serde_json::Deserializer::from_reader(std::io::BufReader::new(stream));
        for reply in replies.into_iter::<Value>().map_while(Result::ok) {
            let result = &reply["result"];
            if result.is_null() || result["canceled"] == true {
                break;
            }
            if let Some(event) = result["events"].as_array().and_then(|events| events.last()) {
                offer(value_of(if event["type"] == "DELETE" {
                    &Value::Null
                } else {
                    &event["kv"]
                }));
            }
        }
        Ok(())
    }
}

fn value_of(pair: &Value) -> Fetched {
    if pair.is_null() {
        return Err("there is no such key".into());
    }
    let encoded = pair["value"].as_str().unwrap_or_default();
    BASE64_STANDARD.decode(encoded).map_err(|_| "the reply is not etcd's".into())
}

impl Member {
    fn url(&self, method: &str) -> Uri {
        format!("{}/v3/{method}", self.endpoint).parse().expect("the endpoint was checked")
    }

    fn call(
        &self,
        method: &str,
        body: &Value,
        token: Option<&HeaderValue>,
    ) -> Result<Value, String> {
        let reply = self.client.fetch(&self.url(method), Some(body), token)?;
        serde_json::from_slice(&reply).map_err(|_| "the reply is not etcd's".into())
    }

    fn log_in(&self, (name, password): &(String, String)) -> Result<HeaderValue, String> {
        let login = json!({ "name": name, "password": password });
        let reply = self.call("auth/authenticate", &login, None);
        let reply = reply.map_err(|cause| format!("could not log in: {cause}"))?;
        let token = reply["token"].as_str().and_then(|token| token.parse().ok());
        token.ok_or_else(|| "it gave no token".into())
    }
}
