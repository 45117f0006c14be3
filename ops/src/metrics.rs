//! Metric families, under Micrometer's `executor_*` names where it has one.

use std::time::Duration;

use corepool::{Capacity, Config, Histogram, Stats};
use prometheus::{TextEncoder, proto};

use crate::alarm::AlarmKind;
use crate::history::{Sample, Spread};
use crate::hub::Hub;
use crate::lock;
use crate::watched::Watched;

/// All the series of one name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Family {
    /// As Prometheus shows it, so a counter's ends in `_total`.
    pub name: &'static str,
    /// What it measures.
    pub help: &'static str,
    /// Its type.
    pub kind: FamilyKind,
    /// At least one. They all have the same label names.
    pub series: Vec<Series>,
}

/// Prometheus's types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FamilyKind {
    Counter,
    Gauge,
    Histogram,
}

/// A value, and its labels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Series {
    /// Names and values. The pool is `name`.
    pub labels: Vec<(&'static str, String)>,
    /// The value now.
    pub value: SeriesValue,
}

/// What a series holds.
#[derive(Clone, Debug, PartialEq)]
pub enum SeriesValue {
    /// A counter's or a gauge's.
    Number(f64),
    /// A histogram's, in seconds.
    Histogram {
        /// Upper bounds, each with its cumulative count. The last bound is infinite.
        buckets: Vec<(f64, u64)>,
        /// The total of what was counted.
        sum: f64,
    },
}

