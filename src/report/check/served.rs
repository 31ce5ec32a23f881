//! Finds a kind or version that no cluster serves, among those for which we have no schema.

use crate::data::value::FieldPath;
use crate::diagnostic::{FieldError, did_you_mean};
use crate::host::render::Schemas;
use crate::k8s::builtin::{self, Release};
use crate::k8s::{Object, builtin_scope, flux_kinds, group_of};

/// Returns `None` if the kind may be served, which is the answer for any group that we do not know.
pub fn check(schemas: &Schemas<'_>, release: Release, api_version: &str, kind: &str) -> Option<FieldError> {
    let group = group_of(api_version);
    if let Some(crd) = schemas.crds().find_map(|crds| crds.get(group, kind)) {
        return check_version_in_crd(crd, api_version, kind);
    }
    let is_of_flux = group.ends_with(".toolkit.fluxcd.io");
    let (server, known): (String, Vec<(&str, &str)>) = if is_of_flux {
        ("Flux".to_owned(), flux_kinds::kinds().collect())
    } else {
        (format!("Kubernetes {release}"), release.kinds().collect())
    };
    let versions_of_kind = known.iter().filter(|(_, other)| *other == kind).map(|(version, _)| *version);
    let kinds_in_version = known.iter().filter(|(version, _)| *version == api_version).map(|(_, other)| *other);

    let if_newer = format!("if your cluster is newer, pass `--skip-kind {kind}`");
    if let Some(served) = versions_of_kind.max_by_key(|served| (builtin::is_stable(served), *served)) {
        // The group of a CRD always has a dot. An older Flux serves early versions of which we have no schema.
        let is_closed = !group.contains('.') || builtin_scope(group, "").is_some();
        let is_early = group == group_of(served) && !builtin::is_stable(api_version);
        if is_closed || is_of_flux && !is_early {
            let message = format!("{server} does not serve {kind} at {api_version}");
            let error = FieldError::new(FieldPath::of(&["apiVersion"]), message);
            return Some(error.hint(format!("use {served}, or {if_newer}")).in_browser(format!("use {served}")));
        }
        if is_of_flux {
            return None;
        }
    }
    let question = did_you_mean(kind, kinds_in_version)?;
    let error = FieldError::new(FieldPath::of(&["kind"]), format!("{api_version} has no such kind"));
    Some(error.hint(format!("{question} Or {if_newer}")).in_browser(question))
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
