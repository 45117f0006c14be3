//! A document's sections, and what they mean for one pool.

use std::collections::BTreeMap;
use std::time::Duration;

use corepool::{ConfigError, Policy, Settings};

use super::settings::{self, BLOCK_TIMEOUT};
use super::tree::{self, Entry, Node};
use super::{Format, values};
use crate::alarm::{AlarmKind, Rules};
use crate::error::DocumentError;
use crate::text::clip;

type Result<T> = std::result::Result<T, DocumentError>;

/// Aliases can make a short document say far more than this.
const MOST_VALUES: usize = 50_000;
const LONGEST_VALUE: usize = 100;

/// A value, and where the document has it.
struct Item {
    /// From the section down, such as `alarms.busy.count`.
    key: String,
    text: String,
    line: usize,
}

#[derive(Default)]
struct Section {
    /// Such as `pools.orders`.
    path: String,
    line: usize,
    items: Vec<Item>,
}

/// A document whose every key is known, and whose every value has the right type.
pub(crate) struct Document {
    pub(super) origin: String,
    defaults: Section,
    pools: BTreeMap<String, Section>,
}

/// What a document asks of one pool.
pub(super) struct Tuning {
    pub(super) settings: Settings,
    pub(super) rules: Rules,
    block_timeout: Option<Option<Duration>>,
}

impl Tuning {
    fn new(sample_interval: Duration) -> Self {
        Self { settings: Settings::new(), rules: Rules::new(sample_interval), block_timeout: None }
    }

    fn take_in(&mut self, section: &Section) -> Result<()> {
        for item in &section.items {
            let (key, text) = (item.key.as_str(), item.text.as_str());
            let result = match key.strip_prefix("alarms.") {
                Some(rule) => self.rules.set(rule, text),
                None if key == BLOCK_TIMEOUT => {
                    values::limit(text).map(|limit| self.block_timeout = Some(limit))
                }
                None => settings::set(&mut self.settings, key, text).expect("the key is known"),
            };
            result.map_err(|wanted| section.blame(item, format!("invalid {text:?}: {wanted}")))?;
        }
        Ok(())
    }
}

impl Section {
    fn blame(&self, item: &Item, cause: String) -> DocumentError {
        DocumentError::new(cause).at(item.line).key(&format!("{}.{}", self.path, item.key))
    }

    fn read(path: String, entry: &Entry) -> Result<Self> {
        let mut section = Self { line: entry.line, items: Vec::new(), path: path.clone() };
        for entry in known_entries(entry, &path, settings::KEYS)? {
            if &*entry.key == "alarms" {
                section.read_alarms(entry)?;
            } else {
                section.add(entry.key.to_string(), entry)?;
            }
        }
        Tuning::new(Duration::from_secs(1)).take_in(&section)?;
        Ok(section)
    }

    fn read_alarms(&mut self, alarms: &Entry) -> Result<()> {
        let (path, kinds) = (format!("{}.alarms", self.path), AlarmKind::ALL.map(AlarmKind::name));
        for rule in known_entries(alarms, &path, &kinds)? {
            let prefix = format!("alarms.{}", rule.key);
            if matches!(&rule.value, Node::Text(text) if !is_blank(text)) {
                self.add(format!("{prefix}.enabled"), rule)?;
                continue;
            }
            let kind = AlarmKind::named(&rule.key).expect("the key is known");
            for entry in known_entries(rule, &format!("{path}.{kind}"), Rules::keys(kind))? {
                self.add(format!("{prefix}.{}", entry.key), entry)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, key: String, entry: &Entry) -> Result<()> {
        let mut item = Item { key, text: String::new(), line: entry.line };
        match &entry.value {
            Node::Text(text) if text.len() <= LONGEST_VALUE => item.text = text.trim().to_owned(),
            Node::Text(_) => return Err(self.blame(&item, "the value is too long".into())),
            Node::Table(_) => return Err(self.blame(&item, "it takes a value, not a table".into())),
        }
        self.items.push(item);
        Ok(())
    }
}

/// YAML's way of writing an empty table.
fn is_blank(text: &str) -> bool {
    matches!(text, "" | "null")
}

fn entries<'a>(table: &'a Entry, path: &str) -> Result<&'a [Entry]> {
    match &table.value {
        Node::Table(entries) => Ok(entries),
        Node::Text(text) if is_blank(text) => Ok(&[]),
        Node::Text(_) => {
            Err(DocumentError::new("expected a table of keys").at(table.line).key(path))
        }
    }
}

