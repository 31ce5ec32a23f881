//! The phrases that the text and the Markdown form of a diff share.

use std::collections::BTreeSet;

use super::lines::changed_lines;
use super::rows::{Event, Part, Row};
use super::{Change, Comparison, Diff, Move, Notice};
use crate::data::value::Value;
use crate::data::yaml;
use crate::diagnostic::counted;
use crate::k8s::{Identity, annotations, names};

const MAX_VALUE_BYTES: usize = 1000;
/// Of parents, files and sections, this many are named.
const MAX_SOURCES: usize = 3;

impl Comparison {
    pub fn summary(&self) -> String {
        let Diff { added, deleted, left_behind, changed, unchanged, .. } = &self.total;
        if self.is_empty() {
            return format!("No changes in {}.", counted(*unchanged, "object", "objects"));
        }
        let mut summary =
            format!("{} added, {changed} changed, {} deleted, {unchanged} unchanged", added.len(), deleted.len());
        let others = [(self.moves.len(), "moved"), (left_behind.len(), "left behind"), (self.notices.len(), "to note")];
        for (count, what) in others {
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

impl Part<'_> {
    pub(super) fn title(&self) -> Option<String> {
        match self.sections[..] {
            [] => None,
            [only] => Some(only.to_owned()),
            _ => Some(list_of(self.sections.iter().map(|title| title.to_string()).collect(), MAX_SOURCES)),
        }
    }
}

impl Notice {
    pub(super) fn sentence(&self, limit: usize) -> String {
        let objects = list_of(self.objects.iter().map(Identity::to_string).collect(), limit);
        if objects.is_empty() { self.message.to_string() } else { format!("{} ({objects})", *self.message) }
    }
}

impl Row<'_> {
    /// Returns a phrase such as `3 Deployments restart`.
    pub(super) fn headline(&self) -> String {
        let objects = self.objects();
        let [one, many] = match &self.event {
            Event::Deleted => ["DELETED"; 2],
            Event::LeftBehind => ["left behind in the cluster"; 2],
            Event::Added => ["added"; 2],
            Event::AddedInGitOnly => ["added in Git only (Flux skips it)", "added in Git only (Flux skips them)"],
            Event::Changed(change) if change.uninstalls => {
                ["is UNINSTALLED and installed anew", "are UNINSTALLED and installed anew"]
            }
            Event::Changed(change) if change.immutable => ["must be recreated (immutable field)"; 2],
            Event::Changed(change) if change.restarts => ["restarts", "restart"],
            Event::Changed(change) if change.replaces => ["is replaced", "are replaced"],
            Event::Changed(change) if change.skipped => {
                ["changes in Git only (Flux skips it)", "change in Git only (Flux skips them)"]
            }
            Event::Changed(_) => ["changes", "change"],
        };
        match objects[..] {
            [single] => format!("{} {one}", single.identity),
            _ => format!("{} {} {many}", objects.len(), names::plural(&objects[0].identity.kind)),
        }
    }

    /// Lists the names of the first `limit` objects. Returns nothing for a single one, which the headline names.
    pub(super) fn names(&self, limit: usize) -> Option<String> {
        let mut names = Vec::new();
        for Identity { namespace, name, .. } in self.objects().into_iter().map(|object| &object.identity) {
            names.push(if namespace.is_empty() { name.to_string() } else { format!("{namespace}/{name}") });
        }
        (names.len() > 1).then(|| list_of(names, limit))
    }

    /// Returns a phrase such as `from WebService web in apps/web.yaml`, if the files are known.
    pub(super) fn sources(&self, name_all: bool) -> Option<String> {
        let mut sources = BTreeSet::new();
        for object in self.objects() {
            let parent = annotations::parent_of(&object.value).map(|(kind, _, name)| format!("{kind} {name} in "));
            sources.extend(object.file.as_ref().map(|file| parent.unwrap_or_default() + file));
        }
        let limit = if name_all { usize::MAX } else { MAX_SOURCES };
        (!sources.is_empty()).then(|| format!("from {}", list_of(sources.into_iter().collect(), limit)))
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

/// Lists the first `limit` items, and counts the rest.
fn list_of(items: Vec<String>, limit: usize) -> String {
    let list = items[..limit.min(items.len())].join(", ");
    if items.len() > limit { format!("{list} and {} more", items.len() - limit) } else { list }
}
