//! Values, as people write them.

use std::time::Duration;

use corepool::MAX_DURATION;

/// What was wanted in place of a value.
pub(crate) type Parsed<T> = Result<T, String>;

/// Without case and punctuation, so that `CallerRuns` is `caller-runs`.
pub(super) fn word(text: &str) -> String {
    text.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

pub(crate) fn count(text: &str) -> Parsed<usize> {
    let digits = text.strip_suffix(".0").unwrap_or(text).replace('_', "");
    digits.parse().map_err(|_| "it must be a whole number, 0 or more".into())
}

pub(crate) fn switch(text: &str) -> Parsed<bool> {
    match word(text).as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("it must be true or false".into()),
    }
}

pub(crate) fn duration(text: &str) -> Parsed<Duration> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, since humantime takes `5M` for five months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    let wanted = r#"it must be seconds, or a duration such as "500ms" or "1 min", up to 292 years"#;
    duration.filter(|&duration| duration <= MAX_DURATION).ok_or_else(|| wanted.into())
}

/// A duration, or none.
pub(super) fn limit(text: &str) -> Parsed<Option<Duration>> {
    match word(text).as_str() {
        "none" | "null" | "off" | "never" | "false" => Ok(None),
        _ => duration(text).map(Some).map_err(|wanted| format!(r#"{wanted}, or "none""#)),
    }
}

pub(crate) fn share(text: &str) -> Parsed<f64> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim_end().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    let wanted = r#"it must be a share above 0 and up to 1, such as 0.8 or "80%""#;
    share.ok().filter(|&share| share > 0.0 && share <= 1.0).ok_or_else(|| wanted.into())
}

pub(crate) fn spell_duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// Complains of a key that is none of `known`.
pub(crate) fn unknown(key: &str, known: &[impl AsRef<str>]) -> String {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match nearest(key, &known) {
        Some(nearest) => format!("unknown key; did you mean {nearest}?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}

pub(super) fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let key = word(&crate::text::clip(key));
    let scored = known.iter().map(|&it| (strsim::damerau_levenshtein(&key, &word(it)), it));
    scored.min().filter(|&(edits, _)| edits <= 2).map(|(_, nearest)| nearest)
}
