//! What a diagnostic points at. A [`Site`] is cheap to make. It becomes a [`Location`], with a line and a column,
//! only when it is shown.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, SourceText};
use crate::k8s::{Identity, Object, annotations, secret};

/// How much of a long line is shown on each side of a site, in bytes.
const EXCERPT_REACH: usize = 100;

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
    /// The line's text, and the part of it to underline.
    pub excerpt: Option<(String, Range<usize>)>,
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
        self.locate_hiding(&[])
    }

    /// Leaves out the excerpt if it would show the data of a Secret, or one of the object's `secret_fields`.
    pub fn locate_hiding(&self, secret_fields: &[FieldPath]) -> Location {
        match self {
            Site::Text { source, span } if may_be_in_secret(&source.text, span.start) => {
                Location { excerpt: None, ..in_text(source, span.clone()) }
            }
            Site::Text { source, span } => in_text(source, span.clone()),
            Site::Field { object, field, in_key } => in_object(object, field, *in_key, secret_fields),
            Site::Embedded { object, field, source, span } => {
                in_block(object, field, source, span).unwrap_or_else(|| in_text(source, span.clone()))
            }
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

fn in_text(source: &SourceText, span: Range<usize>) -> Location {
    let text = &source.text;
    let start = start_in(text, &span);
    let (line, line_start) = source.line_of(start);
    let column = text[line_start..start].chars().count() + 1;

    let shown = excerpt_range(source, &span);
    let excerpt = &text[shown.clone()];
    let underlined = start - shown.start..excerpt.floor_char_boundary(span.end.max(start) - shown.start);
    Location {
        file: Some(source.name.clone()),
        position: Some((line, column)),
        address: None,
        excerpt: Some((excerpt.to_owned(), underlined)),
    }
}

/// A span at the very end of a text is shown on its last line.
fn start_in(text: &str, span: &Range<usize>) -> usize {
    text.floor_char_boundary(span.start.min(text.trim_end_matches('\n').len()))
}

/// Returns the part of the line that is shown for a span.
fn excerpt_range(source: &SourceText, span: &Range<usize>) -> Range<usize> {
    let text = &source.text;
    let start = start_in(text, span);
    let (_, line_start) = source.line_of(start);
    let first = text.floor_char_boundary(start.saturating_sub(EXCERPT_REACH).max(line_start));
    let within_reach = &text[first..text.floor_char_boundary(start + EXCERPT_REACH)];
    first..first + within_reach.find('\n').unwrap_or(within_reach.len())
}

fn in_object(object: &Object, field: &FieldPath, in_key: bool, secret_fields: &[FieldPath]) -> Location {
    let address = Some((object.identity(), field.clone()));
    if let Some((patch, in_patch)) = object.patch_of(field) {
        let mut location = Location { address, ..in_object(patch, &in_patch, in_key, &[]) };
        // A patch has a shape of its own, so any of its lines may show a secret field.
        if !secret_fields.is_empty() {
            location.excerpt = None;
        }
        return location;
    }
    let Some(written) = object.written.as_ref().filter(|written| !written.on_wire) else {
        return Location { file: file_named_by_host(object), position: None, address, excerpt: None };
    };
    let span = written.span_of(field, in_key);
    let shown = excerpt_range(&written.source, &span);
    let mut location = Location { address, ..in_text(&written.source, span) };

    let fields = [secret_fields, &secret::data_fields(&object.value)].concat();
    // In the template of a Secret, an expression is code and no value.
    let is_shown = |(path, value): &(FieldPath, &Value)| {
        let span = written.span_of(path, false);
        !value.text().contains("${") && span.start <= shown.end && shown.start <= span.end
    };
    // Several objects may share one line of JSON.
    let shows_neighbour = shown.start < written.region.range.start || shown.end > written.region.range.end;
    if secret::is_secret(&object.value)
        || secret::scalars_at(&object.value, &fields).iter().any(is_shown)
        || (shows_neighbour && may_be_in_secret(&written.source.text, shown.start))
    {
        location.excerpt = None;
    }
    location
}

/// Whether the document around `offset` looks like a Secret or generates one. This serves where the text could not be
/// parsed, so only its words can tell.
fn may_be_in_secret(text: &str, offset: usize) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"kind["']?\s*:\s*["']?Secret\b|(secretGenerator|stringData)["']?\s*:"#)
            .expect("the pattern is valid")
    });
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let start = before.rfind("\n---").unwrap_or(0);
    let end = before.len() + after.find("\n---").unwrap_or(after.len());
    MARK.is_match(&text[start..end])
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
