//! The pool with both locks held, and what follows from unlocking it.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::admission::{Action, Counts};
use super::claim::Phase;
use super::crew::Worker;
use super::queue::{self, Outbox, Queue};
use super::scope::Scope;
use super::task::Task;
use super::waiters::{Event, Need, Sleeper};
use super::{HotGuard, Inbox, Kernel, State};
use crate::park::Parker;
use crate::time::Moment;

/// Something that may run user code, and so waits until the locks are released.
pub(crate) type Errand = Box<dyn FnOnce(&Arc<Kernel>) + Send>;

/// Runs errands that have others behind them, and so may not wait for the pool to be done.
pub(crate) fn run_errands(kernel: &Arc<Kernel>, errands: impl Iterator<Item = Errand>) {
    errands.for_each(|errand| Scope::enter(kernel, None, |_| errand(kernel)));
}

/// Both locks. Dropping this rebalances the pool, unlocks it, wakes threads and runs errands.
pub(crate) struct Locked<'a> {
    // Fields drop in order: the locks go before the aftermath happens.
    inbox: HotGuard<'a, Inbox>,
    outbox: HotGuard<'a, Outbox>,
    after: Aftermath<'a>,
    /// Takes the errands in place of this thread.
    courier: Option<&'a mut Vec<Errand>>,
}

struct Aftermath<'a> {
    kernel: &'a Arc<Kernel>,
    call: Option<Arc<Worker>>,
    calls: Vec<Arc<Worker>>,
    wakes: Vec<Arc<Parker>>,
    litter: Vec<Task>,
    errands: Vec<Errand>,
}

impl Kernel {
    #[inline]
    pub(crate) fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a> {
        let outbox = self.outbox.lock();
        let inbox = self.inbox.lock();
        let (calls, wakes, litter, errands) = Default::default();
        let after = Aftermath { kernel: self, call: None, calls, wakes, litter, errands };
        Locked { inbox, outbox, after, courier: None }
    }

    /// Locks for a thread that may run no user code: the errands are left in `errands`.
    pub(crate) fn lock_leaving<'a>(
        self: &'a Arc<Self>,
        errands: &'a mut Vec<Errand>,
    ) -> Locked<'a> {
        let mut pool = self.lock();
        pool.courier = Some(errands);
        pool
    }
}

