//! Timers, deadlines, keys, nested waits and batches, built on the kernel's few operations.
//!
//! A task that uses one of these has a claim with a [`LayerState`]. The kernel calls in when such a
//! task is offered ([`prepare`]), when it runs, and when it leaves ([`leave`]); for any other task
//! that costs one branch.

mod clock;
mod completion;
mod deadlines;
mod invoke;
mod keys;
mod nested;
mod periodic;
mod timers;

use std::sync::Arc;
use std::time::Duration;

pub use completion::CompletionQueue;
pub(crate) use deadlines::attempt_in_time;
pub use invoke::InvokeError;
pub(crate) use invoke::{invoke_all, invoke_any};
pub use nested::MAX_NESTING;
pub(crate) use nested::wait;
pub(crate) use periodic::run_periodic;
pub use periodic::{MissedRuns, OnFailure, Repeat};
pub use timers::Schedule;

use crate::error::{ConfigError, Refusal};
use crate::kernel::{Claim, Inbox, Kernel, Refused, SharedTask, Task, refused};
use crate::options::{Key, TaskOptions};
use crate::promise::Promise;
use crate::settings::{Capacity, Cause, check_timeout};

/// The layers' state for a pool, under its inbox lock.
#[derive(Default)]
pub(crate) struct Layers {
    pub(crate) keys: keys::Keys,
    pub(crate) timers: timers::Timers,
    deadlines: deadlines::Deadlines,
    clock: clock::Clock,
    nested: Vec<nested::Waiting>,
}

/// The layers' state for one task. Its lock is taken after the pool's, never before.
#[derive(Default)]
pub(crate) struct LayerState {
    key: Option<(Key, keys::Role)>,
    queue_timeout: Option<Duration>,
    run_timeout: Option<Duration>,
    /// The deadline that is in force: for starting, and later for finishing.
    deadline: Option<deadlines::Id>,
    /// It keeps the timer thread alive, so that setting a deadline or the next run cannot fail.
    pins_clock: bool,
    series: Option<Box<periodic::Series>>,
}

impl LayerState {
    pub(crate) fn is_periodic(&self) -> bool {
        self.series.is_some()
    }
}

/// Whether a task that is no timer may turn out to need a layer, and so a claim.
#[inline]
pub(crate) fn may_apply(kernel: &Kernel, options: &TaskOptions) -> bool {
    !options.needs_no_layer() || kernel.has_deadlines()
}

/// Checks a task's settings, and gives it what its layers need. If it is then refused, the caller
/// must [`abandon`] it.
#[inline]
pub(crate) fn prepare(
    kernel: &Arc<Kernel>,
    task: Task,
    options: &TaskOptions,
    schedule: Option<&Schedule>,
) -> Result<Task, Refused> {
    let repeats = matches!(schedule, Some(Schedule::Repeat(_)));
    if !repeats && !may_apply(kernel, options) {
        return Ok(task);
    }
    add_layers(kernel, task, options, schedule)
}

fn add_layers(
    kernel: &Arc<Kernel>,
    task: Task,
    options: &TaskOptions,
    schedule: Option<&Schedule>,
) -> Result<Task, Refused> {
    let state = match plan(kernel, options, schedule) {
        Ok(Some(state)) => state,
        Ok(None) => return Ok(task),
        Err(reason) => return Err(refused(task, reason)),
    };
    let shared = task.share().unwrap_or_else(|| {
        SharedTask::owning(Promise::detached(kernel, task.into_unstarted(), options))
    });
    shared.claim().set_layers(state);
    Ok(shared.into())
}

fn plan(
    kernel: &Arc<Kernel>,
    options: &TaskOptions,
    schedule: Option<&Schedule>,
) -> Result<Option<LayerState>, Refusal> {
    check_timeout("queue_timeout", options.queue_timeout.flatten())?;
    check_timeout("run_timeout", options.run_timeout.flatten())?;
    if let Some(schedule) = schedule {
        schedule.check(options)?;
    }
    let mut inbox = kernel.inbox();
    let config = &inbox.config;
    if options.key.is_some() && config.queue_capacity == Capacity::Bounded(0) {
        let problem = "a task with a key needs a queue to wait in";
        return Err(ConfigError::new("queue_capacity", 0, problem).into());
    }
    let queue_timeout = options.queue_timeout.unwrap_or(config.queue_timeout);
    let queue_timeout = queue_timeout.filter(|_| schedule.is_none());
    let run_timeout = options.run_timeout.unwrap_or(config.run_timeout);
    let series = match schedule {
        Some(&Schedule::Repeat(repeat)) => {
            Some(Box::new(periodic::Series::new(repeat, options.priority)))
        }
        _ => None,
    };
    let pins_clock = queue_timeout.or(run_timeout).is_some() || series.is_some();
    if pins_clock && let Err(error) = inbox.pin_clock(kernel) {
        inbox.counters.rejected[Cause::NoWorker as usize] += 1;
        return Err(Refusal::NoWorker(error));
    }
    let is_layered = pins_clock || options.key.is_some();
    let state =
        || LayerState { queue_timeout, run_timeout, pins_clock, series, ..Default::default() };
    Ok(is_layered.then(state))
}

/// Undoes [`prepare`] for a task that was refused.
pub(crate) fn abandon(task: &Task) {
    if let Some(claim) = task.claim().filter(|claim| claim.is_layered()) {
        leave(claim, false);
        claim.clear_layers();
    }
}

/// Frees what the layers hold for a task whose body has left or can no longer start.
pub(crate) fn leave(claim: &Claim, frees_worker: bool) {
    if claim.is_inherited() {
        return;
    }
    let mut state = claim.layers();
    let (key, deadline) = (state.key.take(), state.deadline.take());
    let pinned = std::mem::take(&mut state.pins_clock);
    drop(state);
    let release = |inbox: &mut Inbox| {
        if pinned {
            inbox.unpin_clock();
        }
        inbox.layers.clear_deadline(deadline)
    };
    let Some((key, keys::Role::Holder)) = key else {
        let _cleared = release(&mut claim.kernel.inbox());
        return;
    };
    let mut pool = claim.kernel.lock();
    let _references = (release(&mut pool), pool.pass_key_on(&key));
    // The worker that ran this task is about to be free for the next one.
    if !frees_worker {
        pool.grow();
    }
    drop(pool);
}
