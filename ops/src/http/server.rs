//! A server for short GET requests. One thread serves everybody, and never waits for any one client.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ureq::http::StatusCode;

use crate::os::{self, Flag, Interest};

/// Past this many, a newcomer takes the place of the client that came first.
const MOST_CLIENTS: usize = 128;
const TIME_LIMIT: Duration = Duration::from_secs(10);
const LARGEST_REQUEST: usize = 32 << 10;

pub(crate) struct Request<'a> {
    pub(crate) target: &'a str,
    pub(crate) host: Option<&'a [u8]>,
}

#[derive(Clone)]
pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) content_type: &'static str,
    pub(crate) body: Rc<str>,
}

impl Response {
    pub(crate) fn refusal(status: StatusCode, reason: &str) -> Self {
        Self { status, content_type: "text/plain", body: format!("{reason}\n").into() }
    }

    fn head(&self) -> String {
        format!(
            "HTTP/1.1 {}\r\n\
             Content-Type: {}; charset=utf-8\r\n\
             Content-Length: {}\r\n\
             Allow: GET, HEAD\r\n\
             Cache-Control: no-store\r\n\
             Connection: close\r\n\
             Content-Security-Policy: default-src 'none'; connect-src 'self'; img-src data:; \
             script-src 'unsafe-inline'; style-src 'unsafe-inline'; frame-ancestors 'none'\r\n\
             X-Content-Type-Options: nosniff\r\n\r\n",
            self.status,
            self.content_type,
            self.body.len(),
        )
    }
}

enum Phase {
    Reading(Vec<u8>),
    Writing {
        head: String,
        body: Rc<str>,
        sent: usize,
    },
    /// Closing a socket that has unread input would reset it, and could lose the response.
    Draining,
}

struct Client {
    socket: TcpStream,
    arrived: Instant,
    phase: Phase,
}

type Route<'a> = dyn FnMut(&Request<'_>) -> Response + 'a;

/// The response and whether its body is wanted, once the request is whole.
fn answer(bytes: &[u8], route: &mut Route<'_>) -> Option<(Response, bool)> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let response = match request.parse(bytes) {
        Ok(httparse::Status::Partial) if bytes.len() < LARGEST_REQUEST => return None,
        Ok(httparse::Status::Complete(_)) if matches!(request.method, Some("GET" | "HEAD")) => {
            let host = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("host"));
            route(&Request { target: request.path?, host: host.map(|header| header.value) })
        }
        Ok(httparse::Status::Complete(_)) => {
            Response::refusal(StatusCode::METHOD_NOT_ALLOWED, "This server is read-only.")
        }
        _ => Response::refusal(StatusCode::BAD_REQUEST, "The request is malformed or too large."),
    };
    Some((response, request.method != Some("HEAD")))
}

impl Client {
    /// Does one read or one write, and says whether there is more to do.
    fn step(&mut self, route: &mut Route<'_>) -> io::Result<bool> {
        if let Phase::Writing { head, body, sent } = &mut self.phase {
            let (head, body) = (head.as_bytes(), body.as_bytes());
            let rest =
                if *sent < head.len() { &head[*sent..] } else { &body[*sent - head.len()..] };
            *sent += self.socket.write(rest)?;
            if *sent == head.len() + body.len() {
                self.socket.shutdown(Shutdown::Write)?;
                self.phase = Phase::Draining;
            }
            return Ok(true);
        }
        let mut chunk = [0; 8192];
        let length = self.socket.read(&mut chunk)?;
        if let Phase::Reading(bytes) = &mut self.phase {
            bytes.extend(&chunk[..length]);
            if let Some((response, wants_body)) = answer(bytes, route) {
                let head = response.head();
                let body = if wants_body { response.body } else { "".into() };
                self.phase = Phase::Writing { head, body, sent: 0 };
            }
        }
        Ok(length > 0)
    }

    fn is_writing(&self) -> bool {
        matches!(self.phase, Phase::Writing { .. })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A forked child's copy must not keep the connection open.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// Serves until `stop` is raised. The listener must not block.
pub(crate) fn serve(listener: &TcpListener, stop: &Flag, route: &mut Route<'_>) {
    let mut clients = VecDeque::<Client>::new();
    while !stop.is_raised() {
        let waits = clients.iter().map(|client| Interest::new(&client.socket, client.is_writing()));
        let mut interests: Vec<_> =
            waits.chain([Interest::new(listener, false), stop.interest()]).collect();
        os::poll(&mut interests, TIME_LIMIT / 4);
        let mut ready = interests.iter().map(Interest::is_ready).collect::<Vec<_>>().into_iter();

        clients.retain_mut(|client| {
            let has_more = ready.next() == Some(false)
                || client.step(route).unwrap_or_else(|it| it.kind() == io::ErrorKind::WouldBlock);
            has_more && client.arrived.elapsed() < TIME_LIMIT
        });
        // One at a time, so that each gets many turns before a flood can push it out.
        match listener.accept().and_then(|(it, _)| it.set_nonblocking(true).map(|()| it)) {
            Ok(socket) => {
                if clients.len() == MOST_CLIENTS {
                    clients.pop_front();
                }
                let _ = socket.set_nodelay(true);
                let phase = Phase::Reading(Vec::new());
                clients.push_back(Client { socket, arrived: Instant::now(), phase });
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // Out of descriptors, most likely, and the listener stays ready.
            Err(_) => drop((clients.pop_front(), stop.wait(Duration::from_millis(50)))),
        }
    }
}
