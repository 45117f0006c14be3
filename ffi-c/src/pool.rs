//! Making, changing and freeing a pool.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use corepool::host::{self, Port};
use corepool::{Builder, TaskOptions, ThreadPool, WaitError};

use crate::boundary::{Versioned, c_string, required, status, text, value};
use crate::config::corepool_config;
use crate::hooks::Context;
use crate::job::corepool_finalizer_fn;
use crate::status::{Result, corepool_status};
use crate::values::{UNSET, count, flag, given};
use crate::{tsan, worker};

/// A pool of worker threads.
pub struct corepool_pool {
    pub(crate) pool: ThreadPool,
    pub(crate) finalizer: corepool_finalizer_fn,
    name: CString,
}

impl corepool_pool {
    #[inline(always)]
    pub(crate) fn port<'a>(&'a self, options: &'a TaskOptions) -> Port<'a> {
        Port::new(&self.pool, options).returning_discards()
    }

    /// For calls to which the core, in a forked child, would answer by doing nothing.
    pub(crate) fn live(pool: Option<&Self>) -> Result<&ThreadPool> {
        let pool = &required("pool", pool)?.pool;
        if pool.is_inherited() { Err(WaitError::Forked.into()) } else { Ok(pool) }
    }

    /// Keeps the handle for the length of a call during which one of its tasks may free it.
    ///
    /// # Safety
    /// `pool` is NULL, or a handle that is not yet freed.
    pub(crate) unsafe fn hold(pool: *const Self) -> Result<Arc<Self>> {
        required("pool", (!pool.is_null()).then_some(()))?;
        // SAFETY: every handle comes from `Arc::into_raw`, and the caller's is not yet freed.
        unsafe {
            Arc::increment_strong_count(pool);
            Ok(Arc::from_raw(pool))
        }
    }
}

/// Holds the handle until the pool terminates, since tasks may use it after a free that did not wait.
#[derive(Default)]
pub(crate) struct Keeper(Mutex<Option<Arc<corepool_pool>>>);

impl Keeper {
    fn handle(&self) -> MutexGuard<'_, Option<Arc<corepool_pool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn let_go(&self) {
        let _dropped_after_unlock = self.handle().take();
    }

    pub(crate) fn has_one_worker(&self) -> bool {
        self.handle().as_ref().is_some_and(|handle| handle.pool.config().max_workers == 1)
    }
}

/// # Safety
/// `config` is NULL, or a valid config.
unsafe fn build(
    preset: impl FnOnce() -> Result<Builder>,
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    status(|| {
        let out = required("out", out)?;
        // SAFETY: by this function's contract.
        let config = unsafe { corepool_config::read(config) }?.unwrap_or(corepool_config::unset(0));
        let context = Context::new(config.context, config.destroy_context);
        let mut builder = preset()?.settings(config.settings(&context)?);
        // SAFETY: a valid config's strings are NULL or C strings.
        unsafe {
            builder = with(builder, text("name", config.name)?, Builder::name);
            let prefix = text("thread_name_prefix", config.thread_name_prefix)?;
            builder = with(builder, prefix, Builder::thread_name_prefix);
        }
        let stack_size = given("stack_size", config.stack_size, count)?;
        builder = with(builder, stack_size, Builder::stack_size);
        let block_signals = given("block_signals", config.block_signals, flag)?;
        builder = with(builder, block_signals, Builder::block_signals);
        builder = with(builder, worker::factory(&config, &context), Builder::thread_factory);

        let keeper = Arc::<Keeper>::default();
        let pool = context.add_hooks(builder, &config, &keeper).build()?;
        let name = c_string(pool.name());
        let handle = Arc::new(corepool_pool { pool, finalizer: config.finalizer, name });
        *keeper.handle() = Some(handle.clone());
        context.adopt();
        out.write(Arc::into_raw(handle).cast_mut());
        Ok(())
    })
}

