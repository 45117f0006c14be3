//! Mutable state in a frozen class, at no cost where the GIL already guards it.

use pyo3::{PyTraverseError, Python};

/// The closures given to this type must not call Python, allocate a Python object or drop a
/// reference. A thread then never detaches while it has the value, so neither the collector nor a
/// forked child can find it in use.
#[derive(Default)]
pub struct Guarded<T>(
    #[cfg(not(Py_GIL_DISABLED))] std::cell::RefCell<T>,
    #[cfg(Py_GIL_DISABLED)] std::sync::Mutex<T>,
);

// SAFETY: `with` needs proof that this thread holds the GIL, and the collector, which alone calls
// `traverse`, holds it too.
#[cfg(not(Py_GIL_DISABLED))]
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub const fn new(value: T) -> Self {
        #[cfg(not(Py_GIL_DISABLED))]
        return Self(std::cell::RefCell::new(value));
        #[cfg(Py_GIL_DISABLED)]
        return Self(std::sync::Mutex::new(value));
    }

    #[inline]
    pub fn with<R>(&self, _attached: Python<'_>, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.lock())
    }

    /// For `__traverse__`, which has no `Python` token.
    #[inline]
    pub fn traverse(
        &self,
        visit: impl FnOnce(&T) -> Result<(), PyTraverseError>,
    ) -> Result<(), PyTraverseError> {
        visit(&self.lock())
    }

    #[inline]
    fn lock(&self) -> impl std::ops::DerefMut<Target = T> {
        #[cfg(not(Py_GIL_DISABLED))]
        return self.0.borrow_mut();
        #[cfg(Py_GIL_DISABLED)]
        return self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    }
}
