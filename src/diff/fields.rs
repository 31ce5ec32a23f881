//! Finds the fields in which two versions of an object differ.

use std::collections::{BTreeMap, BTreeSet};

use super::Difference;
use crate::value::{FieldPath, Map, Value};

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
        (Some(Value::List(a)), Some(Value::List(b))) => match (names(a), names(b)) {
            (Some(old_names), Some(new_names)) => {
                let all: BTreeSet<&str> = old_names.iter().chain(&new_names).copied().collect();
                for name in all {
                    let (old, new) =
                        (old_names.iter().position(|own| *own == name), new_names.iter().position(|own| *own == name));
                    walk(
                        path.index(new.or(old).unwrap_or(0)),
                        format!("{label}[{name}]"),
                        old.map(|at| &a[at]),
                        new.map(|at| &b[at]),
                        found,
                    );
                }
                let kept = |names: &[&str], others: &[&str]| {
                    names.iter().filter(|name| others.contains(name)).map(|name| Value::from(*name)).collect::<Value>()
                };
                let (old, new) = (kept(&old_names, &new_names), kept(&new_names, &old_names));
                if old != new {
                    found.push(Difference {
                        path: path.clone(),
                        label: format!("{label} order"),
                        old: Some(old),
                        new: Some(new),
                    });
                }
            }
            _ if a.len() == b.len() && a.iter().chain(b.iter()).all(|item| item.as_map().is_some()) => {
                a.iter()
                    .zip(b.iter())
                    .enumerate()
                    .for_each(|(at, (a, b))| walk(path.index(at), format!("{label}[{at}]"), Some(a), Some(b), found));
            }
            _ if a.iter().chain(b.iter()).all(|item| item.as_map().is_some()) => {
                let gone =
                    a.iter().enumerate().filter(|(_, item)| !b.contains(item)).map(|(at, item)| (at, Some(item), None));
                let come =
                    b.iter().enumerate().filter(|(_, item)| !a.contains(item)).map(|(at, item)| (at, None, Some(item)));
                gone.chain(come)
                    .for_each(|(at, old, new)| walk(path.index(at), format!("{label}[{at}]"), old, new, found));
            }
            _ => {}
        },
        _ => {}
    }
    if found.len() == before {
        found.push(Difference { path, label, old: old.map(Value::sorted), new: new.map(Value::sorted) });
    }
}

/// The items' names, if each has its own.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<&str> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}
