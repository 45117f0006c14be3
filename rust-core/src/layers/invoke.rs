//! `invoke_all` and `invoke_any`: submit a group of tasks, wait, and cancel what is left.

use std::sync::Arc;
use std::time::Duration;

use super::completion::CompletionQueue;
use super::nested;
use crate::error::{ConfigError, Refusal, TaskError, WaitError};
use crate::kernel::{HostTask, Kernel, Milestone, Task};
use crate::options::TaskOptions;
use crate::outcome::Outcome;
use crate::time::Moment;

/// Why `invoke_all` or `invoke_any` has no result. Its unfinished tasks have been cancelled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvokeError {
    /// A task was refused.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The wait ended first.
    #[error(transparent)]
    Wait(#[from] WaitError),
    /// No task of `invoke_any` succeeded. Has each one's error, in input order.
    #[error("all {} tasks failed{}", .0.len(), .0.first().map_or(String::new(), |e| format!("; first, {e}")))]
    AllFailed(Vec<TaskError>),
}

/// A group of unsubmitted tasks. Dropping it cancels, with interrupt, those that have not settled.
struct Group<'a, H: HostTask + Clone> {
    kernel: &'a Arc<Kernel>,
    tasks: &'a [H],
    /// Limits a wait for room to the group's own deadline.
    options: TaskOptions,
    deadline: Moment,
    accepted: usize,
}

impl<'a, H: HostTask + Clone> Group<'a, H> {
    fn new(
        kernel: &'a Arc<Kernel>,
        tasks: &'a [H],
        options: &TaskOptions,
        timeout: Option<Duration>,
    ) -> Self {
        let deadline = Moment::after(timeout);
        let options = TaskOptions { block_until: Some(deadline), ..options.clone() };
        Self { kernel, tasks, options, deadline, accepted: 0 }
    }

    fn submit_next(&mut self) -> Result<(), InvokeError> {
        let task = Task::hosted(self.tasks[self.accepted].clone());
        match self.kernel.discarding(self.kernel.offer(task, &self.options)).map_err(|r| r.reason) {
            Ok(()) => self.accepted += 1,
            Err(Refusal::Saturated { .. }) if self.deadline.has_passed() => {
                Err(WaitError::TimedOut)?
            }
            Err(reason) => Err(reason)?,
        }
        Ok(())
    }

    fn run_all(&mut self) -> Result<(), InvokeError> {
        while self.accepted < self.tasks.len() {
            if self.deadline.has_passed() {
                Err(WaitError::TimedOut)?;
            }
            self.submit_next()?;
        }
        for task in self.tasks {
            nested::wait(task, Milestone::Settled, || self.deadline)?;
        }
        Ok(())
    }

    fn run_until_success(&mut self) -> Result<Option<usize>, InvokeError> {
        let ended = CompletionQueue::for_kernel(self.kernel);
        loop {
            let has_more = self.accepted < self.tasks.len();
            let index = match ended.take(Duration::ZERO) {
                Ok(index) => index,
                Err(_) if has_more && (self.accepted == 0 || !self.deadline.has_passed()) => {
                    self.submit_next()?;
                    let index = self.accepted - 1;
                    ended.watch_task(&self.tasks[index], Milestone::Settled, index);
                    continue;
                }
                Err(_) if has_more => Err(WaitError::TimedOut)?,
                Err(_) => match ended.take_until(self.deadline, true)? {
                    Some(index) => index,
                    None => return Ok(None),
                },
            };
            if self.tasks[index].claim().outcome() == Some(Outcome::Succeeded) {
                return Ok(Some(index));
            }
        }
    }
}

impl<H: HostTask + Clone> Drop for Group<'_, H> {
    fn drop(&mut self) {
        // Last first, so that a worker which is freed does not start a task that is about to go.
        let (accepted, unoffered) = self.tasks.split_at(self.accepted);
        unoffered.iter().for_each(|task| self.kernel.cancel_unoffered(task));
        for task in accepted.iter().rev() {
            if !self.kernel.cancel(task, true) && !self.kernel.is_inherited() {
                // It closed first, and is at most a hook and a release away from settling.
                let _ = nested::wait(task, Milestone::Settled, || Moment::NEVER);
            }
        }
    }
}

/// Afterwards every task has settled. Running out of time is no error: the rest are cancelled.
pub(crate) fn invoke_all<H: HostTask + Clone>(
    kernel: &Arc<Kernel>,
    tasks: &[H],
    options: &TaskOptions,
    timeout: Option<Duration>,
) -> Result<(), InvokeError> {
    match Group::new(kernel, tasks, options, timeout).run_all() {
        Err(InvokeError::Wait(WaitError::TimedOut)) => Ok(()),
        result => result,
    }
}

/// Gives the index of the first task to succeed, or `None` if all failed.
pub(crate) fn invoke_any<H: HostTask + Clone>(
    kernel: &Arc<Kernel>,
    tasks: &[H],
    options: &TaskOptions,
    timeout: Option<Duration>,
) -> Result<Option<usize>, InvokeError> {
    if tasks.is_empty() {
        Err(Refusal::from(ConfigError::new("tasks", "[]", "invoke_any needs at least one")))?;
    }
    let winner = Group::new(kernel, tasks, options, timeout).run_until_success()?;
    if winner.is_some() {
        // The caller asked for one success, and has it.
        tasks.iter().for_each(|task| _ = task.claim().mark_read());
    }
    Ok(winner)
}
