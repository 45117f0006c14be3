//! Submitting closures.

use std::sync::Arc;
use std::time::Duration;

use crate::error::SubmitError;
use crate::future::Future;
use crate::host::{Batch, Port};
use crate::layers::{InvokeError, Repeat, Schedule};
use crate::options::{Key, TaskOptions};
use crate::pool::ThreadPool;
use crate::settings::Policy;
use crate::work::{Fallible, Once, Repeated};

/// A pool together with settings for the tasks submitted through it. From [`ThreadPool::options`].
///
/// ```
/// # let pool = corepool::ThreadPool::fixed(2)?;
/// pool.options().name("invoice").priority(5).key("account-7").execute(|| ())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Submitter<'a> {
    pool: &'a ThreadPool,
    options: TaskOptions,
}

impl ThreadPool {
    /// Starts a submission with per-task settings.
    pub fn options(&self) -> Submitter<'_> {
        Submitter { pool: self, options: TaskOptions::default() }
    }

    #[inline]
    fn port(&self) -> Port<'_> {
        Port::new(self, TaskOptions::NONE)
    }
}

impl Submitter<'_> {
    /// Sets [`TaskOptions::name`].
    pub fn name(mut self, name: impl Into<Arc<str>>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// Sets [`TaskOptions::tag`].
    pub fn tag(mut self, tag: usize) -> Self {
        self.options.tag = tag;
        self
    }

    /// Sets [`TaskOptions::rejection`].
    pub fn rejection(mut self, policy: Policy) -> Self {
        self.options.rejection = Some(policy);
        self
    }

    /// Sets [`TaskOptions::non_blocking`].
    pub fn non_blocking(mut self) -> Self {
        self.options.non_blocking = true;
        self
    }

    /// Sets [`TaskOptions::priority`].
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// Sets [`TaskOptions::key`].
    pub fn key(mut self, key: impl Into<Key>) -> Self {
        self.options.key = Some(key.into());
        self
    }

    /// Sets [`TaskOptions::queue_timeout`]. `None` lifts the pool's.
    pub fn queue_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.options.queue_timeout = Some(limit.into());
        self
    }

    /// Sets [`TaskOptions::run_timeout`]. `None` lifts the pool's.
    pub fn run_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.options.run_timeout = Some(limit.into());
        self
    }

    #[inline]
    fn port(&self) -> Port<'_> {
        Port::new(self.pool, &self.options)
    }
}

fn unwrap_batch<H, F>(batch: Batch<H, Once<F>>) -> Batch<H, F> {
    let unwrap = |rest: Vec<_>| rest.into_iter().map(Once::into_inner).collect();
    Batch { accepted: batch.accepted, refused: batch.refused.map(|error| error.map(unwrap)) }
}

/// The same calls, on a pool and on a [`Submitter`].
macro_rules! submit_calls {
    ($($target:ty),*) => {$(
        impl $target {
            /// Runs `task`, with no future. A panic goes to the pool's error handler.
            #[inline]
            pub fn execute<F>(&self, task: F) -> Result<(), SubmitError<F>>
            where
                F: FnOnce() + Send + 'static,
            {
                self.port().execute(Once::new(task)).map_err(|error| error.map(Once::into_inner))
            }

            /// Runs `task`, and gives a future for its value.
            #[inline]
            pub fn submit<F, T>(&self, task: F) -> Result<Future<T>, SubmitError<F>>
            where
                F: FnOnce() -> T + Send + 'static,
                T: Send + 'static,
            {
                self.port().submit(Once::new(task)).map_err(|error| error.map(Once::into_inner))
            }

            /// Runs `task` once `delay` has passed, and never before.
            pub fn schedule<F, T>(&self, delay: Duration, task: F) -> Result<Future<T>, SubmitError<F>>
            where
                F: FnOnce() -> T + Send + 'static,
                T: Send + 'static,
            {
                let result = self.port().schedule(Schedule::After(delay), Once::new(task));
                result.map_err(|error| error.map(Once::into_inner))
            }

            /// Runs `task` after `initial_delay`, and then once every `period`.
            pub fn schedule_at_fixed_rate<F>(
                &self,
                initial_delay: Duration,
                period: Duration,
                task: F,
            ) -> Result<Future<()>, SubmitError<F>>
            where
                F: FnMut() + Send + 'static,
            {
                self.schedule_repeating(Repeat::fixed_rate(initial_delay, period), task)
            }

            /// Runs `task` after `initial_delay`, and then `delay` after the end of each run.
            pub fn schedule_with_fixed_delay<F>(
                &self,
                initial_delay: Duration,
                delay: Duration,
                task: F,
            ) -> Result<Future<()>, SubmitError<F>>
            where
                F: FnMut() + Send + 'static,
            {
                self.schedule_repeating(Repeat::fixed_delay(initial_delay, delay), task)
            }

            /// Runs `task` periodically. Runs never overlap, and the future never succeeds: it ends
            /// when the task is cancelled or fails, or the pool shuts down.
            pub fn schedule_repeating<F>(&self, repeat: Repeat, task: F) -> Result<Future<()>, SubmitError<F>>
            where
                F: FnMut() + Send + 'static,
            {
                let result = self.port().schedule(Schedule::Repeat(repeat), Repeated(task));
                result.map_err(|error| error.map(|repeated| repeated.0))
            }

            /// [`execute`](Self::execute) for many, in order, up to the first refusal.
            pub fn execute_all<F>(&self, tasks: impl IntoIterator<Item = F>) -> Batch<(), F>
            where
                F: FnOnce() + Send + 'static,
            {
                unwrap_batch(self.port().execute_all(tasks.into_iter().map(Once::new)))
            }

            /// [`submit`](Self::submit) for many, in order, up to the first refusal.
            pub fn submit_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> Batch<Future<T>, F>
            where
                F: FnOnce() -> T + Send + 'static,
                T: Send + 'static,
            {
                unwrap_batch(self.port().submit_all(tasks.into_iter().map(Once::new)))
            }

            /// Runs all the tasks, and gives their settled futures in input order. Those unfinished
            /// when `timeout` runs out are cancelled with interrupt.
            pub fn invoke_all<F, T>(
                &self,
                tasks: impl IntoIterator<Item = F>,
                timeout: impl Into<Option<Duration>>,
            ) -> Result<Vec<Future<T>>, InvokeError>
            where
                F: FnOnce() -> T + Send + 'static,
                T: Send + 'static,
            {
                let tasks = tasks.into_iter().map(Once::new);
                let (futures, result) = self.port().invoke_all(tasks, timeout.into());
                result.map(|()| futures)
            }

            /// Gives the value of the first task to succeed, and cancels the rest with interrupt.
            /// A task fails by returning an error, or by panicking.
            pub fn invoke_any<F, T, E>(
                &self,
                tasks: impl IntoIterator<Item = F>,
                timeout: impl Into<Option<Duration>>,
            ) -> Result<T, InvokeError>
            where
                F: FnOnce() -> Result<T, E> + Send + 'static,
                T: Send + 'static,
                E: Into<Box<dyn std::error::Error + Send + Sync>>,
            {
                let tasks = tasks.into_iter().map(|task| Fallible(Some(task)));
                let (mut futures, winner) = self.port().invoke_any(tasks, timeout.into());
                match winner? {
                    Some(index) => Ok(futures.swap_remove(index).get().expect("it succeeded")),
                    None => {
                        let errors = futures.into_iter().filter_map(|future| future.get().err());
                        Err(InvokeError::AllFailed(errors.collect()))
                    }
                }
            }
        }
    )*};
}

submit_calls!(ThreadPool, Submitter<'_>);
