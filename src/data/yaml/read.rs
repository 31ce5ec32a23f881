//! Builds values from events: aliases, merge keys, tags and the limits on all three.

use std::collections::{HashMap, HashSet};

use base64::Engine as _;

use super::events::{Events, Kind, Stream};
use super::quick::Quick;
use super::scalar::{old_boolean, resolve};
use super::verbatim::{Region, place_block_items};
use crate::data::value::{MAX_DEPTH, Map, Str, Value};

/// How much data aliases may add to one input, in bytes of text plus [`NODE_WEIGHT`] for each node.
const MAX_ALIAS_GROWTH: usize = 64 << 20;
const NODE_WEIGHT: usize = 32;
/// Bounds the memory that one input takes, which its size in bytes does not.
const MAX_EVENTS: usize = 10_000_000;

#[derive(Debug)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
    pub hint: Option<&'static str>,
}

impl SyntaxError {
    pub fn new(offset: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError { offset, message: message.into(), hint: None }
    }

    fn hint(self, hint: &'static str) -> SyntaxError {
        SyntaxError { hint: Some(hint), ..self }
    }
}

/// A value together with the text that it came from.
#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub region: Region,
    /// Offsets of unquoted values such as `yes` and `NO`, on which the Go tools disagree.
    pub old_booleans: Vec<usize>,
}

/// The parts of a `List` or `ResourceList` are objects in their own right, so they have own nodes.
#[derive(Debug)]
pub struct Document {
    pub root: Node,
    pub items: Vec<Node>,
    pub function_config: Option<Node>,
}

/// Reads every document that is not empty.
pub fn read(text: &str) -> Result<Vec<Document>, SyntaxError> {
    read_quickly(text).unwrap_or_else(|| read_thoroughly(text))
}

/// Returns `None` if libyaml has to read the text, or to say what is wrong with it.
pub fn read_quickly(text: &str) -> Option<Result<Vec<Document>, SyntaxError>> {
    let mut reader = Reader::new(text, Quick::new(text)?);
    let result = reader.documents();
    // libyaml would take seconds to arrive at the same count.
    if result.is_ok() || reader.count > MAX_EVENTS { Some(result) } else { None }
}

pub fn read_thoroughly(text: &str) -> Result<Vec<Document>, SyntaxError> {
    // libyaml ends a line at these too, where `verbatim` does not.
    let has_odd_breaks = !text.is_ascii() && text.contains(['\u{85}', '\u{2028}', '\u{2029}']);
    Reader { has_odd_breaks, ..Reader::new(text, Events::new(text)) }
        .documents()
        .map_err(|error| with_likely_cause(error, text))
}

/// Reads text that holds at most one document.
pub fn read_value(text: &str) -> Result<Value, SyntaxError> {
    let mut documents = read(text)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(SyntaxError::new(second.root.region.content, "expected one document, found more")),
        (first, None) => Ok(first.map(|document| document.root.value).unwrap_or_default()),
    }
}

fn with_likely_cause(mut error: SyntaxError, text: &str) -> SyntaxError {
    error.offset = text.floor_char_boundary(error.offset);
    let start = text[..error.offset].rfind('\n').map_or(0, |at| at + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let indentation = &line[..line.len() - line.trim_start().len()];
    let hint = if indentation.contains('\t') || text[error.offset..].starts_with('\t') {
        error.message = "this line is indented with a tab".into();
        "YAML is indented with spaces only; replace the tab"
    } else if indentation.contains('\u{a0}') {
        "this line is indented with no-break spaces; retype the indentation"
    } else if text[..start + line.len()].lines().rev().take(2).any(|line| line.contains(":\u{a0}")) {
        "a no-break space follows a colon on this line or the one above; retype it"
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove it, and the other one"
    } else if line.starts_with("<<<<<<<") || line.starts_with("=======") {
        "resolve the merge conflict"
    } else if line.contains("${") {
        "put the value in quotes: YAML gives `: `, ` #`, and inside `{}` or `[]` also braces and commas, a meaning"
    } else {
        return error;
    };
    error.hint.get_or_insert(hint);
    error
}

struct Anchor {
    value: Value,
    offset: usize,
    weight: usize,
    height: usize,
}

/// The first event of a node, with what outlives it.
struct Start {
    kind: Kind,
    offset: usize,
    anchor: Option<Box<str>>,
    scalar: Value,
    is_merge: bool,
}

struct Reader<'a, S> {
    text: &'a str,
    events: S,
    /// The entries so far of every open map, so that each map is allocated once, at its size.
    entries: Vec<(Str, Value)>,
    anchors: HashMap<Box<str>, Anchor>,
    /// Size so far with aliases written out, and the part of it that they added.
    weight: usize,
    growth: usize,
    deepest: usize,
    count: usize,
    has_odd_breaks: bool,
    /// The earliest anchor used since this was last reset.
    earliest_anchor: usize,
    /// Where the last scalar, alias or bracket ended, and where the last event began.
    content_end: usize,
    event_start: usize,
    old_booleans: Vec<usize>,
    items: Vec<Node>,
    function_config: Option<Node>,
}

