//! Carries an object's own text, comments and all, from the input to the output.

use std::ops::Range;

use super::emit::{Layout, emit, to_string};
use super::lines::line_start;
use super::locate::Outline;
use super::read::read_value;
use crate::data::value::{FieldPath, Value};

/// The part of the source text that a node was read from.
#[derive(Clone, Debug)]
pub struct Region {
    /// The range includes the node's comments, and the `-` of a list item or the `---` of a document.
    pub range: Range<usize>,
    /// The offset at which the node itself starts.
    pub content: usize,
    form: Form,
    /// This is false if an alias in the node refers to an anchor outside it.
    is_self_contained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// The node is the root of a document.
    Document,
    /// The node is an item of a block list, with its `-` at the offset `dash`.
    BlockItem { dash: usize },
    /// The region covers the node alone, and may start and end in the middle of a line.
    Inline,
}

impl Region {
    pub(super) fn inline(range: Range<usize>, is_self_contained: bool) -> Region {
        Region { content: range.start, range, form: Form::Inline, is_self_contained }
    }

    pub(super) fn widen_to_document(&mut self, range: Range<usize>) {
        self.range = range;
        self.form = Form::Document;
    }

    /// Returns the text of the node alone, indented to its column. The number is what must be added to an offset in
    /// that text to get the offset in the source.
    pub fn fragment(&self, text: &str) -> (String, usize) {
        let is_flow = text[self.content..].starts_with(['{', '[']);
        let column = if is_flow { 0 } else { self.content - line_start(text, self.content) };
        let fragment = " ".repeat(column) + &text[self.content..self.range.end.max(self.content)];
        (fragment, self.content - column)
    }

    /// Appends the node as it was written. Where moving the text would change its meaning, `value` is emitted instead.
    pub fn copy(&self, text: &str, value: &Value, layout: Layout, out: &mut String) {
        let original = &text[self.range.clone()];
        let is_item_at_left_margin = match self.form {
            Form::BlockItem { dash } => dash == 0 || text[..dash].ends_with('\n'),
            Form::Document | Form::Inline => false,
        };
        if layout == Layout::ListItem && is_item_at_left_margin && self.is_self_contained && original.ends_with('\n') {
            out.push_str(original);
        } else {
            copy_or_emit(&self.as_document(text), value, layout, out);
        }
    }

    /// Does what [`Region::copy`] does, and adds one annotation, given as its key and its value.
    pub fn copy_annotated(
        &self,
        text: &str,
        value: &Value,
        annotation: (&str, &str),
        layout: Layout,
        out: &mut String,
    ) {
        let (annotation_key, annotation_value) = annotation;
        let mut annotated = value.clone();
        annotated.map_at(&["metadata", "annotations"]).insert(annotation_key, annotation_value);
        let entry = format!("{annotation_key}: {}", to_string(&annotation_value.into()).trim_end());
        match insert_annotation(&self.as_document(text), &entry) {
            Some(edited) => copy_or_emit(&edited, &annotated, layout, out),
            None => emit(&annotated, layout, out),
        }
    }

    /// Returns the node's text as a document of its own, without directives or a `---`.
    fn as_document(&self, text: &str) -> String {
        let mut document = match self.form {
            Form::Inline => self.fragment(text).0,
            Form::Document => self.without_document_markers(text),
            Form::BlockItem { dash } => self.without_dash(text, dash),
        };
        if !document.ends_with('\n') {
            document.push('\n');
        }
        document
    }

    fn without_document_markers(&self, text: &str) -> String {
        let mut comments = String::new();
        for line in text[self.range.start.min(self.content)..self.content].split_inclusive('\n') {
            if let Some(after_marker) = line.strip_prefix("---") {
                comments.push_str(after_marker.trim_start());
            } else if !line.starts_with('%') {
                comments.push_str(line);
            }
        }
        comments.trim_start_matches('\n').to_owned() + &text[self.content..self.range.end]
    }

