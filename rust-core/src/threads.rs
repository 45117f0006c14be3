//! The threads that a pool starts by itself, kept so that every one of them is joined.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use parking_lot::Mutex;

use crate::os::Joinable;
use crate::time::Moment;

#[derive(Default)]
pub(crate) struct Threads(Mutex<Handles>);

#[derive(Default)]
struct Handles {
    /// Workers, by their number.
    working: HashMap<u64, Joinable>,
    /// Retired workers and the timer threads: few enough to poll.
    leaving: Vec<Joinable>,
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
        let mut handles = self.0.lock();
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
        let mut handles = self.0.lock();
        handles.reap();
        let thread = handles.working.remove(&number);
        handles.leaving.extend(thread);
    }

    /// Joins the threads of a terminated pool, and says whether all ended by the deadline.
    pub(crate) fn join(&self, deadline: Moment) -> bool {
        loop {
            let mut handles = self.0.lock();
            let Some(at) = handles.leaving.iter().rposition(|thread| !thread.is_current()) else {
                return true;
            };
            let thread = handles.leaving.swap_remove(at);
            drop(handles);
            if let Err(thread) = thread.join(deadline.remaining()) {
                self.0.lock().leaving.push(thread);
                return false;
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
