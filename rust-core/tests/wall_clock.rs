//! No wait depends on the wall clock. In this binary, each reading of it is a day off from the last.

#![cfg(not(loom))]

mod support;

use std::cell::RefCell;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Instant, SystemTime};

use corepool::*;
use support::*;

static DAYS_OFF: AtomicI64 = AtomicI64::new(0);

/// Takes the place of the C library's.
///
/// # Safety
/// `now` is valid for writes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, now: *mut libc::timespec) -> i32 {
    // SAFETY: by the caller's promise.
    unsafe {
        let status = libc::syscall(libc::SYS_clock_gettime, clock, now);
        if clock == libc::CLOCK_REALTIME {
            (*now).tv_sec += 86_400 * (DAYS_OFF.fetch_add(1, Ordering::Relaxed) + 1);
        }
        status as i32
    }
}

#[test]
fn timers_time_limits_and_close_keep_time() {
    arm_watchdog();
    assert!(SystemTime::now().elapsed().unwrap() > HOUR, "the clock does not jump");

    let pool = build(sized(0, 1, 4).keep_alive(ms(20)));
    let start = Instant::now();
    let timer = pool.schedule(ms(50), move || start.elapsed()).unwrap();
    assert!(timer.get().unwrap() >= ms(50));
    eventually(|| pool.stats().workers == 0);

    let (start, far) = (Instant::now(), pool.schedule(HOUR, || ()).unwrap());
    assert_eq!(far.wait_done(ms(30)), Err(WaitError::TimedOut));
    assert!(start.elapsed() >= ms(30) && far.cancel());

    // A thread that is stuck in its own destructors cannot be joined, and close must not wait for it.
    thread_local!(static LAST_WORDS: RefCell<Option<Box<dyn Send>>> = RefCell::default());
    let gate = Gate::new();
    let stuck = OnDrop(gate.task());
    pool.submit(|| LAST_WORDS.set(Some(Box::new(stuck)))).unwrap().get().unwrap();
    pool.shutdown();
    gate.wait_for(1);
    let start = Instant::now();
    assert!(pool.close(ms(30)).unwrap().terminated);
    assert!(start.elapsed() < PATIENCE / 2);
    gate.open();
}