fn known_entries<'a>(table: &'a Entry, path: &str, known: &[&str]) -> Result<&'a [Entry]> {
    let entries = entries(table, path)?;
    let Some(stray) = entries.iter().find(|entry| !known.contains(&&*entry.key)) else {
        return Ok(entries);
    };
    let key = if path.is_empty() { stray.key.to_string() } else { format!("{path}.{}", stray.key) };
    Err(DocumentError::new(values::unknown(&stray.key, known)).at(stray.line).key(&key))
}

impl Document {
    pub(crate) fn parse(bytes: &[u8], format: Format, origin: &str) -> Result<Self> {
        let root = tree::parse(bytes, format).map(|value| Entry { key: "".into(), line: 1, value });
        root.and_then(|root| Self::read(&root, origin)).map_err(|error| error.of(origin))
    }

    fn read(root: &Entry, origin: &str) -> Result<Self> {
        let (defaults, pools) = Default::default();
        let (mut document, mut values) = (Self { origin: origin.into(), defaults, pools }, 0);
        let parts = known_entries(root, "", &["defaults", "pools"])?;
        if parts.is_empty() {
            let cause = "the document is empty; to undo every setting, give it an empty \
                         defaults table";
            return Err(DocumentError::new(cause));
        }
        for part in parts {
            if &*part.key == "defaults" {
                document.defaults = Section::read("defaults".into(), part)?;
                continue;
            }
            for pool in entries(part, "pools")? {
                let section = Section::read(format!("pools.{}", clip(&pool.key)), pool)?;
                values += 1 + section.items.len();
                if values > MOST_VALUES {
                    let cause = format!("the document has more than {MOST_VALUES} values");
                    return Err(DocumentError::new(cause).at(pool.line));
                }
                document.pools.insert(pool.key.to_string(), section);
            }
        }
        Ok(document)
    }

    /// The most specific last.
    fn sections(&self, pool: &str) -> impl DoubleEndedIterator<Item = &Section> {
        [Some(&self.defaults), self.pools.get(pool)].into_iter().flatten()
    }

    pub(super) fn tuning(&self, pool: &str, sample_interval: Duration) -> Result<Tuning> {
        let mut tuning = Tuning::new(sample_interval);
        self.sections(pool).try_for_each(|section| tuning.take_in(section))?;
        tuning.rules.check().map_err(|(key, cause)| self.blame(pool, &key, &cause))?;
        match (tuning.block_timeout, tuning.settings.rejection.as_ref().map(|it| it.policy())) {
            (Some(limit), Some(Some(Policy::Block(_)))) => {
                tuning.settings.rejection = Some(Policy::Block(limit).into());
            }
            (Some(_), None) => {
                return Err(self.blame(pool, BLOCK_TIMEOUT, r#"it needs rejection = "block""#));
            }
            _ => {}
        }
        Ok(tuning)
    }

    /// Finds the line behind a pool's objection.
    pub(super) fn blame_for(&self, pool: &str, error: &ConfigError) -> DocumentError {
        self.blame(pool, error.setting, &error.to_string())
    }

    /// Blames `key`, or else a key that the cause names, or else the section.
    fn blame(&self, pool: &str, key: &str, cause: &str) -> DocumentError {
        let find = |is_meant: &dyn Fn(&Item) -> bool| {
            let mut sections = self.sections(pool).rev();
            sections.find_map(|it| Some((it, it.items.iter().find(|item| is_meant(item))?)))
        };
        let found = find(&|item| item.key == key).or_else(|| find(&|it| cause.contains(&it.key)));
        let cause = format!("for pool {pool:?}, {cause}");
        let error = match (found, self.pools.get(pool)) {
            (Some((section, item)), _) => section.blame(item, cause),
            (None, Some(section)) => DocumentError::new(cause).at(section.line).key(&section.path),
            (None, None) => DocumentError::new(cause),
        };
        error.of(&self.origin)
    }

    /// A warning for each section that names none of `pools`.
    pub(super) fn strays(&self, pools: &[&str]) -> Vec<String> {
        const MOST: usize = 20;
        let mut strays = self.pools.iter().filter(|(name, _)| !pools.contains(&name.as_str()));
        let warn = |(name, section): (&String, &Section)| {
            let hint = values::nearest(name, pools).map(|it| format!("; did you mean {it:?}?"));
            let cause = format!("there is no such pool yet{}", hint.unwrap_or_default());
            DocumentError::new(cause).at(section.line).key(&section.path).of(&self.origin)
        };
        let mut warnings: Vec<_> = strays.by_ref().take(MOST).map(warn).collect();
        if let more @ 1.. = strays.count() {
            let cause = format!("{more} more sections name no pool yet");
            warnings.push(DocumentError::new(cause).of(&self.origin));
        }
        warnings.iter().map(DocumentError::to_string).collect()
    }
}
