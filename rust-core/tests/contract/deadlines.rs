//! `queue_timeout` and `run_timeout`.

use crate::prelude::*;

const EXPIRED: Outcome = Outcome::Dropped(DropReason::Expired);

#[test]
fn a_task_expires_on_time_and_frees_its_slot_while_every_worker_is_stuck() {
    let ((pool, incidents), drops) = (reporting(sized(1, 1, 1)), Log::new());
    let _gate = occupy(&pool, 1);
    let start = Instant::now();
    let future = pool.options().queue_timeout(ms(10)).submit(drops.holder()).unwrap();
    assert_eq!((outcome(&future), drops.len()), (EXPIRED, 1));
    assert!(start.elapsed() >= ms(10));
    assert!(matches!(future.get(), Err(TaskError::Dropped(DropReason::Expired))));
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.stats().expired, 1);
    incidents.assert_mentions(&[]);
}

#[test]
fn the_pools_queue_timeout_covers_plain_tasks_but_not_timers_or_tasks_that_lift_it() {
    let (pool, incidents) = reporting(Builder::single());
    let gate = occupy(&pool, 1);
    pool.reconfigure(Settings::new().queue_timeout(ms(1))).unwrap();
    let lifted = pool.options().queue_timeout(None).submit(|| ()).unwrap();
    let timer = pool.schedule(ZERO, || ()).unwrap();
    pool.execute(|| ()).unwrap();
    incidents.wait_for(1);
    gate.open();
    assert_eq!([lifted, timer].each_ref().map(outcome), [Outcome::Succeeded; 2]);
    incidents.assert_mentions(&["queue_timeout"]);
}

#[test]
fn a_queue_timeout_does_not_touch_a_task_that_has_started() {
    let (pool, gate) = (build(sized(1, 1, 0).rejection(Policy::CallerRuns)), Gate::new());
    pool.execute(gate.task()).unwrap();
    let started = pool.options().queue_timeout(ms(1)).submit(|| sleep(ms(20))).unwrap();
    assert_eq!(started.get().unwrap(), Ok(()));
}

#[test]
fn a_run_timeout_does_not_count_time_in_the_queue() {
    let pool = fixed(1);
    let gate = occupy(&pool, 1);
    let queued = pool.options().run_timeout(ms(1)).submit(|| sleep(HOUR)).unwrap();
    assert_eq!(queued.wait_left(ms(20)), Err(WaitError::TimedOut));
    gate.open();
    assert_eq!(outcome(&queued), Outcome::TimedOut);
    assert!(matches!(queued.get(), Err(TaskError::TimedOut)));
}

#[test]
fn a_run_timeout_fails_the_future_while_the_worker_and_the_key_stay_busy() {
    let (pool, gate, tokens) = (fixed(2), Gate::new(), Log::new());
    let log = tokens.clone();
    let keyed = pool.options().key(1);
    let body = gate.then(move || log.push(interrupted()));
    let slow = keyed.clone().run_timeout(ms(1)).submit(body).unwrap();
    let next = keyed.submit(interrupted).unwrap();
    assert!(matches!(slow.wait(PATIENCE), Err(TaskError::TimedOut)));
    assert_eq!((pool.stats().active, next.state()), (1, TaskState::Queued));
    gate.open();
    assert!(!next.get().unwrap());
    assert_eq!((tokens.all(), pool.stats().timed_out), (vec![true], 1));
}

#[test]
fn the_pools_run_timeout_interrupts_and_reports_plain_and_periodic_tasks() {
    let (pool, incidents) = reporting(Builder::single().run_timeout(ms(1)));
    pool.execute(|| _ = sleep(HOUR)).unwrap();
    let series = pool.schedule_at_fixed_rate(ZERO, ms(1), || _ = sleep(HOUR)).unwrap();
    assert_eq!(outcome(&series), Outcome::TimedOut);
    let lifted = pool.options().run_timeout(None).submit(|| sleep(ms(10))).unwrap();
    assert_eq!(lifted.get().unwrap(), Ok(()));
    incidents.wait_for(2);
    finish(&pool);
    incidents.assert_mentions(&["run_timeout", "run_timeout"]);
}

#[test]
fn deadlines_that_are_met_hold_neither_the_value_nor_termination() {
    let (pool, drops) =
        (build(Builder::single().queue_timeout(HOUR).run_timeout(HOUR)), Log::new());
    let value = drops.tracked();
    drop(pool.submit(|| value).unwrap());
    drops.wait_for(1);
    finish(&pool);
}

#[test]
fn a_callback_that_blocks_makes_no_other_deadline_late() {
    let pool = fixed(1);
    let (_busy, in_callback) = (occupy(&pool, 1), Gate::new());
    let stall = in_callback.task();
    let captured = OnDrop(stall);
    let expiring = pool.options().queue_timeout(ms(1));
    let first = expiring.submit(move || drop(captured)).unwrap();
    in_callback.wait_for(1);
    for future in [first, expiring.submit(|| ()).unwrap()] {
        assert!(matches!(future.wait(PATIENCE), Err(TaskError::Dropped(DropReason::Expired))));
    }
}

#[test]
fn tasks_expire_while_the_pool_is_paused_or_their_key_is_busy() {
    let (pool, _incidents) = reporting(Builder::single());
    pool.pause();
    let keyed = pool.options().key(1);
    let expiring = keyed.clone().queue_timeout(ms(1));
    let head = expiring.submit(|| ()).unwrap();
    let patient = keyed.submit(|| ()).unwrap();
    let follower = expiring.submit(|| ()).unwrap();
    assert_eq!([head, follower].each_ref().map(outcome), [EXPIRED; 2]);
    pool.resume();
    patient.get().unwrap();
}

#[test]
fn the_last_handle_may_be_dropped_by_the_callback_of_an_expired_task() {
    let (terminated, gate) = (Log::new(), Gate::new());
    let (pool, _incidents) = reporting(Builder::single().on_terminated(terminated.task(())));
    pool.pause();
    let expiring = pool.options().queue_timeout(ms(1));
    // This holds up the later tasks' callbacks until they are all in place.
    let captured = OnDrop(gate.task());
    expiring.execute(move || drop(captured)).unwrap();
    gate.wait_for(1);
    let futures = [(); 2].map(|()| expiring.submit(|| ()).unwrap());
    futures.iter().for_each(|future| assert!(future.wait(PATIENCE).is_err()));
    futures[0].claim().on(host::Milestone::Left, move |_| drop(pool));
    gate.open();
    terminated.wait_for(1);
}
