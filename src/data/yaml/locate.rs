//! Finds where a field is written. Values carry no positions, so this reads the text again,
//! which only an error or an edit needs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::events::{EventKind, LibyamlParser, Parser};
use crate::data::value::{FieldPath, MAX_DEPTH, Step, Str};

/// The positions of one node and of everything in it.
#[derive(Debug, Default)]
pub struct Outline {
    /// For a scalar this covers its text. For a list or map it marks only the start.
    pub span: Range<usize>,
    text: Str,
    is_scalar: bool,
    is_flow: bool,
    items: Vec<Arc<Outline>>,
    entries: Vec<(Arc<Outline>, Arc<Outline>)>,
}

impl Outline {
    /// Returns the outline of the first document in `text`.
    pub fn of(text: &str) -> Option<Arc<Outline>> {
        let mut parser = LibyamlParser::new(text);
        // The first event only starts the document.
        parser.next_event().ok()?;
        read_node(&mut parser, &mut HashMap::new(), 0)
    }

    /// Returns the outline of the node at `path`, if it is there.
    pub fn find(&self, path: &FieldPath) -> Option<&Outline> {
        let mut outline = self;
        for step in path.steps() {
            let (_, value) = outline.child(step)?;
            outline = value;
        }
        Some(outline)
    }

    /// Returns the best text to point at for `path`: its scalar, or else its key, or else the nearest node above it.
    pub fn nearest(&self, path: &FieldPath, prefer_key: bool) -> Range<usize> {
        let mut outline = self;
        let mut span = self.span.clone();
        for step in path.steps() {
            let Some((key, value)) = outline.child(step) else { break };
            let is_visible_leaf = value.items.is_empty() && value.entries.is_empty() && !value.span.is_empty();
            span = if is_visible_leaf && !prefer_key { value.span.clone() } else { key.span.clone() };
            outline = value;
        }
        span
    }

    /// Returns the content of a scalar, before it is read as a number, a boolean or null.
    pub fn scalar_text(&self) -> Option<&str> {
        if self.is_scalar { Some(&self.text) } else { None }
    }

    /// Returns true for a map that is written in braces.
    pub fn is_flow(&self) -> bool {
        self.is_flow
    }

    /// Returns the offset of a map's first key.
    pub fn first_key(&self) -> Option<usize> {
        self.entries.first().map(|(key, _)| key.span.start)
    }

    /// Returns every node inside this one with its path and its key, in the order of the text. What an alias stands for
    /// is not looked into.
    pub(super) fn descendants(&self) -> Vec<(FieldPath, &Outline, &Outline)> {
        let mut found = Vec::new();
        self.add_descendants(&FieldPath::root(), &mut found);
        found
    }

    fn add_descendants<'o>(&'o self, path: &FieldPath, found: &mut Vec<(FieldPath, &'o Outline, &'o Outline)>) {
        let items = self.items.iter().enumerate().map(|(index, item)| (path.index(index), item, item));
        let entries = self.entries.iter().map(|(key, value)| (path.key(&key.text), key, value));
        for (path, key, value) in items.chain(entries) {
            let reached = found.last().map_or(0, |(_, key, _)| key.span.start);
            if key.span.start >= reached {
                found.push((path.clone(), key, value));
            }
            if value.span.start >= reached.max(key.span.start) {
                value.add_descendants(&path, found);
            }
        }
    }

    /// Returns the key and the value that `step` leads to. A list item serves as its own key.
    pub(super) fn child(&self, step: &Step) -> Option<(&Outline, &Outline)> {
        match step {
            Step::Index(index) => {
                let item = self.items.get(*index)?;
                Some((item, item))
            }
            Step::Key(name) => {
                if let Some(entry) = self.entry(name) {
                    return Some(entry);
                }
                // The key may come from a merged map, or from a list of them.
                let (_, merged) = self.entry("<<")?;
                merged.child(step).or_else(|| merged.items.iter().find_map(|map| map.child(step)))
            }
        }
    }

    fn entry(&self, name: &str) -> Option<(&Outline, &Outline)> {
        let (key, value) = self.entries.iter().find(|(key, _)| key.text == name)?;
        Some((key, value))
    }
}

/// Reads the next node. Returns `None` at the end of a list or map, and for text that is invalid or nests too deeply.
fn read_node(
    parser: &mut LibyamlParser<'_>,
    anchors: &mut HashMap<Str, Arc<Outline>>,
    depth: usize,
) -> Option<Arc<Outline>> {
    let event = parser.next_event().ok()?;
    if depth > MAX_DEPTH {
        return None;
    }
    let anchor = Str::from(event.anchor);
    let mut outline = Outline { span: event.span, text: event.text.into(), ..Outline::default() };
    match event.kind {
        EventKind::Alias => return Some(anchors.get(&anchor).cloned().unwrap_or_else(|| Arc::new(outline))),
        EventKind::Scalar { .. } => outline.is_scalar = true,
        EventKind::ListStart { .. } => {
            while let Some(item) = read_node(parser, anchors, depth + 1) {
                outline.items.push(item);
            }
        }
        EventKind::MapStart { flow } => {
            outline.is_flow = flow;
            while let Some(key) = read_node(parser, anchors, depth + 1) {
                let value = read_node(parser, anchors, depth + 1)?;
                outline.entries.push((key, value));
            }
        }
        EventKind::CollectionEnd | EventKind::DocumentStart | EventKind::DocumentEnd | EventKind::StreamEnd => {
            return None;
        }
    }
    let outline = Arc::new(outline);
    if !anchor.is_empty() {
        anchors.insert(anchor, outline.clone());
    }
    Some(outline)
}
