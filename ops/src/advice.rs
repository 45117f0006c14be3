//! Telling from a pool's history what limits it.

use std::fmt;
use std::time::Duration;

use corepool::{Growth, Settings, State};

use crate::config::spell_settings;
use crate::history::{History, Sample, Shape};
use crate::sizing::whole;
use crate::text::{counted, percent, rough};

/// Pressure is judged by this many samples, or as few as [`FEWEST`] after a change of size.
const RECENT: usize = 15;
const FEWEST: usize = 5;
/// Slack is judged by more.
const SLACK: usize = 60;

/// What limits a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagnosis {
    /// Every worker is taken by work that blocks. More workers will help.
    Saturated,
    /// The CPUs are the limit. More workers than CPUs will not help.
    CpuBound,
    /// The interpreter's lock is the limit. More workers will not help.
    GilBound,
    /// Tasks wait in a queue that is too long to fill, so the pool stays at `core_workers`.
    NeverGrows,
    /// Tasks slow down as more of them run, so what they call is the limit.
    Downstream,
    /// Most workers are never needed.
    Oversized,
}

impl Diagnosis {
    /// Its name in JSON and in other languages.
    pub fn name(self) -> &'static str {
        ["saturated", "cpu_bound", "gil_bound", "never_grows", "downstream", "oversized"]
            [self as usize]
    }
}

/// A diagnosis for one pool. It displays as a short paragraph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// The pool's name.
    pub pool: String,
    /// What limits it.
    pub diagnosis: Diagnosis,
    /// What that means, and what to do.
    pub summary: String,
    /// The measurements behind it.
    pub evidence: String,
    /// Settings to try, for [`reconfigure`](corepool::ThreadPool::reconfigure). Empty if none helps.
    pub suggested: Settings,
}

impl Advice {
    /// The suggested settings, as a document spells them.
    pub fn suggested_text(&self) -> Vec<(&'static str, String)> {
        spell_settings(&self.suggested)
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}: {} {}", self.pool, self.summary, self.evidence)?;
        let suggested = self.suggested_text();
        let suggested: Vec<_> = suggested.iter().map(|(key, it)| format!("{key} = {it}")).collect();
        if suggested.is_empty() { Ok(()) } else { write!(f, " Try {}.", suggested.join(", ")) }
    }
}

/// What the tasks run on.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    pub(crate) cpus: usize,
    pub(crate) has_gil: bool,
}

/// Some samples, taken together.
struct Period<'a>(Vec<&'a Sample>);

impl Period<'_> {
    fn seconds(&self) -> f64 {
        self.0.iter().map(|sample| sample.seconds).sum()
    }

    fn span(&self) -> String {
        rough(Duration::from_secs_f64(self.seconds()))
    }

    fn mean(&self, figure: impl Fn(&Sample) -> f64) -> f64 {
        self.0.iter().map(|sample| figure(sample) * sample.seconds).sum::<f64>() / self.seconds()
    }

    fn rate(&self, tasks: impl Fn(&Sample) -> u64) -> f64 {
        self.0.iter().map(|sample| tasks(sample)).sum::<u64>() as f64 / self.seconds()
    }

    fn active(&self) -> f64 {
        self.mean(|sample| sample.mean_active)
    }

    fn throughput(&self) -> f64 {
        self.rate(|sample| sample.finished)
    }

    /// By Little's law. None if no task finished.
    fn task_time(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.active() / self.throughput()).ok()
    }

    /// Whether, most of the time, the workers were taken and tasks wanted more.
    fn is_pressed(&self) -> bool {
        let is_pressed = |it: &Sample| {
            // A submitter that blocks on a direct hand-off leaves no other trace.
            let is_wanted = it.queued > 0 || it.rejected() > 0 || it.shape.capacity == 0.into();
            let can_start_one = it.queued == 0 && it.workers < it.shape.max;
            is_wanted && !can_start_one && it.mean_active >= 0.75 * it.workers.max(1) as f64
        };
        self.mean(|sample| is_pressed(sample).into()) >= 0.6
    }
}

