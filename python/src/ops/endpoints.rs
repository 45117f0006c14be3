//! Where documents come from, and where alarms go. No error or `repr` shows a credential.

use std::path::PathBuf;

use corepool_ops::Format;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};

use crate::errors::config_error;
use crate::settings::length;

pub fn parse_format(name: Option<&str>) -> PyResult<Option<Format>> {
    name.map(str::parse).transpose().map_err(config_error)
}

fn pairs(headers: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<(String, String)>> {
    let Some(headers) = headers else { return Ok(Vec::new()) };
    let pairs = || headers.cast::<PyMapping>()?.items()?.extract();
    pairs().map_err(|_: PyErr| PyValueError::new_err("invalid headers: they must map str to str"))
}

/// A configuration document to follow, for when its location alone does not say enough.
///
/// location: a path, an `http(s)://` URL to poll, or `etcd(s)://host:port/key` to watch.
/// format: "toml", "yaml" or "json". By default it goes by the extension.
/// interval: how often a URL is polled; every 5 seconds by default.
/// pointer: the JSON pointer, such as "/data", of the document within a URL's reply.
/// headers: sent with each request.
/// ca_file: a PEM file of certificates to trust, in place of the system's.
/// client_certificate: the PEM files of a certificate and of its key.
#[pyclass(frozen, module = "corepool")]
pub struct Source(pub corepool_ops::Source);

#[pymethods]
impl Source {
    #[new]
    #[pyo3(signature = (
        location, *, format=None, interval=None, pointer=None, headers=None, ca_file=None,
        client_certificate=None
    ))]
    fn new(
        location: &Bound<'_, PyAny>,
        format: Option<&str>,
        interval: Option<&Bound<'_, PyAny>>,
        pointer: Option<String>,
        headers: Option<&Bound<'_, PyAny>>,
        ca_file: Option<PathBuf>,
        client_certificate: Option<(PathBuf, PathBuf)>,
    ) -> PyResult<Self> {
        // A `str` that is not Unicode can still name a file.
        let mut source = match location.cast::<PyString>().map(|text| text.to_str()) {
            Ok(Ok(text)) => corepool_ops::Source::new(text),
            _ => location.extract::<PathBuf>()?.into(),
        };
        if let Some(format) = parse_format(format)? {
            source = source.format(format);
        }
        if let Some(interval) = interval {
            source = source.interval(length("interval", interval)?);
        }
        if let Some(pointer) = pointer {
            source = source.pointer(pointer);
        }
        if let Some(path) = ca_file {
            source = source.ca_file(path);
        }
        if let Some((certificate, key)) = client_certificate {
            source = source.client_certificate(certificate, key);
        }
        let headers = pairs(headers)?.into_iter();
        Ok(Self(headers.fold(source, |source, (name, value)| source.header(name, value))))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// Where to post alarms, each as a JSON object of its fields.
///
/// template: "slack", "dingtalk", "wecom", "lark", or JSON text in whose strings `{{message}}` and
///     the like stand for the alarm's fields.
/// headers: sent with each request.
#[pyclass(frozen, module = "corepool")]
pub struct Webhook(pub corepool_ops::Webhook);

#[pymethods]
impl Webhook {
    #[new]
    #[pyo3(signature = (url, *, template=None, headers=None))]
    fn new(
        url: String,
        template: Option<String>,
        headers: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut webhook = corepool_ops::Webhook::new(url);
        if let Some(template) = template {
            webhook = webhook.template(template);
        }
        let headers = pairs(headers)?.into_iter();
        Ok(Self(headers.fold(webhook, |webhook, (name, value)| webhook.header(name, value))))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
