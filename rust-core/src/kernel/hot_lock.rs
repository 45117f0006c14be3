//! The lock that is taken for every task: one atomic write, where std's mutex needs two.
//!
//! An atomic read-modify-write costs about as much as all the rest of queueing a task. So this lock is
//! released with a plain store. The price is that the releaser can miss a thread that is just going to
//! sleep, and so sleepers wake by themselves after a short nap. Like std's, it has no process-wide
//! state for `fork` to catch locked.

use std::cell::UnsafeCell;
use std::hint::spin_loop;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::os;

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and a thread may be asleep on it.
const CONTENDED: u32 = 2;

/// Backing off leaves the cache line with the holder, who then gets a run of cheap turns.
const BACKOFF_PAUSES: [u32; 5] = [2, 8, 32, 64, 128];
const NAP: Duration = Duration::from_millis(1);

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
        if !self.try_take() {
            self.take_contended();
        }
        HotGuard(self, PhantomData)
    }

    #[inline]
    fn try_take(&self) -> bool {
        self.state.compare_exchange(FREE, HELD, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn take_contended(&self) {
        for pauses in BACKOFF_PAUSES.into_iter().filter(|_| os::has_several_cpus()) {
            (0..pauses).for_each(|_| spin_loop());
            if self.try_take() {
                return;
            }
        }
        // Others may still be asleep, so whoever gets it this way must wake the next.
        while self.state.swap(CONTENDED, Ordering::Acquire) != FREE {
            os::sleep_while(&self.state, CONTENDED, NAP);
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
