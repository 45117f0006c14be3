//! Starting, asking and closing a supervisor.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use corepool_ops::{Builder, Error as OpsError, Event, Supervisor};

use super::config::{self, corepool_supervisor_config};
use super::events::{
    corepool_advice_fn, corepool_alarm_fn, corepool_event_fn, corepool_name_fn, show_advice,
    show_alarm, show_event, show_text,
};
use super::without_nul;
use crate::boundary::{array, c_string, give, required, status, text, value};
use crate::hooks::Context;
use crate::pool::corepool_pool;
use crate::status::{COREPOOL_TIMEOUT, Error, Result, corepool_status};
use crate::tsan;

/// Watches and retunes any number of pools, by their names. It keeps none of them open, so they and
/// it may be freed in any order. In a forked child an inherited one gives COREPOOL_FORKED, and can be
/// freed; corepool_supervisor_successor() starts an equal one there.
pub struct corepool_supervisor {
    supervisor: Supervisor,
    context: Arc<Context>,
}

impl corepool_supervisor {
    fn live(handle: Option<&Self>) -> Result<&Supervisor> {
        let supervisor = &required("supervisor", handle)?.supervisor;
        if supervisor.is_inherited() { Err(OpsError::Forked.into()) } else { Ok(supervisor) }
    }

    /// # Safety
    /// `pools` is NULL, or points to `count` handles that are NULL or not yet freed.
    unsafe fn start(
        mut builder: Builder,
        context: Arc<Context>,
        pools: *const *mut corepool_pool,
        count: usize,
    ) -> Result<*mut Self> {
        // SAFETY: by this function's contract.
        for pool in unsafe { array("pools", pools, count) }? {
            // SAFETY: as above.
            builder = builder.pool(corepool_pool::live(unsafe { pool.as_ref() })?);
        }
        let supervisor = builder.start()?;
        context.adopt();
        Ok(Box::into_raw(Box::new(Self { supervisor, context })))
    }

    fn close(&self) -> bool {
        let has_ended = self.supervisor.close();
        tsan::observe();
        has_ended
    }
}

/// Starts a supervisor of `count` pools, which you free with corepool_supervisor_free(). `config` may
/// be NULL. The source's document is applied before this returns. A bad or missing file is
/// COREPOOL_BAD_DOCUMENT; a port that is taken, or an unreadable certificate, COREPOOL_SYSTEM_ERROR.
/// A URL or etcd gets two seconds to answer; failing that, the pools keep their settings until a good
/// document comes.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_supervisor_new(
    config: *const corepool_supervisor_config,
    pools: *const *mut corepool_pool,
    count: usize,
    out: Option<&mut MaybeUninit<*mut corepool_supervisor>>,
) -> corepool_status {
    status(|| {
        let out = required("out", out)?;
        // SAFETY: by the header's rules.
        unsafe {
            let (builder, context) = corepool_supervisor_config::translate(config)?;
            out.write(corepool_supervisor::start(builder, context, pools, count)?);
        }
        Ok(())
    })
}

/// Starts a supervisor of `count` pools, with the config and the last applied document of
/// `supervisor`, which may be inherited across fork or closed. You free both. It waits for no source.
/// In a child it listens only if given port 0 or a range, since a single port is the parent's.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_supervisor_successor(
    supervisor: Option<&corepool_supervisor>,
    pools: *const *mut corepool_pool,
    count: usize,
    out: Option<&mut MaybeUninit<*mut corepool_supervisor>>,
) -> corepool_status {
    status(|| {
        let (old, out) = (required("supervisor", supervisor)?, required("out", out)?);
        let (builder, context) = (old.supervisor.successor(), old.context.clone());
        // SAFETY: by the header's rules.
        out.write(unsafe { corepool_supervisor::start(builder, context, pools, count) }?);
        Ok(())
    })
}

/// Stops listening, following and sampling, and joins the threads. Pools keep their settings. Events
/// that are already raised have two seconds to reach their callbacks, and after that none is called
/// again. COREPOOL_TIMEOUT if a callback has yet to return, as when it is the caller. From then on,
/// adding a pool or applying a document is COREPOOL_SHUT_DOWN.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_supervisor_close(
    supervisor: Option<&corepool_supervisor>,
) -> corepool_status {
    status(|| {
        corepool_supervisor::live(supervisor)?;
        let has_ended = required("supervisor", supervisor)?.close();
        let in_callback = "the supervisor is closed, but one of its callbacks has yet to return";
        has_ended.then_some(()).ok_or_else(|| Error::new(COREPOOL_TIMEOUT, in_callback))
    })
}

/// Closes the supervisor, and frees it. Callbacks may use the handle while this waits for them, but
/// one that outlasts the two seconds must not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_supervisor_free(supervisor: *mut corepool_supervisor) {
    value(|| {
        // SAFETY: it is NULL, or the box that `start` gave out. It is only shared until it is closed.
        unsafe {
            if let Some(handle) = supervisor.as_ref() {
                handle.close();
                drop(Box::from_raw(supervisor));
            }
        }
        Ok(())
    })
}

