//! Shutting down, closing, dropping, and waiting for any of them.

use std::any::Any;
use std::cell::Cell;

use crate::prelude::*;

fn flags(pool: &ThreadPool) -> (State, bool, bool, bool) {
    (pool.state(), pool.is_shutdown(), pool.is_terminating(), pool.is_terminated())
}

#[test]
fn the_state_only_advances() {
    let pool = fixed(1);
    let gate = occupy(&pool, 1);
    assert_eq!(flags(&pool), (State::Running, false, false, false));
    pool.shutdown();
    assert_eq!(flags(&pool), (State::Shutdown, true, true, false));
    drop(pool.shutdown_now());
    pool.shutdown();
    assert_eq!(flags(&pool), (State::Stop, true, true, false));
    gate.open();
    finish(&pool);
    drop(pool.shutdown_now());
    assert_eq!(flags(&pool), (State::Terminated, true, false, true));
}

#[test]
fn an_unused_pool_terminates_once_inside_the_shutdown_call() {
    let threads = Log::new();
    let log = threads.clone();
    let pool = build(Builder::single().on_terminated(move || log.push(here())));
    pool.shutdown();
    assert!(pool.is_terminated());
    assert!(pool.close(ZERO).unwrap().terminated);
    drop(pool);
    assert_eq!(threads.all(), [here()]);
}

#[test]
fn shutdown_lets_accepted_tasks_finish_and_refuses_even_theirs() {
    let (pool, gate) = (fixed(1), Gate::new());
    let inner = pool.clone();
    let running = pool.submit(gate.then(move || inner.execute(|| ()).is_ok())).unwrap();
    let queued = pool.submit(interrupted).unwrap();
    pool.shutdown();
    gate.open();
    assert_eq!([running, queued].map(|future| future.get().unwrap()), [false, false]);
}

#[test]
fn shutdown_ends_every_idle_worker_whatever_its_keep_alive() {
    let pool = build(sized(100, 200, 0).keep_alive(HOUR).stack_size(256 << 10));
    drop(occupy(&pool, 200));
    pool.wait_idle(PATIENCE).unwrap();
    finish(&pool);
    assert_eq!(pool.stats().largest, 200);
}

#[test]
fn shutdown_now_hands_back_runnable_work_in_order_and_fails_its_futures() {
    let ((pool, incidents), log) = (reporting(Builder::single()), Log::new());
    let _gate = occupy(&pool, 1);
    let timer = pool.schedule(HOUR, log.task(5)).unwrap();
    pool.schedule_at_fixed_rate(2 * HOUR, HOUR, log.task(6)).unwrap();
    pool.options().key(1).execute(log.task(1)).unwrap();
    pool.options().key(1).execute(log.task(4)).unwrap();
    pool.execute(log.task(2)).unwrap();
    assert!(pool.submit(log.task(-1)).unwrap().cancel());
    let named = pool.options().name("third").tag(3).submit(log.task(3)).unwrap();
    pool.options().priority(1).execute(log.task(0)).unwrap();
    pool.shutdown();

    let tasks: Vec<_> = pool.shutdown_now().into_iter().collect();
    assert_eq!([named.state(), timer.state()], [dropped(DropReason::HandedBack); 2]);
    assert_eq!((tasks[3].name(), tasks[3].tag()), (Some("third"), 3));
    assert_eq!([tasks[4].kind(), tasks[5].kind()], [TaskKind::Immediate, TaskKind::Delayed]);
    tasks.into_iter().for_each(|task| task.run().unwrap());
    assert_eq!((log.all(), pool.stats().handed_back), (vec![0, 1, 2, 3, 4, 5], 6));
    assert!(pool.shutdown_now().is_empty());
    drop((named, timer));
    incidents.assert_mentions(&[]);
}

#[test]
fn shutdown_now_interrupts_running_tasks_but_keeps_their_results() {
    let (pool, log) = (fixed(2), Log::new());
    let sleeper = || {
        let log = log.clone();
        move || {
            log.push(Ok(()));
            log.push(sleep(HOUR));
        }
    };
    pool.execute(sleeper()).unwrap();
    let future = pool.submit(sleeper()).unwrap();
    log.wait_for(2);
    assert!(pool.shutdown_now().is_empty());
    future.get().unwrap();
    assert_eq!(log.wait_for(4)[2..], [Err(Interrupted); 2]);
}

