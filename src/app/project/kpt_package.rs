//! A kpt package as a unit. A command gives what `kpt fn render` would leave to be applied, or refuses.
//! It runs no other function, so it can follow only a pipeline that is one step of krm-expand.

use std::path::Path;

use crate::api::config::is_stock_image;
use crate::app::io::files::{self, KPTFILE, Purpose};
use crate::app::project::machine::Disk;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::expand::{HostPolicy, Inputs, Item, Origin, Session, Settings};
use crate::host::render::unit::Unit;
use crate::k8s::Object;

const HINT: &str = "run `kpt fn render` and use the files that it wrote, or name the files to expand one by one";

fn mutators(kptfile: &Object) -> &[Value] {
    kptfile.value["pipeline"]["mutators"].items()
}

/// Returns the Kptfile in `folder`, if its pipeline changes the package. A broken one is reported.
pub fn kptfile_with_pipeline(folder: &Path, diagnostics: &mut Diagnostics) -> Option<Object> {
    let file = folder.join(KPTFILE);
    if !file.is_file() {
        return None;
    }
    files::load(&file, diagnostics).into_iter().find(|kptfile| !mutators(kptfile).is_empty())
}

pub fn load(folder: &Path, kptfile: &Object, settings: &Settings) -> Unit {
    let mut diagnostics = Diagnostics::default();
    let loaded = files::load_all(&[folder.to_owned()], Purpose::KptPackage, &mut diagnostics);
    for subfolder in loaded.folders.iter().skip(1) {
        if kptfile_with_pipeline(subfolder, &mut diagnostics).is_some() {
            let message = format!("{} is a subpackage with a pipeline of its own", subfolder.display());
            diagnostics.push(Diagnostic::error(message).hint(HINT));
        }
    }
    if let Some(problem) = check_pipeline(kptfile) {
        diagnostics.push(problem.hint(HINT).in_object(kptfile));
    }

    let title = folder.display().to_string();
    if diagnostics.has_errors() {
        let inputs = Inputs { diagnostics, ..Inputs::new(title, HostPolicy::KptPackage, Vec::new()) };
        return Unit::of(Session::without_definitions(inputs, &settings.secrets), vec![folder.to_owned()]);
    }

    let mut inputs = Inputs::new(title, HostPolicy::KptPackage, loaded.objects);
    let mut settings = settings.clone();
    let step = FieldPath::of(&["pipeline", "mutators"]).index(0);
    settings.add_values_of(kptfile, &step.key("configMap"));
    if let Some(path) = kptfile.value.at(&step.key("configPath")).and_then(Value::as_str) {
        let file = files::tidy(&folder.join(path));
        let is_in_file = |item: &&mut Item| item.object.file().is_some_and(|path| files::tidy(path) == file);
        match inputs.items.iter_mut().find(is_in_file) {
            Some(item) if item.object.is("", "ConfigMap") => {
                settings.add_values_of(&item.object, &FieldPath::of(&["data"]))
            }
            Some(item) => item.origin = Origin::ListedFunctionConfig,
            None => {
                let problem = FieldError::new(step.key("configPath"), "names no object of the package");
                diagnostics.push(problem.hint(HINT).in_object(kptfile));
            }
        }
    }
    inputs.files = loaded.files;
    inputs.diagnostics = diagnostics;
    Unit::of(Session::prepare(inputs, &settings, &Disk), vec![folder.to_owned()])
}

/// Returns what keeps the pipeline from being followed without kpt.
fn check_pipeline(kptfile: &Object) -> Option<FieldError> {
    let steps = FieldPath::of(&["pipeline", "mutators"]);
    for (index, step) in mutators(kptfile).iter().enumerate() {
        let is_stock = step["exec"].text() == "krm-expand" || is_stock_image(step["image"].text());
        if index > 0 || !is_stock {
            return Some(FieldError::new(steps.index(index), "is a step that only kpt can run"));
        }
        for (field, _) in step.entries() {
            if !matches!(field.as_str(), "exec" | "image" | "name" | "configMap" | "configPath") {
                return Some(FieldError::new(steps.index(index).key(field), "is a setting that only kpt can follow"));
            }
        }
    }
    None
}

/// A Kptfile that comes among plain objects, from a pipe or a shell's `*`, has a pipeline that nothing follows.
pub fn check_stray_kptfile(object: &Object) -> Option<Diagnostic> {
    if !object.is("kpt.dev", KPTFILE) {
        return None;
    }
    let has_config = mutators(object).iter().any(|step| step.get("configMap").or(step.get("configPath")).is_some());
    if !has_config && check_pipeline(object).is_none() {
        return None;
    }
    let problem = FieldError::new(FieldPath::of(&["pipeline"]), "would be ignored here");
    Some(problem.hint("name the package's folder instead, or leave the Kptfile out").in_object(object))
}
