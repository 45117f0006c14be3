//! Alarms, events, log lines and advice, as C sees them.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use corepool_ops::{Advice, Alarm, AlarmKind, Builder, Diagnosis, Event, Level};

use super::config::corepool_supervisor_config;
use super::without_nul;
use crate::boundary::c_string;
use crate::config::corepool_config;
use crate::hooks::Context;
use crate::pool::with;
use crate::tsan;
use crate::values::nanos;

/// What an alarm is about.
#[repr(C)]
pub enum corepool_alarm_kind {
    /// Active workers, as a share of `max_workers`.
    Busy = 0,
    /// Queued tasks, as a share of `queue_capacity`; for an unbounded queue, their number.
    Queue = 1,
    /// Tasks that found no room, whatever the policy did with them.
    Rejected = 2,
    /// A task ran long, or is still running.
    SlowTask = 3,
    /// A task waited long, or is still waiting.
    SlowQueue = 4,
}

/// A pool got into trouble, or out of it. The library owns the struct.
#[repr(C)]
pub struct corepool_alarm {
    /// The pool's name.
    pub pool: *const c_char,
    /// A sentence with the pool, the kind and the `detail`.
    pub message: *const c_char,
    /// The figures and the task at fault, in words.
    pub detail: *const c_char,
    /// The name of the slow task, or else of the one that has run longest; or NULL.
    pub task: *const c_char,
    /// What was measured: a share, a number of tasks, or seconds.
    pub value: f64,
    /// The rule's threshold, in the same unit.
    pub threshold: f64,
    /// When the trouble began, in nanoseconds since the Unix epoch.
    pub since: i64,
    /// What the trouble is.
    pub kind: corepool_alarm_kind,
    /// Whether it is over. The figures are then those of the last breach.
    pub resolved: bool,
}

/// How much a line of the log matters.
#[repr(C)]
pub enum corepool_level {
    /// A change, or the end of an alarm.
    Info = 0,
    /// An alarm or a warning.
    Warning = 1,
    /// A refused document.
    Error = 2,
}

/// What an event is about.
#[repr(C)]
pub enum corepool_event_kind {
    /// A pool got into trouble, or out of it.
    Alarm = 0,
    /// A document was applied.
    Change = 1,
    /// A document was bad or could not be had, and nothing changed.
    Refused = 2,
    /// Something deserves a look, such as a section that names no pool.
    Warning = 3,
}

/// One value before and after, spelt as a document would spell it.
#[repr(C)]
pub struct corepool_setting_change {
    /// The pool's name.
    pub pool: *const c_char,
    /// Such as "max_workers" or "alarms.busy.threshold".
    pub key: *const c_char,
    pub old_value: *const c_char,
    pub new_value: *const c_char,
}

/// Something that happened. Fields that its kind lacks are NULL or 0. The library owns the struct.
#[repr(C)]
pub struct corepool_event {
    pub kind: corepool_event_kind,
    /// The level at which it is logged.
    pub level: corepool_level,
    /// All of it, as a line for the log.
    pub message: *const c_char,
    /// All of it, as a JSON object.
    pub json: *const c_char,
    /// Of an alarm: the alarm.
    pub alarm: *const corepool_alarm,
    /// Of a change or a refusal: where the document came from, without credentials.
    pub origin: *const c_char,
    /// Of a change: each setting and alarm rule that now has another value.
    pub changes: *const corepool_setting_change,
    pub change_count: usize,
    /// Of a change: one for each section that names no pool yet.
    pub warnings: *const *const c_char,
    pub warning_count: usize,
    /// Of a refusal: the line, from 1, if the fault has one.
    pub line: usize,
    /// Of a refusal: the dotted key, if the fault has one.
    pub key: *const c_char,
    /// Of a refusal: what is wrong.
    pub cause: *const c_char,
}

/// What limits a pool.
#[repr(C)]
pub enum corepool_diagnosis {
    /// Every worker is taken by work that blocks. More workers will help.
    Saturated = 0,
    /// The CPUs are the limit. More workers than CPUs will not help.
    CpuBound = 1,
    /// Tasks wait in a queue that is too long to fill, so the pool stays at `core_workers`.
    NeverGrows = 2,
    /// Tasks slow down as more of them run, so what they call is the limit.
    Downstream = 3,
    /// Most workers are never needed.
    Oversized = 4,
}

/// A diagnosis for one pool. The library owns the struct.
#[repr(C)]
pub struct corepool_advice {
    /// The pool's name.
    pub pool: *const c_char,
    /// All of it, as a short paragraph.
    pub message: *const c_char,
    /// What the diagnosis means, and what to do.
    pub summary: *const c_char,
    /// The measurements behind it.
    pub evidence: *const c_char,
    /// Settings to try, for corepool_reconfigure(). All are unset if none helps.
    pub suggested: *const corepool_config,
    pub diagnosis: corepool_diagnosis,
}

/// Borrows `alarm` for the call.
pub type corepool_alarm_fn =
    Option<extern "C" fn(context: *mut c_void, alarm: *const corepool_alarm)>;

/// Borrows `event` for the call.
pub type corepool_event_fn =
    Option<extern "C" fn(context: *mut c_void, event: *const corepool_event)>;

/// Borrows `line`, which has no newline, for the call.
pub type corepool_log_fn =
    Option<extern "C" fn(context: *mut c_void, level: corepool_level, line: *const c_char)>;

/// Borrows `advice` for the call.
pub type corepool_advice_fn =
    Option<extern "C" fn(context: *mut c_void, advice: *const corepool_advice)>;

/// Borrows `name` for the call.
pub type corepool_name_fn = Option<extern "C" fn(context: *mut c_void, name: *const c_char)>;

/// Keeps the strings that a view points to.
#[derive(Default)]
struct Strings(Vec<CString>);

