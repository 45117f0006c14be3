//! What the current thread is doing for a pool, for the user code that it calls.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::Kernel;
use super::claim::Claim;
use super::crew::Worker;
use crate::error::Failure;
use crate::hooks::TaskInfo;
use crate::metrics::{Stamp, Stopwatch};
use crate::outcome::Outcome;
use crate::sync::atomic::Ordering;
use crate::sync::local;

local! {
    static CURRENT: Cell<*const ()> = Cell::new(ptr::null());
}

/// A stretch in which this thread runs user code that the pool's termination waits for: a worker's
/// life, a task run by its submitter or waiter, or the release of a withdrawn task.
pub(crate) struct Scope<'a> {
    pub(crate) kernel: &'a Arc<Kernel>,
    /// Set if this is a worker's own loop, so that finishing a task frees the worker.
    pub(super) worker: Option<&'a Worker>,
    /// The running task's claim, or null. It outlives the time for which it is set.
    claim: Cell<*const Claim>,
    /// Off for a task that its submitter runs, as in Java.
    calls_hooks: Cell<bool>,
    pub(super) stopwatch: Stopwatch,
    outer: Option<&'a Scope<'a>>,
}

/// Puts a cell's old value back, on unwinding too.
struct Restore<F: FnMut()>(F);

impl<F: FnMut()> Drop for Restore<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Scope<'_> {
    pub(crate) fn enter<R>(
        kernel: &Arc<Kernel>,
        worker: Option<&Worker>,
        code: impl FnOnce(&Scope<'_>) -> R,
    ) -> R {
        Self::with_current(|outer| {
            let (claim, stopwatch) = (Cell::new(ptr::null()), Stopwatch::default());
            let scope =
                Scope { kernel, worker, claim, calls_hooks: Cell::new(true), stopwatch, outer };
            let previous = CURRENT.with(|current| current.replace(ptr::from_ref(&scope).cast()));
            let _restore = Restore(|| CURRENT.with(|current| current.set(previous)));
            code(&scope)
        })
    }

    #[inline]
    pub(crate) fn with_current<R>(code: impl FnOnce(Option<&Scope<'_>>) -> R) -> R {
        // SAFETY: `enter` sets the pointer only while the scope lives, further up this same stack.
        code(unsafe { CURRENT.with(Cell::get).cast::<Scope<'_>>().as_ref() })
    }

    /// Calls `code` with this thread's scopes in `kernel`, innermost first.
    fn with_all_in<R>(
        kernel: &Kernel,
        code: impl FnOnce(&mut dyn Iterator<Item = &Scope<'_>>) -> R,
    ) -> R {
        Self::with_current(|current| {
            let all = std::iter::successors(current, |scope| scope.outer);
            code(&mut all.filter(|scope| ptr::eq(&**scope.kernel, kernel)))
        })
    }

    /// How many of this thread's scopes the pool is waiting for.
    pub(crate) fn depth_in(kernel: &Kernel) -> usize {
        Self::with_all_in(kernel, |scopes| scopes.count())
    }

    pub(crate) fn is_worker_of(kernel: &Kernel) -> bool {
        Self::with_all_in(kernel, |mut scopes| (&mut scopes).any(|scope| scope.worker.is_some()))
    }

    /// Keeps a thread from waiting for itself, should a host run user code under its mark.
    pub(super) fn lower_own_mark() {
        Self::with_current(|scope| scope.and_then(|scope| scope.worker).map(Worker::lower_mark));
    }

    pub(super) fn without_hooks(&self) -> &Self {
        self.calls_hooks.set(false);
        self
    }

    /// A failure here is the task's failure.
    #[inline]
    pub(super) fn before_task<'t>(
        &self,
        task: impl FnOnce() -> TaskInfo<'t>,
    ) -> Result<(), Failure> {
        match &self.kernel.hooks.before_task {
            Some(hook) if self.calls_hooks.get() => Failure::catch(|| hook(task())),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn after_task<'t>(
        &self,
        task: impl FnOnce() -> TaskInfo<'t>,
        outcome: Outcome,
        failure: Option<&Failure>,
    ) {
        let hooks = &self.kernel.hooks;
        if let Some(hook) = hooks.after_task.as_ref().filter(|_| self.calls_hooks.get()) {
            hooks.attempt("after_task hook", || hook(task(), outcome, failure));
        }
    }

    /// Makes `claim` the source of the interruption token while `code` runs.
    #[inline(always)]
    pub(super) fn running<R>(&self, claim: &Claim, code: impl FnOnce() -> R) -> R {
        self.claim.set(claim);
        let _restore = Restore(|| self.claim.set(ptr::null()));
        code()
    }

    pub(crate) fn with_claim<R>(&self, code: impl FnOnce(&Claim) -> R) -> Option<R> {
        // SAFETY: `running` sets the pointer only while it borrows the claim, up this same stack.
        unsafe { self.claim.get().as_ref() }.map(code)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.kernel.stopping.load(Ordering::Acquire)
            || self.with_claim(Claim::is_interrupted).unwrap_or(false)
    }

    /// Whether the worker looks for another task as soon as this one has ended.
    pub(crate) fn frees_worker(&self) -> bool {
        self.worker.is_some()
    }

    #[inline(always)]
    pub(crate) fn start_timing(&self, stamp: Stamp, claim: Option<&Claim>) {
        let meter = self.worker.map(|worker| &*worker.meter);
        self.stopwatch.start(stamp, claim.and_then(Claim::shared_name), meter);
    }

    /// Called as the body leaves.
    #[inline(always)]
    pub(super) fn stop_timing(&self, name: impl FnOnce() -> Option<Arc<str>>) {
        if self.stopwatch.is_timing() && !self.kernel.is_inherited() {
            let record = self.stopwatch.stop(name);
            match self.worker {
                Some(worker) => worker.meter.record(record),
                None => record(&mut self.kernel.inbox().timings),
            }
        }
    }

    #[inline(always)]
    pub(super) fn count(&self, outcome: Outcome) {
        match self.worker {
            Some(worker) if matches!(outcome, Outcome::Succeeded | Outcome::Failed) => {
                worker.count(outcome);
            }
            _ => self.count_in_pool(outcome),
        }
    }

    #[inline(never)]
    fn count_in_pool(&self, outcome: Outcome) {
        self.kernel.inbox().counters.add(outcome, 1);
    }
}
