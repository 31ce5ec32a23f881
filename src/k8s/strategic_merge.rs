//! Kubernetes' strategic merge, in which a list such as `containers` is merged item by item.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use super::builtin;
use crate::data::value::{FieldPath, Map, Step, Value};

const MERGE_KEY: &str = "x-kubernetes-patch-merge-key";
const DIRECTIVE: &str = "$patch";

/// For the name of each list that some built-in type merges, this has the keys by which it is merged. An empty key
/// stands for a list of scalars.
static MERGE_KEYS_BY_FIELD: LazyLock<HashMap<String, BTreeSet<String>>> = LazyLock::new(|| {
    let mut keys: HashMap<String, BTreeSet<String>> = HashMap::new();
    for schema in builtin::type_names().filter_map(builtin::unresolved_type) {
        for (name, field) in schema["properties"].entries() {
            if let Some(key) = field[MERGE_KEY].as_str() {
                keys.entry(name.to_string()).or_default().insert(key.to_owned());
            }
        }
    }
    keys
});

/// Lays `patch` over `base`. If `base` is a whole object of a built-in kind, its schema says which lists are merged.
/// In any other map, the name of a list says so.
pub fn strategic_merge(base: &Value, patch: &Value) -> Result<Value, String> {
    if base.as_map().is_none() || patch.as_map().is_none() {
        return Err(format!("a strategic merge takes two maps, not {} and {}", base.type_name(), patch.type_name()));
    }
    let schema = builtin::unresolved_type(&format!("{} {}", base["apiVersion"].text(), base["kind"].text()));
    let merged = merge_maps(base, patch, &schema.unwrap_or_default(), &FieldPath::root())?;
    merged.ok_or_else(|| "`$patch: delete` cannot remove the whole value".to_owned())
}

/// Returns the path that a field of `object` has in `other`, which is a patch or an earlier form of it. A merge may have
/// put the items of a list in another order. Returns `None` if `other` lacks an item on the way.
pub fn same_field_in(other: &Value, object: &Value, field: &FieldPath) -> Option<FieldPath> {
    let (mut other, mut object, mut path) = (other, object, FieldPath::root());
    let mut merge_keys = None;
    for step in field.steps() {
        match step {
            Step::Key(key) => {
                (other, object, path) = (&other[key.as_str()], &object[key.as_str()], path.key(key));
                merge_keys = MERGE_KEYS_BY_FIELD.get(key.as_str());
            }
            Step::Index(index) => {
                object = object.items().get(*index)?;
                let key = merge_keys.into_iter().flatten().find(|key| object.get(key).is_some());
                let is_same = |item: &Value| key.is_some_and(|key| item.get(key) == object.get(key));
                let position = other.items().iter().position(|item| item == object || is_same(item));
                let position = position.or(Some(*index).filter(|_| key.is_none()))?;
                // Of several that are alike, the one in the same place is meant.
                let is_in_place = other.items().get(*index).is_some_and(|item| item == object || is_same(item));
                let position = if is_in_place { *index } else { position };
                (other, path) = (other.items().get(position)?, path.index(position));
            }
        }
    }
    Some(path)
}

/// `schema` is null where the type is not known. Returns `None` if the patch deletes the map.
fn merge_maps(base: &Value, patch: &Value, schema: &Value, path: &FieldPath) -> Result<Option<Value>, String> {
    let mut merged = match patch.get(DIRECTIVE).map(Value::text) {
        None | Some("merge") => base.as_map().cloned().unwrap_or_default(),
        Some("replace") => Map::new(),
        Some("delete") => return Ok(None),
        Some(_) => return Err(format!("{} must be merge, replace or delete", path.key(DIRECTIVE))),
    };
    let referenced = schema["ref"].as_str().and_then(builtin::unresolved_type);
    let schema = referenced.as_ref().unwrap_or(schema);
    for (name, value) in patch.entries() {
        let path = path.key(name);
        if name == DIRECTIVE {
            continue;
        }
        if name == "$retainKeys"
            || name.starts_with("$setElementOrder/")
            || name.starts_with("$deleteFromPrimitiveList/")
        {
            return Err(format!("{path} is not supported; use `$patch: replace`"));
        }
        let field_schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        let earlier = merged.get(name).cloned().unwrap_or_default();
        let result = match value {
            Value::Null => None,
            Value::Map(_) => merge_maps(&earlier, value, field_schema, &path)?,
            Value::List(items) => match merge_key(name, field_schema, earlier.items(), items) {
                Some(key) => Some(merge_lists(earlier.items(), items, key, &field_schema["items"], &path)?),
                None => Some(items.iter().filter(|item| !is_replace_marker(item)).cloned().collect()),
            },
            scalar => Some(scalar.clone()),
        };
        match result {
            Some(result) => merged.insert(name, result),
            None => _ = merged.remove(name),
        }
    }
    Ok(Some(merged.into()))
}

