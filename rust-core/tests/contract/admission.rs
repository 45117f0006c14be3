//! Where a new task goes, and what the counters say of it.

use std::sync::Barrier;

use crate::prelude::*;

fn gauges(pool: &ThreadPool) -> (usize, usize) {
    let stats = pool.stats();
    (stats.workers, stats.queued)
}

/// The workers and the queue's length after each of a series of tasks that block, up to a refusal.
fn fill(pool: &ThreadPool) -> Vec<(usize, usize)> {
    let gate = Gate::new();
    std::iter::from_fn(|| pool.execute(gate.task()).ok().map(|()| gauges(pool))).collect()
}

#[test]
fn queue_first_takes_a_core_worker_then_the_queue_then_an_extra_worker() {
    assert_eq!(fill(&build(sized(2, 4, 2))), [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)]);
}

#[test]
fn eager_growth_reaches_max_before_it_queues() {
    let pool = build(sized(1, 3, 2).growth(Growth::Eager));
    assert_eq!(fill(&pool), [(1, 0), (2, 0), (3, 0), (3, 1), (3, 2)]);
}

#[test]
fn hand_off_never_queues() {
    assert_eq!(fill(&build(sized(0, 3, 0))), [(1, 0), (2, 0), (3, 0)]);
}

#[test]
fn a_pool_with_no_core_workers_starts_one_for_its_queue() {
    assert_eq!(fill(&build(sized(0, 2, 2))), [(1, 0), (1, 1), (1, 2), (2, 2)]);
}

#[test]
fn a_task_that_has_claimed_an_idle_worker_uses_no_capacity() {
    let pool = build(sized(3, 3, 1));
    pool.prestart_all_core_workers().unwrap();
    assert_eq!(fill(&pool), [(3, 0), (3, 0), (3, 0), (3, 1)]);
}

#[test]
fn an_idle_worker_is_reused_except_below_core_under_queue_first() {
    let cases =
        [(sized(3, 3, 1), 3), (sized(3, 3, 1).growth(Growth::Eager), 1), (Builder::cached(), 1)];
    for (builder, workers) in cases {
        let pool = build(builder);
        (0..100).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
        assert_eq!(pool.stats().largest, workers);
    }
}

#[test]
fn the_task_that_starts_an_extra_worker_overtakes_the_queue() {
    let (pool, log) = (build(sized(1, 2, 1)), Log::new());
    let _gate = occupy(&pool, 1);
    pool.execute(log.task("queued")).unwrap();
    pool.execute(log.task("extra")).unwrap();
    assert_eq!(log.wait_for(2), ["extra", "queued"]);
}

#[test]
fn one_worker_runs_a_long_unbounded_queue_in_order() {
    let (pool, log) = (build(Builder::single()), Log::new());
    let gate = occupy(&pool, 1);
    for n in 0..10_000 {
        pool.execute(log.task(n)).unwrap();
        if n == 5000 {
            assert_eq!(gauges(&pool), (1, 5001));
            gate.open();
        }
    }
    assert!(log.wait_for(10_000).into_iter().eq(0..10_000));
}

#[test]
fn a_result_is_never_seen_before_its_worker_is_available() {
    for builder in [sized(1, 1, 0), sized(0, 1, 0).keep_alive(ZERO)] {
        let pool = build(builder);
        for n in 0..1000 {
            assert_eq!(pool.submit(move || n).unwrap().get().unwrap(), n);
        }
    }
}

#[test]
fn tasks_that_wait_for_each_other_get_a_thread_each() {
    const TASKS: usize = 8;
    let eager = sized(0, TASKS, Capacity::Unbounded).growth(Growth::Eager);
    for pool in [Builder::fixed(TASKS), Builder::cached(), eager].map(build) {
        for _ in 0..50 {
            let barrier = Arc::new(Barrier::new(TASKS));
            let meet = || {
                let barrier = barrier.clone();
                pool.submit(move || barrier.wait().is_leader()).unwrap()
            };
            let futures = [(); TASKS].map(|()| meet());
            assert_eq!(futures.iter().filter(|f| *f.wait(PATIENCE).unwrap()).count(), 1);
        }
        assert_eq!(pool.stats().largest, TASKS);
    }
}

