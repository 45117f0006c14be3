//! Posting alarms as JSON.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use corepool::ConfigError;
use serde_json::{Value, json};

use super::Alarm;
use crate::error::Error;
use crate::http::{Access, Client, Endpoint, redact};
use crate::hub::Hub;
use crate::mailbox::Mailbox;
use crate::os::Flag;

const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
const FIELDS: [&str; 11] = [
    "pool",
    "kind",
    "resolved",
    "message",
    "detail",
    "value",
    "threshold",
    "task",
    "stack",
    "since",
    "pid",
];

/// Where to post alarms. A URL converts to this. Only its host is ever shown or logged.
#[derive(Clone)]
#[must_use]
pub struct Webhook {
    url: String,
    template: Option<String>,
    access: Access,
}

impl Webhook {
    /// Posts each alarm as a JSON object of its fields.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), template: None, access: Access::default() }
    }

    /// Shapes the body: `slack`, `dingtalk`, `wecom`, `lark`, or JSON in whose strings `{{message}}`
    /// and the like stand for the alarm's fields.
    pub fn template(mut self, template: impl Into<String>) -> Self {
        self.template = Some(template.into());
        self
    }

    /// Sends this header too.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.access.headers.push((name.into(), value.into()));
        self
    }
}

impl From<&str> for Webhook {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<String> for Webhook {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Webhook").field(&redact(&self.url)).finish()
    }
}

struct Template {
    body: Value,
    /// Keeps a name such as `<!channel>` from being taken for the receiver's markup.
    defuse: fn(&str) -> String,
}

impl Template {
    fn new(template: &str) -> Result<Self, ConfigError> {
        let invalid =
            |problem: String| ConfigError::new("webhook template", "(not shown)", problem);
        let text = "[corepool] {{message}}";
        let entities =
            |it: &str| it.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let lookalikes = |it: &str| it.replace('<', "‹").replace('>', "›");
        let (body, defuse): (_, fn(&str) -> String) = match template.to_lowercase().as_str() {
            "slack" => (json!({ "text": text, "mrkdwn": false }), entities),
            "dingtalk" | "wecom" => {
                (json!({ "msgtype": "text", "text": { "content": text } }), lookalikes)
            }
            "lark" => (json!({ "msg_type": "text", "content": { "text": text } }), lookalikes),
            _ => {
                let wanted = "it must be slack, dingtalk, wecom, lark, or JSON with its \
                              placeholders inside strings";
                let body = serde_json::from_str(template);
                (body.map_err(|error| invalid(format!("{wanted}: {error}")))?, str::to_owned)
            }
        };
        let template = Self { body, defuse };
        let blank = Value::from_iter(FIELDS.map(|field| (field, "")));
        template
            .fill(&template.body, &blank)
            .map_err(|name| invalid(format!("{{{{{name}}}}} is none of {}", FIELDS.join(", "))))?;
        Ok(template)
    }

    /// Fails with a placeholder that names no field.
    fn fill(&self, part: &Value, alarm: &Value) -> Result<Value, String> {
        match part {
            Value::Array(parts) => parts.iter().map(|part| self.fill(part, alarm)).collect(),
            Value::Object(parts) => {
                parts.iter().map(|(key, part)| Ok((key, self.fill(part, alarm)?))).collect()
            }
            Value::String(text) => {
                let (mut filled, mut rest) = (String::new(), text.as_str());
                while let Some((before, tail)) = rest.split_once("{{")
                    && let Some((name, after)) = tail.split_once("}}")
                {
                    filled += before;
                    match alarm.get(name.trim()).ok_or(name)? {
                        Value::Null => {}
                        Value::String(field) => filled += &(self.defuse)(field),
                        field => filled += &field.to_string(),
                    }
                    rest = after;
                }
                Ok((filled + rest).into())
            }
            other => Ok(other.clone()),
        }
    }
}

/// One webhook's queue, which a thread of its own works through.
pub(crate) struct Poster {
    endpoint: Endpoint,
    client: Client,
    template: Option<Template>,
    alarms: Mailbox<Alarm>,
}

impl Poster {
    pub(crate) fn new(webhook: &Webhook, stop: &Arc<Flag>) -> Result<Self, Error> {
        let endpoint = Endpoint::parse("webhook", &webhook.url)?;
        let client = Client::new(&endpoint, &webhook.access, stop)?;
        let template = webhook.template.as_deref().map(Template::new).transpose()?;
        Ok(Self { endpoint, client, template, alarms: Mailbox::new() })
    }

    pub(crate) fn post(&self, alarm: &Alarm) {
        self.alarms.post(alarm.clone());
    }

    pub(crate) fn close(&self) {
        self.alarms.close();
    }

    pub(crate) fn run(&self, hub: &Hub) {
        while let Some((alarm, lost)) = self.alarms.take() {
            if lost > 0 {
                hub.warn(format!("webhook {} fell behind and missed {lost} alarms", self.endpoint));
            }
            let fields = alarm.to_value();
            let filled = self.template.as_ref().map(|it| it.fill(&it.body, &fields));
            let body = filled.unwrap_or(Ok(fields)).expect("the template was checked");
            let (mut result, mut delays) = (self.send(&body), RETRY_AFTER.iter());
            while result.is_err() && delays.next().is_some_and(|&delay| !hub.stop.wait(delay)) {
                result = self.send(&body);
            }
            if let Err(cause) = result {
                hub.warn(format!("webhook {} missed an alarm ({cause}): {alarm}", self.endpoint));
            }
        }
    }

    fn send(&self, body: &Value) -> Result<(), String> {
        let reply = self.client.fetch(&self.endpoint.url, Some(body), None)?;
        // DingTalk, WeCom and Lark refuse a message with status 200 and a code.
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        match reply["errcode"].as_i64().or(reply["code"].as_i64()) {
            None | Some(0 | 200) => Ok(()),
            Some(code) => Err(format!("it answered with error code {code}")),
        }
    }
}
