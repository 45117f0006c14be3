//! A config's callbacks, as the core's closures.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use corepool::{Builder, Cause, Failure, Incident, IncidentKind, Rejection, TaskError, TaskInfo};

use crate::boundary::{Opaque, c_pointer, c_string};
use crate::config::corepool_config;
use crate::job::{Job, corepool_destroy_fn, corepool_task_info};
use crate::pool::{Keeper, with};
use crate::status::{
    COREPOOL_CALLBACK_FAILED, COREPOOL_DISCARDED, COREPOOL_HANDED_BACK, COREPOOL_INTERNAL_ERROR,
    corepool_status,
};
use crate::task::{self, check, corepool_failure};
use crate::tsan;
use crate::values::policies;

/// Why a rejection callback is asked.
#[repr(C)]
pub enum corepool_cause {
    /// The workers and the queue are all taken.
    Saturated = 0,
    /// The pool is shut down. The task is refused whatever the verdict.
    Shutdown = 1,
    /// The task needed a new thread, and none could be started.
    NoWorker = 2,
}

/// Something that went wrong, and that nobody else was told about. The library owns the struct.
#[repr(C)]
pub struct corepool_incident {
    /// All of it, in one line.
    pub message: *const c_char,
    /// The pool's name.
    pub pool: *const c_char,
    /// The name of the task concerned, or NULL.
    pub task: *const c_char,
    /// What a task or a callback failed with, or NULL.
    pub failure: *const corepool_failure,
    /// How many tasks it concerns.
    pub count: usize,
    /// The outcome of a task that nobody read; COREPOOL_CALLBACK_FAILED for any other callback's
    /// failure; COREPOOL_HANDED_BACK for a list that was freed unread; or COREPOOL_DISCARDED for the
    /// timers of a pool that was freed.
    pub status: corepool_status,
}

/// Returns 0. Any other value is a failure code, which goes to the error handler and costs nothing
/// else.
pub type corepool_hook_fn = Option<extern "C" fn(context: *mut c_void) -> c_int>;

/// Runs on the task's thread, and borrows `task`. A failure code fails the task, unrun.
pub type corepool_before_task_fn =
    Option<extern "C" fn(context: *mut c_void, task: *const corepool_task_info) -> c_int>;

/// Runs on the task's thread, before its future shows a result, and borrows its arguments. `failure`
/// is NULL unless the task failed. A failure code goes to the error handler.
pub type corepool_after_task_fn = Option<
    extern "C" fn(
        context: *mut c_void,
        task: *const corepool_task_info,
        outcome: corepool_status,
        failure: *const corepool_failure,
    ) -> c_int,
>;

/// Runs on any thread, for as long as one of the pool's futures lives, and borrows `incident`. Returns
/// 0, or a failure code to have the incident written to stderr after all.
pub type corepool_error_fn =
    Option<extern "C" fn(context: *mut c_void, incident: *const corepool_incident) -> c_int>;

/// Runs on the submitting thread, borrows `task`, and returns a corepool_rejection as its verdict. Any
/// other value refuses the task with COREPOOL_CALLBACK_FAILED.
pub type corepool_rejection_fn = Option<
    extern "C" fn(
        context: *mut c_void,
        task: *const corepool_task_info,
        cause: corepool_cause,
    ) -> c_int,
>;

/// A config's `context`, shared by its callbacks.
pub(crate) struct Context {
    pointer: Opaque,
    destroy: corepool_destroy_fn,
    is_ours: AtomicBool,
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy.filter(|_| *self.is_ours.get_mut()) {
            tsan::later_callback(|| destroy(self.pointer.get()));
        }
    }
}

impl Context {
    pub(crate) fn new(pointer: *mut c_void, destroy: corepool_destroy_fn) -> Arc<Self> {
        Arc::new(Self { pointer: Opaque(pointer), destroy, is_ours: AtomicBool::new(false) })
    }

    pub(crate) fn get(&self) -> *mut c_void {
        self.pointer.get()
    }

    /// The call has succeeded. Until now, dropping this left the context the caller's.
    pub(crate) fn adopt(&self) {
        self.is_ours.store(true, Ordering::Relaxed);
    }

    pub(crate) fn call(&self, callback: impl FnOnce(*mut c_void) -> c_int) -> c_int {
        tsan::callback(|| callback(self.get()))
    }

