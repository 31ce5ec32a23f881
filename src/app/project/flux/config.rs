//! Finds the config of a cluster.

use std::collections::BTreeSet;

use super::repository::Repository;
use crate::api::{config, kinds};
use crate::app::io::files::has_manifest_extension;
use crate::app::project::file::{File, below};
use crate::app::project::machine::Disk;
use crate::data::value::FieldPath;
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::expand::{HostPolicy, Inputs, Session, Settings, conflict, has_settings, is_same_config};
use crate::host::flux::{folder_of, is_flux_kustomization};
use crate::k8s::{API_VERSION, GROUP, Object, annotations};

/// Returns the one ExpandConfig directly in the cluster folder, or `given`, which is from the command line.
pub fn find(
    repository: &Repository,
    folder: &str,
    given: Option<&Object>,
    diagnostics: &mut Diagnostics,
) -> Option<Object> {
    let mut chosen = given.cloned();
    for (path, file) in below(&repository.files, folder) {
        if folder_of(path) != folder || !has_manifest_extension(path.as_ref()) {
            continue;
        }
        // A file that cannot be read may be the config, and without a config nothing would expand.
        if file.errors().has_errors() && !file.text().is_ok_and(|source| yaml::read(&source.text).is_ok()) {
            diagnostics.append(file.errors().clone());
        }
        for object in &file.manifest().objects {
            let only_names_function = object.annotation(annotations::FUNCTION).is_some() && !has_settings(object);
            if let Some(error) = check_spelling(object) {
                diagnostics.push(error);
            } else if object.is(GROUP, config::KIND) && !only_names_function {
                match &chosen {
                    None => chosen = Some(object.clone()),
                    Some(first) if is_same_config(first, object) || !has_settings(object) => {}
                    Some(first) => diagnostics.push(conflict(first, object)),
                }
            }
        }
    }
    chosen
}

/// Returns a session with the config and the definitions of a cluster, and none of its objects.
pub fn definitions_of(repository: &Repository, folder: &str, settings: &Settings) -> Session {
    let mut inputs = Inputs::new("", HostPolicy::Hydrate, Vec::new());
    let config = find(repository, folder, settings.config.as_ref(), &mut inputs.diagnostics);
    Session::prepare(inputs, &Settings { config, installed: Vec::new(), ..settings.clone() }, &Disk)
}

/// Returns the folders that have a config and a Flux Kustomization, as a cluster's folder does.
pub fn cluster_folders(repository: &Repository) -> BTreeSet<&str> {
    let has = |path: &str, file: &File, is_wanted: fn(&Object) -> bool| {
        has_manifest_extension(path.as_ref()) && file.manifest().objects.iter().any(is_wanted)
    };
    let configs = repository.files.iter().filter(|(path, file)| has(path, file, has_settings));
    let mut folders: BTreeSet<&str> = configs.map(|(path, _)| folder_of(path)).collect();
    folders.retain(|folder| {
        below(&repository.files, folder)
            .any(|(path, file)| has(path, file, |object| is_flux_kustomization(&object.value)))
    });
    folders
}

fn check_spelling(object: &Object) -> Option<Diagnostic> {
    let error = if object.kind() == config::KIND && object.api_version() != API_VERSION {
        FieldError::new(FieldPath::of(&["apiVersion"]), "is not that of a config").hint(format!("use {API_VERSION}"))
    } else if object.group() == GROUP && kinds::ALL.iter().all(|kind| kind.name != object.kind()) {
        let hint = format!("a config's kind is {}", config::KIND);
        FieldError::new(FieldPath::of(&["kind"]), format!("{GROUP} has no such kind")).hint(hint)
    } else {
        return None;
    };
    Some(error.in_object(object))
}
