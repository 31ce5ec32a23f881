//! Says which objects a patch or a replacement may be aimed at. It does not look at labels or annotations, which any
//! earlier step may have changed.

use regex::Regex;

use crate::data::value::{Str, Value};
use crate::k8s::{Scope, builtin_scope};

#[derive(Clone, Default)]
pub struct Target {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    /// It selects by labels or annotations too, and so may pass over an object that it seems to take.
    pub has_selector: bool,
}

#[derive(Clone, Default)]
enum Pattern {
    #[default]
    Any,
    Exact(Str),
    /// The only special character is `.`, as in most groups. This saves compiling a regular expression.
    Dotted(Str),
    Regex(Str, Regex),
}

impl Pattern {
    /// kustomize takes each field of a target for a regular expression that must match whole.
    fn parse(text: &str) -> Pattern {
        if text.is_empty() {
            return Pattern::Any;
        }
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.')) {
            return Pattern::Dotted(text.into());
        }
        // Go knows some syntax that Rust does not, so a pattern that fails here may match anything there.
        Regex::new(&format!("^(?:{text})$")).map_or(Pattern::Any, |regex| Pattern::Regex(text.into(), regex))
    }

    fn exact(text: &str) -> Pattern {
        if text.is_empty() { Pattern::Any } else { Pattern::Exact(text.into()) }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Pattern::Any => true,
            Pattern::Exact(wanted) => wanted == text,
            Pattern::Dotted(wanted) => {
                wanted.len() == text.len()
                    && wanted.bytes().zip(text.bytes()).all(|(wanted, found)| wanted == found || wanted == b'.')
            }
            // Before version 5.8, a replacement compared its targets letter by letter.
            Pattern::Regex(written, regex) => written == text || regex.is_match(text),
        }
    }
}

fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Target {
    /// Reads the `target` of a patch, or the `select` of a replacement.
    pub fn read(selector: &Value) -> Target {
        Target::with(selector, Pattern::parse)
    }

    /// Reads the `source` of a replacement, or the `objref` of a variable.
    pub fn read_exact(selector: &Value) -> Target {
        Target::with(selector, Pattern::exact)
    }

    fn with(selector: &Value, pattern: fn(&str) -> Pattern) -> Target {
        let [group, version, kind, name, namespace] =
            ["group", "version", "kind", "name", "namespace"].map(|key| pattern(selector[key].text()));
        let has_selector = selector.get("labelSelector").or(selector.get("annotationSelector")).is_some();
        Target { group, version, kind, name, namespace, has_selector }
    }

    /// A strategic merge patch with no `target` is aimed at the object that it names, and so is a generator that merges.
    pub fn named_by(object: &Value) -> Target {
        let (group, version) = group_and_version(object["apiVersion"].text());
        let kind = object["kind"].text();
        let namespace = match object["metadata"]["namespace"].text() {
            _ if builtin_scope(group, kind) == Some(Scope::Cluster) => "",
            "" => "default",
            namespace => namespace,
        };
        Target {
            group: Pattern::Exact(group.into()),
            version: Pattern::exact(version),
            kind: Pattern::exact(kind),
            name: Pattern::exact(object["metadata"]["name"].text()),
            namespace: Pattern::exact(namespace),
            has_selector: false,
        }
    }

    /// Whether it is meant for certain kinds, unlike a target that says only `name: web` or `kind: .*`.
    pub fn names_kinds(&self) -> bool {
        !self.kind.matches("KindThatNobodyHas") || !self.group.matches("group.that.nobody.has")
    }

    pub fn takes_kind(&self, api_version: &str, kind: &str) -> bool {
        let (group, version) = group_and_version(api_version);
        self.kind.matches(kind) && self.group.matches(group) && self.version.matches(version)
    }

    pub fn takes_name(&self, name: &str) -> bool {
        self.name.matches(name)
    }

    /// As in kustomize, no namespace is the same as `default`.
    pub fn takes_namespace(&self, namespace: &str) -> bool {
        self.namespace.matches(if namespace.is_empty() { "default" } else { namespace })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    fn takes(target: &Target) -> bool {
        target.takes_kind("example.com/v1", "App") && target.takes_name("web") && target.takes_namespace("")
    }

    #[test]
    fn a_target_is_made_of_patterns_that_match_whole() {
        for target in [
            literal!({}),
            literal!({"kind": "App|Job", "name": "w.*"}),
            literal!({"group": "example.com", "name": "w.b", "namespace": "default"}),
            literal!({"labelSelector": "tier=front"}),
            literal!({"name": "\\Qweb\\E"}),
        ] {
            assert!(takes(&Target::read(&target)), "{target}");
        }
        for target in [literal!({"kind": "Ap"}), literal!({"version": "v2"}), literal!({"namespace": "other"})] {
            assert!(!takes(&Target::read(&target)), "{target}");
        }
    }

    #[test]
    fn a_patch_with_no_target_names_one_object() {
        let named = |api_version: &str, metadata| {
            takes(&Target::named_by(
                &literal!({"apiVersion": api_version, "kind": "App", "metadata": Value::clone(&metadata)}),
            ))
        };
        assert!(named("example.com/v1", literal!({"name": "web"})));
        assert!(!named("example.com/v1", literal!({"name": "w.b"})));
        assert!(!named("example.com/v1", literal!({"name": "web", "namespace": "shop"})));
        assert!(!named("v1", literal!({"name": "web"})));
    }
}
