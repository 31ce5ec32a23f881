//! Reads the folders that the configs name under `schemas`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::app::io::files::{self, Purpose};
use crate::data::value::{FieldPath, Value};
use crate::data::yaml;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, FieldError};
use crate::expand::Session;
use crate::host::render::SchemaFolders;
use crate::k8s::Object;

/// `source_of` finds the file of a config that kustomize has passed on.
pub fn load(
    sessions: &[&Session],
    source_of: impl Fn(&Object) -> Option<Object>,
) -> Result<Checked<SchemaFolders>, Errors> {
    let mut diagnostics = Diagnostics::default();
    let mut paths = BTreeSet::new();
    for session in sessions {
        let Some(config) = &session.config_object else { continue };
        let config = source_of(config).unwrap_or_else(|| config.clone());
        for (index, entry) in session.config.schemas.iter().enumerate() {
            let path = files::tidy(&config.file().map_or_else(|| entry.into(), |file| file.with_file_name(entry)));
            if path.exists() {
                paths.insert(path);
            } else {
                let field = FieldPath::of(&["spec", "schemas"]).index(index);
                let error = FieldError::new(field, format!("{} does not exist", path.display()));
                diagnostics.push(error.hint("the path is relative to this file").in_object(&config));
            }
        }
    }

    let mut folders = SchemaFolders::default();
    for path in paths {
        for file in files::list(&path, Purpose::Objects, &mut diagnostics).files {
            match name_in_catalog(&file) {
                Some(name) => _ = folders.catalog.entry(name).or_insert_with(|| Arc::new(move || read_schema(&file))),
                None if files::is_kustomization_file(&file) => {}
                None => files::load(&file, &mut diagnostics).iter().for_each(|object| folders.crds.add(object)),
            }
        }
    }
    diagnostics.into_result(folders)
}

/// Returns `GROUP/KIND_VERSION` for a file that is named so. A catalog has thousands, so none is read before it is needed.
fn name_in_catalog(file: &Path) -> Option<String> {
    let stem = file.file_name()?.to_str()?.strip_suffix(".json")?;
    let (_, version) = stem.rsplit_once("_v")?;
    let group = file.parent()?.file_name()?.to_str()?;
    version.starts_with(|first: char| first.is_ascii_digit()).then(|| format!("{group}/{stem}").to_lowercase())
}

fn read_schema(file: &Path) -> Result<Value, Diagnostic> {
    let source = files::read(file)?;
    yaml::read_value(&source.text).map_err(|error| Diagnostic::syntax(&source, error))
}
