//! Annotations that steer kustomize or kpt may come from a definition, but never from a parent or from values.
//! With one of them, data could hide a child or make it replace another object.

use super::child::Child;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::engine::ChildOrigin;
use crate::expand::definition::Engine;
use crate::k8s::annotations;

/// How much of an annotation the definition itself must write.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// The annotation is a host's bookkeeping, which no child may have.
    Forbidden,
    /// The annotation's value decides whether an object comes out, or under which name.
    KeyAndValue,
    /// The annotation's value may be computed, as the name in `depends-on` is.
    Key,
}

fn rule_for(key: &str) -> Option<Rule> {
    if key == annotations::LOCAL_CONFIG {
        return Some(Rule::KeyAndValue);
    }
    if annotations::belongs_to_host(key) {
        return Some(Rule::Forbidden);
    }
    match key.split_once('/')?.0 {
        "kustomize.config.k8s.io" => Some(Rule::KeyAndValue),
        "config.kubernetes.io"
        | "config.k8s.io"
        | "client.lifecycle.config.k8s.io"
        | "cli-utils.sigs.k8s.io"
        | "kpt.dev" => Some(Rule::Key),
        _ => None,
    }
}

/// Reports each steering annotation that the definition did not write itself. `values` are those of the config.
pub fn check(child: &Child<'_>, values: &Value, problems: &mut Vec<FieldError>) {
    for (key, value) in child.value["metadata"]["annotations"].entries() {
        let Some(rule) = rule_for(key) else { continue };
        if rule != Rule::Forbidden && is_written_by_definition(child, key, value, rule, values) {
            continue;
        }
        let field = FieldPath::of(&["metadata", "annotations", key]);
        let hint = match rule {
            Rule::Forbidden => "remove it",
            Rule::KeyAndValue => "remove it, or write its key and its value in the definition as constants",
            Rule::Key => "remove it, or write its key in the definition as a constant",
        };
        problems.push(FieldError::new(field, "would steer kustomize or kpt, and cannot be set from data").hint(hint));
    }
}

fn is_written_by_definition(child: &Child<'_>, key: &str, value: &Value, rule: Rule, values: &Value) -> bool {
    match (&child.lineage.definition.engine, child.source) {
        (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) => {
            let keys = ["metadata", "annotations", key];
            match rule {
                Rule::Key => graph.has_constant_key(index, &keys),
                Rule::KeyAndValue | Rule::Forbidden => graph.has_constant_value(index, &keys),
            }
        }
        (Engine::Starlark(program), ChildOrigin::Script(_)) => {
            let syntax = program.syntax();
            let is_in_source = match rule {
                Rule::Key => syntax.writes_key(key),
                Rule::KeyAndValue | Rule::Forbidden => syntax.writes_entry(key, value.text()),
            };
            // The syntax does not tell which child an entry ends up in, so the key must not be in the data as well.
            is_in_source && !holds_text(&child.lineage.parent.value, key) && !holds_text(values, key)
        }
        _ => false,
    }
}

fn holds_text(data: &Value, text: &str) -> bool {
    data.text().contains(text)
        || data.items().iter().any(|item| holds_text(item, text))
        || data.entries().iter().any(|(key, value)| key == text || holds_text(value, text))
}
