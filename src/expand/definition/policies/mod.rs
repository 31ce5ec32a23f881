//! Policies stand in for the RBAC and the admission that a build-time parent never meets.
//!
//! A host works out which team's folder each object comes from, as `Claim`s, and what the object is in the end. It hands
//! both to a `Review`, which gives the errors.

mod folders;
mod kinds;
mod review;

pub use folders::{Anchor, Claim, Claims, merge_claims};
pub use review::{Review, Subject};

use crate::api::policy::{Check, Spec};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::engine::template::PolicyCheck;
use crate::expand::definition::Catalog;
use crate::k8s::Object;
use crate::lang::validate::parse_typed;
use folders::Pattern;
use kinds::Kinds;

#[derive(Debug, Default)]
pub struct Policies(Vec<Policy>);

#[derive(Debug)]
pub struct Policy {
    pub object: Object,
    pub spec: Spec,
    /// These are in the order of `spec.folders`, and the next in that of `spec.checks`.
    patterns: Vec<Pattern>,
    checks: Vec<PolicyCheck>,
    /// The kinds that its checks read and that nothing has told us of, each with the place that names it.
    unknown_kinds: Vec<(String, FieldPath)>,
}

impl Policies {
    /// Equal copies of a policy count as one.
    pub fn compile(objects: &[&Object], catalog: &Catalog, diagnostics: &mut Diagnostics) -> Policies {
        let mut policies = Vec::new();
        for (position, object) in objects.iter().enumerate() {
            if objects[..position].iter().all(|earlier| earlier.value["spec"] != object.value["spec"]) {
                match Policy::compile(object, catalog) {
                    Ok(policy) => policies.push(policy),
                    Err(problems) => diagnostics.add_problems(problems, object),
                }
            }
        }
        Policies(policies)
    }

    pub fn all(&self) -> &[Policy] {
        &self.0
    }

    pub fn has_checks(&self) -> bool {
        self.0.iter().any(|policy| !policy.checks.is_empty())
    }

    /// Whether a check reads objects of this one's kind.
    pub fn read(&self, object: &Value) -> bool {
        let is_its_kind = |kind: &str| kinds::is_of_kind(object, kind);
        let mut checks = self.0.iter().flat_map(|policy| policy.spec.checks.iter().zip(&policy.checks));
        checks.any(|(written, compiled)| is_its_kind(&written.kind) || compiled.listed_kinds().any(is_its_kind))
    }
}

impl Policy {
    fn compile(object: &Object, catalog: &Catalog) -> Result<Policy, Vec<FieldError>> {
        let base = FieldPath::of(&["spec"]);
        let spec = parse_typed::<Spec>(&object.value["spec"])
            .map_err(|problems| problems.into_iter().map(|problem| problem.under(&base)).collect::<Vec<_>>())?;
        let known = Kinds::of(catalog);
        let mut problems = Vec::new();
        if spec.folders.is_empty() && spec.checks.is_empty() {
            problems.push(FieldError::new(base.clone(), "has neither `folders` nor `checks`"));
        }

        let mut patterns = Vec::new();
        for (index, folder) in spec.folders.iter().enumerate() {
            let path = base.key("folders").index(index);
            patterns.push(Pattern::compile(folder, &path, &mut problems));
            for (index, kind) in folder.kinds.iter().flatten().enumerate() {
                problems.extend(known.find(kind, &path.key("kinds").index(index)).err());
            }
        }

        let (mut misspelt, mut unknown_kinds) = (Vec::new(), Vec::new());
        let mut schema_of = |kind: &str, path: &FieldPath| {
            match known.find(kind, path) {
                Ok(true) => {}
                Ok(false) => unknown_kinds.push((kind.to_owned(), path.clone())),
                Err(problem) => misspelt.push(problem),
            }
            kinds::schema_of(catalog, kind)
        };
        let mut checks = Vec::new();
        for (index, check) in spec.checks.iter().enumerate() {
            let path = base.key("checks").index(index);
            problems.extend(check_shape(check).map(|message| FieldError::new(path.clone(), message)));
            checks.push(PolicyCheck::compile(check, &path, &mut schema_of, &mut problems));
        }
        problems.append(&mut misspelt);
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(Policy { object: object.clone(), spec, patterns, checks, unknown_kinds })
    }
}

fn check_shape(check: &Check) -> Option<&'static str> {
    if check.refuse.is_some() && check.warn.is_some() {
        Some("may have only one of `refuse` and `warn`")
    } else if check.unique.is_none() && (check.when.is_none() || check.refuse.is_none() && check.warn.is_none()) {
        Some("needs `unique`, or `when` with `refuse` or `warn`")
    } else {
        None
    }
}
