//! How workers start, what they are called, when they retire, and what happens without threads.

use std::io;
use std::sync::Mutex;

use crate::prelude::*;

fn thread_name(pool: &ThreadPool) -> String {
    pool.submit(|| thread::current().name().unwrap().to_owned()).unwrap().get().unwrap()
}

#[test]
fn prestarting_fills_up_to_core_and_says_how_many_it_started() {
    let pool = build(sized(3, 5, 1));
    assert!(pool.prestart_core_worker().unwrap());
    assert_eq!(pool.prestart_all_core_workers().unwrap(), 2);
    assert!(!pool.prestart_core_worker().unwrap());
    assert_eq!((pool.stats().workers, pool.stats().active), (3, 0));
    finish(&pool);
    assert_eq!(pool.prestart_all_core_workers().unwrap(), 0);
}

#[test]
fn threads_are_named_for_their_pool_with_numbers_that_are_never_reused() {
    let pool = build(sized(0, 1, 0).keep_alive(ZERO).name("orders"));
    assert_eq!([(); 2].map(|()| thread_name(&pool)), ["orders-thread-1", "orders-thread-2"]);
    assert_eq!(thread_name(&build(Builder::single().thread_name_prefix("io/"))), "io/1");
    let (one, other) = (fixed(1), fixed(1));
    assert!(one.name().starts_with("pool-") && one.name() != other.name());
    assert_eq!(thread_name(&one), format!("{}-thread-1", one.name()));
}

#[test]
fn the_stack_is_eight_mebibytes_unless_it_is_set() {
    fn stack_size() -> usize {
        // SAFETY: the attributes are filled in before they are read, and then destroyed.
        unsafe {
            let (mut attributes, mut size) = (std::mem::zeroed(), 0);
            assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), &mut attributes), 0);
            libc::pthread_attr_getstacksize(&attributes, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
            size
        }
    }
    let of = |builder| build(builder).submit(stack_size).unwrap().get().unwrap();
    // The C library may reuse a larger stack.
    assert!(of(Builder::single()) >= 8 << 20);
    assert!(of(Builder::single().stack_size(64 << 20)) >= 64 << 20);
}

#[test]
fn surplus_workers_retire_after_keep_alive_and_never_below_core() {
    let pool = build(sized(2, 8, 0).keep_alive(ms(20)));
    let gate = occupy(&pool, 8);
    let opened = Instant::now();
    gate.open();
    eventually(|| pool.stats().workers < 8);
    assert!(opened.elapsed() >= ms(20));
    eventually(|| pool.stats().workers <= 2);
    assert_eq!(pool.await_termination(ms(60)), Err(WaitError::TimedOut));
    assert_eq!((pool.stats().workers, pool.stats().largest), (2, 8));
}

#[test]
fn the_first_worker_may_be_the_one_that_retires() {
    let pool = build(sized(1, 2, 0).keep_alive(ZERO).name("p"));
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    first.open();
    eventually(|| pool.stats().workers == 1);
    second.open();
    pool.wait_idle(PATIENCE).unwrap();
    assert_eq!(thread_name(&pool), "p-thread-2");
}

#[test]
fn with_core_timeout_the_pool_empties_and_grows_again() {
    let pool = build(sized(2, 2, 5).allow_core_timeout(true).keep_alive(ms(1)));
    for _ in 0..3 {
        drop(occupy(&pool, 2));
        eventually(|| pool.stats().workers == 0);
    }
    assert_eq!(pool.stats().succeeded, 6);
}

#[test]
fn the_most_recently_idle_worker_goes_first_so_a_trickle_lets_the_rest_retire() {
    let pool = build(sized(1, 4, 10).growth(Growth::Eager).keep_alive(ms(50)));
    drop(occupy(&pool, 4));
    eventually(|| {
        pool.submit(|| ()).unwrap().get().unwrap();
        pool.stats().workers == 1
    });
}

#[test]
fn a_task_that_races_with_a_retiring_worker_still_runs() {
    let pool = build(sized(0, 2, 10).keep_alive(Duration::from_micros(20)));
    for round in 0..500 {
        let resume = Instant::now() + Duration::from_micros(round % 100);
        while Instant::now() < resume {}
        assert_eq!(outcome(&pool.submit(|| ()).unwrap()), Outcome::Succeeded);
    }
}

#[test]
fn slow_stop_hooks_do_not_pile_threads_up() {
    let (stopping, started) = (Gate::new(), Log::new());
    let builder = sized(0, 1, 5).keep_alive(ZERO).on_worker_stop(stopping.task());
    let pool = build(builder.on_worker_start(started.task(())));
    pool.execute(|| ()).unwrap();
    stopping.wait_for(1);
    for _ in 0..20 {
        pool.execute(|| ()).unwrap();
        eventually(|| pool.stats().active == 0);
    }
    assert_eq!((started.len(), pool.stats().workers), (2, 1));
    stopping.open();
    eventually(|| pool.stats().workers == 0);
}

