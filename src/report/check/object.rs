//! Validates one object as the API server would in a server-side apply.

use super::rules;
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::{Code, FieldError};
use crate::k8s::{builtin, builtin_scope, group_of, names, sops};
use crate::lang::envsubst;
use crate::lang::schema::Schema;
use crate::lang::validate::{Findings, check_crd, check_resource, refused_nulls};

/// `has_post_build` is false if it is known that Flux will fill in no variable.
pub fn validate(schema: &Schema, written: &Value, has_post_build: bool) -> Findings {
    let mut written = written.clone();
    let is_encrypted = written.make_map().remove("sops").is_some();
    let mut errors = check_resource(schema, &mut written.clone());
    errors.retain(|error| !is_about_zero_value(error, &written));
    if !has_valid_name(&written) {
        let message = format!("is not a valid name for a {}", written["kind"].text());
        let hint = "use lower-case letters, digits and `-`; a Service, Job or Namespace has at most 63";
        errors.push(FieldError::new(FieldPath::of(&["metadata", "name"]), message).hint(hint));
    }

    // A server-side apply keeps the low bits of such a number, and the rules judge those.
    let mut warnings: Vec<FieldError> = errors.extract_if(.., |error| error.code == Code::Overflow).collect();
    let (api_version, kind) = (written["apiVersion"].text(), written["kind"].text());
    let mut further_errors = match builtin::openapi(api_version, kind) {
        Some(openapi) => rules::check(&openapi, &written),
        None => refused_nulls(schema, &written),
    };
    if (api_version, kind) == ("apiextensions.k8s.io/v1", "CustomResourceDefinition") {
        let findings = check_crd(&written);
        further_errors.extend(findings.errors);
        warnings.extend(findings.warnings);
    }
    for error in further_errors {
        if !errors.iter().any(|earlier| follows_from(&error, earlier)) {
            errors.push(error);
        }
    }
    warnings.extend(rules::check_later_objects(&written));

    let has_variables = has_post_build && !envsubst::is_disabled(&written);
    errors.retain(|error| !is_filled_in_by_flux(error, &written, has_variables, is_encrypted));
    warnings.retain(|warning| !is_filled_in_by_flux(warning, &written, has_variables, is_encrypted));
    Findings { errors, warnings }
}

/// Whether `error` only repeats an earlier one. A misspelt field, for one, also leaves the right field missing.
fn follows_from(error: &FieldError, earlier: &FieldError) -> bool {
    let owner_of = |field: &FieldPath| {
        let mut owner = field.clone();
        owner.pop();
        owner
    };
    match (earlier.code, error.code) {
        (Code::UnknownField, Code::Required) => owner_of(&earlier.field) == owner_of(&error.field),
        (Code::UnknownField, Code::Empty) => owner_of(&earlier.field) == error.field,
        _ => error.field.below(&earlier.field).is_some(),
    }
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

/// A built-in kind takes an empty string in an enum field to mean that the field is not set, and a null in a list to
/// mean an empty item. The rules judge what comes of that.
fn is_about_zero_value(error: &FieldError, object: &Value) -> bool {
    if builtin_scope(group_of(object["apiVersion"].text()), "").is_none() {
        return false;
    }
    let is_item = matches!(error.field.steps().last(), Some(Step::Index(_)));
    match object.at(&error.field) {
        Some(Value::Null) => is_item,
        Some(Value::String(text)) => text.is_empty() && error.code == Code::NotInEnum && !is_item,
        _ => false,
    }
}

/// A value that Flux will substitute or decrypt cannot be judged yet.
fn is_filled_in_by_flux(error: &FieldError, object: &Value, has_variables: bool, is_encrypted: bool) -> bool {
    if error.in_key {
        return false;
    }
    let text = object.at(&error.field).map_or("", Value::text);
    (has_variables && text.contains("${")) || (is_encrypted && sops::is_ciphertext(text))
}
