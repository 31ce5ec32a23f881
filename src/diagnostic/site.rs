//! What a diagnostic points at. A [`Site`] is cheap to make. It becomes a [`Location`], with a line and a column,
//! only when it is shown.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::data::value::FieldPath;
use crate::data::yaml::{self, SourceText};
use crate::k8s::{Identity, Object, annotations};

#[derive(Clone, Debug)]
pub enum Site {
    /// A span of a source.
    Text { source: Arc<SourceText>, span: Range<usize> },
    /// A field of an object: its key if `in_key`, and otherwise its value.
    Field { object: Object, field: FieldPath, in_key: bool },
    /// Text inside the string at `field`, such as a line of inline Starlark.
    Embedded { object: Object, field: FieldPath, source: Arc<SourceText>, span: Range<usize> },
}

/// A location prints as `file:line:column`, or with as much of that as is known.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: Option<String>,
    /// The line and the column, both counted from 1.
    pub position: Option<(usize, usize)>,
    /// The object and the field, which are shown if no line is known.
    pub address: Option<(Identity, FieldPath)>,
    /// The text that the line is in, and the part of it that is meant.
    pub(super) text: Option<(Arc<SourceText>, Range<usize>)>,
    /// The object that is written there.
    pub(super) object: Option<Object>,
}

impl Site {
    pub fn field(object: &Object, field: FieldPath) -> Site {
        Site::Field { object: object.clone(), field, in_key: false }
    }

    /// Returns the site of the object's name, which stands for the object as a whole.
    pub fn name_of(object: &Object) -> Site {
        Site::field(object, FieldPath::of(&["metadata", "name"]))
    }

    pub fn locate(&self) -> Location {
        match self {
            Site::Text { source, span } => in_text(source, span.clone()),
            Site::Field { object, field, in_key } => in_object(object, field, *in_key),
            Site::Embedded { object, field, source, span } => {
                let in_file =
                    in_block(object, field, source, span).map(|it| Location { object: Some(object.clone()), ..it });
                in_file.unwrap_or_else(|| in_text(source, span.clone()))
            }
        }
    }

    pub fn object(&self) -> Option<&Object> {
        match self {
            Site::Text { .. } => None,
            Site::Field { object, .. } | Site::Embedded { object, .. } => Some(object),
        }
    }

    /// Moves the site from an object that a host sent to the same object in the user's file, which `find` returns.
    pub fn relocate(&mut self, find: &mut impl FnMut(&Object) -> Option<Object>) {
        match self {
            Site::Text { .. } => {}
            Site::Embedded { object, .. } => {
                if let Some(in_file) = find(object) {
                    *object = in_file;
                }
            }
            Site::Field { object, field, .. } => {
                let Some(in_file) = find(object) else { return };
                // If a patch changed the field, its line in the file would mislead.
                if let Some(value_in_file) = in_file.value.at(field)
                    && value_in_file.as_map().is_none()
                    && Some(value_in_file) != object.value.at(field)
                {
                    *field = FieldPath::of(&["metadata", "name"]);
                }
                *object = in_file;
            }
        }
    }
}

fn in_text(source: &Arc<SourceText>, span: Range<usize>) -> Location {
    let text = &source.text;
    // A span at the very end of a text is shown on its last line.
    let start = text.floor_char_boundary(span.start.min(text.trim_end_matches('\n').len()));
    let (line, line_start) = source.line_of(start);
    let column = text[line_start..start].chars().count() + 1;
    Location {
        file: Some(source.name.clone()),
        position: Some((line, column)),
        address: None,
        text: Some((source.clone(), start..span.end.max(start))),
        object: None,
    }
}

fn in_object(object: &Object, field: &FieldPath, in_key: bool) -> Location {
    let address = Some((object.identity(), field.clone()));
    if let Some((patch, in_patch)) = object.patch_of(field) {
        return Location { address, ..in_object(patch, &in_patch, in_key) };
    }
    let Some(written) = object.written.as_ref().filter(|written| !written.on_wire) else {
        return Location { file: file_named_by_host(object), position: None, address, text: None, object: None };
    };
    Location { address, object: Some(object.clone()), ..in_text(&written.source, written.span_of(field, in_key)) }
}

/// Locates a span of `embedded` text in the user's file. That is possible only if the text is written as a literal
/// block, whose lines are the file's own lines, indented.
fn in_block(object: &Object, field: &FieldPath, embedded: &SourceText, span: &Range<usize>) -> Option<Location> {
    let written = object.written.as_ref()?;
    if written.on_wire {
        return None;
    }
    let block_span = written.span_of(field, false);
    let block = written.source.text.get(block_span.clone())?;
    if !block.starts_with('|') {
        return None;
    }
    let (line, embedded_line_start) = embedded.line_of(span.start);
    // The block's first line holds only the `|`, so the wanted line has `line` others before it.
    let block_line_start: usize = block.split_inclusive('\n').take(line).map(str::len).sum();
    let block_line = block[block_line_start..].lines().next()?;
    let embedded_line = embedded.text[embedded_line_start..].lines().next()?;
    let indentation = block_line.strip_suffix(embedded_line)?.len();
    let start = block_span.start + block_line_start + indentation + (span.start - embedded_line_start);
    Some(in_text(&written.source, start..start + span.len()))
}

/// Returns the file that a host says the object came from. kustomize invents the path annotation, so that is believed
/// only beside an annotation that kpt alone sets. Otherwise the file is in the origin annotation, if there is one.
fn file_named_by_host(object: &Object) -> Option<String> {
    if object.annotation(annotations::SEQUENCE_INDENT).is_some() {
        return object.annotation(annotations::PATH).map(str::to_owned);
    }
    let origin = yaml::read_value(object.annotation(annotations::ORIGIN)?).ok()?;
    origin["path"].as_str().map(str::to_owned)
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = match &self.address {
            Some((identity, field)) if field.is_root() => identity.to_string(),
            Some((identity, field)) => format!("{identity}, {field}"),
            None => String::new(),
        };
        match (&self.file, self.position) {
            (Some(file), Some((line, column))) => write!(out, "{file}:{line}:{column}"),
            (Some(file), None) => write!(out, "{file} ({address})"),
            (None, _) => out.write_str(&address),
        }
    }
}
