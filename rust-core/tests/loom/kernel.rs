//! Waking, spawning, retiring, cancelling and shutting down.

use std::io;

use crate::*;

#[test]
fn submit_against_park_wakes_the_worker_and_publishes_writes_both_ways() {
    model(|| {
        let (pool, cell) = (started(sized(1, 1, 2)), Unguarded::default());
        for _ in 0..2 {
            cell.increment();
            pool.submit(cell.task()).unwrap().get().unwrap();
        }
        assert_eq!(cell.increment(), 4);
    });
}

#[test]
fn submit_against_retirement_strands_nothing() {
    for keep_alive in [ZERO, SECOND] {
        model(move || {
            let pool = started(sized(0, 1, 1).keep_alive(keep_alive));
            pool.execute(|| ()).unwrap();
            pool.submit(|| ()).unwrap().get().unwrap();
            assert_eq!(finish(&pool).succeeded, 2);
        });
    }
}

#[test]
fn submit_against_shutdown_runs_or_refuses() {
    for core in [0, 1] {
        model(move || {
            let (pool, ran) = (started(sized(core, 1, 1)), Count::default());
            let task = ran.task();
            let submitter = beside(&pool, |pool| pool.execute(task).is_ok());
            pool.shutdown();
            assert!(pool.execute(|| ()).is_err());
            finish(&pool);
            assert_eq!(ran.get(), usize::from(submitter.join().unwrap()));
        });
    }
}

#[test]
fn submit_against_shutdown_now_runs_refuses_or_hands_back() {
    model(|| {
        let (pool, ran) = (started(sized(1, 1, 2)), Count::default());
        let stopper = beside(&pool, |pool| pool.shutdown_now().into_iter().count());
        let accepted = (0..2).filter(|_| pool.execute(ran.task()).is_ok()).count();
        let handed_back = stopper.join().unwrap();
        finish(&pool);
        assert_eq!(ran.get() + handed_back, accepted);
    });
}

#[test]
fn submit_against_a_shrink_leaves_a_worker_for_the_task() {
    model(|| {
        let pool = started(sized(2, 2, 1));
        let future = pool.submit(|| ()).unwrap();
        pool.reconfigure(Settings::new().core_workers(1).max_workers(1)).unwrap();
        future.get().unwrap();
    });
}

#[test]
fn submit_against_growth_gets_the_new_worker() {
    model(|| {
        let (pool, meet) = (build(sized(1, 1, 1)), barrier(2));
        pool.execute(meet.clone()).unwrap();
        let grow = Settings::new().core_workers(2).max_workers(2);
        let resizer = beside(&pool, |pool| pool.reconfigure(grow).unwrap());
        pool.submit(meet).unwrap().get().unwrap();
        resizer.join().unwrap();
    });
}

#[test]
fn tasks_that_wait_for_each_other_get_a_thread_each() {
    for core in [2, 1] {
        model(move || {
            let (pool, meet) = (started(sized(core, 2, 2).growth(Growth::Eager)), barrier(2));
            pool.execute(meet.clone()).unwrap();
            pool.submit(meet).unwrap().get().unwrap();
        });
    }
}

#[test]
fn submit_get_submit_is_never_refused_by_a_hand_off_pool() {
    for core in [0, 1] {
        model(move || {
            let pool = build(sized(core, 1, 0));
            (0..2).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
        });
    }
}

#[test]
fn a_worker_that_reads_as_inactive_takes_the_next_task() {
    model(|| {
        let pool = build(sized(1, 1, 0));
        drop(pool.submit(|| ()).unwrap());
        if pool.stats().active == 0 {
            pool.execute(|| ()).unwrap();
        }
    });
}

#[test]
fn a_refused_thread_against_a_second_submitter_strands_nothing() {
    for refusals in [1, usize::MAX] {
        model(move || {
            let factory = move |body: WorkerBody| {
                if body.number() as usize <= refusals {
                    return Err(io::Error::other("refused"));
                }
                spawn(|| body.run());
                Ok(())
            };
            let (pool, ran) = (build(sized(1, 1, 1).thread_factory(factory)), Count::default());
            let succeeds =
                |pool: &ThreadPool, task| pool.submit(task).is_ok_and(|f| f.get().is_ok());
            let task = ran.task();
            let other = beside(&pool, move |pool| succeeds(pool, task));
            let results = [succeeds(&pool, ran.task()), other.join().unwrap()];
            finish(&pool);
            assert_eq!(ran.get(), results.iter().filter(|&&ok| ok).count());
            assert_eq!(ran.get() > 0, refusals == 1);
        });
    }
}

#[test]
fn a_factory_that_fails_late_either_runs_the_task_or_gives_it_back() {
    model(|| {
        let factory = |body: WorkerBody| {
            spawn(|| body.run());
            Err(io::Error::other("late"))
        };
        let (pool, ran) = (build(sized(1, 1, 1).thread_factory(factory)), Count::default());
        let accepted = pool.execute(ran.task()).is_ok();
        finish(&pool);
        assert_eq!(ran.get(), usize::from(accepted));
    });
}

