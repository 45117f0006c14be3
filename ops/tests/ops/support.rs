use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use corepool::ThreadPool;
use corepool_ops::{Builder, Event, Supervisor};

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
