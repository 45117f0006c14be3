//! What a language binding needs beyond closures. Rust programs can ignore this module.
//!
//! A host's task is either [`Work`], for which the core makes the future, or a [`HostTask`], which
//! is the host's own future. The other two seams are the
//! [thread factory](crate::Builder::thread_factory) and the
//! [park wrapper](crate::Builder::park_wrapper).

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{ConfigError, Refusal, SubmitError, WaitError};
use crate::future::Future;
use crate::hooks::HookResult;
pub use crate::kernel::{Claim, HostTask, Milestone, Settled};
use crate::kernel::{Kernel, Phase, Refused, Scope, Task, ThreadFactory, WorkerBody};
use crate::layers::{self, InvokeError, Schedule};
use crate::options::TaskOptions;
pub use crate::os::SignalsBlocked;
use crate::outcome::Outcome;
pub use crate::park::Park;
use crate::pool::ThreadPool;
use crate::promise::Promise;
use crate::settings::Settings;
use crate::time::Moment;
pub use crate::work::Work;

/// Which of a batch were accepted: always the first so many.
#[derive(Debug)]
#[must_use = "some of the tasks may have been refused"]
pub struct Batch<H, W> {
    /// A handle for each accepted task, in input order.
    pub accepted: Vec<H>,
    /// The first refused task and all that came after it, in input order.
    pub refused: Option<SubmitError<Vec<W>>>,
}

/// Submits a host's tasks to one pool, with one set of options.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    kernel: &'a Arc<Kernel>,
    options: &'a TaskOptions,
    returns_discards: bool,
}

impl<'a> Port<'a> {
    /// A task that the policy discards is accepted, and ends as dropped.
    #[inline]
    pub fn new(pool: &'a ThreadPool, options: &'a TaskOptions) -> Self {
        Self { kernel: pool.kernel(), options, returns_discards: false }
    }

    /// A task that the policy discards is counted as dropped, but comes back untouched with
    /// [`Refusal::Discarded`]. The `invoke` calls ignore this.
    #[inline]
    #[must_use]
    pub fn returning_discards(self) -> Self {
        Self { returns_discards: true, ..self }
    }

    /// Submits work with no future.
    #[inline(always)]
    pub fn execute<W: Work>(self, work: W) -> Result<(), SubmitError<W>> {
        // Other work needs an allocation, which is better made before the lock is taken.
        if Task::holds_inline::<W>()
            && !self.options.has_label()
            && let Some(way) = self.kernel.clear_way(self.options)
        {
            way.append(|| Task::plain(work));
            return Ok(());
        }
        self.execute_slowly(work)
    }

    #[inline(never)]
    fn execute_slowly<W: Work>(self, work: W) -> Result<(), SubmitError<W>> {
        self.offer(self.entry(work)).map_err(|refused| give_back(*refused))
    }

    /// Submits work, with a future.
    #[inline(always)]
    pub fn submit<W: Work>(self, work: W) -> Result<Future<W::Output>, SubmitError<W>> {
        let (task, reader) = Promise::pair(self.kernel, work, self.options);
        let future = Future::new(reader);
        self.offer_hosted(task).map(|()| future).map_err(|refused| give_back(*refused))
    }

    /// Submits work as a timer.
    #[inline]
    pub fn schedule<W: Work>(
        self,
        schedule: Schedule,
        work: W,
    ) -> Result<Future<W::Output>, SubmitError<W>> {
        let (task, reader) = Promise::pair(self.kernel, work, self.options);
        let future = Future::new(reader);
        self.kernel
            .schedule(task, self.options, &schedule)
            .map(|()| future)
            .map_err(|refused| give_back(*refused))
    }

    /// Submits a batch with no futures, taking the lock once for as many as fit.
    pub fn execute_all<W: Work>(self, works: impl IntoIterator<Item = W>) -> Batch<(), W> {
        self.offer_batch(works.into_iter().map(|work| (self.entry(work), ())).unzip(), take_work)
    }

    /// Submits a batch with futures, taking the lock once for as many as fit.
    pub fn submit_all<W: Work>(
        self,
        works: impl IntoIterator<Item = W>,
    ) -> Batch<Future<W::Output>, W> {
        let pairs = works.into_iter().map(|work| self.promise(work));
        self.offer_batch(pairs.unzip(), take_work)
    }

