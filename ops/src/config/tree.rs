//! TOML, YAML and JSON, read into one kind of tree that remembers its lines.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_core::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::de::{DeTable, DeValue};

use super::{Format, MAX_DOCUMENT_BYTES, MAX_DOCUMENT_DEPTH};
use crate::error::DocumentError;

type Result<T> = std::result::Result<T, DocumentError>;

/// Scalars stay text, so `60` and `"60"` mean the same in every format.
#[derive(Clone)]
pub(super) enum Node {
    Text(Rc<str>),
    /// Shared, so that YAML's aliases cost nothing until they are visited.
    Table(Rc<[Entry]>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: Rc<str>,
    pub(super) line: usize,
    pub(super) value: Node,
}

pub(super) fn parse(bytes: &[u8], format: Format) -> Result<Node> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(DocumentError::new("the document is larger than 1 MiB"));
    }
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    // Text that is pasted from a web page has no-break spaces, which nobody can see to mend.
    let text = text.replace('\u{a0}', " ");
    let lines = Lines::of(&text);
    if is_garbled {
        let line = lines.at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        return Err(DocumentError::new("this is not UTF-8; save it as UTF-8").at(line));
    }
    // YAML would take it for the end, and a file that is being written can hold a run of them.
    if let Some(at) = text.find('\0') {
        return Err(DocumentError::new("there is a NUL byte").at(lines.at(at)));
    }
    if text.trim().is_empty() {
        return Ok(Node::Text("".into()));
    }
    match format {
        Format::Toml => {
            let table = DeTable::parse(&text).map_err(|error| {
                let at = error.span().map_or(0, |span| span.start);
                syntax("TOML", error.message(), lines.at(at)).key(lines.key_at(at))
            })?;
            from_toml(table.get_ref(), &lines, 1)
        }
        Format::Json => from_json(serde_json::from_str(&text).map_err(json_error)?, &lines, 1),
        Format::Yaml => {
            Yaml { events: Parser::new_from_str(&text), anchors: HashMap::new(), deepest: 0 }.read()
        }
    }
}

struct Lines<'a> {
    text: &'a str,
    breaks: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, breaks: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn at(&self, offset: usize) -> usize {
        self.breaks.partition_point(|&at| at < offset) + 1
    }

    /// The key that a TOML line assigns, as it is written there.
    fn key_at(&self, offset: usize) -> &str {
        let line = self.text.lines().nth(self.at(offset) - 1).unwrap_or_default();
        line.split_once('=').filter(|(key, _)| !key.contains('#')).map_or("", |(key, _)| key.trim())
    }
}

fn syntax(format: &str, problem: impl fmt::Display, line: usize) -> DocumentError {
    DocumentError::new(format!("this is not valid {format}: {problem}")).at(line)
}

fn no_list(key: &str, line: usize) -> DocumentError {
    DocumentError::new("nothing here takes a list; pools are keyed by name").at(line).key(key)
}

fn check_depth(depth: usize, line: usize) -> Result<()> {
    if depth <= MAX_DOCUMENT_DEPTH {
        return Ok(());
    }
    Err(DocumentError::new(format!("tables nest more than {MAX_DOCUMENT_DEPTH} deep")).at(line))
}

fn table(entries: Vec<Entry>) -> Result<Node> {
    let mut seen = HashSet::new();
    match entries.iter().find(|entry| !seen.insert(&entry.key)) {
        Some(again) => Err(DocumentError::new("duplicate key").at(again.line).key(&again.key)),
        None => Ok(Node::Table(entries.into())),
    }
}

fn from_toml(source: &DeTable<'_>, lines: &Lines<'_>, depth: usize) -> Result<Node> {
    let mut entries = Vec::new();
    for (key, value) in source {
        let line = lines.at(key.span().start);
        check_depth(depth, line)?;
        let as_written = || Node::Text(lines.text[value.span()].into());
        let value = match value.get_ref() {
            DeValue::Table(inner) => from_toml(inner, lines, depth + 1)?,
            DeValue::Array(_) => return Err(no_list(key.get_ref(), line)),
            DeValue::String(text) => Node::Text(text.as_ref().into()),
            DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| as_written(), |number| Node::Text(number.to_string().into())),
            DeValue::Float(number) => Node::Text(number.as_str().into()),
            _ => as_written(),
        };
        entries.push(Entry { key: key.get_ref().as_ref().into(), line, value });
    }
    entries.sort_by_key(|entry| entry.line);
    table(entries)
}

fn json_error(error: serde_json::Error) -> DocumentError {
    syntax("JSON", &error, error.line())
}

