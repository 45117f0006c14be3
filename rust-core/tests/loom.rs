//! Loom models of the kernel's protocol, on the real code: `make test-loom`.
//!
//! A lost task or wake-up leaves a thread blocked, which loom reports as a deadlock. Time is virtual:
//! a timed wait runs out at once, so each model also sees the time-out race with everything else.

#![cfg(loom)]

use std::io;
use std::sync::Arc;
// Loom does not see these, so counting with them adds no ordering that could hide a race.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::*;
use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};
use loom::thread::JoinHandle;

const ZERO: Duration = Duration::ZERO;
const SECOND: Duration = Duration::from_secs(1);
const BLOCK: Policy = Policy::Block(None);

/// Checks every schedule with up to two preemptions, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 10_000;
    builder.check(check);
}

fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

/// Runs `call` on another thread.
fn beside<T: Send + 'static>(
    pool: &ThreadPool,
    call: impl FnOnce(&ThreadPool) -> T + Send + 'static,
) -> JoinHandle<T> {
    let pool = pool.clone();
    spawn(move || call(&pool))
}

fn sized(core: usize, max: usize, capacity: usize) -> Builder {
    let builder = ThreadPool::builder().core_workers(core).max_workers(max);
    builder.queue_capacity(capacity).keep_alive(ZERO).block_signals(false)
}

/// A pool whose core workers are on their way to park.
fn started(builder: Builder) -> ThreadPool {
    let pool = builder.build().unwrap();
    pool.prestart_all_core_workers().unwrap();
    pool
}

fn finish(pool: &ThreadPool) -> Stats {
    pool.shutdown();
    pool.await_termination(None).unwrap();
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.workers, stats.queued), (stats.ended(), 0, 0));
    stats
}

#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let count = self.clone();
        move || _ = count.0.fetch_add(1, Relaxed)
    }

    /// A value that counts its drop.
    fn tracked(&self) -> Tracked {
        Tracked(self.clone())
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

struct Tracked(Count);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.task()();
    }
}

/// Makes a call that returns once it has been made `parties` times.
fn barrier(parties: usize) -> impl Fn() + Clone + Send {
    let shared = Arc::new((Mutex::new(0), Condvar::new()));
    move || {
        let mut arrived = shared.0.lock().unwrap();
        *arrived += 1;
        shared.1.notify_all();
        while *arrived < parties {
            arrived = shared.1.wait(arrived).unwrap();
        }
    }
}

/// Memory for which loom checks that each access happens before the next.
#[derive(Clone, Default)]
struct Unguarded(Arc<UnsafeCell<usize>>);

// SAFETY: loom runs one thread at a time, and fails the model on an unordered access.
unsafe impl Send for Unguarded {}

impl Unguarded {
    fn increment(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { value.replace(*value + 1) })
    }

    fn task(&self) -> impl Fn() -> usize + Send + use<> {
        let cell = self.clone();
        move || cell.increment()
    }
}

#[test]
fn submit_against_park_wakes_the_worker_and_publishes_writes_both_ways() {
    model(|| {
        let (pool, cell) = (started(sized(1, 1, 2)), Unguarded::default());
        for _ in 0..2 {
            cell.increment();
            pool.submit(cell.task()).unwrap().get().unwrap();
        }
        assert_eq!(cell.increment(), 4);
    });
}

#[test]
fn submit_against_retirement_strands_nothing() {
    for keep_alive in [ZERO, SECOND] {
        model(move || {
            let pool = started(sized(0, 1, 1).keep_alive(keep_alive));
            pool.execute(|| ()).unwrap();
            pool.submit(|| ()).unwrap().get().unwrap();
            assert_eq!(finish(&pool).succeeded, 2);
        });
    }
}

#[test]
fn submit_against_shutdown_runs_or_refuses() {
    for core in [0, 1] {
        model(move || {
            let (pool, ran) = (started(sized(core, 1, 1)), Count::default());
            let task = ran.task();
            let submitter = beside(&pool, |pool| pool.execute(task).is_ok());
            finish(&pool);
            assert_eq!(ran.get(), usize::from(submitter.join().unwrap()));
        });
    }
}