/// Adds a pool, and applies its section. Its name must be new, or that of a pool that is shut down.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_supervisor_add_pool(
    supervisor: Option<&corepool_supervisor>,
    pool: Option<&corepool_pool>,
) -> corepool_status {
    status(|| Ok(corepool_supervisor::live(supervisor)?.add_pool(corepool_pool::live(pool)?)?))
}

/// Stops watching the pool of this name, which keeps its settings. `removed`, which may be NULL, says
/// whether there was one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_supervisor_remove_pool(
    supervisor: Option<&corepool_supervisor>,
    name: *const c_char,
    removed: Option<&mut MaybeUninit<bool>>,
) -> corepool_status {
    status(|| {
        // SAFETY: by the header's rules.
        let name = required("name", unsafe { text("name", name) }?)?;
        let was_there = corepool_supervisor::live(supervisor)?.remove_pool(name);
        give(removed, || was_there);
        Ok(())
    })
}

/// Applies the `length` bytes of `document` in place of the last one: all of it, or with
/// COREPOOL_BAD_DOCUMENT none. `format` is "toml", "yaml" or "json"; NULL is the source's, or else
/// TOML. Either way `visit`, which may be NULL, is shown the change or the refusal on this thread.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_supervisor_apply(
    supervisor: Option<&corepool_supervisor>,
    document: *const c_char,
    length: usize,
    format: *const c_char,
    visit: corepool_event_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        let supervisor = corepool_supervisor::live(supervisor)?;
        // SAFETY: by the header's rules.
        let (document, format) =
            unsafe { (array("document", document.cast::<u8>(), length)?, config::format(format)?) };
        let applied = supervisor.apply(document, format);
        if let Some(visit) = visit {
            let show = |event| show_event(&event, |view| visit(context, view));
            match &applied {
                Ok(change) => show(Event::Change(change.clone())),
                Err(OpsError::Document(error)) => show(Event::Refused(error.clone())),
                Err(_) => {}
            }
        }
        Ok(applied.map(drop)?)
    })
}

fn give_text(
    supervisor: Option<&corepool_supervisor>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    ask: fn(&Supervisor) -> Option<String>,
) -> corepool_status {
    status(|| {
        let (supervisor, out) = (corepool_supervisor::live(supervisor)?, required("out", out)?);
        let text = ask(supervisor).map(|text| c_string(&without_nul(text)));
        out.write(text.map_or(ptr::null_mut(), CString::into_raw));
        Ok(())
    })
}

/// The dashboard's address, such as "http://127.0.0.1:9100", or NULL while it is not listening. Free
/// it with corepool_supervisor_text_free().
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_supervisor_url(
    supervisor: Option<&corepool_supervisor>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
) -> corepool_status {
    give_text(supervisor, out, Supervisor::url)
}

/// The metrics now, in Prometheus's text format. Free it with corepool_supervisor_text_free().
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_supervisor_prometheus(
    supervisor: Option<&corepool_supervisor>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
) -> corepool_status {
    give_text(supervisor, out, |supervisor| Some(supervisor.prometheus()))
}

/// Each pool's settings, statistics, running tasks, alarms and advice, and recent events, as JSON.
/// Free it with corepool_supervisor_text_free().
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_supervisor_json(
    supervisor: Option<&corepool_supervisor>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
) -> corepool_status {
    give_text(supervisor, out, |supervisor| Some(supervisor.json()))
}

/// Frees a text that a supervisor gave, which may outlive the supervisor. Do not change its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_supervisor_text_free(text: *mut c_char) {
    value(|| {
        // SAFETY: it came from `CString::into_raw`, and is as long as it was.
        drop((!text.is_null()).then(|| unsafe { CString::from_raw(text) }));
        Ok(())
    })
}

/// Calls `visit` on this thread with each pool's name.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_supervisor_pools(
    supervisor: Option<&corepool_supervisor>,
    visit: corepool_name_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        let visit = required("visit", visit)?;
        for name in corepool_supervisor::live(supervisor)?.pools() {
            show_text(&name, |name| visit(context, name));
        }
        Ok(())
    })
}

/// Calls `visit` on this thread for each alarm that is not yet resolved, silenced ones included.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_supervisor_alarms(
    supervisor: Option<&corepool_supervisor>,
    visit: corepool_alarm_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        let visit = required("visit", visit)?;
        for alarm in corepool_supervisor::live(supervisor)?.alarms() {
            show_alarm(&alarm, |view| visit(context, view));
        }
        Ok(())
    })
}

/// Calls `visit` on this thread for each pool whose recent samples show a sizing problem. It changes
/// nothing.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_supervisor_advice(
    supervisor: Option<&corepool_supervisor>,
    visit: corepool_advice_fn,
    context: *mut c_void,
) -> corepool_status {
    status(|| {
        let visit = required("visit", visit)?;
        for advice in corepool_supervisor::live(supervisor)?.advice() {
            show_advice(&advice, |view| visit(context, view));
        }
        Ok(())
    })
}
