//! Finds what Flux would refuse or change by accident, when it decrypts and substitutes.

use std::collections::BTreeSet;

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::{Diagnostic, FieldError};
use crate::k8s::Object;
use crate::lang::envsubst;

const OPT_OUT: &str = "or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`";

/// Returns the hazards in an object, and adds each variable that the object reads to `variables`.
pub fn hazards(object: &Value, variables: &mut BTreeSet<String>) -> Vec<FieldError> {
    let mut hazards = Vec::new();
    if !envsubst::is_disabled(object) {
        walk(object, FieldPath::root(), variables, &mut hazards);
    }
    hazards
}

/// Returns the warning for an object that kustomize generated from an encrypted `.env` file.
pub fn undecryptable(object: &Object) -> Diagnostic {
    Diagnostic::warning("is generated from a file that SOPS encrypted, and in this form Flux cannot decrypt it")
        .about(object)
        .hint("publish the repository as it is, with --cluster; Flux needs the file with its `sops_` lines")
}

fn walk(value: &Value, path: FieldPath, variables: &mut BTreeSet<String>, hazards: &mut Vec<FieldError>) {
    for (index, item) in value.items().iter().enumerate() {
        walk(item, path.index(index), variables, hazards);
    }
    for (key, field) in value.entries() {
        let path = path.key(key);
        if let Some(hazard) = hazard_in(key, &path, variables) {
            hazards.push(hazard.at_key());
        }
        walk(field, path, variables, hazards);
    }
    if let Some(hazard) = hazard_in(value.text(), &path, variables) {
        hazards.push(hazard);
    }
}

fn hazard_in(text: &str, path: &FieldPath, variables: &mut BTreeSet<String>) -> Option<FieldError> {
    if !text.contains('$') {
        return None;
    }
    let names = envsubst::variables_in(text);
    variables.extend(names.iter().cloned());

    let hazard = |message: String, hint: String| Some(FieldError::new(path.clone(), message).hint(hint));
    if let Err(error) = envsubst::expand(text, &|_| Some(String::new())) {
        return hazard(format!("postBuild would fail: {error}"), format!("write `$${{` for `${{`, {OPT_OUT}"));
    }
    if text.replace("$${", "").contains("$$") {
        return hazard("postBuild would turn each `$$` into `$`".to_owned(), format!("double each `$`, {OPT_OUT}"));
    }
    let name = names.first()?;
    let looks_like_script = text.trim_end().contains('\n') || has_any_key(path, &["command", "args"]);
    if looks_like_script {
        return hazard(
            format!("postBuild would replace `${{{name}}}` in what looks like a script, or fail if it is unset"),
            format!("if it is the script's own, write `${name}` or `$${{{name}}}`, {OPT_OUT}"),
        );
    }
    let is_single_variable = names.len() == 1 && text.starts_with("${") && text.ends_with('}');
    if is_single_variable && must_be_string(path) {
        return hazard(
            format!("postBuild drops quotes, so if `{name}` is `123`, `yes` or empty this is no longer a string"),
            format!("add other text, or with a variable that holds a quote mark write `${{q}}{text}${{q}}`"),
        );
    }
    None
}

/// Returns true for the common fields in which Kubernetes accepts nothing but a string.
fn must_be_string(path: &FieldPath) -> bool {
    let is_environment_value = has_any_key(path, &["env"]) && has_any_key(path, &["value"]);
    is_environment_value || has_any_key(path, &["labels", "annotations", "data", "stringData"])
}

fn has_any_key(path: &FieldPath, keys: &[&str]) -> bool {
    path.steps().iter().any(|step| matches!(step, Step::Key(key) if keys.contains(&key.as_str())))
}
