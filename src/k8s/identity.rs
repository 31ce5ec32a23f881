//! What makes two objects the same object to a cluster.

use std::fmt;
use std::hash::BuildHasher;

use crate::data::encoding::on_one_line;
use crate::data::value::{Str, Value};

/// The API version is no part of an identity. An identity prints as `Deployment team/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
pub struct Identity {
    pub namespace: Str,
    pub group: Str,
    pub kind: Str,
    pub name: Str,
}

/// Returns the group of an `apiVersion`. The core group is `""`.
pub fn group_of(api_version: &str) -> &str {
    match api_version.bytes().position(|byte| byte == b'/') {
        Some(slash) => &api_version[..slash],
        None => "",
    }
}

/// Returns a cheap clone of the string, or `""` if the value is of another type.
fn string_or_empty(value: &Value) -> Str {
    match value {
        Value::String(text) => text.clone(),
        _ => Str::default(),
    }
}

impl Identity {
    pub fn of(object: &Value) -> Identity {
        let metadata = &object["metadata"];
        Identity {
            namespace: string_or_empty(&metadata["namespace"]),
            group: group_of(object["apiVersion"].text()).into(),
            kind: string_or_empty(&object["kind"]),
            name: string_or_empty(&metadata["name"]),
        }
    }

    /// Returns a hash that is equal for objects with the same [`key`](Identity::key), and seldom for others.
    pub fn fingerprint(object: &Value) -> u64 {
        let metadata = &object["metadata"];
        let namespace = match metadata["namespace"].text() {
            "default" => "",
            other => other,
        };
        let parts = (namespace, group_of(object["apiVersion"].text()), object["kind"].text(), metadata["name"].text());
        foldhash::fast::FixedState::default().hash_one(parts)
    }

    /// Returns the parts by which two identities are compared. As in kustomize, a missing namespace equals `default`.
    pub fn key(&self) -> [&str; 4] {
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        [namespace, &self.group, &self.kind, &self.name]
    }

    /// Returns the value of the parent annotation on this object's children. It leaves out the namespace,
    /// which later steps of a build may set.
    pub fn as_parent(&self) -> Str {
        [&self.kind, ".", &self.group, "/", &self.name].concat().into()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => self.kind.to_string(),
            ("", name) => format!("{} {name}", self.kind),
            (namespace, name) => format!("{} {namespace}/{name}", self.kind),
        };
        out.write_str(&on_one_line(&text))
    }
}
