//! Settings that belong to one task.

use std::sync::Arc;
use std::time::Duration;

use crate::settings::Policy;
use crate::time::Moment;

/// Tasks with equal keys run one at a time, in submission order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// An id. It never equals a `Bytes` key.
    Number(u64),
    /// A name, or any other bytes.
    Bytes(Arc<[u8]>),
}

impl From<u64> for Key {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// The settings of one task. [`Submitter`](crate::Submitter) has a setter for each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TaskOptions {
    /// Shown to hooks, in reports and on handed-back work.
    pub name: Option<Arc<str>>,
    /// A number of the caller's choosing, kept with the task and its future.
    pub tag: usize,
    /// Overrides the pool's rejection policy.
    pub rejection: Option<Policy>,
    /// Refuses the task with [`WouldBlock`](crate::Refusal::WouldBlock) where the policy would
    /// make the submitter wait, or run it.
    pub non_blocking: bool,
    /// Higher starts first; equals start in submission order. 0 by default.
    pub priority: i32,
    /// Runs the task after all earlier ones with this key. Needs a queue capacity above 0.
    pub key: Option<Key>,
    /// Overrides the pool's `queue_timeout`. `Some(None)` lifts it.
    pub queue_timeout: Option<Option<Duration>>,
    /// Overrides the pool's `run_timeout`. `Some(None)` lifts it.
    pub run_timeout: Option<Option<Duration>>,
    /// Ends a wait for room sooner than the policy would.
    pub(crate) block_until: Option<Moment>,
}

impl TaskOptions {
    /// All defaults.
    pub const NONE: &Self = &Self {
        name: None,
        tag: 0,
        rejection: None,
        non_blocking: false,
        priority: 0,
        key: None,
        queue_timeout: None,
        run_timeout: None,
        block_until: None,
    };

    /// Whether the task may simply join the end of the queue.
    #[inline]
    pub(crate) fn is_ordinary(&self) -> bool {
        self.priority == 0 && self.needs_no_layer()
    }

    #[inline]
    pub(crate) fn needs_no_layer(&self) -> bool {
        self.key.is_none() && self.queue_timeout.is_none() && self.run_timeout.is_none()
    }

    #[inline]
    pub(crate) fn has_label(&self) -> bool {
        self.name.is_some() || self.tag != 0
    }
}