#[test]
fn work_that_is_handed_back_and_dropped_unread_is_reported_and_released() {
    let ((pool, incidents), drops) = (reporting(Builder::single()), Log::new());
    let _gate = occupy(&pool, 1);
    (0..3).for_each(|_| pool.execute(drops.holder()).unwrap());
    let unstarted = pool.shutdown_now();
    assert_eq!((unstarted.len(), drops.len()), (3, 0));
    drop(unstarted);
    assert_eq!(drops.len(), 3);
    incidents.assert_mentions(&["3 unstarted"]);
}

#[test]
fn a_task_that_races_with_shutdown_is_run_refused_or_handed_back() {
    for round in 0..200 {
        let (pool, ran) = (fixed(2), Log::new());
        let (accepted, handed_back) = thread::scope(|scope| {
            let submit = || (0..50).filter(|_| pool.execute(ran.task(())).is_ok()).count();
            let submitter = scope.spawn(submit);
            ran.wait_for(round % 4);
            let handed_back =
                if round % 3 == 0 { pool.shutdown_now().into_iter().len() } else { 0 };
            finish(&pool);
            (submitter.join().unwrap(), handed_back)
        });
        assert_eq!(ran.len() + handed_back, accepted);
    }
}

#[test]
fn awaiting_termination_waits_its_whole_limit_and_starts_no_shutdown() {
    let (pool, parks) = Parks::pool(Builder::single());
    assert_eq!(pool.await_termination(ZERO), Err(WaitError::TimedOut));
    let start = Instant::now();
    assert_eq!(pool.await_termination(ms(20)), Err(WaitError::TimedOut));
    assert!(start.elapsed() >= ms(20) && !pool.is_shutdown());
    let awaiters = [(); 3].map(|()| parks.blocked(&pool, |pool| pool.await_termination(None)));
    pool.shutdown();
    assert_eq!(awaiters.map(|awaiter| awaiter.join().unwrap()), [Ok(()); 3]);
}

#[test]
fn wait_idle_waits_for_queued_and_running_tasks_but_not_for_timers() {
    let ((pool, parks), log) = (Parks::pool(Builder::single()), Log::new());
    let timer = pool.schedule(HOUR, || ()).unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(log.task(())).unwrap();
    assert_eq!(pool.wait_idle(ZERO), Err(WaitError::TimedOut));
    let waiter = parks.blocked(&pool, move |pool| pool.wait_idle(None).map(|()| log.len()));
    gate.open();
    assert_eq!(waiter.join().unwrap(), Ok(1));
    assert!(timer.cancel() && !pool.is_shutdown());
}

#[test]
fn close_finishes_the_work_if_it_can() {
    let (pool, log) = (fixed(2), Log::new());
    (0..100).for_each(|_| pool.execute(log.task(())).unwrap());
    let closed = pool.close(None).unwrap();
    assert!(closed.terminated && closed.unstarted.is_empty() && log.len() == 100);
}

#[test]
fn close_returns_at_its_deadline_and_the_drop_after_it_does_not_wait() {
    let (pool, gate) = (fixed(1), Gate::new());
    let stuck = pool.submit(gate.then(interrupted)).unwrap();
    pool.execute(|| ()).unwrap();
    pool.schedule(HOUR, || ()).unwrap();
    let start = Instant::now();
    let closed = pool.close(ms(20)).unwrap();
    assert!(start.elapsed() >= ms(20) && !closed.terminated);
    assert_eq!(closed.unstarted.into_iter().count(), 2);
    drop(pool);
    gate.open();
    assert!(stuck.get().unwrap());
}

#[test]
fn close_sees_the_pool_terminate_if_only_a_timer_outlasted_its_deadline() {
    let closes_whole = || {
        let pool = fixed(2);
        pool.schedule(HOUR, || ()).unwrap();
        let start = Instant::now();
        let closed = pool.close(ZERO).unwrap();
        assert_eq!(closed.unstarted.into_iter().count(), 1);
        closed.terminated || start.elapsed() >= ms(100)
    };
    assert!((0..20).all(|_| closes_whole()));
}

