//! The schemas of Kubernetes' own kinds, from a table that `scripts/builtin-schemas.py` generates.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use crate::data::value::Value;

/// The releases that the table knows, the newest first.
const RELEASES: [&str; 3] = ["1.36", "1.35", "1.34"];

/// A release of Kubernetes. The default is the newest, and only `check` asks for another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Release(usize);

struct Row {
    json: &'static str,
    /// For each release, the schema with its references resolved, which is made when it is first needed.
    resolved: [OnceLock<Option<Value>>; RELEASES.len()],
}

/// The key of a row is `apiVersion Kind`, or the name of a type that other rows refer to. Where an older release differs,
/// it has a row of its own, with `@` and its number after the key. That row is null if the release lacks the thing.
static ROWS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let lines = include_str!("builtin.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(name, json)| (name, Row { json, resolved: Default::default() })).collect()
});

pub fn openapi(api_version: &str, kind: &str) -> Option<Value> {
    Release::default().openapi(api_version, kind)
}

/// Returns the schema of a type such as `core.v1.Toleration`.
pub fn openapi_of_type(name: &str) -> Option<Value> {
    if name.contains([' ', '@']) { None } else { Release::default().resolved(name) }
}

/// Returns the names of the stable types.
pub fn type_names() -> impl Iterator<Item = &'static str> {
    ROWS.keys().copied().filter(|name| !name.contains([' ', '@']) && name.split('.').nth(1).is_some_and(is_stable))
}

/// Whether a version such as `v1` is neither alpha nor beta.
pub fn is_stable(version: &str) -> bool {
    !version.contains("alpha") && !version.contains("beta")
}

/// Returns the row of a type as it is stored, in which another type appears as `{"ref": NAME}`.
pub fn unresolved_type(name: &str) -> Option<Value> {
    serde_json::from_str(ROWS.get(name)?.json).ok()
}

/// Returns each `apiVersion` and kind of the newest release that needs no feature gate.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    Release::default().kinds().filter(|(api_version, _)| is_stable(api_version))
}

impl Release {
    pub fn openapi(self, api_version: &str, kind: &str) -> Option<Value> {
        self.resolved(&format!("{api_version} {kind}"))
    }

    /// Returns each `apiVersion` and kind that it can serve.
    pub fn kinds(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let names = ROWS.keys().map(|key| key.split_once('@').map_or(*key, |(name, _)| name));
        names.filter(move |name| self.row(name).is_some()).filter_map(|name| name.split_once(' '))
    }

    fn row(self, name: &str) -> Option<&'static Row> {
        ROWS.get(format!("{name}@{self}").as_str()).or(ROWS.get(name)).filter(|row| row.json != "null")
    }

    /// Each type in the result has its name as its `title`.
    fn resolved(self, name: &str) -> Option<Value> {
        let row = self.row(name)?;
        let resolved = row.resolved[self.0].get_or_init(|| {
            let mut schema = serde_json::from_str(row.json).ok()?;
            self.resolve_references(&mut schema);
            if !name.contains(' ') {
                schema.make_map().insert("title", name);
            }
            Some(schema)
        });
        resolved.clone()
    }

    /// Replaces each `{"ref": NAME}` in the schema by the row of that name.
    fn resolve_references(self, schema: &mut Value) {
        if let Some(target) = schema["ref"].as_str().and_then(|name| self.resolved(name)) {
            *schema = target;
            return;
        }
        for (key, value) in schema.make_map().entries_mut() {
            match key.as_str() {
                "properties" => {
                    for (_, field) in value.make_map().entries_mut() {
                        self.resolve_references(field);
                    }
                }
                "items" | "additionalProperties" => self.resolve_references(value),
                _ => {}
            }
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(RELEASES[self.0])
    }
}

impl FromStr for Release {
    type Err = String;

    /// Takes `1.35`, and also a server's whole version, such as `v1.35.4+k3s1`.
    fn from_str(text: &str) -> Result<Release, String> {
        let numbers: Vec<&str> = text.trim_start_matches('v').split('.').take(2).collect();
        match RELEASES.iter().position(|release| *release == numbers.join(".")) {
            Some(position) => Ok(Release(position)),
            None => Err(format!("the known versions are {}", RELEASES.join(", "))),
        }
    }
}
