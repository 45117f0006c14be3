//! A queue that yields tasks in the order that they end.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use once_cell::race::OnceBox;

use super::nested::{self, Awaited};
use crate::error::WaitError;
use crate::future::Future;
use crate::kernel::{Claim, HostTask, Kernel, Milestone, SharedTask, Waiter};
use crate::os::PollFlag;
use crate::park::Parker;
use crate::pool::ThreadPool;
use crate::sync::Lock;
use crate::time::Moment;

/// Yields futures as they settle, once each, whatever their outcome.
///
/// ```
/// # use corepool::{CompletionQueue, ThreadPool};
/// let pool = ThreadPool::fixed(2)?;
/// let done = CompletionQueue::new(&pool);
/// for n in 1..=4 {
///     done.add(pool.submit(move || n * n)?);
/// }
/// assert_eq!(done.iter().map(|future| future.get().unwrap()).sum::<i32>(), 30);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CompletionQueue<I>(Arc<Shared<I>>);

struct Shared<I> {
    kernel: Arc<Kernel>,
    state: Lock<State<I>>,
    flag: OnceBox<PollFlag>,
}

struct State<I> {
    ready: VecDeque<I>,
    /// Added, and not yet taken.
    outstanding: usize,
    takers: Vec<Arc<Parker>>,
    /// Unfinished tasks that a worker of their own pool added, and so may have to run.
    nested: BTreeMap<u64, SharedTask>,
    last_id: u64,
}

impl<T: Send + 'static> CompletionQueue<Future<T>> {
    /// Takes the future, to give it back once it has settled. It may belong to any pool.
    pub fn add(&self, future: Future<T>) {
        let promise = future.promise().clone();
        self.watch_task(&promise, Milestone::Settled, future);
    }
}

