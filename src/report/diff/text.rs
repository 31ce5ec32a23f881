//! A diff as text for a terminal.

use super::wording::{by_kind, name_list, subject};
use super::{Comparison, Diff};
use crate::k8s::Identity;

const MAX_NAMES: usize = 20;

impl Comparison {
    /// The last line is the summary.
    pub fn text(&self, name_all: bool) -> String {
        let mut text = String::new();
        for moved in &self.moves {
            text += &format!("{} MOVES {}\n", moved.object, moved.route());
        }
        match &self.sections {
            None => text += &self.total.lines(name_all),
            Some(sections) => {
                for (name, diff) in sections {
                    text += &format!("{}:\n", name.title);
                    for line in diff.lines(name_all).lines() {
                        text += &format!("  {line}\n");
                    }
                }
            }
        }
        format!("{text}{}\n", self.summary())
    }
}

impl Diff {
    /// Writes a line for each group. Deleted objects are always named, and with `name_all` the others are too.
    fn lines(&self, name_all: bool) -> String {
        let name_limit = if name_all { usize::MAX } else { MAX_NAMES };
        let mut text = String::new();
        for (kind, objects) in by_kind(&self.deleted) {
            text += &format!("{} DELETED\n", subject(kind, &objects));
            text += &line_of_names(&objects, name_limit);
        }
        for group in &self.changes {
            let [old, new] = group.change.shown_values();
            text += &format!("{}: {} {old} -> {new}\n", group.headline(), group.change.field);
            if name_all {
                text += &line_of_names(&group.identities(), name_limit);
            }
        }
        for (kind, objects) in by_kind(&self.added) {
            text += &format!("{} added\n", subject(kind, &objects));
            if name_all {
                text += &line_of_names(&objects, name_limit);
            }
        }
        text
    }
}

/// Returns nothing for a single object, which the line before has named already.
fn line_of_names(objects: &[&Identity], limit: usize) -> String {
    if objects.len() > 1 { format!("    {}\n", name_list(objects, limit)) } else { String::new() }
}
