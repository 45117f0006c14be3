//! Every way of submitting a task.

use corepool::host::{self, HostTask};
use corepool::{MissedRuns, OnFailure, Policy, Refusal, Repeat, Schedule, TaskOptions};
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::allocation::{self, Reader};
use crate::call::Call;
use crate::errors::{for_core, invoke_error, refusal_error};
use crate::finalization::cover_thread;
use crate::future::{NativeFuture, Slot};
use crate::guarded::Guarded;
use crate::interpreter::{breathe, raise_deferred};
use crate::pool::Pool;
use crate::settings::{self, time_limit};
use crate::task::TaskRef;

type Future<'py> = Bound<'py, NativeFuture>;

/// How many tasks a native loop submits between chances for other threads and for signals.
const BREATH: usize = 64;

const MISSED_RUNS: [(&str, MissedRuns); 3] =
    [("catch_up", MissedRuns::CatchUp), ("skip", MissedRuns::Skip), ("rebase", MissedRuns::Rebase)];

const ON_FAILURE: [(&str, OnFailure); 2] =
    [("stop", OnFailure::Stop), ("keep_going", OnFailure::KeepGoing)];

/// A pool, and the settings of the tasks that go to it this way.
#[pyclass(frozen, module = "corepool._native")]
pub struct Route {
    #[pyo3(get)]
    pool: Py<Pool>,
    options: TaskOptions,
    copy_context: bool,
    missed_runs: MissedRuns,
    on_failure: OnFailure,
}

impl Route {
    #[inline]
    fn port<'a>(&'a self, py: Python<'_>, options: &'a TaskOptions) -> PyResult<host::Port<'a>> {
        self.pool.get().link().check_unbroken(py)?;
        Ok(host::Port::new(self.pool.get().core(py)?, options))
    }

    #[inline]
    fn future<'py>(
        &self,
        py: Python<'py>,
        mut call: Call,
        reader: Reader,
    ) -> PyResult<Future<'py>> {
        call.carry_context(py, self.copy_context)?;
        let on_error = self.pool.get().on_error.as_ref().map(|handler| handler.clone_ref(py));
        let slot = Slot { call: Some(call), on_error, reader, ..Slot::default() };
        allocation::create(py, self.port(py, &self.options)?.new_claim(), slot)
    }

    /// Gives the core a future, by way of `send`. A fork may have come since the future was made.
    #[inline]
    fn send(
        &self,
        future: &Future<'_>,
        options: &TaskOptions,
        send: impl FnOnce(host::Port<'_>, TaskRef) -> Result<(), Refusal>,
    ) -> PyResult<Result<(), Refusal>> {
        let (port, task) = (self.port(future.py(), options)?, TaskRef::new(future));
        let sent =
            if task.claim().is_inherited() { Err(Refusal::Forked) } else { send(port, task) };
        raise_deferred(future.py()).map(|()| sent)
    }

    #[inline]
    fn submit<'py>(&self, py: Python<'py>, call: Call, reader: Reader) -> PyResult<Future<'py>> {
        let future = self.future(py, call, reader)?;
        let sent = self.send(&future, &self.options, |port, task| port.submit_task(task))?;
        sent.map(|()| future).map_err(|refusal| self.refused(py, refusal))
    }

    #[cold]
    fn refused(&self, py: Python<'_>, refusal: Refusal) -> PyErr {
        refusal_error(py, refusal, self.pool.get().is_closed())
    }

    fn futures<'py>(
        &self,
        functions: &Bound<'py, PyList>,
        reader: Reader,
    ) -> PyResult<(Vec<Future<'py>>, Vec<TaskRef>)> {
        let (py, no_args) = (functions.py(), PyTuple::empty(functions.py()));
        let pair = |function| {
            breathe(py)?;
            let future = self.future(py, Call::new(&function, &no_args, None), reader)?;
            Ok((future.clone(), TaskRef::new(&future)))
        };
        functions.iter().map(pair).collect()
    }

    fn without_blocking(&self) -> TaskOptions {
        let mut options = self.options.clone();
        options.non_blocking = true;
        options
    }
}

