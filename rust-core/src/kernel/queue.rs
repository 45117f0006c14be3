//! The queue: an intake that submitters append to, and an outbox that workers pop.
//!
//! Tasks of priority 0 flow from one to the other a segment at a time. The rest wait in lanes beside
//! the intake, and while any of those comes first, workers take the slow path.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use super::claim::Phase;
use super::task::Task;
use crate::os::prefetch;

const SEGMENT: usize = if cfg!(loom) { 2 } else { 1024 };

/// How many tasks ahead memory is fetched: enough to cover a transfer between distant cores.
const LOOKAHEAD: usize = 16;

/// The front of the queue.
#[derive(Default)]
pub(super) struct Outbox {
    ready: VecDeque<Task>,
    /// Live tasks that have ever left the queue.
    removed: u64,
    /// Live timers in the queue.
    due: usize,
    /// Dead entries in the queue.
    dead: usize,
    /// There is more to taking a task than popping `ready`, so workers must take both locks.
    pub(super) detour: bool,
}

/// The back of the queue.
#[derive(Default)]
pub(super) struct Intake {
    open: Vec<Task>,
    /// Live tasks that have ever joined the queue.
    added: u64,
    full: VecDeque<Vec<Task>>,
    /// Tasks whose claim on a worker has been pinned. Nothing overtakes or evicts them.
    claimed: VecDeque<Task>,
    /// By priority. None is empty.
    lanes: BTreeMap<i32, VecDeque<Task>>,
}

impl Outbox {
    /// Starts the next task, if that takes no more than this lock.
    #[inline]
    pub(super) fn start_next(&mut self) -> Option<Task> {
        if self.detour {
            return None;
        }
        let next = self.ready.front()?;
        if let Some(claim) = self.ready.get(LOOKAHEAD / 2).and_then(Task::claim) {
            // The rest of the task lies just behind its claim.
            prefetch(claim);
            prefetch(std::ptr::from_ref(claim).wrapping_byte_add(64));
        }
        let phase = start(next)?;
        self.count_out(phase);
        self.ready.pop_front()
    }

    pub(super) fn is_spent(&self) -> bool {
        self.ready.is_empty() && !self.detour
    }

    #[inline]
    fn count_out(&mut self, phase: Phase) {
        self.removed += 1;
        self.due -= usize::from(phase == Phase::Due);
    }
}

/// Marks a live task as running, and gives the phase that it was in.
#[inline]
fn start(task: &Task) -> Option<Phase> {
    let Some(claim) = task.claim() else { return Some(Phase::Queued) };
    // Nobody else can move a task out of waiting, since that takes the outbox lock.
    let phase = Some(claim.phase()).filter(|phase| phase.is_waiting())?;
    claim.advance(Phase::Running);
    Some(phase)
}

impl Intake {
    #[inline(always)]
    pub(super) fn push(&mut self, task: impl FnOnce() -> Task) {
        if self.open.len() == SEGMENT {
            self.seal();
        }
        self.open.reserve(1);
        // A worker was the last to touch this buffer, and unlocking waits for every store.
        prefetch(self.open.as_ptr().wrapping_add(self.open.len() + LOOKAHEAD));
        self.open.push(task());
        self.added += 1;
    }

    #[cold]
    fn seal(&mut self) {
        self.full.push_back(mem::replace(&mut self.open, Vec::with_capacity(SEGMENT)));
    }

    /// Whether there are tasks that have yet to move to the outbox.
    pub(super) fn has_news(&self) -> bool {
        !self.open.is_empty() || !self.full.is_empty()
    }
}

/// Both halves, for a caller that holds both locks.
pub(super) struct Queue<'a> {
    pub(super) front: &'a mut Outbox,
    pub(super) back: &'a mut Intake,
    /// Where dead entries go, since dropping one may run the host's code.
    pub(super) litter: &'a mut Vec<Task>,
}

/// The number of live tasks, and of timers among them.
pub(super) fn exact_len(front: &Outbox, back: &Intake) -> (usize, usize) {
    ((back.added - front.removed) as usize, front.due)
}

