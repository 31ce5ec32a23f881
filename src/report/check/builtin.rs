//! The schemas of Kubernetes' own kinds, from a table that `scripts/builtin-schemas.py` generates.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::data::value::Value;

/// By `apiVersion Kind`, and by the name of a type that others refer to.
static ROWS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("builtin.tsv").lines().filter_map(|line| line.split_once('\t')).collect());

pub fn openapi(api_version: &str, kind: &str) -> Option<Value> {
    row(&format!("{api_version} {kind}"))
}

/// Each built-in `apiVersion` and kind.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROWS.keys().filter_map(|name| name.split_once(' '))
}

fn row(name: &str) -> Option<Value> {
    let mut schema = serde_json::from_str(ROWS.get(name)?).ok()?;
    inline(&mut schema);
    Some(schema)
}

fn inline(schema: &mut Value) {
    if let Some(target) = schema["ref"].as_str().and_then(row) {
        *schema = target;
        return;
    }
    for (key, value) in schema.make_map().entries_mut() {
        match key.as_str() {
            "properties" => value.make_map().entries_mut().iter_mut().for_each(|(_, field)| inline(field)),
            "items" | "additionalProperties" => inline(value),
            _ => {}
        }
    }
}
