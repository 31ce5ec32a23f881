//! Finds where a field is written. Values carry no positions, so this reads the text again,
//! which only an error or an edit needs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::events::{Events, Kind, Stream};
use crate::data::value::{FieldPath, MAX_DEPTH, Step, Str};

/// The positions of one node and of everything in it.
#[derive(Debug, Default)]
pub struct Outline {
    /// A scalar's text; for a list or map, only where it starts.
    pub span: Range<usize>,
    text: Str,
    is_scalar: bool,
    flow: bool,
    items: Vec<Arc<Outline>>,
    entries: Vec<(Arc<Outline>, Arc<Outline>)>,
}

impl Outline {
    /// The outline of the first document.
    pub fn of(text: &str) -> Option<Arc<Outline>> {
        let mut events = Events::new(text);
        events.next().ok()?;
        node(&mut events, &mut HashMap::new(), 0)
    }

    pub fn find(&self, path: &FieldPath) -> Option<&Outline> {
        path.steps().iter().try_fold(self, |outline, step| Some(outline.child(step)?.1))
    }

    /// The best text to point at for `path`: its scalar, else its key, else the nearest thing above.
    pub fn nearest(&self, path: &FieldPath, prefer_key: bool) -> Range<usize> {
        let (mut outline, mut span) = (self, self.span.clone());
        for step in path.steps() {
            let Some((key, value)) = outline.child(step) else { break };
            let is_scalar = value.items.is_empty() && value.entries.is_empty() && !value.span.is_empty();
            span = if is_scalar && !prefer_key { value.span.clone() } else { key.span.clone() };
            outline = value;
        }
        span
    }

    /// Returns the content of a scalar, before it is read as a number, a boolean or null.
    pub fn scalar_text(&self) -> Option<&str> {
        if self.is_scalar { Some(&self.text) } else { None }
    }

    pub fn is_flow(&self) -> bool {
        self.flow
    }

    pub fn first_key(&self) -> Option<usize> {
        self.entries.first().map(|(key, _)| key.span.start)
    }

    fn child(&self, step: &Step) -> Option<(&Outline, &Outline)> {
        match step {
            Step::Index(index) => self.items.get(*index).map(|item| (&**item, &**item)),
            Step::Key(name) => {
                let entry = |name: &str| self.entries.iter().find(|(key, _)| key.text == name);
                entry(name).map(|(key, value)| (&**key, &**value)).or_else(|| {
                    let merged = &entry("<<")?.1;
                    merged.child(step).or_else(|| merged.items.iter().find_map(|map| map.child(step)))
                })
            }
        }
    }
}

/// `None` at the end of a list or map.
fn node(events: &mut Events<'_>, anchors: &mut HashMap<Str, Arc<Outline>>, depth: usize) -> Option<Arc<Outline>> {
    let event = events.next().ok().filter(|_| depth <= MAX_DEPTH)?;
    let (kind, anchor) = (event.kind, Str::from(event.anchor));
    let mut outline = Outline { span: event.span, text: event.text.into(), ..Outline::default() };
    match kind {
        Kind::Alias => return Some(anchors.get(&anchor).cloned().unwrap_or_else(|| Arc::new(outline))),
        Kind::Scalar { .. } => outline.is_scalar = true,
        Kind::ListStart { .. } => outline.items = std::iter::from_fn(|| node(events, anchors, depth + 1)).collect(),
        Kind::MapStart { flow } => {
            outline.flow = flow;
            while let Some(key) = node(events, anchors, depth + 1) {
                outline.entries.push((key, node(events, anchors, depth + 1)?));
            }
        }
        _ => return None,
    }
    let outline = Arc::new(outline);
    if !anchor.is_empty() {
        anchors.insert(anchor, outline.clone());
    }
    Some(outline)
}