#[test]
fn the_last_worker_stays_while_anything_is_waiting() {
    let pool = build(sized(0, 1, 5).keep_alive(ZERO).name("p"));
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| thread::current().name().unwrap().to_owned()).unwrap();
    pool.pause();
    gate.open();
    eventually(|| pool.stats().active == 0);
    pool.resume();
    assert_eq!(queued.get().unwrap(), "p-thread-1");
}

#[test]
fn with_no_thread_to_be_had_the_task_is_given_back_and_the_pool_recovers() {
    let (pool, supply) = Supply::pool(sized(2, 2, 5));
    supply.refuse(true);
    let error = pool.submit(|| 7).unwrap_err();
    assert!(matches!(error.reason, Refusal::NoWorker(_)));
    assert!(error.to_string().contains("no threads today"));
    assert!(matches!(pool.schedule(ZERO, || ()).unwrap_err().reason, Refusal::NoWorker(_)));
    assert!(pool.options().key(1).execute(|| ()).is_err());
    assert!(pool.prestart_core_worker().is_err());
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.rejected_no_worker, stats.largest), (0, 3, 0));
    supply.refuse(false);
    assert_eq!(pool.options().key(1).submit(error.work).unwrap().get().unwrap(), 7);
    finish(&pool);
}

#[test]
fn when_a_thread_is_refused_the_existing_workers_serve_the_queue() {
    let (pool, supply) = Supply::pool(sized(2, 4, 1));
    let gate = occupy(&pool, 1);
    supply.refuse(true);
    let queued = pool.submit(|| 7).unwrap();
    assert!(matches!(pool.execute(|| ()).unwrap_err().reason, Refusal::NoWorker(_)));
    gate.open();
    assert_eq!(queued.get().unwrap(), 7);
    finish(&pool);
}

#[test]
fn a_factory_that_panics_or_drops_the_worker_has_refused() {
    let factories: [fn(WorkerBody) -> io::Result<()>; 2] = [
        |_| Ok(()),
        |_| {
            boom();
            Ok(())
        },
    ];
    for factory in factories {
        let pool = build(Builder::single().thread_factory(factory));
        assert!(matches!(pool.execute(|| ()).unwrap_err().reason, Refusal::NoWorker(_)));
        finish(&pool);
    }
}

/// A pool whose factory keeps the worker for the test, and then answers with `answer`.
fn withholding(answer: fn() -> io::Result<()>) -> (ThreadPool, impl Fn() -> WorkerBody) {
    let kept = Arc::new(Mutex::new(None));
    let slot = kept.clone();
    let pool = build(Builder::single().thread_factory(move |body| {
        *slot.lock().unwrap() = Some(body);
        answer()
    }));
    (pool, move || kept.lock().unwrap().take().unwrap())
}

#[test]
fn a_task_never_runs_once_its_factory_has_reported_failure() {
    let ((pool, body), log) = (withholding(|| Err(io::Error::other("late"))), Log::new());
    assert!(pool.execute(log.task(())).is_err());
    body().run();
    assert_eq!(log.len(), 0);
    finish(&pool);
}

#[test]
fn a_task_that_has_started_is_accepted_whatever_its_factory_says() {
    let log = Log::new();
    let started = log.clone();
    let pool = build(Builder::single().thread_factory(move |body| {
        start_thread(body)?;
        started.wait_for(1);
        Err(io::Error::other("too late"))
    }));
    pool.execute(log.task(())).unwrap();
    finish(&pool);
}

#[test]
fn tasks_behind_a_promised_thread_that_never_comes_get_another_or_are_dropped() {
    for recovers in [true, false] {
        let (pool, body) = withholding(|| Ok(()));
        let futures = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        pool.set_thread_factory(move |body| if recovers { start_thread(body) } else { Ok(()) });
        drop(body());
        let expected =
            if recovers { Outcome::Succeeded } else { Outcome::Dropped(DropReason::NoWorker) };
        for future in futures {
            assert_eq!(outcome(&future), expected);
            assert_eq!(future.get().is_ok(), recovers);
        }
        finish(&pool);
    }
}

#[test]
fn a_first_task_can_be_cancelled_before_its_thread_starts() {
    let ((pool, body), log) = (withholding(|| Ok(())), Log::new());
    assert!(pool.submit(log.task(())).unwrap().cancel());
    start_thread(body()).unwrap();
    finish(&pool);
    assert_eq!(log.len(), 0);
}

#[test]
fn a_first_task_is_not_handed_back_and_starts_interrupted() {
    let (pool, body) = withholding(|| Ok(()));
    let first = pool.submit(interrupted).unwrap();
    assert!(pool.shutdown_now().is_empty());
    start_thread(body()).unwrap();
    assert!(first.get().unwrap());
}

#[test]
fn a_first_task_does_not_start_if_the_pool_is_paused_before_its_thread_does() {
    let (pool, body) = withholding(|| Ok(()));
    let first = pool.submit(|| ()).unwrap();
    pool.pause();
    start_thread(body()).unwrap();
    eventually(|| pool.stats().queued == 1);
    assert_eq!(first.state(), TaskState::Queued);
    pool.resume();
    first.get().unwrap();
}
