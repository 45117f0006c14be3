//! Workloads for corepool's own features. Each does `tasks` operations.

use std::time::{Duration, Instant};

use corepool::{Builder, Capacity, CompletionQueue, Future, Policy, Settings, ThreadPool};
use corepool_ops::Supervisor;

use crate::{Request, report};

const HOUR: Duration = Duration::from_secs(3600);
const HOUR_MILLIS: u64 = HOUR.as_millis() as u64;
/// Successive multiples of this fall all over the hour.
const SCATTER: u64 = 2_224_921;
const KEYS: usize = 64;
const PRIORITIES: usize = 8;

/// Says whether the workload was one of these.
pub fn measure(request: &Request) -> bool {
    let (builder, tasks) = (Builder::fixed(request.workers), request.tasks);
    let overloaded =
        |policy| Builder::fixed(request.workers).queue_capacity(1024).rejection(policy);
    let execute = |pool: &ThreadPool, _| drop(pool.execute(|| ()));
    match request.workload.as_str() {
        "timers" => timers(builder, tasks, 0),
        "scattered-timers" => timers(builder, tasks, SCATTER),
        "scrape" => scrape(tasks),
        "lateness" => lateness(&builder.build().unwrap(), tasks),
        "memory-execute" => memory(builder, tasks, |pool| pool.execute(|| ()).unwrap()),
        "memory-futures" => {
            memory(builder, tasks, |pool| drop(pool.submit(move || tasks).unwrap()))
        }
        "cancel" => {
            let pool = builder.build().unwrap();
            pool.pause();
            let futures = (0..tasks).map(|_| pool.submit(|| ()).unwrap()).collect();
            report(|| cancel_all(futures));
        }
        "hand-off" => each(overloaded(Policy::Block(None)).queue_capacity(0), tasks, execute),
        "abort" => each(overloaded(Policy::Abort), tasks, execute),
        "caller-runs" => each(overloaded(Policy::CallerRuns), tasks, execute),
        "discard" => each(overloaded(Policy::Discard), tasks, execute),
        "discard-oldest" => each(overloaded(Policy::DiscardOldest), tasks, execute),
        "queue-timeout" => each(builder.queue_timeout(HOUR), tasks, execute),
        "run-timeout" => each(builder.run_timeout(HOUR), tasks, execute),
        "priority" => each(builder, tasks, |pool, n| {
            pool.options().priority((n % PRIORITIES) as i32).execute(|| ()).unwrap();
        }),
        "key" => each(builder, tasks, |pool, n| {
            pool.options().key((n % KEYS) as u64).execute(|| ()).unwrap();
        }),
        "callback" => each(builder, tasks, |pool, _| pool.submit(|| ()).unwrap().on_done(|_| ())),
        "batch" => drain(builder, tasks, |pool| drop(pool.execute_all((0..tasks).map(|_| || ())))),
        "invoke-all" => drain(builder, tasks, |pool| {
            pool.invoke_all((0..tasks).map(|_| || ()), None).unwrap();
        }),
        "completion-queue" => drain(builder, tasks, |pool| {
            let done = CompletionQueue::new(pool);
            (0..tasks).for_each(|_| done.add(pool.submit(|| ()).unwrap()));
            assert_eq!(done.iter().count(), tasks);
        }),
        "reconfigure" => drain(builder, 0, |pool| {
            let capacity = |n| Settings::new().queue_capacity(Capacity::Bounded(n + 1));
            (0..tasks).for_each(|n| pool.reconfigure(capacity(n)).unwrap());
        }),
        "stats" => drain(builder, 0, |pool| {
            (0..tasks).for_each(|_| assert_eq!(pool.stats().workers, request.workers));
        }),
        "create-close" => report(|| {
            for _ in 0..tasks {
                ThreadPool::fixed(request.workers).unwrap().execute(|| ()).unwrap();
            }
        }),
        _ => return false,
    }
    true
}

fn timers(builder: Builder, timers: usize, scatter: u64) {
    let delay = |n| Duration::from_millis(HOUR_MILLIS + n * scatter % HOUR_MILLIS);
    drain(builder, timers, |pool| {
        cancel_all((0..timers as u64).map(|n| pool.schedule(delay(n), || ()).unwrap()).collect());
    });
}

/// One scrape of so many pools, each of which has run a task.
fn scrape(pools: usize) {
    let make = |n| Builder::fixed(1).name(format!("pool-{n}")).build().unwrap();
    let all: Vec<_> = (0..pools).map(make).collect();
    all.iter().for_each(|pool| pool.submit(|| ()).unwrap().get().unwrap());
    let supervisor = all.iter().fold(Supervisor::builder(), |each, pool| each.pool(pool));
    let supervisor = supervisor.start().unwrap();
    let page = report(|| supervisor.prometheus());
    assert!(page.contains(&format!("\"pool-{}\"", pools - 1)));
}

fn cancel_all(futures: Vec<Future<()>>) {
    futures.into_iter().for_each(|future| assert!(future.cancel()));
}

fn each(builder: Builder, tasks: usize, submit: impl Fn(&ThreadPool, usize)) {
    drain(builder, tasks, |pool| (0..tasks).for_each(|n| submit(pool, n)));
}

/// Times `work` until the pool is idle, and checks that so many tasks are accounted for.
fn drain(builder: Builder, tasks: usize, work: impl FnOnce(&ThreadPool)) {
    let pool = builder.build().unwrap();
    pool.prestart_all_core_workers().unwrap();
    report(|| {
        work(&pool);
        pool.wait_idle(None).unwrap();
    });
    let stats = pool.stats();
    assert_eq!(stats.ended() + stats.rejected(), tasks as u64);
}

/// Answers with the heap bytes that queued tasks take, and those still taken once they have run.
fn memory(builder: Builder, tasks: usize, submit: impl Fn(&ThreadPool)) {
    let heap = || {
        // SAFETY: it has no preconditions.
        let usage = unsafe { libc::mallinfo2() };
        (usage.uordblks + usage.hblkhd) as i64
    };
    let (pool, before) = (builder.build().unwrap(), heap());
    pool.pause();
    (0..tasks).for_each(|_| submit(&pool));
    let queued = heap() - before;
    pool.resume();
    pool.wait_idle(None).unwrap();
    println!("{queued} {}", heap() - before);
}

/// Answers with the median and the 99th percentile in place of the two times.
fn lateness(pool: &ThreadPool, timers: usize) {
    let delay = Duration::from_millis(1);
    let late = |_| {
        let due = Instant::now() + delay;
        pool.schedule(delay, move || due.elapsed()).unwrap().get().unwrap()
    };
    let mut all: Vec<_> = (0..timers).map(late).collect();
    all.sort();
    println!("{} {}", all[timers / 2].as_nanos(), all[timers * 99 / 100].as_nanos());
}
