//! However a task ends, its captures and its value are dropped once, and no failure goes unseen.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Site {
    Nowhere,
    BeforeHook,
    Body,
    AfterHook,
    Captures,
    Value,
    Callback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum When {
    Queued,
    Running,
    Done,
    Never,
}

/// Captures that outlive the body, unlike a closure's.
struct Job<B, C>(B, C);

impl<T: Send + 'static, B: FnMut() -> T + Send + 'static, C: Send + 'static> host::Work
    for Job<B, C>
{
    type Output = T;

    fn run(&mut self) -> Result<T, Failure> {
        Ok((self.0)())
    }
}

#[test]
fn every_mix_of_panic_site_handle_drop_and_cancel_drops_each_thing_once() {
    use Site::*;
    for site in [Nowhere, BeforeHook, Body, AfterHook, Captures, Value, Callback] {
        for drop_at in [When::Queued, When::Running, When::Done] {
            for cancel_at in [When::Queued, When::Running, When::Done, When::Never] {
                println!("panic in {site:?}, drop when {drop_at:?}, cancel when {cancel_at:?}");
                check_ending(site, drop_at, cancel_at);
            }
        }
    }
}

fn check_ending(site: Site, drop_at: When, cancel_at: When) {
    let events = Log::new();
    let visit = |place: Site| {
        let record = events.task(place);
        move || {
            record();
            if place == site {
                boom();
            }
        }
    };
    let (gate, before, after) = (Gate::new(), visit(Site::BeforeHook), visit(Site::AfterHook));
    let hold = gate.task();
    let (pool, incidents) = reporting(
        Builder::single()
            .before_task(move |task| {
                if task.tag() == 1 {
                    hold();
                    before();
                }
            })
            .after_task(move |task, _, _| (0..task.tag()).for_each(|_| after())),
    );
    let ahead = occupy(&pool, 1);
    let (body, value, callback) = (visit(Site::Body), visit(Site::Value), visit(Site::Callback));
    let make_value = move || {
        body();
        OnDrop(value.clone())
    };
    let mut options = TaskOptions::default();
    options.tag = 1;
    let job = Job(make_value, OnDrop(visit(Site::Captures)));
    let future = host::Port::new(&pool, &options).submit(job).unwrap().share();
    future.on_done(move |_| callback());

    // Cancelling takes a handle, so one that is needed later is kept until then.
    let mut canceller = (cancel_at != When::Never).then(|| future.clone());
    let (mut future, mut panics_here) = (Some(future), 0);
    let mut act = |now: When| {
        let cancelled = canceller.take_if(|_| now == cancel_at);
        assert!(cancelled.iter().all(|handle| handle.interrupt() == (now != When::Done)));
        let handles = std::panic::AssertUnwindSafe((cancelled, future.take_if(|_| now == drop_at)));
        panics_here += usize::from(std::panic::catch_unwind(|| drop(handles)).is_err());
    };
    let starts = cancel_at != When::Queued;
    act(When::Queued);
    ahead.open();
    gate.wait_for(usize::from(starts));
    act(When::Running);
    gate.open();
    finish(&pool);
    act(When::Done);

    let cancelled = matches!(cancel_at, When::Queued | When::Running);
    let runs = starts && site != Site::BeforeHook;
    let returns = runs && site != Site::Body;
    let expected = [
        (Site::BeforeHook, starts),
        (Site::Body, runs),
        (Site::AfterHook, starts),
        (Site::Captures, true),
        (Site::Value, returns),
        (Site::Callback, true),
    ];
    for (place, happens) in expected {
        let times = events.all().iter().filter(|&&event| event == place).count();
        assert_eq!(times, usize::from(happens), "{place:?}");
    }
    let stats = pool.stats();
    let counts = [cancelled, !cancelled && !returns].map(u64::from);
    assert_eq!(([stats.cancelled, stats.failed], stats.largest), (counts, 1));
    // An interrupted task's own failure is thrown away with its value.
    let is_moot = cancelled && matches!(site, Site::BeforeHook | Site::Body);
    let is_shown = events.all().contains(&site) && !is_moot;
    assert_eq!(incidents.len() + panics_here, usize::from(is_shown), "{:?}", incidents.all());
}

#[test]
fn captures_are_released_before_the_result_shows() {
    let (pool, drops) = (fixed(1), Log::new());
    for count in 1..=200 {
        let options = TaskOptions::NONE;
        host::Port::new(&pool, options).submit(Job(|| (), drops.tracked())).unwrap().get().unwrap();
        assert_eq!(drops.len(), count);
    }
}

#[test]
fn a_value_and_captures_that_both_panic_when_dropped_cost_no_worker() {
    let ((pool, incidents), gate) = (reporting(Builder::single()), Gate::new());
    let pass = gate.task();
    let body = move || {
        pass();
        OnDrop(boom)
    };
    let future = host::Port::new(&pool, TaskOptions::NONE).submit(Job(body, OnDrop(boom))).unwrap();
    gate.wait_for(1);
    assert!(future.interrupt());
    gate.open();
    finish(&pool);
    assert!(incidents.len() > 0);
}

/// Each ends the two tasks that are queued in a pool with a capacity of two.
const WITHDRAWALS: [fn(&ThreadPool); 3] = [
    |pool| assert_eq!(pool.cancel_waiting(), 2),
    |pool| pool.shutdown_now().into_iter().for_each(drop),
    |pool| (0..2).for_each(|_| drop(pool.options().rejection(Policy::DiscardOldest).submit(|| ()))),
];

#[test]
fn the_destructor_of_a_withdrawn_task_may_use_the_pool() {
    for withdraw in WITHDRAWALS {
        let (pool, seen) = (build(sized(1, 1, 2)), Log::new());
        let _gate = occupy(&pool, 1);
        for _ in 0..2 {
            let (inner, seen) = (pool.clone(), seen.clone());
            let captured = OnDrop(move || seen.push(inner.stats().active));
            pool.execute(move || drop(captured)).unwrap();
        }
        withdraw(&pool);
        assert_eq!(seen.all(), [1, 1]);
    }
}

#[test]
fn the_callback_of_a_task_that_is_withdrawn_with_others_may_wait_for_them() {
    for withdraw in &WITHDRAWALS[..2] {
        let (pool, seen) = (fixed(1), Log::new());
        let _gate = occupy(&pool, 1);
        let [first, second] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        let log = seen.clone();
        first.on_done(move |_| log.push(second.wait_left(PATIENCE).is_ok()));
        withdraw(&pool);
        assert_eq!(seen.all(), [true]);
    }
}

#[test]
fn the_callback_of_a_handed_back_task_may_wait_for_termination() {
    let (pool, seen) = (fixed(1), Log::new());
    pool.pause();
    let futures = [(); 2].map(|()| pool.submit(|| ()).unwrap());
    let (inner, log) = (pool.clone(), seen.clone());
    futures[0].on_done(move |_| log.push(inner.await_termination(PATIENCE)));
    assert_eq!(pool.shutdown_now().into_iter().count(), 2);
    assert_eq!(seen.all(), [Ok(())]);
}

#[test]
fn a_panic_whose_payload_panics_when_dropped_costs_no_worker() {
    let pool = fixed(1);
    let worker = pool.submit(here).unwrap().get().unwrap();
    let future = pool.submit(|| std::panic::resume_unwind(Box::new(OnDrop(boom)))).unwrap();
    assert!(matches!(future.get(), Err(TaskError::Failed(_))));
    assert_eq!(pool.submit(here).unwrap().get().unwrap(), worker);
}