impl<'a, S: Stream> Reader<'a, S> {
    fn new(text: &'a str, events: S) -> Reader<'a, S> {
        Reader {
            text,
            events,
            entries: Vec::new(),
            anchors: HashMap::new(),
            weight: 0,
            growth: 0,
            deepest: 0,
            count: 0,
            has_odd_breaks: false,
            earliest_anchor: usize::MAX,
            content_end: 0,
            event_start: 0,
            old_booleans: Vec::new(),
            items: Vec::new(),
            function_config: None,
        }
    }

    fn documents(&mut self) -> Result<Vec<Document>, SyntaxError> {
        let (mut documents, mut begin) = (Vec::new(), 0);
        while self.events.next()?.kind == Kind::DocumentStart {
            self.anchors.clear();
            let start = self.start(false)?;
            let mut root = self.node(start, 0)?;
            let end = self.events.next()?.span;
            root.region.place_document(begin..end.start.min(self.text.len()));
            begin = end.end.min(self.text.len());
            self.old_booleans.clear();
            let (items, function_config) = (std::mem::take(&mut self.items), self.function_config.take());
            if !root.value.is_null() {
                documents.push(Document { root, items, function_config });
            }
        }
        Ok(documents)
    }

    /// Keys keep their spelling, so `on:` and `80:` are the strings that they look like.
    #[inline(always)]
    fn start(&mut self, is_key: bool) -> Result<Start, SyntaxError> {
        let event = self.events.next()?;
        let offset = event.span.start;
        let mut start = Start {
            kind: event.kind,
            offset,
            anchor: (!event.anchor.is_empty()).then(|| event.anchor.into()),
            scalar: Value::Null,
            is_merge: false,
        };
        self.event_start = offset;
        self.count += 1;
        if self.count > MAX_EVENTS {
            return Err(SyntaxError::new(
                offset,
                format!("the input has more than the limit of {MAX_EVENTS} keys and values"),
            )
            .hint("split it"));
        }
        self.weight += NODE_WEIGHT + event.text.len();
        let closes_flow = || self.text[offset.min(self.text.len())..].starts_with([']', '}']);
        match event.kind {
            Kind::Scalar { plain } => {
                self.content_end = event.span.end;
                let plain = plain && event.tag.is_empty();
                start.is_merge = is_key && event.text == "<<" && (plain || event.tag.ends_with(":merge"));
                start.scalar = match (is_key, plain) {
                    (false, true) => resolve(event.text).unwrap_or_else(|| event.text.into()),
                    (false, false) if !event.tag.is_empty() => tagged(event.tag, event.text, offset)?,
                    _ => event.text.into(),
                };
                if plain && matches!(start.scalar, Value::Bool(_)) && old_boolean(event.text).is_some() {
                    self.old_booleans.push(offset);
                }
            }
            Kind::Alias => self.content_end = event.span.end,
            Kind::End if !event.span.is_empty() && closes_flow() => self.content_end = event.span.end,
            _ => {}
        }
        Ok(start)
    }

    fn node(&mut self, start: Start, depth: usize) -> Result<Node, SyntaxError> {
        let (content, first_boolean) = (start.offset, self.old_booleans.len());
        let outer_anchor = std::mem::replace(&mut self.earliest_anchor, usize::MAX);
        let value = self.value(start, depth)?;
        let region = Region::inline(content..self.content_end.max(content), self.earliest_anchor >= content);
        self.earliest_anchor = self.earliest_anchor.min(outer_anchor);
        Ok(Node { value, region, old_booleans: self.old_booleans[first_boolean..].to_vec() })
    }

    #[inline(always)]
    fn value(&mut self, start: Start, depth: usize) -> Result<Value, SyntaxError> {
        if matches!(start.kind, Kind::Scalar { .. }) && start.anchor.is_none() && depth <= MAX_DEPTH {
            self.deepest = self.deepest.max(depth);
            return Ok(start.scalar);
        }
        self.any_value(start, depth)
    }

    fn any_value(&mut self, start: Start, depth: usize) -> Result<Value, SyntaxError> {
        if start.kind == Kind::Alias {
            return self.alias(&start, depth);
        }
        check_depth(depth, start.offset)?;
        let (weight_before, deepest_before) = (self.weight, std::mem::replace(&mut self.deepest, depth));
        let value = match start.kind {
            Kind::ListStart { .. } => self.list(depth)?,
            Kind::MapStart { .. } => self.map(depth)?,
            _ => start.scalar,
        };
        if let Some(name) = start.anchor {
            let weight = self.weight - weight_before + NODE_WEIGHT + value.text().len();
            let anchor = Anchor { value: value.clone(), offset: start.offset, weight, height: self.deepest - depth };
            self.anchors.insert(name, anchor);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn alias(&mut self, start: &Start, depth: usize) -> Result<Value, SyntaxError> {
        let name = start.anchor.as_deref().unwrap_or_default();
        let Some(anchor) = self.anchors.get(name) else {
            let message = format!("the alias `*{name}` has no complete anchor before it in this document");
            return Err(SyntaxError::new(start.offset, message).hint("if the `*` is text, put the value in quotes"));
        };
        check_depth(depth + anchor.height, start.offset)?;
        self.deepest = self.deepest.max(depth + anchor.height);
        self.earliest_anchor = self.earliest_anchor.min(anchor.offset);
        self.weight += anchor.weight;
        self.growth += anchor.weight;
        if self.growth > MAX_ALIAS_GROWTH {
            let message = format!("aliases grow this input past the limit of {} MiB", MAX_ALIAS_GROWTH >> 20);
            return Err(SyntaxError::new(start.offset, message));
        }
        Ok(anchor.value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            let start = self.start(false)?;
            if start.kind == Kind::End {
                return Ok(items.into());
            }
            items.push(self.value(start, depth + 1)?);
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let (first, mut keys, mut merged) = (self.entries.len(), KeySet::default(), Vec::new());
        loop {
            let start = self.start(true)?;
            let (offset, is_merge) = (start.offset, start.is_merge);
            if start.kind == Kind::End {
                break;
            }
            let key = key_text(self.value(start, depth + 1)?, offset)?;
            let start = self.start(false)?;
            let value = match (depth, key.as_str()) {
                (0, "items") if start.anchor.is_none() && matches!(start.kind, Kind::ListStart { .. }) => {
                    self.top_level_items(&start)?
                }
                (0, "functionConfig") => {
                    let node = self.node(start, 1)?;
                    self.function_config.insert(node).value.clone()
                }
                _ => self.value(start, depth + 1)?,
            };
            if is_merge {
                merged.extend(merge_sources(value, offset)?);
            } else if keys.admits(&self.entries[first..], &key) {
                self.entries.push((key, value));
            } else {
                let error = SyntaxError::new(offset, format!("the key `{key}` appears twice in one map"));
                return Err(error.hint("remove one, or put `---` between two objects"));
            }
        }
        for (key, value) in merged.iter().flat_map(Map::entries) {
            if keys.admits(&self.entries[first..], key) {
                self.entries.push((key.clone(), value.clone()));
            }
        }
        Ok(Map::from_unique(self.entries.split_off(first)).into())
    }

    fn top_level_items(&mut self, list: &Start) -> Result<Value, SyntaxError> {
        let key_end = self.content_end;
        loop {
            let start = self.start(false)?;
            if start.kind == Kind::End {
                break;
            }
            let node = self.node(start, 2)?;
            self.items.push(node);
        }
        if list.kind == (Kind::ListStart { flow: false }) && !self.has_odd_breaks {
            let regions = self.items.iter_mut().map(|node| &mut node.region);
            place_block_items(self.text, key_end..self.event_start.min(self.text.len()), regions);
        }
        Ok(self.items.iter().map(|node| node.value.clone()).collect())
    }
}

/// Finds repeated keys by a scan while the map is small, and by hashing once it is not.
#[derive(Default)]
struct KeySet(Option<HashSet<Str>>);

impl KeySet {
    #[inline]
    fn admits(&mut self, entries: &[(Str, Value)], key: &Str) -> bool {
        if entries.len() < 24 {
            return entries.iter().all(|(other, _)| other != key);
        }
        self.0.get_or_insert_with(|| entries.iter().map(|(key, _)| key.clone()).collect()).insert(key.clone())
    }
}

fn check_depth(depth: usize, offset: usize) -> Result<(), SyntaxError> {
    if depth > MAX_DEPTH {
        return Err(SyntaxError::new(offset, format!("lists and maps nest deeper than the limit of {MAX_DEPTH}")));
    }
    Ok(())
}

#[inline]
fn key_text(key: Value, offset: usize) -> Result<Str, SyntaxError> {
    match key {
        Value::String(text) => Ok(text),
        Value::List(_) | Value::Map(_) => Err(SyntaxError::new(offset, "a list or map cannot be a key")
            .hint("if this is text such as `{{ name }}`, put it in quotes")),
        scalar => Ok(scalar.to_string().into()),
    }
}

fn merge_sources(value: Value, offset: usize) -> Result<Vec<Map>, SyntaxError> {
    let maps = match &value {
        Value::List(items) => items.iter().map(|item| item.as_map().cloned()).collect(),
        other => other.as_map().map(|map| vec![map.clone()]),
    };
    maps.ok_or_else(|| SyntaxError::new(offset, "`<<` takes a map or a list of maps"))
}

/// As in Go, a tag that YAML itself does not define leaves the text a string.
fn tagged(tag: &str, text: &str, offset: usize) -> Result<Value, SyntaxError> {
    let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
    let value = match name {
        "null" => resolve(text).filter(Value::is_null),
        "bool" => resolve(text).filter(|value| value.as_bool().is_some()),
        "int" | "float" => resolve(text).filter(|value| value.as_f64().is_some()),
        "binary" => base64::engine::general_purpose::STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned().into()),
        _ => Some(text.into()),
    };
    value.ok_or_else(|| SyntaxError::new(offset, format!("this value is not a valid `!!{name}`")))
}
