//! What few futures need: done callbacks, and the waiter protocol of the standard library.
//!
//! `concurrent.futures.wait` takes a future's `_condition`, reads its `_state` twice and appends to
//! its `_waiters`, and loses a wake-up if the state moves meanwhile. The core's claim stands still
//! for no lock. So once a future has a lock, its `_state` shows the end only from the moment when
//! the waiters are told, under that lock. The lock is made, and a finisher looks for it, under the
//! future's own guard: either the maker sees the end, or the finisher sees the lock.

use std::mem;

use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};

use crate::finalization::cover_thread;
use crate::future::{End, NativeFuture};
use crate::glue::glue;
use crate::interpreter::pass_on_exit;
use crate::names::name;

#[derive(Default)]
pub struct Observers {
    callbacks: Vec<Py<PyAny>>,
    standard: Option<StandardView>,
    /// What `set_result` or `set_exception` gave. It shows only if the task ends as cancelled.
    imposed: Option<End>,
    /// The exception for an end that raised none, kept so that every reader gets the same.
    stand_in: Option<Py<PyAny>>,
}

pub struct StandardView {
    lock: Py<PyAny>,
    pub waiters: Py<PyList>,
    is_announced: bool,
    /// Made in a forked child, so no thread that the child lacks can hold the lock.
    is_childs: bool,
}

impl Observers {
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(view) = &self.standard {
            visit.call(&view.lock)?;
            visit.call(&view.waiters)?;
        }
        if let Some(End::Result(value) | End::Exception(value)) = &self.imposed {
            visit.call(value)?;
        }
        self.callbacks.iter().chain(&self.stand_in).try_for_each(|object| visit.call(object))
    }
}

impl StandardView {
    fn clone_ref(&self, py: Python<'_>) -> Self {
        Self { lock: self.lock.clone_ref(py), waiters: self.waiters.clone_ref(py), ..*self }
    }
}

fn update<R>(future: &NativeFuture, py: Python<'_>, change: impl FnOnce(&mut Observers) -> R) -> R {
    future.slot.with(py, |slot| change(slot.observers.get_or_insert_default()))
}

fn inspect<R>(
    future: &NativeFuture,
    py: Python<'_>,
    look: impl FnOnce(&mut Observers) -> Option<R>,
) -> Option<R> {
    future.slot.with(py, |slot| look(slot.observers.as_mut()?))
}

/// Lists a callback, unless the future is done.
pub fn add_callback(future: &NativeFuture, callback: &Bound<'_, PyAny>) -> bool {
    future.slot.with(callback.py(), |slot| {
        let is_pending = !future.is_done();
        if is_pending {
            slot.observers.get_or_insert_default().callbacks.push(callback.clone().unbind());
        }
        is_pending
    })
}

pub fn callbacks(future: &NativeFuture, py: Python<'_>) -> Vec<Py<PyAny>> {
    let copy = |all: &mut Observers| Some(all.callbacks.iter().map(|f| f.clone_ref(py)).collect());
    inspect(future, py, copy).unwrap_or_default()
}

/// Says whether `end` is the first to be imposed, on a future that is not done.
pub fn impose_end(future: &NativeFuture, py: Python<'_>, end: End) -> bool {
    let mut end = Some(end);
    update(future, py, |observers| {
        if observers.imposed.is_none() && !future.is_done() {
            observers.imposed = end.take();
        }
    });
    end.is_none()
}

pub fn imposed_end(future: &NativeFuture, py: Python<'_>) -> Option<End> {
    inspect(future, py, |observers| match observers.imposed.as_ref()? {
        End::Result(value) => Some(End::Result(value.clone_ref(py))),
        End::Exception(exception) => Some(End::Exception(exception.clone_ref(py))),
        End::Cancelled => None,
    })
}

pub fn keep_stand_in(future: &NativeFuture, py: Python<'_>, fresh: Py<PyAny>) -> Py<PyAny> {
    update(future, py, |all| all.stand_in.get_or_insert_with(|| fresh.clone_ref(py)).clone_ref(py))
}

pub fn shows_as_done(future: &NativeFuture, py: Python<'_>) -> bool {
    let is_announced = |observers: &mut Observers| Some(observers.standard.as_ref()?.is_announced);
    future.is_done() && inspect(future, py, is_announced).unwrap_or(true)
}

pub fn standard_view(future: &NativeFuture, py: Python<'_>) -> PyResult<StandardView> {
    let is_childs = future.claim.is_inherited();
    let usable = |observers: &mut Observers| {
        let view = observers.standard.as_ref().filter(|view| view.is_childs == is_childs)?;
        Some(view.clone_ref(py))
    };
    if let Some(view) = inspect(future, py, usable) {
        return Ok(view);
    }
    cover_thread();
    let (lock, waiters) = (glue(py).new_lock.call0(py)?, PyList::empty(py).unbind());
    let mut fresh = StandardView { lock, waiters, is_announced: false, is_childs };
    let (view, _parents) = update(future, py, |observers| match usable(observers) {
        Some(rivals) => (rivals, None),
        None => {
            fresh.is_announced = future.is_done();
            (fresh.clone_ref(py), observers.standard.replace(fresh.clone_ref(py)))
        }
    });
    Ok(view)
}

/// The future's lock. Whoever has seen the result must find the future done under it, even if the
/// finisher has yet to get that far.
pub fn condition(future: &Bound<'_, NativeFuture>) -> PyResult<Py<PyAny>> {
    let view = standard_view(future.get(), future.py())?;
    if !view.is_announced && future.get().is_done() {
        announce(future, &view)?;
    }
    Ok(view.lock)
}

/// Tells the standard library's waiters, once, that the future is done.
fn announce(future: &Bound<'_, NativeFuture>, view: &StandardView) -> PyResult<()> {
    let (py, this) = (future.py(), future.get());
    let method = match this.peek(py)? {
        Some(End::Result(_)) => name!(py, "add_result"),
        Some(End::Exception(_)) => name!(py, "add_exception"),
        _ => name!(py, "add_cancelled"),
    };
    view.lock.call_method0(py, name!(py, "acquire"))?;
    let mark =
        |all: &mut Observers| Some(mem::replace(&mut all.standard.as_mut()?.is_announced, true));
    let mut told = Ok(());
    if inspect(this, py, mark) == Some(false) {
        for waiter in view.waiters.bind(py) {
            told = told.and(waiter.call_method1(method, (future,)).map(drop));
        }
    }
    view.lock.call_method0(py, name!(py, "release")).and(told)
}

/// Tells the waiters and then the callbacks. Nothing that they raise gets any further.
pub fn publish(future: &Bound<'_, NativeFuture>) {
    let py = future.py();
    let (view, callbacks) = update(future.get(), py, |observers| {
        let view = observers.standard.as_ref().filter(|view| !view.is_announced);
        (view.map(|view| view.clone_ref(py)), mem::take(&mut observers.callbacks))
    });
    let announced = view.iter().map(|view| announce(future, view));
    let called = callbacks.into_iter().map(|callback| callback.call1(py, (future,)).map(drop));
    for error in announced.chain(called).filter_map(Result::err) {
        let logged = log_failure(future, error.clone_ref(py));
        pass_on_exit(py, &error);
        logged.unwrap_or_else(|error| error.write_unraisable(py, Some(future)));
    }
}

pub fn log_failure(future: &Bound<'_, NativeFuture>, error: PyErr) -> PyResult<()> {
    let py = future.py();
    glue(py).log_callback_failure.call1(py, (future, error.into_value(py))).map(drop)
}
