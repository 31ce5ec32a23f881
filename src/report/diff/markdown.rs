//! A diff as Markdown, for a comment on a pull request.

use super::rows::{Event, Part, Row};
use super::{Comparison, Whole};
use crate::data::yaml;
use crate::diagnostic::{Masked, counted};
use crate::report::markdown::escape;

/// GitHub takes 65,536 characters in a comment. The rest is for a workflow's own words, and for our last sentence.
const MAX_BYTES: usize = 60_000;
/// The refusals, the notices and the moves may each take this much of it.
const MAX_LIST_BYTES: usize = 8_000;
const MAX_OBJECT_BYTES: usize = 10_000;
const MAX_NAMES: usize = 5;
const TABLE_HEAD: &str = "\n| What | Field | Old | New | Objects |\n|---|---|---|---|---|\n";

/// A page that is being written, and what has found no room on it.
struct Page {
    text: String,
    left_out: Vec<String>,
}

impl Comparison {
    pub fn markdown(&self) -> Masked {
        let mut page = Page { text: format!("{}\n", self.summary()), left_out: Vec::new() };
        if !self.refusals.is_empty() {
            page.text += "\n**The guards refuse this change.**\n";
        }
        let refusals = self.refusals.iter().map(|refusal| {
            let hint = refusal.hint.iter().map(|hint| format!("<br>{}", escape(hint))).collect::<String>();
            escape(&refusal.headline()) + &hint
        });
        page.add_list(refusals.collect(), ["refusal", "refusals"]);
        let notices = self.notices.iter().map(|notice| format!("**Note:** {}", escape(&notice.sentence(MAX_NAMES))));
        page.add_list(notices.collect(), ["note", "notes"]);
        let moves = self
            .moves
            .iter()
            .map(|it| format!("**{} moves** {}", escape(&it.object.identity.to_string()), escape(&it.route())));
        page.add_list(moves.collect(), ["move", "moves"]);

        let parts = self.parts(true);
        page.add_table(&parts);
        page.add_objects(&parts);
        if !page.left_out.is_empty() {
            let left_out = page.left_out.join(", ");
            page.text += &format!("\n**Left out for want of room:** {left_out}. `krm-expand diff --full` shows all.\n");
        }
        self.as_masked(page.text)
    }
}

impl Page {
    fn leave_out(&mut self, count: usize, [one, many]: [&str; 2]) {
        if count > 0 {
            self.left_out.push(counted(count, one, many));
        }
    }

    fn add_list(&mut self, items: Vec<String>, noun: [&str; 2]) {
        let mut list = String::new();
        let mut too_long = 0;
        for item in items {
            if list.len() + item.len() < MAX_LIST_BYTES {
                list += &format!("- {item}\n");
            } else {
                too_long += 1;
            }
        }
        if !list.is_empty() {
            self.text += &format!("\n{list}");
        }
        self.leave_out(too_long, noun);
    }

    /// If not all rows fit, those that do most harm get the room, in whichever part they are.
    fn add_table(&mut self, parts: &[Part<'_>]) {
        let title_of = |part: &Part<'_>| part.title().map(|title| format!("| *In {}:* | | | | |\n", escape(&title)));
        let mut rows = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            rows.extend(part.rows.iter().map(|row| (number, row)));
        }
        rows.sort_by_key(|(_, row)| row.rank());

        let mut room = MAX_BYTES.saturating_sub(self.text.len() + TABLE_HEAD.len());
        let mut tables = vec![String::new(); parts.len()];
        let [mut lost, mut changes, mut added] = [0; 3];
        for (number, row) in rows {
            let title = title_of(&parts[number]).filter(|_| tables[number].is_empty());
            let text = title.unwrap_or_default() + &table_row(row);
            if text.len() <= room {
                room -= text.len();
                tables[number] += &text;
                continue;
            }
            room = 0;
            match row.event {
                Event::Deleted | Event::LeftBehind => lost += row.objects().len(),
                Event::Changed(_) => changes += 1,
                Event::Added | Event::AddedInGitOnly => added += row.objects().len(),
            }
        }
        if tables.iter().any(|table| !table.is_empty()) {
            self.text += TABLE_HEAD;
            self.text += &tables.concat();
        }
        self.leave_out(lost, ["object that is lost", "objects that are lost"]);
        self.leave_out(changes, ["row of changes", "rows of changes"]);
        self.leave_out(added, ["added object", "added objects"]);
    }

    /// The first object of each row comes before the second of any.
    fn add_objects(&mut self, parts: &[Part<'_>]) {
        let rows = parts.iter().flat_map(|part| &part.rows);
        let mut objects: Vec<(usize, &Whole)> = rows.flat_map(|row| row.objects().into_iter().enumerate()).collect();
        objects.sort_by_key(|(position, _)| *position);
        let mut too_long = 0;
        for (_, object) in objects {
            let Some(shown) = &object.shown else { continue };
            let yaml = yaml::to_string(shown);
            // No run of backticks in the text may end the block.
            let longest_run = yaml.split(|character| character != '`').map(str::len).max().unwrap_or(0);
            let (fence, title) = ("`".repeat(longest_run.max(2) + 1), escape(&object.identity.to_string()));
            let block = format!("\n<details><summary>{title}</summary>\n\n{fence}yaml\n{yaml}{fence}\n\n</details>\n");
            if block.len() <= MAX_OBJECT_BYTES && self.text.len() + block.len() <= MAX_BYTES {
                self.text += &block;
            } else {
                too_long += 1;
            }
        }
        self.leave_out(too_long, ["added object's text", "added objects' texts"]);
    }
}

fn table_row(row: &Row<'_>) -> String {
    let code = |text: &str| format!("<code>{}</code>", escape(text));
    let mut cells = [escape(&row.headline()), String::new(), String::new(), String::new(), String::new()];
    let mut is_grave = matches!(row.event, Event::Deleted);
    if is_grave {
        cells[0] = cells[0].replace(" DELETED", " deleted");
    }
    if let Event::Changed(change) = &row.event {
        let [old, new] = change.shown_values();
        [cells[1], cells[2], cells[3]] = [code(&change.field), code(&old), code(&new)];
        is_grave = change.uninstalls || change.immutable || change.restarts;
    }
    if is_grave {
        cells[0] = format!("**{}**", cells[0]);
    }
    let objects =
        row.names(MAX_NAMES).map(|names| code(&names)).into_iter().chain(row.sources(false).map(|it| escape(&it)));
    cells[4] = objects.collect::<Vec<_>>().join("<br>");
    let cells: Vec<String> =
        cells.iter().map(|cell| if cell.is_empty() { " ".to_owned() } else { format!(" {cell} ") }).collect();
    format!("|{}|\n", cells.join("|"))
}
