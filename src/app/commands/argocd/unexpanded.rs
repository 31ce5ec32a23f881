//! Finds the objects of the output that may be parents whose definition is missing.
//!
//! Such an object looks like any custom resource. Argo CD would take it in place of its children, and prune those.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::app::io::files::{self, Purpose};
use crate::app::project::schema_folders;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Site};
use crate::expand::definition::{Draft, Match, is_definition};
use crate::expand::{Output, Piece};
use crate::host::render::{Builds, Project, Rendered};
use crate::k8s::{Object, builtin_scope};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// With this option, a user tells Argo CD that the object's CRD comes from elsewhere.
const CRD_COMES_LATER: &str = "SkipDryRunOnMissingResource=true";

/// Gives one error for each such kind. `served_kinds` are those of the destination, if they are known.
pub fn refuse(
    project: &Project,
    output: &Output<'_, Vec<Rendered>>,
    served_kinds: &BTreeSet<String>,
) -> Result<Checked<()>, Errors> {
    let mut diagnostics = Diagnostics::default();
    let loaded = schema_folders::load(&project.sessions(), |config| project.source_of(config));
    let mut folders = diagnostics.take_in(loaded).unwrap_or_default();
    let objects = objects_with_sources(output);
    for (object, _) in &objects {
        folders.crds.add(object);
    }
    let schemas = project.schemas(Some(&folders));

    let defined_in_repository = LazyCell::new(build_time_kinds_of_repository);
    let mut judged = BTreeSet::new();
    for (object, source) in &objects {
        let (api_version, kind) = (object.api_version(), object.kind());
        if expects_crd(object) || !judged.insert((api_version, kind)) {
            continue;
        }
        if builtin_scope(object.group(), kind).is_some() || schemas.of_object(&object.value).is_some() {
            continue;
        }
        let mut reason = reason_to_doubt(project, api_version, kind, served_kinds);
        if reason.is_none() && defined_in_repository.contains(&(object.group().to_owned(), kind.to_owned())) {
            reason = Some("another folder of the repository defines it");
        }
        if let Some(reason) = reason {
            let message = format!("{kind} of {api_version} may be a parent that did not expand, since {reason}");
            let hint = format!(
                "give its definition, as under the `paths` of the config that the parameter `config` names; if it is \
                 no parent, put its CRD under the config's `schemas`, or annotate it with `{SYNC_OPTIONS}: {CRD_COMES_LATER}`"
            );
            diagnostics.push(Diagnostic::error(message).about(object).at(Site::name_of(source)).hint(hint));
        }
    }
    diagnostics.relocate(|object| project.source_of(object));
    diagnostics.into_result(())
}

/// Returns each object of the output with the input that it comes from, which is itself or its parent.
fn objects_with_sources<'a>(output: &Output<'a, Vec<Rendered>>) -> Vec<(Object, &'a Object)> {
    let mut objects = Vec::new();
    for piece in output.pieces() {
        match piece {
            Piece::Object { object, .. } => objects.push(((*object).clone(), *object)),
            Piece::Children { parent, children } => {
                for child in children {
                    objects.push((Object::made(child.value.clone()), *parent));
                }
            }
        }
    }
    objects
}

/// Returns the group and kind of each. Other folders may hold anything, so a file that cannot be read is passed over.
fn build_time_kinds_of_repository() -> BTreeSet<(String, String)> {
    let mut kinds = BTreeSet::new();
    let here = std::env::current_dir().unwrap_or_default();
    let Some(top) = here.ancestors().find(|folder| folder.join(".git").exists()) else { return kinds };
    let loaded = files::load_all(&[top.to_owned()], Purpose::Definitions, &mut Diagnostics::default());
    for object in loaded.objects.iter().filter(|object| is_definition(object)) {
        let draft = Draft::of(object);
        if draft.spec()["mode"].text() != "Live" {
            kinds.insert((draft.group().to_owned(), draft.kind().to_owned()));
        }
    }
    kinds
}

fn expects_crd(object: &Object) -> bool {
    let options = object.annotation(SYNC_OPTIONS).unwrap_or_default();
    options.split(',').any(|option| option.trim() == CRD_COMES_LATER)
}

/// Judges a kind that has neither a definition nor a known schema.
fn reason_to_doubt(
    project: &Project,
    api_version: &str,
    kind: &str,
    served_kinds: &BTreeSet<String>,
) -> Option<&'static str> {
    if project.definitions().is_empty() {
        return Some("no definition was found");
    }
    if project.catalogs().iter().any(|catalog| !matches!(catalog.find(api_version, kind), Match::Other)) {
        return Some("other kinds of its group have definitions");
    }
    if !served_kinds.is_empty() && !served_kinds.contains(&format!("{api_version}/{kind}")) {
        return Some("the cluster does not serve it");
    }
    None
}
