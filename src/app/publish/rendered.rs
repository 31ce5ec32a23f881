//! Publishing a render, in which each object has a file in the folder of its namespace.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::guards::Review;
use super::{Destination, stored};
use crate::app::io::tree::{self, Entries, Entry, Format};
use crate::data::value::Value;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::flux::{FluxKustomization, SourceRef, folder_of, is_flux_kustomization, prefix_of};
use crate::host::render::{Builds, Project, Tree};
use crate::k8s::sops;
use crate::k8s::{Identity, Object};
use crate::lang::manifest;
use crate::report::diff::{Comparison, Knowledge};

/// No object's file has this name, since each of those has a `_` in it.
const PLACEHOLDER: &str = "empty.yaml";
const PLACEHOLDER_TEXT: &str =
    "# This folder has no objects left. It stays, so that Flux can still read it and prune them.\n";
const USE_CLUSTER: &str = "publish the repository as it is, with --cluster";

/// Flux stops at a path that is missing, and prunes nothing. So a folder outlives its last object.
pub(super) fn entries(tree: &Tree, destination: &Destination<'_>) -> Result<Entries> {
    let mut entries = tree::entries_of(tree)?;
    if destination.format == Some(Format::Rendered) {
        let in_use: HashSet<String> = entries.keys().map(|path| folder_of(path).to_owned()).collect();
        for folder in destination.owned.keys().map(|path| folder_of(path)) {
            if !folder.is_empty() && !in_use.contains(folder) {
                entries.insert(format!("{folder}/{PLACEHOLDER}"), Entry::file(PLACEHOLDER_TEXT));
            }
        }
    }
    Ok(entries)
}

pub(super) fn review<'a>(
    project: &'a Project,
    tree: &Tree,
    entries: &Entries,
    destination: &Destination<'_>,
) -> Review<'a> {
    let new: Vec<Value> = tree.objects().iter().map(|object| object.value.clone()).collect();
    let (old, unknown_losses) = match &destination.format {
        Some(Format::Hydrated { cluster }) => (Vec::new(), vec![super::hydrated::loss_of_cluster(cluster)]),
        Some(Format::Rendered) | None => published_objects(&destination.owned, entries),
    };
    let mut faults = dangling_paths(project, &new, entries, destination);
    let units = project.units();
    let read = units.iter().flat_map(|unit| {
        unit.session.objects().filter_map(Object::file).chain(unit.files.iter().map(PathBuf::as_path))
    });
    faults.extend(stored::refusal_of_filtered(read.collect(), USE_CLUSTER));
    for object in new.iter().filter(|object| sops::is_generated_from_encrypted_env(object)) {
        let message = format!(
            "{} is generated from a file that SOPS encrypted, and in this form Flux cannot decrypt it",
            Identity::of(object)
        );
        faults.push(Diagnostic::error(message).hint(USE_CLUSTER));
    }
    Review {
        comparison: Comparison::of_objects(
            &old,
            &new,
            Knowledge { schemas: &|object| project.schemas(None).of_object(object), secrets: project.secrets() },
        ),
        objects: new,
        unknown_losses,
        sessions: project.sessions(),
        faults,
    }
}

/// Returns the objects of a published render, and a message for each file that goes away and cannot be read.
pub(super) fn published_objects(published: &Entries, staying: &Entries) -> (Vec<Value>, Vec<String>) {
    let (mut objects, mut unknown_losses) = (Vec::new(), Vec::new());
    for (name, entry) in published.iter().filter(|(name, _)| name.ends_with(".yaml") || name.ends_with(".yml")) {
        let mut errors = Diagnostics::default();
        match SourceText::decode(name, None, entry.content().unwrap_or_default().into_owned()) {
            Ok(source) => objects.extend(manifest::load(&source, &mut errors).into_iter().map(|object| object.value)),
            Err(reason) => errors.push(Diagnostic::error(reason)),
        }
        if errors.has_errors() && !staying.contains_key(name) {
            unknown_losses.push(format!("this would delete {name}, which cannot be read, so it may hold anything"));
        }
    }
    (objects, unknown_losses)
}

/// A render has none of the repository's folders, so a Flux Kustomization that names one would stall.
fn dangling_paths(
    project: &Project,
    objects: &[Value],
    entries: &Entries,
    destination: &Destination<'_>,
) -> Diagnostics {
    let mut errors = Diagnostics::default();
    if !objects.iter().any(is_flux_kustomization) {
        return errors;
    }
    let mut remaining: BTreeSet<String> = entries.keys().map(|path| format!("{}{path}", destination.prefix)).collect();
    for path in &destination.all_paths {
        if !path.strip_prefix(destination.prefix).is_some_and(|inner| destination.owned.contains_key(inner)) {
            remaining.insert((*path).to_owned());
        }
    }
    let inputs: HashSet<_> = project.inputs().filter_map(|input| input.canonicalize().ok()).collect();
    let follows_branch = |source: &&Value| {
        source["kind"].text() == "GitRepository" && destination.branch == Some(source["spec"]["ref"]["branch"].text())
    };
    let branch_sources: HashSet<SourceRef> = objects.iter().filter(follows_branch).map(SourceRef::to).collect();
    let listed: Vec<_> = project
        .units()
        .into_iter()
        .flat_map(|unit| unit.sessions())
        .flat_map(|session| &session.config.flux.sources)
        .collect();

    for object in objects.iter().filter(|object| is_flux_kustomization(object)) {
        let kustomization = FluxKustomization { value: object.clone(), written: None };
        let folder = kustomization.folder();
        if folder.is_empty() || folder.contains("${") {
            continue;
        }
        let source = kustomization.source();
        let on_disk = Path::new(&folder).canonicalize();
        let is_of_this_repository = source.is_bootstrapped()
            || listed.iter().any(|listed| source.is(listed))
            || on_disk.is_ok_and(|real| inputs.contains(&real) || branch_sources.contains(&source));
        let prefix = prefix_of(&folder);
        if is_of_this_repository
            && !remaining.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
        {
            let message = format!("{kustomization} reads {folder}, and a render has no such folder");
            errors.push(Diagnostic::error(message).hint(USE_CLUSTER));
        }
    }
    errors
}
