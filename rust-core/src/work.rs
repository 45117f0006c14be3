//! A task's body and captures, apart from any future.

use crate::error::Failure;
use crate::outcome::Outcome;

/// Something to run. Closures need not implement this; it is for hosts whose tasks can fail without
/// a panic, or want to be told how they ended.
///
/// Up to three words of it are queued with no allocation.
pub trait Work: Send + 'static {
    /// What it gives to its future.
    type Output: Send + 'static;

    /// The body. Called at most once, or once a period.
    fn run(&mut self) -> Result<Self::Output, Failure>;

    /// Called exactly once on accepted work, when the body has left or can no longer start.
    /// Work that is refused, or taken out of a hand-back, is never released.
    fn release(self, outcome: Outcome)
    where
        Self: Sized,
    {
        let _ = outcome;
    }
}

/// A closure that runs once.
pub(crate) struct Once<F>(Option<F>);

impl<F> Once<F> {
    pub(crate) fn new(body: F) -> Self {
        Self(Some(body))
    }

    pub(crate) fn into_inner(self) -> F {
        self.0.expect("refused work has not run")
    }
}

impl<T: Send + 'static, F: FnOnce() -> T + Send + 'static> Work for Once<F> {
    type Output = T;

    #[inline]
    fn run(&mut self) -> Result<T, Failure> {
        Ok(self.0.take().expect("a one-shot task runs once")())
    }
}

/// A closure that runs once a period.
pub(crate) struct Repeated<F>(pub(crate) F);

impl<F: FnMut() + Send + 'static> Work for Repeated<F> {
    type Output = ();

    fn run(&mut self) -> Result<(), Failure> {
        (self.0)();
        Ok(())
    }
}

/// A closure that runs once, and whose error is the task's failure.
pub(crate) struct Fallible<F>(pub(crate) Option<F>);

impl<T, E, F> Work for Fallible<F>
where
    T: Send + 'static,
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
    F: FnOnce() -> Result<T, E> + Send + 'static,
{
    type Output = T;

    fn run(&mut self) -> Result<T, Failure> {
        self.0.take().expect("a one-shot task runs once")().map_err(Failure::new)
    }
}
