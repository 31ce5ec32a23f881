//! By default, kustomize refuses a file that is outside the folder of the kustomization that names it. Flux does not,
//! so a folder that Flux builds may fail here.

use std::path::{Path, PathBuf};

use super::scan::{field, items_of};
use crate::app::io::files::tidy;
use crate::data::value::Value;

pub const NO_LOAD_RESTRICTOR: &str = "--load-restrictor=LoadRestrictionsNone";

pub struct OutsideFile {
    file: PathBuf,
    /// The folder of the kustomization that names the file.
    folder: PathBuf,
}

/// Returns a hint for a build that has failed, if the restrictor is on and refuses one of its files.
pub fn hint(outside_files: &[OutsideFile], flags: &[String]) -> Option<String> {
    if flags.iter().any(|flag| flag.ends_with("LoadRestrictionsNone")) {
        return None;
    }
    let OutsideFile { file, folder } = outside_files.first()?;
    Some(format!(
        "kustomize refuses {}, since it is outside {}; to allow that, as Flux does, pass \
         --kustomize-flag={NO_LOAD_RESTRICTOR}",
        file.display(),
        folder.display()
    ))
}

/// Returns the files that a kustomization names and that are outside its folder.
pub fn outside_files(folder: &Path, kustomization: &Value) -> Vec<OutsideFile> {
    let lists_of_paths = [
        "resources",
        "bases",
        "generators",
        "transformers",
        "validators",
        "patchesStrategicMerge",
        "crds",
        "configurations",
    ];
    let lists_of_steps =
        ["patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator", "helmCharts"];
    let mut paths: Vec<&str> = items_of(kustomization, &lists_of_paths).into_iter().map(Value::text).collect();
    for step in items_of(kustomization, &lists_of_steps) {
        paths.extend(paths_in_step(step));
    }
    paths.extend(paths_in_step(field(kustomization, "openapi")));
    keep_outside(folder, paths)
}

/// Does the same for the config of a built-in plugin, whose paths start from the kustomization that lists it.
pub fn outside_files_of_plugin(folder: &Path, config: &Value) -> Vec<OutsideFile> {
    let mut paths = paths_in_step(config);
    for replacement in config["replacements"].items() {
        paths.extend(paths_in_step(replacement));
    }
    keep_outside(folder, paths)
}

/// Returns the paths that a patch, a replacement, a generator or a chart reads.
fn paths_in_step(step: &Value) -> Vec<&str> {
    let mut paths = Vec::new();
    for key in ["path", "env", "valuesFile"] {
        paths.push(step[key].text());
    }
    for key in ["paths", "envs", "additionalValuesFiles"] {
        paths.extend(step[key].items().iter().map(Value::text));
    }
    // A generator's file may be written as `key=path`.
    for entry in step["files"].items().iter().map(Value::text) {
        paths.push(entry.split_once('=').map_or(entry, |(_, path)| path));
    }
    paths
}

/// Like kustomize, this follows symbolic links, and lets a folder be anywhere.
fn keep_outside(folder: &Path, paths: Vec<&str>) -> Vec<OutsideFile> {
    let Ok(real_folder) = folder.canonicalize() else { return Vec::new() };
    let mut outside = Vec::new();
    for path in paths {
        let file = folder.join(path);
        if file.is_file() && file.canonicalize().is_ok_and(|real_file| !real_file.starts_with(&real_folder)) {
            outside.push(OutsideFile { file: tidy(&file), folder: folder.to_owned() });
        }
    }
    outside
}
