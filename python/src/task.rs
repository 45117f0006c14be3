//! The future as the core sees it.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use corepool::host::{Claim, HostTask, Settled};
use corepool::{DropReason, Failure, Outcome, TaskInfo, Unstarted};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::allocation::{Reader, track_if_needed};
use crate::call::Call;
use crate::errors::{exception_of, for_core};
use crate::future::NativeFuture;
use crate::interpreter::attached;
use crate::observers;

/// A reference that the collector is not told of, so a task that the pool holds stays alive.
pub struct TaskRef(ManuallyDrop<Py<NativeFuture>>);

impl TaskRef {
    #[inline]
    pub fn new(future: &Bound<'_, NativeFuture>) -> Self {
        Self(ManuallyDrop::new(future.clone().unbind()))
    }

    /// Lends out the call, which cannot stay under the future's guard while Python runs.
    #[inline]
    fn with_call<R>(&self, py: Python<'_>, borrower: impl FnOnce(&Call) -> R) -> R {
        let slot = &self.0.get().slot;
        let call = slot.with(py, |slot| slot.call.take()).expect("the captures are in place");
        let result = borrower(&call);
        slot.with(py, |slot| slot.call = Some(call));
        result
    }
}

/// The `corepool.Task` that a hook is shown.
pub fn describe(py: Python<'_>, info: TaskInfo<'_>) -> PyResult<Py<PyAny>> {
    let task = info.work::<TaskRef>().expect("a Python pool has no other kind of task");
    task.with_call(py, |call| call.describe(py, info.name(), info.tag(), None))
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: the core clones a task only on a thread that submits, awaits or runs it, and
        // those are attached. Attaching anew could free objects, under a pool lock.
        Self::new(self.0.bind(unsafe { Python::assume_attached() }))
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again. If the interpreter is gone, it is leaked.
        attached(|py| unsafe { ManuallyDrop::take(&mut self.0) }.drop_ref(py));
    }
}

impl HostTask for TaskRef {
    #[inline]
    fn claim(&self) -> &Claim {
        &self.0.get().claim
    }

    fn work(&self) -> &dyn Any {
        self
    }

    fn describe(&self) -> Option<Arc<str>> {
        attached(|py| self.with_call(py, |call| call.function_name(py)))?
    }

    #[inline]
    fn run(&self) -> Result<(), Failure> {
        for_core(|py| {
            let value = self.with_call(py, |call| call.run(py))?.unbind();
            drop(self.0.get().slot.with(py, |slot| slot.value.replace(value)));
            Ok(())
        })
    }

    #[inline]
    fn release(&self, outcome: Outcome, failure: Option<Failure>) {
        attached(|py| {
            let future = self.0.bind(py);
            let mut exception = failure.map(|failure| exception_of(py, &failure));
            let call = future.get().slot.with(py, |slot| {
                if outcome != Outcome::Succeeded {
                    std::mem::swap(&mut slot.value, &mut exception);
                }
                track_if_needed(future, slot, outcome);
                (slot.call.take(), slot.on_error.take_if(|_| !outcome.is_unwanted()))
            });
            drop((call, exception));
            // Asked now, and not in `publish`: without the GIL, a caller that is quick to read the
            // result, let go and submit again must still find this worker finishing.
            // SAFETY: this is a reference to the object.
            if unsafe { ffi::Py_REFCNT(future.as_ptr()) } == 1 {
                future.get().slot.with(py, |slot| slot.is_unheld = true);
            }
        });
    }

    fn hand_back(&self) -> Unstarted {
        let call = attached(|py| self.0.get().slot.with(py, |slot| slot.call.take()));
        self.release(Outcome::Dropped(DropReason::HandedBack), None);
        Unstarted::new(call.flatten().expect("its caller is attached, and the task is waiting"))
    }

    #[inline]
    fn publish(&self, settled: Settled<'_>) {
        attached(|py| {
            let future = self.0.bind(py);
            let (is_observed, is_unheld, reader) = future
                .get()
                .slot
                .with(py, |slot| (slot.observers.is_some(), slot.is_unheld, slot.reader));
            if is_observed || is_unheld || reader == Reader::Nobody {
                settled.before_user_code();
            }
            if is_observed {
                observers::publish(future);
            }
            // Without the GIL, freeing the future may be left to a submitter that is asleep.
            if reader == Reader::Nobody {
                future.get().report_if_unread();
            }
        });
    }
}
