//! A bounded queue whose senders never wait.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::lock;

const CAPACITY: usize = 1024;

pub(crate) struct Mailbox<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    letters: VecDeque<T>,
    lost: u64,
    closed: bool,
}

impl<T> Mailbox<T> {
    pub(crate) fn new() -> Self {
        let state = State { letters: VecDeque::new(), lost: 0, closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// When it is full, the oldest letter makes way.
    pub(crate) fn post(&self, letter: T) {
        let mut state = lock(&self.state);
        if state.closed {
            return;
        }
        if state.letters.len() == CAPACITY {
            state.letters.pop_front();
            state.lost += 1;
        }
        state.letters.push_back(letter);
        self.changed.notify_one();
    }

    /// The next letter and how many were lost before it, until it is closed and empty.
    pub(crate) fn take(&self) -> Option<(T, u64)> {
        let is_quiet = |state: &mut State<T>| state.letters.is_empty() && !state.closed;
        let state = self.changed.wait_while(lock(&self.state), is_quiet);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        Some((state.letters.pop_front()?, std::mem::take(&mut state.lost)))
    }

    pub(crate) fn close(&self) {
        lock(&self.state).closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_mailbox_keeps_the_newest_and_counts_the_rest() {
        let mailbox = Mailbox::new();
        (0..CAPACITY + 3).for_each(|letter| mailbox.post(letter));
        assert_eq!(mailbox.take(), Some((3, 3)));
        assert_eq!(mailbox.take(), Some((4, 0)));
    }
}
