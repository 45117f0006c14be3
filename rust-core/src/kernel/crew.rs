//! The workers as the pool sees them: how many there are, and which are free.

use std::sync::Arc;

use super::{Kernel, Scope};
use crate::metrics::{Meter, Timings};
use crate::outcome::Outcome;
use crate::park::Parker;
use crate::spin;
use crate::stats::Counters;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sync::{self, Padded};
use crate::time::Moment;

/// The part of a worker that other threads can reach.
pub(crate) struct Worker {
    /// Written by whoever calls the worker.
    parker: Padded<Parker>,
    /// Written only by the worker.
    tally: Padded<Tally>,
    pub(crate) meter: Padded<Meter>,
}

#[derive(Default)]
struct Tally {
    succeeded: AtomicU64,
    failed: AtomicU64,
    /// Odd while the finishing mark is raised.
    mark: AtomicU64,
}

/// Adds one to a counter that only this thread writes.
#[inline]
fn bump(counter: &AtomicU64) {
    counter.store(counter.load(Ordering::Relaxed) + 1, Ordering::Release);
}

impl Worker {
    pub(super) fn for_this_thread(number: u64) -> Self {
        let (parker, tally) = Default::default();
        Self { parker, tally, meter: Padded(Meter::for_this_thread(number)) }
    }

    pub(super) fn parker(&self) -> &Parker {
        &self.parker
    }

    #[inline]
    pub(super) fn count(&self, outcome: Outcome) {
        let tally = &self.tally;
        bump(if outcome == Outcome::Succeeded { &tally.succeeded } else { &tally.failed });
    }

    pub(super) fn add_counts_to(&self, counters: &mut Counters) {
        counters.add(Outcome::Succeeded, self.tally.succeeded.load(Ordering::Acquire));
        counters.add(Outcome::Failed, self.tally.failed.load(Ordering::Acquire));
    }

    /// Identifies the finishing mark, if it is raised.
    #[inline]
    pub(crate) fn mark(&self) -> Option<u64> {
        Some(self.tally.mark.load(Ordering::Acquire)).filter(|mark| mark % 2 == 1)
    }

    #[inline]
    pub(super) fn raise_mark(&self) {
        bump(&self.tally.mark);
    }

    #[inline]
    pub(super) fn lower_mark(&self) {
        if self.mark().is_some() {
            bump(&self.tally.mark);
        }
    }
}

#[derive(Default)]
pub(crate) struct Crew {
    /// Worker slots that are taken, including those whose thread is still being started.
    pub(crate) size: usize,
    /// The most recently idle is on top, so that spare workers age and retire.
    idle: Vec<Arc<Worker>>,
    /// Called, and yet to look at the queue.
    called: usize,
    /// The address of the latest of those, which spares it a search of the stack.
    last_called: usize,
    /// Starting with no first task.
    pub(super) starting: usize,
    /// Slots whose thread may yet be refused.
    pub(super) unconfirmed: usize,
    /// Workers that have given up their slot, and are in their stop hook.
    pub(super) leaving: usize,
    /// A worker that has timed out is staying until fewer are leaving.
    pub(super) is_exit_crowded: bool,
    /// An idle worker that would time out is staying for tasks that cannot run yet.
    pub(super) on_call: bool,
    pub(super) largest: usize,
    pub(crate) roster: Vec<Arc<Worker>>,
    /// The worker that last took a task under both locks.
    latest: Option<Arc<Worker>>,
}

impl Crew {
    #[inline]
    pub(crate) fn available(&self) -> usize {
        self.idle.len() + self.called + self.starting
    }

    pub(super) fn reserve(&mut self, with_task: bool) {
        self.size += 1;
        self.unconfirmed += 1;
        self.starting += usize::from(!with_task);
    }

    pub(super) fn confirm(&mut self) {
        self.unconfirmed -= 1;
        self.largest = self.largest.max(self.size - self.unconfirmed);
    }

    /// Whether a new task has to wake a worker.
    #[inline]
    pub(super) fn needs_call(&self) -> bool {
        self.called == 0 && !self.idle.is_empty()
    }

    pub(super) fn note_taker(&mut self, worker: &Arc<Worker>) {
        if !self.latest.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, worker)) {
            self.latest = Some(worker.clone());
        }
    }

    /// A worker that is likely to look at the queue sooner than a sleeper could, and its mark.
    pub(super) fn about_to_look(&self) -> Option<(Arc<Worker>, u64)> {
        let latest = self.latest.as_ref()?;
        let is_listed = self.idle.last().is_some_and(|top| Arc::ptr_eq(top, latest));
        let mark = (!is_listed).then(|| latest.mark())??;
        Some((latest.clone(), mark))
    }

    /// Picks the worker to wake for a runnable task, unless one is on its way.
    #[inline]
    pub(super) fn call_one(&mut self) -> Option<Arc<Worker>> {
        if self.called > 0 { None } else { self.call() }
    }

    /// Picks a worker to wake, whatever others are on their way.
    #[inline]
    pub(super) fn call(&mut self) -> Option<Arc<Worker>> {
        let worker = self.idle.pop()?;
        self.last_called = Arc::as_ptr(&worker).addr();
        self.called += 1;
        Some(worker)
    }

    pub(super) fn list(&mut self, worker: Arc<Worker>) {
        self.idle.push(worker);
    }

    /// Ends a listed worker's wait, whether it was called or timed out.
    pub(super) fn unlist(&mut self, worker: &Arc<Worker>) {
        let is_latest = self.last_called == Arc::as_ptr(worker).addr();
        if is_latest {
            self.last_called = 0;
        }
        match (!is_latest).then(|| position(&self.idle, worker)).flatten() {
            Some(at) => drop(self.idle.remove(at)),
            None => self.called -= 1,
        }
    }

    pub(super) fn retire(
        &mut self,
        worker: &Arc<Worker>,
        counters: &mut Counters,
        timings: &mut Timings,
    ) {
        self.latest.take_if(|latest| Arc::ptr_eq(latest, worker));
        worker.meter.retire_into(timings);
        self.size -= 1;
        self.leaving += 1;
        self.roster.swap_remove(position(&self.roster, worker).expect("it is listed"));
        worker.add_counts_to(counters);
    }

    /// The raised finishing marks.
    pub(super) fn marks(&self) -> Vec<(Arc<Worker>, u64)> {
        self.roster.iter().filter_map(|w| w.mark().map(|mark| (w.clone(), mark))).collect()
    }
}

impl Kernel {
    /// Waits until workers that were finishing are back in the pool's view, or in user code.
    pub(super) fn outwait(&self, marks: &[(Arc<Worker>, u64)]) {
        Scope::lower_own_mark();
        let fallen = || marks.iter().all(|(worker, mark)| worker.mark() != Some(*mark));
        let _ = self.parking.block(Moment::NEVER, |until| {
            spin::until(until, fallen) || {
                // The worker has lost its CPU, perhaps to this very thread.
                sync::yield_now();
                fallen()
            }
        });
    }
}

fn position(list: &[Arc<Worker>], worker: &Arc<Worker>) -> Option<usize> {
    list.iter().position(|other| Arc::ptr_eq(other, worker))
}