    fn show(
        &self,
        task: TaskInfo<'_>,
        callback: impl FnOnce(*mut c_void, *const corepool_task_info) -> c_int,
    ) -> c_int {
        let (mut job, name) = (Job::shown_in(task), task.name().map(c_string));
        let info = job.info(&name, task.tag());
        self.call(|context| callback(context, &info))
    }

    fn hook(&self, hook: corepool_hook_fn) -> Result<(), Failure> {
        hook.map_or(Ok(()), |hook| check(self.call(|context| hook(context))))
    }

    pub(crate) fn rejection(
        self: &Arc<Self>,
        judge: extern "C" fn(*mut c_void, *const corepool_task_info, corepool_cause) -> c_int,
        block_timeout: Option<Duration>,
    ) -> Rejection {
        let this = self.clone();
        Rejection::Callback(Arc::new(move |task, cause| {
            let cause = match cause {
                Cause::Saturated => corepool_cause::Saturated,
                Cause::Shutdown => corepool_cause::Shutdown,
                Cause::NoWorker => corepool_cause::NoWorker,
            };
            let verdict = this.show(task, |context, task| judge(context, task, cause));
            let known = policies(block_timeout).into_iter().find(|(number, _)| *number == verdict);
            known.map(|(_, policy)| policy).ok_or_else(|| task::failure(verdict))
        }))
    }

    pub(crate) fn add_hooks(
        self: &Arc<Self>,
        mut builder: Builder,
        config: &corepool_config,
        keeper: &Arc<Keeper>,
    ) -> Builder {
        let (this, hook, its_keeper) = (self.clone(), config.on_worker_start, keeper.clone());
        builder = builder.on_worker_start(move || {
            tsan::worker_starts(|| its_keeper.has_one_worker());
            this.hook(hook)
        });
        let (this, hook) = (self.clone(), config.on_worker_stop);
        builder = builder.on_worker_stop(move || {
            let result = this.hook(hook);
            tsan::worker_stops();
            result
        });
        let (this, hook, its_keeper) = (self.clone(), config.on_terminated, keeper.clone());
        builder = builder.on_terminated(move || {
            tsan::observe();
            let result = this.hook(hook);
            its_keeper.let_go();
            result
        });

        let before = config.before_task.map(|hook| {
            let this = self.clone();
            move |task: TaskInfo<'_>| check(this.show(task, |context, task| hook(context, task)))
        });
        let after = config.after_task.map(|hook| {
            let this = self.clone();
            move |task: TaskInfo<'_>, outcome: corepool::Outcome, failure: Option<&Failure>| {
                let (outcome, failure) = (outcome.into(), corepool_failure::of(failure));
                check(this.show(task, |context, task| hook(context, task, outcome, failure)))
            }
        });
        let on_error = config.on_error.map(|handler| {
            let this = self.clone();
            move |incident: &Incident<'_>| check(this.report(incident, handler))
        });
        builder = with(builder, before, Builder::before_task);
        builder = with(builder, after, Builder::after_task);
        with(builder, on_error, Builder::on_error)
    }

    fn report(
        &self,
        incident: &Incident<'_>,
        handler: extern "C" fn(*mut c_void, *const corepool_incident) -> c_int,
    ) -> c_int {
        let (status, failure, count) = match &incident.kind {
            IncidentKind::Task(error @ TaskError::Failed(failure)) => {
                (error.into(), Some(failure), 1)
            }
            IncidentKind::Task(error) => (error.into(), None, 1),
            IncidentKind::Callback { failure, .. } => (COREPOOL_CALLBACK_FAILED, Some(failure), 0),
            IncidentKind::UnreadHandBack(count) => (COREPOOL_HANDED_BACK, None, *count),
            IncidentKind::TimersDropped(count) => (COREPOOL_DISCARDED, None, *count),
            _ => (COREPOOL_INTERNAL_ERROR, None, 0),
        };
        let (message, pool) = (c_string(&incident.to_string()), c_string(incident.pool));
        let task = incident.task.map(c_string);
        let incident = corepool_incident {
            message: message.as_ptr(),
            pool: pool.as_ptr(),
            task: c_pointer(&task),
            failure: corepool_failure::of(failure),
            count,
            status,
        };
        tsan::observe();
        self.call(|context| handler(context, &incident))
    }
}
