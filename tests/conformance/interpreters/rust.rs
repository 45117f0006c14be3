//! Runs conformance steps on the Rust API. See ../README.md.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};
use std::{env, io, panic};

use corepool::{
    Capacity, DropReason, Future, Panic, Policy, Refusal, Rejection, Settings, TaskError,
    TaskState, ThreadPool,
};

const HOUR: Duration = Duration::from_secs(3600);
const PAUSE: Duration = Duration::from_micros(20);
const VERDICTS: [Policy; 4] =
    [Policy::Abort, Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest];

struct Job {
    id: usize,
    sleeps: bool,
    submitter: ThreadId,
    body: Mutex<&'static str>,
    /// Set to whether the task is to fail.
    gate: OnceLock<bool>,
}

impl Job {
    fn call(&self) -> usize {
        if self.perform() {
            // Unlike `panic!`, this prints nothing.
            panic::resume_unwind(Box::new(self.id.to_string()));
        }
        self.id
    }

    /// Says whether the task is to fail.
    fn perform(&self) -> bool {
        let note = |body| *self.body.lock().unwrap() = body;
        if thread::current().id() == self.submitter {
            note("caller");
            return self.id % 2 == 1;
        }
        note("running");
        let fails = if self.sleeps { corepool::sleep(HOUR).is_err() } else { *self.gate.wait() };
        note(if corepool::interrupted() { "interrupted" } else { "left" });
        fails
    }
}

struct Scenario {
    pool: ThreadPool,
    jobs: BTreeMap<usize, (Arc<Job>, Option<Future<usize>>)>,
    reported: Arc<AtomicUsize>,
}

impl Scenario {
    fn new(core: usize, max: usize, queue: &str) -> Self {
        let reported = Arc::new(AtomicUsize::new(0));
        let count = reported.clone();
        let builder = ThreadPool::builder()
            .core_workers(core)
            .max_workers(max)
            .keep_alive(HOUR)
            .queue_capacity(queue.parse().map_or(Capacity::Unbounded, Capacity::Bounded))
            .on_error(move |_| _ = count.fetch_add(1, Ordering::Relaxed));
        Self { pool: builder.build().unwrap(), jobs: BTreeMap::new(), reported }
    }

    fn step(&mut self, words: &[&str]) -> String {
        let (pool, changes) = (&self.pool, Settings::new());
        let change = |changes| pool.reconfigure(changes).map_or("invalid", |()| "ok").to_owned();
        let future = |id| self.jobs[&number(id)].1.as_ref().unwrap();
        match *words {
            ["new", ..] => "ok".into(),
            [verb @ ("submit" | "execute"), id, priority, body] => {
                self.offer(verb == "submit", number(id), number(priority), body == "sleeps")
            }
            [verb @ ("finish" | "fail"), id] => {
                self.jobs[&number(id)].0.gate.set(verb == "fail").unwrap();
                "ok".into()
            }
            ["cancel", id] => u8::from(future(id).cancel()).to_string(),
            ["interrupt", id] => u8::from(future(id).interrupt()).to_string(),
            ["resize", core, max] => {
                change(changes.core_workers(number(core)).max_workers(number(max)))
            }
            ["keep_alive", millis] => {
                change(changes.keep_alive(Duration::from_millis(number(millis))))
            }
            ["core_timeout", flag] => change(changes.allow_core_timeout(flag == "1")),
            ["policy", name] => change(changes.rejection(rejection(name))),
            ["prestart"] => u8::from(pool.prestart_core_worker().unwrap()).to_string(),
            ["prestart_all"] => pool.prestart_all_core_workers().unwrap().to_string(),
            ["shutdown"] => {
                pool.shutdown();
                "ok".into()
            }
            ["shutdown_now"] => {
                let unstarted = pool.shutdown_now().into_iter();
                unstarted.fold("unstarted".into(), |list, task| format!("{list} {}", task.tag()))
            }
            _ => panic!("no such step: {words:?}"),
        }
    }

