//! The kernel's primitives: std's, or loom's under `--cfg loom`.
//!
//! These are not parking_lot's, whose process-wide table of waiters can be left locked by `fork`.

#[cfg(loom)]
pub(crate) use loom::{
    sync::{Mutex, MutexGuard, atomic},
    thread::yield_now,
};
#[cfg(loom)]
pub(crate) use model::Condvar;
#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread::yield_now,
};

use std::ops::Deref;
use std::sync::PoisonError;

/// Declares a thread-local with no destructor, so that the library can be unloaded.
macro_rules! local {
    (static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(loom)]
        loom::thread_local!(static $name: $type = $value);
        #[cfg(not(loom))]
        std::thread_local!(static $name: $type = const { $value });
    };
}
pub(crate) use local;

/// A mutex for short critical sections that run no user code, and so are never poisoned.
#[derive(Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        if cfg!(not(loom))
            && let Ok(guard) = self.0.try_lock()
        {
            return guard;
        }
        self.lock_contended()
    }

    /// Backing off leaves the cache line with the holder, who then gets a run of cheap turns.
    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        if cfg!(not(loom)) {
            for pauses in [4, 16, 64, 128] {
                (0..pauses).for_each(|_| std::hint::spin_loop());
                if let Ok(guard) = self.0.try_lock() {
                    return guard;
                }
            }
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a value on cache lines of its own. Lines are fetched in pairs, hence 128.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Stand-ins for the clock and the OS's threads, which loom knows nothing of.
///
/// Time passes only in a timed wait, which runs out at once. Loom may preempt the waiter before that,
/// so a model sees the time-out on either side of whatever it races with.
#[cfg(loom)]
pub(crate) mod model {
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

        pub(crate) fn wait<'a, T>(
            &self,
            guard: MutexGuard<'a, T>,
        ) -> LockResult<MutexGuard<'a, T>> {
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
}
