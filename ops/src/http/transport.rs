//! Sockets for ureq that give up as soon as the supervisor stops, and that need no extra thread.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};
use ureq::Error;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, time,
};

use crate::os::{self, Flag, Interest};

/// Given a time limit, the default resolver starts a thread that nobody joins.
#[derive(Debug)]
pub(super) struct InlineResolver;

impl Resolver for InlineResolver {
    fn resolve(
        &self,
        uri: &ureq::http::Uri,
        config: &ureq::config::Config,
        mut timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        timeout.after = time::Duration::NotHappening;
        DefaultResolver::default().resolve(uri, config, timeout)
    }
}

#[derive(Debug)]
pub(super) struct StoppableConnector(pub(super) Arc<Flag>);

impl StoppableConnector {
    fn dial(&self, address: SocketAddr, limit: Duration) -> io::Result<Link> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        let link =
            Link { socket, stop: self.0.clone(), buffers: LazyBuffers::new(1 << 16, 1 << 16) };
        match link.socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(os::EINPROGRESS) => return Err(error),
            _ => link.wait(true, limit)?,
        }
        link.socket.take_error()?.map_or(Ok(link), Err)
    }
}

impl<In: Transport> Connector<In> for StoppableConnector {
    type Out = Either<In, Link>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        tunnel: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        if tunnel.is_some() {
            return Ok(tunnel.map(Either::A));
        }
        let mut failure = Error::HostNotFound;
        for &address in &details.addrs {
            match self.dial(address, *details.timeout.after / details.addrs.len() as u32) {
                Ok(link) => return Ok(Some(Either::B(link))),
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    }
}

#[derive(Debug)]
pub(super) struct Link {
    socket: Socket,
    stop: Arc<Flag>,
    buffers: LazyBuffers,
}

impl Link {
    fn wait(&self, writing: bool, limit: Duration) -> io::Result<()> {
        let mut interests = [Interest::new(&self.socket, writing), self.stop.interest()];
        os::poll(&mut interests, limit);
        if self.stop.is_raised() {
            return Err(io::Error::other(crate::Error::Closed));
        }
        let is_in_time = interests[0].is_ready() && !limit.is_zero();
        if is_in_time { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }

    /// Repeats `step` each time that the socket is ready, until it moves some bytes.
    fn transfer(
        &mut self,
        writing: bool,
        (started, limit): (Instant, Duration),
        step: impl Fn(&mut Socket, &mut LazyBuffers) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            self.wait(writing, limit.saturating_sub(started.elapsed()))?;
            match step(&mut self.socket, &mut self.buffers) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}

impl Transport for Link {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let (mut sent, time) = (0, (Instant::now(), *timeout.after));
        while sent < amount {
            sent += self.transfer(true, time, |socket, buffers| {
                socket.send_with_flags(&buffers.output()[sent..amount], os::MSG_NOSIGNAL)
            })?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let time = (Instant::now(), *timeout.after);
        let amount =
            self.transfer(false, time, |socket, buffers| socket.read(buffers.input_append_buf()))?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// Requests are too far apart for a kept connection to be worth its staleness.
    fn is_open(&mut self) -> bool {
        false
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A forked child's copy must not keep the connection open.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