#[test]
fn submit_against_shutdown_now_runs_refuses_or_hands_back() {
    model(|| {
        let (pool, ran) = (started(sized(1, 1, 2)), Count::default());
        let stopper = beside(&pool, |pool| pool.shutdown_now().into_iter().count());
        let accepted = (0..2).filter(|_| pool.execute(ran.task()).is_ok()).count();
        let handed_back = stopper.join().unwrap();
        finish(&pool);
        assert_eq!(ran.get() + handed_back, accepted);
    });
}

#[test]
fn submit_against_a_shrink_leaves_a_worker_for_the_task() {
    model(|| {
        let pool = started(sized(2, 2, 1));
        let future = pool.submit(|| ()).unwrap();
        pool.reconfigure(Settings::new().core_workers(1).max_workers(1)).unwrap();
        future.get().unwrap();
    });
}

#[test]
fn submit_against_growth_gets_the_new_worker() {
    model(|| {
        let (pool, meet) = (sized(1, 1, 1).build().unwrap(), barrier(2));
        pool.execute(meet.clone()).unwrap();
        let grow = Settings::new().core_workers(2).max_workers(2);
        let resizer = beside(&pool, |pool| pool.reconfigure(grow).unwrap());
        pool.submit(meet).unwrap().get().unwrap();
        resizer.join().unwrap();
    });
}

#[test]
fn tasks_that_wait_for_each_other_get_a_thread_each() {
    for core in [2, 1] {
        model(move || {
            let (pool, meet) = (started(sized(core, 2, 2).growth(Growth::Eager)), barrier(2));
            pool.execute(meet.clone()).unwrap();
            pool.submit(meet).unwrap().get().unwrap();
        });
    }
}

#[test]
fn submit_get_submit_is_never_refused_by_a_hand_off_pool() {
    for core in [0, 1] {
        model(move || {
            let pool = sized(core, 1, 0).build().unwrap();
            (0..2).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
        });
    }
}

#[test]
fn a_refused_thread_against_a_second_submitter_strands_nothing() {
    for refusals in [1, usize::MAX] {
        model(move || {
            let factory = move |body: WorkerBody| {
                if body.number() as usize <= refusals {
                    return Err(io::Error::other("refused"));
                }
                spawn(|| body.run());
                Ok(())
            };
            let (pool, ran) =
                (sized(1, 1, 1).thread_factory(factory).build().unwrap(), Count::default());
            let succeeds =
                |pool: &ThreadPool, task| pool.submit(task).is_ok_and(|f| f.get().is_ok());
            let task = ran.task();
            let other = beside(&pool, move |pool| succeeds(pool, task));
            let results = [succeeds(&pool, ran.task()), other.join().unwrap()];
            finish(&pool);
            assert_eq!(ran.get(), results.iter().filter(|&&ok| ok).count());
            assert_eq!(ran.get() > 0, refusals == 1);
        });
    }
}

#[test]
fn a_factory_that_fails_late_either_runs_the_task_or_gives_it_back() {
    model(|| {
        let factory = |body: WorkerBody| {
            spawn(|| body.run());
            Err(io::Error::other("late"))
        };
        let (pool, ran) =
            (sized(1, 1, 1).thread_factory(factory).build().unwrap(), Count::default());
        let accepted = pool.execute(ran.task()).is_ok();
        finish(&pool);
        assert_eq!(ran.get(), usize::from(accepted));
    });
}

#[test]
fn cancel_against_start_has_one_winner() {
    for core in [0, 1] {
        model(move || {
            let (pool, ran, drops) =
                (started(sized(core, 1, 1)), Count::default(), Count::default());
            let (task, captured) = (ran.task(), drops.tracked());
            let future = pool.submit(move || (task(), drop(captured))).unwrap();
            let cancelled = future.cancel();
            assert_eq!(future.get().is_err(), cancelled);
            assert_eq!(finish(&pool).cancelled, u64::from(cancelled));
            assert_eq!((ran.get(), drops.get()), (usize::from(!cancelled), 1));
        });
    }
}

