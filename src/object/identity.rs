//! What makes two objects the same object to a cluster.

use std::fmt;

use crate::value::{Str, Value};

/// The version plays no part. Prints as `Deployment team/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub namespace: Str,
    pub group: Str,
    pub kind: Str,
    pub name: Str,
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Identity {
    pub fn of(object: &Value) -> Identity {
        let metadata = &object["metadata"];
        Identity {
            namespace: metadata["namespace"].text().into(),
            group: group_of(object["apiVersion"].text()).into(),
            kind: object["kind"].text().into(),
            name: metadata["name"].text().into(),
        }
    }

    /// For comparing: as in kustomize, no namespace is the same as `default`.
    pub fn key(&self) -> [&str; 4] {
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        [namespace, &self.group, &self.kind, &self.name]
    }

    /// The value of the parent annotation on this object's children. It leaves out the namespace,
    /// which later steps of a build may set.
    pub fn as_parent(&self) -> Str {
        smol_str::format_smolstr!("{}.{}/{}", self.kind, self.group, self.name)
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
