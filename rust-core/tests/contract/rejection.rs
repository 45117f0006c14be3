//! What becomes of a task for which there is no room.

use crate::prelude::*;

const BLOCK: Policy = Policy::Block(None);

/// A pool with its one worker busy, and the future of the task in its one slot.
fn saturated(rejection: impl Into<Rejection>) -> (ThreadPool, Log<String>, Gate, Future<()>) {
    let (pool, incidents) = reporting(sized(1, 1, 1).name("orders").rejection(rejection));
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    (pool, incidents, gate, queued)
}

#[test]
fn abort_gives_the_work_back_with_a_snapshot_of_the_pool() {
    let (pool, _, _gate, _) = saturated(Policy::Abort);
    let error = pool.submit(|| 7).unwrap_err();
    let text = error.to_string();
    assert!(["orders", "1 of 1 workers", "1 queued"].iter().all(|s| text.contains(s)), "{text}");
    assert_eq!((error.work)(), 7);
    assert_eq!((pool.stats().accepted, pool.stats().rejected_saturated), (2, 1));
}

#[test]
fn refused_work_is_intact_whatever_its_options() {
    let ((pool, _, _gate, _), drops) = (saturated(Policy::Abort), Log::new());
    let options = || pool.options();
    let all = [options(), options().name("a"), options().key(1), options().run_timeout(HOUR)];
    let refused = all.map(|options| options.execute(drops.holder()).unwrap_err());
    assert_eq!(drops.len(), 0);
    drop(refused);
    assert_eq!(drops.len(), 4);
}

#[test]
fn caller_runs_finishes_the_task_inside_the_call_and_counts_it() {
    let (pool, incidents, _gate, _) = saturated(Policy::CallerRuns);
    let future = pool.submit(here).unwrap();
    assert_eq!(future.wait(ZERO).unwrap(), &here());
    assert!(matches!(pool.submit(boom).unwrap().wait(ZERO), Err(TaskError::Failed(_))));
    pool.execute(boom).unwrap();
    incidents.assert_mentions(&["boom"]);
    let stats = pool.stats();
    assert_eq!((stats.caller_ran, stats.succeeded, stats.failed, stats.rejected()), (3, 1, 2, 0));
}

#[test]
fn termination_waits_for_a_task_that_its_submitter_is_running() {
    let ((pool, _, gate, _), inline) = (saturated(Policy::CallerRuns), Gate::new());
    thread::scope(|scope| {
        scope.spawn(|| pool.execute(inline.task()).unwrap());
        inline.wait_for(1);
        pool.shutdown();
        gate.open();
        eventually(|| pool.stats().workers == 0);
        assert_eq!(pool.wait_idle(ZERO), Err(WaitError::TimedOut));
        assert_eq!(pool.state(), State::Shutdown);
        inline.open();
    });
    finish(&pool);
}

#[test]
fn discard_settles_the_future_frees_the_captures_and_reports_nothing() {
    let ((pool, incidents, _gate, queued), drops) = (saturated(Policy::Discard), Log::new());
    assert_eq!(pool.submit(drops.holder()).unwrap().state(), dropped(DropReason::Discarded));
    pool.execute(drops.holder()).unwrap();
    assert_eq!((drops.len(), pool.stats().discarded, queued.state()), (2, 2, TaskState::Queued));
    incidents.assert_mentions(&[]);
}

#[test]
fn discard_oldest_swaps_the_head_of_the_queue_for_the_newcomer() {
    let (pool, incidents, gate, oldest) = saturated(Policy::DiscardOldest);
    let newcomer = pool.submit(|| 7).unwrap();
    assert!(matches!(oldest.wait(ZERO), Err(TaskError::Dropped(DropReason::Evicted))));
    assert!(!oldest.is_cancelled());
    gate.open();
    assert_eq!(newcomer.get().unwrap(), 7);
    incidents.assert_mentions(&[]);
}

#[test]
fn discard_oldest_takes_one_victim_even_from_an_overfull_queue() {
    let (pool, log) = (build(sized(1, 1, 3).rejection(Policy::DiscardOldest)), Log::new());
    let gate = occupy(&pool, 1);
    (0..3).for_each(|n| pool.execute(log.task(n)).unwrap());
    pool.reconfigure(Settings::new().queue_capacity(1)).unwrap();
    pool.execute(log.task(3)).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!((log.all(), pool.stats().evicted), (vec![1, 2, 3], 1));
}

