//! When an alarm fires, repeats and resolves.

use std::collections::VecDeque;
use std::time::{Instant, SystemTime};

use super::reading::Reading;
use super::rules::Rule;
use super::{Alarm, AlarmKind};
use crate::text::rough;

/// The state of one kind of alarm for one pool.
pub(crate) struct Judge {
    pool: String,
    kind: AlarmKind,
    /// The samples within the window that had a reading, and their breaches.
    breaches: VecDeque<(Instant, usize)>,
    pub(crate) firing: Option<Alarm>,
    /// Receivers know that it is firing, and so are owed its end.
    is_announced: bool,
    last_announced: Option<Instant>,
}

impl Judge {
    pub(crate) fn new(pool: &str, kind: AlarmKind) -> Self {
        let (breaches, firing, is_announced, last_announced) = Default::default();
        Self { pool: pool.to_owned(), kind, breaches, firing, is_announced, last_announced }
    }

    /// Takes in one sample, and gives what receivers should be told.
    pub(crate) fn judge(
        &mut self,
        rule: &Rule,
        reading: Option<Reading>,
        now: Instant,
    ) -> Option<Alarm> {
        if !rule.enabled {
            return self.resolve("the rule was switched off");
        }
        while self.breaches.pop_front_if(|(at, _)| now - *at >= rule.window).is_some() {}
        let is_breach = reading.is_some();
        match reading {
            Some(reading) => self.note(rule, reading, now),
            None if self.breaches.is_empty() => {
                return self.resolve(&format!("clear for {}", rough(rule.window)));
            }
            None => {}
        }
        let is_silenced = self.last_announced.is_some_and(|last| now - last < rule.silence);
        let alarm = self.firing.as_ref().filter(|_| !is_silenced)?;
        (is_breach || !self.is_announced).then(|| {
            (self.is_announced, self.last_announced) = (true, Some(now));
            alarm.clone()
        })
    }

    fn note(&mut self, rule: &Rule, reading: Reading, now: Instant) {
        let Reading { breaches, ongoing, value, threshold, detail, task, stack } = reading;
        self.breaches.push_back((now, breaches));
        let count = ongoing + self.breaches.iter().map(|(_, breaches)| breaches).sum::<usize>();
        if self.firing.is_none() && count < rule.count() {
            return;
        }
        self.firing = Some(Alarm {
            pool: self.pool.clone(),
            kind: self.kind,
            resolved: false,
            message: format!("pool {:?}: {} alarm: {detail}", self.pool, self.kind),
            detail,
            value,
            threshold,
            task,
            stack,
            since: self.firing.as_ref().map_or_else(SystemTime::now, |alarm| alarm.since),
        });
    }

    pub(crate) fn resolve(&mut self, reason: &str) -> Option<Alarm> {
        self.breaches.clear();
        let alarm = self.firing.take().filter(|_| std::mem::take(&mut self.is_announced))?;
        let message = format!("pool {:?}: {} alarm resolved: {reason}", self.pool, self.kind);
        Some(Alarm { resolved: true, message, detail: reason.to_owned(), stack: None, ..alarm })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::Rules;
    use super::*;

    /// One character a second. In: `x` is a breach. Out: `F` is fired and `R` is resolved.
    fn notices(rule: &[(&str, &str)], samples: &str) -> String {
        let mut rules = Rules::new(Duration::from_secs(1));
        rule.iter().for_each(|(key, text)| rules.set(&format!("queue.{key}"), text).unwrap());
        let (mut judge, start) = (Judge::new("p", AlarmKind::Queue), Instant::now());
        let judged = samples.chars().zip(0..).map(|(sample, second)| {
            let reading = (sample == 'x').then(|| Reading { breaches: 1, ..Reading::default() });
            judge.judge(rules.get(AlarmKind::Queue), reading, start + Duration::from_secs(second))
        });
        judged.map(|it| it.map_or('.', |alarm| if alarm.resolved { 'R' } else { 'F' })).collect()
    }

    #[test]
    fn it_takes_the_count_within_one_window() {
        let rule = [("count", "3"), ("window", "4")];
        assert_eq!(notices(&rule, "x..x..x..x"), "..........");
        assert_eq!(notices(&rule, "x.xx......"), "...F...R..");
    }

    #[test]
    fn lasting_trouble_repeats_once_a_silence() {
        assert_eq!(notices(&[("window", "2"), ("silence", "3")], "xxxxxxx..."), "F..F..F.R.");
    }

    #[test]
    fn flapping_is_silenced_and_every_firing_has_one_end() {
        let rule = [("window", "1"), ("silence", "7")];
        assert_eq!(notices(&rule, "x.x.x.xx.."), "FR.....FR.");
    }

    #[test]
    fn trouble_that_began_in_silence_is_told_when_that_ends() {
        assert_eq!(notices(&[("window", "3"), ("silence", "6")], "x...x....."), "F..R..FR..");
    }
}
