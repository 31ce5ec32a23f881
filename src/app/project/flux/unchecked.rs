//! Notices that a command has been given a team's folder without the definitions that its cluster would use.

use std::path::{Path, PathBuf};

use super::config::{cluster_folders, definitions_of};
use super::repository::Repository;
use crate::app::project::machine;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::definition::Match;
use crate::k8s::Object;

/// Returns an error for each of `objects` whose kind a cluster of the repository around `paths` defines, or nearly does.
pub fn unchecked_parents(paths: &[PathBuf], objects: &[Object]) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let Some(root) = paths.first().filter(|_| !objects.is_empty()).and_then(|path| top_of_repository(path)) else {
        return errors;
    };
    let Ok(repository) = Repository::scan(&root, None) else { return errors };
    let mut objects: Vec<&Object> = objects.iter().collect();
    for folder in cluster_folders(&repository) {
        let session = definitions_of(&repository, folder, &machine::settings());
        objects.retain(|object| {
            if matches!(session.catalog.find(object.api_version(), object.kind()), Match::Other) {
                return true;
            }
            let message = format!("cannot be checked without the definitions and the policies of the cluster {folder}");
            let hint = format!("run `krm-expand check --cluster {folder}` at the top of the repository");
            errors.push(Diagnostic::error(message).about(object).at(Site::name_of(object)).hint(hint));
            false
        });
    }
    errors
}

/// Outside a checkout, that is the current folder, if the path is in it.
fn top_of_repository(path: &Path) -> Option<PathBuf> {
    let (path, current) = (path.canonicalize().ok()?, Path::new(".").canonicalize().ok()?);
    let checkout = path.ancestors().find(|folder| folder.join(".git").exists());
    checkout.or(path.ancestors().find(|folder| *folder == current)).map(Path::to_owned)
}
