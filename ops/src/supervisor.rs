//! The public handle, and the life of its threads.

use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use corepool::{ConfigError, ThreadPool};

use crate::advice::Advice;
use crate::alarm::{Alarm, Poster};
use crate::builder::{Builder, Inheritance};
use crate::config::{Document, Format};
use crate::dashboard::Dashboard;
use crate::error::Error;
use crate::event::Change;
use crate::hub::Hub;
use crate::metrics::{self, Family};
use crate::os::{self, Flag, join};
use crate::source::Follower;
use crate::{lock, status};

/// How long `start` waits for a remote document, and `close` for callbacks.
const GRACE: Duration = Duration::from_secs(2);

/// Watches and retunes any number of named pools. Dropping it closes it.
///
/// In a forked child it is inert: it has no pools, socket or threads, takes no lock, and can be
/// dropped. [`successor`](Self::successor) starts an equal one there.
pub struct Supervisor {
    hub: Arc<Hub>,
    /// Never dropped in a forked child, where the threads do not exist.
    threads: ManuallyDrop<Box<Threads>>,
}

struct Threads {
    /// Those that run none of the program's callbacks.
    staff: Mutex<Vec<JoinHandle<()>>>,
    courier: Mutex<Option<JoinHandle<()>>>,
    courier_left: Arc<Flag>,
}

fn spawn(
    name: &str,
    hub: &Arc<Hub>,
    job: impl FnOnce(&Hub) + Send + 'static,
) -> Result<JoinHandle<()>, Error> {
    let (hub, wrap) = (hub.clone(), hub.plan.wrap_threads);
    os::spawn(name, move || wrap(Box::new(move || job(&hub)))).map_err(Error::io("start a thread"))
}

fn new_flag() -> Result<Arc<Flag>, Error> {
    Flag::new().map(Arc::new).map_err(Error::io("open a pipe"))
}

impl Supervisor {
    /// Starts describing one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn start(builder: Builder) -> Result<Self, Error> {
        let Builder { pools, plan, callbacks, inheritance } = builder;
        let interval = plan.sample_interval;
        if !(Duration::from_millis(10)..=Duration::from_secs(3600)).contains(&interval) {
            let (value, problem) = (format!("{interval:?}"), "it must be from 10 ms to 1 h");
            return Err(ConfigError::new("sample_interval", value, problem).into());
        }
        let stop = new_flag()?;
        let follower = plan.source.as_ref().map(|it| Follower::new(it, &stop)).transpose()?;
        let posters = plan.webhooks.iter().map(|webhook| Poster::new(webhook, &stop));
        let posters = posters.collect::<Result<Vec<_>, _>>()?;
        let hub = Arc::new(Hub::new(plan, callbacks, posters, stop));
        pools.into_iter().try_for_each(|pool| hub.add(pool))?;
        let forked = inheritance.as_ref().is_some_and(|inheritance| inheritance.forked);
        let dashboard = Dashboard::open(&hub, forked)?;

