//! User code that the pool calls around tasks and workers, and where its failures go.

use std::any::Any;
use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use crate::error::{Failure, TaskError};
use crate::outcome::Outcome;
use crate::unstarted::Unstarted;

/// What a hook or a rejection callback is told about a task.
#[derive(Clone, Copy)]
pub struct TaskInfo<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) tag: usize,
    pub(crate) work: &'a dyn Any,
}

impl<'a> TaskInfo<'a> {
    /// The task's [name](crate::TaskOptions::name).
    pub fn name(&self) -> Option<&'a str> {
        self.name
    }

    /// The task's [tag](crate::TaskOptions::tag).
    pub fn tag(&self) -> usize {
        self.tag
    }

    /// A host's own view of the task: its [`Work`](crate::host::Work), or what
    /// [`HostTask::work`](crate::host::HostTask::work) gives.
    pub fn work<W: Any>(&self) -> Option<&'a W> {
        let work = self.work;
        work.downcast_ref().or_else(|| work.downcast_ref::<Unstarted>()?.work())
    }
}

/// Something that went wrong and that nobody else was told about.
#[derive(Debug)]
#[non_exhaustive]
pub struct Incident<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The name of the task concerned, if there is one and it has one.
    pub task: Option<&'a str>,
    /// What happened.
    pub kind: IncidentKind,
}

/// What an [`Incident`] is about.
#[derive(Debug)]
#[non_exhaustive]
pub enum IncidentKind {
    /// A task ended badly and nobody read that, or a run of a periodic task failed.
    Task(TaskError),
    /// User code other than a task's body failed.
    Callback {
        /// Which, such as "after_task hook".
        role: &'static str,
        /// With what.
        failure: Failure,
    },
    /// This many tasks were handed back, and the list was dropped unread.
    UnreadHandBack(usize),
    /// This many timers were not yet due when the pool was dropped.
    TimersDropped(usize),
}

impl fmt::Display for Incident<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}", self.pool)?;
        if let Some(task) = self.task {
            write!(f, ", task {task:?}")?;
        }
        match &self.kind {
            IncidentKind::Task(error) => write!(f, ": {error}"),
            IncidentKind::Callback { role, failure } => write!(f, ": the {role} failed: {failure}"),
            IncidentKind::UnreadHandBack(count) => {
                write!(f, ": {count} unstarted task(s) were handed back and dropped unread")
            }
            IncidentKind::TimersDropped(count) => {
                write!(f, ": {count} timer(s) that were not yet due were dropped with the pool")
            }
        }
    }
}

/// What a hook may return: nothing, or a `Result` whose error counts as a panic would.
pub trait HookResult {
    /// The uniform view of it.
    fn into_result(self) -> Result<(), Failure>;
}

impl HookResult for () {
    fn into_result(self) -> Result<(), Failure> {
        Ok(())
    }
}

impl HookResult for Result<(), Failure> {
    fn into_result(self) -> Self {
        self
    }
}

type Done = Result<(), Failure>;
type Plain = Box<dyn Fn() -> Done + Send + Sync>;
type Before = Box<dyn Fn(TaskInfo<'_>) -> Done + Send + Sync>;
type After = Box<dyn Fn(TaskInfo<'_>, Outcome, Option<&Failure>) -> Done + Send + Sync>;
type Handler = Box<dyn Fn(&Incident<'_>) -> Done + Send + Sync>;

/// A pool's hooks. No panic gets out of these methods.
#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) pool: Arc<str>,
    pub(crate) worker_start: Option<Plain>,
    pub(crate) worker_stop: Option<Plain>,
    pub(crate) before_task: Option<Before>,
    pub(crate) after_task: Option<After>,
    pub(crate) terminated: Option<Plain>,
    pub(crate) error: Option<Handler>,
}

impl Hooks {
    pub(crate) fn call(&self, role: &'static str, hook: &Option<Plain>) {
        if let Some(hook) = hook {
            self.attempt(role, hook);
        }
    }

    /// Runs user code that has nobody to fail to.
    #[inline]
    pub(crate) fn attempt<R: HookResult>(&self, role: &'static str, code: impl FnOnce() -> R) {
        if let Err(failure) = Failure::catch(|| code().into_result()) {
            self.report(None, IncidentKind::Callback { role, failure });
        }
    }

    #[cold]
    pub(crate) fn report(&self, task: Option<&str>, kind: IncidentKind) {
        let incident = Incident { pool: &self.pool, task, kind };
        let handled = self.error.as_ref().map(|handler| Failure::catch(|| handler(&incident)));
        // Showing and dropping a failure are user code too. With stderr gone, nobody is left to tell.
        let _ = Failure::catch(move || {
            let line = match handled {
                Some(Ok(())) => return Ok(()),
                Some(Err(failure)) => {
                    format!("corepool: {incident} (and the error handler failed: {failure})\n")
                }
                None => format!("corepool: {incident}\n"),
            };
            io::stderr().write_all(line.as_bytes()).map_err(Failure::new)
        });
    }
}
