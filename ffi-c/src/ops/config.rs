//! What a supervisor is to do, and its translation to a builder.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use corepool_ops::{Builder, Format, Source, Webhook};

use super::events::{self, corepool_alarm_fn, corepool_event_fn, corepool_log_fn};
use crate::boundary::{Versioned, array, required, status, text};
use crate::hooks::Context;
use crate::job::corepool_destroy_fn;
use crate::pool::with;
use crate::status::{Error, Result, corepool_status};
use crate::tsan;
use crate::values::{UNSET, duration, given};

/// An HTTP header. Its value is never logged or shown.
#[repr(C)]
pub struct corepool_header {
    pub name: *const c_char,
    pub value: *const c_char,
}

/// Where to post alarms. A slow or dead receiver never slows a pool.
#[repr(C)]
pub struct corepool_webhook {
    /// An HTTP or HTTPS URL. Only its host is ever logged or shown.
    pub url: *const c_char,
    /// "slack", "dingtalk", "wecom", "lark", or JSON in whose strings {{message}} and the like stand
    /// for the alarm's fields. NULL posts a JSON object of those fields.
    pub body_template: *const c_char,
    /// `header_count` headers to send too.
    pub headers: *const corepool_header,
    pub header_count: usize,
}

/// What a supervisor is to do. Start with corepool_supervisor_config_init(), then set the fields that
/// you care about. The struct only ever grows.
///
/// The corepool_supervisor_* and corepool_sizing_* functions are absent from a library that was built
/// with the CMake option COREPOOL_OPS off, or without the cargo feature `ops`. That library's CMake
/// targets and pkg-config file define COREPOOL_NO_OPS.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct corepool_supervisor_config {
    /// Set by corepool_supervisor_config_init().
    pub size: u64,
    /// Serves the dashboard, /metrics and /status.json at "[host:]port", by default on loopback.
    /// Port 0 is any free one. Of a range, such as "9100-9115", each process takes the first that is
    /// free. Default: nothing listens.
    pub listen: *const c_char,
    /// How often pools are sampled for alarms, charts and advice: 10 ms to 1 h. Default: 1 s.
    pub sample_interval: i64,
    /// The document to follow: a file's path, an "http(s)://" URL to poll, or a key to watch as
    /// "etcd(s)://[user:password@]host:port[,host:port...]/key". The fields down to `client_key`
    /// need one.
    pub source: *const c_char,
    /// "toml", "yaml" or "json". Default: by the source's extension.
    pub format: *const c_char,
    /// How often a URL is polled. Default: 5 s.
    pub poll_interval: i64,
    /// Takes the document from the string at this JSON pointer in a URL's reply, such as "/data".
    pub json_pointer: *const c_char,
    /// `header_count` headers to send with each request to the source.
    pub headers: *const corepool_header,
    pub header_count: usize,
    /// A PEM file of the certificates to trust for the source, in place of the system's.
    pub ca_file: *const c_char,
    /// PEM files of a certificate to show the source, and of its key. Give both or neither.
    pub client_certificate: *const c_char,
    pub client_key: *const c_char,
    /// `webhook_count` places to post each alarm to.
    pub webhooks: *const corepool_webhook,
    pub webhook_count: usize,
    /// The first argument of the callbacks below. They run one at a time on a thread of the
    /// supervisor's, perhaps before corepool_supervisor_new() returns, and may call the supervisor.
    pub context: *mut c_void,
    /// Called with `context`, on any thread, once the supervisor and its successors are freed and no
    /// callback is running. In a forked child it may never be called.
    pub destroy_context: corepool_destroy_fn,
    /// Takes alarms, in place of the log.
    pub on_alarm: corepool_alarm_fn,
    /// Sees every event, alarms included, after it is logged.
    pub on_event: corepool_event_fn,
    /// Takes the lines of the log, in place of stderr.
    pub log: corepool_log_fn,
}

// SAFETY: it has no 32-bit field, as the layout test checks.
unsafe impl Versioned for corepool_supervisor_config {
    const SIZE_NAME: &str = "supervisor config size";
}

impl corepool_supervisor_config {
    fn unset(size: usize) -> Self {
        Self {
            size: size as u64,
            listen: ptr::null(),
            sample_interval: UNSET.into(),
            source: ptr::null(),
            format: ptr::null(),
            poll_interval: UNSET.into(),
            json_pointer: ptr::null(),
            headers: ptr::null(),
            header_count: 0,
            ca_file: ptr::null(),
            client_certificate: ptr::null(),
            client_key: ptr::null(),
            webhooks: ptr::null(),
            webhook_count: 0,
            context: ptr::null_mut(),
            destroy_context: None,
            on_alarm: None,
            on_event: None,
            log: None,
        }
    }

