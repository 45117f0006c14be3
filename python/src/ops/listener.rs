//! Wiring a supervisor's callbacks to its `corepool._supervisor.Listener`.

use std::collections::HashMap;
use std::sync::Arc;

use corepool_ops::{Builder, Event, Level, TaskDetail};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

use crate::interpreter::attached;

/// The reference is weak, since the collector cannot see into a supervisor.
#[derive(Clone)]
struct Listener(Arc<Py<PyWeakrefReference>>);

impl Listener {
    /// Gives the default if the listener fails or is gone, or the interpreter is finalizing.
    fn ask<R: Default>(&self, question: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<R>) -> R {
        let answer = attached(|py| {
            let listener = self.0.bind(py).upgrade()?;
            question(&listener).map_err(|error| error.write_unraisable(py, Some(&listener))).ok()
        });
        answer.flatten().unwrap_or_default()
    }

    fn tell(&self, callback: &str, event: &Event) {
        let event = event.json();
        self.ask(|listener| listener.call_method1("tell", (callback, event)).map(drop));
    }

    fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Info => "info",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        self.ask(|listener| listener.call_method1("log", (level, message)).map(drop));
    }

    fn describe(&self, threads: &[u64]) -> HashMap<u64, TaskDetail> {
        let details: Vec<(u64, [Option<String>; 3])> =
            self.ask(|listener| listener.call_method1("describe", (threads,))?.extract());
        let detail = |[name, stack, worker]: [_; 3]| TaskDetail { name, stack, worker };
        details.into_iter().map(|(thread, texts)| (thread, detail(texts))).collect()
    }
}

pub fn wire(mut builder: Builder, listener: &Bound<'_, PyAny>) -> PyResult<Builder> {
    let has = |callback| listener.call_method1("has", (callback,))?.is_truthy();
    let weak = Listener(Arc::new(PyWeakrefReference::new(listener)?.unbind()));
    let [alarmed, informed, logger, describer] = [(); 4].map(|()| weak.clone());
    if has("on_alarm")? {
        builder = builder.on_alarm(move |it| alarmed.tell("on_alarm", &Event::Alarm(it.clone())));
    }
    if has("on_event")? {
        builder = builder.on_event(move |event| informed.tell("on_event", event));
    }
    Ok(builder
        .log(move |level, message| logger.log(level, message))
        .describe_tasks(move |threads| describer.describe(threads)))
}
