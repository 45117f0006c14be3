//! The running task's interruption token.
//!
//! It is the task's own state word and the pool's stop flag, so it cannot reach the next task.

use std::sync::Arc;
use std::time::Duration;

use crate::kernel::{Event, Milestone, Scope};
use crate::park::Parker;
use crate::time::Moment;

/// A [`sleep`] was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task was interrupted")]
pub struct Interrupted;

/// Whether the task that this thread is running has been asked to stop: by a cancel with
/// interrupt, by its `run_timeout`, or by `shutdown_now`. Once true it stays true. False outside a
/// task.
pub fn interrupted() -> bool {
    Scope::with_current(|scope| scope.is_some_and(Scope::is_interrupted))
}

/// Sleeps, unless the task is [`interrupted`] before or meanwhile. Outside a task it just sleeps.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    Scope::with_current(|scope| match scope {
        Some(scope) if !scope.kernel.is_inherited() => sleep_in(scope, duration),
        _ => {
            std::thread::sleep(duration);
            Ok(())
        }
    })
}

fn sleep_in(scope: &Scope<'_>, duration: Duration) -> Result<(), Interrupted> {
    let deadline = Moment::after(Some(duration));
    let (kernel, parker) = (scope.kernel, Arc::<Parker>::default());
    scope.with_claim(|claim| claim.wake_at(Milestone::Settled, &parker));
    // A wake-up is only a reason to look: a cancel without interrupt also settles a periodic task.
    let mut result = Ok(());
    while result.is_ok() && !scope.is_interrupted() {
        kernel.inbox().observers.add(Event::Stop, &parker);
        if !scope.is_interrupted() {
            result = kernel.parking.block(deadline, |until| parker.park(until));
        }
        kernel.inbox().observers.remove(Event::Stop, &parker);
    }
    scope.with_claim(|claim| claim.forget(&parker));
    if scope.is_interrupted() || !deadline.has_passed() { Err(Interrupted) } else { Ok(()) }
}
