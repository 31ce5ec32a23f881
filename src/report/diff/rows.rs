//! Arranges a comparison for a reader, so that what happens to many objects is said once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Comparison, Diff, Whole};
use crate::data::pattern::Pattern;
use crate::data::value::Value;
use crate::diagnostic::Masked;
use crate::host::flux::pruning;
use crate::k8s::annotations;

/// A row that reaches this many sections stands above them.
const MIN_SECTIONS: usize = 3;
/// This many changes that follow one pattern are shown as that pattern.
const MIN_FOLDED: usize = 4;

#[derive(Clone)]
pub enum Event {
    Deleted,
    LeftBehind,
    Changed(Change),
    Added,
    /// The object is added, and marked so that Flux does not create it.
    AddedInGitOnly,
}

/// One thing that happens, and the objects that it happens to. They are of one kind.
pub struct Row<'c> {
    pub event: Event,
    members: Vec<Member<'c>>,
}

#[derive(Clone, Copy)]
struct Member<'c> {
    section: usize,
    object: &'c Whole,
    /// The change as it is for this object.
    change: Option<&'c Change>,
}

pub struct Part<'c> {
    /// The titles of the sections that all its rows reach. A comparison without sections has none.
    pub sections: Vec<&'c str>,
    pub rows: Vec<Row<'c>>,
}

impl<'c> Row<'c> {
    pub fn objects(&self) -> Vec<&'c Whole> {
        self.members.iter().map(|member| member.object).collect()
    }

    /// What does most harm comes first.
    pub fn rank(&self) -> (usize, Reverse<[bool; 4]>) {
        match &self.event {
            Event::Deleted => (0, Reverse([false; 4])),
            Event::LeftBehind => (1, Reverse([false; 4])),
            Event::Changed(change) => (2, Reverse(change.weight())),
            Event::Added | Event::AddedInGitOnly => (3, Reverse([false; 4])),
        }
    }
}

impl Comparison {
    /// Unless it is to `fold`, each row has one exact change, and stays in its section.
    pub(super) fn parts(&self, fold: bool) -> Vec<Part<'_>> {
        let Some(sections) = &self.sections else {
            return vec![Part { sections: Vec::new(), rows: merge(rows_of(0, &self.total), fold) }];
        };
        let mut own_rows: Vec<Vec<Row<'_>>> = sections.iter().map(|_| Vec::new()).collect();
        let mut shared: BTreeMap<BTreeSet<usize>, Vec<Row<'_>>> = BTreeMap::new();
        let all = sections.iter().enumerate().flat_map(|(number, (_, diff))| rows_of(number, diff));
        for row in merge(all.collect(), fold) {
            let reached: BTreeSet<usize> = row.members.iter().map(|member| member.section).collect();
            if fold && reached.len() >= MIN_SECTIONS {
                shared.entry(reached).or_default().push(row);
                continue;
            }
            for member in row.members {
                let event = member.change.map_or_else(|| row.event.clone(), |change| Event::Changed(change.clone()));
                own_rows[member.section].push(Row { event, members: vec![member] });
            }
        }

        let title = |number: usize| sections[number].0.title();
        let mut parts = Vec::new();
        for (reached, rows) in shared {
            parts.push(Part { sections: reached.into_iter().map(title).collect(), rows });
        }
        for (number, rows) in own_rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            parts.push(Part { sections: vec![title(number)], rows: merge(rows, fold) });
        }
        // A long report may be cut short, so the parts that delete come first.
        parts.sort_by_key(|part| !matches!(part.rows[0].event, Event::Deleted));
        parts
    }
}

fn rows_of(section: usize, diff: &Diff) -> Vec<Row<'_>> {
    let single = |event, object| Row { event, members: vec![Member { section, object, change: None }] };
    let mut rows = Vec::new();
    rows.extend(diff.deleted.iter().map(|object| single(Event::Deleted, object)));
    rows.extend(diff.left_behind.iter().map(|object| single(Event::LeftBehind, object)));
    for group in &diff.changes {
        let members = group.objects.iter().map(|(object, _)| Member { section, object, change: Some(&group.change) });
        rows.push(Row { event: Event::Changed(group.change.clone()), members: members.collect() });
    }
    for object in &diff.added {
        let event = if pruning::is_never_applied(&object.value) { Event::AddedInGitOnly } else { Event::Added };
        rows.push(single(event, object));
    }
    rows
}

