//! Carries an object's own text, comments and all, from the input to the output.

use std::ops::Range;

use super::emit::{Layout, emit, to_string};
use super::locate::Outline;
use super::read::read_value;
use crate::data::value::{FieldPath, Value};

/// The text of a node.
#[derive(Clone, Debug)]
pub struct Region {
    /// With its comments, and with the `-` of a list item or the `---` of a document.
    pub range: Range<usize>,
    /// Where the node itself starts.
    pub content: usize,
    form: Form,
    /// False if it uses an anchor from outside itself.
    self_contained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Document,
    BlockItem { dash: usize },
    Inline,
}

impl Region {
    pub(super) fn inline(range: Range<usize>, self_contained: bool) -> Region {
        Region { content: range.start, range, form: Form::Inline, self_contained }
    }

    pub(super) fn place_document(&mut self, range: Range<usize>) {
        (self.range, self.form) = (range, Form::Document);
    }

    /// The node alone, at its own column, and how far its offsets are from the source's.
    pub fn fragment(&self, text: &str) -> (String, usize) {
        let is_flow = text[self.content..].starts_with(['{', '[']);
        let column = if is_flow { 0 } else { self.content - line_start(text, self.content) };
        (" ".repeat(column) + &text[self.content..self.range.end.max(self.content)], self.content - column)
    }

    /// Appends the node as it was written. Where moving the text would change its meaning,
    /// `value` is written out afresh.
    pub fn copy(&self, text: &str, value: &Value, layout: Layout, out: &mut String) {
        let own = &text[self.range.clone()];
        let is_outer_item = matches!(self.form, Form::BlockItem { dash } if dash == 0 || text[..dash].ends_with('\n'));
        if layout == Layout::ListItem && is_outer_item && self.self_contained && own.ends_with('\n') {
            out.push_str(own);
        } else {
            place(&self.standalone(text), value, layout, out);
        }
    }

    /// Like [`Region::copy`], with one annotation added.
    pub fn copy_annotated(
        &self,
        text: &str,
        value: &Value,
        (key, note): (&str, &str),
        layout: Layout,
        out: &mut String,
    ) {
        let mut annotated = value.clone();
        annotated.map_at(&["metadata", "annotations"]).insert(key, note);
        let entry = format!("{key}: {}", to_string(&note.into()).trim_end());
        let edited = insert_annotation(&self.standalone(text), &entry).unwrap_or_default();
        place(&edited, &annotated, layout, out);
    }

    /// The text as a document of its own, without markers.
    fn standalone(&self, text: &str) -> String {
        let mut document = match self.form {
            Form::Inline => self.fragment(text).0,
            Form::Document => {
                let head = text[self.range.start.min(self.content)..self.content].split_inclusive('\n');
                let head = head.filter(|line| !line.starts_with('%')).map(|line| match line.strip_prefix("---") {
                    Some(rest) => rest.trim_start(),
                    None => line,
                });
                head.collect::<String>().trim_start_matches('\n').to_owned() + &text[self.content..self.range.end]
            }
            Form::BlockItem { dash } => {
                let column = self.content - line_start(text, self.content);
                let blanked = format!("{} {}", &text[self.range.start..dash], &text[dash + 1..self.range.end]);
                let dedent = |line: &'_ str| column.min(line.len() - line.trim_start_matches(' ').len());
                blanked.split_inclusive('\n').map(|line| &line[dedent(line)..]).collect()
            }
        };
        if !document.ends_with('\n') {
            document.push('\n');
        }
        document
    }
}

/// Writes `document` if, laid out, it still reads as `value`.
fn place(document: &str, value: &Value, layout: Layout, out: &mut String) {
    let start = out.len();
    match layout {
        Layout::Document => out.push_str(document),
        Layout::ListItem => {
            for (number, line) in document.split_inclusive('\n').enumerate() {
                out.push_str(if number == 0 {
                    "- "
                } else if line == "\n" {
                    ""
                } else {
                    "  "
                });
                out.push_str(line);
            }
        }
    }
    let is_same = read_value(&out[start..]).is_ok_and(|read| match layout {
        Layout::Document => read == *value,
        Layout::ListItem => read.items() == std::slice::from_ref(value),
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
    let (head, tail) = document.split_at(map.first_key()?);
    if map.is_flow() {
        return Some(format!("{head}{entry}, {tail}"));
    }
    // Above the comments that belong to the first key.
    let line_start = line_start(head, head.len());
    let comments = head[..line_start].lines().rev().take_while(|line| line.trim_start().starts_with('#'));
    let at = line_start - comments.map(|line| line.len() + 1).sum::<usize>();
    Some(format!("{}{}{entry}\n{}", &document[..at], &head[line_start..], &document[at..]))
}

/// Widens the items of the block list at `list` to whole lines. A comment between two items goes
/// with the second, unless it is indented under the first.
pub(super) fn place_block_items<'a>(text: &str, list: Range<usize>, items: impl Iterator<Item = &'a mut Region>) {
    let line_start = |offset: usize| line_start(text, offset);
    let (mut previous, mut previous_end) = (None::<&mut Region>, list.start);
    for item in items {
        let Some(dash) = find_dash(text, previous_end..item.content) else { return };
        let mut start = line_start(dash);
        let column = dash - start;
        while start > previous_end {
            let above = line_start(start - 1);
            let indentation = text[above..].len() - text[above..].trim_start_matches(' ').len();
            if above < previous_end || indentation > column || !text[above + indentation..].starts_with('#') {
                break;
            }
            start = above;
        }
        if let Some(previous) = previous {
            previous.range.end = start;
        }
        previous_end = item.range.end;
        (item.range.start, item.form) = (start, Form::BlockItem { dash });
        previous = Some(item);
    }
    if let Some(last) = previous {
        let end = if list.end == text.len() { list.end } else { line_start(list.end) };
        last.range.end = end.max(last.range.end);
    }
}

fn find_dash(text: &str, between: Range<usize>) -> Option<usize> {
    let mut offset = between.start;
    for line in text.get(between)?.split_inclusive('\n') {
        let rest = line.trim_start();
        if rest.starts_with('-') {
            return Some(offset + line.len() - rest.len());
        }
        offset += line.len();
    }
    None
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |at| at + 1)
}
