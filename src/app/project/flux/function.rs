//! Flux cannot build a folder that names a function. So the folder is built here, and gives way to its output.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use super::build::{self, Build};
use super::repository::{File, Files, Repository};
use super::sources::View;
use crate::app::io::files;
use crate::app::io::tree::Entry;
use crate::app::project::{kustomization, kustomize};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::Settings;
use crate::host::flux::{prefix_of, sops};
use crate::host::render::{Project, Unit, to_stream};

const OUTPUT_FILE: &str = "krm-expand.hydrated.yaml";
const NOTE: &str = "# krm-expand built this folder, since it names a function, which Flux cannot run.";

/// Builds each folder once for each namespace that Flux gives it.
pub struct FunctionBuilds<'a> {
    settings: Settings,
    options: &'a kustomize::Options,
    built: Mutex<BTreeMap<(String, Option<String>), Built>>,
}

struct Built {
    unit: Unit,
    /// The files that stand in for the folder. There are none after an error.
    files: Files,
    diagnostics: Diagnostics,
}

impl<'a> FunctionBuilds<'a> {
    pub fn new(cluster: &Settings, options: &'a kustomize::Options) -> FunctionBuilds<'a> {
        let settings = Settings { config: None, cluster_config: cluster.config.clone(), ..cluster.clone() };
        FunctionBuilds { settings, options, built: Mutex::default() }
    }

    pub fn into_units(self) -> Vec<Unit> {
        let built = self.built.into_inner().unwrap_or_else(PoisonError::into_inner);
        built.into_values().map(|built| built.unit).collect()
    }

    /// Returns the build as it is once the folders that name a function have been replaced.
    pub fn replace(&self, mut written: Build, repository: &Repository, view: &View) -> Build {
        let folders: BTreeSet<String> =
            written.functions.iter().filter_map(|function| function.through.clone()).collect();
        let obstacles = obstacles(&written, &folders, view);
        written.diagnostics.extend(obstacles);
        if let Err(refusal) = self.options.confinement.permit(written.has_remote_base) {
            written.diagnostics.push(written.kustomization.error("path", refusal.to_string()));
        }
        let mut replacements = Files::new();
        for folder in &folders {
            if !written.diagnostics.has_errors() {
                let namespace = written.kustomization.target_namespace();
                replacements.extend(self.output_of(repository, folder, namespace, &mut written.diagnostics));
            }
        }
        if written.diagnostics.has_errors() {
            // These objects are the function's to expand, so their errors would only mislead.
            written.resources.clear();
            written.selections.clear();
            return written;
        }

        let mut build = build::read(&written.kustomization, repository, view, &replacements);
        let lost_targets = lost_targets(&written, &build);
        build.diagnostics.extend(lost_targets);
        build.replaced_inputs = written.files().map(|file| (file.path.to_string(), file.clone())).collect();
        build.diagnostics.append(written.diagnostics);
        build.bases = written.bases;
        build.replaced_folders = folders.into_iter().collect();
        build
    }

    fn output_of(
        &self,
        repository: &Repository,
        folder: &str,
        namespace: Option<&str>,
        diagnostics: &mut Diagnostics,
    ) -> Files {
        let key = (folder.to_owned(), namespace.map(str::to_owned));
        let lock = || self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if !lock().contains_key(&key) {
            let built = self.build(repository, folder, namespace);
            lock().entry(key.clone()).or_insert(built);
        }
        let built = &lock()[&key];
        diagnostics.append(built.diagnostics.clone());
        built.files.clone()
    }

    fn build(&self, repository: &Repository, folder: &str, target_namespace: Option<&str>) -> Built {
        let directory = std::path::PathBuf::from(repository.name_of(folder));
        let top = kustomize::read_kustomization(&directory).unwrap_or_default();
        let final_namespace = target_namespace.or(top["namespace"].as_str()).filter(|namespace| !namespace.is_empty());
        let settings = Settings { final_namespace: final_namespace.map(str::to_owned), ..self.settings.clone() };
        // The reader has made sure that every file is inside the repository, which is all that Flux asks.
        let mut options = self.options.clone();
        options.flags.insert(0, kustomize::NO_LOAD_RESTRICTOR.to_owned());
        let output = match repository.root {
            Some(_) => kustomize::build(&directory, &settings, &options),
            None => Err(anyhow::anyhow!("{folder} names a function, which Flux cannot run")),
        };

        let project = Project::of(kustomization::load(&directory, output, &settings));
        let mut files = Files::new();
        let diagnostics = match project.render_text() {
            Err(errors) => errors.into_diagnostics(),
            Ok(checked) => {
                let own_file = files::kustomization_file(&directory).unwrap_or_default();
                let own_name = own_file.file_name().unwrap_or_default().display().to_string();
                let listing = format!(
                    "{NOTE}\napiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n- {OUTPUT_FILE}\n"
                );
                for (name, text) in [(own_name.as_str(), listing), (OUTPUT_FILE, to_stream(checked.value).concat())] {
                    let path = format!("{}{name}", prefix_of(folder));
                    files.insert(path.clone(), File::new(&path, Entry::file(text)));
                }
                checked.warnings
            }
        };
        Built { unit: project.plain, files, diagnostics }
    }
}

/// Returns what would break if `folders` were replaced by their output.
fn obstacles(build: &Build, folders: &BTreeSet<String>, view: &View) -> Vec<Diagnostic> {
    let flux = &build.kustomization;
    let mut errors = Vec::new();
    let Some(first) = build.functions.first() else { return errors };
    let named_at = |error: Diagnostic, site: &Site| error.also("the function", site.clone());
    for function in build.functions.iter().filter(|function| function.through.is_none()) {
        let error = flux.error("components", "one of these names a function, which Flux cannot run");
        errors
            .push(named_at(error, &function.used).hint("list the Component in the path's kustomization file instead"));
    }
    if !view.has_repository_paths {
        let error = flux.error("sourceRef", "its build names a function, so it must read the repository as it is");
        errors.push(named_at(error, &first.used).hint("use the repository as its source, or remove the function"));
    }
    for input in &build.decryptable {
        if input.through.as_ref().is_some_and(|folder| folders.contains(folder))
            && input.used.text().is_ok_and(|source| sops::is_encrypted_file(&source.text))
        {
            let message = format!(
                "{} is encrypted with SOPS, and Flux could not decrypt it once the build has run here",
                input.used.name()
            );
            let hint = "move the generator or patch to a path that names no function, or remove the function";
            errors.push(named_at(flux.error("path", message), &first.used).hint(hint));
        }
    }
    let top = build.top_file.as_ref().and_then(|file| crate::data::yaml::read_value(&file.text().ok()?.text).ok());
    for field in ["namePrefix", "nameSuffix"] {
        if flux.spec().get(field).is_some() && top.as_ref().is_some_and(|top| top.get(field).is_some()) {
            let message = format!("it cannot replace the path's own `{field}` once the build has run here");
            errors.push(named_at(flux.error(field, message), &first.used).hint("set it in only one of the two"));
        }
    }
    errors
}

/// The patches of the Flux Kustomization now meet the output, where parents and earlier names are gone.
fn lost_targets(written: &Build, replaced: &Build) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for selection in written.selections.iter().filter(|selection| selection.is_in_flux_spec) {
        let target = &selection.target;
        let selects_any = |build: &Build| {
            build
                .resources
                .iter()
                .any(|resource| resource.is_selected_by(target) && !resource.object().is_local_config())
                || build.generated.iter().any(|object| target.selects(object, &[], &[]))
        };
        if selects_any(written) && !selects_any(replaced) {
            let message =
                "this patch finds nothing once the build has run here, since its object is expanded or renamed";
            let mut error = Diagnostic::error(format!("{}: {message}", written.kustomization));
            error.site = selection.site.clone();
            errors.push(error.hint("move it into the path's kustomization file"));
        }
    }
    errors
}
