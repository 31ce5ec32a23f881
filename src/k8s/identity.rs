//! What makes two objects the same object to a cluster.

use std::fmt;
use std::hash::BuildHasher;

use crate::data::value::{Str, Value};

/// The version plays no part. Prints as `Deployment team/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub namespace: Str,
    pub group: Str,
    pub kind: Str,
    pub name: Str,
}

pub fn group_of(api_version: &str) -> &str {
    &api_version[..api_version.bytes().position(|byte| byte == b'/').unwrap_or(0)]
}

impl Identity {
    pub fn of(object: &Value) -> Identity {
        let metadata = &object["metadata"];
        let text = |value: &Value| if let Value::String(text) = value { text.clone() } else { Str::default() };
        Identity {
            namespace: text(&metadata["namespace"]),
            group: group_of(object["apiVersion"].text()).into(),
            kind: text(&object["kind"]),
            name: text(&metadata["name"]),
        }
    }

    /// The same for objects with one [`key`](Identity::key), and seldom otherwise.
    pub fn fingerprint(object: &Value) -> u64 {
        let metadata = &object["metadata"];
        let namespace = Some(metadata["namespace"].text()).filter(|namespace| *namespace != "default");
        let parts = (
            namespace.unwrap_or_default(),
            group_of(object["apiVersion"].text()),
            object["kind"].text(),
            metadata["name"].text(),
        );
        foldhash::fast::FixedState::default().hash_one(parts)
    }

    /// For comparing: as in kustomize, no namespace is the same as `default`.
    pub fn key(&self) -> [&str; 4] {
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        [namespace, &self.group, &self.kind, &self.name]
    }

    /// The value of the parent annotation on this object's children. It leaves out the namespace,
    /// which later steps of a build may set.
    pub fn as_parent(&self) -> Str {
        [&self.kind, ".", &self.group, "/", &self.name].concat().into()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => write!(out, "{}", self.kind),
            ("", name) => write!(out, "{} {name}", self.kind),
            (namespace, name) => write!(out, "{} {namespace}/{name}", self.kind),
        }
    }
}
