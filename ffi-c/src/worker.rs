//! The thread factory.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::sync::Arc;

use corepool::WorkerBody;

use crate::boundary::{c_string, free, required, status, value};
use crate::config::corepool_config;
use crate::hooks::Context;
use crate::status::corepool_status;
use crate::task;

/// A worker that is waiting for a thread.
pub struct corepool_worker {
    body: WorkerBody,
    name: CString,
}

/// Starts a thread that calls corepool_worker_run(worker), and returns 0; or returns a failure code,
/// such as pthread_create's, and leaves `worker` the library's. It runs on whichever thread needs
/// the worker. Termination waits for corepool_worker_run() to end its work; joining is up to you.
pub type corepool_thread_factory_fn =
    Option<extern "C" fn(context: *mut c_void, worker: *mut corepool_worker) -> c_int>;

pub(crate) fn factory(
    config: &corepool_config,
    context: &Arc<Context>,
) -> Option<impl Fn(WorkerBody) -> io::Result<()> + Send + Sync + use<>> {
    let (start, context) = (config.thread_factory?, context.clone());
    Some(move |body: WorkerBody| {
        let worker =
            Box::into_raw(Box::new(corepool_worker { name: c_string(&body.name()), body }));
        task::check(context.call(|context| start(context, worker))).map_err(|failure| {
            // SAFETY: a factory that fails leaves the worker with us.
            drop(unsafe { Box::from_raw(worker) });
            io::Error::other(failure)
        })
    })
}

/// The pool's `thread_name_prefix`, followed by the worker's number. It lasts until the worker is run
/// or freed.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_worker_name(worker: Option<&corepool_worker>) -> *const c_char {
    value(|| Ok(required("worker", worker)?.name.as_ptr()))
}

/// Counts the pool's attempts to start a worker, from 1.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_worker_number(worker: Option<&corepool_worker>) -> u64 {
    value(|| Ok(required("worker", worker)?.body.number()))
}

/// The pool's `stack_size`.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_worker_stack_size(worker: Option<&corepool_worker>) -> usize {
    value(|| Ok(required("worker", worker)?.body.stack_size()))
}

/// Works on this thread until the worker retires, and frees `worker`.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_worker_run(worker: Option<Box<corepool_worker>>) -> corepool_status {
    status(|| required("worker", worker).map(|worker| worker.body.run()))
}

/// Gives up on a worker for which the factory returned 0. That counts as failing to start its thread.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_worker_free(worker: Option<Box<corepool_worker>>) {
    free(worker);
}
