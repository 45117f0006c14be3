//! The alarm rules, their defaults, and how a document spells them.

use std::time::Duration;

use super::AlarmKind::{self, Busy, Queue, Rejected, SlowQueue, SlowTask};
use crate::config::values::{self, Parsed, spell_duration};

#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) enabled: bool,
    /// A share, a number of tasks or seconds, by kind.
    pub(super) threshold: f64,
    /// The threshold for an unbounded queue.
    pub(super) depth: usize,
    /// As a document gave it.
    pub(super) given_count: Option<usize>,
    pub(crate) window: Duration,
    pub(super) silence: Duration,
    kind: AlarmKind,
    sample_interval: Duration,
}

impl Rule {
    pub(crate) fn duration(&self) -> Duration {
        Duration::from_secs_f64(self.threshold)
    }

    fn samples_in_window(&self) -> usize {
        self.window.div_duration_f64(self.sample_interval).ceil() as usize
    }

    /// How many breaches within the window raise the alarm.
    pub(super) fn count(&self) -> usize {
        let default = if self.kind == Busy { self.samples_in_window() / 3 } else { 1 };
        self.given_count.unwrap_or(default.max(1))
    }

    fn spell(&self, key: &str) -> String {
        match (key, self.kind) {
            ("enabled", _) => self.enabled.to_string(),
            ("threshold", SlowTask | SlowQueue) => spell_duration(self.duration()),
            ("threshold", _) => self.threshold.to_string(),
            ("count", _) => self.count().to_string(),
            ("window", _) => spell_duration(self.window),
            ("silence", _) => spell_duration(self.silence),
            _ => self.depth.to_string(),
        }
    }
}

fn above_zero<T: Default + PartialEq>(value: Parsed<T>) -> Parsed<T> {
    value.and_then(|it| if it == T::default() { Err("it must be above 0".into()) } else { Ok(it) })
}

/// One for each kind.
pub(crate) struct Rules([Rule; AlarmKind::ALL.len()]);

impl Rules {
    pub(crate) fn new(sample_interval: Duration) -> Self {
        Self(AlarmKind::ALL.map(|kind| Rule {
            enabled: true,
            threshold: match kind {
                Busy => 0.9,
                Queue => 0.8,
                Rejected => 1.0,
                SlowTask => 30.0,
                SlowQueue => 5.0,
            },
            depth: 1000,
            given_count: None,
            window: Duration::from_secs(15),
            silence: Duration::from_secs(300),
            kind,
            sample_interval,
        }))
    }

    pub(crate) fn get(&self, kind: AlarmKind) -> &Rule {
        &self.0[kind as usize]
    }

    pub(crate) fn keys(kind: AlarmKind) -> &'static [&'static str] {
        let keys = &["depth", "enabled", "threshold", "count", "window", "silence"];
        if kind == Queue { keys } else { &keys[1..] }
    }

    /// `path` is a kind and one of its [keys](Self::keys), such as `busy.count`.
    pub(crate) fn set(&mut self, path: &str, text: &str) -> Parsed<()> {
        let (kind, key) = path.split_once('.').expect("the key is known");
        let rule = &mut self.0[AlarmKind::named(kind).expect("the kind is known") as usize];
        let (count, duration) = (above_zero(values::count(text)), values::duration(text));
        match (key, rule.kind) {
            ("enabled", _) => rule.enabled = values::switch(text)?,
            ("threshold", Busy) => rule.threshold = values::share(text)?,
            ("threshold", Queue) => {
                let hint = |wanted| format!("{wanted}; an unbounded queue goes by depth");
                rule.threshold = values::share(text).map_err(hint)?;
            }
            ("threshold", Rejected) => rule.threshold = count? as f64,
            ("threshold", _) => rule.threshold = above_zero(duration)?.as_secs_f64(),
            ("count", _) => rule.given_count = Some(count?),
            ("window", _) => rule.window = above_zero(duration)?,
            ("silence", _) => rule.silence = duration?,
            _ => rule.depth = count?,
        }
        Ok(())
    }

    /// Objects to a rule that could never fire, with the key and the cause.
    pub(crate) fn check(&self) -> Result<(), (String, String)> {
        for rule in [Busy, Queue, Rejected].map(|kind| self.get(kind)) {
            let (count, samples) = (rule.count(), rule.samples_in_window());
            if rule.enabled && count > samples {
                let window = spell_duration(rule.window);
                let cause = format!(
                    "a count of {count} is never reached: a window of {window} holds {samples} samples"
                );
                return Err((format!("alarms.{}.count", rule.kind), cause));
            }
        }
        Ok(())
    }

    pub(crate) fn spell(&self) -> Vec<(String, String)> {
        let spell = |rule: &Rule, key| (format!("alarms.{}.{key}", rule.kind), rule.spell(key));
        let all = self.0.iter().flat_map(|it| Self::keys(it.kind).iter().map(|key| spell(it, key)));
        all.collect()
    }
}
