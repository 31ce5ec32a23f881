//! Moves a value to another document with its comments, and as it was typed wherever that keeps its meaning.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::{NoExpand, Regex};

use super::emit::to_string;
use super::lines::line_start;
use super::locate::Outline;
use super::read::read_value;
use crate::data::value::{FieldPath, Step, Value, literal};

/// One document, as someone has written it.
pub struct Original {
    pub value: Value,
    pub comments: Vec<Comment>,
    text: String,
    outline: Arc<Outline>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    /// The field that it stands above or after. Those before and after all fields belong to the root.
    pub field: FieldPath,
    /// The text starts with its `#`.
    pub text: String,
    pub is_trailing: bool,
}

impl Original {
    pub fn of(text: String) -> Option<Original> {
        let (value, outline) = (read_value(&text).ok()?, Outline::of(&text)?);
        Some(Original { comments: comments_in(&text, &outline), value, text, outline })
    }

    /// Returns the comments at and below a field.
    pub fn comments_at(&self, field: &FieldPath) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(move |comment| comment.field.below(field).is_some())
    }

    /// Returns a map entry at the left margin that has this `key`, and the value and the comments of `field`.
    pub fn entry(&self, key: &str, field: &FieldPath) -> String {
        let entry = literal!({key: self.value.at(field)});
        let at_key = FieldPath::of(&[key]);
        let moved =
            |it: &Comment| Comment { field: at_key.join(&it.field.below(field).unwrap_or_default()), ..it.clone() };
        let mut comments: Vec<Comment> = self.comments_at(field).map(moved).collect();
        let typed = self.as_typed(field).map(|rest| format!("{key}{rest}"));
        let Some(text) = typed.filter(|text| read_value(text).is_ok_and(|read| read == entry)) else {
            return with_comments(&to_string(&entry), &comments);
        };
        comments.retain(|comment| comment.field == at_key && !comment.is_trailing);
        with_comments(&text, &comments)
    }

    /// Returns all that follows the key of a field in a block map, with its further lines moved to the left margin.
    fn as_typed(&self, field: &FieldPath) -> Option<String> {
        let mut owner = field.clone();
        let step = owner.pop().filter(|step| matches!(step, Step::Key(_)))?;
        let (key, _) = self.outline.find(&owner).filter(|map| !map.is_flow())?.child(&step)?;
        let column = key.span.start - line_start(&self.text, key.span.start);
        let mut lines = self.text[key.span.end..].split_inclusive('\n');
        let (mut text, mut pending) = (lines.next()?.to_owned(), String::new());
        for line in lines {
            let content = line.trim_start_matches(' ');
            let indentation = line.len() - content.len();
            let is_filler = content.trim().is_empty() || content.starts_with('#') && indentation <= column;
            let is_item = indentation == column && (content.starts_with("- ") || content == "-\n");
            if !is_filler && !is_item && indentation <= column {
                break;
            }
            pending += &line[indentation.min(column)..];
            if !is_filler {
                text += &std::mem::take(&mut pending);
            }
        }
        // An anchor that is further up stays behind, so its word takes the place of each alias.
        let anchors = Regex::new(r"&([\w-]+) ([\w./-]+)").ok()?;
        for (_, [name, word]) in anchors.captures_iter(&self.text[..key.span.start]).map(|found| found.extract()) {
            text = Regex::new(&format!(r"\*{name}\b")).ok()?.replace_all(&text, NoExpand(word)).into_owned();
        }
        Some(text)
    }
}

fn comments_in(text: &str, outline: &Outline) -> Vec<Comment> {
    let nodes = outline.descendants();
    let scalars = nodes.iter().flat_map(|(_, key, value)| [key, value]).filter(|node| node.scalar_text().is_some());
    let scalar_ends: BTreeMap<usize, usize> = scalars.map(|node| (node.span.start, node.span.end)).collect();
    let is_in_scalar = |offset: usize| scalar_ends.range(..=offset).next_back().is_some_and(|(_, end)| offset < *end);

    let mut comments = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let is_start = |at: &usize| (*at == 0 || line[..*at].ends_with([' ', '\t'])) && !is_in_scalar(start + at);
        if let Some(column) = line.match_indices('#').map(|(at, _)| at).find(is_start) {
            let is_trailing = !line[..column].trim().is_empty();
            let next = nodes.partition_point(|(_, key, _)| key.span.start < start + column);
            let node = if is_trailing { next.checked_sub(1) } else { Some(next).filter(|next| *next > 0) };
            let field = node.and_then(|node| nodes.get(node)).map(|(field, ..)| field.clone()).unwrap_or_default();
            comments.push(Comment { field, text: line[column..].trim_end().to_owned(), is_trailing });
        }
        start += line.len();
    }
    comments
}

/// Puts each comment at its field in a document, or else at the nearest field above that.
pub fn with_comments(text: &str, comments: &[Comment]) -> String {
    let Some(outline) = Outline::of(text).filter(|_| !comments.is_empty()) else { return text.to_owned() };
    let mut by_line: BTreeMap<usize, Vec<&Comment>> = BTreeMap::new();
    for comment in comments {
        by_line.entry(line_start(text, outline.nearest(&comment.field, true).start)).or_default().push(comment);
    }
    let mut commented = String::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let mut here = by_line.remove(&start).unwrap_or_default();
        let trailing = here.iter().rposition(|comment| comment.is_trailing).map(|position| here.remove(position));
        let indentation = &line[..line.len() - line.trim_start_matches(' ').len()];
        for comment in here {
            commented += &format!("{indentation}{}\n", comment.text);
        }
        match trailing {
            Some(comment) => commented += &format!("{} {}\n", line.trim_end_matches('\n'), comment.text),
            None => commented += line,
        }
        start += line.len();
    }
    commented
}

/// Moves a text two columns to the right.
pub fn indented(text: &str) -> String {
    text.split_inclusive('\n').map(|line| if line == "\n" { line.to_owned() } else { format!("  {line}") }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# head\nname: &app web\nspec:\n  # above\n  mode: 0775 # after\n  script: |\n    # text\n  values:\n    \
                        hosts: [*app] # inside\n\n  # next\n  flow: {a: '#'}\n  list:\n  - one # first\n";

    #[test]
    fn an_entry_keeps_its_comments_and_its_spelling() {
        let original = Original::of(TEXT.to_owned()).unwrap();
        for (field, expected) in [
            ("spec.mode", "# above\nnew: 0775 # after\n"),
            ("spec.script", "new: |\n  # text\n"),
            ("spec.values", "new:\n  hosts: [web] # inside\n"),
            ("spec.flow.a", "new: \"#\"\n"),
            ("spec.list", "new:\n- one # first\n"),
            ("spec.list[0]", "new: one # first\n"),
        ] {
            assert_eq!(original.entry("new", &FieldPath::parse(field).unwrap()), expected);
        }
        assert_eq!(original.comments.len(), 6);
    }
}
