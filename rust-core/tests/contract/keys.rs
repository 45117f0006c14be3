//! Tasks that share a key.

use crate::prelude::*;

/// Runs a task that keeps key 1 busy.
fn hold_key(pool: &ThreadPool) -> Gate {
    let gate = Gate::new();
    pool.options().key(1).execute(gate.task()).unwrap();
    gate.wait_for(1);
    gate
}

#[test]
fn tasks_of_one_key_run_one_at_a_time_in_order_under_any_policy() {
    let shapes = [
        Builder::fixed(4),
        sized(1, 4, 2).rejection(Policy::CallerRuns),
        sized(0, 4, 1).growth(Growth::Eager).rejection(Policy::Block(None)),
    ];
    for pool in shapes.map(build) {
        let logs = [(); 3].map(|()| Log::new());
        for (n, key) in (0..300).flat_map(|n| (0..3).map(move |key| (n, key))) {
            let log = logs[key].clone();
            let task = move || {
                log.push(2 * n);
                log.push(2 * n + 1);
            };
            pool.options().key(key as u64).priority(n % 3).execute(task).unwrap();
        }
        finish(&pool);
        assert!(logs.iter().all(|log| log.all().into_iter().eq(0..600)));
    }
}

#[test]
fn a_task_behind_a_key_uses_capacity_but_starts_no_worker_and_blocks_no_other_key() {
    let pool = build(sized(4, 4, 2));
    let _gate = hold_key(&pool);
    let follow = || pool.options().key(1).execute(|| ());
    (0..2).for_each(|_| follow().unwrap());
    assert!(follow().is_err());
    assert_eq!((pool.stats().workers, pool.stats().queued), (1, 2));
    for other in [Key::from(2), Key::from("1")] {
        pool.options().key(other).submit(|| ()).unwrap().get().unwrap();
    }
}

#[test]
fn neither_a_failure_nor_a_cancel_stalls_a_key() {
    let ((pool, _incidents), log) = (reporting(Builder::single()), Log::new());
    let gate = occupy(&pool, 1);
    let keyed = pool.options().key("account");
    let head = keyed.submit(log.task("head")).unwrap();
    keyed.execute(boom).unwrap();
    let follower = keyed.submit(log.task("follower")).unwrap();
    keyed.execute(log.task("last")).unwrap();
    assert!(follower.cancel() && head.cancel());
    gate.open();
    finish(&pool);
    assert_eq!(log.all(), ["last"]);
}

#[test]
fn an_interrupted_task_keeps_its_key_until_its_body_returns() {
    let (pool, gate) = (fixed(2), Gate::new());
    let keyed = pool.options().key(1);
    let holder = keyed.submit(gate.task()).unwrap();
    let follower = keyed.submit(|| ()).unwrap();
    gate.wait_for(1);
    assert!(holder.interrupt());
    assert_eq!(follower.wait_left(ms(10)), Err(WaitError::TimedOut));
    gate.open();
    follower.get().unwrap();
}

#[test]
fn priority_applies_among_the_heads_of_keys() {
    let (pool, log) = (fixed(1), Log::new());
    let gate = occupy(&pool, 1);
    for (key, priority, name) in [(1, 0, "a1"), (1, 9, "a2"), (2, 5, "b1"), (3, 0, "c1")] {
        pool.options().key(key).priority(priority).execute(log.task(name)).unwrap();
    }
    gate.open();
    assert_eq!(log.wait_for(4), ["b1", "a1", "a2", "c1"]);
}

#[test]
fn caller_runs_blocks_rather_than_overtake_a_busy_key() {
    let (pool, parks) = Parks::pool(sized(1, 1, 1).rejection(Policy::CallerRuns));
    let (gate, log) = (hold_key(&pool), Log::new());
    pool.options().key(1).execute(log.task(1)).unwrap();
    let task = log.task(2);
    let submitter = parks.blocked(&pool, |pool| pool.options().key(1).execute(task).is_ok());
    gate.open();
    assert!(submitter.join().unwrap());
    assert_eq!(log.wait_for(2), [1, 2]);
}

#[test]
fn a_worker_that_would_have_to_wait_for_a_key_is_refused() {
    let pool = build(sized(1, 1, 1).rejection(Policy::CallerRuns));
    let inner = pool.clone();
    let follow = move |()| inner.options().key(1).execute(|| ()).is_ok();
    let accepted = pool.options().key(1).submit(|| [(); 2].map(follow)).unwrap();
    assert_eq!(accepted.get().unwrap(), [true, false]);
}

#[test]
fn eviction_reaches_tasks_behind_a_key() {
    let (pool, log) = (build(sized(1, 1, 2).rejection(Policy::DiscardOldest)), Log::new());
    let gate = hold_key(&pool);
    (0..5).for_each(|n| pool.options().key(1).execute(log.task(n)).unwrap());
    gate.open();
    finish(&pool);
    assert_eq!((log.all(), pool.stats().evicted), (vec![3, 4], 3));
}

#[test]
fn a_keyed_task_starts_one_thread_even_if_idle_workers_retire_at_once() {
    let stopped = Log::new();
    let (hook, log) = (stopped.task(()), stopped.clone());
    let ran = Log::new();
    let progress = ran.clone();
    // Each new worker gets to look at the queue before its submitter carries on.
    let factory = move |body: WorkerBody| {
        let number = body.number();
        assert!(number <= 3, "the pool keeps starting threads");
        start_thread(body)?;
        eventually(|| log.len() as u64 == number || progress.len() == 1);
        Ok(())
    };
    let pool = build(sized(0, 1, 1).keep_alive(ZERO).on_worker_stop(hook).thread_factory(factory));
    pool.options().key(1).submit(ran.task(())).unwrap().get().unwrap();
}
