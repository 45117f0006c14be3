use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use corepool::ThreadPool;
use corepool_ops::{Alarm, AlarmKind, Builder, Event, Supervisor};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Two core workers, four at most, and a queue of ten.
pub fn pool(name: &str) -> ThreadPool {
    let builder = ThreadPool::builder().name(name).core_workers(2).max_workers(4);
    builder.queue_capacity(10).build().unwrap()
}

pub struct Events(Receiver<Event>);

impl Events {
    /// Skips events until `pick` takes one.
    pub fn next<T>(&self, pick: impl Fn(Event) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        let next = || self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        std::iter::from_fn(next).find_map(pick).expect("the event never came")
    }

    pub fn alarm(&self, kind: AlarmKind) -> Alarm {
        self.next(|event| match event {
            Event::Alarm(alarm) if alarm.kind == kind => Some(alarm),
            _ => None,
        })
    }

    pub fn message(&self, kind: &str) -> String {
        self.next(|event| (event.kind() == kind).then(|| event.to_string()))
    }
}

/// Samples quickly and logs nothing.
pub fn watching(pool: &ThreadPool) -> (Builder, Events) {
    let (sender, receiver) = mpsc::channel();
    let builder = Supervisor::builder().pool(pool).sample_interval(Duration::from_millis(20));
    (builder.log(|_, _| {}).on_event(move |it| drop(sender.send(it.clone()))), Events(receiver))
}

pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Offers `tasks` tasks that all block until `then` has returned.
pub fn while_blocked<T>(
    pool: &ThreadPool,
    name: &str,
    tasks: usize,
    then: impl FnOnce() -> T,
) -> T {
    let gate = Arc::new(RwLock::new(()));
    let _shut = gate.write().unwrap();
    for gate in vec![gate.clone(); tasks] {
        let _ = pool.options().name(name).execute(move || drop(gate.read()));
    }
    then()
}

pub fn connect(supervisor: &Supervisor) -> TcpStream {
    TcpStream::connect(&supervisor.url().unwrap()["http://".len()..]).unwrap()
}

pub fn request(supervisor: &Supervisor, line: &str, host: &str) -> String {
    let (mut socket, mut response) = (connect(supervisor), String::new());
    socket.write_all(format!("{line} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}

/// A server that answers only when the test says so.
pub struct Peer(TcpListener);

impl Peer {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self, login: &str, path: &str) -> String {
        format!("http://{login}{}{path}", self.0.local_addr().unwrap())
    }

    pub fn accept(&self) -> TcpStream {
        eventually(|| self.0.accept().ok()).0
    }

    /// Answers the next request, and gives its head and body.
    pub fn answer(&self, status: u16, body: &str) -> (String, Vec<u8>) {
        let (mut socket, mut head) = (BufReader::new(self.accept()), String::new());
        while socket.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut received = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut received).unwrap();
        let reply = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        socket.get_mut().write_all(reply.as_bytes()).unwrap();
        (head, received)
    }
}
