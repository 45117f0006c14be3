//! Work that the pool gives back.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, mem};

use crate::error::Failure;
use crate::hooks::IncidentKind;
use crate::kernel::{Claim, Kernel};
use crate::outcome::{DropReason, Outcome};
use crate::work::Work;

/// How a task was submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// To run as soon as it could.
    Immediate,
    /// As a one-shot timer.
    Delayed,
    /// As a periodic task.
    Periodic,
}

trait ErasedWork: Any + Send {
    fn run(&mut self) -> Result<(), Failure>;
    fn release(self: Box<Self>, outcome: Outcome);
}

impl<W: Work> ErasedWork for W {
    fn run(&mut self) -> Result<(), Failure> {
        Work::run(self).map(drop)
    }

    fn release(self: Box<Self>, outcome: Outcome) {
        Work::release(*self, outcome);
    }
}

/// A task that never started, parted from its future and still runnable.
pub struct Unstarted {
    /// `None` once it is released or taken.
    work: Option<Box<dyn ErasedWork>>,
    name: Option<Arc<str>>,
    tag: usize,
    kind: TaskKind,
}

impl Unstarted {
    /// Wraps work, for [`HostTask::hand_back`](crate::host::HostTask::hand_back).
    pub fn new<W: Work>(work: W) -> Self {
        let mut work = Some(work);
        if let Some(wrapped) = (&mut work as &mut dyn Any).downcast_mut::<Option<Self>>() {
            return wrapped.take().expect("it was just put there");
        }
        let work = work.map(|work| Box::new(work) as _);
        Self { work, name: None, tag: 0, kind: TaskKind::Immediate }
    }

    pub(crate) fn labelled(mut self, claim: &Claim) -> Self {
        (self.name, self.tag) = (claim.shared_name().cloned(), claim.tag());
        self.kind = match claim.due() {
            Some(_) if claim.is_periodic() => TaskKind::Periodic,
            Some(_) => TaskKind::Delayed,
            None => TaskKind::Immediate,
        };
        self
    }

    /// The name that it was submitted with.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The tag that it was submitted with.
    pub fn tag(&self) -> usize {
        self.tag
    }

    /// How it was submitted.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// Runs it once, on this thread. Its value is dropped, and its old future stays as it is.
    pub fn run(mut self) -> Result<(), Failure> {
        let result = Failure::catch(|| Work::run(&mut self));
        Work::release(self, Outcome::of(&result));
        result
    }

    /// The host's work, if it is a `W`.
    pub fn work<W: Any>(&self) -> Option<&W> {
        (self.work.as_deref()? as &dyn Any).downcast_ref()
    }

    /// Takes the host's work out, unreleased, if it is a `W`.
    pub fn into_work<W: Any>(mut self) -> Result<W, Self> {
        if self.work::<W>().is_none() {
            return Err(self);
        }
        let work: Box<dyn Any> = self.work.take().expect("checked above");
        Ok(*work.downcast().expect("checked above"))
    }
}

impl Work for Unstarted {
    type Output = ();

    fn run(&mut self) -> Result<(), Failure> {
        ErasedWork::run(self.work.as_deref_mut().expect("it is taken only by value"))
    }

    fn release(mut self, outcome: Outcome) {
        if let Some(work) = self.work.take() {
            work.release(outcome);
        }
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            work.release(Outcome::Dropped(DropReason::HandedBack));
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Unstarted");
        out.field("name", &self.name).field("kind", &self.kind).finish_non_exhaustive()
    }
}

/// The tasks that a pool handed back: in queue order, then those behind keys, then the timers.
///
/// Dropping it without iterating over it reports the loss to the pool's error handler.
#[must_use = "these tasks never ran; dropping them unread is reported as an error"]
pub struct HandedBack {
    tasks: Vec<Unstarted>,
    kernel: Arc<Kernel>,
}

impl HandedBack {
    pub(crate) fn new(kernel: &Arc<Kernel>, tasks: Vec<Unstarted>) -> Self {
        Self { tasks, kernel: kernel.clone() }
    }

    /// How many tasks there are. This does not count as reading them.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Keeps only the tasks that `keep` picks, and releases the rest. This is not reading them either.
    pub fn retain(&mut self, keep: impl FnMut(&Unstarted) -> bool) {
        self.tasks.retain(keep);
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }
}

impl IntoIterator for HandedBack {
    type Item = Unstarted;
    type IntoIter = std::vec::IntoIter<Unstarted>;

    fn into_iter(mut self) -> Self::IntoIter {
        mem::take(&mut self.tasks).into_iter()
    }
}

impl Drop for HandedBack {
    fn drop(&mut self) {
        let hooks = &self.kernel.hooks;
        if !self.tasks.is_empty() {
            hooks.report(None, IncidentKind::UnreadHandBack(self.tasks.len()));
        }
        for task in self.tasks.drain(..) {
            hooks.attempt("task's destructor", || drop(task));
        }
    }
}

impl fmt::Debug for HandedBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tasks.fmt(f)
    }
}
