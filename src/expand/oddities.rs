//! Warns of YAML that kustomize reads in another way than we do.

use crate::data::value::FieldPath;
use crate::data::yaml::Oddity;
use crate::diagnostic::{Diagnostic, Site};
use crate::k8s::Object;

/// A value such as `on` matters only in an object of ours, where it would give different children on different hosts.
pub fn warnings(object: &Object, is_ours: bool) -> Vec<Diagnostic> {
    warn_of(object, |oddity| is_ours || oddity == Oddity::RepeatedKey)
}

/// Warns of the values that kustomize changes before it calls a function.
pub fn rewritten_values(object: &Object) -> Vec<Diagnostic> {
    warn_of(object, |oddity| oddity != Oddity::RepeatedKey)
}

fn warn_of(object: &Object, matters: impl Fn(Oddity) -> bool) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let Some(written) = &object.written else { return warnings };
    for &(oddity, offset) in written.oddities.iter().filter(|(oddity, _)| matters(*oddity)) {
        let word: String = written.source.text[offset..].chars().take_while(char::is_ascii_alphabetic).collect();
        let warning = match oddity {
            Oddity::OldBoolean => Diagnostic::warning(format!(
                "unquoted `{word}` is a boolean here and to kubectl, but a string to kustomize"
            ))
            .hint(format!("write true or false, or \"{word}\" in quotes")),
            Oddity::Timestamp => {
                Diagnostic::warning("kustomize rewrites an unquoted date or time in the form 2006-01-02T15:04:05Z")
                    .hint("put it in quotes, so that it is the same text on every host")
            }
            Oddity::EmptyInFlow => {
                Diagnostic::warning("a missing value inside braces is null here, but an empty string to kustomize")
                    .hint("write null or \"\"")
            }
            Oddity::RepeatedKey => Diagnostic::warning("a key appears twice in one map, with the same value")
                .hint("remove one, since kustomize and Flux refuse such a file"),
        };
        let site = if written.on_wire {
            Site::field(object, FieldPath::root())
        } else {
            Site::Text { source: written.source.clone(), span: offset..offset + word.len() }
        };
        warnings.push(warning.about(object).at(site));
    }
    warnings
}
