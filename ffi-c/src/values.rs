//! C's integers as the core's counts, durations and enums. No bad value becomes a Rust enum.

use std::time::Duration;

use corepool::Policy;

use crate::config::corepool_rejection;
use crate::status::{Error, Result};

// The header's macros of the same names.
pub(crate) const FOREVER: i64 = i64::MAX;
pub(crate) const UNBOUNDED: i64 = i64::MAX;
pub(crate) const UNSET: i32 = i32::MIN;

/// Converts a field, unless it is unset.
#[inline]
pub(crate) fn given<N: Copy + PartialEq + From<i32>, T>(
    name: &'static str,
    value: N,
    convert: impl FnOnce(&'static str, N) -> Result<T>,
) -> Result<Option<T>> {
    (value != UNSET.into()).then(|| convert(name, value)).transpose()
}

#[inline]
fn unsigned<T: TryFrom<i64>>(name: &'static str, value: i64) -> Result<T> {
    let problem = if value < 0 { "it must not be negative" } else { "it is too large" };
    value.try_into().map_err(|_| Error::invalid(name, value, problem))
}

pub(crate) fn count(name: &'static str, value: i64) -> Result<usize> {
    unsigned(name, value)
}

#[inline]
pub(crate) fn duration(name: &'static str, nanos: i64) -> Result<Duration> {
    unsigned(name, nanos).map(Duration::from_nanos)
}

#[inline]
pub(crate) fn limit(name: &'static str, nanos: i64) -> Result<Option<Duration>> {
    (nanos != FOREVER).then(|| duration(name, nanos)).transpose()
}

#[inline]
pub(crate) fn timeout(nanos: i64) -> Result<Option<Duration>> {
    limit("timeout_ns", nanos)
}

pub(crate) fn nanos(limit: impl Into<Option<Duration>>) -> i64 {
    limit.into().and_then(|limit| limit.as_nanos().try_into().ok()).unwrap_or(FOREVER)
}

pub(crate) fn flag(name: &'static str, value: i32) -> Result<bool> {
    match value {
        0 | 1 => Ok(value == 1),
        _ => Err(Error::invalid(name, value, "it must be 0 or 1")),
    }
}

/// Looks a value up among the C constants of one enum.
pub(crate) fn choice<T: Copy>(name: &'static str, value: i32, among: &[(i32, T)]) -> Result<T> {
    let found = among.iter().find(|(number, _)| *number == value).map(|(_, choice)| *choice);
    found.ok_or_else(|| Error::invalid(name, value, "it is none of the constants allowed here"))
}

/// Each policy with its C constant.
pub(crate) fn policies(block_timeout: Option<Duration>) -> [(i32, Policy); 5] {
    [
        (corepool_rejection::Abort as i32, Policy::Abort),
        (corepool_rejection::CallerRuns as i32, Policy::CallerRuns),
        (corepool_rejection::Discard as i32, Policy::Discard),
        (corepool_rejection::DiscardOldest as i32, Policy::DiscardOldest),
        (corepool_rejection::Block as i32, Policy::Block(block_timeout)),
    ]
}

/// The `rejection` and `block_timeout` fields of a config or of options.
#[inline]
pub(crate) fn policy(rejection: i32, block_timeout: i64) -> Result<Option<Policy>> {
    let block_limit = given("block_timeout", block_timeout, limit)?;
    if rejection == UNSET && block_limit.is_some() {
        return Err(Error::invalid("block_timeout", block_timeout, "set rejection with it"));
    }
    given("rejection", rejection, |name, value| {
        choice(name, value, &policies(block_limit.flatten()))
    })
}
