//! A diff as text, for a terminal or a commit message.

use super::Comparison;
use super::rows::{Event, Row};
use crate::data::encoding::on_one_line;
use crate::data::yaml;
use crate::diagnostic::{Masked, counted};

const MAX_NAMES: usize = 20;
/// Of the added objects of one row, this many are shown, each up to this many lines.
const MAX_OBJECTS: usize = 3;
const MAX_LINES: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Usual,
    AllNames,
    /// Nothing is folded or left out.
    Full,
    /// A value is shown only if it is one plain word.
    PlainValues,
}

impl Comparison {
    /// The last line is the summary.
    pub fn text(&self, detail: Detail) -> Masked {
        let mut lines = self.lines(detail);
        for refusal in self.refusals.iter() {
            lines.push(format!("REFUSED by the guards: {}", refusal.headline()));
            lines.extend(refusal.hint.iter().map(|hint| format!("  {hint}")));
        }
        self.as_masked(lines.iter().chain([&self.summary()]).map(|line| on_one_line(line) + "\n").collect())
    }

    /// Code hosts act on text such as `[skip ci]`, `fixes #12` and `@team` in a commit message. In these lines, no
    /// name or value can spell such a thing.
    pub fn lines_for_commit(&self) -> Masked<Vec<String>> {
        let harmless =
            |line: &String| on_one_line(line).replace('[', "(").replace(']', ")").replace(['#', '@', '*'], "_");
        self.as_masked(self.lines(Detail::PlainValues).iter().map(harmless).collect())
    }

    fn lines(&self, detail: Detail) -> Vec<String> {
        let mut lines = Vec::new();
        for notice in &self.notices {
            lines.push(format!("NOTE: {}", notice.sentence(detail.max_names())));
        }
        for moved in &self.moves {
            lines.push(format!("{} MOVES {}", moved.object.identity, moved.route()));
        }
        for part in self.parts(detail != Detail::Full) {
            let indent = if part.sections.is_empty() { "" } else { "  " };
            lines.extend(part.title().map(|title| format!("{title}:")));
            lines.extend(part.rows.iter().flat_map(|row| lines_of(row, detail)).map(|line| format!("{indent}{line}")));
        }
        lines
    }
}

impl Detail {
    fn names_all(self) -> bool {
        matches!(self, Detail::AllNames | Detail::Full)
    }

    fn max_names(self) -> usize {
        if self.names_all() { usize::MAX } else { MAX_NAMES }
    }
}

/// Objects that are lost are always named.
fn lines_of(row: &Row<'_>, detail: Detail) -> Vec<String> {
    let mut headline = row.headline();
    if let Event::Changed(change) = &row.event {
        let [old, new] = change.shown_values();
        headline += &format!(": {}", change.field);
        if detail != Detail::PlainValues || (is_plain_word(&old) && is_plain_word(&new)) {
            headline += &format!(" {old} -> {new}");
        }
    }
    let mut details = Vec::new();
    if detail.names_all() || matches!(row.event, Event::Deleted | Event::LeftBehind) {
        details.extend(row.names(detail.max_names()));
    }
    details.extend(row.sources(detail.names_all()));
    details.extend(added_objects(row, detail == Detail::Full));
    [headline].into_iter().chain(details.iter().map(|line| format!("    {line}"))).collect()
}

fn added_objects(row: &Row<'_>, in_full: bool) -> Vec<String> {
    let (max_objects, max_lines) = if in_full { (usize::MAX, usize::MAX) } else { (MAX_OBJECTS, MAX_LINES) };
    let objects: Vec<_> = row.objects().into_iter().filter_map(|object| object.shown.as_ref()).collect();
    let mut lines = Vec::new();
    for (position, object) in objects.iter().take(max_objects).enumerate() {
        let text = yaml::to_string(object);
        lines.extend((position > 0).then(|| "+ ---".to_owned()));
        lines.extend(text.lines().take(max_lines).map(|line| format!("+ {line}")));
        if let Some(more @ 1..) = text.lines().count().checked_sub(max_lines) {
            lines.push(format!("and {}, which --full shows", counted(more, "more line", "more lines")));
        }
    }
    if let Some(more @ 1..) = objects.len().checked_sub(max_objects) {
        lines.push(format!("and {}, which --full shows", counted(more, "more object", "more objects")));
    }
    lines
}

fn is_plain_word(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || "\"()+-./:".contains(character))
}
