//! The schemas of Kubernetes' own kinds, from a table that `scripts/builtin-schemas.py` generates.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use crate::data::value::Value;

/// The version of Kubernetes that the table is from.
pub const VERSION: &str = "1.34";

struct Row {
    json: &'static str,
    /// The schema with its references resolved, which is made when it is first needed.
    resolved: OnceLock<Option<Value>>,
}

/// The key of a row is `apiVersion Kind`, or the name of a type that other rows refer to.
static ROWS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let lines = include_str!("builtin.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(name, json)| (name, Row { json, resolved: OnceLock::new() })).collect()
});

pub fn openapi(api_version: &str, kind: &str) -> Option<Value> {
    row(&format!("{api_version} {kind}"))
}

/// Returns the schema of a type such as `core.v1.Toleration`.
pub fn openapi_of_type(name: &str) -> Option<Value> {
    if name.contains(' ') { None } else { row(name) }
}

pub fn type_names() -> impl Iterator<Item = &'static str> {
    ROWS.keys().copied().filter(|name| !name.contains(' '))
}

/// Returns the row of a type as it is stored, in which another type appears as `{"ref": NAME}`.
pub fn unresolved_type(name: &str) -> Option<Value> {
    serde_json::from_str(ROWS.get(name)?.json).ok()
}

/// Returns each built-in `apiVersion` and kind.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROWS.keys().filter_map(|name| name.split_once(' '))
}

/// Each type in the result has its name as its `title`.
fn row(name: &str) -> Option<Value> {
    let resolved = ROWS.get(name)?.resolved.get_or_init(|| {
        let mut schema = unresolved_type(name)?;
        resolve_references(&mut schema);
        if !name.contains(' ') {
            schema.make_map().insert("title", name);
        }
        Some(schema)
    });
    resolved.clone()
}

/// Replaces each `{"ref": NAME}` in the schema by the row of that name.
fn resolve_references(schema: &mut Value) {
    if let Some(target) = schema["ref"].as_str().and_then(row) {
        *schema = target;
        return;
    }
    for (key, value) in schema.make_map().entries_mut() {
        match key.as_str() {
            "properties" => {
                for (_, field) in value.make_map().entries_mut() {
                    resolve_references(field);
                }
            }
            "items" | "additionalProperties" => resolve_references(value),
            _ => {}
        }
    }
}
