//! What a supervisor's threads share.
//!
//! Locks are taken in this order: `tuning`, `pools`, a pool's record, `journal`. Only `tuning` is
//! held across a pool's reconfiguration, which can run the program's code, and no reader needs it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use corepool::{ConfigError, Monitor, State};

use crate::advice::Host;
use crate::alarm::Poster;
use crate::bequest::Bequest;
use crate::builder::Plan;
use crate::config::Applied;
use crate::courier::{Callbacks, Courier};
use crate::error::{DocumentError, Error};
use crate::event::Event;
use crate::history::CpuGauge;
use crate::lock;
use crate::os::{self, Flag};
use crate::watched::Watched;

const EVENTS_KEPT: usize = 100;

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) events: VecDeque<(SystemTime, Event)>,
    /// Why the source's document is not in force.
    pub(crate) fault: Option<DocumentError>,
    pub(crate) applied: u64,
    pub(crate) refused: u64,
}

pub(crate) struct Hub {
    pub(crate) plan: Plan,
    pub(crate) host: Host,
    pub(crate) stop: Arc<Flag>,
    pub(crate) courier: Courier,
    pub(crate) posters: Vec<Poster>,
    pub(crate) address: OnceLock<SocketAddr>,
    /// Held to change the document or the set of pools.
    tuning: Mutex<()>,
    /// The thread that holds `tuning`, or 0.
    tuner: AtomicU64,
    pub(crate) applied: Bequest<Applied>,
    pools: Mutex<Vec<Arc<Watched>>>,
    pub(crate) journal: Mutex<Journal>,
}

pub(crate) struct Tuner<'a> {
    thread: &'a AtomicU64,
    _lock: MutexGuard<'a, ()>,
}

impl Drop for Tuner<'_> {
    fn drop(&mut self) {
        self.thread.store(0, Ordering::Relaxed);
    }
}

impl Hub {
    pub(crate) fn new(
        plan: Plan,
        callbacks: Callbacks,
        posters: Vec<Poster>,
        stop: Arc<Flag>,
    ) -> Self {
        Self {
            host: Host { cpus: crate::sizing::cpus(), has_gil: plan.has_gil },
            plan,
            stop,
            courier: Courier::new(callbacks),
            posters,
            address: OnceLock::new(),
            tuning: Mutex::default(),
            tuner: AtomicU64::new(0),
            applied: Bequest::new(Applied::default()),
            pools: Mutex::default(),
            journal: Mutex::default(),
        }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.applied.is_inherited()
    }

    pub(crate) fn pools(&self) -> Vec<Arc<Watched>> {
        lock(&self.pools).clone()
    }

    /// Takes `tuning`, unless this thread has it.
    pub(crate) fn start_tuning(&self) -> Result<Tuner<'_>, DocumentError> {
        if self.tuner.load(Ordering::Relaxed) == os::this_thread() {
            let cause = "this is a callback of a pool that the supervisor is retuning";
            return Err(DocumentError::new(cause));
        }
        let _lock = lock(&self.tuning);
        self.tuner.store(os::this_thread(), Ordering::Relaxed);
        Ok(Tuner { thread: &self.tuner, _lock })
    }

    pub(crate) fn add(&self, monitor: Monitor) -> Result<(), Error> {
        let invalid = |problem| ConfigError::new("pool", format!("{:?}", monitor.name()), problem);
        if monitor.is_inherited() {
            return Err(invalid("it was inherited across fork; create a new one").into());
        }
        let tuning = self.start_tuning()?;
        let namesake = self.pools().into_iter().find(|it| it.monitor.name() == monitor.name());
        if namesake.as_ref().is_some_and(|it| it.monitor.stats().state == State::Running) {
            return Err(invalid("the supervisor already has a pool of that name").into());
        }
        let pool = Arc::new(Watched::new(monitor, self.plan.sample_interval));
        self.tune_newcomer(&pool)?;
        self.retire(|it| it.monitor.name() == pool.monitor.name());
        lock(&self.pools).push(pool);
        drop(tuning);
        Ok(())
    }

    pub(crate) fn remove(&self, is_meant: impl Fn(&Watched) -> bool) -> bool {
        // If this thread is tuning already, it works on a list of its own.
        let tuning = self.start_tuning();
        let retired = self.retire(is_meant);
        drop(tuning);
        !retired.is_empty()
    }

    /// Gives them back to be dropped unlocked, since that may drop a pool's hooks.
    fn retire(&self, is_meant: impl Fn(&Watched) -> bool) -> Vec<Arc<Watched>> {
        let retired: Vec<_> = lock(&self.pools).extract_if(.., |pool| is_meant(pool)).collect();
        retired.iter().for_each(|pool| pool.retire(self));
        retired
    }

    pub(crate) fn emit(&self, event: Event) {
        let mut journal = lock(&self.journal);
        if journal.events.len() == EVENTS_KEPT {
            journal.events.pop_front();
        }
        journal.events.push_back((SystemTime::now(), event.clone()));
        if let Event::Alarm(alarm) = &event {
            self.posters.iter().for_each(|poster| poster.post(alarm));
        }
        self.courier.tell(event);
    }

    pub(crate) fn warn(&self, warning: String) {
        self.emit(Event::Warning(warning));
    }

    pub(crate) fn report_refusal(&self, error: &DocumentError) {
        lock(&self.journal).refused += 1;
        self.emit(Event::Refused(error.clone()));
    }

    pub(crate) fn sample_until_stopped(&self) {
        let mut gauge = CpuGauge::new(self.host);
        while !self.stop.wait(self.plan.sample_interval) {
            let cpus = gauge.read();
            for pool in self.pools() {
                pool.sample(self, cpus);
                if pool.is_long_terminated() {
                    self.remove(|other| std::ptr::eq(other, &*pool));
                }
            }
        }
    }
}
