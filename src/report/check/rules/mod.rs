//! The rules that the API server has in its code, and that no schema tells.
//!
//! Each rule belongs to a Go type, so it holds wherever that type appears. The rules see an object after its defaults
//! are filled in, as the server's own do. A rule refuses only what the server is sure to refuse.

mod access;
mod config;
mod container;
mod field;
mod network;
mod pod;
mod scaling;
mod schedule;
mod scheduling;
mod volume;
mod workload;

use std::cell::RefCell;

use self::field::Field;
use crate::data::value::Value;
use crate::diagnostic::FieldError;
use crate::k8s::stored;

/// Returns the errors in an object of a built-in kind, whose schema is `openapi`.
pub fn check(openapi: &Value, object: &Value) -> Vec<FieldError> {
    let errors = RefCell::new(Vec::new());
    let object = stored::for_validation(object);
    let root = Field::root(&object, &errors);
    check_finalizers(&root.get("metadata").get("finalizers").items());
    visit(openapi, &root);
    errors.into_inner()
}

fn check_finalizers(finalizers: &[Field<'_>]) {
    field::must_differ(finalizers);
    for finalizer in finalizers {
        // Only some kinds demand a domain in the name.
        finalizer.qualified_name();
    }
}

fn visit(schema: &Value, field: &Field<'_>) {
    if let Some(type_name) = schema["title"].as_str() {
        for check_type in [
            workload::check,
            pod::check,
            scheduling::check,
            container::check,
            volume::check,
            network::check,
            config::check,
            scaling::check,
            access::check,
        ] {
            check_type(type_name, field);
        }
    }
    for item in field.items() {
        visit(&schema["items"], &item);
    }
    for (name, value) in field.value.entries() {
        if matches!(value, Value::Map(_) | Value::List(_)) {
            visit(&schema["properties"][name.as_str()], &field.get(name));
        }
    }
}

/// Returns the errors in the metadata of Jobs and claims that a controller will make from the object. The API server
/// accepts the object itself, and refuses those only later.
pub fn check_later_objects(object: &Value) -> Vec<FieldError> {
    let errors = RefCell::new(Vec::new());
    let spec = Field::root(object, &errors).get("spec");
    match (object["apiVersion"].text(), object["kind"].text()) {
        ("batch/v1", "CronJob") => spec.get("jobTemplate").get("metadata").metadata(),
        ("apps/v1", "StatefulSet") => {
            for metadata in spec.get("volumeClaimTemplates").each("metadata") {
                metadata.metadata();
            }
        }
        _ => {}
    }
    errors.into_inner()
}
