//! The one word that says who owns a task, and the list of those who wait for it.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use once_cell::race::OnceBox;

use super::Kernel;
use crate::error::{TaskError, WaitError};
use crate::hooks::IncidentKind;
use crate::layers::LayerState;
use crate::options::TaskOptions;
use crate::outcome::{Outcome, TaskState};
use crate::park::Parker;
use crate::spin;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sync::{Lock, MutexGuard};
use crate::time::Moment;

const PHASE: u64 = 0b111;
const OUTCOME_SHIFT: u32 = 3;
const OUTCOME: u64 = 0b1111 << OUTCOME_SHIFT;
/// The outcome is visible, and the value or failure is in place.
const SETTLED: u64 = 1 << 7;
/// The body has left or can no longer start, and the captures are released.
const LEFT: u64 = 1 << 8;
const INTERRUPTED: u64 = 1 << 9;
/// The watcher list has been used, so whoever reaches a milestone must look at it.
const WATCHED: u64 = 1 << 10;
/// Somebody has been told of the failure.
const READ: u64 = 1 << 11;
/// A layer has state in the extras, and wants to know when the body starts and leaves.
const LAYERED: u64 = 1 << 12;
const PERIODIC: u64 = 1 << 13;
/// The upper half counts the handles that could still read the result.
const ONE_READER: u64 = 1 << 32;

/// Where a task is, which tells whoever withdraws it which count to lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Not accepted.
    New,
    Scheduled,
    /// Behind a busy key.
    Held,
    Queued,
    /// A timer in the queue.
    Due,
    /// The first task of a worker that is starting.
    Assigned,
    Running,
    /// The outcome is fixed.
    Closed,
}

impl Phase {
    #[inline]
    fn of(word: u64) -> Self {
        use Phase::*;
        [New, Scheduled, Held, Queued, Due, Assigned, Running, Closed][(word & PHASE) as usize]
    }

    #[inline]
    pub(crate) fn is_waiting(self) -> bool {
        !matches!(self, Self::New | Self::Running | Self::Closed)
    }
}

/// A point in a task's end that can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// Its future shows the outcome.
    Settled,
    /// It has settled, its body has left or can no longer start, and its captures are released.
    Left,
}

impl Milestone {
    #[inline]
    fn is_in(self, word: u64) -> bool {
        let bits = if self == Self::Left { SETTLED | LEFT } else { SETTLED };
        word & bits == bits
    }
}

pub(crate) enum Waiter {
    Thread(Arc<Parker>),
    Async(Waker),
    Callback(Box<dyn FnOnce(Outcome) + Send>),
    /// A callback that is of no use once its owner is gone.
    Owned(Weak<dyn Send + Sync>, Box<dyn FnOnce(Outcome) + Send>),
}

impl Waiter {
    /// Keeps the list from growing when a long task is polled, or watched again and again.
    fn makes_stale(&self, older: &Self) -> bool {
        match (self, older) {
            // Only a unique handle can be polled, so the older waker is the same caller's.
            (Self::Async(_), Self::Async(_)) => true,
            (Self::Owned(..), Self::Owned(owner, _)) => owner.strong_count() == 0,
            _ => false,
        }
    }
}

/// What few tasks need, kept out of line so that the rest stay small.
#[derive(Default)]
struct Extras {
    name: Option<Arc<str>>,
    tag: usize,
    watchers: Lock<Vec<(Milestone, Waiter)>>,
    layers: Lock<LayerState>,
}

/// The pool's part of a future: its state, its waiters, and its right to the task's captures.
pub struct Claim {
    word: AtomicU64,
    /// The bits of the moment when a timer is next due. Zero for other tasks.
    due: AtomicU64,
    pub(crate) kernel: Arc<Kernel>,
    extras: OnceBox<Extras>,
}

/// The word just after a milestone was reached.
#[derive(Clone, Copy)]
#[must_use = "watchers may need to be told"]
pub(crate) struct Reached(u64);

impl Reached {
    #[inline]
    pub(crate) fn is_watched(self) -> bool {
        self.0 & WATCHED != 0
    }

    #[inline]
    pub(crate) fn has_readers(self) -> bool {
        self.0 >= ONE_READER
    }

    #[inline]
    pub(crate) fn outcome(self) -> Outcome {
        Outcome::ALL[((self.0 & OUTCOME) >> OUTCOME_SHIFT) as usize]
    }
}

impl Claim {
    /// The current state. A task that was never accepted reads as queued.
    pub fn state(&self) -> TaskState {
        let word = self.load();
        match Phase::of(word) {
            _ if word & SETTLED != 0 => TaskState::Done(Reached(word).outcome()),
            Phase::Scheduled => TaskState::Scheduled,
            Phase::Running | Phase::Closed => TaskState::Running,
            _ => TaskState::Queued,
        }
    }

