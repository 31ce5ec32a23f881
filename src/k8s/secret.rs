//! Which parts of a document hold the data of a Secret.

use crate::data::value::{FieldPath, Value};
use crate::data::yaml;

/// The fields of a Secret that hold none of its data. Any other may, even if it is misspelt.
const PUBLIC_FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "type", "immutable", "sops"];

pub fn is_secret(object: &Value) -> bool {
    object["kind"].text() == "Secret" && matches!(object["apiVersion"].text(), "v1" | "")
}

/// Returns the fields of a Secret that hold its data.
pub fn own_data_fields(secret: &Value) -> Vec<FieldPath> {
    let keys = secret.entries().iter().map(|(key, _)| key).filter(|key| !PUBLIC_FIELDS.contains(&key.as_str()));
    let mut fields: Vec<FieldPath> = keys.map(|key| FieldPath::of(&[key])).collect();
    // kubectl, kapp and Metacontroller each keep a copy of what they applied in an annotation.
    for (key, text) in secret["metadata"]["annotations"].entries() {
        if text.text().contains('{') {
            fields.push(FieldPath::of(&["metadata", "annotations", key]));
        }
    }
    fields
}

/// Returns the data of the copy of a Secret that an annotation holds.
pub fn copy_in(annotation: &Value) -> Option<Vec<Value>> {
    let copy = yaml::read_value(annotation.as_str()?).ok()?;
    let data: Vec<Value> = ["data", "stringData"]
        .iter()
        .map(|field| copy[*field].clone())
        .filter(|data| data.as_map().is_some())
        .collect();
    if data.is_empty() { None } else { Some(data) }
}

/// Returns the fields that hold the data of a Secret in `value`, at any depth.
pub fn data_fields(value: &Value) -> Vec<FieldPath> {
    if is_secret(value) {
        return own_data_fields(value);
    }
    let mut fields = Vec::new();
    for (index, item) in value.items().iter().enumerate() {
        fields.extend(data_fields(item).iter().map(|field| FieldPath::root().index(index).join(field)));
    }
    for (key, entry) in value.entries() {
        fields.extend(data_fields(entry).iter().map(|field| FieldPath::of(&[key]).join(field)));
    }
    fields
}

/// Returns each scalar at or under `value`, with its path.
pub fn scalars(value: &Value, path: FieldPath) -> Vec<(FieldPath, &Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().enumerate().flat_map(|(at, item)| scalars(item, path.index(at))).collect(),
        Value::Map(map) => map.entries().iter().flat_map(|(key, entry)| scalars(entry, path.key(key))).collect(),
        _ => vec![(path, value)],
    }
}

/// Returns every scalar at or under the `fields` of `object`, with its path.
pub fn scalars_at<'a>(object: &'a Value, fields: &[FieldPath]) -> Vec<(FieldPath, &'a Value)> {
    fields.iter().flat_map(|field| scalars(object.at(field).unwrap_or(&Value::Null), field.clone())).collect()
}

/// Returns each patch that `value` holds as text, at any depth. Each comes with its field, and as the object that it
/// makes of its target.
pub fn inline_patches(value: &Value, path: FieldPath) -> Vec<(FieldPath, Value)> {
    let mut patches = Vec::new();
    if let Some(text) = value["patch"].as_str() {
        patches.extend(patched_parts(text, &value["target"]).into_iter().map(|part| (path.key("patch"), part)));
    }
    for (index, item) in value["patchesStrategicMerge"].items().iter().enumerate() {
        let field = path.key("patchesStrategicMerge").index(index);
        patches.extend(patched_parts(item.text(), &Value::Null).into_iter().map(|part| (field.clone(), part)));
    }
    let is_container = |inner: &Value| matches!(inner, Value::List(_) | Value::Map(_));
    for (index, item) in value.items().iter().enumerate().filter(|(_, item)| is_container(item)) {
        patches.extend(inline_patches(item, path.index(index)));
    }
    for (key, entry) in value.entries().iter().filter(|(_, entry)| is_container(entry)) {
        patches.extend(inline_patches(entry, path.key(key)));
    }
    patches
}

/// Returns, for each document of a patch, an object of the target's kind with just the values that the patch sets.
pub fn patched_parts(text: &str, target: &Value) -> Vec<Value> {
    let mut parts = Vec::new();
    for document in yaml::read(text).unwrap_or_default() {
        let patch = document.root.value;
        let mut part = if patch.as_map().is_some() { patch.clone() } else { Value::Null };
        for operation in patch.items().iter().filter(|operation| operation.get("value").is_some()) {
            let keys: Vec<&str> = operation["path"].text().split('/').skip(1).collect();
            if let Some((last, above)) = keys.split_last() {
                part.map_at(above).insert(last, operation["value"].clone());
            }
        }
        part.make_map().remove("$patch");
        // No other kind has `stringData`.
        if target["kind"].text() == "Secret" || part.get("stringData").is_some() {
            part.make_map().remove("apiVersion");
            part.make_map().insert("kind", "Secret");
        } else if let Some(kind) = target.get("kind") {
            part.make_map().insert("kind", kind.clone());
        }
        parts.push(part);
    }
    parts
}

/// What a kustomization makes the data of a Secret from.
pub enum Ingredient<'a> {
    Literal(FieldPath, &'a str),
    /// A file whose lines are `KEY=VALUE`.
    EnvFile(&'a str),
    File(&'a str),
    /// A file with a patch for this target.
    PatchFile(&'a str, &'a Value),
}

/// `document` is a kustomization, or the config of the built-in SecretGenerator. Any other has none.
pub fn ingredients(document: &Value) -> Vec<Ingredient<'_>> {
    let listed = document["secretGenerator"].items().iter().enumerate();
    let mut generators: Vec<_> =
        listed.map(|(index, one)| (FieldPath::of(&["secretGenerator"]).index(index), one)).collect();
    if document["kind"].text() == "SecretGenerator" {
        generators.push((FieldPath::root(), document));
    }
    let mut found = Vec::new();
    for (path, generator) in generators {
        for (index, literal) in generator["literals"].items().iter().enumerate() {
            found.push(Ingredient::Literal(path.key("literals").index(index), assigned_value(literal.text())));
        }
        let env_files = generator["envs"].items().iter().chain(generator.get("env"));
        found.extend(env_files.map(|file| Ingredient::EnvFile(file.text())));
        found.extend(generator["files"].items().iter().map(|file| Ingredient::File(assigned_value(file.text()))));
    }
    for patch in document["patches"].items().iter().chain(document["patchesJson6902"].items()) {
        found.extend(patch["path"].as_str().map(|file| Ingredient::PatchFile(file, &patch["target"])));
    }
    found
}

/// Returns what follows the first `=`, without quotes, or all of `text` if it has none.
pub fn assigned_value(text: &str) -> &str {
    text.split_once('=').map_or(text, |(_, value)| value).trim().trim_matches(['"', '\''])
}
