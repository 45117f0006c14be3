//! The kernel's primitives: std's, or loom's under `--cfg loom`.
//!
//! These are not parking_lot's, whose process-wide table of waiters can be left locked by `fork`.

#[cfg(loom)]
pub(crate) mod model;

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
        if cfg!(not(loom)) && crate::os::has_several_cpus() {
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