#[test]
fn no_task_waits_behind_a_blocked_one_while_a_worker_is_free() {
    let (pool, log) = (fixed(2), Log::new());
    let (start, stuck) = (occupy(&pool, 2), Gate::new());
    pool.execute(stuck.task()).unwrap();
    (0..3000).for_each(|_| pool.execute(log.task(())).unwrap());
    start.open();
    log.wait_for(3000);
}

#[test]
fn racing_submitters_get_exactly_max_plus_capacity_in() {
    for _ in 0..20 {
        let (pool, gate) = (build(sized(2, 4, 10)), Gate::new());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..10).for_each(|_| drop(pool.execute(gate.task()))));
            }
        });
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.rejected_saturated, stats.workers), (14, 26, 4));
    }
}

#[test]
fn captures_of_any_size_and_alignment_arrive_intact() {
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Aligned(u8);
    let (pool, log) = (fixed(1), Log::new());
    let (wide, aligned, [a, b]) = ([3u64; 100], Aligned(5), [log.clone(), log.clone()]);
    pool.execute(move || a.push(wide.iter().sum())).unwrap();
    pool.execute(move || b.push(u64::from({ aligned }.0))).unwrap();
    assert_eq!(pool.submit(move || aligned).unwrap().get().unwrap().0, 5);
    assert_eq!(log.all(), [300, 5]);
}

#[test]
fn a_future_holds_a_value_that_is_aligned_beyond_a_page() {
    #[repr(align(65536))]
    struct Aligned(u8);
    let pool = Builder::fixed(1).stack_size(16 << 20).build().unwrap();
    let check = move || {
        let (aligned, echo) = (Aligned(5), |value: Aligned| move || value);
        assert_eq!(pool.submit(echo(aligned)).unwrap().get().unwrap().0, 5);
        assert!(pool.schedule(HOUR, echo(Aligned(6))).unwrap().cancel());
    };
    // An unoptimised build copies the value from frame to frame.
    std::thread::Builder::new().stack_size(16 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn one_snapshot_adds_up_with_tasks_in_every_state() {
    let (pool, _incidents) = reporting(sized(1, 1, 2));
    pool.submit(|| ()).unwrap().get().unwrap();
    pool.submit(boom).unwrap().get().unwrap_err();
    let gate = occupy(&pool, 1);
    assert!(pool.submit(|| ()).unwrap().cancel());
    (0..2).for_each(|_| pool.execute(|| ()).unwrap());
    pool.execute(|| ()).unwrap_err();
    pool.options().rejection(Policy::Discard).execute(|| ()).unwrap();
    pool.options().rejection(Policy::DiscardOldest).execute(|| ()).unwrap();
    let timer = pool.schedule(HOUR, || ()).unwrap();

    let s = pool.stats();
    assert_eq!([s.succeeded, s.failed, s.cancelled, s.discarded, s.evicted], [1; 5]);
    assert_eq!((s.active, s.queued, s.scheduled, s.rejected()), (1, 2, 1, 1));
    assert_eq!((s.accepted, s.ended()), (9, 5));
    timer.cancel();
    gate.open();
    finish(&pool);
    assert_eq!((pool.stats().succeeded, pool.stats().largest), (4, 1));
}

#[test]
fn a_task_is_counted_by_the_time_that_its_result_is_seen() {
    let pool = fixed(2);
    for count in 1..=500 {
        pool.submit(|| ()).unwrap().get().unwrap();
        let stats = pool.stats();
        assert_eq!((stats.succeeded, stats.active), (count, 0));
    }
}
