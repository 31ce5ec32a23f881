//! The schemas of Kubernetes' own kinds, from a table that `scripts/builtin-schemas.py` generates.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::data::value::Value;

/// Each row is a schema as JSON. Its key is `apiVersion Kind`, or the name of a type that other rows refer to.
static ROWS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("builtin.tsv").lines().filter_map(|line| line.split_once('\t')).collect());

pub fn openapi(api_version: &str, kind: &str) -> Option<Value> {
    row(&format!("{api_version} {kind}"))
}

/// Returns each built-in `apiVersion` and kind.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROWS.keys().filter_map(|name| name.split_once(' '))
}

fn row(name: &str) -> Option<Value> {
    let mut schema = serde_json::from_str(ROWS.get(name)?).ok()?;
    resolve_references(&mut schema);
    Some(schema)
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
