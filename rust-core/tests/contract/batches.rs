//! `invoke_all`, `invoke_any`, batch submission and completion queues.

use std::os::fd::AsRawFd;

use crate::prelude::*;

type Job<T> = Box<dyn FnOnce() -> T + Send>;

fn job<T>(body: impl FnOnce() -> T + Send + 'static) -> Job<T> {
    Box::new(body)
}

fn until_interrupted() {
    assert_eq!(sleep(HOUR), Err(Interrupted));
}

#[test]
fn invoke_all_gives_settled_futures_in_input_order_and_a_failure_stops_no_other() {
    let pool = fixed(3);
    let task = |n| {
        move || {
            assert_ne!(n, 4);
            n
        }
    };
    let futures = pool.invoke_all((0..20).map(task), None).unwrap();
    let values = futures.iter().map(|future| future.wait(ZERO).ok().copied());
    assert!(values.eq((0..20).map(|n| Some(n).filter(|&n| n != 4))));
    assert!(pool.invoke_all(Vec::<fn()>::new(), None).unwrap().is_empty());
}

#[test]
fn invoke_all_cancels_with_interrupt_what_is_unfinished_at_its_deadline() {
    let pool = fixed(1);
    let futures = pool.invoke_all([until_interrupted; 3], ms(10)).unwrap();
    assert!(futures.len() == 3 && futures.iter().all(Future::is_cancelled));
    finish(&pool);
}

#[test]
fn invoke_all_with_no_time_submits_nothing() {
    let (pool, drops) = (fixed(1), Log::new());
    let futures = pool.invoke_all([(); 2].map(|()| drops.holder()), ZERO).unwrap();
    assert!(futures.iter().all(Future::is_cancelled));
    assert_eq!((drops.len(), pool.stats().accepted), (2, 0));
}

#[test]
fn the_deadline_of_invoke_all_also_ends_a_wait_for_room() {
    let pool = build(sized(1, 1, 0).rejection(Policy::Block(None)));
    let _gate = occupy(&pool, 1);
    assert!(pool.invoke_all([|| (); 2], ms(10)).unwrap().iter().all(Future::is_cancelled));
}

#[test]
fn invoke_all_returns_though_the_pool_drops_some_of_its_tasks() {
    let pool = build(sized(1, 1, 0).rejection(Policy::Discard));
    let _gate = occupy(&pool, 1);
    let futures = pool.invoke_all([|| ()], None).unwrap();
    assert_eq!(futures[0].state(), dropped(DropReason::Discarded));
}

#[test]
fn a_refusal_cancels_what_either_call_has_submitted() {
    let pool = build(sized(1, 1, 1));
    let _gate = occupy(&pool, 1);
    let errors = [
        pool.invoke_all([|| (); 3], None).unwrap_err(),
        pool.invoke_any([|| Ok::<_, String>(()); 3], None).unwrap_err(),
    ];
    assert!(errors.iter().all(|e| matches!(e, InvokeError::Refused(Refusal::Saturated { .. }))));
    assert_eq!((pool.stats().cancelled, pool.stats().queued), (2, 0));
}

#[test]
fn invoke_any_gives_the_first_success_and_interrupts_the_rest_without_waiting() {
    let ((pool, incidents), gate, tokens) = (reporting(Builder::fixed(3)), Gate::new(), Log::new());
    let (log, started) = (tokens.clone(), tokens.clone());
    let pass = gate.task();
    let slow = move || {
        log.push(interrupted());
        pass();
        log.push(interrupted());
        Ok(0)
    };
    let winner = move || Ok(started.wait_for(1).len() + 6);
    assert_eq!(pool.invoke_any([job(slow), job(|| Err("no")), job(winner)], None).unwrap(), 7);
    gate.open();
    finish(&pool);
    assert_eq!(tokens.all(), [false, true]);
    incidents.assert_mentions(&[]);
}

#[test]
fn invoke_any_submits_no_more_once_it_has_a_success() {
    let pool = build(sized(1, 1, 0).rejection(Policy::CallerRuns));
    let _gate = occupy(&pool, 1);
    assert_eq!(pool.invoke_any([|| Ok::<_, String>(7); 5], None).unwrap(), 7);
    assert_eq!(pool.stats().caller_ran, 1);
}

#[test]
fn invoke_any_gives_every_error_when_all_fail() {
    let (pool, incidents) = reporting(Builder::fixed(2));
    let tasks = ["first", "second", "third"].map(|text| move || Err::<(), _>(text));
    let Err(InvokeError::AllFailed(errors)) = pool.invoke_any(tasks, None) else { panic!() };
    let texts = ["first", "second", "third"].map(|text| format!("the task failed: {text}"));
    assert!(errors.iter().map(TaskError::to_string).eq(texts));
    finish(&pool);
    incidents.assert_mentions(&[]);
}

