//! Passing a value down to forked children.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

/// A value that one process keeps up to date, and that its forked children read without a lock.
pub(crate) struct Bequest<T> {
    value: AtomicPtr<T>,
    owner: u32,
    access: std::sync::Mutex<PhantomData<T>>,
}

impl<T: Clone + Sync> Bequest<T> {
    pub(crate) fn new(value: T) -> Self {
        let value = AtomicPtr::new(Box::into_raw(Box::new(value)));
        Self { value, owner: std::process::id(), access: Default::default() }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.owner != std::process::id()
    }

    /// Does nothing in a child.
    pub(crate) fn set(&self, value: T) {
        if !self.is_inherited() {
            let _access = crate::lock(&self.access);
            let old = self.value.swap(Box::into_raw(Box::new(value)), Ordering::AcqRel);
            // SAFETY: it came from a box, and readers in this process hold the lock.
            drop(unsafe { Box::from_raw(old) });
        }
    }

    pub(crate) fn get(&self) -> T {
        let _access = (!self.is_inherited()).then(|| crate::lock(&self.access));
        // SAFETY: a value is freed only after it is replaced, which the lock rules out in the owner
        // and which never happens in a child. So whenever the fork came, this one is whole.
        unsafe { &*self.value.load(Ordering::Acquire) }.clone()
    }
}

impl<T> Drop for Bequest<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and nobody else can reach it now.
        drop(unsafe { Box::from_raw(mem::replace(self.value.get_mut(), ptr::null_mut())) });
    }
}