pub(crate) fn with<B, T>(builder: B, value: Option<T>, set: fn(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}

/// Makes a pool, which you free with corepool_free(). No thread starts until a task needs one.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new(
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    let plain = || required("config", (!config.is_null()).then(Builder::default));
    // SAFETY: by the header's rules.
    unsafe { build(plain, config, out) }
}

/// As corepool_new(), with up to `workers` workers, which stay, and an unbounded queue.
/// For this preset and the others `config` may be NULL. What it sets overrides the preset.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new_fixed(
    workers: i64,
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { build(|| count("workers", workers).map(Builder::fixed), config, out) }
}

/// As corepool_new_fixed(), since any pool can schedule. With 0 `workers`, one stays only while
/// there are timers.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new_scheduled(
    workers: i64,
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { build(|| count("workers", workers).map(Builder::scheduled), config, out) }
}

/// One worker and an unbounded queue, so that tasks run in order. It refuses to be resized.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new_single(
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { build(|| Ok(Builder::single()), config, out) }
}

/// The same as corepool_new_single(), since any pool can schedule.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new_single_scheduled(
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { corepool_new_single(config, out) }
}

/// No queue, and workers that come with the load, up to 512, and leave after a minute idle.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_new_cached(
    config: *const corepool_config,
    out: Option<&mut MaybeUninit<*mut corepool_pool>>,
) -> corepool_status {
    // SAFETY: by the header's rules.
    unsafe { build(|| Ok(Builder::cached()), config, out) }
}

/// Shuts the pool down, waits for its tasks, joins its threads and frees it. Timers that are not
/// yet due are discarded and reported. It does not wait when one of the pool's own tasks calls it,
/// nor after a corepool_close() that timed out. Either way the pool's remaining tasks and hooks
/// may go on using the handle, and its futures stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_free(pool: *mut corepool_pool) {
    value(|| {
        if !pool.is_null() {
            // SAFETY: this is the reference that `build` gave out.
            let handle = unsafe { Arc::from_raw(pool) };
            host::release(&handle.pool);
            tsan::observe();
        }
        Ok(())
    })
}

/// The pool's name. The string lasts as long as the pool.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_name(pool: Option<&corepool_pool>) -> *const c_char {
    value(|| Ok(required("pool", pool)?.name.as_ptr()))
}

/// Changes the settings that `changes` sets in one step, or none if the result would be invalid.
/// A backlog gets at once the workers that they allow. No task is interrupted or evicted.
/// A new `rejection_callback` or `thread_factory` comes with its own `context`, which is destroyed
/// when it is replaced.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn corepool_reconfigure(
    pool: Option<&corepool_pool>,
    changes: *const corepool_config,
) -> corepool_status {
    status(|| {
        let pool = corepool_pool::live(pool)?;
        // SAFETY: by the header's rules.
        let mut changes = required("changes", unsafe { corepool_config::read(changes) }?)?;
        changes.check_live()?;
        if changes.lacks_its_callback() && pool.config().rejection.policy().is_none() {
            // It is what corepool_get_config gave, so it asks for no change.
            changes.rejection = UNSET;
        }
        let context = Context::new(changes.context, changes.destroy_context);
        let settings = changes.settings(&context)?;
        match worker::factory(&changes, &context) {
            Some(factory) => corepool::host::reconfigure_with_factory(pool, &settings, factory)?,
            None => pool.reconfigure(settings)?,
        }
        context.adopt();
        Ok(())
    })
}

/// Fills `config` with the live settings that are in force. Callbacks, and the fields that are fixed
/// once the pool is made, are left unset. Pass `sizeof *config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn corepool_get_config(
    pool: Option<&corepool_pool>,
    config: *mut corepool_config,
    size: usize,
) -> corepool_status {
    status(|| {
        let in_force = corepool_config::describing(&corepool_pool::live(pool)?.config(), size);
        // SAFETY: the caller gives the struct's true size.
        unsafe { in_force.write_to("config", config, size) }
    })
}
