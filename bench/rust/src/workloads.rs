//! The workloads that every pool is given.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::pools::Pool;
use crate::{Request, report};

const BURST_LENGTH: usize = 100;

/// Each thread counts its tasks on a cache line of its own.
#[repr(align(128))]
struct Slot(AtomicU64);

static SLOTS: [Slot; 4096] = [const { Slot(AtomicU64::new(0)) }; 4096];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);
static BODY: AtomicI64 = AtomicI64::new(0);

#[inline]
pub fn task() {
    match BODY.load(Ordering::Relaxed) {
        0 => {}
        rounds @ 1.. => {
            let mix = |state: u64, _| (state ^ (state >> 7)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            black_box((0..rounds).fold(1, mix));
        }
        micros => thread::sleep(Duration::from_micros(micros.unsigned_abs())),
    }
    thread_local!(static SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) });
    let Slot(count) = SLOT.get().unwrap_or_else(|| {
        let slot = &SLOTS[THREADS_SEEN.fetch_add(1, Ordering::SeqCst) % SLOTS.len()];
        SLOT.set(Some(slot));
        slot
    });
    count.store(count.load(Ordering::Relaxed) + 1, Ordering::Release);
}

fn tasks_run() -> u64 {
    let slots = SLOTS.iter().take(THREADS_SEEN.load(Ordering::SeqCst));
    slots.map(|slot| slot.0.load(Ordering::Acquire)).sum()
}

fn submit_share<P: Pool>(pool: &P, workload: &str, tasks: usize) {
    let submit = |value| {
        pool.submit(move || {
            task();
            value
        })
    };
    match workload {
        "execute" | "block" => (0..tasks).for_each(|_| pool.execute(task)),
        "futures" => {
            let futures: Vec<_> = (0..tasks).map(submit).collect();
            futures.into_iter().enumerate().for_each(|(n, get)| assert_eq!(get(), n));
        }
        "round-trip" => (0..tasks).for_each(|n| assert_eq!(submit(n)(), n)),
        "round-trip-spinning" => {
            let done = Arc::new(AtomicBool::new(false));
            for _ in 0..tasks {
                let flag = done.clone();
                pool.execute(move || {
                    task();
                    flag.store(true, Ordering::Release);
                });
                while !done.load(Ordering::Acquire) {
                    std::hint::spin_loop();
                }
                done.store(false, Ordering::Relaxed);
            }
        }
        "bursts" | "trickle" => {
            let length = if workload == "bursts" { BURST_LENGTH } else { 1 };
            for n in 1..=tasks {
                pool.execute(task);
                if n % length == 0 {
                    thread::sleep(Duration::from_millis(1));
                }
            }
        }
        _ => panic!("no such workload: {workload}"),
    }
}

/// Runs `share` on so many threads at once, and waits for `tasks` to have run in all.
fn run(threads: usize, tasks: usize, share: impl Fn() + Sync) {
    let expected = tasks_run() + tasks as u64;
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(&share)));
        share();
    });
    // Looking less often as time passes keeps this thread off the workers' CPUs.
    let submitted = Instant::now();
    while tasks_run() < expected {
        thread::sleep(Duration::from_micros(20) + submitted.elapsed() / 64);
    }
    assert_eq!(tasks_run(), expected, "a task ran twice");
}

pub fn measure<P: Pool>(request: &Request) {
    BODY.store(request.body, Ordering::Relaxed);
    let (pool, submitters) = (P::new(request), request.submitters);
    let pass = |share| {
        run(submitters, share * submitters, || submit_share(&pool, &request.workload, share))
    };
    pass(request.tasks / submitters / 4 + 1);
    report(|| pass(request.tasks / submitters));
}

/// The same bodies with no pool: each worker runs its share in a loop.
pub fn measure_plain_threads(request: &Request) {
    BODY.store(request.body, Ordering::Relaxed);
    let (workers, share) = (request.workers, request.tasks / request.workers);
    report(|| run(workers, share * workers, || (0..share).for_each(|_| task())));
}
