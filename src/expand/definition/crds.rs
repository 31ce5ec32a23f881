//! The CustomResourceDefinitions that came with the input.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::data::value::{FieldPath, Value};
use crate::k8s::{Object, Scope, names};
use crate::lang::schema::Schema;
use crate::lang::validate::{for_resource, schema_path};

#[derive(Debug, Default)]
pub struct Crds {
    by_kind: BTreeMap<String, Vec<Object>>,
    /// The schemas that have been needed so far, by `apiVersion` and kind.
    compiled: Mutex<BTreeMap<(String, String), Arc<Schema>>>,
}

impl Crds {
    pub fn add(&mut self, object: &Object) {
        if object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            self.by_kind
                .entry(object.value["spec"]["names"]["kind"].text().to_owned())
                .or_default()
                .push(object.clone());
        }
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&Object> {
        self.by_kind.get(kind)?.iter().find(|crd| crd.value["spec"]["group"].text() == group)
    }

    /// Returns the group and the name of each kind.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_kind
            .iter()
            .flat_map(|(kind, crds)| crds.iter().map(|crd| (crd.value["spec"]["group"].text(), kind.as_str())))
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

    /// Returns the compiled schema of a kind. Its mistakes are for `check` to report.
    pub fn compiled_schema(&self, api_version: &str, kind: &str) -> Option<Arc<Schema>> {
        let (group, version) = api_version.split_once('/')?;
        let (_, openapi, path) = self.schema(group, version, kind)?;
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = compiled.entry((api_version.to_owned(), kind.to_owned()));
        Some(entry.or_insert_with(|| Arc::new(for_resource(openapi, &path, &mut Vec::new()))).clone())
    }

    /// Returns the CRD, its schema for one version, and the path of that schema in the CRD.
    pub fn schema(&self, group: &str, version: &str, kind: &str) -> Option<(&Object, &Value, FieldPath)> {
        let crd = self.get(group, kind)?;
        let index = crd.value["spec"]["versions"].items().iter().position(|entry| entry["name"].text() == version)?;
        let path = schema_path(index);
        Some((crd, crd.value.at(&path)?, path))
    }
}
