//! Putting a thread to sleep, and the seam through which a host sees it happen.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crate::error::WaitError;
use crate::spin;
use crate::sync::atomic::{AtomicU8, Ordering};
use crate::sync::{Condvar, Lock};
use crate::time::Moment;

const EMPTY: u8 = 0;
const PARKED: u8 = 1;
const NOTIFIED: u8 = 2;

/// A wake-up token for one thread. Waking a thread that is not asleep costs no system call.
///
/// `std::thread::park` would do, but for the thread-local that it leaves on foreign threads.
#[derive(Default)]
pub(crate) struct Parker {
    state: AtomicU8,
    lock: Lock<()>,
    wake: Condvar,
}

impl Parker {
    pub(crate) fn unpark(&self) {
        if self.state.swap(NOTIFIED, Ordering::AcqRel) == PARKED {
            // The sleeper holds the lock from its last look at the state until it waits.
            drop(self.lock.lock());
            self.wake.notify_one();
        }
    }

    /// Says whether the token came before the deadline, and uses it up.
    pub(crate) fn park(&self, deadline: Moment) -> bool {
        let mut guard = self.lock.lock();
        let mut state = self.state.swap(PARKED, Ordering::AcqRel);
        while state != NOTIFIED {
            guard = match deadline.remaining() {
                None => self.wake.wait(guard).unwrap_or_else(PoisonError::into_inner),
                Some(Duration::ZERO) => break,
                Some(limit) => {
                    let woken = self.wake.wait_timeout(guard, limit);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
            };
            state = self.state.load(Ordering::Acquire);
        }
        self.state.swap(EMPTY, Ordering::AcqRel) == NOTIFIED || state == NOTIFIED
    }

    pub(crate) fn spin_then_park(&self, deadline: Moment) -> bool {
        if spin::until(deadline, || self.state.load(Ordering::Relaxed) == NOTIFIED) {
            self.state.swap(EMPTY, Ordering::AcqRel);
            return true;
        }
        self.park(deadline)
    }
}

/// One stretch of waiting, as given to the [park wrapper](crate::Builder::park_wrapper).
pub struct Park<'a> {
    step: &'a mut (dyn FnMut(Moment) -> bool + Send),
    deadline: Moment,
    result: Option<Result<(), WaitError>>,
}

impl Park<'_> {
    /// Waits for at most `slice`, and says whether the stretch is over. Runs no user code.
    pub fn wait(&mut self, slice: Option<Duration>) -> bool {
        if self.result.is_none() {
            if (self.step)(self.deadline.min(Moment::after(slice))) {
                self.result = Some(Ok(()));
            } else if self.deadline.has_passed() {
                self.result = Some(Err(WaitError::TimedOut));
            }
        }
        self.result.is_some()
    }
}

type Wrapper = dyn Fn(&mut Park<'_>) + Send + Sync;

/// The way that a pool's workers and waiters block: directly, or through the host's wrapper.
#[derive(Clone, Default)]
pub(crate) struct Parking(pub(crate) Option<Arc<Wrapper>>);

impl Parking {
    /// Calls `step`, which blocks until the moment that it is given, until it returns true.
    pub(crate) fn block(
        &self,
        deadline: Moment,
        mut step: impl FnMut(Moment) -> bool + Send,
    ) -> Result<(), WaitError> {
        let mut park = Park { step: &mut step, deadline, result: None };
        match &self.0 {
            Some(wrapper) => wrapper(&mut park),
            None => while !park.wait(None) {},
        }
        park.result.unwrap_or(Err(WaitError::Aborted))
    }

    pub(crate) fn await_token(&self, parker: &Parker, deadline: Moment) -> Result<(), WaitError> {
        self.block(deadline, |until| parker.spin_then_park(until))
    }

    /// See [`spin::stand_back`]. A host may hold a lock that the other side needs to make progress.
    pub(crate) fn stand_back(&self, duration: Duration) {
        if self.0.is_none() {
            spin::stand_back(duration);
        }
    }
}
