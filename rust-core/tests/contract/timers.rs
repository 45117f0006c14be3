//! One-shot timers.

use crate::prelude::*;

#[test]
fn a_timer_is_never_early() {
    let pool = fixed(2);
    let timers = (0..200).map(|n| {
        let delay = Duration::from_micros(n * 97 % 5000);
        let due = Instant::now() + delay;
        pool.schedule(delay, move || Instant::now() >= due).unwrap()
    });
    assert!(timers.collect::<Vec<_>>().into_iter().all(|timer| timer.get().unwrap()));
}

#[test]
fn timers_with_one_delay_start_in_submission_order() {
    let (pool, log) = (fixed(1), Log::new());
    (0..3000).for_each(|n| drop(pool.schedule(ms(5), log.task(n)).unwrap()));
    assert!(log.wait_for(3000).into_iter().eq(0..3000));
}

#[test]
fn equal_due_times_keep_submission_order() {
    // Delays that saturate are the one way to get due times that are exactly equal.
    let pool = fixed(1);
    (1..=20).for_each(|n| drop(pool.options().tag(n).schedule(Duration::MAX, || ()).unwrap()));
    assert!(pool.shutdown_now().into_iter().map(|task| task.tag()).eq(1..=20));
}

#[test]
fn an_earlier_timer_cuts_short_the_wait_for_a_later_or_endless_one() {
    let pool = fixed(1);
    for delay in [Duration::MAX, MAX_DURATION, HOUR] {
        let later = pool.schedule(delay, || ()).unwrap();
        assert_eq!(outcome(&pool.schedule(ms(1), || ()).unwrap()), Outcome::Succeeded);
        assert!(later.state() == TaskState::Scheduled && later.cancel());
    }
}

#[test]
fn the_future_tells_the_remaining_delay_or_how_overdue_it_is() {
    let pool = fixed(1);
    let _gate = occupy(&pool, 1);
    let [far, due] = [HOUR, ZERO].map(|delay| pool.schedule(delay, || ()).unwrap());
    assert!((HOUR - 2 * PATIENCE..=HOUR).contains(&far.delay()) && far.cancel());
    eventually(|| due.state() == TaskState::Queued);
    assert!(due.delay().is_zero() && due.claim().delay().unwrap().is_err());
    assert_eq!(pool.submit(|| ()).unwrap().claim().delay(), None);
}

#[test]
fn a_due_timer_passes_a_full_queue_uses_no_capacity_and_is_never_evicted() {
    let (pool, log) = (build(sized(1, 1, 1).rejection(Policy::DiscardOldest)), Log::new());
    let gate = occupy(&pool, 1);
    let make_due = |name| {
        let timer = pool.schedule(ZERO, log.task(name)).unwrap();
        eventually(|| timer.state() == TaskState::Queued);
    };
    make_due("first timer");
    pool.options().rejection(Policy::Abort).execute(log.task("evicted")).unwrap();
    make_due("second timer");
    pool.execute(log.task("newcomer")).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!(log.all(), ["first timer", "second timer", "newcomer"]);
}

#[test]
fn any_pool_can_schedule() {
    let eager = sized(0, 2, 1).growth(Growth::Eager).keep_alive(ZERO);
    for pool in [Builder::cached(), Builder::scheduled(0), eager].map(build) {
        assert_eq!(pool.schedule(ms(1), || 7).unwrap().get().unwrap(), 7);
        finish(&pool);
    }
}

#[test]
fn scheduling_starts_core_workers_and_the_last_stays_only_while_a_timer_is_pending() {
    let pool = fixed(2);
    for workers in [1, 2, 2] {
        assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
        assert_eq!(pool.stats().workers, workers);
    }
    let pool = build(Builder::scheduled(0).keep_alive(ms(1)));
    let gate = occupy(&pool, 1);
    let timer = pool.schedule(HOUR, || ()).unwrap();
    gate.open();
    assert_eq!(timer.wait_left(ms(20)), Err(WaitError::TimedOut));
    assert!(pool.stats().workers == 1 && timer.cancel());
    eventually(|| pool.stats().workers == 0);
}

#[test]
fn the_limit_on_timers_refuses_until_one_is_cancelled_or_it_is_raised() {
    let (pool, drops) = (build(Builder::single().max_timers(2)), Log::new());
    let schedule = || pool.schedule(HOUR, drops.holder());
    let timers = [schedule().unwrap(), schedule().unwrap()];
    let refused = schedule().unwrap_err();
    assert!(matches!(refused.reason, Refusal::TooManyTimers(2)));
    assert!(timers[0].cancel());
    assert_eq!((drops.len(), pool.stats().scheduled), (1, 1));
    schedule().unwrap();
    pool.reconfigure(Settings::new().max_timers(3)).unwrap();
    schedule().unwrap();
    assert_eq!(pool.cancel_waiting(), 3);
}

#[test]
fn a_timer_with_a_key_a_queue_timeout_or_no_period_is_refused() {
    let pool = fixed(1);
    let reasons: [(Refusal, _); 4] = [
        (pool.options().key(1).schedule(HOUR, || ()).unwrap_err().into(), "key"),
        (
            pool.options().queue_timeout(HOUR).schedule(HOUR, || ()).unwrap_err().into(),
            "queue_timeout",
        ),
        (pool.schedule_at_fixed_rate(ZERO, ZERO, || ()).unwrap_err().into(), "period"),
        (pool.schedule_with_fixed_delay(ZERO, ZERO, || ()).unwrap_err().into(), "period"),
    ];
    for (reason, setting) in reasons {
        assert!(matches!(reason, Refusal::Invalid(error) if error.setting == setting));
    }
}

#[test]
fn by_default_termination_waits_for_a_pending_timer_to_run() {
    let pool = fixed(1);
    let timer = pool.schedule(ms(20), || 7).unwrap();
    finish(&pool);
    assert_eq!(timer.wait(ZERO).unwrap(), &7);
    assert!(matches!(pool.schedule(ZERO, || ()).unwrap_err().reason, Refusal::Shutdown));
}

#[test]
fn cancelling_the_last_timer_after_shutdown_completes_termination() {
    let pool = fixed(1);
    let timer = pool.schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    assert_eq!(pool.await_termination(ms(5)), Err(WaitError::TimedOut));
    assert!(timer.cancel());
    pool.await_termination(PATIENCE).unwrap();
}

#[test]
fn with_delayed_runs_off_before_or_after_shutdown_only_due_timers_run() {
    for off_at_first in [true, false] {
        let pool = build(Builder::single().run_delayed_after_shutdown(!off_at_first));
        let gate = occupy(&pool, 1);
        let [far, due] = [HOUR, ZERO].map(|delay| pool.schedule(delay, || ()).unwrap());
        pool.shutdown();
        assert_eq!(far.is_cancelled(), off_at_first);
        pool.reconfigure(Settings::new().run_delayed_after_shutdown(off_at_first)).unwrap();
        assert!(far.is_cancelled());
        gate.open();
        finish(&pool);
        due.get().unwrap();
    }
}

#[test]
fn a_timer_that_races_with_shutdown_is_refused_or_settles() {
    for _ in 0..100 {
        let pool = fixed(1);
        let timer = thread::scope(|scope| {
            let scheduler = scope.spawn(|| pool.schedule(ZERO, || ()).ok());
            thread::yield_now();
            finish(&pool);
            scheduler.join().unwrap()
        });
        assert!(timer.is_none_or(|timer| timer.wait(ZERO).is_ok()));
    }
}
