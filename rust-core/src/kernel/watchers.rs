//! The threads, wakers and callbacks that wait for one task.

use std::sync::{Arc, Weak};
use std::task::Waker;

use smallvec::SmallVec;

use super::claim::{Claim, Milestone, Reached};
use crate::error::WaitError;
use crate::hooks::HookResult;
use crate::outcome::Outcome;
use crate::park::Parker;
use crate::spin;
use crate::time::Moment;

/// A task's list, in the order that they were added.
pub(super) type Watchers = SmallVec<[(Milestone, Waiter); 1]>;

pub(crate) enum Waiter {
    Thread(Arc<Parker>),
    Async(Waker),
    Callback(Box<dyn FnOnce(Outcome) -> Result<(), crate::Failure> + Send>),
    /// The core's own callback, which is of no use once its owner is gone.
    Owned(Weak<dyn Send + Sync>, OwnCallback),
}

/// Calls what it is given before it runs any user code.
type OwnCallback = Box<dyn FnOnce(&dyn Fn()) + Send>;

/// Nearly always none, or one.
pub(crate) type Waiters = SmallVec<[Waiter; 1]>;

impl Waiter {
    /// Keeps the list from growing when a long task is polled, or watched again and again.
    fn makes_stale(&self, older: &Self) -> bool {
        match (self, older) {
            // Only a unique handle can be polled, so the older waker is the same caller's.
            (Self::Async(_), Self::Async(_)) => true,
            (Self::Owned(..), Self::Owned(owner, _)) => owner.strong_count() == 0,
            _ => false,
        }
    }
}

impl Claim {
    /// Calls `callback` once, on the thread that reaches `milestone`, or now if it is past.
    /// Callbacks run in the order that they were added, after blocked threads are woken.
    pub fn on<R: HookResult>(
        &self,
        milestone: Milestone,
        callback: impl FnOnce(Outcome) -> R + Send + 'static,
    ) {
        self.watch(milestone, Waiter::Callback(Box::new(|end| callback(end).into_result())));
    }

    /// Blocks until the task reaches `milestone`.
    pub(crate) fn wait(
        &self,
        milestone: Milestone,
        deadline: Moment,
    ) -> Result<Outcome, WaitError> {
        let is_reached = || self.reached(milestone).is_some();
        let mut parker = None;
        let result = self.kernel.parking.block(deadline, |until| {
            if parker.is_none() && spin::until(until, is_reached) {
                return true;
            }
            let listed = || {
                let parker = Arc::default();
                self.wake_at(milestone, &parker);
                parker
            };
            parker.get_or_insert_with(listed).park(until)
        });
        if let (Err(_), Some(parker)) = (result, parker) {
            self.forget(&parker);
        }
        result.map(|()| self.fixed_outcome())
    }

    pub(crate) fn wake_at(&self, milestone: Milestone, parker: &Arc<Parker>) {
        self.watch(milestone, Waiter::Thread(parker.clone()));
    }

    pub(crate) fn forget(&self, parker: &Arc<Parker>) {
        let is_it = |waiter: &_| matches!(waiter, Waiter::Thread(p) if Arc::ptr_eq(p, parker));
        self.watchers().retain(|(_, waiter)| !is_it(waiter));
    }

    pub(crate) fn watch(&self, milestone: Milestone, waiter: Waiter) {
        if let Some(outcome) = self.reached(milestone) {
            return self.tell(waiter, outcome, &|| ());
        }
        if self.is_inherited() {
            return;
        }
        let mut watchers = self.watchers();
        if self.mark_watched().includes(milestone) {
            drop(watchers);
            return self.tell(waiter, self.fixed_outcome(), &|| ());
        }
        let may_replace = matches!(waiter, Waiter::Async(_) | Waiter::Owned(..));
        let stale: Option<Vec<_>> = may_replace
            .then(|| watchers.drain_filter(|(_, old)| waiter.makes_stale(old)).collect());
        watchers.push((milestone, waiter));
        drop(watchers);
        drop(stale);
    }

    /// Wakes the threads whose milestone is reached, and returns the other such waiters.
    #[cold]
    pub(crate) fn wake_threads(&self, reached: Reached) -> Waiters {
        let mut watchers = self.watchers();
        let due = watchers.drain_filter(|(milestone, _)| reached.includes(*milestone));
        let mut waiters: Waiters = due.map(|(_, waiter)| waiter).collect();
        drop(watchers);
        waiters.retain(|waiter| match waiter {
            Waiter::Thread(parker) => {
                parker.unpark();
                false
            }
            _ => true,
        });
        waiters
    }

    pub(crate) fn tell(&self, waiter: Waiter, outcome: Outcome, before_user_code: &dyn Fn()) {
        if !matches!(waiter, Waiter::Owned(..)) {
            before_user_code();
        }
        self.kernel.hooks.attempt("completion callback", || {
            match waiter {
                Waiter::Thread(parker) => parker.unpark(),
                Waiter::Async(waker) => waker.wake(),
                Waiter::Owned(_, callback) => callback(before_user_code),
                Waiter::Callback(callback) => callback(outcome)?,
            }
            Ok(())
        });
    }
}
