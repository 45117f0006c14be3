//! Durations, counted in fixed buckets.

use std::time::Duration;

const BOUNDS: usize = 25;

/// Durations since the pool was made. Reading does not reset it.
///
/// It has every task up to 5,000 in a tenth of a second, and an unbiased, weighted sample of the
/// rest. A run of 20 ms or more is never left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Histogram {
    /// How many fell at or below each of [`BOUNDS`](Self::BOUNDS) and above the one before. The last
    /// is for those above every bound.
    pub buckets: [u64; BOUNDS + 1],
    /// Their total.
    pub sum: Duration,
    /// The longest.
    pub max: Duration,
}

impl Histogram {
    /// The buckets' upper bounds: 1, 2.5 and 5 times each power of ten, from 1 µs to 100 s.
    pub const BOUNDS: [Duration; BOUNDS] = {
        let mut bounds = [Duration::ZERO; BOUNDS];
        let mut at = 0;
        while at < BOUNDS {
            bounds[at] =
                Duration::from_nanos([1000, 2500, 5000][at % 3] * 10u64.pow(at as u32 / 3));
            at += 1;
        }
        bounds
    };

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// An estimate of the duration that `fraction` of them did not exceed, if there are any.
    pub fn quantile(&self, fraction: f64) -> Option<Duration> {
        let mut rank = self.count() as f64 * fraction.clamp(0.0, 1.0);
        for (at, &count) in self.buckets.iter().enumerate().filter(|&(_, &count)| count > 0) {
            if rank <= count as f64 {
                let low = at.checked_sub(1).map_or(Duration::ZERO, |below| Self::BOUNDS[below]);
                let high = Self::BOUNDS.get(at).map_or(self.max, |&bound| bound.min(self.max));
                return Some(low + high.saturating_sub(low).mul_f64(rank / count as f64));
            }
            rank -= count as f64;
        }
        None
    }

    /// What was added after `earlier` was read. The `max` stays that of all time.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            buckets: std::array::from_fn(|at| self.buckets[at].saturating_sub(earlier.buckets[at])),
            sum: self.sum.saturating_sub(earlier.sum),
            max: self.max,
        }
    }

    pub(super) fn record(&mut self, duration: Duration, weight: u32) {
        let bucket = Self::BOUNDS.iter().take_while(|&&bound| bound < duration).count();
        self.buckets[bucket] += u64::from(weight);
        self.sum = self.sum.saturating_add(duration.saturating_mul(weight));
        self.max = self.max.max(duration);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(mine, theirs)| *mine += theirs);
        self.sum = self.sum.saturating_add(other.sum);
        self.max = self.max.max(other.max);
    }
}
