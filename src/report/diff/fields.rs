//! Finds the fields in which two versions of an object differ.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Difference;
use super::label::{Label, Part};
use crate::data::value::{FieldPath, Map, Value};

pub(super) fn compare(old: &Value, new: &Value) -> Vec<Difference> {
    let mut differences = Vec::new();
    walk(FieldPath::root(), Label::default(), Some(old), Some(new), &mut differences);
    differences
}

/// Adds the differences at and below `path` to `found`. A side is `None` if the field is absent there.
fn walk(path: FieldPath, label: Label, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Difference>) {
    if old == new {
        return;
    }
    let found_before = found.len();
    // An added or removed map is shown entry by entry, which lets more changes group and keeps masking simple.
    // An added or removed list item is shown whole.
    let is_list_item = label.is_list_item();
    match (old, new) {
        (Some(Value::Map(old)), Some(Value::Map(new))) => walk_maps(&path, &label, old, new, found),
        (Some(Value::Map(old)), None) if !is_list_item => walk_maps(&path, &label, old, &Map::new(), found),
        (None, Some(Value::Map(new))) if !is_list_item => walk_maps(&path, &label, &Map::new(), new, found),
        (Some(Value::List(old)), Some(Value::List(new))) => walk_lists(&path, &label, old, new, found),
        _ => {}
    }
    // If no part of the value has been reported, the value is reported whole.
    if found.len() == found_before {
        found.push(Difference { path, label, old: old.map(Value::sorted), new: new.map(Value::sorted) });
    }
}

fn walk_maps(path: &FieldPath, label: &Label, old: &Map, new: &Map, found: &mut Vec<Difference>) {
    let keys: BTreeSet<&str> = old.entries().iter().chain(new.entries()).map(|(key, _)| key.as_str()).collect();
    for key in keys {
        walk(path.key(key), label.with(Part::Key(key.into())), old.get(key), new.get(key), found);
    }
}

/// Pairs the items by name if all have one, or else by position if the length is unchanged, or else by content.
/// Finds nothing in lists that hold anything but maps, so that the caller reports those whole.
fn walk_lists(path: &FieldPath, label: &Label, old: &[Value], new: &[Value], found: &mut Vec<Difference>) {
    if let (Some(old_positions), Some(new_positions)) = (positions_by_name(old), positions_by_name(new)) {
        let names: BTreeSet<&str> = old_positions.keys().chain(new_positions.keys()).copied().collect();
        for name in names {
            let old_position = old_positions.get(name).copied();
            let new_position = new_positions.get(name).copied();
            let path = path.index(new_position.or(old_position).unwrap_or(0));
            let old_item = old_position.map(|position| &old[position]);
            let new_item = new_position.map(|position| &new[position]);
            walk(path, label.with(Part::Named(name.into())), old_item, new_item, found);
        }
        let old_order = shared_names(old, &new_positions);
        let new_order = shared_names(new, &old_positions);
        if old_order != new_order {
            let label = label.with(Part::Order);
            found.push(Difference { path: path.clone(), label, old: Some(old_order), new: Some(new_order) });
        }
        return;
    }
    if old.iter().chain(new).any(|item| item.as_map().is_none()) {
        return;
    }
    if old.len() == new.len() {
        for index in 0..old.len() {
            walk(path.index(index), label.with(Part::Position(index)), Some(&old[index]), Some(&new[index]), found);
        }
        return;
    }
    for index in positions_missing_from(old, new) {
        walk(path.index(index), label.with(Part::Position(index)), Some(&old[index]), None, found);
    }
    for index in positions_missing_from(new, old) {
        walk(path.index(index), label.with(Part::Position(index)), None, Some(&new[index]), found);
    }
}

/// Returns `None` unless each item has a unique name.
fn positions_by_name(items: &[Value]) -> Option<BTreeMap<&str, usize>> {
    let mut positions = BTreeMap::new();
    for (position, item) in items.iter().enumerate() {
        if positions.insert(item["name"].as_str()?, position).is_some() {
            return None;
        }
    }
    Some(positions)
}

/// Returns the names of those `items` that the other list has too, in their order.
fn shared_names(items: &[Value], others: &BTreeMap<&str, usize>) -> Value {
    items.iter().map(|item| &item["name"]).filter(|name| others.contains_key(name.text())).cloned().collect()
}

/// Returns the positions of the `items` that equal none of the `others`.
fn positions_missing_from(items: &[Value], others: &[Value]) -> Vec<usize> {
    let canonical = |item: &Value| item.sorted().to_string();
    let others: HashSet<String> = others.iter().map(canonical).collect();
    (0..items.len()).filter(|index| !others.contains(&canonical(&items[*index]))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    fn described(old: Value, new: Value) -> Vec<String> {
        let describe = |found: Difference| {
            let [old, new] = [found.old, found.new].map(Option::unwrap_or_default);
            format!("{} at {}: {old} -> {new}", found.label, found.path)
        };
        compare(&old, &new).into_iter().map(describe).collect()
    }

    #[test]
    fn named_items_are_matched_wherever_they_are() {
        let old = literal!([{"name": "a", "v": 1}, {"name": "gone"}, {"name": "b"}]);
        let new = literal!([{"name": "come"}, {"name": "b"}, {"name": "a", "v": 2}]);
        let expected = [
            "[a].v at [2].v: 1 -> 2",
            r#"[come] at [0]: null -> {"name":"come"}"#,
            r#"[gone] at [1]: {"name":"gone"} -> null"#,
            r#" order at : ["a","b"] -> ["b","a"]"#,
        ];
        assert_eq!(described(old, new), expected);
    }

    #[test]
    fn unnamed_items_are_matched_by_content_in_any_key_order() {
        let old = literal!([{"a": 1, "b": 2}, {"a": "1"}]);
        let new = literal!([{"a": 1}, {"b": 2, "a": 1}, {"b": 2, "a": 1}]);
        assert_eq!(described(old, new), [r#"[1] at [1]: {"a":"1"} -> null"#, r#"[0] at [0]: null -> {"a":1}"#]);
    }
}
