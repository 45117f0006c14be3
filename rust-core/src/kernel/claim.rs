//! The state that says who owns a task, and how far it has come.

use std::sync::Arc;
use std::time::Duration;

use once_cell::race::OnceBox;

use super::Kernel;
use super::watchers::Watchers;
use crate::error::TaskError;
use crate::hooks::IncidentKind;
use crate::layers::LayerState;
use crate::options::TaskOptions;
use crate::outcome::{Outcome, TaskState};
use crate::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};
use crate::sync::{Lock, MutexGuard};
use crate::time::Moment;

// The stage: a byte that says who owns the task. While the task waits, only a holder of the lock that
// guards its place may write it, and so needs no atomic read-modify-write.
const PHASE: u8 = 0b111;
const OUTCOME_SHIFT: u32 = 3;
const OUTCOME: u8 = 0b1111 << OUTCOME_SHIFT;
const INTERRUPTED: u8 = 1 << 7;

// The word: what any thread may see and add to at any time.
/// The outcome is visible, and the value or failure is in place.
const SETTLED: u32 = 1 << 0;
/// The body has left or can no longer start, and the captures are released.
const LEFT: u32 = 1 << 1;
/// The watcher list has been used, so whoever reaches a milestone must look at it.
const WATCHED: u32 = 1 << 2;
/// Somebody has been told of the failure.
const READ: u32 = 1 << 3;
/// A layer has state in the extras, and wants to know when the body starts and leaves.
const LAYERED: u32 = 1 << 4;
const PERIODIC: u32 = 1 << 5;
/// The upper bits count the handles that could still read the result.
const ONE_READER: u32 = 1 << 6;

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
    fn of(stage: u8) -> Self {
        use Phase::*;
        match stage & PHASE {
            0 => New,
            1 => Scheduled,
            2 => Held,
            3 => Queued,
            4 => Due,
            5 => Assigned,
            6 => Running,
            _ => Closed,
        }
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
    fn is_in(self, word: u32) -> bool {
        let bits = if self == Self::Left { SETTLED | LEFT } else { SETTLED };
        word & bits == bits
    }
}

/// What few tasks need, kept out of line so that the rest stay small.
#[derive(Default)]
struct Extras {
    name: Option<Arc<str>>,
    tag: usize,
    watchers: Lock<Watchers>,
    layers: OnceBox<Lock<LayerState>>,
}

// One thread allocates these and another frees them. Past this size, glibc takes a lock for that.
#[cfg(not(loom))]
const _: () = assert!(size_of::<Extras>() <= 120 && size_of::<Lock<LayerState>>() <= 120);

impl Extras {
    #[inline(never)]
    fn labelled(options: &TaskOptions) -> Box<Self> {
        Box::new(Self { name: options.name.clone(), tag: options.tag, ..Default::default() })
    }
}

/// The pool's part of a future: its state, its waiters, and its right to the task's captures.
pub struct Claim {
    word: AtomicU32,
    stage: AtomicU8,
    /// The bits of the moment when a timer is next due. Zero for other tasks.
    due: AtomicU64,
    pub(crate) kernel: Arc<Kernel>,
    extras: OnceBox<Extras>,
}

/// The word just after a milestone was reached.
#[derive(Clone, Copy)]
#[must_use = "watchers may need to be told"]
pub(crate) struct Reached(u32);

impl Reached {
    #[inline]
    pub(super) fn includes(self, milestone: Milestone) -> bool {
        milestone.is_in(self.0)
    }

    #[inline]
    pub(crate) fn is_watched(self) -> bool {
        self.0 & WATCHED != 0
    }

    #[inline]
    pub(crate) fn has_readers(self) -> bool {
        self.0 >= ONE_READER
    }
}

#[inline]
fn outcome_of(stage: u8) -> Outcome {
    Outcome::ALL[usize::from((stage & OUTCOME) >> OUTCOME_SHIFT)]
}

