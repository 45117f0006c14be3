//! HTTP, both ways, such that closing the supervisor cuts off any wait for a peer.

mod client;
mod server;
mod transport;

pub(crate) use client::{Access, Client, Endpoint, redact};
pub(crate) use server::{Request, Response, serve};

/// Whether the host of a URL is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