        let threads =
            Threads { staff: Mutex::default(), courier: None.into(), courier_left: new_flag()? };
        let supervisor = Self { hub, threads: ManuallyDrop::new(Box::new(threads)) };
        supervisor.hire(follower, dashboard, inheritance)?;
        Ok(supervisor)
    }

    fn hire(
        &self,
        follower: Option<Follower>,
        dashboard: Option<Dashboard>,
        inheritance: Option<Inheritance>,
    ) -> Result<(), Error> {
        let hire = |name, job: Box<dyn FnOnce(&Hub) + Send>| {
            spawn(name, &self.hub, job).map(|thread| lock(&self.threads.staff).push(thread))
        };
        let is_successor = inheritance.is_some();
        match (inheritance, &follower) {
            (Some(inheritance), _) => self.hub.take_over(inheritance.applied)?,
            (None, Some(follower)) => follower.load_file(&self.hub)?,
            (None, None) => {}
        }

        let left = self.threads.courier_left.clone();
        *lock(&self.threads.courier) = Some(spawn("corepool-events", &self.hub, move |hub| {
            hub.courier.run();
            if !hub.is_inherited() {
                left.raise();
            }
        })?);
        hire("corepool-sample", Box::new(Hub::sample_until_stopped))?;
        for at in 0..self.hub.posters.len() {
            hire("corepool-hook", Box::new(move |hub| hub.posters[at].run(hub)))?;
        }
        if let Some(dashboard) = dashboard {
            hire("corepool-http", Box::new(|hub| dashboard.serve(hub)))?;
        }
        if let Some(follower) = follower {
            let (has_tried, is_remote) = (follower.has_tried.clone(), follower.is_remote());
            hire("corepool-config", Box::new(move |hub| follower.follow(hub)))?;
            if is_remote && !is_successor {
                has_tried.wait(GRACE);
            }
        }
        Ok(())
    }

    /// The hub, unless its locks belong to another process.
    fn own_hub(&self) -> Option<&Hub> {
        (!self.is_inherited()).then_some(&self.hub)
    }

    fn open_hub(&self) -> Result<&Hub, Error> {
        let hub = self.own_hub().ok_or(Error::Forked)?;
        if self.is_closed() { Err(Error::Closed) } else { Ok(hub) }
    }

    /// Adds a pool and applies its section. The name must be new, or that of a pool that is shut down.
    pub fn add_pool(&self, pool: &ThreadPool) -> Result<(), Error> {
        self.open_hub()?.add(pool.monitor())
    }

    /// Stops watching a pool, which keeps its settings. Says whether there was one of that name.
    pub fn remove_pool(&self, name: &str) -> bool {
        self.own_hub().is_some_and(|hub| hub.remove(|pool| pool.monitor.name() == name))
    }

    /// The pools' names.
    pub fn pools(&self) -> Vec<String> {
        let pools = self.own_hub().map(Hub::pools).unwrap_or_default();
        pools.iter().map(|pool| pool.monitor.name().to_owned()).collect()
    }

    /// Applies a whole document, or none of it, in place of the last. With no `format`, it has that
    /// of the [`config`](Builder::config) source, or else is TOML.
    pub fn apply(
        &self,
        text: impl AsRef<[u8]>,
        format: impl Into<Option<Format>>,
    ) -> Result<Change, Error> {
        let hub = self.open_hub()?;
        let format = format.into().or_else(|| hub.plan.source.as_ref()?.known_format());
        let document = Document::parse(text.as_ref(), format.unwrap_or(Format::Toml), "apply()");
        let applied = document.and_then(|document| hub.apply(Arc::new(document), None));
        Ok(applied.inspect_err(|error| hub.report_refusal(error))?)
    }

    /// The dashboard's address, such as `http://127.0.0.1:9100`, while it is listening.
    pub fn url(&self) -> Option<String> {
        self.open_hub().ok()?.address.get().map(|address| format!("http://{address}"))
    }

    /// The metrics now, for another exporter's collector.
    pub fn metrics(&self) -> Vec<Family> {
        self.own_hub().map(metrics::collect).unwrap_or_default()
    }

    /// The metrics now, in Prometheus's text format.
    pub fn prometheus(&self) -> String {
        metrics::encode(&self.metrics())
    }

    /// Each pool's settings, statistics, running tasks, alarms and advice, and recent events.
    pub fn json(&self) -> String {
        self.own_hub().map_or_else(|| "{}".into(), |hub| status::report(hub, false).to_string())
    }

    /// The alarms that are not yet resolved, silenced ones included.
    pub fn alarms(&self) -> Vec<Alarm> {
        let pools = self.own_hub().map(Hub::pools).unwrap_or_default();
        pools.iter().flat_map(|pool| pool.alarms()).collect()
    }

    /// A diagnosis for each pool whose recent samples show a sizing problem. It changes nothing.
    pub fn advice(&self) -> Vec<Advice> {
        let pools = self.own_hub().map(Hub::pools).unwrap_or_default();
        pools.iter().filter_map(|pool| pool.advice(self.hub.host)).collect()
    }

    /// Whether it belongs to the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.hub.is_inherited()
    }

    /// Whether it has been closed.
    pub fn is_closed(&self) -> bool {
        self.hub.stop.is_raised()
    }

    /// A builder with all that this one was given but the pools, and with the last applied document.
    ///
    /// It is meant for a forked child. Starting it waits for no source, and a file that is bad just
    /// then is only reported. In a child it listens only on port 0 or on a range of ports, since a
    /// single port is the parent's.
    pub fn successor(&self) -> Builder {
        let inheritance =
            Inheritance { applied: self.hub.applied.get(), forked: self.is_inherited() };
        Builder {
            pools: Vec::new(),
            plan: self.hub.plan.clone(),
            callbacks: self.hub.courier.callbacks.clone(),
            inheritance: Some(inheritance),
        }
    }

    /// Stops listening, following and sampling, and joins the threads. Pools keep their settings.
    ///
    /// Requests in flight are cut off. Events that are already raised have two seconds to reach
    /// their callbacks, and after that none is called again. Returns false if a callback has yet to
    /// return, as when it is the caller; closing again then waits for it again.
    pub fn close(&self) -> bool {
        let Some(hub) = self.own_hub() else { return true };
        hub.stop.raise();
        hub.posters.iter().for_each(Poster::close);
        // Held throughout, so that a second caller also returns only when they have ended.
        let mut staff = lock(&self.threads.staff);
        staff.drain(..).for_each(join);
        drop(staff);

        hub.courier.finish();
        let is_running = lock(&self.threads.courier).is_some();
        if is_running && (hub.courier.is_this_thread() || !self.threads.courier_left.wait(GRACE)) {
            hub.courier.dismiss();
            return false;
        }
        lock(&self.threads.courier).take().into_iter().for_each(join);
        true
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Another thread may have been changing any of it when the process forked.
            return mem::forget(self.hub.clone());
        }
        if !self.is_closed() || self.threads.courier_left.is_raised() {
            self.close();
        }
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.threads) };
    }
}

impl std::fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Supervisor").field("pools", &self.pools()).finish_non_exhaustive()
    }
}
