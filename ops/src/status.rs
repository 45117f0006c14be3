//! Everything about a supervisor, as JSON.

use std::time::{Duration, SystemTime};

use corepool::{Histogram, RunningTask};
use serde_json::{Value, json};

use crate::alarm::Alarm;
use crate::config::spell_config;
use crate::courier::Details;
use crate::history::{Sample, Spread};
use crate::hub::Hub;
use crate::text::unix_seconds;
use crate::watched::Watched;
use crate::{lock, metrics};

const MOST_RUNNING: usize = 50;
const MOST_SAMPLES: usize = 120;

pub(crate) fn report(hub: &Hub, with_history: bool) -> Value {
    let pools = hub.pools();
    let mut running: Vec<_> = pools.iter().map(|pool| pool.monitor.running_tasks()).collect();
    running.iter_mut().for_each(|tasks| tasks.truncate(MOST_RUNNING));
    let details = hub.courier.describe(running.iter().flatten().map(|it| it.thread).collect());
    let pools = pools.iter().zip(running).map(|(watched, running)| {
        let mut pool = pool(hub, watched);
        pool["running"] = running.iter().map(|it| task(it, &details)).collect();
        if with_history {
            let samples = &lock(&watched.record).history.samples;
            let recent = samples.range(samples.len().saturating_sub(MOST_SAMPLES)..);
            pool["history"] = recent.map(sample).collect();
        }
        pool
    });
    let pools = Value::from_iter(pools);

    let journal = lock(&hub.journal);
    let events = journal.events.iter().map(|(time, event)| {
        let mut event = event.to_value();
        event["time"] = unix_seconds(*time).into();
        event
    });
    json!({
        "time": unix_seconds(SystemTime::now()),
        "pid": std::process::id(),
        "cpus": hub.host.cpus,
        "sample_interval": hub.plan.sample_interval.as_secs_f64(),
        "source": hub.plan.source.as_ref().map(ToString::to_string),
        "source_fault": journal.fault.as_ref().map(ToString::to_string),
        "pools": pools,
        "events": Value::from_iter(events),
    })
}

fn pool(hub: &Hub, pool: &Watched) -> Value {
    let (stats, config) = (pool.monitor.stats(), pool.monitor.config());
    let advice = pool.advice(hub.host).map(|advice| {
        json!({
            "diagnosis": advice.diagnosis.name(),
            "summary": advice.summary,
            "evidence": advice.evidence,
            "suggested": Value::from_iter(advice.suggested_text()),
        })
    });
    json!({
        "name": pool.monitor.name(),
        "state": stats.state.name(),
        "paused": stats.paused,
        "settings": Value::from_iter(spell_config(&config)),
        "workers": stats.workers,
        "active": stats.active,
        "largest": stats.largest,
        "core_workers": config.core_workers,
        "max_workers": config.max_workers,
        "queued": stats.queued,
        "queue_capacity": stats.queue_capacity.bound(),
        "scheduled": stats.scheduled,
        "accepted": stats.accepted,
        "caller_ran": stats.caller_ran,
        "ended": Value::from_iter(metrics::outcomes(&stats)),
        "rejected": Value::from_iter(metrics::rejections(&stats)),
        "queue_wait": histogram(&stats.queue_wait),
        "run_time": histogram(&stats.run_time),
        "cpu_time": pool.monitor.cpu_time().as_secs_f64(),
        "alarms": Value::from_iter(pool.alarms().iter().map(Alarm::to_value)),
        "advice": advice,
    })
}

fn histogram(histogram: &Histogram) -> Value {
    let quantile = |fraction| histogram.quantile(fraction).as_ref().map(Duration::as_secs_f64);
    json!({
        "count": histogram.count(),
        "sum": histogram.sum.as_secs_f64(),
        "max": histogram.max.as_secs_f64(),
        "p50": quantile(0.5),
        "p90": quantile(0.9),
        "p99": quantile(0.99),
    })
}

fn task(task: &RunningTask, details: &Details) -> Value {
    let detail = details.get(&task.thread).cloned().unwrap_or_default();
    json!({
        "name": task.name.as_deref().or(detail.name.as_deref()),
        "worker": detail.worker.as_ref().unwrap_or(&task.worker),
        "age": task.age.as_secs_f64(),
        "stack": detail.stack,
    })
}

fn sample(sample: &Sample) -> Value {
    let round = |figure: f64| (figure * 100.0).round() / 100.0;
    let rate = |tasks: u64| round(tasks as f64 / sample.seconds);
    let p99 = |spread: Option<Spread>| spread.map(|[p99, _]| p99.as_secs_f64());
    json!({
        "time": unix_seconds(sample.time),
        "workers": sample.workers,
        "active": round(sample.mean_active),
        "max_workers": sample.shape.max,
        "queued": sample.peak_queued,
        "queue_capacity": sample.shape.capacity.bound(),
        "offered": rate(sample.offered),
        "finished": rate(sample.finished),
        "failed": rate(sample.failed),
        "rejected": rate(sample.rejected()),
        "wait_p99": p99(sample.waits),
        "run_p99": p99(sample.runs),
        "cpu": round(sample.cpu),
    })
}
