//! A pool's lifecycle and settings, and its rebirth in a forked child.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use corepool::{Builder, HandedBack, Settings, TaskKind, ThreadPool, WaitError, host};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use crate::call::Call;
use crate::crew::Link;
use crate::errors::{config_error, in_time, rejected, wait_error};
use crate::finalization::cover_thread;
use crate::guarded::Guarded;
use crate::interpreter::{is_exiting, raise_deferred};
use crate::settings::{self, time_limit};
use crate::snapshots;

#[derive(Clone, Copy)]
enum Preset {
    Plain,
    Fixed(usize),
    Scheduled(usize),
    Single,
    Cached,
}

/// All that it takes to build a core.
struct Recipe {
    preset: Preset,
    name: String,
    /// The constructor's settings, with every later change laid over them.
    settings: Guarded<Settings>,
    link: Arc<Link>,
}

impl Recipe {
    fn build(&self, py: Python<'_>) -> PyResult<Generation> {
        let builder = match self.preset {
            Preset::Plain => Builder::default(),
            Preset::Fixed(workers) => Builder::fixed(workers),
            Preset::Scheduled(workers) => Builder::scheduled(workers),
            Preset::Single => Builder::single(),
            Preset::Cached => Builder::cached(),
        };
        let builder = builder.name(&self.name).settings(self.settings.with(py, |all| all.clone()));
        let core = self.link.wire(py, builder)?.build().map_err(config_error)?;
        Ok(Generation { core, childs: OnceBox::new() })
    }
}

/// One process's core. Those of its ancestors stay, since a thread that forked may be inside one.
struct Generation {
    core: ThreadPool,
    childs: OnceBox<Generation>,
}

/// A core, with what is needed to replace it after a fork.
#[pyclass(frozen, subclass, module = "corepool._native")]
pub struct Pool {
    first: Generation,
    recipe: Recipe,
    /// A user has shut it down, or dropped it.
    is_closed: AtomicBool,
    pub on_error: Option<Py<PyAny>>,
}

impl Pool {
    #[inline]
    fn newest(&self) -> &Generation {
        let mut generation = &self.first;
        while let Some(childs) = generation.childs.get() {
            generation = childs;
        }
        generation
    }

    /// This process's core. A pool that was shut down gets no new one after a fork: the inherited
    /// one refuses tasks and reads as terminated.
    #[inline]
    pub fn core(&self, py: Python<'_>) -> PyResult<&ThreadPool> {
        cover_thread();
        let newest = self.newest();
        if !newest.core.is_inherited() || self.is_closed() || is_exiting() {
            return Ok(&newest.core);
        }
        Ok(&newest.childs.get_or_try_init(|| self.recipe.build(py).map(Box::new))?.core)
    }

    #[inline]
    pub fn link(&self) -> &Link {
        &self.recipe.link
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    fn closing(&self, py: Python<'_>) -> PyResult<&ThreadPool> {
        self.core(py).inspect(|_| self.is_closed.store(true, Ordering::Release))
    }
}

fn describe_all(py: Python<'_>, tasks: HandedBack) -> PyResult<Vec<Py<PyAny>>> {
    let describe = |task: corepool::Unstarted| {
        let kind = match task.kind() {
            TaskKind::Immediate => "immediate",
            TaskKind::Delayed => "delayed",
            TaskKind::Periodic => "periodic",
        };
        let call = task.work::<Call>().expect("a Python pool has no other kind of task");
        call.describe(py, task.name(), task.tag(), Some(kind))
    };
    tasks.into_iter().map(describe).collect()
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        crew: &Bound<'_, PyAny>,
        name: String,
        settings: &Bound<'_, PyDict>,
        preset: Option<&str>,
        workers: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let py = crew.py();
        let preset = match preset {
            Some("fixed") => Preset::Fixed(settings::count("workers", workers)?),
            Some("scheduled") => Preset::Scheduled(settings::count("workers", workers)?),
            Some("single") => Preset::Single,
            Some("cached") => Preset::Cached,
            _ => Preset::Plain,
        };
        let link = Link::new(crew.clone().unbind());
        let settings = Guarded::new(settings::settings(settings, link.rejection_callback())?);
        let recipe = Recipe { preset, name, settings, link };
        let on_error = crew.getattr("on_error")?.extract()?;
        Ok(Self { first: recipe.build(py)?, recipe, is_closed: false.into(), on_error })
    }

