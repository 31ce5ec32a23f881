//! CustomResourceDefinitions for defined kinds.

use std::cmp::Reverse;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
    CustomResourceDefinitionVersion, CustomResourceSubresourceStatus, CustomResourceSubresources,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube_core::Version;

use super::{blame, versions};
use crate::data::value::{Value, literal};
use crate::diagnostic::{Checked, Diagnostics, Errors, FieldError};
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::annotations::without_host_annotations;
use crate::k8s::{Object, Scope};
use crate::lang::schema::{DEPRECATED, SECRET};
use crate::lang::validate::{Findings, check_crd};

/// Returns one CRD for each kind. `definitions` must be in order of group and kind.
///
/// It fails if the API server would refuse one, or if the versions of a kind differ so that it would erase fields.
pub fn crds(definitions: &[&Definition], catalogs: &[&Catalog]) -> Result<Checked<Vec<Value>>, Errors> {
    let mut crds = Vec::new();
    let mut diagnostics = Diagnostics::default();
    for versions in definitions.chunk_by(|a, b| a.group() == b.group() && a.kind() == b.kind()) {
        let given = given_crd(versions[0], catalogs);
        let crd = match given {
            Some(given) => without_host_annotations(&given.value),
            None => generated_crd(versions, &mut diagnostics),
        };
        let blame = |error: FieldError| match given {
            Some(given) => error.in_object(given),
            None => blame::in_definition(error, &crd, versions),
        };
        let Findings { errors, warnings } = check_crd(&crd);
        diagnostics.extend(errors.into_iter().map(blame));
        diagnostics.extend(warnings.into_iter().map(|warning| blame(warning).into_warning()));
        versions::check(&crd, versions, &mut diagnostics);
        crds.push(crd);
    }
    diagnostics.into_result(crds)
}

/// Returns the CRD of the input that has supplied the kind's schema.
fn given_crd<'a>(definition: &Definition, catalogs: &[&'a Catalog]) -> Option<&'a Object> {
    let schema = &definition.spec.schema;
    if schema.spec.is_some() || schema.open_api_v3_schema.is_some() {
        return None;
    }
    catalogs.iter().find_map(|catalog| catalog.crds.get(definition.group(), definition.kind()))
}

fn generated_crd(versions: &[&Definition], diagnostics: &mut Diagnostics) -> Value {
    let mut versions = versions.to_vec();
    versions.sort_by_key(|definition| {
        let schema = &definition.spec.schema;
        (schema.deprecated.is_some(), Reverse(Version::parse(&schema.api_version).priority()))
    });
    let stored = versions[0];
    versions.retain(|definition| !versions::is_left_out(definition, stored, diagnostics));
    let schema = &stored.spec.schema;
    let unless_empty = |names: &[String]| if names.is_empty() { None } else { Some(names.to_vec()) };
    let mut crd = literal!(CustomResourceDefinition {
        metadata: ObjectMeta { name: Some(format!("{}.{}", stored.plural, stored.group())), ..ObjectMeta::default() },
        spec: CustomResourceDefinitionSpec {
            group: stored.group().into(),
            scope: if stored.scope == Scope::Cluster { "Cluster" } else { "Namespaced" }.into(),
            names: CustomResourceDefinitionNames {
                kind: schema.kind.clone(),
                plural: stored.plural.clone(),
                singular: Some(schema.kind.to_lowercase()),
                short_names: unless_empty(&schema.short_names),
                categories: unless_empty(&schema.categories),
                list_kind: None,
            },
            ..CustomResourceDefinitionSpec::default()
        },
        status: None,
    });

    let entries = versions.iter().enumerate().map(|(index, definition)| version(definition, index == 0));
    crd.map_at(&["spec"]).insert("versions", entries.collect::<Value>());
    for section in ["labels", "annotations"] {
        if let Some(entries) = schema.metadata.as_ref().and_then(|metadata| metadata.get(section)) {
            crd.map_at(&["metadata"]).insert(section, entries.clone());
        }
    }
    crd
}

/// What the user has written is added untyped, since `JSONSchemaProps` would reorder fields and round large bounds.
fn version(definition: &Definition, is_stored: bool) -> Value {
    let schema = &definition.spec.schema;
    let status = Some(CustomResourceSubresourceStatus(serde_json::json!({})));
    // The API server takes one line of at most 256 bytes.
    let warning = schema.deprecated.as_ref().map(|advice| {
        let advice: Vec<&str> = advice.split_whitespace().collect();
        let text = format!("{} {} is deprecated: {}", definition.api_version, definition.kind(), advice.join(" "));
        text[..text.floor_char_boundary(256)].to_owned()
    });
    let mut version = literal!(CustomResourceDefinitionVersion {
        name: schema.api_version.clone(),
        served: true,
        storage: is_stored,
        deprecated: warning.as_ref().map(|_| true),
        deprecation_warning: warning,
        subresources: Some(CustomResourceSubresources { status, scale: None }),
        ..CustomResourceDefinitionVersion::default()
    });

    let mut openapi = definition.openapi.clone();
    remove_own_keywords(&mut openapi);
    // The status takes whatever the definition and the hook write.
    let status = openapi.map_at(&["properties", "status"]);
    status.insert("type", "object");
    status.insert("x-kubernetes-preserve-unknown-fields", true);
    version.map_at(&["schema"]).insert("openAPIV3Schema", openapi);
    if !schema.additional_printer_columns.is_empty() {
        version.make_map().insert("additionalPrinterColumns", schema.additional_printer_columns.clone());
    }
    version
}

/// A CRD has no keyword for a secret or a deprecated field. By convention, the description says the latter.
fn remove_own_keywords(schema: &mut Value) {
    let Some(keywords) = schema.as_map_mut() else { return };
    keywords.remove(SECRET);
    if let Some(advice) = keywords.remove(DEPRECATED) {
        let description = keywords.slot("description");
        *description = format!("Deprecated: {}\n\n{}", advice.text(), description.text()).trim_end().into();
    }
    for (keyword, value) in keywords.entries_mut() {
        match keyword.as_str() {
            "properties" => {
                for (_, field) in value.make_map().entries_mut() {
                    remove_own_keywords(field);
                }
            }
            "items" | "additionalProperties" => remove_own_keywords(value),
            _ => {}
        }
    }
}
