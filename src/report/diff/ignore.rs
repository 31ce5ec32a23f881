//! Leaves fields out of a diff.

use std::sync::Arc;

use crate::data::value::{FieldPath, Step, Value};

/// Removes each of `fields` from `object`, and every map that is left empty by that.
///
/// In a list, a key picks the item with that `name`, `*` picks every item, and any other key is looked for in every
/// item. In a map, `*` stands for every key.
pub fn remove_fields(object: &mut Value, fields: &[FieldPath]) {
    for field in fields {
        remove(object, field.steps());
    }
}

/// Returns true if it has removed anything.
fn remove(value: &mut Value, steps: &[Step]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return false };
    let is_wildcard = matches!(step, Step::Key(key) if key == "*");
    let mut has_removed = false;
    match value {
        Value::Map(map) => map.entries_mut().retain_mut(|(key, entry)| {
            if !is_wildcard && !matches!(step, Step::Key(wanted) if wanted == key) {
                return true;
            }
            let is_changed = rest.is_empty() || remove(entry, rest);
            has_removed |= is_changed;
            !(rest.is_empty() || is_changed && entry.as_map().is_some_and(|map| map.is_empty()))
        }),
        Value::List(items) => {
            let mut position = 0;
            Arc::make_mut(items).retain_mut(|item| {
                let is_picked = match step {
                    Step::Index(index) => *index == position,
                    Step::Key(name) => is_wildcard || item["name"].text() == name.as_str(),
                };
                position += 1;
                if is_picked && rest.is_empty() {
                    has_removed = true;
                    return false;
                }
                has_removed |= remove(item, if is_picked { rest } else { steps });
                true
            });
        }
        _ => {}
    }
    has_removed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn a_field_is_found_through_lists_and_wildcards() {
        let without = |field: &str| {
            let mut object = literal!({"labels": {"a.b/c": 1}, "list": [{"name": "x", "n": 1}, {"name": "y", "n": 2}]});
            remove_fields(&mut object, &[FieldPath::parse(field).unwrap()]);
            object
        };
        assert_eq!(without("labels[\"a.b/c\"]").get("labels"), None);
        assert_eq!(without("labels.*").get("labels"), None);
        assert_eq!(without("list[x].n")["list"], literal!([{"name": "x"}, {"name": "y", "n": 2}]));
        assert_eq!(without("list[1]")["list"], literal!([{"name": "x", "n": 1}]));
        for field in ["list.n", "list[*].n"] {
            assert_eq!(without(field)["list"], literal!([{"name": "x"}, {"name": "y"}]));
        }
    }
}
