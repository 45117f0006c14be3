//! The threads that a pool starts by itself, kept so that every one of them is joined.

use std::collections::HashMap;
use std::io;
use std::sync::PoisonError;
use std::time::Duration;

use crate::os::{self, Joinable};
use crate::sync::{Condvar, Lock};
use crate::time::Moment;

#[derive(Default)]
pub(crate) struct Threads {
    handles: Lock<Handles>,
    joined: Condvar,
}

#[derive(Default)]
struct Handles {
    /// Workers, by their number.
    working: HashMap<u64, Joinable>,
    /// Retired workers and the timer threads: few enough to poll.
    leaving: Vec<Joinable>,
    /// The ids of those that were taken out of `leaving` by somebody who is now joining them.
    joining: Vec<u64>,
}

impl Threads {
    /// Starts a thread: a worker if it has a number.
    pub(crate) fn spawn(
        &self,
        number: Option<u64>,
        builder: std::thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        // Held across the start, so that the thread is listed before it can retire.
        let mut handles = self.handles.lock();
        handles.reap();
        let thread = Joinable::new(builder.spawn(body)?);
        match number {
            Some(number) => drop(handles.working.insert(number, thread)),
            None => handles.leaving.push(thread),
        }
        Ok(())
    }

    /// Called by a worker that is about to end.
    pub(crate) fn retire(&self, number: u64) {
        let mut handles = self.handles.lock();
        handles.reap();
        let thread = handles.working.remove(&number);
        handles.leaving.extend(thread);
    }

    /// Joins the threads of a terminated pool, and says whether all ended by the deadline.
    pub(crate) fn join(&self, deadline: Moment) -> bool {
        let (mut handles, me) = (self.handles.lock(), os::thread_id());
        loop {
            if let Some(at) = handles.leaving.iter().rposition(|thread| thread.id() != me) {
                let thread = handles.leaving.swap_remove(at);
                let id = thread.id();
                handles.joining.push(id);
                drop(handles);
                let unfinished = thread.join(deadline.remaining()).err();
                handles = self.handles.lock();
                handles.joining.retain(|&other| other != id);
                self.joined.notify_all();
                if let Some(thread) = unfinished {
                    handles.leaving.push(thread);
                    return false;
                }
            } else if handles.joining.iter().all(|&id| id == me) {
                return true;
            } else if deadline.has_passed() {
                return false;
            } else {
                let limit = deadline.remaining().unwrap_or(Duration::MAX);
                let woken = self.joined.wait_timeout(handles, limit);
                handles = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }
}

impl Handles {
    /// Frees the stacks of the threads that have ended.
    fn reap(&mut self) {
        let unfinished = |thread: Joinable| thread.join(Some(Duration::ZERO)).err();
        self.leaving = self.leaving.drain(..).filter_map(unfinished).collect();
    }
}
