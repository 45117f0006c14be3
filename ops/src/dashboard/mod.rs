//! What `listen` serves, and where.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use corepool::ConfigError;
use ureq::http::StatusCode;
use ureq::http::uri::Authority;

use crate::error::Error;
use crate::http::{self, Request, Response};
use crate::hub::Hub;
use crate::os::PrivateListener;
use crate::{metrics, status};

const PAGE: &str = concat!(
    include_str!("page.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n<script>\n",
    include_str!("charts.js"),
    include_str!("page.js"),
    "</script>\n",
);

struct Address {
    /// As it was given.
    host: String,
    ip: IpAddr,
    ports: RangeInclusive<u16>,
}

impl Address {
    fn parse(text: &str) -> Result<Self, ConfigError> {
        let parse = || {
            let (host, ports) = text.rsplit_once(':').unwrap_or(("", text));
            let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
            let ports =
                Some(first.parse().ok()?..=last.parse().ok()?).filter(|it| !it.is_empty())?;
            let ip = match host {
                "" | "localhost" => Ipv4Addr::LOCALHOST.into(),
                _ => (host.trim_matches(['[', ']']), 0).to_socket_addrs().ok()?.next()?.ip(),
            };
            Some(Self { host: host.to_owned(), ip, ports })
        };
        let problem = "it must be a port, host:port or host:first-last, such as 127.0.0.1:9100";
        parse().ok_or_else(|| ConfigError::new("listen", format!("{text:?}"), problem))
    }

    fn is_range(&self) -> bool {
        self.ports.len() > 1
    }

    fn bind(&self, hub: &Hub) -> io::Result<PrivateListener> {
        let addresses: Vec<_> = self.ports.clone().map(|port| (self.ip, port).into()).collect();
        let listener = PrivateListener::new(TcpListener::bind(&*addresses)?)?;
        let address = listener.socket.local_addr()?;
        hub.address.get_or_init(|| address);
        Ok(listener)
    }

    /// A page from elsewhere can point its own name at loopback, but cannot change its `Host`.
    fn admits(&self, host: Option<&[u8]>) -> bool {
        let is_ours = |host: &str| http::is_loopback(host) || host.eq_ignore_ascii_case(&self.host);
        !self.ip.is_loopback()
            || host.is_none_or(|host| Authority::try_from(host).is_ok_and(|it| is_ours(it.host())))
    }
}

pub(crate) struct Dashboard {
    address: Address,
    /// None while every port of a range is taken.
    listener: Option<PrivateListener>,
}

impl Dashboard {
    pub(crate) fn open(hub: &Hub, forked: bool) -> Result<Option<Self>, Error> {
        let Some(text) = &hub.plan.listen else { return Ok(None) };
        let address = Address::parse(text)?;
        if forked && !address.is_range() && *address.ports.start() != 0 {
            hub.warn(format!(
                "this forked process does not listen, since {text} is its parent's; \
                 give a range of ports to have one for each process"
            ));
            return Ok(None);
        }
        let listener = match address.bind(hub) {
            Ok(listener) => Some(listener),
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                return Err(Error::io(format!("listen on {text}"))(error));
            }
            Err(error) if !address.is_range() => {
                let hint = "several processes need a range of ports, such as 9100-9115";
                return Err(Error::io(format!("listen on {text} ({hint})"))(error));
            }
            Err(_) => {
                hub.warn(format!("every port of {text} is taken; waiting for one"));
                None
            }
        };
        Ok(Some(Self { address, listener }))
    }

    pub(crate) fn serve(self, hub: &Hub) {
        let Self { address, mut listener } = self;
        while listener.is_none() && !hub.stop.wait(Duration::from_secs(1)) {
            listener = address.bind(hub).ok();
        }
        let Some(listener) = listener else { return };
        let mut cache = HashMap::new();
        http::serve(&listener.socket, &hub.stop, &mut |request| {
            if address.admits(request.host) {
                route(hub, request, &mut cache)
            } else {
                Response::refusal(StatusCode::FORBIDDEN, "Use localhost or 127.0.0.1.")
            }
        });
    }
}

/// Responses, each with the time until which it may be repeated.
type Cache = HashMap<&'static str, (Instant, Response)>;

fn route(hub: &Hub, request: &Request<'_>, cache: &mut Cache) -> Response {
    const JSON: &str = "application/json";
    let (path, query) = request.target.split_once('?').unwrap_or((request.target, ""));
    let (name, content_type, render): (_, _, fn(&Hub) -> String) = match path {
        "/" => ("page", "text/html", |_| PAGE.into()),
        "/metrics" => {
            ("metrics", "text/plain; version=0.0.4", |hub| metrics::encode(&metrics::collect(hub)))
        }
        "/status.json" if query == "history" => {
            ("history", JSON, |hub| status::report(hub, true).to_string())
        }
        "/status.json" => ("status", JSON, |hub| status::report(hub, false).to_string()),
        _ => return Response::refusal(StatusCode::NOT_FOUND, "Try /, /metrics or /status.json."),
    };
    let started = Instant::now();
    if let Some((_, response)) = cache.get(name).filter(|(until, _)| started < *until) {
        return response.clone();
    }
    let response = Response { status: StatusCode::OK, content_type, body: render(hub).into() };
    // A dear response stays good for as long as it took, so a crowd costs little more than one.
    let cost = started.elapsed();
    if cost > Duration::from_millis(2) {
        cache.insert(name, (started + 2 * cost, response.clone()));
    }
    response
}
