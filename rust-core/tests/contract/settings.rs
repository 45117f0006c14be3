//! Defaults, presets, bad input and live changes.

use crate::prelude::*;

#[test]
fn a_new_pool_is_running_and_empty_with_the_documented_defaults() {
    let pool = build(ThreadPool::builder());
    let (stats, config) = (pool.stats(), pool.config());
    assert_eq!((stats.state, stats.workers, stats.largest), (State::Running, 0, 0));
    assert_eq!((stats.accepted, stats.ended(), stats.rejected()), (0, 0, 0));
    let cpus = thread::available_parallelism().unwrap().get();
    assert_eq!((config.core_workers, config.max_workers), (cpus, cpus));
    assert_eq!((config.keep_alive, config.allow_core_timeout), (Duration::from_secs(60), false));
    assert_eq!((config.queue_capacity, config.growth), (1024.into(), Growth::QueueFirst));
    assert_eq!(config.rejection.policy(), Some(Policy::Abort));
    assert_eq!((config.queue_timeout, config.run_timeout), (None, None));
    assert!(config.run_delayed_after_shutdown && !config.continue_periodic_after_shutdown);
}

#[test]
fn a_bad_setting_is_named_with_its_value_and_changes_nothing() {
    let new = Settings::new;
    let too_many = (MAX_WORKERS + 1).to_string();
    let too_long = format!("{:?}", Duration::MAX);
    let cases = [
        (new().max_workers(0), "max_workers", "0"),
        (new().max_workers(MAX_WORKERS + 1), "max_workers", &*too_many),
        (new().core_workers(MAX_WORKERS + 1), "core_workers", &too_many),
        (new().core_workers(5).max_workers(4), "core_workers", "5"),
        (new().keep_alive(Duration::MAX), "keep_alive", &too_long),
        (new().keep_alive(ZERO).allow_core_timeout(true), "keep_alive", "0s"),
        (
            new().core_workers(1).max_workers(8).queue_capacity(Capacity::Unbounded),
            "max_workers",
            "8",
        ),
        (new().queue_capacity(0).rejection(Policy::DiscardOldest), "rejection", "discard_oldest"),
        (new().rejection(Policy::Block(Some(Duration::MAX))), "block time limit", &too_long),
        (new().queue_timeout(ZERO), "queue_timeout", "0s"),
        (new().run_timeout(Duration::MAX), "run_timeout", &too_long),
        (new().max_timers(0), "max_timers", "0"),
    ];
    let pool = build(ThreadPool::builder());
    let before = format!("{:?}", pool.config());
    for (settings, setting, value) in cases {
        let at_build = ThreadPool::builder().settings(settings.clone()).build().unwrap_err();
        let live = pool.reconfigure(settings.run_delayed_after_shutdown(false)).unwrap_err();
        for error in [at_build, live] {
            assert!(error.to_string().contains(&format!("{setting} {value}")), "{error}");
        }
        assert_eq!(format!("{:?}", pool.config()), before);
    }
}

#[test]
fn bad_names_and_stack_sizes_are_refused() {
    let setting = |builder: Builder| builder.build().unwrap_err().setting;
    assert_eq!(setting(ThreadPool::builder().name("a\0b")), "name");
    assert_eq!(setting(ThreadPool::builder().thread_name_prefix("\0")), "thread_name_prefix");
    assert_eq!(setting(ThreadPool::builder().stack_size(1)), "stack_size");
    assert_eq!(setting(ThreadPool::builder().stack_size(usize::MAX)), "stack_size");
}

#[test]
fn a_task_with_a_bad_setting_is_given_back_and_is_in_no_counter() {
    let pool = build(sized(1, 1, 0));
    let cases = [
        (pool.options().queue_timeout(ZERO), "queue_timeout"),
        (pool.options().run_timeout(Duration::MAX), "run_timeout"),
        (pool.options().key(1), "queue_capacity"),
    ];
    for (options, setting) in cases {
        let error = options.submit(|| 7).unwrap_err();
        assert!(matches!(error.reason, Refusal::Invalid(e) if e.setting == setting));
        assert_eq!((error.work)(), 7);
    }
    assert_eq!((pool.stats().accepted, pool.stats().workers), (0, 0));
}