impl<I: Send + 'static> CompletionQueue<I> {
    /// An empty queue, whose takers block as this pool's waiters do.
    pub fn new(pool: &ThreadPool) -> Self {
        Self::for_kernel(pool.kernel())
    }

    /// As [`new`](Self::new), for the pool that a task belongs to.
    pub fn for_claim(claim: &Claim) -> Self {
        Self::for_kernel(&claim.kernel)
    }

    pub(super) fn for_kernel(kernel: &Arc<Kernel>) -> Self {
        let (ready, takers, nested) = Default::default();
        let state = State { ready, outstanding: 0, takers, nested, last_id: 0 };
        Self(Arc::new(Shared {
            kernel: kernel.clone(),
            state: Lock::new(state),
            flag: OnceBox::new(),
        }))
    }

    /// Yields `item` once the future's task reaches `milestone`.
    pub fn watch_future<T: Send + 'static>(
        &self,
        future: &Future<T>,
        milestone: Milestone,
        item: I,
    ) {
        self.watch_task(future.promise(), milestone, item);
    }

    /// For hosts: yields `item` once the task reaches `milestone`.
    pub fn watch_task<H: HostTask + Clone>(&self, task: &H, milestone: Milestone, item: I) {
        let (claim, kernel) = (task.claim(), &self.0.kernel);
        let is_nested =
            Arc::ptr_eq(&claim.kernel, kernel) && nested::is_nested(kernel, Moment::NEVER);
        if kernel.is_inherited() {
            return;
        }
        let nested = is_nested.then(|| SharedTask::new(task));
        let mut state = self.0.state.lock();
        state.outstanding += 1;
        state.last_id += 1;
        let id = state.last_id;
        state.nested.extend(nested.map(|task| (id, task)));
        drop(state);
        let queue = Arc::downgrade(&self.0);
        // A taker may submit next, so the worker stays marked as finishing unless items are dropped.
        let deliver = move |before_user_code: &dyn Fn()| {
            let Some(queue) = queue.upgrade() else { return before_user_code() };
            queue.deliver(id, item);
            if let Some(_abandoned) = Arc::into_inner(queue) {
                before_user_code();
            }
        };
        claim.watch(milestone, Waiter::Owned(Arc::downgrade(&self.0) as _, Box::new(deliver)));
    }

    /// Whether the queue belongs to the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.0.kernel.is_inherited()
    }

    /// How many were added and are yet to be taken, ready or not.
    pub fn outstanding(&self) -> usize {
        if self.0.kernel.is_inherited() { 0 } else { self.0.state.lock().outstanding }
    }

    /// The next one that is ready, waiting for it for at most `timeout`. Zero only checks.
    pub fn take(&self, timeout: impl Into<Option<Duration>>) -> Result<I, WaitError> {
        self.take_until(Moment::after(timeout.into()), false)?.ok_or(WaitError::TimedOut)
    }

    /// Waits for each in turn, and ends when none is outstanding.
    pub fn iter(&self) -> impl Iterator<Item = I> {
        std::iter::from_fn(|| self.take_until(Moment::NEVER, true).ok()?)
    }

    /// A descriptor that is readable while something is ready, for `epoll` and the like.
    /// Only poll it: taking is what resets it.
    pub fn fd(&self) -> io::Result<BorrowedFd<'_>> {
        if self.0.kernel.is_inherited() {
            return Err(io::Error::other(WaitError::Forked));
        }
        let state = self.0.state.lock();
        let create = || PollFlag::new().inspect(|flag| flag.set(!state.ready.is_empty()));
        Ok(self.0.flag.get_or_try_init(|| create().map(Box::new))?.fd())
    }

    pub(super) fn take_until(
        &self,
        deadline: Moment,
        may_end: bool,
    ) -> Result<Option<I>, WaitError> {
        let shared = &*self.0;
        if shared.kernel.is_inherited() {
            return Err(WaitError::Forked);
        }
        loop {
            let mut state = shared.state.lock();
            if let Some(item) = state.ready.pop_front() {
                state.outstanding -= 1;
                if state.ready.is_empty() {
                    state.ready.shrink_to(1024);
                    shared.set_flag(false);
                }
                return Ok(Some(item));
            }
            if may_end && state.outstanding == 0 {
                return Ok(None);
            }
            if deadline.has_passed() {
                return Err(WaitError::TimedOut);
            }
            let parker = Arc::<Parker>::default();
            state.takers.push(parker.clone());
            drop(state);
            let result = if nested::is_nested(&shared.kernel, deadline) {
                nested::help_or_park(&shared.kernel, self.0.clone(), &parker)
            } else {
                shared.kernel.parking.await_token(&parker, deadline)
            };
            if shared.kernel.is_inherited() {
                return Err(WaitError::Forked);
            }
            shared.state.lock().takers.retain(|other| !Arc::ptr_eq(other, &parker));
            result?;
        }
    }
}

impl<I: Send> Awaited for Shared<I> {
    fn is_over(&self) -> bool {
        let state = self.state.lock();
        // With no taker listed, the waiter has been woken and has yet to look.
        !state.ready.is_empty() || state.takers.is_empty()
    }

    fn find(&self, pick: &dyn Fn(&SharedTask) -> Option<SharedTask>) -> Option<SharedTask> {
        self.state.lock().nested.values().find_map(pick)
    }
}

impl<I> Shared<I> {
    fn deliver(&self, id: u64, item: I) {
        if self.kernel.is_inherited() {
            return;
        }
        let mut state = self.state.lock();
        let _finished = state.nested.remove(&id);
        state.ready.push_back(item);
        if state.ready.len() == 1 {
            self.set_flag(true);
        }
        // All of them, so that none has to pass on a wake-up that it could not use.
        let takers = std::mem::take(&mut state.takers);
        drop(state);
        takers.iter().for_each(|taker| taker.unpark());
    }

    fn set_flag(&self, raised: bool) {
        if let Some(flag) = self.flag.get() {
            flag.set(raised);
        }
    }
}

impl<I> Clone for CompletionQueue<I> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
