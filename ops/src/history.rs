//! A pool's last few minutes, as differences between readings.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use corepool::{Capacity, Config, Growth, Histogram, Monitor, Peaks, RunningTask, SlowTask};
use corepool::{State, Stats};

use crate::advice::Host;
use crate::os;

const FEWEST_KEPT: usize = 300;
/// How far back the metrics' maxima look.
pub(crate) const MAXIMA_SPAN: Duration = Duration::from_secs(120);
/// How long a terminated pool stays, so that its last counts are scraped.
const AFTERLIFE: Duration = Duration::from_secs(300);

/// What the process and the machine did with the CPUs during one sample, in CPUs.
#[derive(Clone, Copy, Default)]
pub(crate) struct CpuUse {
    pub(crate) process: f64,
    /// What the process could have had besides.
    pub(crate) spare: f64,
    /// What its threads were ready to use, and had to wait for. Measured only under a GIL.
    pub(crate) denied: f64,
}

pub(crate) struct CpuGauge {
    host: Host,
    at: Instant,
    process: Duration,
    denied: Duration,
    idle: Option<Duration>,
}

impl CpuGauge {
    pub(crate) fn new(host: Host) -> Self {
        let (process, idle) = (os::process_cpu_time(), os::machine_idle_time());
        let denied = if host.has_gil { os::process_cpu_wait() } else { Duration::ZERO };
        Self { host, at: Instant::now(), process, denied, idle }
    }

    pub(crate) fn read(&mut self) -> CpuUse {
        let then = std::mem::replace(self, Self::new(self.host));
        let rate = |now: Duration, was| now.saturating_sub(was).div_duration_f64(self.at - then.at);
        let process = rate(self.process, then.process);
        let idle = self.idle.zip(then.idle).map_or(f64::INFINITY, |(now, was)| rate(now, was));
        let denied = rate(self.denied, then.denied);
        CpuUse { process, spare: idle.min(self.host.cpus as f64 - process), denied }
    }
}

/// An index into [`Observation::turned_away`].
const DISCARDED: usize = 1;

/// A pool at one moment.
pub(crate) struct Observation {
    pub(crate) at: Instant,
    pub(crate) stats: Stats,
    pub(crate) config: Config,
    pub(crate) running: Vec<RunningTask>,
    pub(crate) next_in_queue: Option<SlowTask>,
    cpu_time: Duration,
}

impl Observation {
    pub(crate) fn of(pool: &Monitor) -> Self {
        Self {
            at: Instant::now(),
            stats: pool.stats(),
            config: pool.config(),
            running: pool.running_tasks(),
            next_in_queue: pool.next_in_queue(),
            cpu_time: pool.cpu_time(),
        }
    }

    /// The time that tasks have run, finished or not.
    fn work_time(&self) -> Duration {
        self.stats.run_time.sum + self.running.iter().map(|task| task.age).sum::<Duration>()
    }

    fn finished(&self) -> u64 {
        self.stats.succeeded + self.stats.failed + self.stats.timed_out + self.stats.periodic_runs
    }

    /// Tasks that found no room, by what became of them.
    fn turned_away(&self) -> [(&'static str, u64); 4] {
        let stats = &self.stats;
        [
            ("refused", stats.rejected()),
            ("discarded", stats.discarded),
            ("evicted", stats.evicted),
            ("run by the caller", stats.caller_ran),
        ]
    }
}

/// The settings that decide how a pool takes load.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) capacity: Capacity,
    pub(crate) growth: Growth,
}

/// The 99th percentile and the longest.
pub(crate) type Spread = [Duration; 2];

fn spread(durations: &Histogram, slowest: &[SlowTask]) -> Option<Spread> {
    let longest = slowest.first().map(|task| task.duration).or(durations.quantile(1.0))?;
    Some([durations.quantile(0.99)?.min(longest), longest])
}

