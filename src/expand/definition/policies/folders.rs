//! The rules for folders: which paths they cover, and what they admit.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Policies, Policy};
use crate::api::policy::Folder;
use crate::data::value::FieldPath;
use crate::data::wildcard;
use crate::diagnostic::{Diagnostic, FieldError, Site};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}|\*").expect("the pattern is valid"));

/// Where in a file's path a rule's path may start.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    /// The file's path starts at the top of the repository.
    Top,
    /// The top of the repository is not known.
    Anywhere,
}

/// The compiled `path` of a rule.
#[derive(Debug)]
pub(super) struct Pattern {
    /// Its first group is the folder, and the others are the placeholders.
    regex: Regex,
    names: Vec<String>,
    /// A longer path, and then one with fewer placeholders, is more specific.
    specificity: (usize, std::cmp::Reverse<usize>),
}

/// A rule, as it holds for one team's folder.
pub struct Claim<'p> {
    policy: &'p Policy,
    index: usize,
    pub folder: String,
    /// The rule's namespaces, with the folder's names filled in.
    pub(super) namespaces: Option<Vec<String>>,
}

/// The rules that hold for one object.
pub type Claims<'p> = Vec<Arc<Claim<'p>>>;

pub fn merge_claims<'p>(claims: &mut Claims<'p>, more: &[Arc<Claim<'p>>]) {
    for claim in more {
        if !claims.contains(claim) {
            claims.push(claim.clone());
        }
    }
}

impl PartialEq for Claim<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.policy, other.policy) && self.index == other.index && self.folder == other.folder
    }
}

impl Pattern {
    pub fn compile(folder: &Folder, place: &FieldPath, problems: &mut Vec<FieldError>) -> Pattern {
        let path = folder.path.trim_start_matches("./").trim_matches('/');
        let (mut source, mut names, mut end) = (String::new(), Vec::new(), 0);
        for found in PLACEHOLDER.find_iter(path) {
            source += &format!("{}([^/]+)", regex::escape(&path[end..found.start()]));
            names.push(found.as_str().to_owned());
            end = found.end();
        }
        source += &regex::escape(&path[end..]);

        let mut fail = |field: FieldPath, message: &str| problems.push(FieldError::new(field, message));
        let has_other_signs = |text: &str| PLACEHOLDER.replace_all(text, "").contains(['{', '}', '$', '\\']);
        if has_other_signs(path) || path.contains("**") || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            fail(place.key("path"), "must be a path from the top of the repository, such as `teams/{team}`");
        } else if names.iter().enumerate().any(|(index, name)| name != "*" && names[..index].contains(name)) {
            fail(place.key("path"), "has one name twice");
        }
        for (index, namespace) in folder.namespaces.iter().flatten().enumerate() {
            let mut used = PLACEHOLDER.find_iter(namespace).map(|found| found.as_str());
            if has_other_signs(namespace) || used.any(|name| name != "*" && !names.iter().any(|known| known == name)) {
                fail(place.key("namespaces").index(index), "may have only `*`, and a `{name}` that the path has");
            }
        }
        let regex = Regex::new(&format!("(?:^|/)({source})/")).unwrap_or_else(|_| {
            fail(place.key("path"), "is too long");
            PLACEHOLDER.clone()
        });
        Pattern { regex, specificity: (path.split('/').count(), std::cmp::Reverse(names.len())), names }
    }
}

impl Policy {
    fn claim_on(&self, index: usize, file: &str, anchor: Anchor) -> Option<Claim<'_>> {
        let pattern = &self.patterns[index];
        let found = pattern.regex.captures(file)?;
        if anchor == Anchor::Top && found.get(1)?.start() > 0 {
            return None;
        }
        let fill = |namespace: &String| {
            let mut filled = namespace.clone();
            for (position, name) in pattern.names.iter().enumerate().filter(|(_, name)| *name != "*") {
                // A folder that is named `*` must not become a wildcard.
                filled = filled.replace(name, &found[position + 2].replace('*', "?"));
            }
            filled
        };
        let namespaces = self.spec.folders[index].namespaces.as_ref().map(|all| all.iter().map(fill).collect());
        Some(Claim { policy: self, index, folder: found[1].to_owned(), namespaces })
    }
}

impl Policies {
    /// Returns the most specific rule of each policy that covers a file.
    pub fn claims_on(&self, file: &str, anchor: Anchor) -> Claims<'_> {
        let mut claims = Vec::new();
        for policy in self.all() {
            let covering = (0..policy.patterns.len()).filter_map(|index| policy.claim_on(index, file, anchor));
            claims.extend(covering.max_by_key(|claim| policy.patterns[claim.index].specificity).map(Arc::new));
        }
        claims
    }

    /// Returns an error for each rule that covers none of a repository's files.
    pub fn unused_folders<'f>(&self, files: impl Iterator<Item = &'f str> + Clone) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for policy in self.all() {
            for index in 0..policy.patterns.len() {
                if files.clone().all(|file| policy.claim_on(index, file, Anchor::Top).is_none()) {
                    let field = FieldPath::of(&["spec", "folders"]).index(index).key("path");
                    let problem = FieldError::new(field, "matches no folder of the repository");
                    errors.push(problem.hint("a path starts at the top of the repository").in_object(&policy.object));
                }
            }
        }
        errors
    }
}

impl Claim<'_> {
    pub(super) fn kinds(&self) -> Option<&[String]> {
        self.policy.spec.folders[self.index].kinds.as_deref()
    }

    pub(super) fn admits_namespace(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.iter().any(|pattern| wildcard::matches(pattern, namespace)))
    }

    /// Adds the place of a part of the rule to an error.
    pub fn cite(&self, error: Diagnostic, part: &str) -> Diagnostic {
        let rule = FieldPath::of(&["spec", "folders"]).index(self.index).key(part);
        error.also("the rule", Site::field(&self.policy.object, rule))
    }
}
