//! What a supervisor's threads share.
//!
//! Locks are taken in this order: `tuning`, `pools`, a pool's record, `journal`. Only `tuning` is
//! held across a call that can start a worker, and no reader needs it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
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
    pub(crate) tuning: Mutex<()>,
    pub(crate) applied: Bequest<Applied>,
    pools: Mutex<Vec<Arc<Watched>>>,
    pub(crate) journal: Mutex<Journal>,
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

    pub(crate) fn add(&self, monitor: Monitor) -> Result<(), Error> {
        let invalid = |problem| ConfigError::new("pool", format!("{:?}", monitor.name()), problem);
        if monitor.is_inherited() {
            return Err(invalid("it was inherited across fork; create a new one").into());
        }
        let tuning = lock(&self.tuning);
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
        let tuning = lock(&self.tuning);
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
