//! A diff as a Markdown table, for a comment on a pull request.

use super::wording::{by_kind, name_list, subject};
use super::{Comparison, Diff, Group};
use crate::diagnostic::Masked;
use crate::k8s::Identity;
use crate::report::markdown::escape;

/// Code hosts limit the size of a comment, so the table ends before it grows past this.
const MAX_TABLE_BYTES: usize = 30_000;
const MAX_NAMES: usize = 5;
const MAX_REFUSALS: usize = 20;

impl Comparison {
    pub fn markdown(&self) -> Masked {
        let mut page = format!("{}\n", self.summary());
        if !self.refusals.is_empty() {
            page += "\n**The guards refuse this change.**\n\n";
        }
        for refusal in self.refusals.iter().take(MAX_REFUSALS) {
            let hint = refusal.hint.iter().map(|hint| format!("<br>{}", escape(hint))).collect::<String>();
            page += &format!("- {}{hint}\n", escape(&refusal.headline()));
        }
        if let Some(more @ 1..) = self.refusals.iter().len().checked_sub(MAX_REFUSALS) {
            page += &format!("- and {more} more\n");
        }
        let rows = self.table_rows();
        if rows.is_empty() {
            return self.as_masked(page);
        }
        page += "\n| What | Field | Old | New | Objects |\n|---|---|---|---|---|\n";
        let mut table_bytes = 0;
        for (position, row) in rows.iter().enumerate() {
            table_bytes += row.len();
            if table_bytes > MAX_TABLE_BYTES {
                page += &format!("\nAnd {} more rows.\n", rows.len() - position);
                break;
            }
            page += row;
        }
        self.as_masked(page)
    }

    fn table_rows(&self) -> Vec<String> {
        let Some(sections) = &self.sections else { return self.total.table_rows() };
        let mut rows = Vec::new();
        for moved in &self.moves {
            rows.push(format!(
                "| **{} moves** {} | | | | |\n",
                escape(&moved.object.identity.to_string()),
                escape(&moved.route())
            ));
        }
        for (name, diff) in sections {
            rows.push(format!("| *In {}:* | | | | |\n", escape(name.title())));
            rows.extend(diff.table_rows());
        }
        rows
    }
}

impl Diff {
    fn table_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for (kind, objects) in by_kind(&self.deleted) {
            let subject = escape(&subject(kind, &objects));
            rows.push(format!("| **{subject} deleted** | | | | {} |\n", cell_of_names(&objects)));
        }
        for (kind, objects) in by_kind(&self.left_behind) {
            let subject = escape(&subject(kind, &objects));
            rows.push(format!("| {subject} left behind in the cluster | | | | {} |\n", cell_of_names(&objects)));
        }
        for group in &self.changes {
            rows.push(row_of_change(group));
        }
        for (kind, objects) in by_kind(&self.added) {
            let subject = escape(&subject(kind, &objects));
            rows.push(format!("| {subject} added | | | | {} |\n", cell_of_names(&objects)));
        }
        rows
    }
}

fn row_of_change(group: &Group) -> String {
    let mut headline = escape(&group.headline());
    if group.change.immutable || group.change.restarts {
        headline = format!("**{headline}**");
    }
    let [old, new] = group.change.shown_values();
    let cells = [headline, code(&group.change.field), code(&old), code(&new), cell_of_names(&group.identities())];
    format!("| {} |\n", cells.join(" | "))
}

/// Returns nothing for a single object, which the first cell has named already.
fn cell_of_names(objects: &[&Identity]) -> String {
    if objects.len() > 1 { code(&name_list(objects, MAX_NAMES)) } else { String::new() }
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", escape(text))
}
