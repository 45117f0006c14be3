//! Each Rust pool behind one interface.

use std::thread;

use corepool::{Builder, Policy};

use crate::Request;

const BOUNDED_CAPACITY: usize = 1024;

pub trait Pool: Sync {
    fn new(request: &Request) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Gives what waits for the value. A pool with no future of its own gets a one-shot channel.
    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || sender.send(task()).expect("the receiver waits"));
        || receiver.recv().expect("the task ran")
    }
}

impl Pool for corepool::ThreadPool {
    fn new(request: &Request) -> Self {
        let mut builder = Builder::fixed(request.workers);
        if request.workload == "block" {
            builder = builder.queue_capacity(BOUNDED_CAPACITY).rejection(Policy::Block(None));
        }
        let pool = builder.build().expect("the settings are valid");
        pool.prestart_all_core_workers().expect("they start");
        pool
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).expect("it is accepted");
    }

    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let future = self.submit(task).expect("it is accepted");
        || future.get().expect("the task ran")
    }
}

impl Pool for rayon::ThreadPool {
    fn new(request: &Request) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(request.workers).build().expect("it starts")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Pool for threadpool::ThreadPool {
    fn new(request: &Request) -> Self {
        Self::new(request.workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Pool for rusty_pool::ThreadPool {
    fn new(request: &Request) -> Self {
        rusty_pool::Builder::new().core_size(request.workers).max_size(request.workers).build()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let handle = self.evaluate(task);
        || handle.await_complete()
    }
}

/// Only its blocking pool is used.
impl Pool for tokio::runtime::Runtime {
    fn new(request: &Request) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.max_blocking_threads(request.workers).build().expect("it starts")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn submit(&self, task: impl FnOnce() -> usize + Send + 'static) -> impl FnOnce() -> usize {
        let handle = self.spawn_blocking(task);
        || self.handle().block_on(handle).expect("the task ran")
    }
}

/// None of those has a bound, so this is what a Rust user builds for back-pressure.
pub struct Channel(crossbeam_channel::Sender<Box<dyn FnOnce() + Send>>);

impl Pool for Channel {
    fn new(request: &Request) -> Self {
        let (sender, receiver) =
            crossbeam_channel::bounded::<Box<dyn FnOnce() + Send>>(BOUNDED_CAPACITY);
        for receiver in vec![receiver; request.workers] {
            thread::spawn(move || receiver.iter().for_each(|task| task()));
        }
        Self(sender)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).expect("the workers are there");
    }
}