/// An object's members, unparsed and with duplicates kept.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> std::result::Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn from_json(source: &RawValue, lines: &Lines<'_>, depth: usize) -> Result<Node> {
    // Raw values are slices of the document.
    let line_of = |raw: &RawValue| lines.at(raw.get().as_ptr().addr() - lines.text.as_ptr().addr());
    let (text, line) = (source.get(), line_of(source));
    let invalid = |error| json_error(error).at(line);
    match text.as_bytes()[0] {
        b'[' => Err(no_list("", line)),
        b'"' => Ok(Node::Text(serde_json::from_str::<String>(text).map_err(invalid)?.into())),
        b'{' => {
            check_depth(depth, line)?;
            let members = serde_json::Deserializer::from_str(text).deserialize_map(Members);
            let entries = members.map_err(invalid)?.into_iter().map(|(key, raw)| {
                let value =
                    from_json(raw, lines, depth + 1).map_err(|error| within(&key, error))?;
                Ok(Entry { key: key.into(), line: line_of(raw), value })
            });
            table(entries.collect::<Result<_>>()?)
        }
        _ => Ok(Node::Text(text.into())),
    }
}

/// Puts `key` in front of the key that an error names.
fn within(key: &str, error: DocumentError) -> DocumentError {
    let path = error.key.as_ref().map_or_else(|| key.to_owned(), |inner| format!("{key}.{inner}"));
    error.key(&path)
}

struct Yaml<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Each with how many levels of tables it has, since an alias nests as deep as a copy would.
    anchors: HashMap<usize, (Node, usize)>,
    /// The deepest level within the node that is being read.
    deepest: usize,
}

impl<'a> Yaml<'a> {
    /// Merges copy entries, so without a limit a small document could fill the memory.
    const MOST_MERGED: usize = 16;

    fn next(&mut self) -> Result<(Event<'a>, usize)> {
        loop {
            let next = self.events.next().transpose();
            match next.map_err(|error| syntax("YAML", error.info(), error.marker().line()))? {
                Some((Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _)) => {}
                Some((event, span)) => return Ok((event, span.start.line())),
                None => return Ok((Event::StreamEnd, 0)),
            }
        }
    }

    fn read(mut self) -> Result<Node> {
        let root = self.node(1)?.unwrap_or(Node::Text("".into()));
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::Scalar(text, ..), _) if matches!(&*text, "" | "~") => {}
                (_, line) => return Err(DocumentError::new("there is a second document").at(line)),
            }
        }
    }

    /// Nothing, at the end of a mapping or of the stream.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let (above, outer) = (depth - 1, std::mem::replace(&mut self.deepest, depth - 1));
        let (node, anchor) = match self.next()? {
            (Event::Scalar(text, ScalarStyle::Plain, anchor, _), _) if text == "~" => {
                (Node::Text("null".into()), anchor)
            }
            (Event::Scalar(text, _, anchor, _), _) => (Node::Text(text.as_ref().into()), anchor),
            (Event::MappingStart(anchor, _), line) => {
                check_depth(depth, line)?;
                self.deepest = depth;
                (self.mapping(depth)?, anchor)
            }
            (Event::Alias(anchor), line) => {
                let circular = || syntax("YAML", "an alias refers to itself", line);
                let (node, levels) = self.anchors.get(&anchor).cloned().ok_or_else(circular)?;
                self.deepest = above + levels;
                check_depth(self.deepest, line)?;
                (node, 0)
            }
            (Event::SequenceStart(..), line) => return Err(no_list("", line)),
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.deepest - above));
        }
        self.deepest = self.deepest.max(outer);
        Ok(Some(node))
    }

    fn mapping(&mut self, depth: usize) -> Result<Node> {
        let (mut entries, mut merged) = (Vec::new(), None);
        loop {
            let (key, line): (Rc<str>, _) = match self.next()? {
                (Event::Scalar(key, ..), line) => (key.as_ref().into(), line),
                (Event::MappingEnd, _) => break,
                (_, line) => return Err(DocumentError::new("a key must be text").at(line)),
            };
            match self.node(depth + 1).map_err(|error| within(&key, error))? {
                Some(Node::Table(base))
                    if &*key == "<<" && merged.is_none() && base.len() <= Self::MOST_MERGED =>
                {
                    merged = Some(base);
                }
                value => entries.extend(value.map(|value| Entry { key, line, value })),
            }
        }
        for entry in merged.iter().flat_map(|base| base.iter()) {
            if entries.iter().all(|own| own.key != entry.key) {
                entries.push(entry.clone());
            }
        }
        table(entries)
    }
}
