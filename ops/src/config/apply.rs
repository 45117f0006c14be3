//! Putting a document in force on every pool, or on none.

use std::sync::Arc;

use super::document::{Document, Tuning};
use super::settings::spell_config;
use crate::error::DocumentError;
use crate::event::{Change, Event, SettingChange};
use crate::hub::Hub;
use crate::lock;
use crate::watched::Watched;

/// What is in force.
#[derive(Clone, Default)]
pub(crate) struct Applied {
    document: Option<Arc<Document>>,
    /// The last good text from the source. Until that changes, it does not undo a later `apply`.
    pub(crate) source_text: Option<Arc<[u8]>>,
}

impl Watched {
    fn spell(&self) -> Vec<(String, String)> {
        let settings = spell_config(&self.monitor.config()).into_iter();
        let settings = settings.map(|(key, value)| (key.to_owned(), value));
        settings.chain(lock(&self.record).rules.spell()).collect()
    }
}

impl Hub {
    pub(crate) fn apply(
        &self,
        document: Arc<Document>,
        source_text: Option<&[u8]>,
    ) -> Result<Change, DocumentError> {
        let _tuning = self.start_tuning()?;
        let (pools, previous) = (self.pools(), self.applied.get());
        let settings = self.tune(&pools, &document, previous.document.as_deref())?;
        let names: Vec<_> = pools.iter().map(|pool| pool.monitor.name()).collect();
        let change =
            Change { origin: document.origin.clone(), settings, warnings: document.strays(&names) };
        let source_text = source_text.map(Arc::from).or(previous.source_text);
        self.applied.set(Applied { document: Some(document), source_text });

        lock(&self.journal).applied += 1;
        self.emit(Event::Change(change.clone()));
        change.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        Ok(change)
    }

    pub(crate) fn take_over(&self, applied: Applied) -> Result<(), DocumentError> {
        if let Some(document) = &applied.document {
            self.tune(&self.pools(), document, None)?;
        }
        self.applied.set(applied);
        Ok(())
    }

    /// The caller holds `tuning`.
    pub(crate) fn tune_newcomer(&self, pool: &Arc<Watched>) -> Result<(), DocumentError> {
        let Some(document) = self.applied.get().document else { return Ok(()) };
        let settings = self.tune(std::slice::from_ref(pool), &document, None)?;
        if !settings.is_empty() {
            let origin = document.origin.clone();
            self.emit(Event::Change(Change { origin, settings, warnings: Vec::new() }));
        }
        Ok(())
    }

    fn tune(
        &self,
        pools: &[Arc<Watched>],
        document: &Document,
        previous: Option<&Document>,
    ) -> Result<Vec<SettingChange>, DocumentError> {
        let tuning_of = |pool: &Watched, document: &Document| {
            document.tuning(pool.monitor.name(), self.plan.sample_interval)
        };
        let check = |pool: &Arc<Watched>| {
            let tuning = tuning_of(pool, document)?;
            let checked = pool.monitor.try_overrides(&tuning.settings);
            checked.map(|_| tuning).map_err(|it| document.blame_for(pool.monitor.name(), &it))
        };
        let tunings = pools.iter().map(check).collect::<Result<Vec<Tuning>, _>>()?;
        let before: Vec<_> = pools.iter().map(|pool| pool.spell()).collect();

        for (at, (pool, tuning)) in pools.iter().zip(&tunings).enumerate() {
            // It can fail only if the program has reconfigured the pool since the check.
            let Err(error) = pool.monitor.set_overrides(&tuning.settings) else { continue };
            for done in &pools[..at] {
                let old = previous.and_then(|previous| tuning_of(done, previous).ok());
                let old = old.map(|tuning| tuning.settings).unwrap_or_default();
                if let Err(error) = done.monitor.set_overrides(&old) {
                    self.warn(format!("could not restore pool {:?}: {error}", done.monitor.name()));
                }
            }
            return Err(document.blame_for(pool.monitor.name(), &error));
        }

        let mut changes = Vec::new();
        for ((pool, tuning), before) in pools.iter().zip(tunings).zip(before) {
            lock(&pool.record).rules = tuning.rules;
            let pairs = before.into_iter().zip(pool.spell()).filter(|(old, new)| old != new);
            changes.extend(pairs.map(|((key, old), (_, new))| SettingChange {
                pool: pool.monitor.name().to_owned(),
                key,
                old,
                new,
            }));
        }
        Ok(changes)
    }
}
