//! Saying what a supervisor is to do.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use corepool::{Monitor, ThreadPool};

use crate::alarm::{Alarm, Webhook};
use crate::config::Applied;
use crate::courier::{Callbacks, TaskDetail};
use crate::error::Error;
use crate::event::{Event, Level};
use crate::source::Source;
use crate::supervisor::Supervisor;

/// All but the pools and callbacks. It never changes, so a forked child can read it.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) source: Option<Source>,
    pub(crate) listen: Option<String>,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) sample_interval: Duration,
    pub(crate) has_gil: bool,
    pub(crate) wrap_threads: fn(Box<dyn FnOnce() + '_>),
}

/// What a successor takes over.
pub(crate) struct Inheritance {
    pub(crate) applied: Applied,
    pub(crate) forked: bool,
}

/// Makes a [`Supervisor`]. Nothing is checked, started or opened before [`start`](Self::start).
#[must_use]
pub struct Builder {
    pub(crate) pools: Vec<Monitor>,
    pub(crate) plan: Plan,
    pub(crate) callbacks: Callbacks,
    pub(crate) inheritance: Option<Inheritance>,
}

impl Default for Builder {
    fn default() -> Self {
        let plan = Plan {
            source: None,
            listen: None,
            webhooks: Vec::new(),
            sample_interval: Duration::from_secs(1),
            has_gil: false,
            wrap_threads: |body| body(),
        };
        Self { pools: Vec::new(), plan, callbacks: Callbacks::default(), inheritance: None }
    }
}

impl Builder {
    /// Adds a pool, under its name. The supervisor does not keep it open.
    pub fn pool(mut self, pool: &ThreadPool) -> Self {
        self.pools.push(pool.monitor());
        self
    }

    /// Follows a configuration document: a path, an `http(s)://` or `etcd://` URL, or a [`Source`].
    pub fn config(mut self, source: impl Into<Source>) -> Self {
        self.plan.source = Some(source.into());
        self
    }

    /// Serves the dashboard, `/metrics` and `/status.json` at `[host:]port`, by default on loopback.
    ///
    /// Port 0 is any free one. With a range, such as `9100-9115`, each process takes the first
    /// port that is free, and waits for one if none is.
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.plan.listen = Some(address.into());
        self
    }

    /// Also posts alarms to this webhook. There may be several.
    pub fn webhook(mut self, webhook: impl Into<Webhook>) -> Self {
        self.plan.webhooks.push(webhook.into());
        self
    }

    /// Takes alarms, in place of the log.
    pub fn on_alarm(mut self, callback: impl Fn(&Alarm) + Send + Sync + 'static) -> Self {
        self.callbacks.on_alarm = Some(Arc::new(callback));
        self
    }

    /// Sees every event, alarms included, after it is logged.
    pub fn on_event(mut self, callback: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.callbacks.on_event = Some(Arc::new(callback));
        self
    }

    /// Takes the lines of the log, in place of standard error.
    pub fn log(mut self, sink: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        self.callbacks.log = Some(Arc::new(sink));
        self
    }

    /// Adds detail to running tasks, for the dashboard and for `slow_task` alarms. It is given the
    /// workers' [thread ids](corepool::RunningTask::thread), and answers for any of them.
    pub fn describe_tasks(
        mut self,
        describe: impl Fn(&[u64]) -> HashMap<u64, TaskDetail> + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.describe = Some(Arc::new(describe));
        self
    }

    /// Tells [advice](Supervisor::advice) that tasks share a global interpreter lock.
    pub fn has_gil(mut self, has_gil: bool) -> Self {
        self.plan.has_gil = has_gil;
        self
    }

    /// Runs each of the supervisor's threads inside `wrap`, which must call what it is given.
    pub fn wrap_threads(mut self, wrap: fn(Box<dyn FnOnce() + '_>)) -> Self {
        self.plan.wrap_threads = wrap;
        self
    }

    /// How often pools are sampled for alarms, charts and advice: 10 ms to 1 h, by default 1 s.
    pub fn sample_interval(mut self, interval: Duration) -> Self {
        self.plan.sample_interval = interval;
        self
    }

    /// Applies the document and starts the threads.
    ///
    /// A bad or missing file is an error. A URL or etcd gets two seconds to answer; failing that,
    /// or with a bad document, the pools keep the program's settings until a good one comes.
    pub fn start(self) -> Result<Supervisor, Error> {
        Supervisor::start(self)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("Builder");
        builder.field("pools", &self.pools).field("plan", &self.plan).finish_non_exhaustive()
    }
}
