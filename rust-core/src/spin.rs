//! Brief busy-waiting, for as long as it pays.
//!
//! A sleep and a wake-up cost tens of microseconds, so a short wait is cheaper spent spinning. It
//! never yields: on a busy machine that gives away a whole time slice.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::Duration;

use crate::os;
use crate::time::Moment;

/// Long enough for the other side to wake from a sleep, so that two threads can fall into step.
const LIMIT: Duration = Duration::from_micros(40);
const POLLS_PER_CLOCK_READ: u32 = 32;
const MOST_SKIPPED: u16 = 255;

/// Each failed spin doubles the number of waits that go straight to sleep.
#[derive(Clone, Copy)]
struct Record {
    penalty: u16,
    to_skip: u16,
}

const CLEAN: Record = Record { penalty: 0, to_skip: 0 };

thread_local!(static RECORD: Cell<Record> = const { Cell::new(CLEAN) });

fn is_useful() -> bool {
    cfg!(not(loom)) && os::has_several_cpus()
}

/// Polls `ready` for a short while, and says whether it came true.
pub(crate) fn until(deadline: Moment, mut ready: impl FnMut() -> bool) -> bool {
    if !is_useful() {
        return false;
    }
    let record = RECORD.get();
    if record.to_skip > 0 {
        RECORD.set(Record { to_skip: record.to_skip - 1, ..record });
        return false;
    }
    let mut end = None;
    loop {
        for _ in 0..POLLS_PER_CLOCK_READ {
            if ready() {
                RECORD.set(Record { penalty: record.penalty / 2, to_skip: 0 });
                return true;
            }
            spin_loop();
        }
        let now = Moment::now();
        if now >= *end.get_or_insert(now.plus(LIMIT).min(deadline)) {
            let penalty = (record.penalty * 2 + 1).min(MOST_SKIPPED);
            RECORD.set(Record { penalty, to_skip: penalty });
            return false;
        }
    }
}

/// Keeps off shared cache lines for a moment, so that the other side can work up a batch.
pub(crate) fn stand_back(duration: Duration) {
    if is_useful() {
        let end = Moment::now().plus(duration);
        while !end.has_passed() {
            (0..8).for_each(|_| spin_loop());
        }
    }
}
