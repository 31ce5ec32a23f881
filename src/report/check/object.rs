//! Validates one object as the API server would: against its schema, and against the rule for its name.

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Code, FieldError};
use crate::k8s::{builtin_scope, group_of, names};
use crate::lang::schema::Schema;
use crate::lang::validate::check_resource;

pub fn validate(schema: &Schema, object: &Value) -> Vec<FieldError> {
    let mut object = object.clone();
    let is_encrypted = object.make_map().remove("sops").is_some();
    let mut errors = check_resource(schema, &mut object);
    if !has_valid_name(&object) {
        let message = format!("is not a valid name for a {}", object["kind"].text());
        let hint = "use lower-case letters, digits and `-`; a Service, Job or Namespace has at most 63";
        errors.push(FieldError::new(FieldPath::of(&["metadata", "name"]), message).hint(hint));
    }
    errors.retain(|error| !is_unset_enum(error, &object) && !is_filled_in_by_flux(error, &object, is_encrypted));
    errors
}

fn has_valid_name(object: &Value) -> bool {
    let name = object["metadata"]["name"].text();
    if name.is_empty() {
        return !object["metadata"]["generateName"].text().is_empty();
    }
    match (group_of(object["apiVersion"].text()), object["kind"].text()) {
        ("", "Service") => names::is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
        ("", "Namespace") | ("apps", "StatefulSet") => names::is_dns_label(name),
        ("batch", "Job") => names::is_dns_subdomain(name) && name.len() <= 63,
        ("batch", "CronJob") => names::is_dns_subdomain(name) && name.len() <= 52,
        // These kinds take names that are no DNS names, such as `system:node`.
        ("rbac.authorization.k8s.io" | "apiregistration.k8s.io" | "certificates.k8s.io" | "policy", _)
        | (_, "IPAddress") => true,
        _ => names::is_dns_subdomain(name),
    }
}

/// A built-in kind takes an empty string in an enum field to mean that the field is not set.
fn is_unset_enum(error: &FieldError, object: &Value) -> bool {
    let is_builtin = builtin_scope(group_of(object["apiVersion"].text()), "").is_some();
    is_builtin && error.code == Code::NotInEnum && object.at(&error.field) == Some(&Value::from(""))
}

/// A value that Flux will substitute or decrypt cannot be judged yet.
fn is_filled_in_by_flux(error: &FieldError, object: &Value, is_encrypted: bool) -> bool {
    if error.in_key {
        return false;
    }
    let text = object.at(&error.field).map_or("", Value::text);
    text.contains("${") || (is_encrypted && text.starts_with("ENC["))
}
