//! Finds text that Flux's postBuild substitution would refuse or change by accident.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::FieldError;
use crate::lang::envsubst;

const OPT_OUT: &str = "or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`";

/// Adds each variable that the object reads to `variables`.
pub fn hazards(object: &Value, variables: &mut BTreeSet<String>) -> Vec<FieldError> {
    let mut problems = Vec::new();
    if !envsubst::is_disabled(object) {
        walk(object, FieldPath::root(), variables, &mut problems);
    }
    problems
}

fn walk(value: &Value, path: FieldPath, variables: &mut BTreeSet<String>, problems: &mut Vec<FieldError>) {
    value.items().iter().enumerate().for_each(|(index, item)| walk(item, path.index(index), variables, problems));
    for (key, value) in value.entries() {
        problems.extend(hazard(key, &path.key(key), variables).map(FieldError::at_key));
        walk(value, path.key(key), variables, problems);
    }
    problems.extend(hazard(value.text(), &path, variables));
}

fn hazard(text: &str, path: &FieldPath, variables: &mut BTreeSet<String>) -> Option<FieldError> {
    let names = RefCell::new(Vec::new());
    let expanded = envsubst::expand(Some(text).filter(|text| text.contains('$'))?, &|name| {
        names.borrow_mut().push(name.to_owned());
        Some(String::new())
    });
    let names = names.into_inner();
    variables.extend(names.iter().cloned());
    let is_in =
        |keys: &[&str]| path.steps().iter().any(|step| matches!(step, Step::Key(key) if keys.contains(&key.as_str())));
    let always_text = is_in(&["labels", "annotations", "data", "stringData"]) || is_in(&["env"]) && is_in(&["value"]);
    let (message, hint) = match (expanded, names.first()) {
        (Err(fault), _) => (format!("postBuild would fail: {fault}"), format!("write `$${{` for `${{`, {OPT_OUT}")),
        _ if text.replace("$${", "").contains("$$") => {
            ("postBuild would turn each `$$` into `$`".to_owned(), format!("double each `$`, {OPT_OUT}"))
        }
        (_, Some(name)) if text.trim_end().contains('\n') || is_in(&["command", "args"]) => (
            format!("postBuild would replace `${{{name}}}` in what looks like a script, or fail if it is unset"),
            format!("if it is the script's own, write `${name}` or `$${{{name}}}`, {OPT_OUT}"),
        ),
        (_, Some(name)) if always_text && names.len() == 1 && text.starts_with("${") && text.ends_with('}') => (
            format!("postBuild drops quotes, so if `{name}` is `123`, `yes` or empty this is no longer a string"),
            format!("add other text, or with a variable that holds a quote mark write `${{q}}{text}${{q}}`"),
        ),
        _ => return None,
    };
    Some(FieldError::new(path.clone(), message).hint(hint))
}
