//! Finds mistakes that show only when the whole cluster is known.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::build::{Build, Resource, Selection};
use super::expansion::{Children, Expansion};
use super::graph::cycle_error;
use super::repository::{File, Repository};
use crate::api::action;
use crate::app::io::files::has_manifest_extension;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::definition::{Draft, is_definition};
use crate::expand::{Session, conflict, has_settings, is_same_config, is_support};
use crate::host::flux::folder_of;
use crate::k8s::{GROUP, Object, annotations};

pub fn all(repository: &Repository, builds: &[Arc<Build>], expansion: &Expansion) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    for build in builds {
        for selection in &build.selections {
            diagnostics.extend(aimed_at_parent(build, selection, expansion));
        }
        for resource in &build.resources {
            diagnostics.extend(misplaced_support(build, resource.object(), &expansion.session));
        }
    }
    replaced_folders(builds, &mut diagnostics);
    diagnostics.extend(dependency_cycle(builds));
    unlisted_parents(repository, builds, &expansion.session, &mut diagnostics);
    diagnostics
}

/// The parent is gone by the time that kustomize runs, so the patch would do nothing, or fail the build.
fn aimed_at_parent(build: &Build, selection: &Selection, expansion: &Expansion) -> Option<Diagnostic> {
    let target = &selection.target;
    let selects_parent = |resource: &Resource, children: &Children| {
        let selects = |object| target.selects(object, &resource.affixes, &resource.namespaces);
        if !resource.is_selected_by(target) && !children.nested_parents.iter().any(selects) {
            return false;
        }
        // A target that names no kind is meant for the children if it finds any.
        let is_selected_child = |object: &Object| {
            object.annotation(annotations::PARENT).is_some()
                && target.selects(&object.value, &resource.affixes, &resource.namespaces)
        };
        target.names_kinds()
            || children.applied > 0 && !expansion.objects_of(&resource.file).iter().any(is_selected_child)
    };
    let parent = build.resources[selection.resources.clone()]
        .iter()
        .find(|resource| expansion.children_of(resource).is_some_and(|children| selects_parent(resource, children)))?
        .object();
    let message = format!(
        "{}: this {} is aimed at a parent, which has given way to its children by the time that kustomize runs",
        build.kustomization, selection.what
    );
    let mut error = Diagnostic::error(message).also("the parent", Site::name_of(parent));
    error.site = selection.site.clone();
    Some(error.hint("aim it at a child; or, to patch parents, list the function under `transformers`"))
}

/// Only the cluster's config says what expands, so a config or a definition in a build has no effect.
fn misplaced_support(build: &Build, object: &Object, session: &Session) -> Option<Diagnostic> {
    if object.group() != GROUP || object.kind() == action::KIND || !is_support(object) {
        return None;
    }
    let about = |error: Diagnostic| error.about(object).at(Site::name_of(object));
    if !object.is_local_config() {
        let message = format!("{} would apply this, but no cluster has such a kind", build.kustomization);
        let hint = format!("annotate it `{}: \"true\"`, or move it out of the build", annotations::LOCAL_CONFIG);
        return Some(about(Diagnostic::error(message)).hint(hint));
    }
    if has_settings(object) {
        return match &session.config_object {
            Some(chosen) if is_same_config(chosen, object) => None,
            Some(chosen) => Some(conflict(chosen, object)),
            None => Some(about(Diagnostic::error("is never used")).hint("move it into the cluster folder itself")),
        };
    }
    if is_definition(object) {
        let wanted = Draft::of(object).kind_and_version();
        if session.catalog.definitions().iter().all(|definition| definition.draft.kind_and_version() != wanted) {
            let hint = "list its file under `paths` in the cluster's ExpandConfig";
            return Some(about(Diagnostic::warning("is not used, so its parents are not expanded")).hint(hint));
        }
    }
    None
}

/// A folder that gives way to its output can serve no other purpose, and can have only one output.
fn replaced_folders(builds: &[Arc<Build>], diagnostics: &mut Diagnostics) {
    let mut outputs: HashMap<&str, (&Arc<File>, &Build)> = HashMap::new();
    for build in builds.iter().filter(|build| !build.replaced_folders.is_empty()) {
        for (path, file) in &build.replacements {
            let (first_file, first) = *outputs.entry(path).or_insert((file, build));
            if first_file.entry != file.entry {
                let message = format!(
                    "{} names a function, and its output here differs from that for {}, which gives it another namespace",
                    folder_of(path),
                    first.kustomization
                );
                diagnostics
                    .push(build.kustomization.error("path", message).hint("give each of the two its own overlay"));
            }
        }
        for other in builds {
            let is_base = |folder: &&String| other.bases.contains(*folder) && !other.replaced_folders.contains(*folder);
            if let Some(folder) = build.replaced_folders.iter().find(is_base) {
                let message = format!(
                    "it uses {folder} as a base, but that names a function and gives way to its output for {}",
                    build.kustomization
                );
                let hint = "move what the two share into a base that is no Flux path";
                diagnostics.push(other.kustomization.error("path", message).hint(hint));
            }
        }
    }
}

/// Kustomizations that wait for each other are never applied.
fn dependency_cycle(builds: &[Arc<Build>]) -> Option<Diagnostic> {
    let positions: HashMap<(&str, &str), usize> = (builds.iter().enumerate())
        .map(|(position, build)| ((build.kustomization.namespace(), build.kustomization.name()), position))
        .collect();
    let mut cleared = HashSet::new();
    for start in 0..builds.len() {
        // Each entry is a Kustomization on the way, with the dependencies that are yet to be tried.
        let mut path = vec![(start, builds[start].kustomization.dependencies())];
        while let Some((position, dependencies)) = path.last_mut() {
            let Some(dependency) = dependencies.pop() else {
                cleared.insert(*position);
                path.pop();
                continue;
            };
            let Some(&next) = positions.get(&dependency).filter(|next| !cleared.contains(*next)) else { continue };
            if let Some(first) = path.iter().position(|(position, _)| *position == next) {
                let cycle = path[first..].iter().map(|(position, _)| *position).chain([next]);
                return Some(cycle_error(
                    cycle.map(|position| &builds[position].kustomization),
                    "dependsOn",
                    "depends on",
                ));
            }
            path.push((next, builds[next].kustomization.dependencies()));
        }
    }
    None
}

/// Someone has added a file, and forgotten to list it.
fn unlisted_parents(repository: &Repository, builds: &[Arc<Build>], session: &Session, diagnostics: &mut Diagnostics) {
    if session.config_object.is_none() {
        return;
    }
    let used: HashSet<&str> = builds.iter().flat_map(|build| build.files()).map(|file| &*file.path).collect();
    let folders: HashSet<&str> = used.iter().map(|path| folder_of(path)).collect();
    for (path, file) in &repository.files {
        if used.contains(path.as_str()) || !folders.contains(folder_of(path)) || !has_manifest_extension(path.as_ref())
        {
            continue;
        }
        if let Some(parent) = file.manifest().objects.iter().find(|object| session.definition_of(object).is_some()) {
            let warning = Diagnostic::warning("is in no build of this cluster, though files beside it are");
            let hint = "list its file under `resources` in the kustomization, or move it away";
            diagnostics.push(warning.about(parent).at(Site::name_of(parent)).hint(hint));
        }
    }
}
