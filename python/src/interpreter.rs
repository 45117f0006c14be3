//! Sharing the interpreter: the GIL, signals and exit.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use corepool::host::{self, Park};
use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::finalization::cover_thread;
use crate::glue::glue;
use crate::guarded::Guarded;

/// How long the main thread waits between looks for a signal.
pub const SIGNAL_SLICE: Duration = Duration::from_millis(20);

static MAIN_THREAD: AtomicU64 = AtomicU64::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

/// An exception that is meant for the main thread's Python code, and has the core in its way.
static DEFERRED: Guarded<Option<PyErr>> = Guarded::new(None);
static HAS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// Runs `code` attached, on any thread. `None` means that the interpreter is finalizing.
#[inline]
pub fn attached<R>(code: impl FnOnce(Python<'_>) -> R) -> Option<R> {
    cover_thread();
    // SAFETY: it has no preconditions.
    let is_visitor =
        cfg!(not(Py_3_13)) && unsafe { ffi::PyGILState_GetThisThreadState() }.is_null();
    Python::try_attach(|py| {
        let result = code(py);
        if is_visitor && let Err(error) = glue(py).forget_visitor.call0(py) {
            error.write_unraisable(py, None);
        }
        result
    })
}

/// Records which thread handles signals.
#[pyfunction]
pub fn adopt_main_thread(ident: u64) {
    MAIN_THREAD.store(ident, Relaxed);
}

#[allow(clippy::useless_conversion, reason = "the width of `c_ulong` varies by target")]
pub fn is_main_thread() -> bool {
    // SAFETY: it has no preconditions.
    MAIN_THREAD.load(Relaxed) == u64::from(unsafe { ffi::PyThread_get_thread_ident() })
}

/// Records that the interpreter is exiting.
#[pyfunction]
pub fn begin_exit() {
    EXITING.store(true, std::sync::atomic::Ordering::SeqCst);
}

/// Whether the interpreter is exiting.
#[pyfunction]
pub fn is_exiting() -> bool {
    EXITING.load(std::sync::atomic::Ordering::SeqCst)
}

/// The pools' park wrapper.
pub fn park(wait: &mut Park<'_>) {
    attached(|py| {
        let slice = is_main_thread().then_some(SIGNAL_SLICE);
        while !detached(py, || wait.wait(slice)) {
            if let Err(error) = py.check_signals().and_then(|()| raise_deferred(py)) {
                return defer(py, error);
            }
        }
    });
}

#[cfg(Py_GIL_DISABLED)]
fn detached(py: Python<'_>, wait: impl FnOnce() -> bool + Send) -> bool {
    py.detach(wait)
}

/// Whoever ends a wait still holds the GIL, and is often about to wait in turn. Asking for the GIL
/// in that instant costs a sleep and a wake-up, so the woken thread gives it a moment to let go.
#[cfg(not(Py_GIL_DISABLED))]
fn detached(py: Python<'_>, wait: impl FnOnce() -> bool + Send) -> bool {
    const MOMENT: Duration = Duration::from_micros(3);
    /// A hint: a waiter here has let go of the GIL since one last took it.
    static RELEASED: AtomicBool = AtomicBool::new(false);
    /// Moments in a row that were waited in vain, as when both threads share a CPU.
    static MISSES: AtomicU64 = AtomicU64::new(0);

    let is_over = py.detach(|| {
        RELEASED.store(true, Relaxed);
        let is_over = wait();
        if !RELEASED.load(Relaxed) {
            let (start, misses) = (std::time::Instant::now(), MISSES.load(Relaxed));
            let is_worth_it = misses < 4 || misses % 16 < 2;
            while is_worth_it && !RELEASED.load(Relaxed) && start.elapsed() < MOMENT {
                std::hint::spin_loop();
            }
            MISSES.store(if RELEASED.load(Relaxed) { 0 } else { misses + 1 }, Relaxed);
        }
        is_over
    });
    RELEASED.store(false, Relaxed);
    is_over
}

/// Does what the interpreter does between bytecodes, and native code never does by itself: hands
/// over the GIL if another thread has asked for it, and runs signal handlers.
#[inline]
pub fn breathe(py: Python<'_>) -> PyResult<()> {
    glue(py).breathe.call0(py).map(drop)
}

/// To be called with each exception of user code that the pool keeps or logs. A Ctrl-C that lands
/// in such code on the main thread must still reach the program.
pub fn pass_on_interrupt(py: Python<'_>, error: &PyErr) {
    if is_main_thread() && error.is_instance_of::<PyKeyboardInterrupt>(py) {
        defer(py, error.clone_ref(py));
    }
}

/// As [`pass_on_interrupt`], for code that has no business raising `SystemExit` either.
pub fn pass_on_exit(py: Python<'_>, error: &PyErr) {
    if is_main_thread() && !error.is_instance_of::<PyException>(py) {
        defer(py, error.clone_ref(py));
    }
}

/// Raises `error` at the next [`raise_deferred`] or bytecode, whichever comes first.
fn defer(py: Python<'_>, error: PyErr) {
    extern "C" fn raise(_: *mut c_void) -> c_int {
        attached(|py| raise_deferred(py).map_err(|error| error.restore(py)).map_or(-1, |()| 0))
            .unwrap_or(0)
    }
    drop(DEFERRED.with(py, |deferred| deferred.replace(error)));
    HAS_DEFERRED.store(true, Relaxed);
    // SAFETY: `raise` ignores its argument, and sets an exception whenever it returns -1.
    unsafe { ffi::Py_AddPendingCall(Some(raise), ptr::null_mut()) };
}

#[inline]
pub fn raise_deferred(py: Python<'_>) -> PyResult<()> {
    if HAS_DEFERRED.load(Relaxed) && is_main_thread() {
        HAS_DEFERRED.store(false, Relaxed);
        return DEFERRED.with(py, Option::take).map_or(Ok(()), Err);
    }
    Ok(())
}

/// The exception for which [`park`] gave up a wait.
pub fn abort_cause(py: Python<'_>) -> PyErr {
    raise_deferred(py).err().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

/// Whether the task that this thread is running has been asked to stop.
///
/// `cancel(interrupt=True)`, a `run_timeout` and `shutdown_now()` ask that. Once true it stays true
/// for that task, and for no other. It is false outside a task.
#[pyfunction]
pub fn interrupted() -> bool {
    corepool::interrupted()
}

/// Sleeps, and says whether it slept to the end. Outside a task it returns `None` at once.
#[pyfunction]
pub fn sleep_in_task(py: Python<'_>, duration: &Bound<'_, PyAny>) -> PyResult<Option<bool>> {
    let duration = crate::settings::length("duration", duration)?;
    let slept = host::is_in_task().then(|| corepool::sleep(duration).is_ok());
    raise_deferred(py).map(|()| slept)
}