#[test]
fn discard_oldest_with_nothing_to_evict_drops_the_newcomer() {
    let pool = build(sized(1, 1, 0));
    let _gate = occupy(&pool, 1);
    let future = pool.options().rejection(Policy::DiscardOldest).submit(|| ()).unwrap();
    assert_eq!(future.state(), dropped(DropReason::Discarded));
}

#[test]
fn after_shutdown_every_policy_refuses_and_leaves_the_queue_alone() {
    use Policy::*;
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, BLOCK] {
        let (pool, _, _gate, queued) = saturated(policy);
        pool.shutdown();
        assert!(matches!(pool.submit(|| ()).unwrap_err().reason, Refusal::Shutdown));
        assert_eq!((queued.state(), pool.stats().rejected_shutdown), (TaskState::Queued, 1));
    }
}

#[test]
fn a_blocked_submitter_is_let_in_by_whatever_makes_room() {
    let ways: [fn(&ThreadPool, &Gate, &Future<()>); 5] = [
        |_, gate, _| gate.open(),
        |_, _, queued| assert!(queued.cancel()),
        |pool, _, _| assert_eq!(pool.cancel_waiting(), 1),
        |pool, _, _| pool.reconfigure(Settings::new().queue_capacity(2)).unwrap(),
        |pool, _, _| pool.reconfigure(Settings::new().max_workers(2)).unwrap(),
    ];
    for make_room in ways {
        let (pool, parks) = Parks::pool(sized(1, 1, 1).rejection(BLOCK));
        let gate = occupy(&pool, 1);
        let queued = pool.submit(|| ()).unwrap();
        let submitter = parks.blocked(&pool, |pool| pool.execute(|| ()).is_ok());
        assert_eq!(pool.stats().accepted, 2);
        make_room(&pool, &gate, &queued);
        assert!(submitter.join().unwrap());
    }
}

#[test]
fn a_blocked_submitter_is_refused_by_shutdown_or_by_a_change_of_policy() {
    let ways: [fn(&ThreadPool); 3] = [
        ThreadPool::shutdown,
        |pool| drop(pool.shutdown_now()),
        |pool| pool.reconfigure(Settings::new().rejection(Policy::Abort)).unwrap(),
    ];
    for refuse in ways {
        let (pool, parks) = Parks::pool(sized(1, 1, 0).rejection(BLOCK));
        let _gate = occupy(&pool, 1);
        let submitters = [(); 3].map(|()| parks.blocked(&pool, |pool| pool.execute(|| ()).is_ok()));
        refuse(&pool);
        assert_eq!(submitters.map(|submitter| submitter.join().unwrap()), [false; 3]);
    }
}

#[test]
fn block_refuses_once_its_time_limit_has_run_out() {
    let (pool, _, _gate, _) = saturated(Policy::Block(Some(ms(20))));
    let start = Instant::now();
    assert!(matches!(pool.execute(|| ()).unwrap_err().reason, Refusal::Saturated { .. }));
    assert!(start.elapsed() >= ms(20));
}

#[test]
fn many_blocked_submitters_lose_nothing() {
    for capacity in [0, 1, 100] {
        let pool = build(sized(2, 2, capacity).rejection(BLOCK));
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..500).for_each(|_| pool.execute(|| ()).unwrap()));
            }
        });
        finish(&pool);
        assert_eq!(pool.stats().succeeded, 2000);
    }
}

#[test]
fn a_submitter_that_blocked_after_a_refused_thread_outlives_the_last_worker() {
    let (pool, parks) = Parks::pool(sized(0, 2, 0).keep_alive(ZERO).rejection(BLOCK));
    let gate = occupy(&pool, 1);
    pool.set_thread_factory(|_| Err(std::io::Error::other("not now")));
    let submitter = parks.blocked(&pool, |pool| pool.execute(|| ()).is_ok());
    pool.set_thread_factory(start_thread);
    gate.open();
    eventually(|| submitter.is_finished());
    assert!(submitter.join().unwrap());
}

