//! The live settings, as a document spells them.

use std::time::Duration;

use corepool::{Capacity, Config, Growth, Policy, Rejection, Settings};

use super::values::{Parsed, count, duration, limit, spell_duration, switch, word};

/// A document's name for the time limit inside [`Policy::Block`].
pub(super) const BLOCK_TIMEOUT: &str = "block_timeout";

/// Lists each setting once, as `name: how it is read, how it is spelt`.
macro_rules! settings {
    ($($name:ident: $parse:expr, $spell:expr;)*) => {
        pub(super) const KEYS: &[&str] = &[$(stringify!($name),)* BLOCK_TIMEOUT, "alarms"];

        /// Nothing, if there is no such setting.
        pub(super) fn set(settings: &mut Settings, key: &str, text: &str) -> Option<Parsed<()>> {
            match key {
                $(stringify!($name) => Some($parse(text).map(|it| settings.$name = Some(it))),)*
                _ => None,
            }
        }

        /// Those that have a value.
        pub(crate) fn spell_settings(settings: &Settings) -> Vec<(&'static str, String)> {
            let mut spelt = Vec::new();
            $(spelt.extend(settings.$name.clone().map(|it| (stringify!($name), $spell(it))));)*
            spelt
        }

        pub(crate) fn spell_config(config: &Config) -> Vec<(&'static str, String)> {
            let block_timeout = match config.rejection.policy() {
                Some(Policy::Block(limit)) => limit,
                _ => None,
            };
            vec![
                $((stringify!($name), $spell(config.$name.clone())),)*
                (BLOCK_TIMEOUT, spell_limit(block_timeout)),
            ]
        }
    };
}

settings! {
    core_workers: count, plainly;
    max_workers: count, plainly;
    keep_alive: duration, spell_duration;
    allow_core_timeout: switch, plainly;
    queue_capacity: capacity, plainly;
    rejection: rejection, spell_rejection;
    growth: growth, spell_growth;
    queue_timeout: limit, spell_limit;
    run_timeout: limit, spell_limit;
    max_timers: count, plainly;
    run_delayed_after_shutdown: switch, plainly;
    continue_periodic_after_shutdown: switch, plainly;
}

fn plainly(value: impl ToString) -> String {
    value.to_string()
}

fn spell_limit(limit: Option<Duration>) -> String {
    limit.map_or_else(|| "none".into(), spell_duration)
}

fn capacity(text: &str) -> Parsed<Capacity> {
    if word(text) == "unbounded" {
        return Ok(Capacity::Unbounded);
    }
    count(text).map(Capacity::Bounded).map_err(|wanted| format!(r#"{wanted}, or "unbounded""#))
}

fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let choice = choices.iter().find(|(name, _)| word(name) == word(text));
    choice.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("it must be one of {}", names.join(", "))
    })
}

fn rejection(text: &str) -> Parsed<Rejection> {
    let text = word(text);
    choose(text.strip_suffix("policy").unwrap_or(&text), &Policy::NAMED).map(Rejection::from)
}

fn spell_rejection(rejection: Rejection) -> String {
    rejection.policy().map_or("callback", Policy::name).into()
}

fn growth(text: &str) -> Parsed<Growth> {
    choose(text, &Growth::NAMED)
}

fn spell_growth(growth: Growth) -> String {
    growth.name().into()
}