    fn name(&self) -> &str {
        &self.recipe.name
    }

    fn config<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        snapshots::config_fields(py, &self.core(py)?.config())
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        snapshots::stats_fields(py, &self.core(py)?.stats())
    }

    fn state(&self, py: Python<'_>) -> PyResult<&'static str> {
        Ok(self.core(py)?.state().name())
    }

    /// The name, the thread's ident and the age of each task that a worker is running.
    fn running_tasks(&self, py: Python<'_>) -> PyResult<Vec<(Option<String>, u64, f64)>> {
        let tasks = self.core(py)?.running_tasks().into_iter();
        Ok(tasks
            .map(|t| (t.name.as_deref().map(Into::into), t.thread, t.age.as_secs_f64()))
            .collect())
    }

    fn is_broken(&self) -> bool {
        self.link().is_broken()
    }

    fn reconfigure(&self, changes: &Bound<'_, PyDict>) -> PyResult<()> {
        let py = changes.py();
        let changes = settings::settings(changes, self.recipe.link.rejection_callback())?;
        self.core(py)?.reconfigure(changes.clone()).map_err(config_error)?;
        self.recipe.settings.with(py, |all| *all = changes.or(all));
        Ok(())
    }

    /// Starts one missing core worker, or all of them, and says how many.
    fn prestart(&self, py: Python<'_>, all: bool) -> PyResult<usize> {
        let core = self.core(py)?;
        let started = match all {
            _ if core.is_inherited() => Ok(0),
            true => core.prestart_all_core_workers(),
            false => core.prestart_core_worker().map(usize::from),
        };
        raise_deferred(py)?;
        started.map_err(|error| rejected(py, corepool::Refusal::NoWorker(error), "no_worker"))
    }

    fn pause(&self, py: Python<'_>) -> PyResult<()> {
        self.core(py).map(ThreadPool::pause)
    }

    fn resume(&self, py: Python<'_>) -> PyResult<()> {
        self.core(py).map(ThreadPool::resume)
    }

    fn cancel_waiting(&self, py: Python<'_>) -> PyResult<usize> {
        self.core(py).map(ThreadPool::cancel_waiting)
    }

    fn wait_idle(&self, py: Python<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        in_time(py, self.core(py)?.wait_idle(time_limit(timeout)?))
    }

    fn shutdown(&self, py: Python<'_>) -> PyResult<()> {
        self.closing(py).map(ThreadPool::shutdown)
    }

    fn shutdown_now(&self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        describe_all(py, self.closing(py)?.shutdown_now())
    }

    fn await_termination(
        &self,
        py: Python<'_>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        in_time(py, self.core(py)?.await_termination(time_limit(timeout)?))
    }

    fn close(
        &self,
        py: Python<'_>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<(bool, Vec<Py<PyAny>>)> {
        let timeout = time_limit(timeout)?;
        match self.closing(py)?.close(timeout) {
            Ok(closed) => {
                raise_deferred(py)?;
                Ok((closed.terminated, describe_all(py, closed.unstarted)?))
            }
            Err(WaitError::Forked) => Ok((true, Vec::new())),
            Err(error) => Err(wait_error(py, error)),
        }
    }

    /// Shuts down without waiting, and drops the timers that are not yet due.
    fn abandon(&self) {
        cover_thread();
        host::abandon(&self.newest().core);
    }

    /// What `__del__` must do.
    fn finalize(&self, py: Python<'_>) {
        self.is_closed.store(true, Ordering::Release);
        self.abandon();
        self.link().orphan(py, self.newest().core.is_inherited());
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.on_error)?;
        self.link().traverse(visit)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // The last handle joins the core's own threads, which finalization may have parked for good.
        if is_exiting() {
            std::mem::forget(self.newest().core.clone());
        }
    }
}