/// What is kept of the time between two observations.
#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) at: Instant,
    pub(crate) time: SystemTime,
    pub(crate) seconds: f64,
    pub(crate) shape: Shape,
    pub(crate) workers: usize,
    pub(crate) mean_active: f64,
    pub(crate) peak_active: usize,
    pub(crate) queued: usize,
    pub(crate) peak_queued: usize,
    pub(crate) offered: u64,
    pub(crate) finished: u64,
    pub(crate) failed: u64,
    pub(crate) turned_away: [(&'static str, u64); 4],
    pub(crate) waits: Option<Spread>,
    pub(crate) runs: Option<Spread>,
    /// The CPUs that the workers used.
    pub(crate) cpu: f64,
    pub(crate) cpus: CpuUse,
}

impl Sample {
    pub(crate) fn rejected(&self) -> u64 {
        self.turned_away.iter().map(|(_, tasks)| tasks).sum()
    }
}

/// What only alarms need of that time.
pub(crate) struct Interval {
    pub(crate) peaks: Peaks,
    pub(crate) waits: Histogram,
    pub(crate) runs: Histogram,
}

pub(crate) struct History {
    pub(crate) latest: Observation,
    /// Oldest first.
    pub(crate) samples: VecDeque<Sample>,
    last_alive: Instant,
}

impl History {
    pub(crate) fn new(first: Observation) -> Self {
        Self { last_alive: first.at, latest: first, samples: VecDeque::new() }
    }

    pub(crate) fn advance(&mut self, now: Observation, peaks: Peaks, cpus: CpuUse) -> Interval {
        let then = std::mem::replace(&mut self.latest, now);
        let Observation { at, stats, config, .. } = &self.latest;
        let now = &self.latest;
        let seconds = (*at - then.at).as_secs_f64().max(1e-6);
        let rate = |now: Duration, was| now.saturating_sub(was).as_secs_f64() / seconds;
        let added = |count: fn(&Stats) -> u64| count(stats).saturating_sub(count(&then.stats));
        let waits = stats.queue_wait.since(&then.stats.queue_wait);
        let runs = stats.run_time.since(&then.stats.run_time);
        let mut turned_away = now.turned_away();
        turned_away.iter_mut().zip(then.turned_away()).for_each(|(now, was)| now.1 -= was.1);
        if stats.state != State::Running {
            turned_away[DISCARDED].1 = 0; // No policy discards now: these are a dropped pool's timers.
        }

        self.samples.push_back(Sample {
            at: *at,
            time: SystemTime::now(),
            seconds,
            shape: Shape {
                core: config.core_workers,
                max: config.max_workers,
                capacity: config.queue_capacity,
                growth: config.growth,
            },
            workers: stats.workers,
            mean_active: rate(now.work_time(), then.work_time()).min(peaks.active as f64),
            peak_active: peaks.active,
            queued: stats.queued,
            peak_queued: peaks.queued,
            offered: added(|stats| stats.accepted + stats.rejected()),
            finished: now.finished().saturating_sub(then.finished()),
            failed: added(|stats| stats.failed + stats.timed_out + stats.periodic_failures),
            turned_away,
            waits: spread(&waits, &peaks.slow_waits),
            runs: spread(&runs, &peaks.slow_runs),
            cpu: rate(now.cpu_time, then.cpu_time),
            cpus,
        });
        if stats.state != State::Terminated {
            self.last_alive = *at;
        }
        Interval { peaks, waits, runs }
    }

    /// Forgets the samples that neither the metrics, the advice nor an alarm's `window` can use.
    pub(crate) fn trim(&mut self, window: Duration) {
        let span = window.max(MAXIMA_SPAN);
        while self.samples.len() > FEWEST_KEPT && self.latest.at - self.samples[0].at >= span {
            self.samples.pop_front();
        }
    }

    /// The samples that ended within `span` of the last, newest first.
    pub(crate) fn within(&self, span: Duration) -> impl Iterator<Item = &Sample> {
        self.samples.iter().rev().take_while(move |sample| self.latest.at - sample.at < span)
    }

    pub(crate) fn is_long_terminated(&self) -> bool {
        self.latest.at - self.last_alive > AFTERLIFE
    }
}
