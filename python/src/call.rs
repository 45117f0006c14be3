//! A callable with its arguments: a task's body and captures.

use std::sync::Arc;

use corepool::Failure;
use corepool::host::Work;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, ffi};

use crate::errors::for_core;
use crate::glue::glue;
use crate::interpreter::breathe;
use crate::names::name;

const INLINE_ARGS: usize = 2;

pub struct Call {
    function: Py<PyAny>,
    arguments: Arguments,
    /// A `contextvars.Context` to call the function in, or a callable to call in its place.
    wrapper: Option<Py<PyAny>>,
}

enum Arguments {
    /// Spares most tasks a tuple, which the collector would have to count and visit.
    Few([Option<Py<PyAny>>; INLINE_ARGS]),
    Many(Py<PyTuple>, Option<Py<PyDict>>),
}

impl Call {
    #[inline]
    pub fn new(
        function: &Bound<'_, PyAny>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> Self {
        let kwargs = kwargs.filter(|kwargs| !kwargs.is_empty());
        let arguments = match args.as_slice() {
            few if few.len() <= INLINE_ARGS && kwargs.is_none() => {
                Arguments::Few(std::array::from_fn(|at| {
                    few.get(at).map(|arg| arg.clone().unbind())
                }))
            }
            _ => Arguments::Many(args.clone().unbind(), kwargs.map(|all| all.clone().unbind())),
        };
        Self { function: function.clone().unbind(), arguments, wrapper: None }
    }

    /// Takes along what the task is to keep of the submitting thread: its context variables if
    /// asked, and whatever a tracer that has patched the standard executor would have added.
    #[inline]
    pub fn carry_context(&mut self, py: Python<'_>, copy_context: bool) -> PyResult<()> {
        if is_standard_submit_patched(py)? {
            let (function, args, kwargs) = self.parts(py)?;
            self.wrapper =
                Some(glue(py).carry_context.call1(py, (function, args, kwargs, copy_context))?);
        } else if copy_context {
            // SAFETY: the thread is attached, and the call gives a new reference or null.
            let context = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyContext_CopyCurrent()) };
            self.wrapper = Some(context?.unbind());
        }
        Ok(())
    }

    #[inline]
    pub fn run<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Some(wrapper) = &self.wrapper else { return self.run_bare(py) };
        // SAFETY: the thread is attached and `wrapper` is live. A context that was entered is left.
        unsafe {
            if ffi::PyContext_CheckExact(wrapper.as_ptr()) == 0 {
                return breathe(py).and_then(|()| wrapper.bind(py).call0());
            }
            if ffi::PyContext_Enter(wrapper.as_ptr()) != 0 {
                return Err(PyErr::fetch(py));
            }
            let result = self.run_bare(py);
            if ffi::PyContext_Exit(wrapper.as_ptr()) != 0 {
                return Err(PyErr::fetch(py));
            }
            result
        }
    }

    #[inline]
    fn run_bare<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let function = self.function.bind(py);
        // A worker keeps the GIL from task to task, and a C callable would never hand it over.
        if !is_python_function(function) {
            breathe(py)?;
        }
        match &self.arguments {
            Arguments::Few([None, _]) => function.call0(),
            Arguments::Few([Some(only), None]) => function.call1((only,)),
            Arguments::Few([Some(first), Some(second)]) => function.call1((first, second)),
            Arguments::Many(args, kwargs) => {
                function.call(args.bind(py), kwargs.as_ref().map(|kwargs| kwargs.bind(py)))
            }
        }
    }

    /// The function, its arguments and its keywords, as they were submitted.
    pub fn parts<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let (args, kwargs) = match &self.arguments {
            Arguments::Few(few) => {
                (PyTuple::new(py, few.iter().flatten().collect::<Vec<_>>())?, None)
            }
            Arguments::Many(args, kwargs) => (args.bind(py).clone(), kwargs.as_ref()),
        };
        let kwargs = kwargs.map_or_else(|| Ok(PyDict::new(py)), |kwargs| kwargs.bind(py).copy())?;
        Ok((self.function.bind(py).clone(), args, kwargs))
    }

    /// A `corepool.Task`, or with a `kind` a `corepool.UnstartedTask`.
    pub fn describe(
        &self,
        py: Python<'_>,
        name: Option<&str>,
        tag: usize,
        kind: Option<&str>,
    ) -> PyResult<Py<PyAny>> {
        let (function, args, kwargs) = self.parts(py)?;
        glue(py).task.call1(py, (function, args, kwargs, name, tag, kind))
    }

    /// The qualified name of the function, or else of its class.
    pub fn function_name(&self, py: Python<'_>) -> Option<Arc<str>> {
        let function = self.function.bind(py);
        // Any other object may compute its attributes, and a task's end is no place for that.
        let name = if is_python_function(function)
            || function.is_instance_of::<PyCFunction>()
            || function.get_type().is(&glue(py).method_type)
        {
            function.getattr(name!(py, "__qualname__")).ok()?.cast_into().ok()?
        } else {
            function.get_type().qualname().ok()?
        };
        Some(name.to_str().ok()?.into())
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        visit.call(&self.wrapper)?;
        match &self.arguments {
            Arguments::Few(few) => few.iter().try_for_each(|arg| visit.call(arg)),
            Arguments::Many(args, kwargs) => visit.call(args).and_then(|()| visit.call(kwargs)),
        }
    }
}

/// So that the core can hand it back.
impl Work for Call {
    type Output = ();

    fn run(&mut self) -> Result<(), Failure> {
        for_core(|py| Call::run(self, py).map(drop))
    }
}

#[inline]
fn is_python_function(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is live.
    unsafe { ffi::PyFunction_Check(object.as_ptr()) != 0 }
}

/// Wrappers copy names and even forward attributes, but only the original has its module's globals.
#[inline]
fn is_standard_submit_patched(py: Python<'_>) -> PyResult<bool> {
    let glue = glue(py);
    let submit = glue.standard_executor.bind(py).getattr(name!(py, "submit"))?;
    // SAFETY: it is a live function, and the borrowed result is only compared.
    let globals = || unsafe { ffi::PyFunction_GetGlobals(submit.as_ptr()) };
    Ok(!is_python_function(&submit) || globals() != glue.standard_globals.as_ptr())
}
