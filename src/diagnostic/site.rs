//! Places in the input. A site is cheap to make; its line is looked up only when it is shown.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::data::value::FieldPath;
use crate::data::yaml::{self, SourceText};
use crate::k8s::{Object, annotations};

/// How much of a long line is shown on each side of the fault.
const EXCERPT_REACH: usize = 100;

#[derive(Clone, Debug)]
pub enum Site {
    Text {
        source: Arc<SourceText>,
        span: Range<usize>,
    },
    Field {
        object: Object,
        field: FieldPath,
        in_key: bool,
    },
    /// Text inside the string at `field`, such as a line of inline Starlark.
    Embedded {
        object: Object,
        field: FieldPath,
        source: Arc<SourceText>,
        span: Range<usize>,
    },
}

/// Prints as `file:line:column`, or with as much of that as is known.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: Option<String>,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
    /// The object and field, for when no line is known.
    pub address: String,
    /// The line's text, and the part of it to underline.
    pub excerpt: Option<(String, Range<usize>)>,
}

impl Site {
    pub fn field(object: &Object, field: FieldPath) -> Site {
        Site::Field { object: object.clone(), field, in_key: false }
    }

    pub fn name_of(object: &Object) -> Site {
        Site::field(object, FieldPath::of(&["metadata", "name"]))
    }

    pub fn locate(&self) -> Location {
        match self {
            Site::Text { source, span } => in_text(source, span.clone()),
            Site::Field { object, field, in_key } => in_object(object, field, *in_key),
            Site::Embedded { object, field, source, span } => {
                in_block(object, field, source, span).unwrap_or_else(|| in_text(source, span.clone()))
            }
        }
    }

    pub fn relocate(&mut self, find: &mut impl FnMut(&Object) -> Option<Object>) {
        if let Site::Field { object, .. } | Site::Embedded { object, .. } = self
            && let Some(found) = find(object)
        {
            let written = std::mem::replace(object, found);
            // A patch changed the field, so the line in the file would mislead.
            if let Site::Field { object, field, .. } = self
                && object
                    .value
                    .at(field)
                    .is_some_and(|own| own.as_map().is_none() && Some(own) != written.value.at(field))
            {
                *field = FieldPath::of(&["metadata", "name"]);
            }
        }
    }
}

fn in_text(source: &SourceText, span: Range<usize>) -> Location {
    let text = &source.text;
    let start = text.floor_char_boundary(span.start.min(text.trim_end_matches('\n').len()));
    let (line, line_start) = source.line_of(start);
    let from = text.floor_char_boundary(start.saturating_sub(EXCERPT_REACH).max(line_start));
    let window = &text[from..text.floor_char_boundary(start + EXCERPT_REACH)];
    let shown = window.split('\n').next().unwrap_or_default();
    let end = shown.floor_char_boundary(span.end.max(start) - from);
    Location {
        file: Some(source.name.clone()),
        position: Some((line, text[line_start..start].chars().count() + 1)),
        address: String::new(),
        excerpt: Some((shown.to_owned(), start - from..end)),
    }
}

fn in_object(object: &Object, field: &FieldPath, in_key: bool) -> Location {
    let identity = object.identity();
    let address = if field.is_root() { identity.to_string() } else { format!("{identity}, {field}") };
    match &object.written {
        Some(written) if !written.on_wire => {
            Location { address, ..in_text(&written.source, written.span_of(field, in_key)) }
        }
        _ => Location { file: file_named_by_host(object), position: None, address, excerpt: None },
    }
}

/// The lines of a literal block are the file's own lines, indented.
fn in_block(object: &Object, field: &FieldPath, inner: &SourceText, span: &Range<usize>) -> Option<Location> {
    let written = object.written.as_ref().filter(|written| !written.on_wire)?;
    let block = written.span_of(field, false);
    let text = written.source.text.get(block.clone()).filter(|text| text.starts_with('|'))?;
    let (line, line_start) = inner.line_of(span.start);
    let skipped: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let indentation = text[skipped..].lines().next()?.strip_suffix(inner.text[line_start..].lines().next()?)?.len();
    let start = block.start + skipped + indentation + span.start - line_start;
    Some(in_text(&written.source, start..start + span.len()))
}

/// kustomize invents paths, so only kpt's are believed.
fn file_named_by_host(object: &Object) -> Option<String> {
    if object.annotation(annotations::SEQUENCE_INDENT).is_some() {
        return object.annotation(annotations::PATH).map(str::to_owned);
    }
    yaml::read_value(object.annotation(annotations::ORIGIN)?).ok()?["path"].as_str().map(str::to_owned)
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.position) {
            (Some(file), Some((line, column))) => write!(out, "{file}:{line}:{column}"),
            (Some(file), None) => write!(out, "{file} ({})", self.address),
            (None, _) => out.write_str(&self.address),
        }
    }
}
