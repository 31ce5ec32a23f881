//! The variables that postBuild has for one Flux Kustomization, as far as a repository tells.

use std::collections::{BTreeMap, BTreeSet};

use crate::data::value::Value;
use crate::k8s::sops;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables {
    pub known: BTreeMap<String, String>,
    /// These are set, but their values are secret or encrypted.
    hidden: BTreeSet<String>,
    /// A ConfigMap or a Secret that is not in the repository may set any other.
    has_others: bool,
    /// These come from a Secret. With `*` among them, any that is not known may.
    of_secrets: BTreeSet<String>,
}

impl Variables {
    /// `find` returns the object that an entry of `substituteFrom` names, if the repository has it.
    pub fn of<'v>(spec: &Value, find: impl Fn(&Value) -> Option<&'v Value>) -> Variables {
        let mut variables = Variables::default();
        for reference in spec["postBuild"]["substituteFrom"].items() {
            let Some(object) = find(reference) else {
                variables.has_others = true;
                variables.of_secrets.extend((reference["kind"].text() == "Secret").then(|| "*".to_owned()));
                continue;
            };
            let is_secret = object["kind"].text() == "Secret";
            for (name, value) in object["data"].entries().iter().chain(object["stringData"].entries()) {
                // A value that still has a variable in it waits for one that only the cluster knows.
                if is_secret || sops::is_ciphertext(value.text()) || value.text().contains("${") {
                    variables.known.remove(name.as_str());
                    variables.hidden.insert(name.to_string());
                    variables.of_secrets.extend(is_secret.then(|| name.to_string()));
                } else {
                    variables.set(name, value);
                }
            }
            // The keys of a file that is encrypted as a whole cannot be read.
            variables.has_others |= object["data"].is_null() && object["stringData"].is_null();
        }
        for (name, value) in spec["postBuild"]["substitute"].entries() {
            variables.set(name, value);
        }
        variables
    }

    /// Returns variables of which only these are known, while any other may be set.
    pub fn among_others(known: BTreeMap<String, String>) -> Variables {
        Variables { known, has_others: true, ..Variables::default() }
    }

    fn set(&mut self, name: &str, value: &Value) {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', ""));
        self.hidden.remove(name);
        self.known.insert(name.to_owned(), text);
    }

    /// Whether only the cluster can tell if a variable is set, or to what.
    pub fn is_unknown(&self, name: &str) -> bool {
        !self.known.contains_key(name) && (self.has_others || self.hidden.contains(name))
    }

    pub fn has_unknown(&self) -> bool {
        self.has_others || !self.hidden.is_empty()
    }

    /// Whether it is sure that the postBuild of the Kustomization with this `spec` runs.
    pub fn are_filled_in(&self, spec: &Value) -> bool {
        !self.known.is_empty() || spec["postBuild"]["substituteStrategy"].text() == "Always"
    }

    pub fn may_be_secret(&self, name: &str) -> bool {
        !self.known.contains_key(name) && (self.of_secrets.contains(name) || self.of_secrets.contains("*"))
    }

    /// Returns a name for which Flux fails the whole build.
    pub fn invalid_name(&self) -> Option<&str> {
        let is_valid = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        self.known.keys().chain(&self.hidden).map(String::as_str).find(|name| !is_valid(name))
    }
}
