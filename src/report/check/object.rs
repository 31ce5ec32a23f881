//! Validates one object as the API server would in a server-side apply.

use std::sync::LazyLock;

use super::rules;
use crate::data::value::{FieldPath, Step, Value, literal};
use crate::diagnostic::{Code, FieldError};
use crate::k8s::builtin::Release;
use crate::k8s::{builtin_scope, group_of, names, sops};
use crate::lang::envsubst;
use crate::lang::schema::Schema;
use crate::lang::validate::{Findings, check_crd, check_resource, for_resource, refused_nulls};

static ANY_KIND: LazyLock<Schema> = LazyLock::new(|| {
    let openapi = literal!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for_resource(&openapi, &FieldPath::root(), &mut Vec::new())
});

/// `schema` is `None` if only the metadata can be checked. `has_post_build` is false if it is known that Flux will fill in
/// no variable.
pub fn validate(schema: Option<&Schema>, release: Release, written: &Value, has_post_build: bool) -> Findings {
    let is_known = schema.is_some();
    let schema = schema.unwrap_or(&ANY_KIND);
    let mut written = written.clone();
    let is_encrypted = written.make_map().remove("sops").is_some();
    let mut errors = check_resource(schema, &mut written.clone());
    errors.retain(|error| !is_about_zero_value(error, &written));
    errors.extend(check_name(&written, is_known));

    // A server-side apply keeps the low bits of such a number, and the rules judge those.
    let mut warnings: Vec<FieldError> = errors.extract_if(.., |error| error.code == Code::Overflow).collect();
    let (api_version, kind) = (written["apiVersion"].text(), written["kind"].text());
    let mut further_errors = match release.openapi(api_version, kind) {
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

/// A kind that we do not know may come from an API server of its own, with its own rules for names.
fn check_name(object: &Value, is_known: bool) -> Option<FieldError> {
    let (field, name) = (FieldPath::of(&["metadata", "name"]), object["metadata"]["name"].text());
    if name.is_empty() {
        let hint = "a server-side apply needs a name, so `generateName` is not enough";
        return Some(FieldError::new(field, "is required").hint(hint));
    }
    if is_valid_name(name, object) || !is_known && name.contains(':') {
        return None;
    }
    let hint = "use lower-case letters, digits and `-`; a Service, Job or Namespace has at most 63";
    Some(FieldError::new(field, format!("is not a valid name for a {}", object["kind"].text())).hint(hint))
}

fn is_valid_name(name: &str, object: &Value) -> bool {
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
        let has_variable = matches!(error.field.steps().last(), Some(Step::Key(key)) if key.contains("${"));
        return has_variables && has_variable;
    }
    let text = object.at(&error.field).map_or("", Value::text);
    (has_variables && text.contains("${")) || (is_encrypted && sops::is_ciphertext(text))
}