#[test]
fn invoke_any_needs_a_task_and_submits_one_even_with_no_time() {
    let pool = fixed(1);
    let _gate = occupy(&pool, 1);
    let task = || Ok::<_, String>(());
    let empty = pool.invoke_any([task].into_iter().skip(1), None);
    assert!(matches!(empty, Err(InvokeError::Refused(Refusal::Invalid(_)))));
    for (limit, cancelled) in [(ZERO, 1), (ms(10), 2)] {
        let result = pool.invoke_any([task], limit);
        assert!(matches!(result, Err(InvokeError::Wait(WaitError::TimedOut))));
        assert_eq!(pool.stats().cancelled, cancelled);
    }
}

#[test]
fn a_batch_says_exactly_which_tasks_were_accepted() {
    let pool = build(sized(1, 1, 2500));
    let gate = occupy(&pool, 1);
    let batch = pool.submit_all((0..3000).map(|n| move || n));
    let refused = batch.refused.unwrap();
    assert!(matches!(refused.reason, Refusal::Saturated { .. }));
    assert!(refused.work.into_iter().map(|task| task()).eq(2500..3000));
    gate.open();
    assert!(batch.accepted.into_iter().map(|future| future.get().unwrap()).eq(0..2500));
}

#[test]
fn a_batch_starts_and_wakes_a_worker_for_each_task() {
    let pool = fixed(4);
    for _ in 0..2 {
        let gate = Gate::new();
        assert_eq!(pool.execute_all((0..4).map(|_| gate.task())).accepted.len(), 4);
        gate.wait_for(4);
        gate.open();
        pool.wait_idle(PATIENCE).unwrap();
    }
}

#[test]
fn a_batch_follows_the_rejection_policy_task_by_task() {
    let pool = build(sized(1, 1, 2).rejection(Policy::Discard));
    let _gate = occupy(&pool, 1);
    let batch = pool.submit_all([|| (); 4]);
    assert!(batch.accepted.iter().map(Future::is_done).eq([false, false, true, true]));
    pool.shutdown();
    assert_eq!(pool.execute_all([|| (); 4]).refused.unwrap().work.len(), 4);
}

#[test]
fn a_completion_queue_yields_each_future_once_as_it_settles() {
    let (pool, _incidents) = reporting(sized(2, 2, 1).rejection(Policy::DiscardOldest));
    let (done, slow, failing) = (CompletionQueue::new(&pool), Gate::new(), Gate::new());
    let add = |tag, task: Job<()>| done.add(pool.options().tag(tag).submit(task).unwrap());
    let next = |limit| done.take(limit).map(|future: Future<()>| future.claim().tag());
    add(1, job(slow.task()));
    add(2, job(failing.then(boom)));
    add(3, job(|| ()));
    assert_eq!([next(ZERO), next(ms(1))], [Err(WaitError::TimedOut); 2]);
    add(4, job(|| ()));
    assert_eq!(next(ZERO), Ok(3));
    pool.cancel_waiting();
    assert_eq!((next(ZERO), done.outstanding()), (Ok(4), 2));
    failing.open();
    assert_eq!(next(PATIENCE), Ok(2));
    slow.open();
    assert!(done.iter().map(|future| future.claim().tag()).eq([1]));
}

#[test]
fn several_takers_share_a_completion_queue() {
    let pool = fixed(2);
    let done = CompletionQueue::new(&pool);
    (0..1000).for_each(|n| done.add(pool.submit(move || n).unwrap()));
    let drain = || done.iter().map(|future| future.get().unwrap()).sum::<u32>();
    let sums =
        thread::scope(|scope| [(); 3].map(|()| scope.spawn(drain)).map(|t| t.join().unwrap()));
    assert_eq!(sums.iter().sum::<u32>(), (0..1000).sum());
}

#[test]
fn the_descriptor_is_readable_exactly_while_something_is_ready() {
    let pool = fixed(1);
    let done = CompletionQueue::new(&pool);
    let is_readable = || {
        let mut fd =
            libc::pollfd { fd: done.fd().unwrap().as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one entry.
        unsafe { libc::poll(&mut fd, 1, 0) == 1 }
    };
    for _ in 0..2 {
        (0..2).for_each(|_| done.add(pool.submit(|| ()).unwrap()));
        pool.wait_idle(PATIENCE).unwrap();
        for _ in 0..2 {
            assert!(is_readable() && done.take(ZERO).is_ok());
        }
        assert!(!is_readable());
    }
}

#[test]
fn failures_left_in_a_dropped_completion_queue_are_reported() {
    let ((pool, incidents), gate) = (reporting(Builder::single()), Gate::new());
    let done = CompletionQueue::new(&pool);
    done.add(pool.submit(boom).unwrap());
    done.add(pool.submit(gate.then(boom)).unwrap());
    gate.wait_for(1);
    drop(done);
    gate.open();
    finish(&pool);
    incidents.assert_mentions(&["boom", "boom"]);
}

#[test]
fn taking_a_completion_and_submitting_again_is_never_rejected() {
    let pool = build(sized(1, 1, 0));
    let done = CompletionQueue::new(&pool);
    for n in 0..5000 {
        done.add(pool.submit(move || n).unwrap());
        assert_eq!(done.take(PATIENCE).unwrap().get().unwrap(), n);
    }
}
