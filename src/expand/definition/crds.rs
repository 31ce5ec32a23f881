//! The CustomResourceDefinitions that came with the input.

use std::collections::BTreeMap;

use crate::data::value::{FieldPath, Value};
use crate::k8s::{Object, Scope, names};
use crate::lang::validate::schema_path;

/// The CRDs are grouped by the kind that they define.
#[derive(Debug, Default)]
pub struct Crds(BTreeMap<String, Vec<Object>>);

impl Crds {
    pub fn add(&mut self, object: &Object) {
        if object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            self.0.entry(object.value["spec"]["names"]["kind"].text().to_owned()).or_default().push(object.clone());
        }
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&Object> {
        self.0.get(kind)?.iter().find(|crd| crd.value["spec"]["group"].text() == group)
    }

    pub fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        let is_cluster = self.get(group, kind)?.value["spec"]["scope"].text() == "Cluster";
        Some(if is_cluster { Scope::Cluster } else { Scope::Namespaced })
    }

    /// Returns the name of a kind's resource, which is what its CRD says or else its English plural.
    pub fn plural(&self, group: &str, kind: &str) -> String {
        let declared = self.get(group, kind).and_then(|crd| crd.value["spec"]["names"]["plural"].as_str());
        declared.map_or_else(|| names::plural(kind).to_lowercase(), str::to_owned)
    }

    /// Returns the CRD, its schema for one version, and the path of that schema in the CRD.
    pub fn schema(&self, group: &str, version: &str, kind: &str) -> Option<(&Object, &Value, FieldPath)> {
        let crd = self.get(group, kind)?;
        let index = crd.value["spec"]["versions"].items().iter().position(|entry| entry["name"].text() == version)?;
        let path = schema_path(index);
        Some((crd, crd.value.at(&path)?, path))
    }
}
