//! One pool's life, with several threads doing everything to it at random.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use corepool::host::Port;
use corepool::*;
use fastrand::Rng;

use crate::ledger::{Act, KEYS, Ledger, Probe};
use crate::support::*;

const MOST_USERS: usize = 8;

/// Makes a pool, uses it for `steps` steps a thread, ends it, and says how many tasks it accepted.
pub fn run(seed: u64, ceiling: usize, steps: u32) -> u64 {
    let (mut random, ledger) = (Rng::with_seed(seed), Ledger::new());
    let is_steady = random.u8(..3) == 0;
    let faults = ledger.faults.clone();
    let mut builder = ThreadPool::builder().name("mix").stack_size(1 << 20);
    builder = builder.settings(settings(&mut random, ceiling)).on_error(move |incident| {
        if let IncidentKind::Callback { .. } = incident.kind {
            faults.push(incident.to_string());
        }
    });
    if !is_steady && random.u8(..4) == 0 {
        builder = builder.thread_factory(|body| match body.number() % 3 {
            0 => Err(io::Error::other("refused")),
            _ => thread::Builder::new().name(body.name()).spawn(|| body.run()).map(drop),
        });
    }
    let pool = builder.build().unwrap();
    if random.bool() {
        let _ = pool.prestart_all_core_workers();
    }

    let (stops_early, unsettled) = (random.u8(..4) == 0, Arc::new(AtomicU64::new(0)));
    let futures: Vec<_> = thread::scope(|scope| {
        let users: Vec<_> = (0..random.usize(1..=MOST_USERS))
            .map(|number| {
                let (pool, ledger, unsettled) = (&pool, &ledger, &unsettled);
                let (random, futures) = (random.fork(), Vec::new());
                let mut user = User {
                    pool,
                    ledger,
                    unsettled,
                    random,
                    futures,
                    number,
                    ceiling,
                    is_steady,
                    turn: 0,
                };
                scope.spawn(move || {
                    (0..steps).for_each(|_| user.step());
                    if stops_early {
                        user.stop();
                    }
                    user.futures
                })
            })
            .collect();
        users.into_iter().flat_map(|user| user.join().unwrap()).collect()
    });
    if random.bool() {
        pool.shutdown_now().into_iter().for_each(drop);
    }
    finish(&pool);
    assert!(futures.iter().all(|future| future.wait_left(ZERO).is_ok()));
    let stats = pool.stats();
    drop((pool, futures));
    ledger.audit(&stats);
    assert!(stats.largest <= ceiling);
    // A callback does not hold up termination.
    eventually(|| unsettled.load(Relaxed) == 0);
    stats.accepted
}

fn policy(random: &mut Rng) -> Policy {
    use Policy::*;
    let all = [Abort, CallerRuns, Discard, DiscardOldest, Block(None), Block(Some(brief(random)))];
    random.choice(all).unwrap()
}

fn brief(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(1..300))
}

/// Valid settings, with at most `ceiling` workers.
fn settings(random: &mut Rng, ceiling: usize) -> Settings {
    let max = if random.bool() { ceiling } else { random.usize(1..=ceiling) };
    let capacities = [0.into(), 1.into(), 16.into(), 3000.into(), Capacity::Unbounded];
    let capacity = random.choice(capacities).unwrap();
    let growth = if random.bool() { Growth::Eager } else { Growth::QueueFirst };
    let never_grows = capacity == Capacity::Unbounded && growth == Growth::QueueFirst;
    let keep_alive = [ZERO, brief(random), HOUR][random.usize(..3)];
    let rejection = match policy(random) {
        policy if random.bool() || capacity == 0.into() => Rejection::callback(move |_, _| policy),
        policy => policy.into(),
    };
    Settings::new()
        .max_workers(max)
        .core_workers(if never_grows { max } else { random.usize(..=max) })
        .queue_capacity(capacity)
        .growth(growth)
        .keep_alive(keep_alive)
        .allow_core_timeout(!keep_alive.is_zero() && random.bool())
        .rejection(rejection)
        .queue_timeout((random.u8(..10) == 0).then(|| brief(random)))
        .run_timeout((random.u8(..10) == 0).then(|| brief(random)))
        .run_delayed_after_shutdown(random.bool())
}

struct User<'a> {
    pool: &'a ThreadPool,
    ledger: &'a Arc<Ledger>,
    /// Callbacks that have yet to be called.
    unsettled: &'a Arc<AtomicU64>,
    random: Rng,
    futures: Vec<Future<()>>,
    number: usize,
    ceiling: usize,
    /// Nothing is done that lets the queue exceed its capacity, so that can be checked.
    is_steady: bool,
    turn: u32,
}

