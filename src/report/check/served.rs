//! Finds a kind or version that no cluster serves, among those for which we have no schema.

use crate::data::value::FieldPath;
use crate::diagnostic::{FieldError, did_you_mean};
use crate::host::render::Builds;
use crate::k8s::{Object, builtin, builtin_scope, group_of};

/// Returns `None` if the kind may be served, which is the answer for any group that we do not know.
pub fn check(project: &dyn Builds, api_version: &str, kind: &str) -> Option<FieldError> {
    let group = group_of(api_version);
    if let Some(crd) = project.catalogs().into_iter().find_map(|catalog| catalog.crds.get(group, kind)) {
        return check_version_in_crd(crd, api_version, kind);
    }

    let mut versions_of_kind = Vec::new();
    let mut kinds_in_version = Vec::new();
    for (builtin_version, builtin_kind) in builtin::kinds() {
        if builtin_kind == kind {
            versions_of_kind.push(builtin_version);
        }
        if builtin_version == api_version {
            kinds_in_version.push(builtin_kind);
        }
    }

    let if_newer = format!("if your cluster is newer than {}, pass `--skip-kind {kind}`", builtin::VERSION);
    // The group of a CRD always has a dot.
    let is_builtin_group = !group.contains('.') || builtin_scope(group, "").is_some();
    if is_builtin_group && let Some(served) = versions_of_kind.iter().max() {
        let message = format!("Kubernetes {} does not serve {kind} at {api_version}", builtin::VERSION);
        return Some(
            FieldError::new(FieldPath::of(&["apiVersion"]), message).hint(format!("use {served}, or {if_newer}")),
        );
    }
    let hint = format!("{} Or {if_newer}", did_you_mean(kind, kinds_in_version)?);
    Some(FieldError::new(FieldPath::of(&["kind"]), format!("{api_version} has no such kind")).hint(hint))
}

fn check_version_in_crd(crd: &Object, api_version: &str, kind: &str) -> Option<FieldError> {
    let versions: Vec<&str> =
        crd.value["spec"]["versions"].items().iter().map(|version| version["name"].text()).collect();
    if versions.iter().any(|version| api_version.ends_with(&format!("/{version}"))) {
        return None;
    }
    let error = FieldError::new(FieldPath::of(&["apiVersion"]), format!("the CRD of {kind} has no such version"));
    Some(error.hint(format!("it has {}", versions.join(", "))))
}
