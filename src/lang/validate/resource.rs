//! Whole objects: the fields that every one has, and admission as the API server does it.

use std::sync::{Arc, LazyLock};

use super::{compile_schema, validate};
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::FieldError;
use crate::k8s::names;
use crate::lang::schema::{Kind, Schema, apply_defaults};

static METADATA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let (string, integer, boolean) =
        (literal!({"type": "string"}), literal!({"type": "integer"}), literal!({"type": "boolean"}));
    let strings = literal!({"type": "object", "additionalProperties": string});
    let time = literal!({"type": "string", "format": "date-time"});
    let owner = literal!({"type": "object", "required": ["apiVersion", "kind", "name", "uid"], "properties": {
        "apiVersion": string, "kind": string, "name": string, "uid": string,
        "controller": boolean, "blockOwnerDeletion": boolean,
    }});
    let openapi = literal!({"type": "object", "properties": {
        "name": string, "generateName": string, "namespace": string, "labels": strings, "annotations": strings,
        "finalizers": {"type": "array", "items": string}, "ownerReferences": {"type": "array", "items": owner},
        "uid": string, "resourceVersion": string, "selfLink": string, "generation": integer,
        "creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": integer,
        "managedFields": {"type": "array"},
    }});
    Arc::new(compile_schema(&openapi, &FieldPath::root(), &mut Vec::new()))
});

/// Adds `apiVersion`, `kind` and `metadata`, keeping any limits that the schema puts on the name.
pub(super) fn add_object_fields(schema: &mut Schema) {
    let mut metadata = Schema::clone(&METADATA);
    for (name, property) in metadata.properties.iter_mut().filter(|(name, _)| name == "name" || name == "generateName")
    {
        if let Some(own) = schema.property("metadata").and_then(|own| own.property(name)) {
            *property = own.clone();
        }
    }
    let string = Arc::new(Schema { kind: Kind::String, ..Schema::default() });
    schema.properties.retain(|(name, _)| name != "metadata");
    schema.properties.extend([("apiVersion".into(), string.clone()), ("kind".into(), string)]);
    schema.properties.push(("metadata".into(), Arc::new(metadata)));
    schema.properties.sort_by(|a, b| a.0.cmp(&b.0));
    schema.properties.dedup_by(|a, b| a.0 == b.0);
}

/// Compiles the `openAPIV3Schema` of a kind.
pub fn for_resource(openapi: &Value, path: &FieldPath, problems: &mut Vec<FieldError>) -> Schema {
    let mut openapi = openapi.clone();
    if let Some(root) = openapi.as_map_mut() {
        root.insert("x-kubernetes-embedded-resource", true);
    }
    compile_schema(&openapi, path, problems)
}

/// Defaults `object` and returns its faults, leaving its name aside. Its status is dropped, as on creation.
pub fn check_resource(schema: &Schema, object: &mut Value) -> Vec<FieldError> {
    object.make_map().remove("status");
    apply_defaults(schema, object);
    if let Some(entries) = object.as_map_mut().filter(|map| map.get("status").is_some()) {
        entries.remove("status");
    }
    let mut problems = validate(schema, object);
    crate::lang::metadata::check_metadata(&object["metadata"], &mut problems);
    problems
}

/// [`check_resource`] for a parent.
pub fn admit(schema: &Schema, object: &mut Value) -> Vec<FieldError> {
    let mut problems = check_resource(schema, object);
    let name_path = || FieldPath::of(&["metadata", "name"]);
    match &object["metadata"]["name"] {
        Value::Null => problems.push(
            FieldError::new(name_path(), "is required")
                .hint("children are named after it, so `generateName` is not enough"),
        ),
        Value::String(name) if !names::is_dns_subdomain(name) => {
            let problem = FieldError::new(name_path(), format!("{name:?} is not a valid name"));
            problems
                .push(problem.hint("use lower-case letters, digits, `-` and `.`, with a letter or digit at each end"));
        }
        _ => {}
    }
    problems
}
