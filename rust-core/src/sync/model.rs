//! Stand-ins for the clock and the OS's threads, which loom knows nothing of.
//!
//! Time passes only in a timed wait, which runs out at once. Loom may preempt the waiter before that,
//! so a model sees the time-out on either side of whatever it races with.

use std::cell::Cell;
use std::io;
use std::sync::LockResult;
use std::time::Duration;

use super::MutexGuard;
use crate::time::Moment;

const STACK_SIZE: usize = 1 << 15;

// All of a model's threads share one thread of the OS, and so this clock.
std::thread_local!(static NOW: Cell<u64> = const { Cell::new(1 << 30) });

pub(crate) fn monotonic_nanos() -> u64 {
    NOW.get()
}

pub(crate) use monotonic_nanos as coarse_monotonic_nanos;

#[derive(Default)]
pub(crate) struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        self.0.wait(guard)
    }

    pub(crate) fn wait_timeout<G>(&self, guard: G, limit: Duration) -> LockResult<(G, ())> {
        NOW.set(Moment::now().plus(limit).to_bits());
        Ok((guard, ()))
    }
}

/// Joins nothing: loom itself fails a model that leaves a thread blocked.
#[derive(Default)]
pub(crate) struct Threads(());

impl Threads {
    pub(crate) fn spawn(
        &self,
        _number: Option<u64>,
        _builder: std::thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        loom::thread::Builder::new().stack_size(STACK_SIZE).spawn(body).map(drop)
    }

    pub(crate) fn retire(&self, _number: u64) {}

    pub(crate) fn join(&self, _deadline: Moment) -> bool {
        true
    }
}
