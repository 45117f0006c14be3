//! Tasks that repeat.

use crate::prelude::*;

const PERIOD: Duration = Duration::from_millis(5);

fn every_millisecond() -> Repeat {
    Repeat::fixed_rate(ZERO, ms(1))
}

#[test]
fn runs_at_a_fixed_rate_are_never_early_and_each_sees_the_last_ones_writes() {
    let (pool, log, start) = (fixed(4), Log::new(), Instant::now());
    let (runs, mut count) = (log.clone(), 0);
    let series = pool.schedule_at_fixed_rate(PERIOD, PERIOD, move || {
        count += 1;
        runs.push((count, start.elapsed()));
    });
    for (expected, (count, at)) in (1..).zip(log.wait_for(5)) {
        assert!(count == expected && at >= PERIOD * count);
    }
    assert!(series.unwrap().cancel());
}

#[test]
fn a_run_that_overruns_is_not_overlapped_though_workers_are_free() {
    let (pool, gate) = (fixed(3), Gate::new());
    pool.prestart_all_core_workers().unwrap();
    let series = pool.schedule_repeating(every_millisecond(), gate.task()).unwrap();
    gate.wait_for(1);
    pool.schedule(ms(10), || ()).unwrap().get().unwrap();
    assert_eq!((pool.stats().active, series.state()), (1, TaskState::Running));
    gate.open();
    gate.wait_for(10);
}

/// Holds the first run for at least four periods. Gives the least time for which it was held, when
/// the second run is due counting from the first's due time, and the count of missed runs.
fn overrun(repeat: Repeat) -> (Duration, std::ops::RangeInclusive<Duration>, u64) {
    let (pool, gate) = (fixed(1), Gate::new());
    let series = pool.schedule_repeating(repeat, gate.task()).unwrap();
    // The clock is read on either side, which brackets the due time however slow this thread is.
    let due = || {
        let (before, delay, after) = (Instant::now(), series.claim().delay(), Instant::now());
        [before, after].map(|now| delay.unwrap().map_or_else(|late| now - late, |left| now + left))
    };
    gate.wait_for(1);
    let first = due();
    pool.pause();
    thread::sleep(4 * PERIOD + PERIOD / 2);
    let held = first[1].elapsed();
    gate.open();
    eventually(|| pool.stats().periodic_runs == 1);
    let second = due();
    series.cancel();
    (held, second[0] - first[1]..=second[1] - first[0], pool.stats().missed_runs)
}

#[test]
fn missed_runs_are_caught_up_by_default() {
    let (_, next, missed) = overrun(Repeat::fixed_rate(ZERO, PERIOD));
    assert!(next.contains(&PERIOD) && missed == 1, "{next:?} {missed}");
}

#[test]
fn skipping_missed_runs_keeps_to_the_original_times() {
    let (_, next, missed) = overrun(Repeat::fixed_rate(ZERO, PERIOD).missed_runs(MissedRuns::Skip));
    assert!(missed >= 4 && next.contains(&(PERIOD * (missed as u32 + 1))), "{next:?} {missed}");
}

#[test]
fn rebasing_and_a_fixed_delay_count_from_the_end_of_the_run() {
    let rebased = Repeat::fixed_rate(ZERO, PERIOD).missed_runs(MissedRuns::Rebase);
    for (repeat, counts_missed) in [(rebased, true), (Repeat::fixed_delay(ZERO, PERIOD), false)] {
        let (held, next, missed) = overrun(repeat);
        assert!(*next.end() >= held + PERIOD, "{held:?} {next:?}");
        assert!(if counts_missed { missed >= 4 } else { missed == 0 });
    }
}

#[test]
fn a_failed_run_ends_the_series_and_is_reported_once_even_if_it_is_read() {
    let (pool, incidents) = reporting(Builder::single());
    let series = pool.options().name("tick").schedule_repeating(every_millisecond(), boom).unwrap();
    assert!(matches!(series.get(), Err(TaskError::Failed(_))));
    finish(&pool);
    assert_eq!((pool.stats().periodic_runs, pool.stats().failed), (1, 1));
    incidents.assert_mentions(&["\"tick\": the task failed"]);
}

