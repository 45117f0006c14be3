//! Points on the monotonic clock, with arithmetic that saturates.

use std::time::Duration;

#[cfg(not(loom))]
use crate::os;
#[cfg(loom)]
use crate::sync::model as os;

/// Nanoseconds on the monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn now() -> Self {
        Self(os::monotonic_nanos())
    }

    /// A few milliseconds behind [`now`](Self::now), and cheap enough for every task.
    #[inline]
    pub(crate) fn coarse() -> Self {
        Self(os::coarse_monotonic_nanos())
    }

    /// The end of a time limit that starts now.
    pub(crate) fn after(limit: Option<Duration>) -> Self {
        limit.map_or(Self::NEVER, |limit| Self::now().plus(limit))
    }

    pub(crate) fn plus(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// `None` for a moment that never comes.
    pub(crate) fn remaining(self) -> Option<Duration> {
        (self != Self::NEVER).then(|| self.since(Self::now()))
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }

    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}
