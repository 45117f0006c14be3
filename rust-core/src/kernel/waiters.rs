//! Threads that wait on the pool as a whole: for room, or for a change of state.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::options::Key;
use crate::park::Parker;

/// What decides whether there is room for a particular task.
#[derive(Clone)]
pub(super) struct Need {
    /// Off once a thread has been refused.
    pub(super) may_spawn: bool,
    pub(super) key: Option<Key>,
}

pub(super) enum Sleeper {
    Thread(Arc<Parker>),
    Callback(Box<dyn FnOnce() -> Result<(), crate::Failure> + Send>),
}

/// Submitters that wait for room, oldest first.
pub(super) type Blocked = VecDeque<(Need, Sleeper)>;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Stop,
    Idle,
    Terminated,
}

/// Threads that wait for an [`Event`]. Each is woken once, and unlisted by that.
#[derive(Default)]
pub(crate) struct Observers([Vec<Arc<Parker>>; 3]);

impl Observers {
    pub(crate) fn add(&mut self, event: Event, parker: &Arc<Parker>) {
        self.0[event as usize].push(parker.clone());
    }

    pub(crate) fn remove(&mut self, event: Event, parker: &Arc<Parker>) {
        self.0[event as usize].retain(|other| !Arc::ptr_eq(other, parker));
    }

    pub(super) fn any(&self, event: Event) -> bool {
        !self.0[event as usize].is_empty()
    }

    pub(super) fn take(&mut self, event: Event) -> Vec<Arc<Parker>> {
        std::mem::take(&mut self.0[event as usize])
    }
}