#[pymethods]
impl Route {
    #[new]
    fn new(pool: Py<Pool>) -> Self {
        let (options, copy_context, missed_runs, on_failure) = Default::default();
        Self { pool, options, copy_context, missed_runs, on_failure }
    }

    /// A route with these options laid over this one's. It empties the dict as it goes.
    fn amend(&self, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let take = |name| {
            let value = options.get_item(name)?;
            value.map(|value| options.del_item(name).map(|()| value)).transpose()
        };
        let mut route = Self {
            pool: self.pool.clone_ref(options.py()),
            options: self.options.clone(),
            ..*self
        };
        if let Some(value) = take("copy_context")? {
            route.copy_context = settings::flag("copy_context", &value)?;
        }
        if let Some(value) = take("missed_runs")? {
            route.missed_runs = settings::choice("missed_runs", &value, &MISSED_RUNS)?;
        }
        if let Some(value) = take("on_failure")? {
            route.on_failure = settings::choice("on_failure", &value, &ON_FAILURE)?;
        }
        route.options = settings::task_options(route.options, options)?;
        Ok(route)
    }

    /// Submits `function(*args)` for each tuple that `arguments` yields. The futures are for the
    /// package's own use, and are not instances of `corepool.Future`.
    fn submit_each<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        arguments: Bound<'py, PyIterator>,
    ) -> PyResult<Vec<Future<'py>>> {
        cover_thread();
        let py = function.py();
        let submit = |(count, args): (usize, PyResult<Bound<'py, PyAny>>)| {
            let future =
                self.submit(py, Call::new(function, args?.cast()?, None), Reader::Package)?;
            if count % BREATH == BREATH - 1 {
                breathe(py)?;
            }
            Ok(future)
        };
        arguments.enumerate().map(submit).collect()
    }

    /// Gives the futures of the tasks that were accepted, and why the next one was not.
    fn submit_all<'py>(
        &self,
        functions: &Bound<'py, PyList>,
        is_detached: bool,
    ) -> PyResult<(Vec<Future<'py>>, Option<PyErr>)> {
        let py = functions.py();
        let reader = if is_detached { Reader::Nobody } else { Reader::User };
        let (mut futures, tasks) = self.futures(functions, reader)?;
        let batch = self.port(py, &self.options)?.submit_all_tasks(tasks);
        raise_deferred(py)?;
        futures.truncate(batch.accepted.len());
        Ok((futures, batch.refused.map(|refused| self.refused(py, refused.reason))))
    }

    fn invoke_all<'py>(
        &self,
        functions: &Bound<'py, PyList>,
        timeout: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Future<'py>>> {
        let (py, timeout) = (functions.py(), time_limit(timeout)?);
        let (futures, tasks) = self.futures(functions, Reader::User)?;
        let invoked = self.port(py, &self.options)?.invoke_all_tasks(&tasks, timeout);
        invoked.map_err(|error| invoke_error(py, error, self.pool.get().is_closed()))?;
        Ok(futures)
    }

    /// Gives all the futures, and the index of the first to succeed.
    fn invoke_any<'py>(
        &self,
        functions: &Bound<'py, PyList>,
        timeout: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Vec<Future<'py>>, Option<usize>)> {
        let (py, timeout) = (functions.py(), time_limit(timeout)?);
        let (futures, tasks) = self.futures(functions, Reader::User)?;
        let winner = self.port(py, &self.options)?.invoke_any_tasks(&tasks, timeout);
        Ok((futures, winner.map_err(|error| invoke_error(py, error, self.pool.get().is_closed()))?))
    }

    /// Makes a future, for `schedule` or `offer` to submit.
    fn prepare<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> PyResult<Future<'py>> {
        self.future(function.py(), Call::new(function, args, Some(kwargs)), Reader::User)
    }

    /// `repeat` has the period, and whether that is a rate and not a delay between runs.
    fn schedule<'py>(
        &self,
        future: Future<'py>,
        delay: &Bound<'py, PyAny>,
        repeat: Option<(Bound<'py, PyAny>, bool)>,
    ) -> PyResult<Future<'py>> {
        let schedule = match repeat {
            None => Schedule::After(settings::delay("delay", delay)?),
            Some((period, is_rate)) => {
                let first = settings::delay("initial_delay", delay)?;
                let repeat = match is_rate {
                    true => Repeat::fixed_rate(first, settings::length("period", &period)?),
                    false => Repeat::fixed_delay(first, settings::length("delay", &period)?),
                };
                Schedule::Repeat(repeat.missed_runs(self.missed_runs).on_failure(self.on_failure))
            }
        };
        let sent =
            self.send(&future, &self.options, |port, task| port.schedule_task(schedule, task))?;
        sent.map(|()| future).map_err(|refusal| self.refused(delay.py(), refusal))
    }

    /// Submits without blocking or running the task, and says whether that could be done. A last
    /// try is refused instead.
    fn offer(&self, future: &Future<'_>, is_last_try: bool) -> PyResult<bool> {
        let mut options = self.without_blocking();
        if is_last_try {
            options.rejection = Some(Policy::Abort);
        }
        match self.send(future, &options, |port, task| port.submit_task(task))? {
            Ok(()) => Ok(true),
            Err(Refusal::WouldBlock) => Ok(false),
            Err(refusal) => Err(self.refused(future.py(), refusal)),
        }
    }

    /// Calls `callback` once, on any thread, when another `offer` is worth making.
    fn on_room(&self, py: Python<'_>, callback: Py<PyAny>) -> PyResult<()> {
        let call = move |py: Python<'_>| {
            let callback = callback.into_bound(py);
            callback.call0().map(drop).or_else(|error| {
                error.write_unraisable(py, Some(&callback));
                Ok(())
            })
        };
        host::Port::new(self.pool.get().core(py)?, &self.options).on_room(|| drop(for_core(call)));
        Ok(())
    }

    /// The task's own policy, if it has one: whether it may wait for room, and for how long.
    fn own_patience(&self) -> Option<(bool, Option<f64>)> {
        self.options.rejection.map(|policy| match policy {
            Policy::Block(limit) => (true, limit.map(|limit| limit.as_secs_f64())),
            other => (other == Policy::CallerRuns, None),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.pool)
    }
}

