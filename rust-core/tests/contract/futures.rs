//! Getting a result, cancelling, and the interruption token.

use std::pin::Pin;
use std::task::{Context, Poll, Wake, Waker};

use crate::prelude::*;

const CANCELLED: TaskState = TaskState::Done(Outcome::Cancelled);

#[test]
fn a_future_is_queued_then_running_then_done_for_good() {
    let pool = fixed(1);
    let (ahead, gate) = (occupy(&pool, 1), Gate::new());
    let future = pool.options().name("sum").tag(9).submit(gate.then(|| 7)).unwrap();
    assert_eq!((future.claim().name(), future.claim().tag()), (Some("sum"), 9));
    assert_eq!(future.state(), TaskState::Queued);
    ahead.open();
    gate.wait_for(1);
    assert_eq!((future.state(), future.is_done()), (TaskState::Running, false));
    gate.open();
    assert_eq!(future.wait(None).unwrap(), &7);
    assert!(!future.cancel() && !future.interrupt() && !future.is_cancelled());
    assert_eq!(future.state(), TaskState::Done(Outcome::Succeeded));
    assert_eq!(future.get().unwrap(), 7);
}

#[test]
fn a_panic_is_the_tasks_failure_and_can_be_read_again() {
    let pool = fixed(1);
    let future = pool.submit(|| panic!("order {} is bad", 7)).unwrap();
    for _ in 0..2 {
        let Err(TaskError::Failed(failure)) = future.wait(None) else { panic!("it failed") };
        assert_eq!(failure.downcast_ref::<Panic>().unwrap().message, "order 7 is bad");
    }
}

#[test]
fn every_waiter_wakes() {
    let ((pool, parks), gate) = (Parks::pool(Builder::single()), Gate::new());
    let future = pool.submit(gate.then(|| 7)).unwrap().share();
    let waiters = [(); 4].map(|()| {
        let future = future.clone();
        parks.blocked(&pool, move |_| *future.wait(None).unwrap())
    });
    gate.open();
    assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [7; 4]);
}

#[test]
fn a_timed_wait_ends_no_sooner_than_asked_and_leaves_the_task_alone() {
    let (pool, gate) = (fixed(1), Gate::new());
    let future = pool.submit(gate.then(interrupted)).unwrap();
    assert!(matches!(future.wait(ZERO), Err(TaskError::Wait(WaitError::TimedOut))));
    let start = Instant::now();
    let future = future.get_timeout(ms(20)).unwrap_err();
    assert!(start.elapsed() >= ms(20));
    gate.open();
    assert!(!future.get_timeout(PATIENCE).unwrap().unwrap());
}

#[test]
fn a_future_outlives_its_pool() {
    let future = fixed(1).submit(|| Box::new(7)).unwrap();
    assert!(!future.interrupt());
    assert_eq!(**future.wait(ZERO).unwrap(), 7);
}

#[test]
fn cancelling_a_queued_task_frees_its_slot_and_captures_at_once() {
    let (pool, drops) = (build(sized(1, 1, 1)), Log::new());
    let gate = occupy(&pool, 1);
    for count in 1..=100 {
        let future = pool.submit(drops.holder()).unwrap();
        assert!(future.cancel());
        assert!(!future.cancel() && !future.interrupt());
        assert_eq!((future.wait_left(ZERO), drops.len()), (Ok(Outcome::Cancelled), count));
        assert!(future.is_cancelled() && matches!(future.get(), Err(TaskError::Cancelled)));
    }
    gate.open();
    finish(&pool);
    assert_eq!((pool.stats().succeeded, pool.stats().cancelled), (1, 100));
}

#[test]
fn cancelling_most_of_a_long_queue_keeps_the_rest_in_order() {
    let (pool, log) = (fixed(1), Log::new());
    let gate = occupy(&pool, 1);
    let futures: Vec<_> = (0..5000).map(|n| (n, pool.submit(log.task(n)).unwrap())).collect();
    assert!(futures.iter().rev().all(|(n, future)| n % 7 == 0 || future.cancel()));
    gate.open();
    finish(&pool);
    assert!(log.all().into_iter().eq((0..5000).step_by(7)));
}

#[test]
fn cancel_waiting_takes_the_queue_the_keys_and_the_timers_but_no_running_task() {
    let pool = fixed(1);
    let _gate = occupy(&pool, 1);
    let keyed = || pool.options().key(1).submit(|| ()).unwrap();
    let futures = [keyed(), keyed(), pool.schedule(HOUR, || ()).unwrap()];
    assert_eq!(pool.cancel_waiting(), 3);
    assert_eq!(futures.map(|future| future.state()), [CANCELLED; 3]);
    assert_eq!((pool.stats().active, keyed().state()), (1, TaskState::Queued));
}

