//! The per-task options struct.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;
use std::{iter, ptr};

use corepool::{Key, MissedRuns, OnFailure, Repeat, TaskOptions};

use crate::boundary::{Versioned, array, status, text};
use crate::job::{corepool_destroy_fn, corepool_finalizer_fn};
use crate::status::{Result, corepool_status};
use crate::values::{UNSET, choice, count, flag, given, limit, policy};

/// What a fixed-rate task does about runs that fell due while it was busy or kept waiting.
#[repr(C)]
pub enum corepool_missed_runs {
    /// Makes them all, back to back, as Java does.
    CatchUp = 0,
    /// Leaves them out, and keeps to the original times.
    Skip = 1,
    /// Leaves them out, and counts periods afresh from the end of the late run.
    Rebase = 2,
}

/// What a periodic task does after a run fails. Either way the error handler is told.
#[repr(C)]
pub enum corepool_on_failure {
    /// Ends, and fails its future.
    Stop = 0,
    /// Runs again when next due.
    KeepGoing = 1,
}

/// One task's settings. Start with corepool_options_init(). Wherever options are taken, NULL means
/// the defaults. They can be reused. Flags are 0 or 1. The struct only ever grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_options {
    /// Set by corepool_options_init().
    pub size: u64,
    /// Releases the argument, in place of the pool's `finalizer`.
    pub finalizer: corepool_finalizer_fn,
    /// Frees a result that is not NULL and that nobody took, on any thread: when the future is freed,
    /// or at once if there is none, or if the task failed or was interrupted.
    pub destroy_result: corepool_destroy_fn,
    /// Shown to hooks, in reports and on handed-back tasks, in UTF-8.
    pub name: *const c_char,
    /// Kept with the task and its future. The library never follows it.
    pub user_data: *mut c_void,
    /// Higher starts first; equals start in submission order. Default: 0.
    pub priority: i32,
    /// A corepool_rejection that overrides the pool's.
    pub rejection: i32,
    /// How long the task's own block policy waits. Default: forever.
    pub block_timeout: i64,
    /// Overrides the pool's `queue_timeout`. COREPOOL_FOREVER lifts it. Not for timers.
    pub queue_timeout: i64,
    /// Overrides the pool's `run_timeout`. COREPOOL_FOREVER lifts it.
    pub run_timeout: i64,
    /// Tasks whose keys have the same bytes run one at a time, in submission order. Needs a
    /// `queue_capacity` above 0. Not for timers.
    pub key: *const c_void,
    /// The key's length. Unset, the key is a C string.
    pub key_size: i64,
    /// Return COREPOOL_WOULD_BLOCK where the policy would make the caller wait, or run the task.
    pub non_blocking: i32,
    /// For the invoke calls: do not wait for interrupted bodies to leave.
    pub leave_running: i32,
    /// For a fixed-rate task: a corepool_missed_runs. Default: catch up.
    pub missed_runs: i32,
    /// For a periodic task: a corepool_on_failure. Default: stop.
    pub on_failure: i32,
}

// SAFETY: the 32-bit fields come in pairs, as the layout test checks.
unsafe impl Versioned for corepool_options {
    const SIZE_NAME: &str = "options size";
}

/// A `corepool_options`, checked.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) task: TaskOptions,
    pub(crate) finalizer: corepool_finalizer_fn,
    pub(crate) destroy_result: corepool_destroy_fn,
    pub(crate) leave_running: bool,
    missed_runs: MissedRuns,
    on_failure: OnFailure,
}

const MISSED_RUNS: [(i32, MissedRuns); 3] = [
    (corepool_missed_runs::CatchUp as i32, MissedRuns::CatchUp),
    (corepool_missed_runs::Skip as i32, MissedRuns::Skip),
    (corepool_missed_runs::Rebase as i32, MissedRuns::Rebase),
];

const ON_FAILURE: [(i32, OnFailure); 2] = [
    (corepool_on_failure::Stop as i32, OnFailure::Stop),
    (corepool_on_failure::KeepGoing as i32, OnFailure::KeepGoing),
];

