//! Tasks that wait for other tasks of their own pool.

use crate::prelude::*;

/// Runs `task` on the pool, with a handle to that pool.
fn inside<T: Send + 'static>(
    pool: &ThreadPool,
    task: impl FnOnce(&ThreadPool) -> T + Send + 'static,
) -> Future<T> {
    let inner = pool.clone();
    pool.submit(move || task(&inner)).unwrap()
}

fn fibonacci(pool: &ThreadPool, n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let halves = [n - 1, n - 2].map(|n| inside(pool, move |pool| fibonacci(pool, n)));
    halves.into_iter().map(|half| half.get().unwrap()).sum()
}

#[test]
fn recursive_fibonacci_returns_on_one_worker_and_on_three() {
    let blocking = sized(2, 2, 2).rejection(Policy::Block(None));
    for pool in [Builder::fixed(1), Builder::fixed(3), blocking].map(build) {
        assert_eq!(fibonacci(&pool, 15), 610);
        finish(&pool);
    }
}

#[test]
fn a_pool_below_max_grows_and_one_at_max_runs_only_the_target() {
    for (max, runs_inline) in [(2, false), (1, true)] {
        let (pool, log) = (build(sized(1, max, 10)), Log::new());
        let bystander = log.clone();
        let outer = inside(&pool, move |pool| {
            pool.execute(bystander.task(())).unwrap();
            (pool.submit(here).unwrap().get().unwrap() == here(), bystander.len())
        });
        assert_eq!(outer.get().unwrap(), (runs_inline, usize::from(!runs_inline)));
    }
}

#[test]
fn a_wait_with_a_limit_runs_nothing() {
    let outer = |pool: &ThreadPool| pool.submit(|| ()).unwrap().wait_left(ms(5));
    let pool = fixed(1);
    assert_eq!(inside(&pool, outer).get().unwrap(), Err(WaitError::TimedOut));
}

#[test]
fn a_nested_wait_keeps_the_order_of_a_key() {
    let (pool, log) = (fixed(1), Log::new());
    let tasks = [0, 1, 2].map(|n| log.task(n));
    let outer = inside(&pool, |pool| {
        let [.., last] = tasks.map(|task| pool.options().key(1).submit(task).unwrap());
        last.get().unwrap();
    });
    outer.get().unwrap();
    assert_eq!(log.all(), [0, 1, 2]);
}

#[test]
fn a_nested_wait_keeps_a_due_time_and_a_pause() {
    let (pool, log) = (fixed(1), Log::new());
    let task = log.task(());
    let outer = inside(&pool, |pool| {
        let start = Instant::now();
        let waited = pool.schedule(ms(10), move || start.elapsed()).unwrap().get().unwrap();
        pool.pause();
        pool.submit(task).unwrap().get().unwrap();
        waited
    });
    eventually(|| pool.stats().paused);
    assert_eq!((outer.wait_left(ms(10)), log.len()), (Err(WaitError::TimedOut), 0));
    pool.resume();
    assert!(outer.get().unwrap() >= ms(10));
}

#[test]
fn a_task_run_by_its_waiter_has_its_own_token() {
    let (pool, gate, log) = (fixed(1), Gate::new(), Log::new());
    let (target, tokens) = (gate.then(interrupted), log.clone());
    let outer = inside(&pool, move |pool| {
        tokens.push(pool.submit(target).unwrap().get().unwrap());
        tokens.push(interrupted());
    });
    gate.wait_for(1);
    assert!(outer.interrupt());
    gate.open();
    assert_eq!(log.wait_for(2), [false, true]);
}

#[test]
fn waits_that_nest_too_deep_fail_rather_than_overflow_the_stack() {
    fn descend(pool: &ThreadPool, depth: usize) -> usize {
        let next = inside(pool, move |pool| descend(pool, depth + 1));
        match next.wait(None) {
            Ok(&deepest) => deepest,
            Err(error) => {
                assert!(matches!(error, TaskError::Wait(WaitError::TooDeep)) && next.cancel());
                depth
            }
        }
    }
    let pool = fixed(1);
    assert_eq!(inside(&pool, |pool| descend(pool, 0)).get().unwrap(), MAX_NESTING);
}

#[test]
fn a_worker_may_wait_for_a_periodic_task_with_others_queued() {
    let (pool, _incidents) = reporting(Builder::single());
    let outer = inside(&pool, |pool| {
        (0..5).for_each(|_| pool.execute(|| ()).unwrap());
        let mut runs = 0;
        let fail_third = move || {
            runs += 1;
            (3..=runs).for_each(|_| boom());
        };
        pool.schedule_at_fixed_rate(ZERO, ms(1), fail_third).unwrap().get()
    });
    assert!(matches!(outer.get().unwrap(), Err(TaskError::Failed(_))));
    finish(&pool);
    assert_eq!((pool.stats().periodic_runs, pool.stats().succeeded), (3, 6));
}

#[test]
fn a_periodic_task_that_its_waiter_ran_is_not_run_again_early() {
    let (pool, runs) = (fixed(1), Log::new());
    let gate = Gate::new();
    let (pass, log) = (gate.task(), runs.task(()));
    let (send, receive) = std::sync::mpsc::channel();
    let outer = inside(&pool, move |pool| {
        pass();
        let series = pool.schedule_at_fixed_rate(ZERO, HOUR, log).unwrap().share();
        send.send(series.clone()).unwrap();
        series.wait(None).is_err()
    });
    let queued = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    gate.open();
    let series = receive.recv().unwrap();
    eventually(|| pool.stats().periodic_runs == 1);
    pool.reconfigure(Settings::new().max_workers(2)).unwrap();
    queued.iter().for_each(|future| assert_eq!(outcome(future), Outcome::Succeeded));
    pool.submit(|| ()).unwrap().get().unwrap();
    assert!(series.cancel() && outer.get().unwrap());
    finish(&pool);
    assert_eq!(runs.len(), 1);
}

#[test]
fn batches_finish_inside_a_task_of_a_full_pool() {
    let pool = fixed(1);
    let outer = inside(&pool, |pool| {
        let all = pool.invoke_all((0..3).map(|n| move || n), None).unwrap();
        let any =
            pool.invoke_any((0..3).map(|n| move || if n == 2 { Ok(n) } else { Err("no") }), None);
        (all.len(), any.unwrap())
    });
    assert_eq!(outer.get().unwrap(), (3, 2));
}

#[test]
fn a_completion_queue_can_be_drained_inside_a_task_of_a_full_pool() {
    let pool = fixed(1);
    let outer = inside(&pool, |pool| {
        let done = CompletionQueue::new(pool);
        (1..=3).for_each(|n| done.add(pool.submit(move || n).unwrap()));
        done.iter().map(|future| future.get().unwrap()).sum::<i32>()
    });
    let result = outer.wait(PATIENCE).copied();
    pool.cancel_waiting();
    assert_eq!(result.unwrap(), 6);
}
