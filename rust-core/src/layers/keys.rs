//! Keys: of the tasks with one key, only the oldest is in the queue. The rest are held here.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use crate::kernel::{Claim, Locked, Phase, SharedTask, Task};
use crate::metrics::Stamp;
use crate::options::Key;

/// A follower's priority, and its place in the order of arrival.
type Rank = (i32, u64);

pub(super) enum Role {
    Holder,
    Follower(Rank),
}

struct Chain {
    holder: SharedTask,
    /// Each follower's priority, by arrival.
    followers: BTreeMap<u64, i32>,
}

#[derive(Default)]
pub(crate) struct Keys {
    /// Only busy keys have an entry.
    chains: HashMap<Key, Chain>,
    /// In the order in which they would be evicted.
    followers: BTreeMap<Rank, (SharedTask, Stamp)>,
    arrivals: u64,
}

impl Keys {
    #[inline]
    pub(crate) fn held(&self) -> usize {
        self.followers.len()
    }

    pub(crate) fn is_busy(&self, key: &Key) -> bool {
        self.chains.contains_key(key)
    }

    pub(crate) fn least_priority(&self) -> Option<i32> {
        self.followers.first_key_value().map(|(&(priority, _), _)| priority)
    }

    /// The task whose key a held task is waiting for.
    pub(super) fn holder_before(&self, follower: &Claim) -> Option<&SharedTask> {
        let state = follower.layers();
        self.chains.get(&state.key.as_ref()?.0).map(|chain| &chain.holder)
    }

    fn remove(&mut self, follower: &Claim) -> SharedTask {
        let Some((key, Role::Follower(rank))) = follower.layers().key.take() else {
            unreachable!("a held task follows a key")
        };
        self.chains.get_mut(&key).expect("its key is busy").followers.remove(&rank.1);
        self.followers.remove(&rank).expect("it is listed").0
    }
}

impl Locked<'_> {
    /// Gives an accepted task back if it now holds its key. Otherwise it waits here.
    pub(crate) fn take_key_or_follow(
        &mut self,
        key: &Key,
        task: Task,
        priority: i32,
    ) -> Option<Task> {
        let shared = task.share().expect("a keyed task is prepared");
        let keys = &mut self.layers.keys;
        let Some(chain) = keys.chains.get_mut(key) else {
            shared.claim().layers().key = Some((key.clone(), Role::Holder));
            keys.chains.insert(key.clone(), Chain { holder: shared, followers: BTreeMap::new() });
            return Some(task);
        };
        keys.arrivals += 1;
        let rank = (priority, keys.arrivals);
        shared.claim().layers().key = Some((key.clone(), Role::Follower(rank)));
        shared.claim().advance(Phase::Held);
        chain.followers.insert(keys.arrivals, priority);
        keys.followers.insert(rank, (shared, task.stamp.get()));
        None
    }

    /// Queues the key's next task, or frees the key. Returns the old holder, to be dropped after the
    /// unlock.
    #[must_use]
    pub(super) fn pass_key_on(&mut self, key: &Key) -> SharedTask {
        let keys = &mut self.layers.keys;
        let chain = keys.chains.get_mut(key).expect("the key is busy");
        let Some((arrival, priority)) = chain.followers.pop_first() else {
            let chain = keys.chains.remove(key).expect("the key is busy");
            if keys.chains.len() < keys.chains.capacity() / 8 {
                keys.chains.shrink_to(16);
            }
            return chain.holder;
        };
        let (next, stamp) = keys.followers.remove(&(priority, arrival)).expect("it is listed");
        next.claim().layers().key = Some((key.clone(), Role::Holder));
        let old_holder = mem::replace(&mut chain.holder, next.clone());
        self.enqueue(Task::from(next).stamped(stamp), Phase::Queued, priority);
        old_holder
    }

    /// Unlists a held task that was withdrawn.
    pub(crate) fn forget_follower(&mut self, claim: &Claim) {
        let entry = self.layers.keys.remove(claim);
        self.litter(entry);
    }

    /// Takes out the oldest of the least urgent held tasks.
    pub(crate) fn take_follower(&mut self) -> Option<Task> {
        let keys = &mut self.layers.keys;
        let victim = keys.followers.first_key_value()?.1.0.clone();
        Some(Task::from(keys.remove(victim.claim())))
    }

    /// Takes out every held task, oldest first.
    pub(crate) fn take_followers(&mut self) -> Vec<Task> {
        let keys = &mut self.layers.keys;
        let mut all: Vec<_> =
            keys.followers.iter().map(|(rank, t)| (rank.1, t.0.clone())).collect();
        all.sort_unstable_by_key(|&(arrival, _)| arrival);
        all.iter().map(|(_, task)| Task::from(keys.remove(task.claim()))).collect()
    }
}