    /// Runs all the work, and waits for it. Whatever the result, every future has settled: work that
    /// was refused, or never submitted, is cancelled.
    pub fn invoke_all<W: Work>(
        self,
        works: impl IntoIterator<Item = W>,
        timeout: Option<Duration>,
    ) -> (Vec<Future<W::Output>>, Result<(), InvokeError>) {
        let (tasks, futures) = self.group(works);
        (futures, layers::invoke_all(self.kernel, &tasks, self.options, timeout))
    }

    /// As [`invoke_all`](Self::invoke_all), but only until one succeeds. Gives that one's index, or
    /// `None` if all failed.
    #[allow(clippy::type_complexity)]
    pub fn invoke_any<W: Work>(
        self,
        works: impl IntoIterator<Item = W>,
        timeout: Option<Duration>,
    ) -> (Vec<Future<W::Output>>, Result<Option<usize>, InvokeError>) {
        let (tasks, futures) = self.group(works);
        (futures, layers::invoke_any(self.kernel, &tasks, self.options, timeout))
    }

    /// The claim for a new [`HostTask`]. The `_task` calls below take only tasks whose claim came
    /// from this pool and has not been accepted before, and panic at any other.
    #[inline]
    pub fn new_claim(self) -> Claim {
        Claim::new(self.kernel.clone(), self.options)
    }

    /// Submits a host's own future. A refused one is untouched, and may be submitted again.
    #[inline]
    pub fn submit_task<H: HostTask + Clone>(self, task: H) -> Result<(), Refusal> {
        self.check(&task);
        self.offer_hosted(task).map_err(|refused| refused.reason)
    }

    /// Submits a host's own future as a timer.
    pub fn schedule_task<H: HostTask + Clone>(
        self,
        schedule: Schedule,
        task: H,
    ) -> Result<(), Refusal> {
        self.check(&task);
        let result = self.kernel.schedule(task, self.options, &schedule);
        result.map_err(|refused| refused.reason)
    }

    /// As [`submit_all`](Self::submit_all). The batch has a `()` for each task.
    pub fn submit_all_tasks<H: HostTask + Clone>(
        self,
        tasks: impl IntoIterator<Item = H>,
    ) -> Batch<(), ()> {
        let tasks = tasks.into_iter().inspect(|task| self.check(task));
        self.offer_batch(tasks.map(|task| (Task::hosted(task), ())).unzip(), drop)
    }

    /// As [`invoke_all`](Self::invoke_all).
    pub fn invoke_all_tasks<H: HostTask + Clone>(
        self,
        tasks: &[H],
        timeout: Option<Duration>,
    ) -> Result<(), InvokeError> {
        tasks.iter().for_each(|task| self.check(task));
        layers::invoke_all(self.kernel, tasks, self.options, timeout)
    }

    /// As [`invoke_any`](Self::invoke_any).
    pub fn invoke_any_tasks<H: HostTask + Clone>(
        self,
        tasks: &[H],
        timeout: Option<Duration>,
    ) -> Result<Option<usize>, InvokeError> {
        tasks.iter().for_each(|task| self.check(task));
        layers::invoke_any(self.kernel, tasks, self.options, timeout)
    }

    /// After [`Refusal::WouldBlock`]: calls `callback` once, on any thread, when it is worth trying
    /// again. That may be at once.
    pub fn on_room<R: HookResult>(self, callback: impl FnOnce() -> R + Send + 'static) {
        self.kernel.on_room(self.options, Box::new(|| callback().into_result()));
    }

    #[inline]
    fn check(self, task: &impl HostTask) {
        let claim = task.claim();
        let is_fresh = Arc::ptr_eq(&claim.kernel, self.kernel) && claim.phase() == Phase::New;
        assert!(is_fresh, "the task's claim belongs to another pool, or was accepted before");
    }

    #[inline(always)]
    fn entry<W: Work>(self, work: W) -> Task {
        if self.options.has_label() || layers::may_apply(self.kernel, self.options) {
            return Task::hosted(Promise::detached(self.kernel, work, self.options));
        }
        Task::plain(work)
    }

