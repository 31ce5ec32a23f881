//! The schemas of Flux's own kinds, from a table that `scripts/flux-schemas.py` generates.

use crate::data::value::Value;

/// Returns each `apiVersion` and kind, with its schema as JSON.
fn rows() -> impl Iterator<Item = ((&'static str, &'static str), &'static str)> {
    let lines = include_str!("flux.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.filter_map(|(name, json)| Some((name.split_once(' ')?, json)))
}

pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    rows().map(|(name, _)| name)
}

pub fn openapi(api_version: &str, kind: &str) -> Option<Value> {
    let (_, json) = rows().find(|(name, _)| *name == (api_version, kind))?;
    serde_json::from_str(json).ok()
}
