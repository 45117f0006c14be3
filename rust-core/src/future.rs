//! The caller's handle to a task.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::error::{TaskError, WaitError};
use crate::kernel::{Claim, Milestone, Waiter};
use crate::layers;
use crate::outcome::{Outcome, TaskState};
use crate::promise::Promise;
use crate::time::Moment;

/// The result of a task, to block on or to `.await`. It is one pointer wide, and outlives its pool.
///
/// Dropping it neither cancels nor waits. A failure that it never showed to anybody then goes to the
/// pool's error handler.
pub struct Future<T>(Promise<T>, PhantomData<Box<T>>);

impl<T> Future<T> {
    /// `promise` is the reference that the claim counts as its one reader.
    pub(crate) fn new(promise: Promise<T>) -> Self {
        Self(promise, PhantomData)
    }

    pub(crate) fn promise(&self) -> &Promise<T> {
        &self.0
    }

    /// The task's name, tag, remaining delay and the like.
    #[inline]
    pub fn claim(&self) -> &Claim {
        self.0.claim_ref()
    }

    /// Where the task is now.
    pub fn state(&self) -> TaskState {
        self.claim().state()
    }

    /// Whether the task has an outcome.
    pub fn is_done(&self) -> bool {
        self.claim().outcome().is_some()
    }

    /// Whether that outcome is [`Outcome::Cancelled`].
    pub fn is_cancelled(&self) -> bool {
        self.claim().outcome() == Some(Outcome::Cancelled)
    }

    /// How long until a timer is next due. Zero once it is, and for a task that is no timer.
    pub fn delay(&self) -> Duration {
        self.claim().delay().and_then(Result::ok).unwrap_or_default()
    }

    /// Calls `callback` once the task has settled: on the thread that settles it, or else now.
    /// This does not count as reading a failure.
    pub fn on_done(&self, callback: impl FnOnce(Outcome) + Send + 'static) {
        self.claim().on(Milestone::Settled, callback);
    }

    /// A handle that can be cloned, for several waiters or a separate canceller.
    pub fn share(self) -> SharedFuture<T> {
        SharedFuture(self, PhantomData)
    }

    /// The result of a task that has settled.
    #[inline]
    fn read(&self, outcome: Outcome) -> Result<&T, TaskError> {
        // SAFETY: this is a reader.
        let failure = match unsafe { self.0.result() } {
            Some(Ok(value)) => return Ok(value),
            Some(Err(failure)) => Some(failure.clone()),
            None if outcome == Outcome::Succeeded => {
                panic!("the future's value was taken by an earlier poll")
            }
            None => None,
        };
        self.claim().mark_read();
        Err(TaskError::from_outcome(outcome, failure).expect("it did not succeed"))
    }

    #[inline]
    fn take(&mut self, outcome: Outcome) -> Result<T, TaskError> {
        self.read(outcome)?;
        // SAFETY: a `Future` that can be borrowed mutably is not shared, so it is the only reader.
        let result = unsafe { self.0.take_result() };
        Ok(result.and_then(Result::ok).expect("it was just read"))
    }
}

impl<T: Send + 'static> Future<T> {
    /// Waits for the task, and takes its value.
    #[inline]
    pub fn get(mut self) -> Result<T, TaskError> {
        let outcome = layers::wait(&self.0, Milestone::Settled, || Moment::NEVER)?;
        self.0.prefetch_later_blocks();
        let value = self.take(outcome)?;
        // Nothing is left to dispose of, so the count of readers no longer matters.
        // SAFETY: the promise is moved out of a handle that is not dropped.
        drop(unsafe { std::ptr::read(&ManuallyDrop::new(self).0) });
        Ok(value)
    }

    /// As [`get`](Self::get), but gives the future back if `timeout` runs out first.
    pub fn get_timeout(self, timeout: Duration) -> Result<Result<T, TaskError>, Self> {
        match layers::wait(&self.0, Milestone::Settled, || Moment::after(Some(timeout))) {
            Ok(_) => Ok(self.get()),
            Err(WaitError::TimedOut) => Err(self),
            Err(error) => Ok(Err(error.into())),
        }
    }

    /// Waits for at most `timeout`, and borrows the value. Zero only checks, and `None` has no limit.
    /// This can be repeated, and from many threads.
    #[inline]
    pub fn wait(&self, timeout: impl Into<Option<Duration>>) -> Result<&T, TaskError> {
        self.read(layers::wait(&self.0, Milestone::Settled, || Moment::after(timeout.into()))?)
    }

    /// Waits until the task has an outcome. This does not count as reading a failure.
    pub fn wait_done(&self, timeout: impl Into<Option<Duration>>) -> Result<Outcome, WaitError> {
        layers::wait(&self.0, Milestone::Settled, || Moment::after(timeout.into()))
    }

    /// Waits until the body has left, or can no longer start, and its captures are released.
    /// An interrupted task settles before that.
    pub fn wait_left(&self, timeout: impl Into<Option<Duration>>) -> Result<Outcome, WaitError> {
        layers::wait(&self.0, Milestone::Left, || Moment::after(timeout.into()))
    }

    /// Cancels a task that has not started, or ends a periodic one's series. True means that the body
    /// will not start again, and that this call settled the future.
    pub fn cancel(&self) -> bool {
        self.claim().kernel.cancel(&self.0, false)
    }

    /// As [`cancel`](Self::cancel), but a running task is cancelled too: its waiters wake at once,
    /// it is [`interrupted`](crate::interrupted), and whatever it returns is dropped.
    pub fn interrupt(&self) -> bool {
        self.claim().kernel.cancel(&self.0, true)
    }

    /// Gives the result to `callback`, as [`on_done`](Self::on_done) would call it.
    pub fn then(self, callback: impl FnOnce(Result<T, TaskError>) + Send + 'static) {
        let promise = self.0.clone();
        promise.claim_ref().on(Milestone::Settled, move |_| callback(self.get()));
    }
}

impl<T> Drop for Future<T> {
    #[inline]
    fn drop(&mut self) {
        if self.claim().remove_reader() {
            // SAFETY: this was the last reader, and the settler saw that there was one.
            unsafe { self.0.dispose() }
        }
    }
}

impl<T> std::future::Future for Future<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let claim = self.claim();
        match claim.outcome() {
            Some(outcome) => Poll::Ready(self.take(outcome)),
            None if claim.is_inherited() => Poll::Ready(Err(WaitError::Forked.into())),
            None => {
                claim.watch(Milestone::Settled, Waiter::Async(context.waker().clone()));
                Poll::Pending
            }
        }
    }
}

impl<T> Unpin for Future<T> {}

impl<T> fmt::Debug for Future<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Future").field(&self.state()).finish()
    }
}

/// A [`Future`] with many handles, each of which can do all but take the value.
pub struct SharedFuture<T>(Future<T>, PhantomData<Arc<T>>);

impl<T> Clone for SharedFuture<T> {
    fn clone(&self) -> Self {
        self.claim().add_reader();
        Future::new(self.0.0.clone()).share()
    }
}

impl<T> Deref for SharedFuture<T> {
    type Target = Future<T>;

    fn deref(&self) -> &Future<T> {
        &self.0
    }
}

impl<T> fmt::Debug for SharedFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