    /// Returns the text of a list item without its dash, moved to the left margin.
    fn without_dash(&self, text: &str, dash: usize) -> String {
        let column = self.content - line_start(text, self.content);
        let indented = format!("{} {}", &text[self.range.start..dash], &text[dash + 1..self.range.end]);
        let mut document = String::with_capacity(indented.len());
        for line in indented.split_inclusive('\n') {
            document.push_str(&line[indentation_of(line).min(column)..]);
        }
        document
    }
}

/// Appends `document` in the given layout. If the result does not read as `value`, it emits `value` instead.
fn copy_or_emit(document: &str, value: &Value, layout: Layout, out: &mut String) {
    let start = out.len();
    match layout {
        Layout::Document => out.push_str(document),
        Layout::ListItem => {
            for (number, line) in document.split_inclusive('\n').enumerate() {
                if number == 0 {
                    out.push_str("- ");
                } else if line != "\n" {
                    out.push_str("  ");
                }
                out.push_str(line);
            }
        }
    }
    let is_same = read_value(&out[start..]).is_ok_and(|copied| match layout {
        Layout::Document => copied == *value,
        Layout::ListItem => copied.items() == std::slice::from_ref(value),
    });
    if !is_same {
        out.truncate(start);
        emit(value, layout, out);
    }
}

/// Puts `entry` first among the annotations, in the style of the map that receives it.
fn insert_annotation(document: &str, entry: &str) -> Option<String> {
    let outline = Outline::of(document)?;
    let (map, entry) = match outline.find(&FieldPath::of(&["metadata", "annotations"])) {
        Some(annotations) => (annotations, entry.to_owned()),
        None => (outline.find(&FieldPath::of(&["metadata"]))?, format!("annotations: {{{entry}}}")),
    };
    let first_key = map.first_key()?;
    if map.is_flow() {
        return Some(format!("{}{entry}, {}", &document[..first_key], &document[first_key..]));
    }
    let key_line_start = line_start(document, first_key);
    let indentation = &document[key_line_start..first_key];
    // The entry goes above the comments that belong to the first key.
    let mut insert_at = key_line_start;
    for line in document[..key_line_start].lines().rev() {
        if !line.trim_start().starts_with('#') {
            break;
        }
        insert_at -= line.len() + 1;
    }
    Some(format!("{}{indentation}{entry}\n{}", &document[..insert_at], &document[insert_at..]))
}

/// Widens the items of the block list at `list` to whole lines. A comment between two items goes with the second,
/// unless it is indented under the first.
pub(super) fn widen_block_items<'a>(text: &str, list: Range<usize>, items: impl Iterator<Item = &'a mut Region>) {
    let mut previous: Option<&mut Region> = None;
    let mut previous_content_end = list.start;
    for item in items {
        let Some(dash) = find_dash(text, previous_content_end..item.content) else { return };
        let start = start_of_comments_above(text, dash, previous_content_end);
        if let Some(previous) = previous {
            previous.range.end = start;
        }
        previous_content_end = item.range.end;
        item.range.start = start;
        item.form = Form::BlockItem { dash };
        previous = Some(item);
    }
    if let Some(last) = previous {
        let end = if list.end == text.len() { list.end } else { line_start(text, list.end) };
        last.range.end = end.max(last.range.end);
    }
}

/// Returns the start of the comment lines that stand directly above `dash` and are indented no further than it, or
/// else the start of its own line. No line that starts before `earliest` counts.
fn start_of_comments_above(text: &str, dash: usize, earliest: usize) -> usize {
    let mut start = line_start(text, dash);
    let column = dash - start;
    while start > earliest {
        let line_above = line_start(text, start - 1);
        let indentation = indentation_of(&text[line_above..]);
        let is_comment = text[line_above + indentation..].starts_with('#');
        if line_above < earliest || indentation > column || !is_comment {
            break;
        }
        start = line_above;
    }
    start
}

/// Returns the offset of the first `-` in the range that has only white space before it on its line.
fn find_dash(text: &str, range: Range<usize>) -> Option<usize> {
    let mut offset = range.start;
    for line in text.get(range)?.split_inclusive('\n') {
        let content = line.trim_start();
        if content.starts_with('-') {
            return Some(offset + line.len() - content.len());
        }
        offset += line.len();
    }
    None
}

fn indentation_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