#[test]
fn cancel_against_start_has_one_winner() {
    for core in [0, 1] {
        model(move || {
            let (pool, ran, drops) =
                (started(sized(core, 1, 1)), Count::default(), Count::default());
            let (task, captured) = (ran.task(), drops.tracked());
            let future = pool.submit(move || (task(), drop(captured))).unwrap();
            let cancelled = future.cancel();
            assert_eq!(future.get().is_err(), cancelled);
            assert_eq!(finish(&pool).cancelled, u64::from(cancelled));
            assert_eq!((ran.get(), drops.get()), (usize::from(!cancelled), 1));
        });
    }
}

#[test]
fn interrupt_against_finish_settles_once_and_spares_the_next_task() {
    model(|| {
        let (pool, calls, drops) = (started(sized(1, 1, 2)), Count::default(), Count::default());
        let (value, callback) = (drops.tracked(), calls.task());
        let future = pool.submit(|| value).unwrap();
        let next = pool.submit(interrupted).unwrap();
        future.on_done(move |_| callback());
        let expected = if future.interrupt() { Outcome::Cancelled } else { Outcome::Succeeded };
        assert_eq!(future.wait_left(None), Ok(expected));
        assert!(!next.get().unwrap());
        drop(future);
        finish(&pool);
        assert_eq!((calls.get(), drops.get()), (1, 1));
    });
}

#[test]
fn an_interrupt_or_a_stop_always_ends_a_sleep() {
    for stops in [false, true] {
        model(move || {
            let pool = started(sized(1, 1, 1));
            let future = pool.submit(|| sleep(Duration::MAX)).unwrap();
            assert!(if stops { pool.shutdown_now().is_empty() } else { future.interrupt() });
            finish(&pool);
        });
    }
}

#[test]
fn dropping_handles_against_finish_drops_the_value_once() {
    model(|| {
        let (pool, drops) = (build(sized(1, 1, 1)), Count::default());
        let value = drops.tracked();
        let future = pool.submit(|| value).unwrap().share();
        let copy = future.clone();
        let other = spawn(|| drop(copy));
        drop(future);
        other.join().unwrap();
        finish(&pool);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn dropping_a_future_against_its_failure_reports_it_once() {
    model(|| {
        let reports = Count::default();
        let report = reports.task();
        let builder = sized(1, 1, 1).before_task(|_| Err(Failure::new("no")));
        let pool = build(builder.on_error(move |_| report()));
        drop(pool.submit(|| ()).unwrap());
        finish(&pool);
        assert_eq!(reports.get(), 1);
    });
}

#[test]
fn blocked_submitters_are_all_let_in() {
    for capacity in [0, 1] {
        model(move || {
            let pool = build(sized(1, 1, capacity).rejection(BLOCK));
            (0..=capacity).for_each(|_| pool.execute(|| ()).unwrap());
            let other = beside(&pool, |pool| pool.execute(|| ()).unwrap());
            pool.execute(|| ()).unwrap();
            other.join().unwrap();
        });
    }
}

#[test]
fn a_blocked_submitter_is_let_in_when_a_worker_pops_the_outbox() {
    model(|| {
        let (pool, meet) = (started(sized(1, 1, 2).rejection(BLOCK)), barrier(2));
        pool.execute(|| ()).unwrap();
        pool.execute(meet.clone()).unwrap();
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        meet();
    });
}

#[test]
fn a_blocked_submitter_against_shutdown_is_refused() {
    model(|| {
        let (pool, meet) = (build(sized(1, 1, 0).rejection(BLOCK)), barrier(2));
        pool.execute(meet.clone()).unwrap();
        let submitter = beside(&pool, |pool| pool.execute(|| ()).is_ok());
        pool.shutdown();
        assert!(!submitter.join().unwrap());
        meet();
    });
}

#[test]
fn wait_idle_returns_after_the_last_task_wherever_that_ends() {
    model(|| {
        let (pool, drops) = (started(sized(1, 1, 2)), Count::default());
        let captured = drops.tracked();
        let future = pool.submit(|| drop(captured)).unwrap();
        let canceller = spawn(move || future.cancel());
        pool.wait_idle(None).unwrap();
        assert_eq!(drops.get(), 1);
        canceller.join().unwrap();
    });
}

#[test]
fn pause_against_a_start_loses_no_wake_up() {
    model(|| {
        let pool = build(sized(1, 1, 2));
        let first = pool.submit(|| ()).unwrap();
        pool.pause();
        let second = pool.submit(|| ()).unwrap();
        assert_eq!(second.state(), TaskState::Queued);
        pool.resume();
        first.get().and(second.get()).unwrap();
    });
}