impl User<'_> {
    fn step(&mut self) {
        // A round in which most tasks start a thread can take minutes on one busy CPU.
        note_progress();
        let (options, probe) = self.task();
        let (pool, ledger, random) = (self.pool, self.ledger, &mut self.random);
        let port = Port::new(pool, &options);
        let plain = Port::new(pool, TaskOptions::NONE);
        let probes = |count| (0..count).map(|_| ledger.probe(Act::Nothing));
        match random.u8(..100) {
            0..25 => drop(port.execute(probe)),
            25..50 => self.futures.extend(port.submit(probe).ok()),
            50..55 => drop(port.submit(probe).map(Future::get)),
            55..75 => self.use_future(),
            75 => self.flood(),
            76 => drop(plain.execute_all(probes(random.usize(..3000)))),
            77..79 => self.futures.extend(plain.submit_all(probes(8)).accepted),
            79..82 => {
                ledger.invoked.fetch_add(4, Relaxed);
                let limit = random.bool().then(|| brief(random));
                let futures = match random.bool() {
                    true => plain.invoke_all(probes(4), limit).0,
                    false => plain.invoke_any(probes(4), limit).0,
                };
                assert!(futures.iter().all(Future::is_done));
            }
            82..86 => self.check_limits(),
            86 => _ = pool.wait_idle(brief(random)),
            87 if random.u8(..4) == 0 => _ = pool.cancel_waiting(),
            _ if self.is_steady => drop(pool.prestart_core_worker()),
            87..94 => {
                let timer =
                    plain.schedule(Schedule::After(brief(random)), ledger.probe(Act::Nothing));
                self.futures.extend(timer.ok());
            }
            94..96 => {
                let series = Schedule::Repeat(Repeat::fixed_delay(ZERO, brief(random)));
                self.futures.extend(plain.schedule(series, ledger.probe(Act::Repeat)).ok());
            }
            96..98 => pool.reconfigure(settings(random, self.ceiling)).unwrap(),
            _ => {
                pool.pause();
                self.use_future();
                pool.resume();
            }
        }
        while self.futures.len() > 64 {
            self.use_future();
        }
    }

    fn task(&mut self) -> (TaskOptions, Probe) {
        let (random, mut options) = (&mut self.random, TaskOptions::default());
        let act = match random.u8(..12) {
            0 => Act::Panic,
            1 => Act::Sleep(random.u16(..300)),
            2 => Act::Nest(Box::new(self.pool.clone())),
            3..6 => {
                // Each key has one submitter, so that its order is known.
                let key = (self.number + MOST_USERS * random.usize(..KEYS / MOST_USERS)) as u8;
                options.key = Some(u64::from(key).into());
                self.turn += 1;
                Act::Keyed { key, turn: self.turn }
            }
            _ => Act::Nothing,
        };
        match random.u8(..12) {
            0 | 1 => options.priority = random.i32(-2..=2),
            2 => options.queue_timeout = Some(Some(brief(random))),
            3 => options.run_timeout = Some(Some(brief(random))),
            4 => options.rejection = Some(policy(random)),
            5 => options.name = Some("named".into()),
            6 => options.non_blocking = true,
            _ => {}
        }
        (options, self.ledger.probe(act))
    }

    /// Streams tasks down the fast path, for as long as the queue is long and takes them.
    fn flood(&mut self) {
        let config = self.pool.config();
        let is_short = matches!(config.queue_capacity, Capacity::Bounded(..1000));
        if is_short || config.queue_timeout.or(config.run_timeout).is_some() {
            return;
        }
        let mut options = TaskOptions::default();
        options.rejection = Some(Policy::Block(None));
        let port = Port::new(self.pool, &options);
        let _ = (0..self.random.usize(..30_000))
            .inspect(|_| note_progress())
            .try_for_each(|_| port.execute(self.ledger.probe(Act::Nothing)));
    }

    fn use_future(&mut self) {
        if self.futures.is_empty() {
            return;
        }
        let future = self.futures.swap_remove(self.random.usize(..self.futures.len()));
        let unsettled = self.unsettled.clone();
        unsettled.fetch_add(1, Relaxed);
        future.on_done(move |_| _ = unsettled.fetch_sub(1, Relaxed));
        // Timers are always cancelled, or the periodic ones would pile up.
        let choices = if future.claim().delay().is_some() { 2 } else { 4 };
        match self.random.u8(..choices) {
            0 => assert!(!future.cancel() || future.is_cancelled()),
            1 => assert!(!future.interrupt() || future.is_cancelled()),
            2 => drop(future.wait(brief(&mut self.random))),
            _ => {}
        }
    }

    fn check_limits(&self) {
        let stats = self.pool.stats();
        assert!(stats.active <= stats.workers && stats.workers <= self.ceiling, "{stats:?}");
        assert!(stats.ended() <= stats.accepted && self.pool.running_tasks().len() <= self.ceiling);
        if let (true, Capacity::Bounded(capacity)) = (self.is_steady, stats.queue_capacity) {
            assert!(stats.queued <= capacity, "{stats:?}");
        }
    }

    fn stop(&mut self) {
        match self.random.u8(..3) {
            0 => self.pool.shutdown(),
            1 => self.pool.shutdown_now().into_iter().for_each(drop),
            _ => drop(self.pool.close(brief(&mut self.random)).unwrap()),
        }
    }
}
