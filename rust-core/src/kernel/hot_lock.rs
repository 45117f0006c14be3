//! The lock that is taken for every task: one atomic write, where std's mutex needs two.
//!
//! An atomic read-modify-write costs about as much as all the rest of queueing a task. So this lock is
//! released with a plain store. The price is that the releaser can miss a thread that is just going to
//! sleep, and so sleepers wake by themselves after a nap. Like std's, it has no process-wide
//! state for `fork` to catch locked.

use std::cell::{Cell, UnsafeCell};
use std::hint::spin_loop;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::time::Moment;
use crate::{os, spin};

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held by a thread that takes it for every task, and will be back for it at once.
const HELD_IN_STREAM: u32 = 2;
/// Held, and a thread may be asleep on it.
const CONTENDED: u32 = 3;

const BACKOFF_PAUSES: [u32; 6] = [2, 4, 8, 32, 64, 128];
/// Two streams that keep colliding do better taking turns of up to this long, since passing the lock's
/// cache line between them costs more than a short task does.
const LONGEST_TURN: Duration = Duration::from_micros(200);
/// A longer turn is slept through, which leaves the CPU to the other end of the queue.
const LONGEST_SPIN: Duration = Duration::from_micros(10);
const SHORTEST_TURN: Duration = Duration::from_nanos(200);
/// A collision this soon after the last one means that tasks are that short.
const SOON: Duration = Duration::from_nanos(1500);
/// A collision that is further back belonged to another stream.
const LONG_AGO: Duration = Duration::from_millis(10);
/// Only the thread that marks the lock as contended can be missed, so only its nap is short. If all
/// were, a thousand sleepers would keep the holder off the CPU.
const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(900);

#[derive(Default)]
#[repr(C)]
pub(crate) struct HotLock<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which there is one at a time.
unsafe impl<T: Send> Sync for HotLock<T> {}

pub(crate) struct HotGuard<'a, T>(&'a HotLock<T>, PhantomData<&'a mut T>);

impl<T> HotLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { state: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> HotGuard<'_, T> {
        if self.try_take(HELD).is_err() {
            self.take_contended(HELD);
        }
        HotGuard(self, PhantomData)
    }

    /// As [`lock`](Self::lock), for a caller that does so for one task after another.
    #[inline]
    pub(crate) fn lock_in_stream(&self) -> HotGuard<'_, T> {
        if let Err(holder) = self.try_take(HELD_IN_STREAM) {
            self.take_in_turn(holder);
        }
        HotGuard(self, PhantomData)
    }

    #[inline]
    fn try_take(&self, as_what: u32) -> Result<u32, u32> {
        self.state.compare_exchange(FREE, as_what, Ordering::Acquire, Ordering::Relaxed)
    }

    #[cold]
    fn take_in_turn(&self, holder: u32) {
        thread_local!(static LAST: Cell<Option<(Moment, Duration)>> = const { Cell::new(None) });
        if holder != HELD_IN_STREAM {
            return self.take_contended(HELD_IN_STREAM);
        }
        let turn = match LAST.get().map(|(ended, turn)| (Moment::now().since(ended), turn)) {
            Some((gap, turn)) if gap < SOON => turn * 2,
            Some((gap, turn)) if gap < LONG_AGO => turn / 4,
            _ => SHORTEST_TURN,
        };
        let turn = turn.clamp(SHORTEST_TURN, LONGEST_TURN);
        if turn <= LONGEST_SPIN {
            spin::stand_back(turn);
        } else {
            // The standard library's sleep would make every submit a pthread cancellation point.
            os::sleep_while(&AtomicU32::new(0), 0, turn);
        }
        if self.try_take(HELD_IN_STREAM).is_err() {
            self.take_contended(HELD_IN_STREAM);
        }
        LAST.set(Some((Moment::now(), turn)));
    }

    #[cold]
    fn take_contended(&self, as_what: u32) {
        for pauses in BACKOFF_PAUSES.into_iter().filter(|_| os::has_several_cpus()) {
            (0..pauses).for_each(|_| spin_loop());
            if self.try_take(as_what).is_ok() {
                return;
            }
        }
        // Others may still be asleep, so whoever gets it this way must wake the next.
        let mut nap = LONGEST_NAP;
        loop {
            match self.state.swap(CONTENDED, Ordering::Acquire) {
                FREE => return,
                CONTENDED => nap = LONGEST_NAP.min(nap * 2),
                _ => nap = SHORTEST_NAP,
            }
            os::sleep_while(&self.state, CONTENDED, nap);
        }
    }
}

impl<T> Drop for HotGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let state = &self.0.state;
        let has_sleeper = state.load(Ordering::Relaxed) == CONTENDED;
        state.store(FREE, Ordering::Release);
        if has_sleeper {
            os::wake_one(state);
        }
    }
}

impl<T> Deref for HotGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for HotGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::{fs, thread};

    use super::*;

    fn times_slept() -> u64 {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    }

    #[test]
    fn one_thread_holds_it_at_a_time() {
        os::cpu_count();
        let lock = HotLock::new(0u64);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..100_000).for_each(|_| *lock.lock() += 1));
                scope.spawn(|| (0..100_000).for_each(|_| *lock.lock_in_stream() += 1));
            }
        });
        assert_eq!(*lock.lock(), 800_000);
    }

    #[test]
    fn a_crowd_sleeps_while_the_holder_is_held_up() {
        let (lock, ready) = (HotLock::new(()), Barrier::new(21));
        let held = lock.lock();
        let wait = || {
            ready.wait();
            let before = times_slept();
            drop(lock.lock());
            times_slept() - before
        };
        thread::scope(|scope| {
            let crowd: Vec<_> = (0..20).map(|_| scope.spawn(wait)).collect();
            ready.wait();
            thread::sleep(SHORTEST_NAP * 300);
            drop(held);
            let naps: u64 = crowd.into_iter().map(|thread| thread.join().unwrap()).sum();
            assert!(naps < 20 * 30, "{naps}");
        });
    }

    #[test]
    fn a_sleeper_that_the_releaser_missed_wakes_by_itself() {
        let lock = HotLock::new(());
        std::mem::forget(lock.lock());
        thread::scope(|scope| {
            scope.spawn(|| drop(lock.lock()));
            while lock.state.load(Ordering::Relaxed) != CONTENDED {
                thread::yield_now();
            }
            lock.state.store(FREE, Ordering::Release);
        });
        assert_eq!(lock.state.load(Ordering::Relaxed), FREE);
    }
}