impl Claim {
    /// The current state. A task that was never accepted reads as queued.
    pub fn state(&self) -> TaskState {
        if let Some(outcome) = self.outcome() {
            return TaskState::Done(outcome);
        }
        match self.phase() {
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
        milestone.is_in(self.load()).then(|| self.fixed_outcome())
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

    /// Records that the task's failure was shown to somebody, and says whether that is news.
    pub fn mark_read(&self) -> bool {
        self.load() & READ == 0 && self.word.fetch_or(READ, Ordering::AcqRel) & READ == 0
    }

    /// Sends an unwanted outcome to the error handler, unless somebody has read it.
    /// To be called when nobody can read it any more.
    #[inline(always)]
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
    #[inline(always)]
    pub(crate) fn new(kernel: Arc<Kernel>, options: &TaskOptions) -> Self {
        let extras = if options.has_label() {
            OnceBox::with_value(Extras::labelled(options))
        } else {
            OnceBox::new()
        };
        let (word, stage) = (AtomicU32::new(ONE_READER), AtomicU8::new(Phase::New as u8));
        Self { word, stage, due: AtomicU64::new(0), kernel, extras }
    }

    #[inline]
    pub(crate) fn into_kernel(self) -> Arc<Kernel> {
        self.kernel
    }

    #[inline]
    fn load(&self) -> u32 {
        self.word.load(Ordering::Acquire)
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
        Phase::of(self.stage.load(Ordering::Acquire))
    }

    /// Moves on a task that is new or waiting, for a caller that holds the lock on its place.
    #[inline]
    pub(crate) fn advance(&self, next: Phase) {
        debug_assert!(self.phase() == Phase::New || self.phase().is_waiting());
        self.stage.store(next as u8, Ordering::Release);
    }

    /// Fixes the outcome of a task that is new or waiting. As for [`advance`](Self::advance).
    #[inline]
    pub(crate) fn close_unstarted(&self, outcome: Outcome) {
        self.stage.store(Self::closed(outcome), Ordering::Release);
    }

    /// Fixes the outcome of a running task, and says whether it was still open.
    #[inline]
    pub(crate) fn close_running(&self, outcome: Outcome, interrupt: bool) -> bool {
        self.leave_running(Self::closed(outcome) | if interrupt { INTERRUPTED } else { 0 })
    }

    /// Makes a periodic task a timer again, and says whether it was still open.
    pub(crate) fn reschedule(&self) -> bool {
        self.leave_running(Phase::Scheduled as u8)
    }

    #[inline]
    fn leave_running(&self, next: u8) -> bool {
        let running = Phase::Running as u8;
        self.stage.compare_exchange(running, next, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    #[inline]
    fn closed(outcome: Outcome) -> u8 {
        Phase::Closed as u8 | (outcome.index() as u8) << OUTCOME_SHIFT
    }

    /// The outcome of a closed task, settled or not.
    #[inline]
    pub(crate) fn fixed_outcome(&self) -> Outcome {
        outcome_of(self.stage.load(Ordering::Acquire))
    }

    /// Raises the token of a cancelled task that has not left, and says whether there was one.
    pub(crate) fn interrupt_last_run(&self) -> bool {
        let raise =
            |stage| (outcome_of(stage) == Outcome::Cancelled).then_some(stage | INTERRUPTED);
        self.load() & LEFT == 0
            && self.stage.fetch_update(Ordering::AcqRel, Ordering::Acquire, raise).is_ok()
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.stage.load(Ordering::Acquire) & INTERRUPTED != 0
    }

    #[inline]
    pub(crate) fn reach(&self, settled: bool, left: bool) -> Reached {
        let bits = if settled { SETTLED } else { 0 } | if left { LEFT } else { 0 };
        // The bits are new, so adding sets them: one instruction, where `fetch_or` would loop.
        Reached(self.word.fetch_add(bits, Ordering::AcqRel) + bits)
    }

    pub(crate) fn add_reader(&self) {
        if self.word.fetch_add(ONE_READER, Ordering::Relaxed) > u32::MAX / 2 {
            std::process::abort(); // As `Arc` does: a wrapped count would free the result early.
        }
    }

    /// Says whether the task has settled and this was its last reader, who must then clean up.
    #[inline]
    pub(crate) fn remove_reader(&self) -> bool {
        let is_last = |word: u32| word & SETTLED != 0 && word / ONE_READER == 1;
        // Nobody looks at the count again after that, so there is no need to lower it.
        is_last(self.load()) || is_last(self.word.fetch_sub(ONE_READER, Ordering::AcqRel))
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
        self.extras().layers.get_or_init(Box::default).lock()
    }

    pub(super) fn watchers(&self) -> MutexGuard<'_, Watchers> {
        self.extras().watchers.lock()
    }

    /// On the same word as the milestones: either one sees the flag, or this sees the milestone.
    pub(super) fn mark_watched(&self) -> Reached {
        Reached(self.word.fetch_or(WATCHED, Ordering::AcqRel))
    }
}