/// Runs `last` among the calling thread's own destructors.
fn at_thread_exit(last: impl FnMut() + 'static) {
    thread_local!(static LAST: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) });
    LAST.set(Some(Box::new(OnDrop(last))));
}

#[test]
fn dropping_the_last_handle_finishes_the_work_and_joins_retired_threads_too() {
    let (exits, ran) = (Log::new(), Log::new());
    let exit = exits.task(());
    let builder = sized(1, 4, 0).keep_alive(ZERO);
    let pool = build(builder.on_worker_start(move || at_thread_exit(exit.clone())));
    drop(occupy(&pool, 4));
    eventually(|| pool.stats().workers == 1);
    pool.wait_idle(PATIENCE).unwrap();
    drop(pool.clone());
    pool.execute(ran.task(())).unwrap();
    drop(pool);
    assert_eq!((ran.len(), exits.len()), (1, 4));
}

#[test]
fn each_of_two_awaiters_waits_for_the_threads_to_end() {
    let gate = Gate::new();
    let stall = gate.task();
    let builder = Builder::single().on_worker_start(move || at_thread_exit(stall.clone()));
    let (pool, parks) = Parks::pool(builder);
    pool.prestart_core_worker().unwrap();
    pool.shutdown();
    gate.wait_for(1);
    let awaiters = [(); 2].map(|()| parks.blocked(&pool, |pool| pool.await_termination(None)));
    let start = Instant::now();
    let _ = pool.await_termination(ms(20));
    assert!(start.elapsed() >= ms(20) && !awaiters.iter().any(|awaiter| awaiter.is_finished()));
    gate.open();
    assert_eq!(awaiters.map(|awaiter| awaiter.join().unwrap()), [Ok(()); 2]);
}

#[test]
fn dropping_the_pool_drops_and_reports_timers_that_are_not_due() {
    let (pool, incidents) = reporting(Builder::single().continue_periodic_after_shutdown(true));
    let once = pool.schedule(HOUR, || ()).unwrap();
    let series = pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
    drop(pool);
    assert_eq!([once.state(), series.state()], [dropped(DropReason::Discarded); 2]);
    incidents.assert_mentions(&["2 timer"]);
}

#[test]
fn a_task_may_drop_the_last_handle_of_its_own_pool() {
    let (gate, log) = (Gate::new(), Log::new());
    let pool = build(Builder::single().on_terminated(log.task("terminated")));
    let last = pool.clone();
    pool.execute(gate.then(move || drop(last))).unwrap();
    pool.execute(log.task("queued")).unwrap();
    drop(pool);
    gate.open();
    assert_eq!(log.wait_for(2), ["queued", "terminated"]);
}

#[test]
fn a_task_may_shut_its_pool_down_but_not_wait_for_it_without_a_limit() {
    let pool = fixed(1);
    let inner = pool.clone();
    let waits = pool.submit(move || {
        let closing = inner.close(None).map(drop);
        [closing, inner.wait_idle(None), inner.await_termination(None), inner.wait_idle(ms(1))]
    });
    use WaitError::{OwnWorker, TimedOut};
    assert_eq!(waits.unwrap().get().unwrap(), [OwnWorker, OwnWorker, OwnWorker, TimedOut].map(Err));
    pool.await_termination(PATIENCE).unwrap();
}

#[test]
fn a_task_may_wait_for_another_pool() {
    let (pool, other) = (fixed(1), fixed(1));
    other.execute(|| ()).unwrap();
    assert!(pool.submit(move || other.close(None)).unwrap().get().unwrap().unwrap().terminated);
}

#[test]
fn creating_and_dropping_pools_never_misses_the_stop() {
    let ran = Log::new();
    for round in 0..1000 {
        let pool = fixed(2);
        (0..round % 4).for_each(|_| pool.execute(ran.task(())).unwrap());
    }
    assert_eq!(ran.len(), 1500);
}
