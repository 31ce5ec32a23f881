//! Finds the fields in which two versions of an object differ.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Difference;
use crate::data::value::{FieldPath, Map, Value};

pub(super) fn compare(old: &Value, new: &Value) -> Vec<Difference> {
    let mut differences = Vec::new();
    walk(FieldPath::root(), String::new(), Some(old), Some(new), &mut differences);
    differences
}

fn walk(path: FieldPath, label: String, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Difference>) {
    if old == new {
        return;
    }
    let (empty, before) = (Value::from(Map::new()), found.len());
    // A map that comes or goes is shown entry by entry, which lets more changes group and keeps masking simple.
    let is_item = label.ends_with(']') && !label.ends_with("\"]");
    match (old.or((!is_item).then_some(&empty)), new.or((!is_item).then_some(&empty))) {
        (Some(Value::Map(a)), Some(Value::Map(b))) => {
            let mut entries: BTreeMap<&str, [Option<&Value>; 2]> = BTreeMap::new();
            for (side, map) in [a, b].into_iter().enumerate() {
                map.entries().iter().for_each(|(key, value)| entries.entry(key).or_default()[side] = Some(value));
            }
            for (key, [old, new]) in entries {
                let step = FieldPath::of(&[key]).to_string();
                let dot = if label.is_empty() || step.starts_with('[') { "" } else { "." };
                walk(path.key(key), format!("{label}{dot}{step}"), old, new, found);
            }
        }
        (Some(Value::List(old)), Some(Value::List(new))) => walk_lists(&path, &label, old, new, found),
        _ => {}
    }
    if found.len() == before {
        found.push(Difference { path, label, old: old.map(Value::sorted), new: new.map(Value::sorted) });
    }
}

/// Finds nothing in lists that hold anything but maps, so that the caller shows those whole.
fn walk_lists(path: &FieldPath, label: &str, old: &[Value], new: &[Value], found: &mut Vec<Difference>) {
    if let (Some(old_positions), Some(new_positions)) = (positions_by_name(old), positions_by_name(new)) {
        let names: BTreeSet<&str> = old_positions.keys().chain(new_positions.keys()).copied().collect();
        for name in names {
            let old_position = old_positions.get(name).copied();
            let new_position = new_positions.get(name).copied();
            let path = path.index(new_position.or(old_position).unwrap_or(0));
            let label = format!("{label}[{name}]");
            walk(path, label, old_position.map(|at| &old[at]), new_position.map(|at| &new[at]), found);
        }
        let old_order = shared_names(old, &new_positions);
        let new_order = shared_names(new, &old_positions);
        if old_order != new_order {
            let label = format!("{label} order");
            found.push(Difference { path: path.clone(), label, old: Some(old_order), new: Some(new_order) });
        }
        return;
    }
    if old.iter().chain(new).any(|item| item.as_map().is_none()) {
        return;
    }
    if old.len() == new.len() {
        for at in 0..old.len() {
            walk(path.index(at), format!("{label}[{at}]"), Some(&old[at]), Some(&new[at]), found);
        }
        return;
    }
    for at in positions_missing_from(old, new) {
        walk(path.index(at), format!("{label}[{at}]"), Some(&old[at]), None, found);
    }
    for at in positions_missing_from(new, old) {
        walk(path.index(at), format!("{label}[{at}]"), None, Some(&new[at]), found);
    }
}

/// Returns `None` unless each item has a name of its own.
fn positions_by_name(items: &[Value]) -> Option<BTreeMap<&str, usize>> {
    let mut positions = BTreeMap::new();
    for (position, item) in items.iter().enumerate() {
        if positions.insert(item["name"].as_str()?, position).is_some() {
            return None;
        }
    }
    Some(positions)
}

/// The names of those `items` that the other list has too, in their order.
fn shared_names(items: &[Value], others: &BTreeMap<&str, usize>) -> Value {
    items.iter().map(|item| &item["name"]).filter(|name| others.contains_key(name.text())).cloned().collect()
}

/// The positions of the `items` that equal none of the `others`.
fn positions_missing_from(items: &[Value], others: &[Value]) -> Vec<usize> {
    let canonical = |item: &Value| item.sorted().to_string();
    let others: HashSet<String> = others.iter().map(canonical).collect();
    (0..items.len()).filter(|at| !others.contains(&canonical(&items[*at]))).collect()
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
