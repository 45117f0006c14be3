//! Conservation under stress: every task ends one way, and the process is left as it was found.
//!
//! `COREPOOL_TASKS` and `COREPOOL_CYCLES` scale the run, as `make soak` does. `COREPOOL_SEED` picks
//! the operations, though not how the threads interleave.

#![cfg(not(loom))]

#[path = "../support/mod.rs"]
mod support;

mod ledger;
mod round;

use std::env;
use std::time::Instant;

use support::resources::*;
use support::*;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

const CEILINGS: [usize; 8] = [1, 2, 3, 4, 1, 8, 16, 100];
/// One pool in so many has up to 1,000 workers, whose threads take most of the time.
const LARGE_EVERY: u64 = 32;
/// For the few allocations that the standard library makes once and keeps.
const HEAP_SLACK: usize = 16 << 10;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// One test, since it counts the whole process's threads, descriptors and memory.
#[test]
fn no_task_is_lost_run_twice_or_left_hanging() {
    let (tasks, cycles) = (setting("COREPOOL_TASKS", 2_000_000), setting("COREPOOL_CYCLES", 300));
    let mut random = fastrand::Rng::with_seed(setting("COREPOOL_SEED", 1));
    let (start, before) = (Instant::now(), (descriptors(), heap_bytes()));
    let (mut accepted, mut rounds) = (0, 0);
    while accepted < tasks || rounds < cycles {
        // Short lives for the count of cycles, among long ones for the count of tasks.
        let is_long = accepted < tasks && accepted * cycles <= rounds * tasks.max(cycles);
        let small = CEILINGS[random.usize(..CEILINGS.len())];
        let ceiling = if rounds % LARGE_EVERY == 0 { 1000 } else { small };
        let (seed, steps) = (random.u64(..), if is_long { 500 } else { 5 });
        let _on_failure = OnDrop(|| {
            if std::thread::panicking() {
                eprintln!("in round::run({seed}, {ceiling}, {steps})");
            }
        });
        arm_watchdog();
        accepted += round::run(seed, ceiling, steps);
        rounds += 1;
        eventually(|| threads_named("mix-").is_empty() && heap_bytes() < before.1 + HEAP_SLACK);
        assert_eq!(descriptors(), before.0);
        if rounds % 5000 == 0 || accepted >= tasks && rounds >= cycles {
            let (time, heap, resident) = (start.elapsed(), heap_bytes(), own_status("VmRSS:"));
            println!(
                "{time:.0?}: {rounds} pools, {accepted} tasks, heap {heap} B, resident {resident} KiB"
            );
        }
    }
}
