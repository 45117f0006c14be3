//! Wiring a core to its `corepool._crew.Crew`, which starts its threads and holds its hooks.
//!
//! Hooks often refer back to the pool, as in `self.pool = ThreadPoolExecutor(initializer=self.f)`.
//! So that such a cycle can be collected, the pool shows the collector the core's reference to the
//! crew as its own. When the pool is finalized it stops doing so. That revives the crew for the
//! workers that are still winding down, and termination then lets go of it.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use corepool::{Builder, Failure, Incident, IncidentKind, Rejection};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::errors::{exception_of, for_core, make, task_exception};
use crate::finalization::cover_thread;
use crate::glue::glue;
use crate::guarded::Guarded;
use crate::interpreter::{self, pass_on_exit};
use crate::names::name;
use crate::{settings, task};

pub struct Link {
    crew: Guarded<Option<Py<PyAny>>>,
    is_orphaned: AtomicBool,
    is_terminated: AtomicBool,
    is_broken: AtomicBool,
}

thread_local! {
    /// The error handler of the future that this thread is reporting on.
    static HANDLER: RefCell<Option<Py<PyAny>>> = const { RefCell::new(None) };
}

/// Makes `handler` get what `code` reports, even if the pool has let go of its crew.
pub fn with_handler(handler: Option<Py<PyAny>>, code: impl FnOnce()) {
    HANDLER.set(handler);
    code();
    drop(HANDLER.take());
}

impl Link {
    pub fn new(crew: Py<PyAny>) -> Arc<Self> {
        let (is_orphaned, is_terminated, is_broken) = Default::default();
        Arc::new(Self { crew: Guarded::new(Some(crew)), is_orphaned, is_terminated, is_broken })
    }

    pub fn crew<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.crew.with(py, |crew| crew.as_ref().map(|crew| crew.bind(py).clone()))
    }

    /// Whether an initializer has failed, after which no task may run.
    #[inline]
    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Acquire)
    }

    #[inline]
    pub fn check_unbroken(&self, py: Python<'_>) -> PyResult<()> {
        if self.is_broken() { Err(make(py, &glue(py).broken_error, ())) } else { Ok(()) }
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if self.is_orphaned() { Ok(()) } else { self.crew.traverse(|crew| visit.call(crew)) }
    }

    /// Called when the pool is finalized. An inherited core never gets to its terminated hook.
    pub fn orphan(&self, py: Python<'_>, is_inherited: bool) {
        self.is_orphaned.store(true, Ordering::SeqCst);
        self.is_terminated.fetch_or(is_inherited, Ordering::SeqCst);
        self.release_if_unused(py);
    }

    fn is_orphaned(&self) -> bool {
        self.is_orphaned.load(Ordering::SeqCst)
    }

    fn release_if_unused(&self, py: Python<'_>) {
        if self.is_orphaned() && self.is_terminated.load(Ordering::SeqCst) {
            drop(self.crew.with(py, Option::take));
        }
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        args: impl PyCallArgs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.crew(py).map_or(Ok(py.None().into_bound(py)), |crew| crew.call_method1(method, args))
    }

    /// Gives the builder the thread factory, the park wrapper and the hooks.
    pub fn wire(self: &Arc<Self>, py: Python<'_>, mut builder: Builder) -> PyResult<Builder> {
        let has = |hook| self.call(py, "has", (hook,))?.is_truthy();
        let (has_before, has_after) = (has("before_task")?, has("after_task")?);
        if has_before || has("initializer")? {
            let link = self.clone();
            builder = builder.before_task(move |info| {
                if !has_before && !link.is_broken() {
                    return Ok(());
                }
                for_core(|py| {
                    link.check_unbroken(py)?;
                    link.call(py, "before_task", (task::describe(py, info)?,)).map(drop)
                })
            });
        }
        if has_after {
            let link = self.clone();
            builder = builder.after_task(move |info, outcome, failure| {
                for_core(|py| {
                    let state = glue(py).task_state.call1(py, (outcome.name(),))?;
                    let exception = failure.map(|failure| exception_of(py, failure));
                    link.call(py, "after_task", (task::describe(py, info)?, state, exception))
                        .map(drop)
                })
            });
        }
        let [spawner, starter, stopper, terminator, reporter] = [(); 5].map(|()| self.clone());
        Ok(builder
            .block_signals(false)
            .park_wrapper(interpreter::park)
            .thread_factory(move |body| spawner.start_thread(body))
            .on_worker_start(move || starter.worker_started())
            .on_worker_stop(move || for_core(|py| stopper.call(py, "worker_stopped", ()).map(drop)))
            .on_terminated(move || terminator.terminated())
            .on_error(move |incident| for_core(|py| reporter.report(py, incident))))
    }

    /// The policy that asks the crew's `judge`.
    pub fn rejection_callback(self: &Arc<Self>) -> Rejection {
        let link = self.clone();
        Rejection::Callback(Arc::new(move |info, cause| {
            let reason = cause.name();
            for_core(|py| {
                settings::policy(&link.call(py, "judge", (task::describe(py, info)?, reason))?)
            })
        }))
    }

    fn start_thread(&self, body: corepool::WorkerBody) -> io::Result<()> {
        let number = body.number();
        let start = |py: Python<'_>| {
            let body = WorkerBody(Guarded::new(Some(body)));
            let started = self.call(py, "start_thread", (body, number));
            started.map(drop).inspect_err(|error| pass_on_exit(py, error))
        };
        for_core(start).map_err(io::Error::other)
    }

    fn worker_started(&self) -> Result<(), Failure> {
        for_core(|py| {
            if !self.call(py, "initialize_worker", ())?.is_truthy()? {
                self.is_broken.store(true, Ordering::Release);
            }
            self.call(py, "worker_started", ()).map(drop)
        })
    }

    fn terminated(&self) -> Result<(), Failure> {
        for_core(|py| {
            let called = self.call(py, "terminated", ()).map(drop);
            self.is_terminated.store(true, Ordering::SeqCst);
            self.release_if_unused(py);
            called
        })
    }

    fn report(&self, py: Python<'_>, incident: &Incident<'_>) -> PyResult<()> {
        let handler = match (HANDLER.take(), self.crew(py)) {
            (None, Some(crew)) => Some(crew.getattr(name!(py, "on_error"))?.unbind()),
            (handler, _) => handler,
        };
        let (kind, exception) = match &incident.kind {
            IncidentKind::Task(error) => ("task", Some(task_exception(py, error)?)),
            IncidentKind::Callback { failure, .. } => ("callback", Some(exception_of(py, failure))),
            IncidentKind::TimersDropped(_) => ("timers_dropped", None),
            _ => ("other", None),
        };
        let args = (handler, incident.pool, incident.task, kind, incident.to_string(), exception);
        glue(py).report.call1(py, args).map(drop)
    }
}

/// A worker's whole life, to be run by a new thread.
#[pyclass(frozen, module = "corepool._native")]
pub struct WorkerBody(Guarded<Option<corepool::WorkerBody>>);

#[pymethods]
impl WorkerBody {
    /// Works until the worker retires. The thread stays attached except while it waits.
    fn run(&self, py: Python<'_>) {
        cover_thread();
        if let Some(body) = self.0.with(py, Option::take) {
            body.run();
        }
    }
}
