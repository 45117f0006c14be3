//! What a running task calls: its token, and failing with more than a code.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{fmt, ptr};

use corepool::Failure;

use crate::boundary::{status, value};
use crate::job::corepool_destroy_fn;
use crate::status::{COREPOOL_INTERRUPTED, Error, corepool_status};
use crate::tsan;
use crate::values::duration;

/// The failure code that corepool.hpp keeps for itself. Its `detail` is a std::exception_ptr.
pub const COREPOOL_EXCEPTION_CODE: c_int = -2_000_000_001;

/// What a task or another callback failed with. The library owns the struct.
#[repr(C)]
pub struct corepool_failure {
    /// The code that it returned, or gave to corepool_fail().
    pub code: c_int,
    /// From corepool_fail(), or else "". Never NULL.
    pub message: *const c_char,
    /// From corepool_fail_with(), or else NULL.
    pub detail: *mut c_void,
}

impl corepool_failure {
    /// The view lasts as long as any clone of the failure.
    pub(crate) fn of(failure: Option<&Failure>) -> *const Self {
        let owned = failure.and_then(Failure::downcast_ref::<OwnedFailure>);
        owned.map_or(ptr::null(), |owned| &owned.view)
    }
}

struct OwnedFailure {
    view: corepool_failure,
    message: CString,
    destroy_detail: corepool_destroy_fn,
}

// SAFETY: the view points to the message beside it, and to a detail that the library never follows.
unsafe impl Send for OwnedFailure {}
// SAFETY: as above, and nothing in it changes.
unsafe impl Sync for OwnedFailure {}

impl OwnedFailure {
    fn new(code: c_int, message: &CStr, detail: *mut c_void, destroy: corepool_destroy_fn) -> Self {
        let message = message.to_owned();
        let view = corepool_failure { code, message: message.as_ptr(), detail };
        Self { view, message, destroy_detail: destroy }
    }
}

impl Drop for OwnedFailure {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy_detail {
            tsan::later_callback(|| destroy(self.view.detail));
        }
    }
}

impl fmt::Display for OwnedFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.view.code, self.message.to_string_lossy()) {
            (code, message) if message.is_empty() => write!(f, "code {code}"),
            (COREPOOL_EXCEPTION_CODE, message) => f.write_str(&message),
            (code, message) => write!(f, "{message} (code {code})"),
        }
    }
}

impl fmt::Debug for OwnedFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for OwnedFailure {}

/// Says that the failure is in `PENDING`, so that a callback which succeeds never looks there.
const SEE_PENDING: c_int = c_int::MIN + 0x00C0_FA11;

thread_local! {
    /// A box, or null. It is bare so that the thread-local has no destructor.
    static PENDING: Cell<*mut OwnedFailure> = const { Cell::new(ptr::null_mut()) };
}

fn replace_pending(failure: Option<OwnedFailure>) -> Option<OwnedFailure> {
    let old = PENDING.replace(failure.map_or(ptr::null_mut(), |new| Box::into_raw(Box::new(new))));
    // SAFETY: only this function writes there, and it writes boxes.
    (!old.is_null()).then(|| *unsafe { Box::from_raw(old) })
}

/// Reads what a callback returned.
#[inline(always)]
pub(crate) fn check(code: c_int) -> Result<(), Failure> {
    if code == 0 { Ok(()) } else { Err(failure(code)) }
}

#[cold]
pub(crate) fn failure(code: c_int) -> Failure {
    let pending = (code == SEE_PENDING).then(|| replace_pending(None)).flatten();
    Failure::new(pending.unwrap_or_else(|| OwnedFailure::new(code, c"", ptr::null_mut(), None)))
}

/// Fails with a message as well as a code: `return corepool_fail(errno, "no such order");`.
/// For a task, or any other callback that returns int, which must return the value at once.
/// `message` may be NULL.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_fail(code: c_int, message: *const c_char) -> c_int {
    // SAFETY: by the header's rules.
    unsafe { corepool_fail_with(code, message, ptr::null_mut(), None) }
}

/// As corepool_fail(), with a `detail` of your own for whoever reads the failure.
/// `destroy_detail`, unless NULL, is called with it on any thread once nobody can.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_fail_with(
    code: c_int,
    message: *const c_char,
    detail: *mut c_void,
    destroy_detail: corepool_destroy_fn,
) -> c_int {
    value(|| {
        // SAFETY: by the header's rules.
        let message = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } };
        replace_pending(Some(OwnedFailure::new(code, message, detail, destroy_detail)));
        Ok(())
    });
    SEE_PENDING
}

/// Whether the task that this thread is running has been asked to stop: by a cancel with interrupt,
/// by its `run_timeout`, or by corepool_shutdown_now(). It never reaches the worker's next task.
/// False outside a task.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_interrupted() -> bool {
    let is_interrupted = corepool::interrupted();
    if is_interrupted {
        tsan::observe();
    }
    is_interrupted
}

/// Sleeps, and returns COREPOOL_OK; or returns COREPOOL_INTERRUPTED as soon as
/// corepool_interrupted() is true. Outside a task it just sleeps.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_sleep(duration_ns: i64) -> corepool_status {
    status(|| {
        corepool::sleep(duration("duration_ns", duration_ns)?).map_err(|interrupted| {
            tsan::observe();
            Error::new(COREPOOL_INTERRUPTED, interrupted)
        })
    })
}
