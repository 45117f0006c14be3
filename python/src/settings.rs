//! Python values as the core's settings.

use std::time::Duration;

use corepool::{Capacity, ConfigError, Growth, Key, Policy, Rejection, Settings, TaskOptions};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};

use crate::errors::config_error;
use crate::glue::glue;
use crate::names::name;

type Value<'py> = Bound<'py, PyAny>;

fn invalid(setting: &'static str, value: &Value<'_>, problem: impl Into<String>) -> PyErr {
    config_error(ConfigError::new(setting, format_args!("{value:?}"), problem))
}

pub fn typed<'py, T: FromPyObjectOwned<'py>>(
    setting: &'static str,
    value: &Value<'py>,
    expected: &str,
) -> PyResult<T> {
    value.extract().map_err(|_| invalid(setting, value, format!("it must be {expected}")))
}

pub fn count(setting: &'static str, value: &Value<'_>) -> PyResult<usize> {
    typed(setting, value, "a whole number, from 0 to 2**64 - 1")
}

pub fn flag(setting: &'static str, value: &Value<'_>) -> PyResult<bool> {
    typed(setting, value, "True or False")
}

pub fn choice<T: Copy>(
    setting: &'static str,
    value: &Value<'_>,
    choices: &[(&str, T)],
) -> PyResult<T> {
    let given = value.extract::<&str>().ok();
    let found = choices.iter().find(|(name, _)| Some(*name) == given);
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        invalid(setting, value, format!("it must be one of {}", names.join(", ")))
    })
}

fn signed_seconds(setting: &'static str, value: &Value<'_>) -> PyResult<f64> {
    let py = value.py();
    let seconds = match value.extract::<f64>() {
        Ok(seconds) => seconds,
        Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
            if value.lt(0)? {
                f64::NEG_INFINITY
            } else {
                f64::INFINITY
            }
        }
        Err(_) if value.is_instance(glue(py).timedelta.bind(py))? => {
            value.call_method0(name!(py, "total_seconds"))?.extract()?
        }
        Err(_) => f64::NAN,
    };
    if seconds.is_nan() {
        return Err(invalid(setting, value, "it must be a number of seconds or a timedelta"));
    }
    Ok(seconds)
}

/// Rounds up, so that nothing happens early, and saturates.
fn duration_of(seconds: f64) -> Duration {
    let nanos = (seconds * 1e9).ceil();
    if nanos < u64::MAX as f64 { Duration::from_nanos(nanos as u64) } else { Duration::MAX }
}

/// A duration, where a negative one counts as zero.
pub fn delay(setting: &'static str, value: &Value<'_>) -> PyResult<Duration> {
    signed_seconds(setting, value).map(duration_of)
}

/// A duration that may not be negative.
pub fn length(setting: &'static str, value: &Value<'_>) -> PyResult<Duration> {
    match signed_seconds(setting, value)? {
        ..0.0 => Err(invalid(setting, value, "it must not be negative")),
        seconds => Ok(duration_of(seconds)),
    }
}

