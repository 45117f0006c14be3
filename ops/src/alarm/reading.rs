//! What each kind of alarm makes of one sample.

use std::time::Duration;

use corepool::{Capacity, Histogram, RunningTask, SlowTask};

use super::AlarmKind;
use super::rules::Rule;
use crate::courier::Details;
use crate::history::{History, Interval, Sample};
use crate::text::{clip, counted, percent, rough};

/// A sample that is over a rule's threshold.
#[derive(Default)]
pub(crate) struct Reading {
    /// Breaches that are over, and count until they leave the window.
    pub(super) breaches: usize,
    /// Tasks that are still running or waiting, and count only now.
    pub(super) ongoing: usize,
    pub(super) value: f64,
    pub(super) threshold: f64,
    pub(super) detail: String,
    pub(super) task: Option<String>,
    pub(super) stack: Option<String>,
}

pub(crate) fn read(
    kind: AlarmKind,
    rule: &Rule,
    history: &History,
    interval: &Interval,
    details: &Details,
) -> Option<Reading> {
    let (sample, now) = (history.samples.back()?, &history.latest);
    let mut reading = match kind {
        AlarmKind::Busy => busy(rule, sample),
        AlarmKind::Queue => queue(rule, sample),
        AlarmKind::Rejected => rejected(rule, sample, history),
        AlarmKind::SlowTask => return slow_task(rule, history, interval, details),
        AlarmKind::SlowQueue => {
            let waiting = now.next_in_queue.iter().map(|it| (it.duration, name_of(it)));
            let verbs = ["has been waiting", "waited in the queue"];
            return slow(rule, waiting, &interval.peaks.slow_waits, &interval.waits, verbs);
        }
    }?;
    // Nobody is at fault as such, but whoever holds a worker longest is the first suspect.
    let running = now.running.first().map(|task| (task.age, running_name(task, details)));
    let finished = interval.peaks.slow_runs.first().map(|it| (it.duration, it.name.as_deref()));
    if let Some((duration, Some(name))) = running.max(finished) {
        reading.detail += &format!("; longest task {:?}, {}", clip(name), rough(duration));
        reading.task = Some(name.to_owned());
    }
    Some(reading)
}

fn breach(value: f64, threshold: f64, detail: impl FnOnce() -> String) -> Option<Reading> {
    let reading = || Reading { breaches: 1, value, threshold, detail: detail(), ..<_>::default() };
    (value >= threshold).then(reading)
}

fn busy(rule: &Rule, sample: &Sample) -> Option<Reading> {
    // Any task at all takes a small pool to its peak, so only a rule with a count goes by peaks.
    let active = match rule.given_count {
        Some(_) => sample.peak_active as f64,
        None => (sample.mean_active * 10.0).round() / 10.0,
    };
    let max = sample.shape.max;
    breach(active / max as f64, rule.threshold, || {
        format!("{active} of {max} workers busy (threshold {})", percent(rule.threshold))
    })
}

fn queue(rule: &Rule, sample: &Sample) -> Option<Reading> {
    let queued = sample.peak_queued;
    match sample.shape.capacity {
        Capacity::Bounded(0) => None,
        Capacity::Bounded(capacity) => {
            // The peak can read a little short, but a queue that turned a task away was full.
            let is_about_full = sample.rejected() > 0 && queued + queued / 32 >= capacity;
            let queued = if is_about_full { queued.max(capacity) } else { queued };
            breach(queued as f64 / capacity as f64, rule.threshold, || {
                let threshold = percent(rule.threshold);
                format!("{queued} of {capacity} queue slots taken (threshold {threshold})")
            })
        }
        Capacity::Unbounded => breach(queued as f64, rule.depth as f64, || {
            format!("{queued} tasks in an unbounded queue (threshold {})", rule.depth)
        }),
    }
}

fn rejected(rule: &Rule, sample: &Sample, history: &History) -> Option<Reading> {
    if sample.rejected() == 0 {
        return None;
    }
    let total: u64 = history.within(rule.window).map(Sample::rejected).sum();
    breach(total as f64, rule.threshold, || {
        let fates = sample.turned_away.iter().enumerate().filter_map(|(at, (fate, _))| {
            let tasks: u64 = history.within(rule.window).map(|it| it.turned_away[at].1).sum();
            (tasks > 0).then(|| format!("{tasks} {fate}"))
        });
        let (fates, window) = (fates.collect::<Vec<_>>().join(", "), rough(rule.window));
        format!("{} turned away within {window} ({fates})", counted(total, "task"))
    })
}

fn name_of(task: &SlowTask) -> Option<String> {
    task.name.as_deref().map(str::to_owned)
}

fn running_name<'a>(task: &'a RunningTask, details: &'a Details) -> Option<&'a str> {
    task.name.as_deref().or_else(|| details.get(&task.thread)?.name.as_deref())
}

fn slow_task(
    rule: &Rule,
    history: &History,
    interval: &Interval,
    details: &Details,
) -> Option<Reading> {
    let running = &history.latest.running;
    let named = running.iter().map(|it| (it.age, running_name(it, details).map(str::to_owned)));
    let verbs = ["has been running", "ran"];
    let mut reading = slow(rule, named, &interval.peaks.slow_runs, &interval.runs, verbs)?;
    if let Some(stuck) = running.first().filter(|_| reading.ongoing > 0) {
        let detail = details.get(&stuck.thread).cloned().unwrap_or_default();
        reading.detail += &format!(" on {}", detail.worker.as_ref().unwrap_or(&stuck.worker));
        reading.stack = detail.stack;
    }
    Some(reading)
}

/// `ongoing` and `slowest` are longest first. `verbs` are for a task that is ongoing, and is over.
fn slow(
    rule: &Rule,
    ongoing: impl Iterator<Item = (Duration, Option<String>)>,
    slowest: &[SlowTask],
    all: &Histogram,
    verbs: [&str; 2],
) -> Option<Reading> {
    let limit = rule.duration();
    let ongoing: Vec<_> = ongoing.take_while(|&(duration, _)| duration >= limit).collect();
    let listed = slowest.iter().take_while(|task| task.duration >= limit).count();
    // The list is short and has nothing under a millisecond. Whole buckets make up for that.
    let above =
        Histogram::BOUNDS.iter().zip(&all.buckets[1..]).filter(|(floor, _)| **floor >= limit);
    let breaches = listed.max(above.map(|(_, &tasks)| tasks as usize).sum());

    let (verb, (duration, task)) = match (ongoing.first(), slowest.first()) {
        (Some(task), _) => (verbs[0], task.clone()),
        (None, _) if breaches == 0 => return None,
        (None, Some(task)) => (verbs[1], (task.duration, name_of(task))),
        (None, None) => (verbs[1], (all.quantile(1.0)?, None)),
    };
    let who = task.as_ref().map_or_else(|| "a task".into(), |it| format!("task {:?}", clip(it)));
    Some(Reading {
        breaches,
        ongoing: ongoing.len(),
        value: duration.as_secs_f64(),
        threshold: rule.threshold,
        detail: format!("{who} {verb} for {} (threshold {})", rough(duration), rough(limit)),
        task,
        stack: None,
    })
}