    /// The outcome, once the task has settled.
    #[inline]
    pub fn outcome(&self) -> Option<Outcome> {
        self.reached(Milestone::Settled)
    }

    /// The outcome, once the task has reached `milestone`.
    #[inline]
    pub fn reached(&self, milestone: Milestone) -> Option<Outcome> {
        let word = self.load();
        milestone.is_in(word).then(|| Reached(word).outcome())
    }

    /// The task's name.
    pub fn name(&self) -> Option<&str> {
        self.shared_name().map(|name| &**name)
    }

    /// The task's tag.
    pub fn tag(&self) -> usize {
        self.extras.get().map_or(0, |extras| extras.tag)
    }

    /// How long until a timer is next due: `Err` with how long ago, once it is. `None` for a task
    /// that is no timer.
    pub fn delay(&self) -> Option<Result<Duration, Duration>> {
        let (due, now) = (self.due()?, Moment::now());
        Some(if due > now { Ok(due.since(now)) } else { Err(now.since(due)) })
    }

    /// Whether the task belongs to the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.kernel.is_inherited()
    }

    /// Calls `callback` once, on the thread that reaches `milestone`, or now if it is past.
    /// Callbacks run in the order that they were added, after blocked threads are woken.
    pub fn on(&self, milestone: Milestone, callback: impl FnOnce(Outcome) + Send + 'static) {
        self.watch(milestone, Waiter::Callback(Box::new(callback)));
    }

    /// Records that the task's failure was shown to somebody, and says whether that is news.
    pub fn mark_read(&self) -> bool {
        self.load() & READ == 0 && self.word.fetch_or(READ, Ordering::AcqRel) & READ == 0
    }

    /// Sends an unwanted outcome to the error handler, unless somebody has read it.
    /// To be called when nobody can read it any more.
    #[inline]
    pub fn report_if_unread(&self, failure: impl FnOnce() -> Option<crate::Failure>) {
        if let Some(outcome) = self.outcome()
            && outcome.is_unwanted()
            && !self.is_inherited()
            && self.mark_read()
            && let Some(error) = TaskError::from_outcome(outcome, failure())
        {
            self.kernel.hooks.report(self.name(), IncidentKind::Task(error));
        }
    }
}

impl Claim {
    #[inline]
    pub(crate) fn new(kernel: &Arc<Kernel>, phase: Phase, options: &TaskOptions) -> Self {
        let extras = if options.has_label() {
            let (name, tag) = (options.name.clone(), options.tag);
            OnceBox::with_value(Box::new(Extras { name, tag, ..Default::default() }))
        } else {
            OnceBox::new()
        };
        let word = AtomicU64::new(phase as u64 | ONE_READER);
        Self { word, due: AtomicU64::new(0), kernel: kernel.clone(), extras }
    }

    #[inline]
    fn load(&self) -> u64 {
        self.word.load(Ordering::Acquire)
    }

    #[inline]
    fn update(&self, change: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        self.word.fetch_update(Ordering::AcqRel, Ordering::Acquire, change).ok()
    }

    fn extras(&self) -> &Extras {
        self.extras.get_or_init(Box::default)
    }

    #[inline]
    pub(crate) fn shared_name(&self) -> Option<&Arc<str>> {
        self.extras.get()?.name.as_ref()
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        Phase::of(self.load())
    }

    /// Moves to `next` unless the outcome is fixed, and gives the phase that it was in.
    #[inline]
    pub(crate) fn advance(&self, next: Phase) -> Phase {
        let open = |word| (Phase::of(word) != Phase::Closed).then_some(word & !PHASE | next as u64);
        self.update(open).map_or(Phase::Closed, Phase::of)
    }

    /// Fixes the outcome of a task that is in `phase`, and says whether it was.
    #[inline]
    pub(crate) fn close(&self, phase: Phase, outcome: Outcome, interrupt: bool) -> bool {
        let closed = Phase::Closed as u64
            | (outcome.index() as u64) << OUTCOME_SHIFT
            | if interrupt { INTERRUPTED } else { 0 };
        self.update(|word| (Phase::of(word) == phase).then_some(word | closed)).is_some()
    }

    /// The outcome of a closed task, settled or not.
    pub(crate) fn fixed_outcome(&self) -> Outcome {
        Reached(self.load()).outcome()
    }

    /// Raises the token of a cancelled task that has not left, and says whether there was one.
    pub(crate) fn interrupt_last_run(&self) -> bool {
        let is_running = |word| word & LEFT == 0 && Reached(word).outcome() == Outcome::Cancelled;
        self.update(|word| is_running(word).then_some(word | INTERRUPTED)).is_some()
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.load() & INTERRUPTED != 0
    }

    #[inline]
    pub(crate) fn reach(&self, settled: bool, left: bool) -> Reached {
        let bits = if settled { SETTLED } else { 0 } | if left { LEFT } else { 0 };
        // The bits are new, so adding sets them: one instruction, where `fetch_or` would loop.
        Reached(self.word.fetch_add(bits, Ordering::AcqRel) + bits)
    }