/// The native base of `Submitter`. It has only the two calls that must cost no Python frame, so
/// that subclasses of the executor find few names taken.
#[pyclass(frozen, subclass, module = "corepool._native")]
pub struct Port(Guarded<Option<Py<Route>>>);

#[pymethods]
impl Port {
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    #[allow(unused_variables, reason = "they are for `__init__`")]
    fn new(args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self(Guarded::new(None))
    }

    /// Runs `fn(*args, **kwargs)` on the pool, and returns its `Future`.
    ///
    /// Raises `RejectedError` if the task is refused, and it will then not run.
    #[pyo3(signature = (r#fn, /, *args, **kwargs))]
    fn submit<'py>(
        &self,
        r#fn: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Future<'py>> {
        let py = r#fn.py();
        self.route(py)?.get().submit(py, Call::new(r#fn, args, kwargs), Reader::User)
    }

    /// As `submit`, with no future. An exception goes to the pool's error handler.
    #[pyo3(signature = (r#fn, /, *args, **kwargs))]
    fn execute(
        &self,
        r#fn: &Bound<'_, PyAny>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        let py = r#fn.py();
        self.route(py)?.get().submit(py, Call::new(r#fn, args, kwargs), Reader::Nobody).map(drop)
    }

    #[getter(_corepool_route)]
    #[inline]
    fn route<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Route>> {
        cover_thread();
        let route = self.0.with(py, |route| route.as_ref().map(|route| route.bind(py).clone()));
        route.ok_or_else(|| {
            PyAttributeError::new_err("ThreadPoolExecutor.__init__() was not called")
        })
    }

    #[setter(_corepool_route)]
    fn set_route(&self, py: Python<'_>, route: Py<Route>) {
        drop(self.0.with(py, |current| current.replace(route)));
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.traverse(|route| visit.call(route))
    }
}
