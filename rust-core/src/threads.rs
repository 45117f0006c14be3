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
    changed: Condvar,
}

#[derive(Default)]
struct Handles {
    /// Workers, by their number. One that is being started has no handle yet.
    working: HashMap<u64, Option<Joinable>>,
    /// Threads that may be running already, and whose handles are yet to be listed.
    starting: usize,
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
        let mut handles = self.handles.lock();
        handles.reap();
        handles.starting += 1;
        handles.working.extend(number.map(|number| (number, None)));
        // Held across the start, the lock would stop threads from ending as fast as others begin.
        drop(handles);
        let thread = builder.spawn(body).map(Joinable::new);

        let mut handles = self.handles.lock();
        handles.starting -= 1;
        self.changed.notify_all();
        let not_retired = number.filter(|number| handles.working.remove(number).is_some());
        match not_retired {
            Some(number) => drop(handles.working.insert(number, Some(thread?))),
            None => handles.leaving.push(thread?),
        }
        Ok(())
    }

    /// Called by a worker that is about to end.
    pub(crate) fn retire(&self, number: u64) {
        let mut handles = self.handles.lock();
        handles.reap();
        let thread = handles.working.remove(&number).flatten();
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
                self.changed.notify_all();
                if let Some(thread) = unfinished {
                    handles.leaving.push(thread);
                    return false;
                }
            } else if handles.starting == 0 && handles.joining.iter().all(|&id| id == me) {
                return true;
            } else if deadline.has_passed() {
                return false;
            } else {
                let limit = deadline.remaining().unwrap_or(Duration::MAX);
                let woken = self.changed.wait_timeout(handles, limit);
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
