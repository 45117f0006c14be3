//! One process's supervisor. Events cross to Python as their JSON.

use std::sync::Arc;

use corepool_ops::{Builder, Error, Event, Family, FamilyKind, SeriesValue};
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;

use super::endpoints::{Source, Webhook, parse_format};
use super::listener;
use super::waiting::{briefly, interruptibly, within};
use crate::errors::{config_error, make};
use crate::glue::glue;
use crate::interpreter::{attached, is_exiting};
use crate::pool::Pool;
use crate::settings::{length, time_limit};

fn exception(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Document(it) => {
            make(py, &glue(py).document_error, (message, it.origin, it.line, it.key, it.cause))
        }
        Error::Invalid(error) => config_error(error),
        Error::Io { cause, .. } => match cause.raw_os_error() {
            Some(errno) => PyOSError::new_err((errno, message)),
            None => PyOSError::new_err(message),
        },
        _ => PyRuntimeError::new_err(message),
    }
}

/// The pool, the diagnosis, the summary, the evidence, the suggestion, and all that as a paragraph.
type Advice = (String, &'static str, String, String, Vec<(&'static str, String)>, String);

/// The labels, the value or a histogram's sum, and a histogram's buckets.
type Series = (Vec<(&'static str, String)>, f64, Vec<(f64, u64)>);

/// The name, the help, the type and the series.
type Metric = (&'static str, &'static str, &'static str, Vec<Series>);

fn metric(family: Family) -> Metric {
    let kind = match family.kind {
        FamilyKind::Counter => "counter",
        FamilyKind::Gauge => "gauge",
        FamilyKind::Histogram => "histogram",
    };
    let series = family.series.into_iter().map(|series| match series.value {
        SeriesValue::Number(value) => (series.labels, value, Vec::new()),
        SeriesValue::Histogram { buckets, sum } => (series.labels, sum, buckets),
    });
    (family.name, family.help, kind, series.collect())
}

#[pyclass(frozen, module = "corepool._native")]
pub struct Supervisor(Arc<corepool_ops::Supervisor>);

impl Supervisor {
    fn start(py: Python<'_>, builder: Builder) -> PyResult<Self> {
        // If Ctrl-C ends the wait, whoever drops the result closes it.
        let start = move || builder.start().map(|started| Self(Arc::new(started)));
        interruptibly(py, start)?.map_err(|error| exception(py, error))
    }
}

#[pymethods]
impl Supervisor {
    #[new]
    fn new(
        listener: &Bound<'_, PyAny>,
        pools: Vec<Bound<'_, Pool>>,
        config: Option<&Source>,
        listen: Option<String>,
        webhooks: Vec<Bound<'_, Webhook>>,
        sample_interval: &Bound<'_, PyAny>,
        has_gil: bool,
    ) -> PyResult<Self> {
        let py = listener.py();
        let mut builder = listener::wire(Builder::default(), listener)?
            .sample_interval(length("sample_interval", sample_interval)?)
            .has_gil(has_gil);
        for pool in pools {
            builder = builder.pool(pool.get().core(py)?);
        }
        for webhook in webhooks {
            builder = builder.webhook(webhook.get().0.clone());
        }
        if let Some(source) = config {
            builder = builder.config(source.0.clone());
        }
        if let Some(address) = listen {
            builder = builder.listen(address);
        }
        Self::start(py, builder)
    }

    /// Starts its equal in a forked child, over those of `pools` that have a core there.
    fn successor(&self, py: Python<'_>, pools: Vec<Bound<'_, Pool>>) -> PyResult<Self> {
        let mut builder = self.0.successor();
        for pool in pools {
            let core = pool.get().core(py)?;
            if !core.is_inherited() {
                builder = builder.pool(core);
            }
        }
        Self::start(py, builder)
    }

    fn add_pool(&self, py: Python<'_>, pool: &Pool) -> PyResult<()> {
        let core = pool.core(py)?;
        briefly(py, || self.0.add_pool(core))?.map_err(|error| exception(py, error))
    }

    fn remove_pool(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        briefly(py, || self.0.remove_pool(name))
    }

    fn pools(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        briefly(py, || self.0.pools())
    }

    fn apply(&self, py: Python<'_>, text: &[u8], format: Option<&str>) -> PyResult<String> {
        let format = parse_format(format)?;
        let change = briefly(py, || self.0.apply(text, format))?;
        Ok(Event::Change(change.map_err(|error| exception(py, error))?).json())
    }

    fn url(&self) -> Option<String> {
        self.0.url()
    }

    fn metrics(&self, py: Python<'_>) -> PyResult<Vec<Metric>> {
        briefly(py, || self.0.metrics().into_iter().map(metric).collect())
    }

    fn prometheus(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || self.0.prometheus())
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        let supervisor = self.0.clone();
        interruptibly(py, move || supervisor.json())
    }

    fn alarms(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        briefly(py, || self.0.alarms().into_iter().map(|it| Event::Alarm(it).json()).collect())
    }

    fn advice(&self, py: Python<'_>) -> PyResult<Vec<Advice>> {
        let fields = |it: corepool_ops::Advice| {
            let (suggested, message) = (it.suggested_text(), it.to_string());
            (it.pool, it.diagnosis.name(), it.summary, it.evidence, suggested, message)
        };
        briefly(py, || self.0.advice().into_iter().map(fields).collect())
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn close(&self, py: Python<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        let supervisor = self.0.clone();
        let close = move || supervisor.close();
        match time_limit(timeout)? {
            Some(limit) => Ok(within(py, limit, close)?.unwrap_or(false)),
            None => interruptibly(py, close),
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if is_exiting() {
            // Closing joins threads that finalization may have parked for good.
            std::mem::forget(self.0.clone());
        } else if !self.0.is_closed() {
            attached(|py| py.detach(|| self.0.close()));
        }
    }
}