/// Joins the rows that say the same, and puts them in order.
fn merge(rows: Vec<Row<'_>>, fold: bool) -> Vec<Row<'_>> {
    let mut by_key: BTreeMap<String, Row<'_>> = BTreeMap::new();
    for Row { event, members } in rows {
        let kind = &members[0].object.identity.kind;
        let key = match &event {
            Event::Changed(change) => change.group_key(),
            Event::Deleted => format!("deleted {kind}"),
            Event::LeftBehind => format!("left {kind}"),
            Event::Added => format!("added {kind}"),
            Event::AddedInGitOnly => format!("skipped {kind}"),
        };
        by_key.entry(key).or_insert(Row { event, members: Vec::new() }).members.extend(members);
    }
    let mut rows: Vec<Row<'_>> = by_key.into_values().collect();
    if fold {
        rows = fold_by(fold_by(rows, with_placeholders), |change, _| edited_part(change));
    }
    let size = |row: &Row<'_>| if matches!(row.event, Event::Changed(_)) { row.members.len() } else { 0 };
    rows.sort_by_key(|row| (row.rank(), Reverse(size(row))));
    rows
}

/// Joins the rows whose changes have the same pattern, where there are many.
fn fold_by<'c>(rows: Vec<Row<'c>>, pattern_of: fn(&Change, &Whole) -> Change) -> Vec<Row<'c>> {
    let mut patterns = Vec::new();
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for row in &rows {
        let mut pattern = None;
        if let Event::Changed(change) = &row.event {
            let first = pattern_of(change, row.members[0].object);
            let key = first.group_key();
            if row.members[1..].iter().all(|member| pattern_of(change, member.object).group_key() == key) {
                *counts.entry(key.clone()).or_default() += 1;
                pattern = Some((key, first));
            }
        }
        patterns.push(pattern);
    }
    let mut folded: Vec<Row<'c>> = Vec::new();
    let mut positions: BTreeMap<String, usize> = BTreeMap::new();
    for (row, pattern) in rows.into_iter().zip(patterns) {
        let Some((key, pattern)) = pattern.filter(|(key, _)| counts[key] >= MIN_FOLDED) else {
            folded.push(row);
            continue;
        };
        let position = *positions.entry(key).or_insert(folded.len());
        if position == folded.len() {
            folded.push(Row { event: Event::Changed(pattern), members: Vec::new() });
        }
        folded[position].members.extend(row.members);
    }
    folded
}

/// Puts `{name}` for the name of the object or its parent, and `{namespace}` for its namespace.
fn with_placeholders(change: &Change, object: &Whole) -> Change {
    let name = annotations::parent_of(&object.value).map_or(object.identity.name.as_str(), |(_, _, name)| name);
    let words = [Some(name.to_owned()), Some(object.identity.namespace.to_string())];
    let replace =
        |text: &str| Pattern::of(text, &words).render(&["{name}", "{namespace}"].map(|it| Some(it.to_owned())));
    let in_value = |value: &Masked<Value>| value.clone().map(|value| map_strings(&value, &replace));
    let (old, new) = (change.old.as_ref().map(in_value), change.new.as_ref().map(in_value));
    Change { field: replace(&change.field), old, new, ..change.clone() }
}

fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::List(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Map(map) => {
            let mut changed = map.clone();
            changed.entries_mut().iter_mut().for_each(|(_, entry)| *entry = map_strings(entry, change));
            changed.into()
        }
        other => other.clone(),
    }
}

/// Puts `…` for the words that the old and the new text start or end with alike.
fn edited_part(change: &Change) -> Change {
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return change.clone() };
    let (old_words, new_words) = (words_of(old.text()), words_of(new.text()));
    if old.as_str().is_none() || new.as_str().is_none() || old_words == new_words {
        return change.clone();
    }
    let start = old_words.iter().zip(&new_words).take_while(|(old, new)| old == new).count();
    let from_the_end = old_words[start..].iter().rev().zip(new_words[start..].iter().rev());
    let end = from_the_end.take_while(|(old, new)| old == new).count();
    let gap = |count: usize| if count > 0 { "…" } else { "" };
    let cut = |words: &[&str]| Value::from([gap(start), &words[start..words.len() - end].concat(), gap(end)].concat());
    let (old, new) = (old.clone().map(|_| cut(&old_words)), new.clone().map(|_| cut(&new_words)));
    Change { old: Some(old), new: Some(new), ..change.clone() }
}

/// Splits a text at each separator. A version such as `1.2.3` stays one word.
fn words_of(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    for (offset, separator) in text.match_indices(['/', ':', '@', ',', '=', ' ', '\n', '.']) {
        if separator != "." || !text[offset + 1..].starts_with(|next: char| next.is_ascii_digit()) {
            words.extend([&text[start..offset], separator]);
            start = offset + 1;
        }
    }
    words.push(&text[start..]);
    words
}
