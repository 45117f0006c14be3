//! Requests to config centres and webhooks. No error from here repeats a URL, header or body.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use corepool::ConfigError;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{self, HeaderMap, HeaderName, HeaderValue, Uri, header};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, RustlsConnector};
use ureq::{Agent, Proxy};

use super::transport::{InlineResolver, StoppableConnector};
use crate::config::MAX_DOCUMENT_BYTES;
use crate::error::Error;
use crate::os::Flag;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Room for the largest document inside an envelope.
const LARGEST_REPLY: u64 = 3 * MAX_DOCUMENT_BYTES as u64;

/// A URL's scheme, host and port. Every other part can hold a secret.
pub(crate) fn redact(url: &str) -> String {
    Endpoint::parse("", url).map_or_else(|_| "(not shown)".into(), |it| it.to_string())
}

/// A checked URL. It displays [redacted](redact).
pub(crate) struct Endpoint {
    /// Without the login.
    pub(crate) url: Uri,
    pub(crate) login: Option<(String, String)>,
}

impl Endpoint {
    pub(crate) fn parse(setting: &'static str, url: &str) -> Result<Self, ConfigError> {
        const UNSAFE: &AsciiSet = &CONTROLS.add(b' ');
        let parse = || {
            let url: Uri = utf8_percent_encode(url.trim(), UNSAFE).to_string().parse().ok()?;
            let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
            let authority = url.authority()?.as_str();
            let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            // Or else this may be a password with a slash in it.
            let has_good_port = url.port_u16().is_some() || Some(host) == url.host();
            let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (has_good_port && !url.host()?.is_empty()).then_some(Self {
                url: format!("{scheme}://{host}{}", url.path_and_query()?).parse().ok()?,
                login: (!login.is_empty()).then(|| (decode(user), decode(password))),
            })
        };
        let problem = "it must be a URL such as https://host:port/path";
        parse().ok_or_else(|| ConfigError::new(setting, "(not shown)", problem))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        write!(f, "{}://{authority}", self.url.scheme_str().unwrap_or_default())
    }
}

/// What it takes to be let in.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) ca_file: Option<PathBuf>,
    /// The certificate's file and the key's.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}

impl Access {
    fn header_map(&self) -> Result<HeaderMap, ConfigError> {
        let parse = |(name, value): &(String, String)| {
            let invalid = |name, problem| ConfigError::new("header", name, problem);
            let name = HeaderName::try_from(name)
                .map_err(|_| invalid("(not shown)", "its name must be one word, with no colon"))?;
            let value = HeaderValue::try_from(value.trim())
                .map_err(|_| invalid(name.as_str(), "its value must be one line"))?;
            Ok((name, value))
        };
        self.headers.iter().map(parse).collect()
    }

    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small to build")]
    fn tls(&self) -> Result<TlsConfig, Error> {
        let roots = match &self.ca_file {
            Some(path) => certificates("ca_file", path)?,
            None => {
                let system = rustls_native_certs::load_native_certs().certs;
                system.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
            }
        };
        let identity = self.identity.as_ref().map(|(certificate, key)| {
            let chain = certificates("client certificate", certificate)?;
            let invalid = |_| ConfigError::new("client key", key.display(), "it holds no PEM key");
            let key = PrivateKey::from_pem(&read(key)?).map_err(invalid)?;
            Ok::<_, Error>(ClientCert::new_with_certs(&chain, key))
        });
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&roots))
            .client_cert(identity.transpose()?)
            .build())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(Error::io(format!("read {}", path.display())))
}

fn certificates(setting: &'static str, path: &Path) -> Result<Vec<Certificate<'static>>, Error> {
    let pem = read(path)?;
    let found = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let found = Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty());
    Ok(found
        .ok_or_else(|| ConfigError::new(setting, path.display(), "it holds no PEM certificate"))?)
}

pub(crate) struct Client {
    agent: Agent,
    headers: HeaderMap,
    stop: Arc<Flag>,
}

impl Client {
    pub(crate) fn new(
        endpoint: &Endpoint,
        access: &Access,
        stop: &Arc<Flag>,
    ) -> Result<Self, Error> {
        let mut headers = access.header_map()?;
        if let Some((user, password)) = &endpoint.login {
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
            headers.entry(header::AUTHORIZATION).or_insert(basic.parse().expect("it is ASCII"));
        }
        let is_local = endpoint.url.host().is_some_and(super::is_loopback);
        let mut config = Agent::config_builder()
            .user_agent(concat!("corepool/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // A redirect would take the headers, and their tokens, to another host.
            .max_redirects(0)
            .timeout_connect(Some(TIME_LIMIT / 2))
            .proxy(Proxy::try_from_env().filter(|_| !is_local));
        if endpoint.url.scheme_str() == Some("https") {
            config = config.tls_config(access.tls()?);
        }
        let connector = ConnectProxyConnector::default()
            .chain(StoppableConnector(stop.clone()))
            .chain(RustlsConnector::default());
        let agent = Agent::with_parts(config.build(), connector, InlineResolver);
        Ok(Self { agent, headers, stop: stop.clone() })
    }

    /// Gets `url`, or posts `json` to it, and reads the whole reply.
    pub(crate) fn fetch(
        &self,
        url: &Uri,
        json: Option<&Value>,
        token: Option<&HeaderValue>,
    ) -> Result<Vec<u8>, String> {
        let mut reply = Vec::new();
        let read = self.open(url, json, token, TIME_LIMIT)?.read_to_end(&mut reply);
        read.map(|_| reply).map_err(|error| explain(error.into()))
    }

    /// Reading the reply fails once `limit` has passed.
    pub(crate) fn open(
        &self,
        url: &Uri,
        json: Option<&Value>,
        token: Option<&HeaderValue>,
        limit: Duration,
    ) -> Result<impl Read + use<>, String> {
        // A name look-up cannot be cut off, so none may begin.
        if self.stop.is_raised() {
            return Err(Error::Closed.to_string());
        }
        let mut request = http::Request::new(());
        (*request.uri_mut(), *request.headers_mut()) = (url.clone(), self.headers.clone());
        request.headers_mut().extend(token.map(|token| (header::AUTHORIZATION, token.clone())));
        let mut request = self.agent.configure_request(request).timeout_global(Some(limit)).build();
        let response = match json {
            Some(json) => {
                let json_type = HeaderValue::from_static("application/json; charset=utf-8");
                request.headers_mut().entry(header::CONTENT_TYPE).or_insert(json_type);
                *request.method_mut() = http::Method::POST;
                self.agent.run(request.map(|()| json.to_string()))
            }
            None => self.agent.run(request),
        };
        let response = response.map_err(explain)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        Ok(response.into_body().into_with_config().limit(LARGEST_REPLY).reader())
    }
}

fn explain(error: ureq::Error) -> String {
    use ureq::Error::{BodyExceedsLimit, HostNotFound, Io, Protocol, Rustls, Timeout};
    match error {
        Io(error) => error.to_string(),
        Timeout(_) => "timed out".into(),
        BodyExceedsLimit(_) => "the reply is too large".into(),
        Protocol(_) => "the reply is not HTTP".into(),
        HostNotFound | Rustls(_) => error.to_string(),
        _ => "the request failed".into(),
    }
}
