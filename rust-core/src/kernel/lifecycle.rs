//! The five states and the pause, the calls that change them, and the waits for them.

use std::mem;
use std::sync::Arc;

use super::scope::Scope;
use super::waiters::Event;
use super::{Kernel, Locked};
use crate::error::WaitError;
use crate::hooks::IncidentKind;
use crate::outcome::{DropReason, Outcome};
use crate::sync::atomic::Ordering;
use crate::time::Moment;
use crate::unstarted::Unstarted;

/// Where a pool is in its life. It only ever advances, and may skip `Shutdown` or `Stop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// Taking tasks.
    Running,
    /// Taking no more, and finishing those that it has.
    Shutdown,
    /// The waiting tasks were handed back, and the running ones interrupted.
    Stop,
    /// No task or worker is left, and the terminated hook is running.
    Tidying,
    /// The terminated hook has returned.
    Terminated,
}

impl Locked<'_> {
    /// Also resumes a paused pool.
    fn advance_to(&mut self, state: State) {
        self.state = self.state.max(state);
        self.release_blocked();
        self.resume();
    }

    pub(crate) fn resume(&mut self) {
        let was_full = !self.counts().has_slot(&self.config);
        if mem::take(&mut self.paused) {
            self.grow_to(if was_full {
                self.config.max_workers
            } else {
                self.config.unforced_workers()
            });
            self.release_blocked();
        }
    }

    /// The only road to `Terminated`. The caller has seen that the pool is drained.
    pub(super) fn begin_termination(&mut self) {
        let winding_down = matches!(self.state, State::Shutdown | State::Stop);
        if !winding_down || self.crew.size + self.crew.leaving + self.reservations > 0 {
            return;
        }
        self.state = State::Tidying;
        self.dismiss_services();
        self.later(|kernel| {
            kernel.arena.close();
            let hooks = &kernel.hooks;
            Scope::enter(kernel, None, |_| hooks.call("terminated hook", &hooks.terminated));
            let mut pool = kernel.lock();
            pool.state = State::Terminated;
            pool.announce(Event::Terminated);
        });
    }
}

impl Kernel {
    pub(crate) fn state(&self) -> State {
        if self.is_inherited() { State::Terminated } else { self.inbox().state }
    }

    /// Has no effect after shutdown, which would otherwise never end.
    pub(crate) fn pause(self: &Arc<Self>) {
        let mut pool = self.lock();
        pool.paused = pool.state == State::Running;
    }

    pub(crate) fn shutdown(self: &Arc<Self>) {
        let mut pool = self.lock();
        pool.advance_to(State::Shutdown);
        pool.apply_shutdown_policies();
    }

    /// Shuts down, and drops the timers that would keep the pool going.
    pub(crate) fn shutdown_without_timers(self: &Arc<Self>) {
        let mut pool = self.lock();
        pool.advance_to(State::Shutdown);
        pool.layers.timers.close();
        let now = Moment::now();
        let timers = pool.take_timers(|timer| timer.due > now);
        let count = timers.len();
        if count > 0 {
            pool.later(move |kernel| kernel.hooks.report(None, IncidentKind::TimersDropped(count)));
            pool.end_taken(timers, Outcome::Dropped(DropReason::Discarded));
        }
        pool.apply_shutdown_policies();
    }

    pub(crate) fn shutdown_now(self: &Arc<Self>) -> Vec<Unstarted> {
        let mut pool = self.lock();
        let paused = pool.paused;
        let mut tasks = pool.take_waiting(paused);
        pool.layers.timers.close();
        tasks.append(&mut pool.take_timers(|_| true));
        pool.close_taken(&tasks, Outcome::Dropped(DropReason::HandedBack));
        self.stopping.store(true, Ordering::Release);
        pool.announce(Event::Stop);
        pool.advance_to(State::Stop);
        drop(pool);
        self.hand_back_all(tasks)
    }

    /// Waits for `Terminated`, then for the pool's own threads to end.
    pub(crate) fn await_termination(self: &Arc<Self>, deadline: Moment) -> Result<(), WaitError> {
        self.await_event(Event::Terminated, deadline, |pool| pool.state == State::Terminated)?;
        // The pool has terminated whether or not a thread's own destructors outlast the deadline.
        let _ = self.parking.block(deadline, |until| self.spawner.threads.join(until));
        Ok(())
    }

    pub(crate) fn wait_idle(self: &Arc<Self>, deadline: Moment) -> Result<(), WaitError> {
        self.await_event(Event::Idle, deadline, |pool| pool.is_idle())
    }

    fn await_event(
        self: &Arc<Self>,
        event: Event,
        deadline: Moment,
        has_happened: impl FnOnce(&Locked<'_>) -> bool,
    ) -> Result<(), WaitError> {
        if self.is_inherited() {
            return Err(WaitError::Forked);
        }
        let mut pool = self.lock();
        if has_happened(&pool) {
            return Ok(());
        }
        if deadline == Moment::NEVER && Scope::depth_in(self) > 0 {
            return Err(WaitError::OwnWorker);
        }
        if deadline.has_passed() {
            return Err(WaitError::TimedOut);
        }
        let parker = Arc::default();
        pool.observers.add(event, &parker);
        drop(pool);
        let result = self.parking.await_token(&parker, deadline);
        result.inspect_err(|_| self.inbox().observers.remove(event, &parker))
    }
}