#[test]
fn only_an_interrupt_cancels_a_running_task_and_waiters_wake_before_it_leaves() {
    let (pool, parks) = Parks::pool(Builder::single());
    let (gate, drops, token) = (Gate::new(), Log::new(), Log::new());
    let (value, log) = (drops.tracked(), token.clone());
    let body = move || {
        log.push(interrupted());
        value
    };
    let future = pool.submit(gate.then(body)).unwrap().share();
    gate.wait_for(1);
    let handle = future.clone();
    let waiter = parks.blocked(&pool, move |_| handle.wait(None).err());
    assert!(!future.cancel());
    assert!(future.interrupt() && !future.interrupt());
    assert!(matches!(waiter.join().unwrap(), Some(TaskError::Cancelled)));
    assert_eq!((future.wait_left(ZERO), pool.stats().active), (Err(WaitError::TimedOut), 1));
    gate.open();
    assert_eq!((outcome(&future), token.all(), drops.len()), (Outcome::Cancelled, vec![true], 1));
}

#[test]
fn an_interrupt_ends_a_sleep_and_never_reaches_the_next_task() {
    let (pool, log) = (fixed(1), Log::new());
    let events = log.clone();
    let sleeper = pool.submit(move || {
        events.push(sleep(ms(1)));
        events.push(sleep(Duration::MAX));
        events.push(sleep(HOUR));
    });
    let next = pool.submit(|| (interrupted(), sleep(ZERO))).unwrap();
    log.wait_for(1);
    assert!(sleeper.unwrap().interrupt());
    assert_eq!(next.get().unwrap(), (false, Ok(())));
    assert_eq!(log.all(), [Ok(()), Err(Interrupted), Err(Interrupted)]);
}

#[test]
fn a_sleep_lasts_its_time_inside_a_task_and_outside() {
    let timed = || {
        let start = Instant::now();
        sleep(ms(10)).is_ok() && !interrupted() && start.elapsed() >= ms(10)
    };
    assert!(timed() && fixed(1).submit(timed).unwrap().get().unwrap());
}

#[test]
fn a_cancel_that_races_with_the_start_either_wins_or_loses() {
    let (pool, ran) = (fixed(2), Log::new());
    let cancelled = (0..3000).filter(|_| pool.submit(ran.task(())).unwrap().cancel()).count();
    finish(&pool);
    assert_eq!((ran.len(), pool.stats().cancelled), (3000 - cancelled, cancelled as u64));
}

#[test]
fn callbacks_run_once_in_order_on_the_settling_thread_or_at_once_if_late() {
    let (pool, gate, log) = (fixed(1), Gate::new(), Log::new());
    let future = pool.submit(gate.then(here)).unwrap();
    let watch = |n| {
        let log = log.clone();
        future.on_done(move |outcome| log.push((n, outcome, here())));
    };
    (0..2).for_each(watch);
    gate.open();
    finish(&pool);
    watch(2);
    let (worker, done) = (future.get().unwrap(), Outcome::Succeeded);
    assert_eq!(log.all(), [(0, done, worker), (1, done, worker), (2, done, here())]);
}

#[test]
fn waiters_wake_before_a_callback_runs() {
    let (pool, parks) = Parks::pool(Builder::single());
    let (gate, in_callback) = (Gate::new(), Gate::new());
    let future = pool.submit(gate.task()).unwrap();
    let stall = in_callback.task();
    future.on_done(move |_| stall());
    let waiter = parks.blocked(&pool, |_| future.get());
    gate.open();
    waiter.join().unwrap().unwrap();
    assert_eq!(pool.wait_idle(ZERO), Err(WaitError::TimedOut));
}

#[test]
fn then_is_given_the_result_and_counts_as_reading_it() {
    let ((pool, incidents), log) = (reporting(Builder::single()), Log::new());
    for task in [|| (), boom] {
        let log = log.clone();
        pool.submit(task).unwrap().then(move |result| log.push(result.is_ok()));
        pool.wait_idle(PATIENCE).unwrap();
    }
    assert_eq!(log.all(), [true, false]);
    incidents.assert_mentions(&[]);
}

#[test]
fn an_awaited_future_wakes_only_its_latest_waker() {
    struct Named(Log<&'static str>, &'static str);
    impl Wake for Named {
        fn wake(self: Arc<Self>) {
            self.0.push(self.1);
        }
    }
    let (pool, gate, woken) = (fixed(1), Gate::new(), Log::new());
    let mut future = pool.submit(gate.then(|| 7)).unwrap();
    let mut poll = |name| {
        let waker = Waker::from(Arc::new(Named(woken.clone(), name)));
        std::future::Future::poll(Pin::new(&mut future), &mut Context::from_waker(&waker))
    };
    assert!(poll("stale").is_pending() && poll("latest").is_pending());
    gate.open();
    finish(&pool);
    assert!(matches!(poll("unused"), Poll::Ready(Ok(7))));
    assert_eq!(woken.all(), ["latest"]);
}