/// A diagnosis, a summary, the evidence and a suggestion.
type Finding = (Diagnosis, &'static str, String, Settings);

pub(crate) fn advise(pool: &str, history: &History, host: Host) -> Option<Advice> {
    let (stats, shape) = (&history.latest.stats, history.samples.back()?.shape);
    let last = |count| {
        Period(
            history.samples.iter().rev().take(count).take_while(|it| it.shape == shape).collect(),
        )
    };
    let recent = last(RECENT);
    if recent.0.len() < FEWEST || stats.paused || stats.state != State::Running {
        return None;
    }
    let (diagnosis, summary, evidence, suggested) = if recent.is_pressed() {
        cpu_bound(&recent, shape, host)
            .or_else(|| downstream(&recent, history, shape))
            .or_else(|| never_grows(&recent, shape))
            .or_else(|| saturated(&recent, shape))?
    } else {
        let is_cpu_free = cpu_bound(&recent, shape, host).is_none();
        let downstream = is_cpu_free.then(|| downstream(&recent, history, shape)).flatten();
        downstream.or_else(|| oversized(&last(SLACK), shape))?
    };
    Some(Advice { pool: pool.into(), diagnosis, summary: summary.into(), evidence, suggested })
}

/// These sizes, as near as the pool's queue lets them be.
fn workers(shape: Shape, core: usize, max: usize) -> Settings {
    let never_fills = shape.growth.stops_at_core(shape.capacity);
    Settings::new().core_workers(if never_fills { max } else { core.min(max) }).max_workers(max)
}

fn cpu_bound(recent: &Period<'_>, shape: Shape, host: Host) -> Option<Finding> {
    let (used, active, cpus) = (recent.mean(|it| it.cpu), recent.active(), host.cpus);
    let (process, spare) = (recent.mean(|it| it.cpus.process), recent.mean(|it| it.cpus.spare));
    // Tasks that block use next to nothing, however busy the machine is.
    let is_starved = spare < 0.25 && used >= 0.1 && used >= 0.5 * process.min(1.0);
    let is_computing = used >= 0.7 * active && used >= 0.1;
    let evidence = format!(
        "Over {}, {active:.1} busy workers used {used:.1} of {}, with {:.1} to spare.",
        recent.span(),
        counted(cpus as u64, "CPU"),
        spare.max(0.0),
    );
    // A thread keeps the lock while it waits for a CPU, so that time counts too.
    let fills_one_cpu = process + recent.mean(|it| it.cpus.denied) >= 0.85 && used >= 0.3;
    // One worker shows nothing of the lock, which its tasks may well release.
    if host.has_gil
        && active >= 1.5
        && process < 1.25
        && (fills_one_cpu || is_starved || is_computing)
    {
        let summary = "Tasks take turns on the GIL, so more workers will not help. \
                       Use processes, or code that releases it.";
        let max = shape.max.min(2);
        return Some((Diagnosis::GilBound, summary, evidence, workers(shape, max, max)));
    }
    (is_starved || is_computing).then(|| {
        let summary = if is_starved || whole(active) >= cpus {
            "The CPUs are the limit, so more workers will not help."
        } else {
            "Tasks compute, so workers help only up to the number of CPUs."
        };
        (Diagnosis::CpuBound, summary, evidence, workers(shape, cpus, cpus + 1))
    })
}

fn downstream(recent: &Period<'_>, history: &History, shape: Shape) -> Option<Finding> {
    let (active, slow) = (recent.active(), recent.task_time()?);
    let is_calmer =
        |it: &&Sample| it.finished > 0 && (0.5..=active / 1.5).contains(&it.mean_active);
    let calmer = Period(history.samples.iter().filter(is_calmer).collect());
    let fast = calmer.task_time().filter(|_| calmer.0.len() >= FEWEST)?;
    // If tasks slow down by themselves, more of them run at once too. Then the load is as before.
    let (load, earlier_load) = (recent.rate(|it| it.offered), calmer.rate(|it| it.offered));
    let is_past_chance =
        earlier_load * calmer.seconds() >= 100.0 && load * recent.seconds() >= 100.0;
    let was_pushed = calmer.is_pressed() || (is_past_chance && load >= 1.2 * earlier_load);
    let (slowdown, crowding) = (slow.div_duration_f64(fast), active / calmer.active());
    (was_pushed && slowdown >= 1.5 && slowdown >= crowding.sqrt()).then(|| {
        let summary = "Tasks slow down as more run at once, so what they call is the limit. \
                       More workers only add to its load.";
        let evidence = format!(
            "With {:.1} at once, tasks took {} and {:.0}/s finished; with {active:.1}, {} and {:.0}/s.",
            calmer.active(),
            rough(fast),
            calmer.throughput(),
            rough(slow),
            recent.throughput(),
        );
        let enough = 1.25 * recent.throughput().max(calmer.throughput()) * fast.as_secs_f64();
        let max = whole(enough).min(shape.max);
        (Diagnosis::Downstream, summary, evidence, workers(shape, shape.core, max))
    })
}

fn never_grows(recent: &Period<'_>, shape: Shape) -> Option<Finding> {
    let is_held_back = |it: &&Sample| it.workers < shape.max && it.rejected() == 0;
    (shape.growth == Growth::QueueFirst && recent.0.iter().all(is_held_back)).then(|| {
        let summary = "The pool grows only when its queue is full, and the queue is too long \
                       for that, so tasks wait while workers are left unstarted.";
        let evidence = format!(
            "Over {}, {:.0} tasks were queued with a capacity of {}, and {} of {} workers ran.",
            recent.span(),
            recent.mean(|it| it.queued as f64),
            shape.capacity,
            recent.0[0].workers,
            shape.max,
        );
        (Diagnosis::NeverGrows, summary, evidence, Settings::new().growth(Growth::Eager))
    })
}

fn saturated(recent: &Period<'_>, shape: Shape) -> Option<Finding> {
    if recent.0[0].workers < shape.max {
        return None;
    }
    let (active, offered) = (recent.active(), recent.rate(|it| it.offered));
    let task_time = recent.task_time();
    let pace = task_time.map_or("none finished".into(), |it| format!("each took {}", rough(it)));
    let evidence = format!(
        "Over {}, {active:.1} of {} workers were busy, and on a CPU for {} of that time. \
         Tasks came at {offered:.0}/s and {pace}.",
        recent.span(),
        shape.max,
        percent(recent.mean(|it| it.cpu) / active),
    );
    // Submitters that wait hide some demand, and ones that retry inflate it.
    let needed = whole(1.25 * offered * task_time.unwrap_or_default().as_secs_f64());
    let max = needed.clamp(whole(1.5 * shape.max as f64), 8 * shape.max);
    let summary = "Every worker is taken by work that blocks, so more workers will help.";
    let core = shape.core.max(whole(0.8 * max as f64));
    Some((Diagnosis::Saturated, summary, evidence, workers(shape, core, max)))
}

fn oversized(period: &Period<'_>, shape: Shape) -> Option<Finding> {
    let peak = period.0.iter().map(|sample| sample.peak_active).max()?;
    let kept = period.0[0].workers.min(shape.core);
    let has_slack = kept >= 4 && 2 * peak <= kept && period.rate(Sample::rejected) == 0.0;
    (period.0.len() >= SLACK / 2 && has_slack).then(|| {
        let evidence = format!(
            "Over {}, at most {peak} of {kept} core workers were busy at once, and {:.1} on average.",
            period.span(),
            period.active(),
        );
        let mut suggested = Settings::new().core_workers(whole(1.25 * peak as f64));
        // The maximum stays, for a load that these samples did not see, and must be within reach.
        suggested = suggested.max_workers(shape.max).growth(Growth::Eager);
        (Diagnosis::Oversized, "Most of the core workers are never needed.", evidence, suggested)
    })
}
