//! The folders that a config lists under `flux.paths`.

use std::collections::BTreeSet;

use super::context::Context;
use crate::data::value::FieldPath;
use crate::data::wildcard;
use crate::diagnostic::{Diagnostics, FieldError};
use crate::host::flux::join;

/// A path starts at the top of the repository, as a Flux Kustomization's does. One that starts with `..` could not,
/// so it starts at the cluster folder.
pub fn folders(context: Context<'_>, diagnostics: &mut Diagnostics) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    let Some(config) = &context.definitions.config_object else { return folders };
    for (index, written) in context.definitions.config.flux.paths.iter().enumerate() {
        let base = if written.starts_with("..") { context.cluster_folder } else { "" };
        let field = FieldPath::of(&["spec", "flux", "paths"]).index(index);
        let Some(pattern) = join(base, written.trim_start_matches('/')) else {
            diagnostics.push(FieldError::new(field, "leads out of the repository").in_object(config));
            continue;
        };
        let found: Vec<&str> = context.repository.files.keys().filter_map(|path| folder_at(&pattern, path)).collect();
        if found.is_empty() {
            let problem =
                FieldError::new(field, "matches no folder").hint("a path starts at the top of the repository");
            let problem = problem.in_object(config);
            diagnostics.push(if pattern.contains('*') { problem.into_warning() } else { problem });
        }
        folders.extend(found.into_iter().map(str::to_owned));
    }
    folders
}

/// Returns the folder above `file` that matches the pattern, if there is one.
fn folder_at<'f>(pattern: &str, file: &'f str) -> Option<&'f str> {
    let mut rest = file;
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let (name, below) = rest.split_once('/')?;
        if !wildcard::matches(part, name) {
            return None;
        }
        rest = below;
    }
    Some(file[..file.len() - rest.len()].trim_end_matches('/'))
}