#[test]
fn the_edges_of_each_range_make_a_pool_that_works() {
    let edges = [
        sized(0, 1, 1),
        sized(0, MAX_WORKERS, 0).keep_alive(ZERO),
        sized(0, 1, usize::MAX).keep_alive(MAX_DURATION),
        sized(1, 1, 1).queue_timeout(MAX_DURATION).run_timeout(MAX_DURATION),
        ThreadPool::builder().core_workers(300),
        ThreadPool::builder().core_workers(0).queue_capacity(Capacity::Unbounded),
    ];
    for pool in edges.map(build) {
        assert_eq!(pool.submit(|| 7).unwrap().wait(Duration::MAX).unwrap(), &7);
        assert!(pool.close(Duration::MAX).unwrap().terminated);
    }
}

#[test]
fn a_maximum_that_could_never_be_reached_is_refused_with_both_fixes() {
    let message = sized(0, 8, Capacity::Unbounded).build().unwrap_err().to_string();
    assert!(message.contains("queue_capacity") && message.contains("eager"), "{message}");
    occupy(&build(sized(0, 8, Capacity::Unbounded).growth(Growth::Eager)), 8);
}

#[test]
fn the_presets_have_the_shapes_of_javas() {
    let shape = |pool: ThreadPool| {
        let config = pool.config();
        (config.core_workers, config.max_workers, config.queue_capacity)
    };
    assert_eq!(shape(ThreadPool::fixed(3).unwrap()), (3, 3, Capacity::Unbounded));
    assert_eq!(shape(ThreadPool::scheduled(3).unwrap()), (3, 3, Capacity::Unbounded));
    assert_eq!(shape(ThreadPool::scheduled(0).unwrap()), (0, 1, Capacity::Unbounded));
    assert_eq!(shape(ThreadPool::single()), (1, 1, Capacity::Unbounded));
    assert_eq!(shape(ThreadPool::cached()), (0, 512, 0.into()));
    assert!(ThreadPool::fixed(0).is_err());
    let keep_alive = |builder| build(builder).config().keep_alive;
    let presets = [Builder::fixed(1), Builder::scheduled(1), Builder::cached()];
    assert_eq!(presets.map(keep_alive), [ZERO, ms(10), Duration::from_secs(60)]);
}

#[test]
fn a_single_pool_refuses_resizing_but_no_other_change() {
    for pool in [ThreadPool::single(), ThreadPool::single_scheduled()] {
        assert!(pool.reconfigure(Settings::new().max_workers(2)).is_err());
        assert!(pool.reconfigure(Settings::new().core_workers(0)).is_err());
        pool.reconfigure(Settings::new().queue_capacity(5)).unwrap();
        assert_eq!((pool.config().max_workers, pool.config().queue_capacity), (1, 5.into()));
    }
}

#[test]
fn core_follows_max_until_it_is_given() {
    let pool = build(ThreadPool::builder().max_workers(3));
    let core_after = |changes| {
        pool.reconfigure(changes).unwrap();
        pool.config().core_workers
    };
    assert_eq!(core_after(Settings::new().max_workers(7)), 7);
    assert_eq!(core_after(Settings::new().core_workers(2)), 2);
    assert_eq!(core_after(Settings::new().max_workers(9)), 2);
}

#[test]
fn core_and_max_change_together_in_either_direction_even_after_shutdown() {
    let pool = build(sized(2, 4, 1));
    for (core, max) in [(10, 20), (1, 1)] {
        pool.reconfigure(Settings::new().core_workers(core).max_workers(max)).unwrap();
        assert_eq!((pool.config().core_workers, pool.config().max_workers), (core, max));
        pool.shutdown();
    }
}

