//! One supervised pool.

use std::sync::Mutex;
use std::time::Duration;

use corepool::{Monitor, Settings};

use crate::advice::{self, Advice, Host};
use crate::alarm::{Alarm, AlarmKind, Judge, Rules, read};
use crate::event::Event;
use crate::history::{CpuUse, History, Observation};
use crate::hub::Hub;
use crate::lock;

pub(crate) struct Watched {
    pub(crate) monitor: Monitor,
    pub(crate) record: Mutex<Record>,
}

pub(crate) struct Record {
    pub(crate) rules: Rules,
    pub(crate) history: History,
    judges: [Judge; AlarmKind::ALL.len()],
    is_retired: bool,
}

impl Watched {
    pub(crate) fn new(monitor: Monitor, sample_interval: Duration) -> Self {
        let record = Record {
            rules: Rules::new(sample_interval),
            history: History::new(Observation::of(&monitor)),
            judges: AlarmKind::ALL.map(|kind| Judge::new(monitor.name(), kind)),
            is_retired: false,
        };
        Self { monitor, record: Mutex::new(record) }
    }

    pub(crate) fn sample(&self, hub: &Hub, cpus: CpuUse) {
        let (now, peaks) = (Observation::of(&self.monitor), self.monitor.take_peaks());
        let slow = lock(&self.record).rules.get(AlarmKind::SlowTask).clone();
        // Any alarm may want the oldest task's name, and `slow_task` its stack too.
        let suspect = now.running.first();
        let suspect = suspect.filter(|it| it.name.is_none() || it.age >= slow.duration());
        let details = hub.courier.describe(suspect.iter().map(|task| task.thread).collect());

        let Record { rules, history, judges, is_retired } = &mut *lock(&self.record);
        if *is_retired {
            return;
        }
        let interval = history.advance(now, peaks, cpus);
        history.trim(rules.get(AlarmKind::Rejected).window);
        for (kind, judge) in AlarmKind::ALL.into_iter().zip(judges) {
            let rule = rules.get(kind);
            let reading = rule.enabled.then(|| read(kind, rule, history, &interval, &details));
            if let Some(alarm) = judge.judge(rule, reading.flatten(), history.latest.at) {
                hub.emit(Event::Alarm(alarm));
            }
        }
    }

    /// Resolves its alarms, since nobody will again.
    pub(crate) fn retire(&self, hub: &Hub) {
        let mut record = lock(&self.record);
        record.is_retired = true;
        let ends = record.judges.iter_mut().filter_map(|it| it.resolve("no longer supervised"));
        ends.for_each(|alarm| hub.emit(Event::Alarm(alarm)));
    }

    pub(crate) fn is_long_terminated(&self) -> bool {
        lock(&self.record).history.is_long_terminated()
    }

    pub(crate) fn alarms(&self) -> Vec<Alarm> {
        lock(&self.record).judges.iter().filter_map(|judge| judge.firing.clone()).collect()
    }

    pub(crate) fn advice(&self, host: Host) -> Option<Advice> {
        let mut advice = advice::advise(self.monitor.name(), &lock(&self.record).history, host)?;
        // The check leaves out the document in force, which may have given the pool its queue.
        let now = self.monitor.config();
        let queue = Settings::new().queue_capacity(now.queue_capacity).growth(now.growth);
        if self
            .monitor
            .try_overrides(&advice.suggested.or(&queue.rejection(now.rejection)))
            .is_err()
        {
            // Such as more workers for a single pool.
            advice.suggested = Settings::new();
        }
        Some(advice)
    }
}
