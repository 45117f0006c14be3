//! Each diagnosis, on a workload that has that very problem. They take turns, as they share CPUs.

#[allow(dead_code)]
#[path = "ops/support.rs"]
mod support;

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use corepool::{Settings, ThreadPool};
use corepool_ops::sizing::{self, Load};
use corepool_ops::{Advice, Diagnosis, Supervisor};
use support::eventually;

const MS: Duration = Duration::from_millis(1);

fn compute() {
    let started = Instant::now();
    while started.elapsed() < 10 * MS {}
}

struct Bench {
    pool: ThreadPool,
    supervisor: Supervisor,
    _turn: std::sync::MutexGuard<'static, ()>,
}

impl Bench {
    fn new(core: usize, max: usize, capacity: usize, has_gil: bool) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = ThreadPool::builder().core_workers(core).max_workers(max);
        let pool = pool.queue_capacity(capacity).build().unwrap();
        let builder = support::watching(&pool).0.sample_interval(50 * MS).has_gil(has_gil);
        Self { supervisor: builder.start().unwrap(), pool, _turn }
    }

    /// The first advice, with `backlog` tasks kept waiting.
    fn advice(&self, backlog: usize, task: impl Fn() + Clone + Send + 'static) -> Advice {
        let advice = eventually(|| {
            while self.pool.stats().queued < backlog && self.pool.execute(task.clone()).is_ok() {}
            self.supervisor.advice().pop()
        });
        assert!(!advice.suggested_text().is_empty(), "{advice}");
        advice
    }
}

#[test]
fn blocking_work_wants_more_workers() {
    let bench = Bench::new(2, 4, 40, false);
    let advice = bench.advice(99, || sleep(20 * MS));
    assert_eq!(advice.diagnosis, Diagnosis::Saturated, "{advice}");
    assert!(advice.suggested.max_workers > Some(4));
    assert_eq!(bench.pool.config().max_workers, 4);
}

#[test]
fn computing_does_not() {
    let workers = 3 * sizing::cpus();
    let advice = Bench::new(workers, workers, 999, false).advice(20 * workers, compute);
    assert_eq!(advice.diagnosis, Diagnosis::CpuBound, "{advice}");
    assert_eq!(advice.suggested.max_workers, Some(sizing::cpu_bound().max_workers));
}

#[test]
fn nor_does_computing_under_an_interpreter_lock() {
    let gil = Arc::new(Mutex::new(()));
    let advice =
        Bench::new(6, 6, 99, true).advice(40, move || gil.lock().map(|_gil| compute()).unwrap());
    assert_eq!(advice.diagnosis, Diagnosis::GilBound, "{advice}");
}

#[test]
fn a_long_queue_keeps_the_pool_small() {
    let bench = Bench::new(2, 16, 10_000, false);
    let advice = bench.advice(40, || sleep(20 * MS));
    assert_eq!(advice.diagnosis, Diagnosis::NeverGrows, "{advice}");
    bench.pool.reconfigure(advice.suggested).unwrap();
    eventually(|| (bench.pool.stats().workers > 2).then_some(()));
}

#[test]
fn a_database_with_two_connections_is_the_limit() {
    let database = Arc::new(ThreadPool::fixed(2).unwrap());
    let query = move || database.submit(|| sleep(10 * MS)).unwrap().get().unwrap();
    let bench = Bench::new(2, 2, 999, false);
    assert_eq!(bench.advice(100, query.clone()).diagnosis, Diagnosis::Saturated);
    bench.pool.reconfigure(Settings::new().core_workers(12).max_workers(12)).unwrap();
    eventually(|| bench.supervisor.advice().is_empty().then_some(()));
    let advice = bench.advice(100, query);
    assert_eq!(advice.diagnosis, Diagnosis::Downstream, "{advice}");
    assert!(advice.suggested.max_workers < Some(12), "{advice}");
}

#[test]
fn idle_workers_are_too_many() {
    let bench = Bench::new(16, 16, 99, false);
    bench.pool.prestart_all_core_workers().unwrap();
    let advice = eventually(|| {
        bench.pool.submit(|| sleep(MS)).unwrap().get().unwrap();
        bench.supervisor.advice().pop()
    });
    assert_eq!(advice.diagnosis, Diagnosis::Oversized, "{advice}");
    assert!(advice.suggested.core_workers < Some(16));
}

#[test]
fn sizes_follow_from_the_load() {
    let sized =
        |load: Load| load.size().map(|it| (it.core_workers, it.queue_capacity, it.max_workers));
    let load = Load::new(100.0, 100 * MS);
    assert_eq!(sized(load.peak(1000.0, 1000 * MS)).unwrap(), (10, 200, 80));
    assert_eq!(sized(load.peak(1000.0, None)).unwrap(), (10, 200, 100));
    assert_eq!(sized(load.peak(1000.0, None).downstream_limit(8)).unwrap(), (8, 200, 8));
    assert_eq!(sized(load.peak(150.0, 100 * MS)).unwrap(), (10, 200, 10));
    assert_eq!(sized(Load::new(100.0, 70 * MS)).unwrap(), (7, 200, 7));
    assert_eq!(sized(Load::new(f64::NAN, MS)).unwrap_err().setting, "rate");
}
