//! CustomResourceDefinitions for defined kinds.

use std::cmp::Reverse;

use crate::data::value::{Value, literal};
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::annotations::without_host_annotations;

/// One for each kind. `definitions` are in order of group and kind. A CRD that supplied a kind's
/// schema comes back as it is.
pub fn crds(definitions: &[&Definition], catalogs: &[&Catalog]) -> Vec<Value> {
    let kinds = definitions.chunk_by(|a, b| (a.group(), a.kind()) == (b.group(), b.kind()));
    let given = |first: &Definition| {
        let has_own_schema = first.spec.schema.spec.is_some() || first.spec.schema.open_api_v3_schema.is_some();
        let crd = catalogs
            .iter()
            .find_map(|catalog| catalog.crds.get(first.group(), first.kind()))
            .filter(|_| !has_own_schema)?;
        Some(without_host_annotations(&crd.value))
    };
    kinds.map(|versions| given(versions[0]).unwrap_or_else(|| crd(versions))).collect()
}

fn crd(versions: &[&Definition]) -> Value {
    let mut versions = versions.to_vec();
    versions.sort_by_key(|definition| Reverse(priority(&definition.spec.schema.api_version)));
    let (newest, schema) = (versions[0], &versions[0].spec.schema);
    let entries = versions.iter().enumerate().map(|(index, definition)| version(definition, index == 0));
    let mut crd = literal!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", newest.plural, newest.group())},
        "spec": {
            "group": newest.group(),
            "scope": format!("{:?}", newest.scope),
            "names": {"kind": schema.kind, "plural": newest.plural, "singular": schema.kind.to_lowercase()},
            "versions": entries.collect::<Value>(),
        },
    });
    for (key, names) in [("shortNames", &schema.short_names), ("categories", &schema.categories)] {
        if !names.is_empty() {
            crd.map_at(&["spec", "names"]).insert(key, literal!(names));
        }
    }
    for (key, value) in
        schema.metadata.iter().flat_map(Value::entries).filter(|(key, _)| key == "labels" || key == "annotations")
    {
        crd.map_at(&["metadata"]).insert(key, value.clone());
    }
    crd
}

fn version(definition: &Definition, is_stored: bool) -> Value {
    let mut openapi = definition.openapi.clone();
    // Status takes whatever the definition and the hook write.
    openapi.map_at(&["properties", "status"]).insert("type", "object");
    openapi.map_at(&["properties", "status"]).insert("x-kubernetes-preserve-unknown-fields", true);
    let schema = &definition.spec.schema;
    let mut version = literal!({
        "name": schema.api_version, "served": true, "storage": is_stored,
        "subresources": {"status": {}}, "schema": {"openAPIV3Schema": openapi},
    });
    if !schema.additional_printer_columns.is_empty() {
        version.make_map().insert("additionalPrinterColumns", schema.additional_printer_columns.clone());
    }
    version
}

/// As Kubernetes ranks versions: `v1` above `v2beta1` above `v3alpha1`.
fn priority(version: &str) -> (u8, Vec<u64>) {
    let stability = if version.contains("alpha") {
        0
    } else if version.contains("beta") {
        1
    } else {
        2
    };
    (stability, version.split(char::is_alphabetic).filter_map(|number| number.parse().ok()).collect())
}