impl Strings {
    fn keep(&mut self, text: impl ToString) -> *const c_char {
        self.0.push_mut(c_string(&without_nul(text))).as_ptr()
    }

    fn keep_any(&mut self, text: &Option<String>) -> *const c_char {
        text.as_ref().map_or(ptr::null(), |text| self.keep(text))
    }

    fn alarm(&mut self, alarm: &Alarm) -> corepool_alarm {
        corepool_alarm {
            pool: self.keep(&alarm.pool),
            message: self.keep(&alarm.message),
            detail: self.keep(&alarm.detail),
            task: self.keep_any(&alarm.task),
            value: alarm.value,
            threshold: alarm.threshold,
            since: nanos(alarm.since.duration_since(UNIX_EPOCH).unwrap_or_default()),
            kind: match alarm.kind {
                AlarmKind::Busy => corepool_alarm_kind::Busy,
                AlarmKind::Queue => corepool_alarm_kind::Queue,
                AlarmKind::Rejected => corepool_alarm_kind::Rejected,
                AlarmKind::SlowTask => corepool_alarm_kind::SlowTask,
                AlarmKind::SlowQueue => corepool_alarm_kind::SlowQueue,
            },
            resolved: alarm.resolved,
        }
    }
}

impl From<Level> for corepool_level {
    fn from(level: Level) -> Self {
        match level {
            Level::Info => Self::Info,
            Level::Warning => Self::Warning,
            Level::Error => Self::Error,
        }
    }
}

pub(super) fn show_alarm(alarm: &Alarm, to: impl FnOnce(*const corepool_alarm)) {
    let mut strings = Strings::default();
    let view = strings.alarm(alarm);
    tsan::callback(|| to(&view));
}

pub(super) fn show_text(text: &str, to: impl FnOnce(*const c_char)) {
    let mut strings = Strings::default();
    let view = strings.keep(text);
    tsan::callback(|| to(view));
}

pub(super) fn show_event(event: &Event, to: impl FnOnce(*const corepool_event)) {
    let mut strings = Strings::default();
    let mut view = corepool_event {
        kind: corepool_event_kind::Warning,
        level: event.level().into(),
        message: strings.keep(event),
        json: strings.keep(event.json()),
        alarm: ptr::null(),
        origin: ptr::null(),
        changes: ptr::null(),
        change_count: 0,
        warnings: ptr::null(),
        warning_count: 0,
        line: 0,
        key: ptr::null(),
        cause: ptr::null(),
    };
    let (alarm, changes, warnings);
    match event {
        Event::Alarm(raised) => {
            alarm = strings.alarm(raised);
            (view.kind, view.alarm) = (corepool_event_kind::Alarm, &alarm);
        }
        Event::Change(change) => {
            changes = Vec::from_iter(change.settings.iter().map(|it| corepool_setting_change {
                pool: strings.keep(&it.pool),
                key: strings.keep(&it.key),
                old_value: strings.keep(&it.old),
                new_value: strings.keep(&it.new),
            }));
            warnings = Vec::from_iter(change.warnings.iter().map(|it| strings.keep(it)));
            (view.kind, view.origin) = (corepool_event_kind::Change, strings.keep(&change.origin));
            (view.changes, view.change_count) = c_array(&changes);
            (view.warnings, view.warning_count) = c_array(&warnings);
        }
        Event::Refused(error) => {
            (view.kind, view.origin) = (corepool_event_kind::Refused, strings.keep(&error.origin));
            view.line = error.line.unwrap_or(0);
            (view.key, view.cause) = (strings.keep_any(&error.key), strings.keep(&error.cause));
        }
        _ => {}
    }
    tsan::callback(|| to(&view));
}

fn c_array<T>(items: &[T]) -> (*const T, usize) {
    (if items.is_empty() { ptr::null() } else { items.as_ptr() }, items.len())
}

pub(super) fn show_advice(advice: &Advice, to: impl FnOnce(*const corepool_advice)) {
    let mut strings = Strings::default();
    let suggested = corepool_config::asking_for(&advice.suggested, size_of::<corepool_config>());
    let view = corepool_advice {
        pool: strings.keep(&advice.pool),
        message: strings.keep(advice),
        summary: strings.keep(&advice.summary),
        evidence: strings.keep(&advice.evidence),
        suggested: &suggested,
        diagnosis: match advice.diagnosis {
            Diagnosis::Saturated => corepool_diagnosis::Saturated,
            // Only a host that says it has an interpreter's lock is told of one.
            Diagnosis::CpuBound | Diagnosis::GilBound => corepool_diagnosis::CpuBound,
            Diagnosis::NeverGrows => corepool_diagnosis::NeverGrows,
            Diagnosis::Downstream => corepool_diagnosis::Downstream,
            Diagnosis::Oversized => corepool_diagnosis::Oversized,
        },
    };
    tsan::callback(|| to(&view));
}

pub(super) fn add_callbacks(
    mut builder: Builder,
    config: &corepool_supervisor_config,
    context: &Arc<Context>,
) -> Builder {
    let on_alarm = config.on_alarm.map(|callback| {
        let context = context.clone();
        move |alarm: &Alarm| show_alarm(alarm, |view| callback(context.get(), view))
    });
    let on_event = config.on_event.map(|callback| {
        let context = context.clone();
        move |event: &Event| show_event(event, |view| callback(context.get(), view))
    });
    let log = config.log.map(|sink| {
        let context = context.clone();
        move |level: Level, line: &str| {
            show_text(line, |line| sink(context.get(), level.into(), line))
        }
    });
    builder = with(builder, on_alarm, Builder::on_alarm);
    builder = with(builder, on_event, Builder::on_event);
    with(builder, log, Builder::log)
}