impl<'a> Locked<'a> {
    pub(crate) fn kernel(&self) -> &'a Arc<Kernel> {
        self.after.kernel
    }

    pub(crate) fn counts(&self) -> Counts {
        let (runnable, due) = queue::exact_len(&self.outbox, &self.inbox.intake);
        let available = if self.paused { 0 } else { self.crew.available() };
        Counts { workers: self.crew.size, available, runnable, due, held: self.layers.keys.held() }
    }

    /// Workers that have a task, or that a task has claimed.
    pub(super) fn engaged(&self, counts: &Counts) -> usize {
        counts.workers - self.crew.available() + counts.runnable - counts.backlog()
    }

    /// Tells the monitors the counts, and says how many more tasks may queue before the next time.
    pub(crate) fn note_peaks(&mut self) -> usize {
        let counts = self.counts();
        let active = self.engaged(&counts);
        let free_workers = counts.available.saturating_sub(counts.runnable);
        self.monitors.note(active, counts.queued()).saturating_add(free_workers)
    }

    /// The name and the moment of acceptance of the first task in the queue that is being timed.
    pub(crate) fn oldest_stamp(&mut self) -> Option<(Option<Arc<str>>, Moment)> {
        const MOST_LOOKED_AT: usize = 4096;
        let queue = self.queue();
        let mut live = queue.entries().take(MOST_LOOKED_AT).filter(|task| !task.is_dead());
        live.find_map(|task| {
            let (accepted, _) = task.stamp.get().get()?;
            Some((task.claim().and_then(|claim| claim.shared_name()).cloned(), accepted))
        })
    }

    pub(super) fn queue(&mut self) -> Queue<'_> {
        let (front, back) = (&mut *self.outbox, &mut self.inbox.intake);
        Queue { front, back, litter: &mut self.after.litter }
    }

    pub(super) fn admit(&self, need: &Need) -> Action {
        if need.key.as_ref().is_some_and(|key| self.layers.keys.is_busy(key)) {
            return self.counts().admit_behind_key(&self.config);
        }
        // With no worker left, nothing else would ever make room.
        let may_spawn = need.may_spawn || self.crew.size == 0;
        self.counts().admit(&self.config, may_spawn && !self.paused)
    }

    /// Makes an accepted task runnable, as `Queued` or `Due`.
    pub(crate) fn enqueue(&mut self, task: Task, phase: Phase, priority: i32) {
        if let Some(claim) = task.claim() {
            claim.advance(phase);
        }
        // A task that has found a worker keeps it, however urgent the next one is.
        let available = if priority == 0 { 0 } else { self.counts().available };
        let mut queue = self.queue();
        queue.pin_claims(available);
        queue.push(task, phase, priority);
        queue.pin_claims(available);
    }

    /// Starts a queued task out of turn, for a caller that has its own reference to it.
    pub(crate) fn start_out_of_turn(&mut self, claim: &super::Claim) {
        let phase = claim.phase();
        claim.advance(Phase::Running);
        self.queue().leave_dead_entry(phase);
        // Its entry would come back to life when it is next due.
        if claim.is_periodic() {
            self.queue().sweep();
        }
    }

    /// Calls `visit` with every entry of the queue.
    pub(crate) fn for_each_queued(&mut self, visit: impl FnMut(&Task)) {
        self.queue().entries().for_each(visit);
    }

    pub(crate) fn later(&mut self, errand: impl FnOnce(&Arc<Kernel>) + Send + 'static) {
        self.after.errands.push(Box::new(errand));
    }

    /// Takes an entry that may be dropped only after the unlock.
    pub(crate) fn litter(&mut self, dead: impl Into<Task>) {
        self.after.litter.push(dead.into());
    }

    /// As [`litter`](Self::litter), for many.
    pub(crate) fn drop_later(&mut self, dead: Vec<impl Send + 'static>) {
        if !dead.is_empty() {
            self.later(|kernel| kernel.hooks.attempt("task's destructor", || drop(dead)));
        }
    }

    pub(crate) fn wake(&mut self, parker: Arc<Parker>) {
        self.after.wakes.push(parker);
    }

    pub(super) fn announce(&mut self, event: Event) {
        let observers = self.observers.take(event);
        self.after.wakes.extend(observers);
    }

    /// Makes every idle worker look at the pool again.
    pub(super) fn call_all(&mut self) {
        self.after.calls.extend(std::iter::from_fn(|| self.inbox.crew.call()));
    }

    /// Makes every blocked submitter decide again.
    pub(super) fn release_blocked(&mut self) {
        while let Some((_, sleeper)) = self.blocked.pop_front() {
            self.rouse(sleeper);
        }
    }

    fn rouse(&mut self, sleeper: Sleeper) {
        match sleeper {
            Sleeper::Thread(parker) => self.wake(parker),
            Sleeper::Callback(callback) => {
                self.later(|kernel| kernel.hooks.attempt("room callback", callback));
            }
        }
    }

    /// Whether no task is left that a worker might be needed for.
    pub(super) fn is_drained(&self) -> bool {
        let counts = self.counts();
        counts.runnable + counts.held + self.layers.timers.len() == 0
    }

    pub(super) fn is_idle(&self) -> bool {
        let counts = self.counts();
        counts.runnable + counts.held + self.reservations == 0
            && self.crew.available() == self.crew.size
    }

    /// Acts on whatever the counts now allow.
    fn rebalance(&mut self) {
        let lane_is_next = self.queue().tidy();
        if self.counts().runnable > 0 && !self.paused {
            self.after.call = self.crew.call_one();
            self.rouse_nested_waiters();
        }
        if !self.blocked.is_empty() {
            self.admit_blocked();
        }
        if self.observers.any(Event::Idle) && self.is_idle() {
            self.announce(Event::Idle);
        }
        if (self.state != State::Running || self.crew.on_call) && self.is_drained() {
            self.crew.on_call = false;
            self.call_all();
            self.begin_termination();
        }
        let (config, has_deadlines) = (&self.config, self.config.has_deadlines());
        let is_open = self.state == State::Running && !self.paused && !has_deadlines;
        let clear_way = if is_open { self.counts().clear_way(config) } else { 0 };
        self.clear_way = clear_way.min(self.note_peaks());
        self.outbox.detour = lane_is_next
            || self.paused
            || !self.blocked.is_empty()
            || self.crew.size > self.config.max_workers;
    }

    /// Wakes one submitter for which there is room. Its own unlock will wake the next.
    fn admit_blocked(&mut self) {
        // Nobody fits if the least demanding task does not, which spares a scan for each unlock.
        if self.admit(&Need { may_spawn: true, key: None }) == Action::Reject {
            return;
        }
        let fits = |pool: &Self| {
            pool.blocked.iter().position(|(need, _)| pool.admit(need) != Action::Reject)
        };
        while let Some((_, sleeper)) = fits(self).and_then(|at| self.blocked.remove(at)) {
            // A callback may never come back for the room, so it does not use up the wake.
            let will_return = matches!(sleeper, Sleeper::Thread(_));
            self.rouse(sleeper);
            if will_return {
                break;
            }
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Inbox;

    fn deref(&self) -> &Inbox {
        &self.inbox
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Inbox {
        &mut self.inbox
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.rebalance();
        if !self.after.litter.is_empty() {
            let litter = mem::take(&mut self.after.litter);
            self.drop_later(litter);
        }
        if let Some(courier) = &mut self.courier {
            courier.append(&mut self.after.errands);
        }
    }
}

impl Drop for Aftermath<'_> {
    fn drop(&mut self) {
        self.call.iter().chain(&self.calls).for_each(|worker| worker.parker().unpark());
        self.wakes.iter().for_each(|parker| parker.unpark());
        if let Some(last) = self.errands.pop() {
            run_errands(self.kernel, self.errands.drain(..));
            last(self.kernel);
        }
    }
}
