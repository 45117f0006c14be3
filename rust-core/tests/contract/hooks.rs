//! Hooks, and the error handler.

use std::sync::OnceLock;

use crate::prelude::*;

#[test]
fn hooks_run_once_each_in_order_with_the_true_outcome() {
    let log = Log::<String>::new();
    let (before, after) = (log.clone(), log.clone());
    let (pool, _incidents) = reporting(
        Builder::single()
            .on_worker_start(log.task("start".into()))
            .before_task(move |task| before.push(format!("before {:?}", task.name())))
            .after_task(move |_, outcome, failure| {
                after.push(format!("{outcome:?} {:?}", failure.map(Failure::to_string)));
            })
            .on_worker_stop(log.task("stop".into()))
            .on_terminated(log.task("terminated".into())),
    );
    let gate = Gate::new();
    let interrupted = pool.options().name("slow").submit(gate.task()).unwrap();
    pool.execute(log.task("body".into())).unwrap();
    assert!(pool.submit(|| ()).unwrap().cancel());
    let _failed = pool.submit(boom).unwrap();
    gate.wait_for(1);
    interrupted.interrupt();
    gate.open();
    finish(&pool);
    log.assert_mentions(&[
        "start",
        "before Some(\"slow\")",
        "Cancelled None",
        "before None",
        "body",
        "Succeeded None",
        "before None",
        "Failed Some(\"panicked with: boom\")",
        "stop",
        "terminated",
    ]);
}

#[test]
fn a_worker_is_active_and_its_task_uncounted_until_the_after_hook_returns() {
    let gate = Gate::new();
    let stall = gate.task();
    let pool = build(Builder::single().after_task(move |_, _, _| stall()));
    pool.execute(|| ()).unwrap();
    gate.wait_for(1);
    assert_eq!((pool.stats().active, pool.stats().succeeded), (1, 0));
    gate.open();
}

#[test]
fn a_before_hook_that_fails_fails_the_task_unrun() {
    let (pool, incidents) =
        reporting(Builder::single().before_task(|_| Err(Failure::new("no credentials"))));
    let ran = Log::new();
    let error = pool.submit(ran.task(())).unwrap().get().unwrap_err();
    assert!(error.to_string().contains("no credentials"));
    pool.execute(ran.task(())).unwrap();
    finish(&pool);
    assert_eq!((ran.len(), pool.stats().failed), (0, 2));
    incidents.assert_mentions(&["no credentials"]);
}

#[test]
fn the_other_hooks_panics_are_reported_once_and_cost_nothing() {
    let builder = Builder::single().on_worker_start(boom).after_task(|_, _, _| boom());
    let (pool, incidents) = reporting(builder.on_worker_stop(boom).on_terminated(boom));
    let [first, second] = [(); 2].map(|()| pool.submit(here).unwrap().get().unwrap());
    assert_eq!(first, second);
    finish(&pool);
    let roles = ["worker_start", "after_task", "after_task", "worker_stop", "terminated"];
    incidents.assert_mentions(&roles);
}

#[test]
fn a_failed_execute_is_reported_by_name_and_keeps_its_worker() {
    let (pool, incidents) = reporting(Builder::single().name("orders"));
    let worker = pool.submit(here).unwrap().get().unwrap();
    pool.execute(boom).unwrap();
    pool.options().name("invoice").execute(boom).unwrap();
    assert_eq!(pool.submit(here).unwrap().get().unwrap(), worker);
    incidents.assert_mentions(&["\"orders\": the task failed", "task \"invoice\""]);
}

#[test]
fn a_failure_is_reported_when_its_last_handle_goes_unless_one_has_read_it() {
    for (reads, reports) in [(true, 0), (false, 1)] {
        let (pool, incidents) = reporting(Builder::single());
        let first = pool.submit(boom).unwrap().share();
        let second = first.clone();
        drop(pool);
        if reads {
            first.wait(ZERO).unwrap_err();
        }
        drop(first);
        assert_eq!(incidents.len(), 0);
        drop(second);
        assert_eq!(incidents.len(), reports);
    }
}

#[test]
fn an_error_handler_that_panics_costs_no_worker() {
    let pool = build(Builder::single().on_error(|_| boom()));
    pool.execute(boom).unwrap();
    assert_eq!(pool.submit(|| 7).unwrap().get().unwrap(), 7);
}

#[test]
fn every_hook_and_the_factory_may_call_back_into_the_pool() {
    let (handle, states) = (Arc::new(OnceLock::<ThreadPool>::new()), Log::new());
    let (weak, log) = (Arc::downgrade(&handle), states.clone());
    let look = move || log.push(weak.upgrade().unwrap().get().unwrap().stats().state);
    let [before, after, error, factory] = [(); 4].map(|()| look.clone());
    let builder = Builder::single()
        .thread_factory(move |body| {
            factory();
            start_thread(body)
        })
        .on_worker_start(look.clone())
        .before_task(move |_| before())
        .after_task(move |_, _, _| after())
        .on_error(move |_| error())
        .on_worker_stop(look.clone())
        .on_terminated(look);
    let pool = handle.get_or_init(|| build(builder));
    pool.execute(boom).unwrap();
    pool.wait_idle(PATIENCE).unwrap();
    finish(pool);
    assert_eq!(
        states.all(),
        [&[State::Running; 5][..], &[State::Shutdown, State::Tidying]].concat()
    );
}

#[test]
fn awaiters_are_released_only_after_the_terminated_hook() {
    let gate = Gate::new();
    let pool = build(Builder::single().on_terminated(gate.task()));
    let busy = occupy(&pool, 1);
    pool.shutdown();
    busy.open();
    gate.wait_for(1);
    assert_eq!(pool.await_termination(ms(1)), Err(WaitError::TimedOut));
    assert!(pool.state() == State::Tidying && pool.is_terminating() && pool.stats().workers == 0);
    gate.open();
    finish(&pool);
}

#[test]
fn no_hook_fires_for_a_task_that_its_submitter_runs() {
    let log = Log::new();
    let (before, after) = (log.task(()), log.task(()));
    let builder = sized(1, 1, 0).rejection(Policy::CallerRuns);
    let pool = build(builder.before_task(move |_| before()).after_task(move |_, _, _| after()));
    let _gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    pool.submit(|| ()).unwrap().get().unwrap();
    assert_eq!(log.len(), 1);
}
