//! The phrases that the text and the Markdown form of a diff share.

use std::collections::BTreeMap;

use super::lines::changed_lines;
use super::{Change, Comparison, Diff, Group, Move, Whole};
use crate::data::value::Value;
use crate::data::yaml;
use crate::diagnostic::counted;
use crate::k8s::{Identity, names};

const MAX_VALUE_BYTES: usize = 1000;

impl Comparison {
    pub fn summary(&self) -> String {
        let Diff { added, deleted, left_behind, changed, unchanged, .. } = &self.total;
        if self.is_empty() {
            return format!("No changes in {}.", counted(*unchanged, "object", "objects"));
        }
        let mut summary =
            format!("{} added, {changed} changed, {} deleted, {unchanged} unchanged", added.len(), deleted.len());
        for (count, what) in [(self.moves.len(), "moved"), (left_behind.len(), "left behind")] {
            if count > 0 {
                summary += &format!("; {count} {what}");
            }
        }
        summary + "."
    }
}

impl Move {
    /// Returns a phrase such as `from Kustomization a/b to Kustomization a/c`.
    pub(super) fn route(&self) -> String {
        let risk = if self.may_be_pruned { ", and the first may prune it before the second takes it over" } else { "" };
        format!("from {} to {}{risk}", self.from.title, self.to.title)
    }
}

impl Group {
    /// Returns a phrase such as `3 Deployments restart`.
    pub(super) fn headline(&self) -> String {
        let is_single = self.objects.len() == 1;
        let verb = if self.change.immutable {
            "must be recreated (immutable field)"
        } else if self.change.restarts {
            if is_single { "restarts" } else { "restart" }
        } else if self.change.replaces {
            if is_single { "is replaced" } else { "are replaced" }
        } else if is_single {
            "changes"
        } else {
            "change"
        };
        format!("{} {verb}", subject(&self.change.kind, &self.identities()))
    }
}

impl Change {
    /// Returns the old and the new value as they are shown. Of a text with many lines, such as a file in a
    /// ConfigMap, only the removed and the added lines are shown.
    pub(super) fn shown_values(&self) -> [String; 2] {
        if let (Some(Value::String(old)), Some(Value::String(new))) = (self.old.as_deref(), self.new.as_deref())
            && old.contains('\n')
            && new.contains('\n')
        {
            let [removed, added] = changed_lines(old, new);
            return [show_lines(&removed), show_lines(&added)];
        }
        [show_value(self.old.as_deref()), show_value(self.new.as_deref())]
    }
}

fn show_lines(lines: &[&str]) -> String {
    let list: Value = lines.iter().map(|line| Value::from(line.trim_end_matches('\n'))).collect();
    truncate(format!("lines {list}"))
}

/// A value is shown as JSON, except that a string has no quotes where YAML would need none.
fn show_value(value: Option<&Value>) -> String {
    let Some(value) = value else { return "(none)".to_owned() };
    match value.as_str() {
        Some(text) if yaml::to_string(value).trim_end() == text => truncate(text.to_owned()),
        _ => truncate(value.to_string()),
    }
}

fn truncate(text: String) -> String {
    let end = text.floor_char_boundary(MAX_VALUE_BYTES);
    if end == text.len() {
        return text;
    }
    format!("{}… ({} more bytes in the JSON format)", &text[..end], text.len() - end)
}

pub(super) fn by_kind(objects: &[Whole]) -> BTreeMap<&str, Vec<&Identity>> {
    let mut kinds: BTreeMap<&str, Vec<&Identity>> = BTreeMap::new();
    for Whole { identity, .. } in objects {
        kinds.entry(&identity.kind).or_default().push(identity);
    }
    kinds
}

/// Names a single object, and counts several, as in `3 Deployments`.
pub(super) fn subject(kind: &str, objects: &[&Identity]) -> String {
    match objects {
        [single] => single.to_string(),
        _ => format!("{} {}", objects.len(), names::plural(kind)),
    }
}

/// Lists the names of the first `limit` objects, and counts the rest.
pub(super) fn name_list(objects: &[&Identity], limit: usize) -> String {
    let mut names = Vec::new();
    for Identity { namespace, name, .. } in objects.iter().take(limit) {
        if namespace.is_empty() {
            names.push(name.to_string());
        } else {
            names.push(format!("{namespace}/{name}"));
        }
    }
    let mut list = names.join(", ");
    if objects.len() > limit {
        list += &format!(" and {} more", objects.len() - limit);
    }
    list
}