    fn offer(&mut self, with_future: bool, id: usize, priority: i32, sleeps: bool) -> String {
        let (submitter, body) = (thread::current().id(), Mutex::new("unstarted"));
        let job = Arc::new(Job { id, sleeps, submitter, body, gate: OnceLock::new() });
        let (options, task) = (self.pool.options().tag(id).priority(priority), job.clone());
        let offered = if with_future {
            options.submit(move || task.call()).map(Some).map_err(Refusal::from)
        } else {
            options.execute(move || _ = task.call()).map(|()| None).map_err(Refusal::from)
        };
        let result = match &offered {
            Ok(_) => "ok".into(),
            Err(Refusal::Saturated { .. }) => "saturated".into(),
            Err(Refusal::Shutdown) => "shutdown".into(),
            Err(other) => other.to_string(),
        };
        self.jobs.insert(id, (job, offered.ok().flatten()));
        result
    }

    fn observe(&self) -> String {
        let (pool, stats) = (&self.pool, self.pool.stats());
        let gauges = format!(
            "shutdown={} terminating={} terminated={} workers={} active={} largest={} queued={} \
             accepted={} completed={} rejected={} reported={}",
            u8::from(pool.is_shutdown()),
            u8::from(pool.is_terminating()),
            u8::from(pool.is_terminated()),
            stats.workers,
            stats.active,
            stats.largest,
            stats.queued,
            stats.accepted,
            stats.succeeded + stats.failed,
            stats.rejected(),
            self.reported.load(Ordering::Relaxed),
        );
        self.jobs.iter().fold(gauges, |line, (id, (job, future))| {
            let outcome = future.as_ref().map_or("none".into(), outcome);
            line + &format!(" {id}={}/{outcome}", job.body.lock().unwrap())
        })
    }
}

fn outcome(future: &Future<usize>) -> String {
    match future.wait(Duration::ZERO) {
        Ok(value) => format!("returned{value}"),
        Err(TaskError::Failed(failure)) => {
            format!("threw{}", failure.downcast_ref::<Panic>().unwrap().message)
        }
        Err(TaskError::Cancelled) => "cancelled".into(),
        Err(TaskError::Dropped(DropReason::Discarded)) => "discarded".into(),
        Err(TaskError::Dropped(DropReason::Evicted)) => "evicted".into(),
        Err(TaskError::Dropped(DropReason::HandedBack)) => "handed_back".into(),
        Err(_) => match future.state() {
            TaskState::Queued => "queued".into(),
            TaskState::Running => "running".into(),
            other => format!("{other:?}"),
        },
    }
}

fn rejection(name: &str) -> Rejection {
    match name {
        "abort" => Policy::Abort.into(),
        "caller_runs" => Policy::CallerRuns.into(),
        "discard" => Policy::Discard.into(),
        "discard_oldest" => Policy::DiscardOldest.into(),
        "block" => Policy::Block(Some(Duration::from_millis(1))).into(),
        _ => Rejection::callback(|task, _| VERDICTS[task.tag() % VERDICTS.len()]),
    }
}

fn number<T: FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("not a number: {word}"))
}

fn main() {
    let millis = |at| Duration::from_millis(number(&env::args().nth(at).unwrap()));
    let (delay, patience) = (millis(1), millis(2));
    let mut scenario = None;
    for line in io::stdin().lines().map(Result::unwrap) {
        let (step, expected) = line.split_once('|').unwrap();
        let words: Vec<_> = step.split(' ').collect();
        if let ["new", core, max, queue] = *words {
            scenario = Some(Scenario::new(number(core), number(max), queue));
        }
        let scenario = scenario.as_mut().unwrap();
        let result = scenario.step(&words);
        thread::sleep(delay);
        let (start, mut seen) = (Instant::now(), scenario.observe());
        while seen != expected && start.elapsed() < patience {
            thread::sleep(PAUSE);
            seen = scenario.observe();
        }
        println!("{result}|{seen}");
    }
}
