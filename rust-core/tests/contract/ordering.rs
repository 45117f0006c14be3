//! Priorities, and pausing.

use crate::prelude::*;

#[test]
fn higher_priorities_start_first_and_equals_keep_their_order() {
    let (pool, log) = (fixed(1), Log::new());
    let gate = occupy(&pool, 1);
    let priorities = [0, 5, -3, i32::MAX, 0, i32::MIN, 5];
    let mut tasks: Vec<_> = priorities.into_iter().cycle().zip(0..3000).collect();
    tasks.iter().for_each(|&task| pool.options().priority(task.0).execute(log.task(task)).unwrap());
    gate.open();
    tasks.sort_by_key(|&(priority, _)| std::cmp::Reverse(priority));
    assert_eq!(log.wait_for(3000), tasks);
}

#[test]
fn an_urgent_task_overtakes_a_queue_that_workers_have_begun() {
    let (pool, log, second) = (fixed(1), Log::new(), Gate::new());
    let first = occupy(&pool, 1);
    pool.execute(second.task()).unwrap();
    pool.execute(log.task("ordinary")).unwrap();
    first.open();
    second.wait_for(1);
    pool.options().priority(1).execute(log.task("urgent")).unwrap();
    second.open();
    assert_eq!(log.wait_for(2), ["urgent", "ordinary"]);
}

#[test]
fn priorities_share_one_bounded_queue_and_eviction_takes_the_least_urgent() {
    let (pool, log) = (build(sized(1, 1, 3).rejection(Policy::DiscardOldest)), Log::new());
    let gate = occupy(&pool, 1);
    let submit = |priority, name| pool.options().priority(priority).submit(log.task(name)).unwrap();
    let [_, old, _] = [submit(9, "high"), submit(-1, "old"), submit(-1, "young")];
    assert!(pool.options().priority(99).rejection(Policy::Abort).execute(|| ()).is_err());
    submit(0, "plain");
    assert_eq!(old.state(), dropped(DropReason::Evicted));
    assert_eq!(submit(-2, "least").state(), dropped(DropReason::Discarded));
    gate.open();
    assert_eq!(log.wait_for(3), ["high", "plain", "young"]);
}

#[test]
fn a_due_timer_keeps_its_priority() {
    let (pool, log) = (fixed(1), Log::new());
    let gate = occupy(&pool, 1);
    pool.execute(log.task("plain")).unwrap();
    let timer = pool.options().priority(1).schedule(ZERO, log.task("timer")).unwrap();
    eventually(|| timer.state() == TaskState::Queued);
    gate.open();
    assert_eq!(log.wait_for(2), ["timer", "plain"]);
}

#[test]
fn a_pause_lets_running_tasks_finish_and_starts_nothing() {
    let (pool, log) = (build(sized(2, 4, 2)), Log::new());
    let gate = occupy(&pool, 1);
    pool.pause();
    (0..2).for_each(|_| pool.execute(log.task(())).unwrap());
    assert!(pool.execute(log.task(())).is_err());
    pool.schedule(ZERO, log.task(())).unwrap();
    gate.open();
    eventually(|| (pool.stats().active, pool.stats().queued) == (0, 3));
    assert_eq!((pool.wait_idle(ms(10)), log.len()), (Err(WaitError::TimedOut), 0));
    assert!(pool.stats().paused);
    pool.resume();
    log.wait_for(3);
}

#[test]
fn resuming_starts_the_workers_that_the_backlog_would_have_had() {
    for (capacity, workers) in [(10, 2), (4, 3)] {
        let (pool, gate) = (build(sized(2, 3, capacity)), Gate::new());
        pool.pause();
        (0..4).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!(pool.stats().workers, 0);
        pool.resume();
        gate.wait_for(workers);
        assert_eq!(pool.stats().workers, workers);
    }
}

#[test]
fn caller_runs_waits_out_a_pause() {
    let (pool, parks) = Parks::pool(sized(1, 1, 0).rejection(Policy::CallerRuns));
    let _gate = occupy(&pool, 1);
    pool.pause();
    let submitter =
        parks.blocked(&pool, |pool| pool.submit(here).unwrap().get().unwrap() == here());
    assert_eq!(pool.stats().caller_ran, 0);
    pool.resume();
    assert!(submitter.join().unwrap());
}

#[test]
fn shutting_down_resumes_for_good() {
    let (pool, gate) = (fixed(1), Gate::new());
    pool.pause();
    (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.shutdown();
    pool.pause();
    gate.open();
    pool.await_termination(PATIENCE).unwrap();
    assert_eq!(pool.stats().succeeded, 2);
}

#[test]
fn shutdown_now_hands_back_all_of_a_paused_queue() {
    let pool = fixed(2);
    pool.prestart_all_core_workers().unwrap();
    pool.pause();
    (0..3).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!(pool.shutdown_now().into_iter().count(), 3);
    finish(&pool);
}