    /// # Safety
    /// `config` is NULL, or valid: as long as its `size` says, with pointers that are NULL or point
    /// to what their fields describe.
    pub(super) unsafe fn translate(config: *const Self) -> Result<(Builder, Arc<Context>)> {
        let unset = Self::unset(0);
        // SAFETY: it starts with its size.
        let config = if config.is_null() { unset } else { unsafe { unset.read_from(config) }? };
        let interval = given("sample_interval", config.sample_interval, duration)?;
        let mut builder = Builder::default().wrap_threads(|body| tsan::own_thread(body));
        builder = with(builder, interval, Builder::sample_interval);
        // SAFETY: by this function's contract.
        unsafe {
            builder = with(builder, text("listen", config.listen)?, Builder::listen);
            builder = with(builder, config.source()?, Builder::config);
            for given in array("webhooks", config.webhooks, config.webhook_count)? {
                builder = builder.webhook(given.translate()?);
            }
        }
        let context = Context::new(config.context, config.destroy_context);
        Ok((events::add_callbacks(builder, &config, &context), context))
    }

    /// # Safety
    /// The config is valid.
    unsafe fn source(&self) -> Result<Option<Source>> {
        // SAFETY: by this function's contract.
        let (location, format, pointer, headers, [ca_file, certificate, key]) = unsafe {
            (
                secret("source", self.source)?,
                format(self.format)?,
                text("json_pointer", self.json_pointer)?,
                headers(self.headers, self.header_count)?,
                [self.ca_file, self.client_certificate, self.client_key].map(|name| path(name)),
            )
        };
        let interval = given("poll_interval", self.poll_interval, duration)?;
        let Some(location) = location else {
            let details = [
                ("format", format.is_some()),
                ("poll_interval", interval.is_some()),
                ("json_pointer", pointer.is_some()),
                ("headers", !headers.is_empty()),
                ("ca_file", ca_file.is_some()),
                ("client_certificate", certificate.or(key).is_some()),
            ];
            return match details.into_iter().find(|(_, is_given)| *is_given) {
                Some((name, _)) => {
                    Err(Error::invalid("source", "NULL", &format!("{name} needs one")))
                }
                None => Ok(None),
            };
        };
        let mut source = with(Source::new(location), format, Source::format);
        source = with(source, interval, Source::interval);
        source = with(source, pointer, Source::pointer);
        source = with(source, ca_file, Source::ca_file);
        if certificate.or(key).is_some() {
            let certificate = required("client_certificate", certificate)?;
            source = source.client_certificate(certificate, required("client_key", key)?);
        }
        Ok(Some(headers.into_iter().fold(source, |it, (name, value)| it.header(name, value))))
    }
}

impl corepool_webhook {
    /// # Safety
    /// Its pointers are NULL, or point to what their fields describe.
    unsafe fn translate(&self) -> Result<Webhook> {
        // SAFETY: by this function's contract.
        let (url, template, headers) = unsafe {
            (
                secret("webhook url", self.url)?,
                text("body_template", self.body_template)?,
                headers(self.headers, self.header_count)?,
            )
        };
        let webhook =
            with(Webhook::new(required("webhook url", url)?), template, Webhook::template);
        Ok(headers.into_iter().fold(webhook, |it, (name, value)| it.header(name, value)))
    }
}

/// As [`text`], but keeps what may hold credentials out of the message.
unsafe fn secret<'a>(name: &'static str, given: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the contract is the same.
    unsafe { text(name, given) }
        .map_err(|_| Error::invalid(name, "(not shown)", "it must be UTF-8"))
}

/// # Safety
/// `name` is NULL, or a C string that lasts for `'a`.
unsafe fn path<'a>(name: *const c_char) -> Option<&'a Path> {
    // SAFETY: by this function's contract.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    Some(Path::new(OsStr::from_bytes(name.to_bytes())))
}

/// # Safety
/// `name` is NULL, or a C string.
pub(super) unsafe fn format(name: *const c_char) -> Result<Option<Format>> {
    // SAFETY: by this function's contract.
    Ok(unsafe { text("format", name) }?.map(str::parse).transpose()?)
}

/// # Safety
/// `given` is NULL, or points to `count` headers whose strings are NULL or last for `'a`.
unsafe fn headers<'a>(
    given: *const corepool_header,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>> {
    // SAFETY: by this function's contract.
    let part = |name, part| required(name, unsafe { secret(name, part) }?);
    // SAFETY: as above.
    let given = unsafe { array("headers", given, count) }?.iter();
    given.map(|it| Ok((part("header name", it.name)?, part("header value", it.value)?))).collect()
}

/// Makes `config` ask for the defaults, by leaving every field unset. Pass `sizeof *config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_supervisor_config_init(
    config: *mut corepool_supervisor_config,
    size: usize,
) -> corepool_status {
    // SAFETY: the caller gives the struct's true size.
    status(|| unsafe { corepool_supervisor_config::unset(size).write_to("config", config, size) })
}
