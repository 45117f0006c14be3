//! Choosing which tasks are timed precisely.

use std::time::Duration;

use crate::time::Moment;

/// So many tasks in each window are all timed.
const ALLOWANCE: u32 = 5000;
const WINDOW: Duration = Duration::from_millis(100);
/// Past the allowance, each task has one chance in this many, and then stands for as many.
const WEIGHT: u32 = 256;

/// When a task was accepted, if it is one of those that are timed, and how many it stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp(u64);

impl Stamp {
    /// For a task that stands only for itself.
    pub(crate) fn at(moment: Moment) -> Self {
        Self(moment.to_bits() & !1)
    }

    /// The moment and the weight.
    #[inline]
    pub(crate) fn get(self) -> Option<(Moment, u32)> {
        let weight = if self.0 & 1 == 1 { WEIGHT } else { 1 };
        (self.0 != 0).then_some((Moment::from_bits(self.0 & !1), weight))
    }
}

pub(crate) struct Sampler {
    /// Tasks to pass over before the next one that is timed.
    skip: u32,
    sampling: bool,
    allowance: u32,
    refilled: Moment,
    random: fastrand::Rng,
}

impl Sampler {
    pub(crate) fn new() -> Self {
        let refilled = Moment::now();
        let random = fastrand::Rng::with_seed(refilled.to_bits());
        Self { skip: 0, sampling: false, allowance: ALLOWANCE, refilled, random }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Stamp {
        match self.skip.checked_sub(1) {
            Some(skip) => {
                self.skip = skip;
                Stamp::default()
            }
            None => self.stamp(),
        }
    }

    /// Goes back to timing every task if the rush is over, without waiting for the next sample.
    #[inline]
    pub(crate) fn notice_lull(&mut self) {
        if self.sampling && Moment::coarse().since(self.refilled) >= WINDOW {
            (self.skip, self.sampling) = (0, false);
        }
    }

    #[inline(never)]
    fn stamp(&mut self) -> Stamp {
        let now = Moment::now();
        let stamp = Stamp(Stamp::at(now).0 | u64::from(self.sampling));
        if now.since(self.refilled) >= WINDOW {
            (self.allowance, self.refilled) = (ALLOWANCE, now);
        }
        self.sampling = self.allowance == 0;
        if self.sampling {
            // Geometric gaps give each task the same chance, whatever rhythm the load has.
            let gap = (1.0 - self.random.f64()).ln() / (1.0 - 1.0 / f64::from(WEIGHT)).ln();
            self.skip = gap as u32;
        } else {
            self.allowance -= 1;
        }
        stamp
    }
}