/// Returns `None` for a list that the patch replaces whole.
fn merge_key<'a>(name: &str, schema: &'a Value, base: &[Value], patch: &[Value]) -> Option<&'a str> {
    if patch.iter().any(is_replace_marker) {
        return None;
    }
    if !schema.is_null() {
        return schema[MERGE_KEY].as_str();
    }
    // The `ports` of a container and those of a Service differ in their key, so the items must tell.
    let items = if base.is_empty() { patch } else { base };
    let has_key =
        |item: &Value, key: &str| if key.is_empty() { item.as_map().is_none() } else { item.get(key).is_some() };
    let mut candidates = MERGE_KEYS_BY_FIELD.get(name)?.iter().map(String::as_str);
    candidates.find(|key| items.iter().all(|item| has_key(item, key)))
}

fn is_replace_marker(item: &Value) -> bool {
    item.entries().len() == 1 && item[DIRECTIVE].text() == "replace"
}

/// The base's items keep their order, and new ones follow.
fn merge_lists(base: &[Value], patch: &[Value], key: &str, schema: &Value, path: &FieldPath) -> Result<Value, String> {
    let repeats =
        |items: &[Value]| items.iter().map(|item| item[key].to_string()).collect::<BTreeSet<_>>().len() < items.len();
    let has_repeated_key = key == "topologyKey" && (repeats(base) || repeats(patch));
    let is_port = matches!(key, "port" | "containerPort");
    // Kubernetes lets one port be listed for two protocols, and one topology key for two policies.
    let identity_of = |item: &Value| match key {
        "" => item.to_string(),
        "topologyKey" if has_repeated_key => format!("{} {}", item[key], item["whenUnsatisfiable"]),
        _ if is_port => format!("{} {}", item[key], item["protocol"].as_str().unwrap_or("TCP")),
        _ => item[key].to_string(),
    };
    let mut merged: Vec<Option<Value>> = base.iter().cloned().map(Some).collect();
    let mut positions: HashMap<String, usize> = HashMap::new();
    for (position, item) in base.iter().enumerate() {
        positions.entry(identity_of(item)).or_insert(position);
    }
    for (index, item) in patch.iter().enumerate() {
        if !key.is_empty() && item[key].is_null() {
            return Err(format!("{} needs `{key}`, by which the list is merged", path.index(index)));
        }
        // An item that names no protocol is about the port of that number, if there is just one.
        let mut namesakes =
            base.iter().filter(|other| is_port && item["protocol"].is_null() && other[key] == item[key]);
        let identity = match (namesakes.next(), namesakes.next()) {
            (Some(only), None) => identity_of(only),
            _ => identity_of(item),
        };
        let position = *positions.entry(identity).or_insert(merged.len());
        if position == merged.len() {
            merged.push(None);
        }
        merged[position] = if key.is_empty() {
            Some(item.clone())
        } else {
            merge_maps(&merged[position].take().unwrap_or_default(), item, schema, &path.index(index))?
        };
    }
    Ok(merged.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::yaml::read_value;

    fn merged(base: &str, patch: &str) -> Result<Value, String> {
        strategic_merge(&read_value(base).unwrap(), &read_value(patch).unwrap())
    }

    #[test]
    fn lists_merge_by_the_keys_that_kubernetes_has_for_them() {
        for (base, patch, expected) in [
            (
                "containers: [{name: a, image: i, args: [x], env: [{name: A}, {name: B}]}]",
                "containers: [{name: b}, {name: a, args: [z], env: [{name: A, $patch: delete}, {name: C}]}]",
                "containers: [{name: a, image: i, args: [z], env: [{name: B}, {name: C}]}, {name: b}]",
            ),
            (
                "ports: [{port: 1, name: a}]",
                "ports: [{port: 1, targetPort: 2}]",
                "ports: [{port: 1, name: a, targetPort: 2}]",
            ),
            (
                "ports: [{containerPort: 1}]",
                "ports: [{containerPort: 2}]",
                "ports: [{containerPort: 1}, {containerPort: 2}]",
            ),
            (
                "ports: [{containerPort: 53, protocol: UDP}]",
                "ports: [{containerPort: 53, name: udp}, {containerPort: 53, protocol: TCP}]",
                "ports: [{containerPort: 53, protocol: UDP, name: udp}, {containerPort: 53, protocol: TCP}]",
            ),
            ("{}", "ports: [{port: 53}, {port: 53, protocol: UDP}]", "ports: [{port: 53}, {port: 53, protocol: UDP}]"),
            ("tolerations: [{key: a}]", "tolerations: [{key: b}]", "tolerations: [{key: b}]"),
            ("finalizers: [a, b]", "finalizers: [b, c]", "finalizers: [a, b, c]"),
            ("env: [{name: A}]", "env: [{$patch: replace}, {name: B}]", "env: [{name: B}]"),
            ("{a: {b: 1, c: 2}, d: {e: 1}}", "{a: {b: null}, d: {$patch: replace, f: 1}}", "{a: {c: 2}, d: {f: 1}}"),
            (
                "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [{ports: [{port: 1}]}]}}",
                "spec: {ingress: [{ports: [{port: 2}]}]}",
                "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [{ports: [{port: 2}]}]}}",
            ),
        ] {
            assert_eq!(merged(base, patch).unwrap(), read_value(expected).unwrap(), "{patch}");
        }
    }

    #[test]
    fn an_item_without_its_key_is_an_error() {
        let error = merged("spec: {containers: [{name: a}]}", "spec: {containers: [{image: i}]}").unwrap_err();
        assert_eq!(error, "spec.containers[0] needs `name`, by which the list is merged");
    }
}