#[test]
fn raising_either_size_starts_a_worker_for_each_queued_task_and_no_more() {
    for changes in [Settings::new().core_workers(6), Settings::new().max_workers(9)] {
        let pool = build(sized(1, 6, 5));
        let gate = occupy(&pool, 1);
        (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
        pool.reconfigure(changes).unwrap();
        gate.wait_for(3);
        assert_eq!(pool.stats().workers, 3);
    }
}

#[test]
fn raising_the_sizes_with_no_backlog_starts_nobody() {
    let pool = build(sized(1, 1, 5));
    let _gate = occupy(&pool, 1);
    pool.reconfigure(Settings::new().core_workers(4).max_workers(8)).unwrap();
    assert_eq!(pool.stats().workers, 1);
}

#[test]
fn switching_to_eager_growth_acts_on_the_backlog() {
    let pool = build(sized(1, 2, 5));
    let gate = occupy(&pool, 1);
    pool.execute(gate.task()).unwrap();
    pool.reconfigure(Settings::new().growth(Growth::Eager)).unwrap();
    gate.wait_for(2);
}

#[test]
fn lowering_max_retires_idle_workers_at_once_and_busy_ones_after_their_task() {
    let pool = fixed(4);
    pool.prestart_all_core_workers().unwrap();
    let gate = Gate::new();
    let busy = [(); 2].map(|()| pool.submit(gate.then(interrupted)).unwrap());
    gate.wait_for(2);
    pool.reconfigure(Settings::new().max_workers(1)).unwrap();
    eventually(|| pool.stats().workers == 2);
    gate.open();
    assert_eq!(busy.map(|future| future.get().unwrap()), [false, false]);
    eventually(|| pool.stats().workers == 1);
}

#[test]
fn a_surplus_worker_retires_even_with_a_backlog() {
    let pool = fixed(2);
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    let queued = pool.submit(|| ()).unwrap();
    pool.reconfigure(Settings::new().max_workers(1)).unwrap();
    first.open();
    eventually(|| pool.stats().workers == 1);
    assert_eq!(queued.state(), TaskState::Queued);
    second.open();
    queued.get().unwrap();
}

#[test]
fn lowering_core_retires_nobody_until_keep_alive_is_shortened_too() {
    let pool = build(sized(3, 3, 1).keep_alive(HOUR));
    pool.prestart_all_core_workers().unwrap();
    pool.reconfigure(Settings::new().core_workers(1)).unwrap();
    drop(occupy(&pool, 3));
    assert_eq!((pool.stats().workers, pool.stats().largest), (3, 3));
    pool.reconfigure(Settings::new().keep_alive(ms(1))).unwrap();
    eventually(|| pool.stats().workers == 1);
    pool.reconfigure(Settings::new().allow_core_timeout(true)).unwrap();
    eventually(|| pool.stats().workers == 0);
}

#[test]
fn applying_the_same_settings_does_not_restart_the_idle_clocks() {
    let pool = build(sized(1, 3, 0).keep_alive(ms(50)));
    drop(occupy(&pool, 3));
    eventually(|| {
        pool.reconfigure(Settings::new().core_workers(1)).unwrap();
        pool.stats().workers == 1
    });
}

#[test]
fn shrinking_the_capacity_evicts_nothing_and_growing_it_makes_room() {
    let pool = build(sized(1, 1, 3));
    let gate = occupy(&pool, 1);
    (0..3).for_each(|_| pool.execute(|| ()).unwrap());
    pool.reconfigure(Settings::new().queue_capacity(1)).unwrap();
    assert!(pool.execute(|| ()).is_err());
    pool.reconfigure(Settings::new().queue_capacity(4)).unwrap();
    pool.execute(|| ()).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!(pool.stats().succeeded, 5);
}

#[test]
fn a_new_policy_and_a_new_factory_apply_from_their_next_use() {
    let pool = build(sized(2, 2, 0));
    let _first = occupy(&pool, 1);
    let numbers = Log::new();
    let log = numbers.clone();
    pool.set_thread_factory(move |body| {
        log.push(body.number());
        start_thread(body)
    });
    let _second = occupy(&pool, 1);
    assert_eq!(numbers.all(), [2]);
    pool.reconfigure(Settings::new().rejection(Policy::CallerRuns)).unwrap();
    assert_eq!(pool.submit(here).unwrap().get().unwrap(), here());
}
