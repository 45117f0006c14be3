//! Keys, nested waits, timers and deadlines.

use crate::*;

#[test]
fn tasks_of_one_key_are_ordered_across_workers() {
    model_up_to(1, || {
        let (pool, cell) = (started(sized(2, 2, 2)), Unguarded::default());
        let futures = [(); 2].map(|()| pool.options().key(1).submit(cell.task()).unwrap());
        assert_eq!(futures.map(|future| future.get().unwrap()), [0, 1]);
    });
}

#[test]
fn a_key_is_passed_on_when_its_holder_is_cancelled_and_its_worker_retires() {
    model(|| {
        let pool = build(sized(0, 1, 2));
        let [holder, follower] = [(); 2].map(|()| pool.options().key(1).submit(|| ()).unwrap());
        holder.cancel();
        follower.get().unwrap();
    });
}

#[test]
fn nested_waits_finish_when_every_worker_is_in_one() {
    for (workers, max) in [(1, 1), (1, 2), (2, 2)] {
        model_up_to(if workers == 1 { 2 } else { 1 }, move || {
            let pool = build(sized(workers, max, 2));
            let outer = |_| {
                let inner = pool.clone();
                pool.submit(move || inner.submit(|| ()).unwrap().get()).unwrap()
            };
            let futures: Vec<_> = (0..workers).map(outer).collect();
            futures.into_iter().for_each(|future| future.get().unwrap().unwrap());
        });
    }
}

#[test]
fn a_nested_waiter_is_woken_when_its_target_falls_due() {
    model(|| {
        let pool = build(sized(1, 1, 1));
        let inner = pool.clone();
        let outer = pool.submit(move || inner.schedule(SECOND, || ()).unwrap().get());
        outer.unwrap().get().unwrap().unwrap();
    });
}

#[test]
fn a_timer_against_each_kind_of_shutdown_settles_and_the_pool_terminates() {
    for stops in [false, true] {
        model(move || {
            let pool = build(sized(1, 1, 1));
            let timer = pool.schedule(SECOND, || ()).unwrap();
            let handed_back = if stops { pool.shutdown_now().into_iter().count() } else { 0 };
            finish(&pool);
            assert_eq!(timer.wait(ZERO).is_ok(), handed_back == 0);
        });
    }
}

#[test]
fn a_new_timer_wakes_the_timer_thread_from_an_endless_wait() {
    model(|| {
        let pool = build(sized(1, 1, 1));
        let endless = pool.schedule(Duration::MAX, || ()).unwrap();
        pool.schedule(SECOND, || ()).unwrap().get().unwrap();
        pool.shutdown();
        assert!(endless.cancel());
        finish(&pool);
    });
}

#[test]
fn rearming_a_periodic_task_against_shutdown_or_cancel_ends_the_series() {
    for cancels in [false, true] {
        model(move || {
            let pool = build(sized(1, 1, 1));
            let meet = barrier(2);
            let series = pool.schedule_at_fixed_rate(ZERO, Duration::MAX, meet.clone()).unwrap();
            meet();
            assert!(!cancels || series.cancel());
            finish(&pool);
            assert_eq!(series.wait_left(ZERO), Ok(Outcome::Cancelled));
        });
    }
}

#[test]
fn a_deadline_against_start_or_finish_has_one_winner() {
    for in_queue in [true, false] {
        model(move || {
            let (pool, ran) = (started(sized(1, 1, 1).on_error(|_| ())), Count::default());
            let limited = pool.options().queue_timeout(in_queue.then_some(SECOND));
            let future = limited.run_timeout((!in_queue).then_some(SECOND)).submit(ran.task());
            let missed = u64::from(future.unwrap().wait_left(None) != Ok(Outcome::Succeeded));
            let Stats { expired, timed_out, .. } = pool.stats();
            assert_eq!((expired + timed_out, ran.get() as u64), (missed, 1 - expired));
        });
    }
}
