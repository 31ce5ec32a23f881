//! kustomize cannot build a Component alone, so a command reads it as a plain folder. That is right only for a
//! Component that does no more than list its own files, as a package of definitions does.

use std::path::Path;

use crate::app::io::files;
use crate::app::project::kustomization::read_fields;
use crate::app::project::kustomize::Survey;
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::k8s::annotations::MODULES_LABEL;

/// Returns an error if `folder` is a Component whose files alone are not what kustomize would make of it.
pub fn check(folder: &Path) -> Option<Diagnostic> {
    let component = read_fields(folder)?;
    let (field, _) = component.entries().iter().find(|(field, value)| !is_plain(folder, field, value))?;
    let message = format!("{} is a Component, and only kustomize can follow its `{field}`", folder.display());
    Some(Diagnostic::error(message).hint("name a kustomization that lists it, or list it in `.krmignore`"))
}

fn is_plain(folder: &Path, field: &str, value: &Value) -> bool {
    let is_own_path = |entry: &Value| {
        let path = files::tidy(Path::new(entry.text()));
        let is_read = files::has_manifest_extension(&path) || folder.join(&path).is_dir();
        path.is_relative() && !path.starts_with("..") && folder.join(&path).exists() && is_read
    };
    let holds_modules = |generator: &Value| !generator["options"]["labels"][MODULES_LABEL].is_null();
    match field {
        "apiVersion" | "kind" | "metadata" => true,
        "resources" | "components" => value.items().iter().all(is_own_path),
        "transformers" => value.items().iter().all(is_own_path) && Survey::of(folder).functions.are_all_stock(),
        "configMapGenerator" => value.items().iter().all(holds_modules),
        _ => value.is_null() || *value == Value::from(Vec::new()),
    }
}