impl Queue<'_> {
    pub(super) fn push(&mut self, task: Task, phase: Phase, priority: i32) {
        self.front.due += usize::from(phase == Phase::Due);
        if priority == 0 {
            return self.back.push(|| task);
        }
        self.back.lanes.entry(priority).or_default().push_back(task);
        self.back.added += 1;
    }

    /// Puts a task that has been promised a worker ahead of all that have not.
    pub(super) fn push_claimed(&mut self, task: Task) {
        self.back.claimed.push_back(task);
        self.back.added += 1;
    }

    /// Accounts for a task that was taken out of waiting with its entry left in place.
    pub(super) fn leave_dead_entry(&mut self, phase: Phase) {
        self.front.count_out(phase);
        self.front.dead += 1;
    }

    pub(super) fn start_next(&mut self) -> Option<Task> {
        let task = self.pop_live(true)?;
        self.front.count_out(start(&task).expect("it is live"));
        Some(task)
    }

    /// The tasks that the outbox holds, ready to be popped.
    pub(super) fn ready(&self) -> usize {
        self.front.ready.len()
    }

    /// Fixes which tasks hold the claims on `available` workers, ahead of a change of order.
    pub(super) fn pin_claims(&mut self, available: usize) {
        // A task that was withdrawn has given up its claim.
        if available > 0 && self.front.dead > 0 {
            for task in mem::take(&mut self.back.claimed) {
                if task.is_dead() { self.discard(task) } else { self.back.claimed.push_back(task) }
            }
        }
        while self.back.claimed.len() < available
            && let Some(task) = self.pop_live(false)
        {
            self.back.claimed.push_back(task);
        }
    }

    /// Takes out the live tasks in the order that they would start.
    pub(super) fn drain(&mut self, claimed_too: bool) -> Vec<Task> {
        let mut tasks = Vec::new();
        while let Some(task) = self.pop_live(claimed_too) {
            self.front.count_out(task.claim().map_or(Phase::Queued, |claim| claim.phase()));
            tasks.push(task);
        }
        tasks
    }

    /// Takes out the oldest of the least urgent tasks, timers aside, up to priority `at_most`.
    pub(super) fn evict(&mut self, at_most: i32) -> Option<Task> {
        let mut lowest = i32::MIN;
        let victim = loop {
            let lane = self.back.lanes.range(lowest..).next().map(|(&priority, _)| priority);
            let ordinary = (lowest <= 0).then_some(0);
            let priority = lane.into_iter().chain(ordinary).min().filter(|&p| p <= at_most)?;
            match self.evict_in(priority) {
                Some(victim) => break victim,
                None => lowest = priority.checked_add(1)?,
            }
        };
        self.front.count_out(Phase::Queued);
        Some(victim)
    }

    fn evict_in(&mut self, priority: i32) -> Option<Task> {
        let mut timers = Vec::new();
        let victim = loop {
            match self.pop_lane(priority) {
                Some(task) if task.is_dead() => self.discard(task),
                Some(task) if task.claim().is_some_and(|c| c.phase() == Phase::Due) => {
                    timers.push(task);
                }
                other => break other,
            }
        };
        for timer in timers.into_iter().rev() {
            match priority {
                0 => self.front.ready.push_front(timer),
                _ => self.back.lanes.entry(priority).or_default().push_front(timer),
            }
        }
        victim
    }

    /// Every entry, dead or alive, in the order that they would start.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Task> {
        let Intake { open, full, claimed, lanes, .. } = &*self.back;
        let urgent = lanes.range(1..).rev().flat_map(|(_, lane)| lane);
        let ordinary = self.front.ready.iter().chain(full.iter().flatten()).chain(open);
        let lazy = lanes.range(..0).rev().flat_map(|(_, lane)| lane);
        claimed.iter().chain(urgent).chain(ordinary).chain(lazy)
    }

    /// Sweeps out dead entries if they outnumber the live ones, and says whether a lane is next.
    pub(super) fn tidy(&mut self) -> bool {
        if self.front.dead > exact_len(self.front, self.back).0 {
            self.sweep();
        }
        !self.back.claimed.is_empty() || self.top_lane().is_some_and(|priority| priority > 0)
    }

    #[cold]
    pub(super) fn sweep(&mut self) {
        let litter = &mut *self.litter;
        let mut sweep = |lane: &mut VecDeque<Task>| {
            let (dead, live): (Vec<_>, Vec<_>) = lane.drain(..).partition(Task::is_dead);
            litter.extend(dead);
            *lane = live.into();
            !lane.is_empty()
        };
        sweep(&mut self.front.ready);
        sweep(&mut self.back.claimed);
        self.back.lanes.retain(|_, lane| sweep(lane));
        let added = self.back.added;
        let segments = mem::take(&mut self.back.full).into_iter();
        for task in segments.chain([mem::take(&mut self.back.open)]).flatten() {
            if task.is_dead() { litter.push(task) } else { self.back.push(|| task) }
        }
        self.back.added = added;
        self.front.dead = 0;
    }

    fn top_lane(&self) -> Option<i32> {
        self.back.lanes.last_key_value().map(|(&priority, _)| priority)
    }

    fn discard(&mut self, dead: Task) {
        self.front.dead -= 1;
        self.litter.push(dead);
    }

    fn pop_live(&mut self, claimed_too: bool) -> Option<Task> {
        loop {
            let claimed = claimed_too.then(|| self.back.claimed.pop_front()).flatten();
            let task = claimed.or_else(|| match self.top_lane() {
                Some(priority) if priority > 0 => self.pop_lane(priority),
                Some(priority) => self.pop_lane(0).or_else(|| self.pop_lane(priority)),
                None => self.pop_lane(0),
            })?;
            if !task.is_dead() {
                return Some(task);
            }
            self.discard(task);
        }
    }

    fn pop_lane(&mut self, priority: i32) -> Option<Task> {
        if priority == 0 {
            if self.front.ready.is_empty() {
                self.refill();
            }
            return self.front.ready.pop_front();
        }
        let lane = self.back.lanes.get_mut(&priority)?;
        let task = lane.pop_front();
        if lane.is_empty() {
            self.back.lanes.remove(&priority);
        }
        task
    }

    /// Moves the oldest segment to the empty outbox. No task is copied.
    fn refill(&mut self) {
        if let Some(segment) = self.back.full.pop_front() {
            self.front.ready = segment.into();
            if self.back.full.is_empty() {
                self.back.full.shrink_to(16);
            }
        } else if !self.back.open.is_empty() {
            let spare = mem::take(&mut self.front.ready).into();
            self.front.ready = mem::replace(&mut self.back.open, spare).into();
        }
    }
}
