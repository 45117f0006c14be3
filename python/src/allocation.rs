//! A future's birth and death, and its dealings with the collector.

use std::cell::Cell;

use corepool::Outcome;
use corepool::host::Claim;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::crew::with_handler;
use crate::errors::failure_of;
use crate::future::{NativeFuture, Slot};
use crate::glue::glue;
use crate::guarded::Guarded;
use crate::interpreter::attached;

/// Who gets a future.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reader {
    #[default]
    User,
    /// The package's own code, as in `map`.
    Package,
    Nobody,
}

thread_local! {
    /// Carries a future's contents past `tp_new`, which takes only Python objects.
    static SEED: Cell<Option<NativeFuture>> = const { Cell::new(None) };
}

#[inline]
pub fn take_seed() -> Option<NativeFuture> {
    SEED.take()
}

/// Makes `corepool.Future`, which a `#[pyclass]` cannot be: it needs a Python base too.
pub fn make_class<'py>(glue: &Bound<'py, PyModule>) -> PyResult<Bound<'py, PyType>> {
    let native = glue.py().get_type::<NativeFuture>();
    let class = glue.call_method1("make_future_class", (&native,))?.cast_into::<PyType>()?;
    for class in [&native, &class] {
        // SAFETY: both are heap types with no instance yet. A `__del__` would fill the same slot,
        // but at the price of a method call for each future.
        unsafe { (*class.as_type_ptr()).tp_finalize = Some(finalize) };
    }
    Ok(class)
}

/// A future that no user gets needs no Python base, and cannot be given attributes. While the pool
/// holds it, it cannot be garbage either, so the collector is spared it until [`track_if_needed`].
#[inline]
pub fn create(py: Python<'_>, claim: Claim, slot: Slot) -> PyResult<Bound<'_, NativeFuture>> {
    let reader = slot.reader;
    let future = NativeFuture { claim, slot: Guarded::new(slot) };
    if reader != Reader::User {
        let future = Bound::new(py, future)?;
        // SAFETY: the object is live and its class supports the collector.
        unsafe { ffi::PyObject_GC_UnTrack(future.as_ptr().cast()) };
        return Ok(future);
    }
    let class = glue(py).future_class.bind(py).as_type_ptr();
    SEED.set(Some(future));
    // SAFETY: the class inherits `tp_new` from `NativeFuture`, so the result is null or a new
    // reference to one. The standard `__init__` is left out on purpose.
    unsafe {
        let new = (*class).tp_new.unwrap_unchecked();
        let object = new(class, PyTuple::empty(py).as_ptr(), std::ptr::null_mut());
        Ok(Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked())
    }
}

/// Called as a task is released. From then on its future is part of a cycle only by way of an
/// error, or of a result that can refer to other objects.
#[inline]
pub fn track_if_needed(future: &Bound<'_, NativeFuture>, slot: &Slot, outcome: Outcome) {
    // SAFETY: the objects are live, none of the calls runs Python, and only an untracked one is
    // tracked.
    unsafe {
        let may_refer = |value: &Py<PyAny>| ffi::PyType_IS_GC(ffi::Py_TYPE(value.as_ptr())) != 0;
        if slot.reader == Reader::Package
            && (outcome != Outcome::Succeeded || slot.value.as_ref().is_some_and(may_refer))
            && ffi::PyObject_GC_IsTracked(future.as_ptr()) == 0
        {
            ffi::PyObject_GC_Track(future.as_ptr().cast());
        }
    }
}

impl NativeFuture {
    /// To be called when nobody can read the future any more. An exception may be propagating.
    #[inline]
    pub fn report_if_unread(&self) {
        if self.claim.outcome().is_some_and(Outcome::is_unwanted) {
            attached(|py| self.report(py));
        }
    }

    #[cold]
    fn report(&self, py: Python<'_>) {
        let propagating = PyErr::take(py);
        let copy = |field: &Option<Py<PyAny>>| field.as_ref().map(|it| it.clone_ref(py));
        let (value, handler) = self.slot.with(py, |slot| (copy(&slot.value), copy(&slot.on_error)));
        with_handler(handler, || self.claim.report_if_unread(|| value.map(failure_of)));
        propagating.into_iter().for_each(|error| error.restore(py));
    }
}

/// Runs before the collector clears any of a cycle, so an unread traceback is still whole.
unsafe extern "C" fn finalize(object: *mut ffi::PyObject) {
    crate::finalization::cover_thread();
    // SAFETY: CPython calls a finalizer attached, with a live instance of its class. PyO3 is told so
    // only if there is something to report.
    unsafe {
        let future = Borrowed::from_ptr(Python::assume_attached(), object);
        let future = future.cast_unchecked::<NativeFuture>();
        if future.get().claim.outcome().is_some_and(Outcome::is_unwanted) {
            Python::attach_unchecked(|py| future.get().report(py));
        }
    }
}

/// Only the Python subclass calls the finalizer when its last reference goes.
impl Drop for NativeFuture {
    #[inline]
    fn drop(&mut self) {
        self.report_if_unread();
    }
}