#[test]
fn a_worker_that_would_block_on_its_own_pool_runs_the_task_itself() {
    let pool = build(sized(1, 1, 0).rejection(BLOCK));
    let inner = pool.clone();
    let outer = pool.submit(move || inner.submit(here).unwrap().get().unwrap() == here());
    assert!(outer.unwrap().get().unwrap());
}

#[test]
fn a_task_can_override_the_policy_or_refuse_to_hold_up_its_submitter() {
    for policy in [BLOCK, Policy::CallerRuns] {
        let (pool, _, _gate, _) = saturated(policy);
        let reason = |options: Submitter<'_>| options.execute(|| ()).unwrap_err().reason;
        let own_policy = pool.options().rejection(Policy::Abort);
        assert!(matches!(reason(own_policy), Refusal::Saturated { .. }));
        assert!(matches!(reason(pool.options().non_blocking()), Refusal::WouldBlock));
    }
}

#[test]
fn a_callback_sees_the_task_and_the_cause_on_the_submitters_thread_and_picks_a_policy() {
    let asked = Log::new();
    let log = asked.clone();
    let (pool, _, _gate, _) = saturated(Rejection::callback(move |task, cause| {
        log.push((task.tag(), cause, here()));
        if task.name() == Some("vital") { Policy::CallerRuns } else { Policy::Discard }
    }));
    let vital = pool.options().name("vital").tag(1);
    assert_eq!(vital.submit(here).unwrap().get().unwrap(), here());
    assert_eq!(pool.submit(|| ()).unwrap().state(), dropped(DropReason::Discarded));
    pool.shutdown();
    assert!(matches!(vital.execute(|| ()).unwrap_err().reason, Refusal::Shutdown));
    let causes = [(1, Cause::Saturated), (0, Cause::Saturated), (1, Cause::Shutdown)];
    assert_eq!(asked.all(), causes.map(|(tag, cause)| (tag, cause, here())));
}

#[test]
fn a_callback_is_told_when_a_thread_was_refused() {
    let (pool, supply) = Supply::pool(sized(1, 2, 0).rejection(Rejection::callback(|_, cause| {
        if cause == Cause::NoWorker { Policy::CallerRuns } else { Policy::Abort }
    })));
    let _gate = occupy(&pool, 1);
    supply.refuse(true);
    assert_eq!(pool.submit(here).unwrap().get().unwrap(), here());
}

#[test]
fn a_callback_may_make_room_itself() {
    let (pool, _, _gate, _) = saturated(Policy::Abort);
    let inner = pool.clone();
    let grow_once = Rejection::callback(move |_, _| {
        inner.reconfigure(Settings::new().queue_capacity(2).rejection(Policy::Abort)).unwrap();
        Policy::Abort
    });
    pool.reconfigure(Settings::new().rejection(grow_once)).unwrap();
    assert_eq!(pool.submit(|| ()).unwrap().state(), TaskState::Queued);
}

#[test]
fn a_callback_that_panics_refuses_the_task() {
    let (pool, _, _gate, _) = saturated(Rejection::callback(|_, _| {
        boom();
        Policy::Discard
    }));
    let error = pool.submit(|| 7).unwrap_err();
    assert!(matches!(error.reason, Refusal::CallbackFailed(_)));
    assert_eq!(((error.work)(), pool.stats().rejected()), (7, 1));
}

#[test]
fn eviction_spares_a_task_that_took_over_a_cancelled_ones_claim_on_a_worker() {
    let gate = Gate::new();
    let pool = build(sized(2, 2, 1).rejection(Policy::DiscardOldest).on_worker_start(gate.task()));
    pool.prestart_all_core_workers().unwrap();
    let (urgent, keyed) = (pool.options().priority(1), pool.options().key(1));
    let cancelled = urgent.submit(|| ()).unwrap();
    urgent.key(1).execute(|| ()).unwrap();
    assert!(cancelled.cancel());
    let heir = pool.submit(|| ()).unwrap();
    (0..2).for_each(|_| keyed.execute(|| ()).unwrap());
    let seen = (heir.state(), pool.stats().queued);
    gate.open();
    assert_eq!(seen, (TaskState::Queued, 1));
}
