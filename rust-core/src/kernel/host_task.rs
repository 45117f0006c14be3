//! The seam through which the kernel runs and ends a task that has a future.

use std::any::Any;
use std::sync::Arc;

use super::claim::Claim;
use super::run::Settled;
use crate::error::Failure;
use crate::outcome::Outcome;
use crate::unstarted::Unstarted;

/// A reference to a task that lives in the host's own future object, beside its [`Claim`]. One that is
/// wider than a pointer costs two allocations.
///
/// An accepted task gets `run` unless it is withdrawn; then `release`, or `hand_back`; and `publish`.
/// Each comes once (`run` once a period), outside every pool lock, and on any thread. `publish` comes
/// last, except that it comes early when a running task is interrupted or a waiting one expires.
pub trait HostTask: Send + Sync + 'static {
    /// Always the same claim. This is called under pool locks, so it must do nothing else.
    fn claim(&self) -> &Claim;

    /// What hooks get from [`TaskInfo::work`](crate::TaskInfo::work). Called only while the captures
    /// are in place.
    fn work(&self) -> &dyn Any;

    /// What to call a slow task that has no name. Called after its body, with the captures in place.
    fn describe(&self) -> Option<Arc<str>> {
        None
    }

    /// Runs the body, and keeps its value.
    fn run(&self) -> Result<(), Failure>;

    /// Frees the captures and keeps the failure. Unless the outcome is success, frees the value too.
    fn release(&self, outcome: Outcome, failure: Option<Failure>);

    /// Moves the body and its captures out, in place of `release`.
    fn hand_back(&self) -> Unstarted;

    /// Tells the host's own observers. The claim already shows the outcome.
    fn publish(&self, settled: Settled<'_>);

    /// Whether any thread may clone this under a pool lock, and drop a clone that is not the last.
    /// If not, a task with a key, a deadline or a period costs two more allocations. This too is
    /// called under pool locks.
    fn clones_freely(&self) -> bool {
        false
    }
}

/// Any host's reference, made one word wide and free to clone.
#[derive(Clone)]
pub(super) struct Indirect(Arc<Box<dyn HostTask>>);

impl Indirect {
    pub(super) fn new(task: impl HostTask) -> Self {
        Self(Arc::new(Box::new(task)))
    }
}

impl HostTask for Indirect {
    fn claim(&self) -> &Claim {
        self.0.claim()
    }

    fn work(&self) -> &dyn Any {
        self.0.work()
    }

    fn describe(&self) -> Option<Arc<str>> {
        self.0.describe()
    }

    fn run(&self) -> Result<(), Failure> {
        self.0.run()
    }

    fn release(&self, outcome: Outcome, failure: Option<Failure>) {
        self.0.release(outcome, failure);
    }

    fn hand_back(&self) -> Unstarted {
        self.0.hand_back()
    }

    fn publish(&self, settled: Settled<'_>) {
        self.0.publish(settled);
    }

    fn clones_freely(&self) -> bool {
        true
    }
}
