//! The Python objects that native code uses. They are all fetched on import, since nothing can be
//! imported while the interpreter exits.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

static GLUE: PyOnceLock<Glue> = PyOnceLock::new();

macro_rules! glue {
    ($($name:ident),* $(,)?) => {
        /// Each field but the first has a namesake in `corepool._glue`.
        #[cfg_attr(not(feature = "ops"), allow(dead_code))]
        pub struct Glue {
            pub future_class: Py<PyType>,
            $(pub $name: Py<PyAny>,)*
        }

        pub fn load(py: Python<'_>) -> PyResult<&'static Glue> {
            GLUE.get_or_try_init(py, || {
                let module = py.import("corepool._glue")?;
                Ok(Glue {
                    future_class: crate::allocation::make_class(&module)?.unbind(),
                    $($name: module.getattr(stringify!($name))?.unbind(),)*
                })
            })
        }
    };
}

glue!(
    breathe,
    broken_error,
    cancelled_error,
    carry_context,
    document_error,
    forget_visitor,
    invalid_state_error,
    log_callback_failure,
    method_type,
    new_lock,
    rejected_error,
    report,
    run_timeout_error,
    standard_executor,
    standard_globals,
    task,
    task_state,
    timedelta,
    timeout_error,
);

#[inline]
pub fn glue(py: Python<'_>) -> &'static Glue {
    GLUE.get(py).expect("it is loaded with the module")
}