impl corepool_options {
    fn defaults(size: usize) -> Self {
        Self {
            size: size as u64,
            finalizer: None,
            destroy_result: None,
            name: ptr::null(),
            user_data: ptr::null_mut(),
            priority: 0,
            rejection: UNSET,
            block_timeout: UNSET.into(),
            queue_timeout: UNSET.into(),
            run_timeout: UNSET.into(),
            key: ptr::null(),
            key_size: UNSET.into(),
            non_blocking: 0,
            leave_running: 0,
            missed_runs: corepool_missed_runs::CatchUp as i32,
            on_failure: corepool_on_failure::Stop as i32,
        }
    }

    /// # Safety
    /// `key` is NULL, or as long as `key_size` says.
    unsafe fn key(&self) -> Result<Option<Key>> {
        // SAFETY: by this function's contract.
        let bytes = unsafe {
            match given("key_size", self.key_size, count)? {
                None | Some(0) if self.key.is_null() => return Ok(None),
                None => CStr::from_ptr(self.key.cast()).to_bytes(),
                Some(size) => array("key", self.key.cast(), size)?,
            }
        };
        Ok(Some(bytes.into()))
    }
}

impl Options {
    /// Much quicker than `read`, for options that say no more than how to free things.
    ///
    /// # Safety
    /// As `read`.
    #[inline(always)]
    pub(crate) unsafe fn read_if_plain(options: *const corepool_options) -> Option<Self> {
        const SIZE: usize = size_of::<corepool_options>();
        const PLAIN: usize = offset_of!(corepool_options, name);
        if options.is_null() {
            return Some(Self::default());
        }
        // SAFETY: the size comes first. If it is ours, the struct is whole, and has no padding.
        let (options, is_plain) = unsafe {
            let options = (options.cast::<u64>().read() == SIZE as u64).then(|| &*options)?;
            let rest = |of: *const corepool_options| {
                of.byte_add(PLAIN).cast::<[u32; (SIZE - PLAIN) / 4]>().read()
            };
            let pairs = iter::zip(rest(options), rest(&corepool_options::defaults(SIZE)));
            (
                options,
                pairs.fold(0, |differences, (given, default)| differences | (given ^ default)) == 0,
            )
        };
        let (finalizer, destroy_result) = (options.finalizer, options.destroy_result);
        is_plain.then(|| Self { finalizer, destroy_result, ..Self::default() })
    }

    /// # Safety
    /// `options` is NULL, or as long as its `size` says, with valid pointers.
    pub(crate) unsafe fn read(options: *const corepool_options) -> Result<Self> {
        // SAFETY: by this function's contract.
        if let Some(plain) = unsafe { Self::read_if_plain(options) } {
            return Ok(plain);
        }
        let mut task = TaskOptions::default();
        // SAFETY: by this function's contract.
        let options = unsafe {
            let options = corepool_options::defaults(0).read_from(options)?;
            task.name = text("name", options.name)?.map(Into::into);
            task.key = options.key()?;
            options
        };
        task.tag = options.user_data.expose_provenance();
        task.priority = options.priority;
        task.rejection = policy(options.rejection, options.block_timeout)?;
        task.queue_timeout = given("queue_timeout", options.queue_timeout, limit)?;
        task.run_timeout = given("run_timeout", options.run_timeout, limit)?;
        task.non_blocking = flag("non_blocking", options.non_blocking)?;
        Ok(Self {
            task,
            finalizer: options.finalizer,
            destroy_result: options.destroy_result,
            leave_running: flag("leave_running", options.leave_running)?,
            missed_runs: choice("missed_runs", options.missed_runs, &MISSED_RUNS)?,
            on_failure: choice("on_failure", options.on_failure, &ON_FAILURE)?,
        })
    }

    pub(crate) fn apply_to(&self, repeat: Repeat) -> Repeat {
        repeat.missed_runs(self.missed_runs).on_failure(self.on_failure)
    }
}

/// Fills `options` with the defaults. Pass `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_options_init(
    options: *mut corepool_options,
    size: usize,
) -> corepool_status {
    // SAFETY: the caller gives the struct's true size.
    status(|| unsafe { corepool_options::defaults(size).write_to("options", options, size) })
}
