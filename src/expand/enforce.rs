//! Enforces the policies on the objects of one run, for the hosts that know no more than the run does.

use super::definition::policies::{Anchor, Claims, Review, Subject};
use super::roles::{Entry, Role};
use super::{HostPolicy, Session, has_settings, is_config};
use crate::data::file_path::tidy;
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::k8s::{Object, annotations};

/// What the policies need of a parent that has expanded.
pub struct Expanded<'a> {
    pub parents: &'a [Value],
    pub children: &'a [Value],
}

impl Session {
    /// A Flux cluster, and a kustomization that we build, are judged when it is known what kustomize makes of them.
    pub(super) fn enforces_policies(&self) -> bool {
        let is_judged_later = self.leaves_policies_to_caller || self.policy() == HostPolicy::Hydrate;
        !is_judged_later && !self.catalog.policies.all().is_empty()
    }

    /// `expansions` has an item for each entry. The checks run only if the run `is_whole`.
    pub(super) fn enforce(
        &self,
        entries: &[Entry<'_>],
        expansions: &[Option<Expanded<'_>>],
        is_whole: bool,
    ) -> Diagnostics {
        let mut review = Review::new(&self.catalog);
        for (entry, expansion) in entries.iter().zip(expansions) {
            let (object, claims) = (entry.object, self.claims_on(entry.object));
            let only_names_the_function = is_config(object) && !has_settings(object);
            if matches!(entry.role, Role::EarlierChild | Role::Orphan) || only_names_the_function {
                continue;
            }
            review.written(object, &claims);
            if let Some(Expanded { parents, children }) = expansion {
                review.parent(object, parents, &Str::default(), &claims);
                for child in *children {
                    review.applied(Subject::new(child.clone(), object, true), child, &claims);
                }
            } else if !matches!(entry.role, Role::Support) {
                review.applied(Subject::new(object.value.clone(), object, false), &object.value, &claims);
            }
        }
        if is_whole {
            review.run_checks(&self.config);
        }
        if !entries.is_empty() && entries.iter().all(|entry| self.path_of(entry.object).is_none()) {
            for policy in self.catalog.policies.all().iter().filter(|policy| !policy.spec.folders.is_empty()) {
                let problem = FieldError::new(
                    FieldPath::of(&["spec", "folders"]),
                    "is not enforced, since this host gives no file paths",
                );
                let hint = "run `krm-expand check` on the same folder, or with `--cluster`";
                review.diagnostics.push(problem.hint(hint).in_object(&policy.object).into_warning());
            }
        }
        review.diagnostics
    }

    fn claims_on(&self, object: &Object) -> Claims<'_> {
        match self.path_of(object) {
            Some(path) => self.catalog.policies.claims_on(&path, Anchor::Anywhere),
            None => Vec::new(),
        }
    }

    /// The paths in kustomize's annotations are made up.
    fn path_of(&self, object: &Object) -> Option<String> {
        if let Some(file) = object.file() {
            return Some(tidy(file).to_string_lossy().into_owned());
        }
        if self.policy() == HostPolicy::Kustomize {
            return None;
        }
        object.annotation(annotations::PATH).map(str::to_owned)
    }
}
