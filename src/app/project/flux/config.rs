//! Finds the config of a cluster.

use super::repository::Repository;
use crate::api::{config, kinds};
use crate::app::io::files::has_manifest_extension;
use crate::app::project::file::below;
use crate::data::value::FieldPath;
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::expand::{conflict, has_settings, is_same_config};
use crate::host::flux::folder_of;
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
