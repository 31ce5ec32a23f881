//! Checks whole objects: the fields that every object has, and admission as the API server does it.

use std::sync::{Arc, LazyLock};

use super::{compile_schema, validate};
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::FieldError;
use crate::k8s::names;
use crate::lang::metadata::check_metadata;
use crate::lang::schema::{Kind, Schema, apply_defaults};

/// The schema of `metadata`, which is the same for every kind.
static METADATA: LazyLock<Schema> = LazyLock::new(|| {
    let string = literal!({"type": "string"});
    let integer = literal!({"type": "integer"});
    let boolean = literal!({"type": "boolean"});
    let string_map = literal!({"type": "object", "additionalProperties": string});
    let time = literal!({"type": "string", "format": "date-time"});
    let owner = literal!({"type": "object", "required": ["apiVersion", "kind", "name", "uid"], "properties": {
        "apiVersion": string, "kind": string, "name": string, "uid": string,
        "controller": boolean, "blockOwnerDeletion": boolean,
    }});
    let openapi = literal!({"type": "object", "properties": {
        "name": string, "generateName": string, "namespace": string, "labels": string_map, "annotations": string_map,
        "finalizers": {"type": "array", "items": string}, "ownerReferences": {"type": "array", "items": owner},
        "uid": string, "resourceVersion": string, "selfLink": string, "generation": integer,
        "creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": integer,
        "managedFields": {"type": "array"},
    }});
    compile_schema(&openapi, &FieldPath::root(), &mut Vec::new())
});

/// Adds `apiVersion`, `kind` and `metadata` to the properties of a schema.
pub(super) fn add_object_fields(schema: &mut Schema) {
    // A schema may restrict the two names in `metadata`, and nothing else there.
    let mut metadata = METADATA.clone();
    if let Some(declared_metadata) = schema.property("metadata") {
        for (name, property) in &mut metadata.properties {
            if matches!(name.as_str(), "name" | "generateName")
                && let Some(declared) = declared_metadata.property(name)
            {
                *property = declared.clone();
            }
        }
    }
    schema.properties.retain(|(name, _)| name != "metadata");
    schema.properties.push(("metadata".into(), Arc::new(metadata)));

    for field in ["apiVersion", "kind"] {
        if !schema.property_names().any(|name| name == field) {
            schema.properties.push((field.into(), Arc::new(Schema { kind: Kind::String, ..Schema::default() })));
        }
    }
    schema.properties.sort_by(|(left, _), (right, _)| left.cmp(right));
}

/// Compiles the `openAPIV3Schema` of a kind.
pub fn for_resource(openapi: &Value, path: &FieldPath, errors: &mut Vec<FieldError>) -> Schema {
    let mut openapi = openapi.clone();
    if let Some(root) = openapi.as_map_mut() {
        root.insert("x-kubernetes-embedded-resource", true);
    }
    Schema { is_embedded_resource: false, ..compile_schema(&openapi, path, errors) }
}

/// Fills in the defaults of `object` and returns its errors, except those in its name. The status is dropped, as it
/// is when the API server creates an object.
pub fn check_resource(schema: &Schema, object: &mut Value) -> Vec<FieldError> {
    object.make_map().remove("status");
    apply_defaults(schema, object);
    // The schema may have given `status` a default.
    object.make_map().remove("status");
    let mut errors = validate(schema, object);
    check_metadata(&object["metadata"], &mut errors);
    errors
}

/// Works like [`check_resource`] on a parent, whose name is checked too.
pub fn admit(schema: &Schema, parent: &mut Value) -> Vec<FieldError> {
    let mut errors = check_resource(schema, parent);
    let name_error = |message: String| FieldError::new(FieldPath::of(&["metadata", "name"]), message);
    match &parent["metadata"]["name"] {
        Value::Null => {
            let hint = "children are named after it, so `generateName` is not enough";
            errors.push(name_error("is required".to_owned()).hint(hint));
        }
        Value::String(name) if !names::is_dns_subdomain(name) => {
            let hint = "use lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
            errors.push(name_error(format!("{:?} is not a valid name", name.as_str())).hint(hint));
        }
        _ => {}
    }
    errors
}

/// Returns an error for each null in a custom resource that a server-side apply refuses. Other ways to create an
/// object drop such a null.
pub fn refused_nulls(schema: &Schema, object: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (key, value) in object.entries() {
        if !matches!(key.as_str(), "metadata" | "status")
            && let Some(field_schema) = schema.child(key)
        {
            find_nulls(field_schema, value, FieldPath::of(&[key]), &mut errors);
        }
    }
    errors
}

fn find_nulls(schema: &Schema, value: &Value, path: FieldPath, errors: &mut Vec<FieldError>) {
    if value.is_null() && !schema.nullable && schema.default.is_none() && schema.kind != Kind::Any {
        let error = FieldError::new(path, "is null, which a server-side apply refuses");
        errors.push(error.at_key().hint("give it a value, or leave the field out"));
        return;
    }
    for (key, field) in value.entries() {
        if let Some(field_schema) = schema.child(key)
            && !(schema.is_embedded_resource && key == "metadata")
        {
            find_nulls(field_schema, field, path.key(key), errors);
        }
    }
    if let Some(item_schema) = &schema.items {
        // A null item is an error however the object is created, and has been reported.
        for (index, item) in value.items().iter().enumerate().filter(|(_, item)| !item.is_null()) {
            find_nulls(item_schema, item, path.index(index), errors);
        }
    }
}
