//! Builds values from a parser's events. It handles aliases, merge keys and tags, and enforces the limits on input.

use std::collections::{HashMap, HashSet};
use std::mem;

use base64::Engine as _;

use super::SyntaxError;
use super::events::{EventKind, LibyamlParser, Parser};
use super::quick::QuickParser;
use super::scalar::{is_rewritten_timestamp, old_boolean, resolve};
use super::verbatim::{Region, widen_block_items};
use crate::data::value::{MAX_DEPTH, Map, Str, Value};

/// How much data aliases may add to one input, in bytes of text plus [`NODE_SIZE`] for each node.
const MAX_ALIAS_GROWTH: usize = 64 << 20;
const NODE_SIZE: usize = 32;
/// This limit bounds the memory that one input takes, which its size in bytes does not.
const MAX_EVENTS: usize = 10_000_000;
/// A map with fewer entries is scanned for a repeated key. A larger one gets a hash set.
const MAX_SCANNED_KEYS: usize = 24;
/// Each repeated key costs a scan of its map, so past this many oddities in a document one is an error.
const MAX_ODDITIES: usize = 1000;

/// A value together with the text that it came from.
#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub region: Region,
    /// What we can read, but the Go tools read in different ways, each with its offset.
    pub oddities: Vec<(Oddity, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Oddity {
    /// An unquoted value such as `yes` or `NO`.
    OldBoolean,
    /// A key that its map has already, with the same value.
    RepeatedKey,
    /// An unquoted date or time, which kustomize writes again in another form.
    Timestamp,
    /// A missing value inside braces, as in `{a: }`, which kustomize turns from null into an empty string.
    EmptyInFlow,
}

/// One document. The parts of a `List` or `ResourceList` are objects in their own right, so each has its own node.
#[derive(Debug)]
pub struct Document {
    pub root: Node,
    pub items: Vec<Node>,
    pub function_config: Option<Node>,
}

/// Reads every document that is not empty.
pub fn read(text: &str) -> Result<Vec<Document>, SyntaxError> {
    read_with_quick_parser(text).unwrap_or_else(|| read_with_libyaml(text))
}

/// Returns `None` if libyaml has to read the text, or to say what is wrong with it.
pub fn read_with_quick_parser(text: &str) -> Option<Result<Vec<Document>, SyntaxError>> {
    let mut reader = Reader::new(text, QuickParser::new(text)?);
    let result = reader.read_documents();
    // If there are too many events, libyaml would take seconds to arrive at the same error.
    if result.is_ok() || reader.event_count > MAX_EVENTS { Some(result) } else { None }
}

pub fn read_with_libyaml(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut reader = Reader::new(text, LibyamlParser::new(text));
    reader.has_unicode_line_breaks = !text.is_ascii() && text.contains(['\u{85}', '\u{2028}', '\u{2029}']);
    reader.read_documents().map_err(|error| error.with_likely_cause(text))
}

/// Reads text that holds at most one document. Empty text is null.
pub fn read_value(text: &str) -> Result<Value, SyntaxError> {
    let mut documents = read(text)?;
    if let Some(second) = documents.get(1) {
        return Err(SyntaxError::new(second.root.region.content, "expected one document, found more"));
    }
    Ok(documents.pop().map(|document| document.root.value).unwrap_or_default())
}

/// A node that aliases can refer to.
struct Anchor {
    value: Value,
    offset: usize,
    /// What each alias of the node counts towards [`MAX_ALIAS_GROWTH`].
    size: usize,
    /// The number of levels that are nested inside the node.
    height: usize,
}

/// The first event of a node, copied out of the parser so that the next event can be read.
struct NodeStart {
    kind: EventKind,
    offset: usize,
    anchor: Option<Box<str>>,
    /// The value of a scalar. It is null for other events.
    scalar: Value,
    /// The node is the merge key, `<<`.
    is_merge_key: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum NodeRole {
    Key,
    Value,
}

struct Reader<'a, P> {
    text: &'a str,
    parser: P,
    /// libyaml ends a line at these characters too, but `verbatim` does not, so it cannot work by lines in such text.
    has_unicode_line_breaks: bool,
    /// The entries so far of every open map. They share one stack, so that each map is allocated once, at its size.
    open_entries: Vec<(Str, Value)>,
    anchors: HashMap<Box<str>, Anchor>,
    is_in_flow_map: bool,

    /// The size of the data so far, with aliases written out.
    expanded_size: usize,
    /// The part of `expanded_size` that aliases added.
    alias_growth: usize,
    /// The greatest depth so far inside the current node.
    max_depth: usize,
    event_count: usize,

    /// The offset of the earliest anchor that an alias in the current [`Node`] refers to.
    earliest_anchor_used: usize,
    /// The offset at which the last scalar, alias or closing bracket ended.
    content_end: usize,
    /// The offset at which the last event began.
    event_start: usize,

    // These three belong to the current document.
    oddities: Vec<(Oddity, usize)>,
    items: Vec<Node>,
    function_config: Option<Node>,
}

impl<'a, P: Parser> Reader<'a, P> {
    fn new(text: &'a str, parser: P) -> Reader<'a, P> {
        Reader {
            text,
            parser,
            has_unicode_line_breaks: false,
            open_entries: Vec::new(),
            anchors: HashMap::new(),
            is_in_flow_map: false,
            expanded_size: 0,
            alias_growth: 0,
            max_depth: 0,
            event_count: 0,
            earliest_anchor_used: usize::MAX,
            content_end: 0,
            event_start: 0,
            oddities: Vec::new(),
            items: Vec::new(),
            function_config: None,
        }
    }

    fn read_documents(&mut self) -> Result<Vec<Document>, SyntaxError> {
        let mut documents = Vec::new();
        let mut document_start = 0;
        while self.parser.next_event()?.kind == EventKind::DocumentStart {
            self.anchors.clear();
            self.oddities.clear();
            let start = self.read_start(NodeRole::Value)?;
            let mut root = self.read_node(start, 0)?;
            let end_marker = self.parser.next_event()?.span;
            root.region.widen_to_document(document_start..end_marker.start.min(self.text.len()));
            document_start = end_marker.end.min(self.text.len());
            let items = mem::take(&mut self.items);
            let function_config = self.function_config.take();
            if !root.value.is_null() {
                documents.push(Document { root, items, function_config });
            }
        }
        Ok(documents)
    }

    /// Reads the next event. A key keeps its spelling, so `on:` and `80:` are the strings that they look like.
    #[inline(always)]
    fn read_start(&mut self, role: NodeRole) -> Result<NodeStart, SyntaxError> {
        let event = self.parser.next_event()?;
        let offset = event.span.start;
        self.event_start = offset;
        self.event_count += 1;
        if self.event_count > MAX_EVENTS {
            let message = format!("the input has more than the limit of {MAX_EVENTS} keys and values");
            return Err(SyntaxError::new(offset, message).hint("split it"));
        }
        self.expanded_size += NODE_SIZE + event.text.len();

        let anchor = if event.anchor.is_empty() { None } else { Some(event.anchor.into()) };
        let mut start = NodeStart { kind: event.kind, offset, anchor, scalar: Value::Null, is_merge_key: false };
        match event.kind {
            EventKind::Scalar { plain } => {
                self.content_end = event.span.end;
                let is_plain = plain && event.tag.is_empty();
                if role == NodeRole::Key {
                    start.is_merge_key = event.text == "<<" && (is_plain || event.tag.ends_with(":merge"));
                    start.scalar = event.text.into();
                } else if is_plain {
                    start.scalar = resolve(event.text).unwrap_or_else(|| event.text.into());
                    if matches!(start.scalar, Value::Bool(_)) && old_boolean(event.text).is_some() {
                        self.oddities.push((Oddity::OldBoolean, offset));
                    } else if is_rewritten_timestamp(event.text) {
                        self.oddities.push((Oddity::Timestamp, offset));
                    } else if event.text.is_empty() && self.is_in_flow_map {
                        self.oddities.push((Oddity::EmptyInFlow, offset));
                    }
                } else if event.tag.is_empty() {
                    start.scalar = event.text.into();
                } else {
                    start.scalar = tagged_scalar(event.tag, event.text, offset)?;
                }
            }
            EventKind::Alias => self.content_end = event.span.end,
            // The end of a flow collection is a bracket. That of a block collection has no text.
            EventKind::CollectionEnd
                if !event.span.is_empty() && self.text[offset.min(self.text.len())..].starts_with([']', '}']) =>
            {
                self.content_end = event.span.end;
            }
            _ => {}
        }
        Ok(start)
    }

    /// Reads a value, and records where its text is.
    fn read_node(&mut self, start: NodeStart, depth: usize) -> Result<Node, SyntaxError> {
        let offset = start.offset;
        let oddities_before = self.oddities.len();
        let earliest_anchor_outside = mem::replace(&mut self.earliest_anchor_used, usize::MAX);
        let value = self.read_value(start, depth)?;
        let is_self_contained = self.earliest_anchor_used >= offset;
        self.earliest_anchor_used = self.earliest_anchor_used.min(earliest_anchor_outside);
        let region = Region::inline(offset..self.content_end.max(offset), is_self_contained);
        Ok(Node { value, region, oddities: self.oddities[oddities_before..].to_vec() })
    }

    /// Reads the value that `start` begins. Most are scalars with no anchor, which are handled here without a call.
    #[inline(always)]
    fn read_value(&mut self, start: NodeStart, depth: usize) -> Result<Value, SyntaxError> {
        if matches!(start.kind, EventKind::Scalar { .. }) && start.anchor.is_none() && depth <= MAX_DEPTH {
            self.max_depth = self.max_depth.max(depth);
            return Ok(start.scalar);
        }
        self.read_any_value(start, depth)
    }

    fn read_any_value(&mut self, start: NodeStart, depth: usize) -> Result<Value, SyntaxError> {
        if start.kind == EventKind::Alias {
            return self.resolve_alias(&start, depth);
        }
        check_depth(depth, start.offset)?;
        let size_before = self.expanded_size;
        let max_depth_outside = mem::replace(&mut self.max_depth, depth);
        let value = match start.kind {
            EventKind::ListStart { .. } => self.read_list(depth)?,
            EventKind::MapStart { flow } => {
                let outside = mem::replace(&mut self.is_in_flow_map, flow);
                let map = self.read_map(depth)?;
                self.is_in_flow_map = outside;
                map
            }
            _ => start.scalar,
        };
        if let Some(name) = start.anchor {
            // The node's first event was counted before `size_before` was taken, so it is added here.
            let size = self.expanded_size - size_before + NODE_SIZE + value.text().len();
            let anchor = Anchor { value: value.clone(), offset: start.offset, size, height: self.max_depth - depth };
            self.anchors.insert(name, anchor);
        }
        self.max_depth = self.max_depth.max(max_depth_outside);
        Ok(value)
    }

    fn resolve_alias(&mut self, alias: &NodeStart, depth: usize) -> Result<Value, SyntaxError> {
        let name = alias.anchor.as_deref().unwrap_or_default();
        let Some(anchor) = self.anchors.get(name) else {
            // The name is not quoted, since it may be a password that starts with `*`.
            let message = "this alias has no complete anchor before it in its document";
            return Err(SyntaxError::new(alias.offset, message).hint("if the `*` is text, put the value in quotes"));
        };
        check_depth(depth + anchor.height, alias.offset)?;
        self.max_depth = self.max_depth.max(depth + anchor.height);
        self.earliest_anchor_used = self.earliest_anchor_used.min(anchor.offset);
        self.expanded_size += anchor.size;
        self.alias_growth += anchor.size;
        if self.alias_growth > MAX_ALIAS_GROWTH {
            let message = format!("aliases grow this input past the limit of {} MiB", MAX_ALIAS_GROWTH >> 20);
            return Err(SyntaxError::new(alias.offset, message));
        }
        Ok(anchor.value.clone())
    }

    fn read_list(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            let start = self.read_start(NodeRole::Value)?;
            if start.kind == EventKind::CollectionEnd {
                return Ok(items.into());
            }
            items.push(self.read_value(start, depth + 1)?);
        }
    }

    fn read_map(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let first_entry = self.open_entries.len();
        let mut keys = KeySet::default();
        let mut merged_maps = Vec::new();
        loop {
            let key_start = self.read_start(NodeRole::Key)?;
            if key_start.kind == EventKind::CollectionEnd {
                break;
            }
            let NodeStart { offset: key_offset, is_merge_key, .. } = key_start;
            let key = key_text(self.read_value(key_start, depth + 1)?, key_offset)?;
            let value_start = self.read_start(NodeRole::Value)?;
            let value = if depth == 0 {
                self.read_top_level_field(&key, value_start)?
            } else {
                self.read_value(value_start, depth + 1)?
            };
            if is_merge_key {
                merged_maps.extend(maps_to_merge(&value, key_offset)?);
            } else if keys.insert(&self.open_entries[first_entry..], &key) {
                self.open_entries.push((key, value));
            } else if self.oddities.len() < MAX_ODDITIES
                && self.open_entries[first_entry..].contains(&(key.clone(), value))
            {
                self.oddities.push((Oddity::RepeatedKey, key_offset));
            } else {
                let error = SyntaxError::new(key_offset, format!("the key `{key}` appears twice in one map"));
                return Err(error.hint("remove one, or put `---` between two objects"));
            }
        }
        // The map's own keys win over merged ones, and an earlier merged map wins over a later one.
        for (key, value) in merged_maps.iter().flat_map(Map::entries) {
            if keys.insert(&self.open_entries[first_entry..], key) {
                self.open_entries.push((key.clone(), value.clone()));
            }
        }
        Ok(Map::from_unique(self.open_entries.split_off(first_entry)).into())
    }

    /// Reads the value of one of the document's own keys, and keeps the nodes that [`Document`] lists.
    fn read_top_level_field(&mut self, key: &str, start: NodeStart) -> Result<Value, SyntaxError> {
        if key == "items" && start.anchor.is_none() && matches!(start.kind, EventKind::ListStart { .. }) {
            self.read_top_level_items(&start)
        } else if key == "functionConfig" {
            let node = self.read_node(start, 1)?;
            let value = node.value.clone();
            self.function_config = Some(node);
            Ok(value)
        } else {
            self.read_value(start, 1)
        }
    }

    fn read_top_level_items(&mut self, list: &NodeStart) -> Result<Value, SyntaxError> {
        let key_end = self.content_end;
        loop {
            let start = self.read_start(NodeRole::Value)?;
            if start.kind == EventKind::CollectionEnd {
                break;
            }
            let node = self.read_node(start, 2)?;
            self.items.push(node);
        }
        if list.kind == (EventKind::ListStart { flow: false }) && !self.has_unicode_line_breaks {
            let regions = self.items.iter_mut().map(|node| &mut node.region);
            widen_block_items(self.text, key_end..self.event_start.min(self.text.len()), regions);
        }
        Ok(self.items.iter().map(|node| node.value.clone()).collect())
    }
}

/// Finds repeated keys by a scan while the map is small, and by hashing once it is not.
#[derive(Default)]
struct KeySet(Option<HashSet<Str>>);

impl KeySet {
    /// Returns true if `key` is not among `entries`. The caller must then add it to them.
    #[inline]
    fn insert(&mut self, entries: &[(Str, Value)], key: &Str) -> bool {
        if entries.len() < MAX_SCANNED_KEYS {
            return entries.iter().all(|(other, _)| other != key);
        }
        let keys = self.0.get_or_insert_with(|| entries.iter().map(|(key, _)| key.clone()).collect());
        keys.insert(key.clone())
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

/// Returns the maps that the value of a `<<` key names.
fn maps_to_merge(value: &Value, offset: usize) -> Result<Vec<Map>, SyntaxError> {
    let candidates = match value {
        Value::List(items) => items.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut maps = Vec::new();
    for candidate in candidates {
        let Value::Map(map) = candidate else {
            return Err(SyntaxError::new(offset, "`<<` takes a map or a list of maps"));
        };
        maps.push(map.clone());
    }
    Ok(maps)
}

/// Reads a scalar that has a tag. As in Go, a tag that YAML itself does not define leaves the text a string.
fn tagged_scalar(tag: &str, text: &str, offset: usize) -> Result<Value, SyntaxError> {
    let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
    let value = match name {
        "null" => resolve(text).filter(Value::is_null),
        "bool" => resolve(text).filter(|value| value.as_bool().is_some()),
        "int" | "float" => resolve(text).filter(|value| value.as_f64().is_some()),
        "binary" => decode_binary(text),
        _ => Some(text.into()),
    };
    value.ok_or_else(|| SyntaxError::new(offset, format!("this value is not a valid `!!{name}`")))
}

fn decode_binary(text: &str) -> Option<Value> {
    let encoded: String = text.split_whitespace().collect();
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned().into())
}