#[test]
fn interrupt_against_finish_settles_once_and_spares_the_next_task() {
    model(|| {
        let (pool, calls, drops) = (started(sized(1, 1, 2)), Count::default(), Count::default());
        let (value, callback) = (drops.tracked(), calls.task());
        let future = pool.submit(|| value).unwrap();
        let next = pool.submit(interrupted).unwrap();
        future.on_done(move |_| callback());
        let expected = if future.interrupt() { Outcome::Cancelled } else { Outcome::Succeeded };
        assert_eq!(future.wait_left(None), Ok(expected));
        assert!(!next.get().unwrap());
        drop(future);
        finish(&pool);
        assert_eq!((calls.get(), drops.get()), (1, 1));
    });
}

#[test]
fn an_interrupt_or_a_stop_always_ends_a_sleep() {
    for stops in [false, true] {
        model(move || {
            let pool = started(sized(1, 1, 1));
            let future = pool.submit(|| sleep(Duration::MAX)).unwrap();
            assert!(if stops { pool.shutdown_now().is_empty() } else { future.interrupt() });
            finish(&pool);
        });
    }
}

#[test]
fn dropping_handles_against_finish_drops_the_value_once() {
    model(|| {
        let (pool, drops) = (sized(1, 1, 1).build().unwrap(), Count::default());
        let value = drops.tracked();
        let future = pool.submit(|| value).unwrap().share();
        let copy = future.clone();
        let other = spawn(|| drop(copy));
        drop(future);
        other.join().unwrap();
        finish(&pool);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn dropping_a_future_against_its_failure_reports_it_once() {
    model(|| {
        let reports = Count::default();
        let report = reports.task();
        let builder = sized(1, 1, 1).before_task(|_| Err(Failure::new("no")));
        let pool = builder.on_error(move |_| report()).build().unwrap();
        drop(pool.submit(|| ()).unwrap());
        finish(&pool);
        assert_eq!(reports.get(), 1);
    });
}

#[test]
fn blocked_submitters_are_all_let_in() {
    for capacity in [0, 1] {
        model(move || {
            let pool = sized(1, 1, capacity).rejection(BLOCK).build().unwrap();
            (0..=capacity).for_each(|_| pool.execute(|| ()).unwrap());
            let other = beside(&pool, |pool| pool.execute(|| ()).unwrap());
            pool.execute(|| ()).unwrap();
            other.join().unwrap();
        });
    }
}

#[test]
fn a_blocked_submitter_is_let_in_when_a_worker_pops_the_outbox() {
    model(|| {
        let (pool, meet) = (started(sized(1, 1, 2).rejection(BLOCK)), barrier(2));
        pool.execute(|| ()).unwrap();
        pool.execute(meet.clone()).unwrap();
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        meet();
    });
}

#[test]
fn a_blocked_submitter_against_shutdown_is_refused() {
    model(|| {
        let (pool, meet) = (sized(1, 1, 0).rejection(BLOCK).build().unwrap(), barrier(2));
        pool.execute(meet.clone()).unwrap();
        let submitter = beside(&pool, |pool| pool.execute(|| ()).is_ok());
        pool.shutdown();
        assert!(!submitter.join().unwrap());
        meet();
    });
}

#[test]
fn wait_idle_returns_after_the_last_task_wherever_that_ends() {
    model(|| {
        let (pool, drops) = (started(sized(1, 1, 2)), Count::default());
        let captured = drops.tracked();
        let future = pool.submit(|| drop(captured)).unwrap();
        let canceller = spawn(move || future.cancel());
        pool.wait_idle(None).unwrap();
        assert_eq!(drops.get(), 1);
        canceller.join().unwrap();
    });
}

#[test]
fn pause_against_a_start_loses_no_wake_up() {
    model(|| {
        let pool = sized(1, 1, 2).build().unwrap();
        let first = pool.submit(|| ()).unwrap();
        pool.pause();
        let second = pool.submit(|| ()).unwrap();
        assert_eq!(second.state(), TaskState::Queued);
        pool.resume();
        first.get().and(second.get()).unwrap();
    });
}

#[test]
fn tasks_of_one_key_are_ordered_across_workers() {
    model(|| {
        let (pool, cell) = (started(sized(2, 2, 2)), Unguarded::default());
        let futures = [(); 2].map(|()| pool.options().key(1).submit(cell.task()).unwrap());
        assert_eq!(futures.map(|future| future.get().unwrap()), [0, 1]);
    });
}

#[test]
fn a_key_is_passed_on_when_its_holder_is_cancelled_and_its_worker_retires() {
    model(|| {
        let pool = sized(0, 1, 2).build().unwrap();
        let [holder, follower] = [(); 2].map(|()| pool.options().key(1).submit(|| ()).unwrap());
        holder.cancel();
        follower.get().unwrap();
    });
}

#[test]
fn nested_waits_finish_when_every_worker_is_in_one() {
    for (workers, max) in [(1, 1), (1, 2), (2, 2)] {
        model(move || {
            let pool = sized(workers, max, 2).build().unwrap();
            let outer = |_| {
                let inner = pool.clone();
                pool.submit(move || inner.submit(|| ()).unwrap().get()).unwrap()
            };
            let futures: Vec<_> = (0..workers).map(outer).collect();
            futures.into_iter().for_each(|future| future.get().unwrap().unwrap());
        });
    }
}

#[test]
fn a_nested_waiter_is_woken_when_its_target_falls_due() {
    model(|| {
        let pool = sized(1, 1, 1).build().unwrap();
        let inner = pool.clone();
        let outer = pool.submit(move || inner.schedule(SECOND, || ()).unwrap().get());
        outer.unwrap().get().unwrap().unwrap();
    });
}

#[test]
fn a_timer_against_each_kind_of_shutdown_settles_and_the_pool_terminates() {
    for stops in [false, true] {
        model(move || {
            let pool = sized(1, 1, 1).build().unwrap();
            let timer = pool.schedule(SECOND, || ()).unwrap();
            let handed_back = if stops { pool.shutdown_now().into_iter().count() } else { 0 };
            finish(&pool);
            assert_eq!(timer.wait(ZERO).is_ok(), handed_back == 0);
        });
    }
}

#[test]
fn a_new_timer_wakes_the_timer_thread_from_an_endless_wait() {
    model(|| {
        let pool = sized(1, 1, 1).build().unwrap();
        let endless = pool.schedule(Duration::MAX, || ()).unwrap();
        pool.schedule(SECOND, || ()).unwrap().get().unwrap();
        pool.shutdown();
        assert!(endless.cancel());
        finish(&pool);
    });
}

#[test]
fn rearming_a_periodic_task_against_shutdown_or_cancel_ends_the_series() {
    for cancels in [false, true] {
        model(move || {
            let pool = sized(1, 1, 1).build().unwrap();
            let meet = barrier(2);
            let series = pool.schedule_at_fixed_rate(ZERO, Duration::MAX, meet.clone()).unwrap();
            meet();
            assert!(!cancels || series.cancel());
            finish(&pool);
            assert_eq!(series.wait_left(ZERO), Ok(Outcome::Cancelled));
        });
    }
}

#[test]
fn a_deadline_against_start_or_finish_has_one_winner() {
    for in_queue in [true, false] {
        model(move || {
            let (pool, ran) = (started(sized(1, 1, 1)), Count::default());
            let limited = pool.options().queue_timeout(in_queue.then_some(SECOND));
            let future = limited.run_timeout((!in_queue).then_some(SECOND)).submit(ran.task());
            let missed = u64::from(future.unwrap().get().is_err());
            let stats = finish(&pool);
            assert_eq!(
                (stats.expired + stats.timed_out, ran.get() as u64),
                (missed, 1 - stats.expired)
            );
        });
    }
}
