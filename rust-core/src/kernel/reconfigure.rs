//! Reading and changing a running pool's settings.

use std::mem;
use std::sync::Arc;

use super::{Kernel, Locked, ThreadFactory};
use crate::error::ConfigError;
use crate::settings::{Config, Settings};
use crate::sync::atomic::Ordering;

impl Kernel {
    pub(crate) fn config(&self) -> Config {
        if self.is_inherited() { self.initial.clone() } else { self.inbox().config.clone() }
    }

    pub(crate) fn reconfigure(
        self: &Arc<Self>,
        changes: &Settings,
        factory: Option<&ThreadFactory>,
    ) -> Result<(), ConfigError> {
        self.check_changeable(changes)?;
        let pool = self.lock();
        let (declared, overrides) = (changes.or(&pool.declared), pool.overrides.without(changes));
        self.put_in_force(pool, declared, overrides, factory)
    }

    pub(crate) fn set_overrides(self: &Arc<Self>, overrides: &Settings) -> Result<(), ConfigError> {
        self.check_changeable(overrides)?;
        let pool = self.lock();
        let declared = pool.declared.clone();
        self.put_in_force(pool, declared, overrides.clone(), None)
    }

    pub(crate) fn try_overrides(&self, overrides: &Settings) -> Result<Config, ConfigError> {
        self.check_changeable(overrides)?;
        let settings = overrides.or(&self.inbox().declared);
        settings.resolve(self.cpus)
    }

    fn check_changeable(&self, changes: &Settings) -> Result<(), ConfigError> {
        if self.is_inherited() {
            let problem = "it was inherited across fork; create a new one in the child";
            return Err(ConfigError::new("pool", format_args!("{:?}", self.hooks.pool), problem));
        }
        if self.resizable { Ok(()) } else { changes.check_single() }
    }

    fn put_in_force(
        &self,
        mut pool: Locked<'_>,
        declared: Settings,
        overrides: Settings,
        factory: Option<&ThreadFactory>,
    ) -> Result<(), ConfigError> {
        let config = overrides.or(&declared).resolve(self.cpus)?;
        self.has_deadlines.store(config.has_deadlines(), Ordering::Relaxed);
        let raised_max = config.max_workers > pool.config.max_workers;
        // These may hold the last references to a rejection callback or a thread factory.
        let old = (
            mem::replace(&mut pool.declared, declared),
            mem::replace(&mut pool.overrides, overrides),
            mem::replace(&mut pool.config, config),
            factory.and_then(|factory| pool.factory.replace(factory.clone())),
        );
        pool.later(|kernel| kernel.hooks.attempt("old setting's destructor", || drop(old)));

        if raised_max {
            pool.grow_to(pool.config.max_workers);
        }
        pool.grow();
        pool.call_all();
        pool.release_blocked();
        pool.apply_shutdown_policies();
        Ok(())
    }
}
