//! A diff as text, for a terminal or a commit message.

use super::wording::{by_kind, name_list, subject};
use super::{Comparison, Diff};
use crate::data::encoding::on_one_line;
use crate::diagnostic::Masked;
use crate::k8s::Identity;

const MAX_NAMES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Usual,
    AllNames,
    /// A value is shown only if it is one plain word.
    PlainValues,
}

impl Comparison {
    /// The last line is the summary.
    pub fn text(&self, name_all: bool) -> Masked {
        let mut lines = self.lines(if name_all { Detail::AllNames } else { Detail::Usual });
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
        let Some(sections) = &self.sections else { return self.total.lines(detail) };
        let mut lines = Vec::new();
        for moved in &self.moves {
            lines.push(format!("{} MOVES {}", moved.object.identity, moved.route()));
        }
        for (name, diff) in sections {
            lines.push(format!("{}:", name.title()));
            lines.extend(diff.lines(detail).iter().map(|line| format!("  {line}")));
        }
        lines
    }
}

impl Diff {
    /// Writes a line for each group. Deleted objects are always named.
    fn lines(&self, detail: Detail) -> Vec<String> {
        let name_all = detail == Detail::AllNames;
        let name_limit = if name_all { usize::MAX } else { MAX_NAMES };
        let mut lines = Vec::new();
        for (kind, objects) in by_kind(&self.deleted) {
            lines.push(format!("{} DELETED", subject(kind, &objects)));
            lines.extend(line_of_names(&objects, name_limit));
        }
        for (kind, objects) in by_kind(&self.left_behind) {
            lines.push(format!("{} left behind in the cluster", subject(kind, &objects)));
            lines.extend(line_of_names(&objects, name_limit));
        }
        for group in &self.changes {
            let [old, new] = group.change.shown_values();
            let mut line = format!("{}: {}", group.headline(), group.change.field);
            if detail != Detail::PlainValues || (is_plain_word(&old) && is_plain_word(&new)) {
                line += &format!(" {old} -> {new}");
            }
            lines.push(line);
            if name_all {
                lines.extend(line_of_names(&group.identities(), name_limit));
            }
        }
        for (kind, objects) in by_kind(&self.added) {
            lines.push(format!("{} added", subject(kind, &objects)));
            if name_all {
                lines.extend(line_of_names(&objects, name_limit));
            }
        }
        lines
    }
}

/// Returns nothing for a single object, which the line before has named already.
fn line_of_names(objects: &[&Identity], limit: usize) -> Option<String> {
    if objects.len() > 1 { Some(format!("    {}", name_list(objects, limit))) } else { None }
}

fn is_plain_word(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || "\"()+-./:".contains(character))
}