fn optional<T>(
    value: &Value<'_>,
    parse: impl FnOnce(&Value<'_>) -> PyResult<T>,
) -> PyResult<Option<T>> {
    (!value.is_none()).then(|| parse(value)).transpose()
}

/// A duration that the core keeps. It checks the range, but could not show what was written.
fn kept_length(setting: &'static str, value: &Value<'_>) -> PyResult<Duration> {
    match length(setting, value)? {
        Duration::MAX => Err(invalid(setting, value, "it must be at most 292 years")),
        length => Ok(length),
    }
}

/// The `timeout` of a wait.
#[inline]
pub fn time_limit(timeout: Option<&Value<'_>>) -> PyResult<Option<Duration>> {
    timeout.map(|timeout| delay("timeout", timeout)).transpose()
}

/// A number of seconds or a `timedelta`, in seconds.
#[pyfunction]
pub fn seconds(timeout: &Bound<'_, PyAny>) -> PyResult<f64> {
    signed_seconds("timeout", timeout)
}

/// A policy's name, paired with the `block_timeout` that goes with it.
pub fn policy(pair: &Value<'_>) -> PyResult<Policy> {
    Ok(match choice("rejection", &pair.get_item(0)?, &Policy::NAMED)? {
        Policy::Block(_) => Policy::Block(block_timeout(pair)?),
        other => other,
    })
}

fn block_timeout(pair: &Value<'_>) -> PyResult<Option<Duration>> {
    optional(&pair.get_item(1)?, |limit| kept_length("block_timeout", limit))
}

/// Parses live settings. A policy that is callable stands for `callback`.
pub fn settings(given: &Bound<'_, PyDict>, callback: Rejection) -> PyResult<Settings> {
    given.iter().try_fold(Settings::new(), |all, (name, value)| {
        let value = &value;
        let limit = |setting| optional(value, |value| kept_length(setting, value));
        Ok(match name.extract::<&str>()? {
            "core_workers" => all.core_workers(count("core_workers", value)?),
            "max_workers" => all.max_workers(count("max_workers", value)?),
            "keep_alive" => all.keep_alive(kept_length("keep_alive", value)?),
            "allow_core_timeout" => all.allow_core_timeout(flag("allow_core_timeout", value)?),
            "queue_capacity" => {
                let tasks = optional(value, |value| count("queue_capacity", value))?;
                all.queue_capacity(tasks.map_or(Capacity::Unbounded, Capacity::Bounded))
            }
            "rejection" if value.get_item(0)?.is_callable() => {
                block_timeout(value)?;
                all.rejection(callback.clone())
            }
            "rejection" => all.rejection(policy(value)?),
            "growth" => all.growth(choice("growth", value, &Growth::NAMED)?),
            "queue_timeout" => all.queue_timeout(limit("queue_timeout")?),
            "run_timeout" => all.run_timeout(limit("run_timeout")?),
            "max_timers" => all.max_timers(count("max_timers", value)?),
            "run_delayed_after_shutdown" => {
                all.run_delayed_after_shutdown(flag("run_delayed_after_shutdown", value)?)
            }
            "continue_periodic_after_shutdown" => all
                .continue_periodic_after_shutdown(flag("continue_periodic_after_shutdown", value)?),
            other => return Err(PyTypeError::new_err(format!("unexpected setting {other:?}"))),
        })
    })
}

/// Lays per-task settings over `options`.
pub fn task_options(mut options: TaskOptions, given: &Bound<'_, PyDict>) -> PyResult<TaskOptions> {
    for (name, value) in given {
        let value = &value;
        let limit = |setting| optional(value, |value| kept_length(setting, value)).map(Some);
        match name.extract::<&str>()? {
            "name" => {
                options.name = typed::<Option<String>>("name", value, "a str")?.map(Into::into)
            }
            "tag" => options.tag = count("tag", value)?,
            "rejection" => options.rejection = Some(policy(value)?),
            "priority" => options.priority = typed("priority", value, "a whole number of 32 bits")?,
            "key" => options.key = optional(value, key)?,
            "queue_timeout" => options.queue_timeout = limit("queue_timeout")?,
            "run_timeout" => options.run_timeout = limit("run_timeout")?,
            other => return Err(PyTypeError::new_err(format!("unexpected option {other:?}"))),
        }
    }
    Ok(options)
}

/// Equal keys get equal bytes, and no others do: a hash would let strangers block each other.
fn key(value: &Value<'_>) -> PyResult<Key> {
    if let Ok(number) = value.extract::<u64>() {
        return Ok(number.into());
    }
    let mut bytes = Vec::new();
    let parts = value.cast::<PyTuple>().map(|tuple| tuple.as_slice());
    bytes.push(u8::from(parts.is_ok()));
    for part in parts.unwrap_or(std::slice::from_ref(value)) {
        let (kind, content) = if let Ok(text) = part.cast::<PyString>() {
            (b's', text.call_method1("encode", ("utf-8", "surrogatepass"))?.extract()?)
        } else if let Ok(raw) = part.cast::<PyBytes>() {
            (b'b', raw.as_bytes().to_vec())
        } else if part.is_instance_of::<PyInt>() {
            (b'i', part.call_method0("__index__")?.to_string().into_bytes())
        } else {
            return Err(invalid(
                "key",
                value,
                "it must be a str, bytes, an int or a tuple of those",
            ));
        };
        bytes.push(kind);
        bytes.extend(content.len().to_ne_bytes());
        bytes.extend(content);
    }
    Ok(bytes.as_slice().into())
}
