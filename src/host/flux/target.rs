//! Tells which objects a kustomize patch or replacement selects.

use regex::Regex;

use crate::data::value::Value;

#[derive(Default)]
pub struct Target {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    label_selector: String,
    annotation_selector: String,
}

#[derive(Default)]
enum Pattern {
    #[default]
    Any,
    Exact(String),
    Regex(Regex),
}

impl Pattern {
    /// kustomize takes each field of a target for a regular expression that must match whole.
    fn parse(text: &str) -> Pattern {
        if text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
            return Pattern::exact(text);
        }
        Regex::new(&format!("^(?:{text})$")).map_or_else(|_| Pattern::exact(text), Pattern::Regex)
    }

    fn exact(text: &str) -> Pattern {
        if text.is_empty() { Pattern::Any } else { Pattern::Exact(text.to_owned()) }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Pattern::Any => true,
            Pattern::Exact(wanted) => wanted == text,
            Pattern::Regex(regex) => regex.is_match(text),
        }
    }
}

fn group_and_version(object: &Value) -> (&str, &str) {
    let api_version = object["apiVersion"].text();
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Target {
    /// Reads the `target` of a patch, or the `source` or `select` of a replacement.
    pub fn read(selector: &Value) -> Target {
        Target {
            group: Pattern::parse(selector["group"].text()),
            version: Pattern::parse(selector["version"].text()),
            kind: Pattern::parse(selector["kind"].text()),
            name: Pattern::parse(selector["name"].text()),
            namespace: Pattern::parse(selector["namespace"].text()),
            label_selector: selector["labelSelector"].text().to_owned(),
            annotation_selector: selector["annotationSelector"].text().to_owned(),
        }
    }

    /// A strategic merge patch with no `target` selects the object that it names.
    pub fn named_by(patch: &Value) -> Target {
        Target {
            group: Pattern::exact(group_and_version(patch).0),
            kind: Pattern::exact(patch["kind"].text()),
            name: Pattern::exact(patch["metadata"]["name"].text()),
            ..Target::default()
        }
    }

    /// Whether it is meant for certain kinds, unlike a target that says only `name: web` or `kind: .*`.
    pub fn names_kinds(&self) -> bool {
        !self.kind.matches("KindThatNobodyHas") || !self.group.matches("group.that.nobody.has")
    }

    pub fn selects_kind_of(&self, object: &Value) -> bool {
        let (group, version) = group_and_version(object);
        self.kind.matches(object["kind"].text()) && self.group.matches(group) && self.version.matches(version)
    }

    /// kustomize also finds an object by the names and namespaces that it is given on its way through a build.
    /// Each of `affixes` is a prefix and a suffix.
    pub fn selects(&self, object: &Value, affixes: &[(String, String)], namespaces: &[String]) -> bool {
        if !self.selects_kind_of(object) {
            return false;
        }
        let metadata = &object["metadata"];
        let name = metadata["name"].text();
        let has_name = self.name.matches(name)
            || affixes.iter().any(|(prefix, suffix)| self.name.matches(&format!("{prefix}{name}{suffix}")));
        let has_namespace = self.namespace.matches(metadata["namespace"].as_str().unwrap_or("default"))
            || namespaces.iter().any(|namespace| self.namespace.matches(namespace));
        has_name
            && has_namespace
            && matches_selector(&self.label_selector, &metadata["labels"])
            && matches_selector(&self.annotation_selector, &metadata["annotations"])
    }
}

/// Evaluates a selector in kubectl's syntax, such as `tier=web,!legacy,zone in (a,b)`.
fn matches_selector(selector: &str, labels: &Value) -> bool {
    let mut is_in_parentheses = false;
    let mut requirements = selector.split(|letter| {
        match letter {
            '(' => is_in_parentheses = true,
            ')' => is_in_parentheses = false,
            _ => {}
        }
        letter == ',' && !is_in_parentheses
    });
    requirements.all(|requirement| matches_requirement(requirement.trim(), labels))
}

fn matches_requirement(requirement: &str, labels: &Value) -> bool {
    let label = |key: &str| labels[key.trim()].as_str();
    if let Some((head, values)) = requirement.split_once('(') {
        let (key, operator) = head.trim().rsplit_once(' ').unwrap_or_default();
        let is_listed = values.trim_end_matches(')').split(',').any(|value| label(key) == Some(value.trim()));
        is_listed == (operator == "in")
    } else if let Some((key, value)) = requirement.split_once("!=") {
        label(key) != Some(value.trim())
    } else if let Some((key, value)) = requirement.split_once('=') {
        label(key) == Some(value.trim_start_matches('=').trim())
    } else if let Some(key) = requirement.strip_prefix('!') {
        label(key).is_none()
    } else {
        requirement.is_empty() || label(requirement).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn a_target_selects_as_kustomize_does() {
        let metadata = literal!({"name": "web", "labels": {"tier": "front", "zone": "a"}});
        let object = literal!({"apiVersion": "example.com/v1", "kind": "App", "metadata": metadata});
        let selects =
            |target| Target::read(&target).selects(&object, &[("x-".into(), String::new())], &["shop".into()]);
        for target in [
            literal!({}),
            literal!({"kind": "App|Job", "name": "w.*"}),
            literal!({"group": "example.com", "name": "x-web", "namespace": "shop"}),
            literal!({"labelSelector": "tier==front, zone in (b, a),!legacy,other notin (x),tier!=back"}),
        ] {
            assert!(selects(target.clone()), "{target}");
        }
        for target in [
            literal!({"kind": "Ap"}),
            literal!({"version": "v2"}),
            literal!({"namespace": "other"}),
            literal!({"labelSelector": "zone notin (a,b)"}),
            literal!({"annotationSelector": "tier"}),
        ] {
            assert!(!selects(target.clone()), "{target}");
        }
    }
}