    #[inline(always)]
    fn promise<W: Work>(self, work: W) -> (Task, Future<W::Output>) {
        let (task, reader) = Promise::pair(self.kernel, work, self.options);
        (Task::hosted(task), Future::new(reader))
    }

    fn group<T: Send + 'static, W: Work<Output = T>>(
        self,
        works: impl IntoIterator<Item = W>,
    ) -> (Vec<Promise<T>>, Vec<Future<T>>) {
        let pairs = works.into_iter().map(|w| Promise::pair(self.kernel, w, self.options));
        pairs.map(|(task, reader)| (task, Future::new(reader))).unzip()
    }

    #[inline(always)]
    fn offer_hosted<H: HostTask + Clone>(self, task: H) -> Result<(), Refused> {
        let way = Task::hosts_inline::<H>().then(|| self.kernel.clear_way(self.options)).flatten();
        let Some(way) = way else { return self.offer(Task::hosted(task)) };
        way.append(|| Task::hosted(task));
        Ok(())
    }

    #[inline(never)]
    fn offer(self, task: Task) -> Result<(), Refused> {
        self.kernel.offer(task, self.options).or_else(|refused| self.settle_discard(refused))
    }

    fn settle_discard(self, refused: Refused) -> Result<(), Refused> {
        if self.returns_discards { Err(refused) } else { self.kernel.discarding(Err(refused)) }
    }

    fn offer_batch<H, W>(
        self,
        (mut tasks, mut accepted): (VecDeque<Task>, Vec<H>),
        recover: fn(Task) -> W,
    ) -> Batch<H, W> {
        while let Err(refused) = self.kernel.offer_all(&mut tasks, self.options) {
            if let Err(refused) = self.settle_discard(refused) {
                accepted.truncate(accepted.len() - tasks.len() - 1);
                let rest = |first| [first].into_iter().chain(tasks).map(recover).collect();
                return Batch { accepted, refused: Some(refused.map(rest)) };
            }
        }
        Batch { accepted, refused: None }
    }
}

fn take_work<W: Work>(task: Task) -> W {
    task.into_unstarted().into_work().expect("it is the work that was submitted")
}

#[cold]
fn give_back<W: Work>(refused: SubmitError<Task>) -> SubmitError<W> {
    refused.map(take_work)
}

/// Waits until a host's task reaches `milestone`. Zero only checks, and `None` has no limit.
#[inline]
pub fn wait<H: HostTask + Clone>(
    task: &H,
    milestone: Milestone,
    timeout: Option<Duration>,
) -> Result<Outcome, WaitError> {
    layers::wait(task, milestone, || Moment::after(timeout))
}

/// As [`Future::cancel`], or with `interrupt` as [`Future::interrupt`].
pub fn cancel(task: &impl HostTask, interrupt: bool) -> bool {
    task.claim().kernel.cancel(task, interrupt)
}

/// [`ThreadPool::reconfigure`] and [`ThreadPool::set_thread_factory`] in one step.
pub fn reconfigure_with_factory(
    pool: &ThreadPool,
    changes: &Settings,
    factory: impl Fn(WorkerBody) -> io::Result<()> + Send + Sync + 'static,
) -> Result<(), ConfigError> {
    let factory: ThreadFactory = Arc::new(factory);
    pool.kernel().reconfigure(changes, Some(&factory))
}

/// Does what dropping the pool's last handle does, but leaves the handle for the draining tasks to use.
/// Dropping it later only joins the threads, if the pool has terminated.
pub fn release(pool: &ThreadPool) {
    pool.release();
}

/// Does what dropping the pool's last handle does, without the wait: shuts down, and drops and reports
/// the timers that are not yet due. Dropping it later is as after [`release`].
pub fn abandon(pool: &ThreadPool) {
    pool.abandon();
}

/// Whether this thread is running any pool's code, so that [`sleep`](crate::sleep) would block
/// through that pool's park wrapper.
pub fn is_in_task() -> bool {
    Scope::with_current(|scope| scope.is_some_and(|scope| !scope.kernel.is_inherited()))
}