pub(crate) fn outcomes(stats: &Stats) -> [(&'static str, u64); 9] {
    [
        ("succeeded", stats.succeeded),
        ("failed", stats.failed),
        ("cancelled", stats.cancelled),
        ("timed_out", stats.timed_out),
        ("discarded", stats.discarded),
        ("evicted", stats.evicted),
        ("expired", stats.expired),
        ("handed_back", stats.handed_back),
        ("no_worker", stats.no_worker),
    ]
}

pub(crate) fn rejections(stats: &Stats) -> [(&'static str, u64); 3] {
    [
        ("saturated", stats.rejected_saturated),
        ("shutdown", stats.rejected_shutdown),
        ("no_worker", stats.rejected_no_worker),
    ]
}

#[derive(Default)]
struct Collector {
    families: Vec<Family>,
    /// Those of the series that come next.
    labels: Vec<(&'static str, String)>,
}

type Title = (&'static str, &'static str);

impl Collector {
    fn add(&mut self, (name, help): Title, kind: FamilyKind, value: SeriesValue) {
        let series = Series { labels: self.labels.clone(), value };
        match self.families.iter_mut().find(|family| family.name == name) {
            Some(family) => family.series.push(series),
            None => self.families.push(Family { name, help, kind, series: vec![series] }),
        }
    }

    /// A name that ends in `_total` is a counter's.
    fn number(&mut self, title: Title, value: f64) {
        let is_counter = title.0.ends_with("_total");
        let kind = if is_counter { FamilyKind::Counter } else { FamilyKind::Gauge };
        self.add(title, kind, SeriesValue::Number(value));
    }

    fn by(&mut self, label: &'static str, title: Title, values: &[(&str, u64)]) {
        for &(name, value) in values {
            self.labels.push((label, name.to_owned()));
            self.number(title, value as f64);
            self.labels.pop();
        }
    }

    fn histogram(&mut self, title: Title, histogram: &Histogram) {
        let bounds = Histogram::BOUNDS.iter().map(Duration::as_secs_f64).chain([f64::INFINITY]);
        let totals = histogram.buckets.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        let (buckets, sum) = (bounds.zip(totals).collect(), histogram.sum.as_secs_f64());
        self.add(title, FamilyKind::Histogram, SeriesValue::Histogram { buckets, sum });
    }

    #[rustfmt::skip]
    fn counts(&mut self, stats: &Stats, config: &Config) {
        let (capacity, remaining) = match stats.queue_capacity {
            Capacity::Bounded(tasks) => (tasks as f64, tasks.saturating_sub(stats.queued) as f64),
            Capacity::Unbounded => (f64::INFINITY, f64::INFINITY),
        };
        let completed = stats.succeeded + stats.failed + stats.timed_out;
        for (name, value, help) in [
            ("executor_pool_size_threads", stats.workers as f64, "Live workers."),
            ("executor_active_threads", stats.active as f64, "Workers that have a task."),
            ("executor_pool_core_threads", config.core_workers as f64, "The core_workers setting."),
            ("executor_pool_max_threads", config.max_workers as f64, "The max_workers setting."),
            ("executor_pool_largest_threads", stats.largest as f64, "The most workers at once."),
            ("executor_queued_tasks", stats.queued as f64, "Tasks that wait to start."),
            ("executor_queue_remaining_tasks", remaining, "Room left in the queue."),
            ("executor_queue_capacity_tasks", capacity, "The queue_capacity setting."),
            ("executor_scheduled_tasks", stats.scheduled as f64, "Timers that are not yet due."),
            ("executor_paused", f64::from(stats.paused), "Whether the pool is paused."),
            ("executor_accepted_tasks_total", stats.accepted as f64, "Tasks that were accepted."),
            ("executor_completed_tasks_total", completed as f64, "Tasks that succeeded, failed or timed out."),
            ("executor_caller_ran_tasks_total", stats.caller_ran as f64, "Tasks that their submitter ran."),
            ("executor_periodic_runs_total", stats.periodic_runs as f64, "Runs of periodic tasks."),
            ("executor_periodic_failures_total", stats.periodic_failures as f64, "Periodic runs that failed."),
            ("executor_missed_runs_total", stats.missed_runs as f64, "Fixed-rate runs that fell due late."),
        ] {
            self.number((name, help), value);
        }
    }

    fn pool(&mut self, pool: &Watched) {
        let (monitor, stats) = (&pool.monitor, pool.monitor.stats());
        self.labels = vec![("name", monitor.name().to_owned())];
        self.counts(&stats, &monitor.config());
        let title = ("executor_ended_tasks_total", "Accepted tasks, by how they ended.");
        self.by("outcome", title, &outcomes(&stats));
        let title = ("executor_rejected_tasks_total", "Submissions that were refused, by cause.");
        self.by("cause", title, &rejections(&stats));
        self.histogram(("executor_seconds", "How long tasks ran."), &stats.run_time);
        self.histogram(("executor_idle_seconds", "How long tasks waited."), &stats.queue_wait);

        let longest = |of: fn(&Sample) -> Option<Spread>| {
            let record = lock(&pool.record);
            let recent = record.history.within(crate::history::MAXIMA_SPAN).filter_map(of);
            recent.map(|[.., longest]| longest).max()
        };
        let oldest = monitor.running_tasks().first().map(|task| task.age);
        for (name, duration, help) in [
            ("executor_seconds_max", longest(|it| it.runs), "The longest run in 2 min."),
            ("executor_idle_seconds_max", longest(|it| it.waits), "The longest wait in 2 min."),
            ("executor_oldest_task_seconds", oldest, "The age of the oldest running task."),
            ("executor_cpu_seconds_total", Some(monitor.cpu_time()), "The workers' CPU time."),
        ] {
            self.number((name, help), duration.unwrap_or_default().as_secs_f64());
        }
        let alarms = pool.alarms();
        let firing =
            |kind: AlarmKind| (kind.name(), alarms.iter().any(|it| it.kind == kind).into());
        let title = ("executor_alarm", "Whether the alarm is firing.");
        self.by("kind", title, &AlarmKind::ALL.map(firing));
    }
}

pub(crate) fn collect(hub: &Hub) -> Vec<Family> {
    let mut collector = Collector::default();
    hub.pools().iter().for_each(|pool| collector.pool(pool));
    collector.labels.clear();
    let journal = lock(&hub.journal);
    let title = ("corepool_config_documents_total", "Configuration documents, by result.");
    collector.by("result", title, &[("applied", journal.applied), ("refused", journal.refused)]);
    let title = ("corepool_config_stale", "Whether the source is bad or out of reach.");
    collector.number(title, journal.fault.is_some().into());
    collector.families
}

pub(crate) fn encode(families: &[Family]) -> String {
    let families: Vec<_> = families.iter().map(Family::to_proto).collect();
    let text = TextEncoder::new().encode_to_string(&families);
    text.expect("every family has a name and a series")
}

impl Family {
    fn to_proto(&self) -> proto::MetricFamily {
        let mut family = proto::MetricFamily::default();
        family.set_name(self.name.into());
        family.set_help(self.help.into());
        family.set_field_type(match self.kind {
            FamilyKind::Counter => proto::MetricType::COUNTER,
            FamilyKind::Gauge => proto::MetricType::GAUGE,
            FamilyKind::Histogram => proto::MetricType::HISTOGRAM,
        });
        family.set_metric(self.series.iter().map(|series| series.to_proto(self.kind)).collect());
        family
    }
}

/// A default `$type`, with some setters called.
macro_rules! proto {
    ($type:ident { $($setter:ident: $value:expr),* }) => {{
        let mut message = proto::$type::default();
        $(message.$setter($value);)*
        message
    }};
}

impl Series {
    fn to_proto(&self, kind: FamilyKind) -> proto::Metric {
        let label = |(name, value): &(&str, String)| {
            proto!(LabelPair { set_name: (*name).into(), set_value: value.clone() })
        };
        let mut metric = proto::Metric::from_label(self.labels.iter().map(label).collect());
        match self.value {
            SeriesValue::Number(value) if kind == FamilyKind::Counter => {
                metric.set_counter(proto!(Counter { set_value: value }));
            }
            SeriesValue::Number(value) => metric.set_gauge(proto!(Gauge { set_value: value })),
            SeriesValue::Histogram { ref buckets, sum } => {
                // The encoder writes the infinite bucket itself.
                let (&(_, count), finite) = buckets.split_last().expect("there are buckets");
                let bucket = |&(bound, count): &(f64, u64)| {
                    proto!(Bucket { set_upper_bound: bound, set_cumulative_count: count })
                };
                metric.set_histogram(proto!(Histogram {
                    set_bucket: finite.iter().map(bucket).collect(),
                    set_sample_count: count,
                    set_sample_sum: sum
                }));
            }
        }
        metric
    }
}
