//! The one thread that runs the program's callbacks.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use crate::alarm::Alarm;
use crate::event::{Event, Level};
use crate::mailbox::Mailbox;
use crate::{lock, os, text};

/// An alarm or a page goes out without the host's details rather than wait longer for them.
const PATIENCE: Duration = Duration::from_millis(250);

/// What a host knows of the task on one thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskDetail {
    /// Used if the task has no name of its own.
    pub name: Option<String>,
    /// Its call stack.
    pub stack: Option<String>,
    /// The thread's name, if the host gave it one of its own.
    pub worker: Option<String>,
}

/// By `pthread_t`.
pub(crate) type Details = HashMap<u64, TaskDetail>;

type Handler<T> = Option<Arc<dyn Fn(&T) + Send + Sync>>;
type Log = dyn Fn(Level, &str) + Send + Sync;
type Describe = dyn Fn(&[u64]) -> Details + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Callbacks {
    pub(crate) on_alarm: Handler<Alarm>,
    pub(crate) on_event: Handler<Event>,
    pub(crate) log: Option<Arc<Log>>,
    pub(crate) describe: Option<Arc<Describe>>,
}

impl Callbacks {
    fn log(&self, level: Level, message: &str) {
        let message = text::one_line(message);
        let logged = self.log.as_ref().and_then(|log| contain(|| log(level, &message)));
        if logged.is_none() {
            os::write_to_stderr(&format!("corepool: {message}\n"));
        }
    }

    fn attempt<T>(&self, name: &str, callback: impl FnOnce() -> T) -> Option<T> {
        let result = contain(callback);
        if result.is_none() {
            self.log(Level::Error, &format!("the supervisor's {name} callback panicked"));
        }
        result
    }

    fn describe(&self, threads: &[u64]) -> Details {
        let describe = self.describe.as_ref();
        let details = describe.and_then(|ask| self.attempt("describe_tasks", || ask(threads)));
        details.unwrap_or_default()
    }
}

fn contain<T>(callback: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(callback)).ok()
}

type Reply = (Mutex<Option<Details>>, Condvar);

enum Errand {
    Tell(Event),
    Describe(Vec<u64>, Weak<Reply>),
}

thread_local! {
    /// The address of the courier that this thread serves.
    static SERVING: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Courier {
    pub(crate) callbacks: Callbacks,
    errands: Mailbox<Errand>,
    /// A request for details timed out, and the thread has not got to it since.
    is_behind: AtomicBool,
    is_dismissed: AtomicBool,
}

impl Courier {
    pub(crate) fn new(callbacks: Callbacks) -> Self {
        let (is_behind, is_dismissed) = Default::default();
        Self { callbacks, errands: Mailbox::new(), is_behind, is_dismissed }
    }

    pub(crate) fn tell(&self, event: Event) {
        self.errands.post(Errand::Tell(event));
    }

    pub(crate) fn is_this_thread(&self) -> bool {
        SERVING.get() == std::ptr::from_ref(self).addr()
    }

    /// Asks the host about `threads`, and gives up soon.
    pub(crate) fn describe(&self, threads: Vec<u64>) -> Details {
        if self.callbacks.describe.is_none() || threads.is_empty() {
            return Details::new();
        }
        if self.is_this_thread() {
            return self.callbacks.describe(&threads);
        }
        if self.is_behind.load(Ordering::Relaxed) {
            return Details::new();
        }
        let reply = Arc::<Reply>::default();
        self.errands.post(Errand::Describe(threads, Arc::downgrade(&reply)));
        let waited = reply.1.wait_timeout_while(lock(&reply.0), PATIENCE, |it| it.is_none());
        let details = waited.unwrap_or_else(PoisonError::into_inner).0.take();
        if details.is_none() {
            self.is_behind.store(true, Ordering::Relaxed);
            // The thread clears the mark on any errand, and this one is sure to follow it.
            self.errands.post(Errand::Describe(Vec::new(), Weak::new()));
        }
        details.unwrap_or_default()
    }

    /// The thread ends when it has delivered what it has.
    pub(crate) fn finish(&self) {
        self.errands.close();
    }

    /// The thread ends when the callback that it is in returns.
    pub(crate) fn dismiss(&self) {
        self.is_dismissed.store(true, Ordering::Release);
        self.finish();
    }

    /// Also stops in a child that a callback forked.
    fn is_on_duty(&self, process: u32) -> bool {
        !self.is_dismissed.load(Ordering::Acquire) && process == std::process::id()
    }

    pub(crate) fn run(&self) {
        SERVING.set(std::ptr::from_ref(self).addr());
        let (callbacks, process) = (&self.callbacks, std::process::id());
        while self.is_on_duty(process)
            && let Some((errand, lost)) = self.errands.take()
        {
            self.is_behind.store(false, Ordering::Relaxed);
            if lost > 0 {
                callbacks.log(Level::Warning, &format!("a slow callback cost {lost} events"));
            }
            match errand {
                Errand::Tell(event) => {
                    match (&event, &callbacks.on_alarm) {
                        (Event::Alarm(alarm), Some(on_alarm)) => {
                            callbacks.attempt("on_alarm", || on_alarm(alarm));
                        }
                        _ => callbacks.log(event.level(), &event.to_string()),
                    }
                    if let Some(on_event) = &callbacks.on_event
                        && self.is_on_duty(process)
                    {
                        callbacks.attempt("on_event", || on_event(&event));
                    }
                }
                Errand::Describe(threads, reply) => {
                    if let Some(reply) = reply.upgrade() {
                        let details = callbacks.describe(&threads);
                        *lock(&reply.0) = Some(details);
                        reply.1.notify_one();
                    }
                }
            }
        }
    }
}