#[test]
fn a_series_that_keeps_going_reports_every_failure() {
    let (pool, incidents) = reporting(Builder::single());
    let repeat = every_millisecond().on_failure(OnFailure::KeepGoing);
    let series = pool.schedule_repeating(repeat, boom).unwrap();
    incidents.wait_for(3);
    assert!(series.cancel());
    finish(&pool);
    assert_eq!(pool.stats().periodic_failures, incidents.len() as u64);
}

#[test]
fn cancelling_during_a_run_ends_the_series_and_frees_the_captures_after_it() {
    for interrupts in [false, true] {
        let (pool, gate, drops, tokens) = (fixed(1), Gate::new(), Log::new(), Log::new());
        let (pass, hold, log) = (gate.task(), drops.holder(), tokens.clone());
        let run = move || {
            pass();
            hold();
            log.push(interrupted());
        };
        let series = pool.schedule_repeating(every_millisecond(), run).unwrap();
        gate.wait_for(1);
        assert!(if interrupts { series.interrupt() } else { series.cancel() });
        assert!(series.is_cancelled() && drops.len() == 0);
        gate.open();
        assert_eq!(outcome(&series), Outcome::Cancelled);
        assert_eq!((tokens.all(), drops.len()), (vec![interrupts], 1));
        finish(&pool);
    }
}

#[test]
fn an_endless_period_disturbs_no_other_task() {
    let (pool, endless, frequent) = (fixed(1), Log::new(), Log::new());
    pool.schedule_at_fixed_rate(ZERO, Duration::MAX, endless.task(())).unwrap();
    pool.schedule_with_fixed_delay(ZERO, Duration::MAX, endless.task(())).unwrap();
    pool.schedule_repeating(every_millisecond(), frequent.task(())).unwrap();
    frequent.wait_for(5);
    finish(&pool);
    assert_eq!(endless.len(), 2);
}

#[test]
fn shutdown_cancels_a_series_whether_it_is_pending_queued_or_running() {
    let (pool, gate) = (fixed(1), Gate::new());
    let running = pool.schedule_repeating(every_millisecond(), gate.task()).unwrap();
    gate.wait_for(1);
    let [pending, queued] =
        [HOUR, ZERO].map(|delay| pool.schedule_at_fixed_rate(delay, HOUR, || ()).unwrap());
    eventually(|| queued.state() == TaskState::Queued);
    pool.shutdown();
    assert!(pending.is_cancelled() && queued.is_cancelled() && !running.is_done());
    gate.open();
    finish(&pool);
    assert!(running.is_cancelled() && pool.stats().periodic_runs == 1);
}

#[test]
fn a_series_may_continue_after_shutdown_until_that_is_turned_off() {
    let (pool, log) = (build(Builder::single().continue_periodic_after_shutdown(true)), Log::new());
    let series = pool.schedule_repeating(every_millisecond(), log.task(())).unwrap();
    pool.shutdown();
    log.wait_for(log.len() + 3);
    pool.reconfigure(Settings::new().continue_periodic_after_shutdown(false)).unwrap();
    finish(&pool);
    assert!(series.is_cancelled());
}

#[test]
fn shutdown_now_ends_every_series_whatever_the_settings() {
    let (pool, gate) =
        (build(Builder::single().continue_periodic_after_shutdown(true)), Gate::new());
    let running = pool.schedule_repeating(every_millisecond(), gate.task()).unwrap();
    gate.wait_for(1);
    let pending = pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
    assert!(pool.shutdown_now().into_iter().map(|task| task.kind()).eq([TaskKind::Periodic]));
    gate.open();
    finish(&pool);
    assert!(running.is_cancelled() && pending.state() == dropped(DropReason::HandedBack));
}

#[test]
fn the_last_run_of_a_cancelled_series_can_still_be_interrupted() {
    let (pool, log) = (fixed(1), Log::new());
    let events = log.clone();
    let run = move || [ZERO, HOUR].into_iter().for_each(|time| events.push(sleep(time)));
    let series = pool.schedule_repeating(every_millisecond(), run).unwrap();
    log.wait_for(1);
    assert!(series.cancel());
    assert_eq!(series.wait_left(ms(10)), Err(WaitError::TimedOut));
    assert!(!series.interrupt());
    assert_eq!(log.wait_for(2), [Ok(()), Err(Interrupted)]);
}