    pub(crate) fn add_reader(&self) {
        if self.word.fetch_add(ONE_READER, Ordering::Relaxed) > u64::MAX / 2 {
            std::process::abort(); // As `Arc` does: a wrapped count would free the result early.
        }
    }

    /// Says whether the task has settled and this was its last reader, who must then clean up.
    #[inline]
    pub(crate) fn remove_reader(&self) -> bool {
        let word = self.word.fetch_sub(ONE_READER, Ordering::AcqRel) - ONE_READER;
        word & SETTLED != 0 && !Reached(word).has_readers()
    }

    pub(crate) fn due(&self) -> Option<Moment> {
        Some(self.due.load(Ordering::Relaxed)).filter(|&bits| bits != 0).map(Moment::from_bits)
    }

    pub(crate) fn set_due(&self, due: Moment) {
        self.due.store(due.to_bits(), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_layered(&self) -> bool {
        self.load() & LAYERED != 0
    }

    pub(crate) fn is_periodic(&self) -> bool {
        self.load() & PERIODIC != 0
    }

    pub(crate) fn set_layers(&self, state: LayerState) {
        let periodic = if state.is_periodic() { PERIODIC } else { 0 };
        *self.layers() = state;
        self.word.fetch_or(LAYERED | periodic, Ordering::AcqRel);
    }

    pub(crate) fn clear_layers(&self) {
        self.word.fetch_and(!(LAYERED | PERIODIC), Ordering::AcqRel);
    }

    pub(crate) fn layers(&self) -> MutexGuard<'_, LayerState> {
        self.extras().layers.lock()
    }

    /// Blocks until the task reaches `milestone`.
    pub(crate) fn wait(
        &self,
        milestone: Milestone,
        deadline: Moment,
    ) -> Result<Outcome, WaitError> {
        let is_reached = || milestone.is_in(self.load());
        let mut parker = None;
        let result = self.kernel.parking.block(deadline, |until| {
            if parker.is_none() && spin::until(until, is_reached) {
                return true;
            }
            let listed = || {
                let parker = Arc::default();
                self.wake_at(milestone, &parker);
                parker
            };
            parker.get_or_insert_with(listed).park(until)
        });
        if let (Err(_), Some(parker)) = (result, parker) {
            self.forget(&parker);
        }
        result.map(|()| self.fixed_outcome())
    }

    pub(crate) fn wake_at(&self, milestone: Milestone, parker: &Arc<Parker>) {
        self.watch(milestone, Waiter::Thread(parker.clone()));
    }

    pub(crate) fn forget(&self, parker: &Arc<Parker>) {
        let is_it = |waiter: &_| matches!(waiter, Waiter::Thread(p) if Arc::ptr_eq(p, parker));
        self.extras().watchers.lock().retain(|(_, waiter)| !is_it(waiter));
    }

    pub(crate) fn watch(&self, milestone: Milestone, waiter: Waiter) {
        if let Some(outcome) = self.reached(milestone) {
            return self.tell(waiter, outcome);
        }
        if self.is_inherited() {
            return;
        }
        let mut watchers = self.extras().watchers.lock();
        // On the same word as the milestone: either it sees the flag, or this sees the milestone.
        let word = self.word.fetch_or(WATCHED, Ordering::AcqRel);
        if milestone.is_in(word) {
            drop(watchers);
            return self.tell(waiter, Reached(word).outcome());
        }
        let from =
            if matches!(waiter, Waiter::Async(_) | Waiter::Owned(..)) { 0 } else { watchers.len() };
        let stale: Vec<_> =
            watchers.extract_if(from.., |(_, old)| waiter.makes_stale(old)).collect();
        watchers.push((milestone, waiter));
        drop(watchers);
        drop(stale);
    }

    /// Wakes the threads whose milestone is reached, and returns the other such waiters.
    #[cold]
    pub(crate) fn wake_threads(&self, reached: Reached) -> Vec<Waiter> {
        let mut watchers = self.extras().watchers.lock();
        let due = watchers.extract_if(.., |(milestone, _)| milestone.is_in(reached.0));
        let mut waiters: Vec<_> = due.map(|(_, waiter)| waiter).collect();
        drop(watchers);
        waiters.retain(|waiter| match waiter {
            Waiter::Thread(parker) => {
                parker.unpark();
                false
            }
            _ => true,
        });
        waiters
    }

    pub(crate) fn tell(&self, waiter: Waiter, outcome: Outcome) {
        self.kernel.hooks.attempt("completion callback", || match waiter {
            Waiter::Thread(parker) => parker.unpark(),
            Waiter::Async(waker) => waker.wake(),
            Waiter::Callback(callback) | Waiter::Owned(_, callback) => callback(outcome),
        });
    }
}
