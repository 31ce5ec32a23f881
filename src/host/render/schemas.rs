//! Finds the schema of a kind, wherever it is known from.

use std::collections::HashMap;
use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::Diagnostic;
use crate::expand::definition::{Catalog, Crds};
use crate::k8s::{Object, flux_kinds};

/// Reads a JSON Schema, when it is first needed.
pub type SchemaReader = Arc<dyn Fn() -> Result<Value, Diagnostic>>;

/// What the folders under a config's `schemas` hold.
#[derive(Default)]
pub struct SchemaFolders {
    pub crds: Crds,
    /// The key is `GROUP/KIND_VERSION`, in lower case.
    pub catalog: HashMap<String, SchemaReader>,
}

/// The schemas of the kinds that are not Kubernetes' own.
pub struct Schemas<'a> {
    pub catalogs: Vec<&'a Catalog>,
    pub folders: Option<&'a SchemaFolders>,
}

pub struct FoundSchema<'a> {
    pub openapi: Value,
    /// The CRD that it is from, and its path there.
    pub written_in: Option<(&'a Object, FieldPath)>,
}

impl<'a> Schemas<'a> {
    pub fn crds(&self) -> impl Iterator<Item = &'a Crds> {
        self.catalogs.iter().map(|catalog| &catalog.crds).chain(self.folders.map(|folders| &folders.crds))
    }

    /// What the user has given comes before what is built in, since it is of the version that they run.
    pub fn find(&self, api_version: &str, kind: &str) -> Result<Option<FoundSchema<'a>>, Diagnostic> {
        let Some((group, version)) = api_version.split_once('/') else { return Ok(None) };
        let plain = |openapi| FoundSchema { openapi, written_in: None };
        if let Some(definition) = self.catalogs.iter().find_map(|catalog| catalog.get(api_version, kind)) {
            return Ok(Some(plain(definition.openapi.clone())));
        }
        if let Some(crds) = self.crds().find(|crds| crds.get(group, kind).is_some()) {
            let found = crds.schema(group, version, kind);
            return Ok(found
                .map(|(crd, openapi, path)| FoundSchema { openapi: openapi.clone(), written_in: Some((crd, path)) }));
        }
        let name = format!("{group}/{kind}_{version}").to_lowercase();
        match self.folders.and_then(|folders| folders.catalog.get(&name)) {
            Some(read) => Ok(Some(plain(as_openapi(&read()?)))),
            None => Ok(flux_kinds::openapi(api_version, kind).map(plain)),
        }
    }

    /// A schema that cannot be read is for `check` to report.
    pub fn of_object(&self, object: &Value) -> Option<Value> {
        Some(self.find(object["apiVersion"].text(), object["kind"].text()).ok()??.openapi)
    }
}

/// Says what a JSON Schema says as a CRD would. What a CRD cannot say, such as a `$ref`, allows any value.
fn as_openapi(schema: &Value) -> Value {
    let mut openapi = Value::Null;
    let fields = openapi.make_map();
    for (keyword, value) in schema.entries() {
        match (keyword.as_str(), value) {
            ("type", Value::List(types)) => {
                let named: Vec<&Value> = types.iter().filter(|name| name.text() != "null").collect();
                fields.insert("nullable", named.len() < types.len());
                if let [only] = named[..] {
                    fields.insert("type", only.clone());
                }
            }
            ("const", _) => fields.insert("enum", vec![value.clone()]),
            ("exclusiveMinimum" | "exclusiveMaximum", Value::Int(_) | Value::Float(_)) => {
                fields.insert(&keyword["exclusive".len()..].to_lowercase(), value.clone());
                fields.insert(keyword, true);
            }
            ("properties", _) => {
                for (name, property) in value.entries() {
                    fields.slot(keyword).make_map().insert(name, as_openapi(property));
                }
            }
            ("items" | "additionalProperties" | "not", Value::Map(_)) => fields.insert(keyword, as_openapi(value)),
            ("allOf" | "anyOf", _) => fields.insert(keyword, value.items().iter().map(as_openapi).collect::<Value>()),
            // Without its references, more than one alternative may fit.
            ("oneOf", _) => fields.insert("anyOf", value.items().iter().map(as_openapi).collect::<Value>()),
            _ => fields.insert(keyword, value.clone()),
        }
    }
    if schema["additionalProperties"].as_bool() != Some(false) && schema["additionalProperties"].as_map().is_none() {
        fields.remove("additionalProperties");
        fields.insert("x-kubernetes-preserve-unknown-fields", true);
    }
    openapi
}
