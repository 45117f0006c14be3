//! Histograms, running tasks, peaks and overrides.

use crate::prelude::*;

#[test]
fn at_ordinary_rates_every_wait_and_run_is_in_the_histograms_even_after_termination() {
    let pool = fixed(1);
    let gate = occupy(&pool, 1);
    (0..99).for_each(|_| pool.execute(|| ()).unwrap());
    assert!(pool.submit(|| ()).unwrap().cancel());
    thread::sleep(ms(30));
    gate.open();
    finish(&pool);
    let Stats { queue_wait, run_time, .. } = pool.stats();
    assert_eq!((queue_wait.count(), run_time.count()), (100, 100));
    assert!(run_time.max >= ms(30) && queue_wait.sum >= 99 * ms(30));
    assert!((ms(25)..=queue_wait.max).contains(&queue_wait.quantile(0.5).unwrap()));
    assert_eq!(run_time.since(&run_time).quantile(0.5), None);
}

#[test]
fn a_rush_is_sampled_without_bias_and_a_long_run_within_it_is_not_missed() {
    const TASKS: u64 = 300_000;
    let pool = fixed(1);
    assert!(pool.execute_all((0..TASKS).map(|_| || ())).refused.is_none());
    pool.execute(|| thread::sleep(ms(60))).unwrap();
    finish(&pool);
    let Stats { queue_wait, run_time, .. } = pool.stats();
    // About 1,200 samples, so this is eight standard deviations.
    assert!(queue_wait.count().abs_diff(TASKS) < TASKS / 4, "{}", queue_wait.count());
    assert!(run_time.max >= ms(40));
}

#[test]
fn running_tasks_are_listed_oldest_first_with_their_names_and_workers() {
    let (pool, gate) = (build(Builder::fixed(3).name("p")), Gate::new());
    pool.options().name("old").execute(gate.task()).unwrap();
    gate.wait_for(1);
    thread::sleep(ms(30));
    pool.execute(gate.task()).unwrap();
    gate.wait_for(2);
    pool.submit(|| ()).unwrap().get().unwrap();
    let running = pool.running_tasks();
    let listed: Vec<_> = running.iter().map(|task| (task.name.as_deref(), &*task.worker)).collect();
    assert_eq!(listed, [(Some("old"), "p-thread-1"), (None, "p-thread-2")]);
    assert!(running[0].age >= ms(30));
    gate.open();
    pool.wait_idle(PATIENCE).unwrap();
    assert!(pool.running_tasks().is_empty());
}

#[test]
fn each_monitor_is_told_of_a_spike_once() {
    let pool = fixed(2);
    let monitors = [pool.monitor(), pool.monitor()];
    let gate = occupy(&pool, 2);
    pool.options().name("head").execute(|| ()).unwrap();
    (1..1000).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!(monitors[0].next_in_queue().unwrap().name.as_deref(), Some("head"));
    thread::sleep(ms(5));
    gate.open();
    pool.wait_idle(PATIENCE).unwrap();
    assert_eq!(pool.monitor().take_peaks().queued, 0);
    for monitor in monitors {
        let peaks = monitor.take_peaks();
        assert!(peaks.active == 2 && (970..=1000).contains(&peaks.queued), "{peaks:?}");
        assert!(peaks.slow_waits.len() == 64 && peaks.slow_runs[1].duration >= ms(5));
        let later = monitor.take_peaks();
        assert_eq!((later.active, later.queued, later.slow_runs.len()), (0, 0, 0));
    }
}

#[test]
fn a_monitor_does_not_keep_its_pool_open() {
    let pool = fixed(1);
    let monitor = pool.monitor();
    pool.execute(|| ()).unwrap();
    drop(pool);
    assert_eq!((monitor.stats().state, monitor.stats().succeeded), (State::Terminated, 1));
}

#[test]
fn overrides_lie_over_the_programs_settings_until_they_are_taken_away() {
    let pool = build(sized(1, 2, 10));
    let monitor = pool.monitor();
    let shape = || (pool.config().max_workers, pool.config().queue_capacity);
    let overrides = Settings::new().max_workers(8).queue_capacity(50);
    assert_eq!(monitor.try_overrides(&overrides).unwrap().max_workers, 8);
    assert_eq!(shape(), (2, 10.into()));
    monitor.set_overrides(&overrides).unwrap();
    assert!(monitor.set_overrides(&Settings::new().max_workers(0)).is_err());
    pool.reconfigure(Settings::new().queue_capacity(20)).unwrap();
    assert_eq!(shape(), (8, 20.into()));
    monitor.set_overrides(&Settings::new()).unwrap();
    assert_eq!(shape(), (2, 20.into()));
}
