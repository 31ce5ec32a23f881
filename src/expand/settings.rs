//! What the caller gives a run besides its objects: settings, and a way to read files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics, Secrets};
use crate::k8s::{Object, annotations};

#[derive(Clone)]
pub struct Settings {
    /// The config that the user named on the command line.
    pub config: Option<Object>,
    /// The config of the Flux cluster that the run is a part of. It serves only if the run has none of its own.
    pub cluster_config: Option<Object>,
    /// The namespace that kustomize will give every object once the function has run.
    pub final_namespace: Option<String>,
    /// Dotted keys and their values, which are laid over those of the config.
    pub values: Vec<(String, String)>,
    pub default_namespace: Option<String>,
    /// The namespace that Argo CD will give each object that has none once kustomize has run.
    pub destination_namespace: Option<String>,
    pub expand_live: bool,
    /// The run is one call in a build of ours, whose final objects the caller will judge.
    pub leaves_policies_to_caller: bool,
    /// The folders and files of definitions that came with the program.
    pub installed: Vec<PathBuf>,
    /// Files of another path of the same command, whose definitions serve this run too.
    pub shared_files: Vec<PathBuf>,
    /// The folder that a config's `paths` start from, if the config's own file is not known.
    pub directory: PathBuf,
    /// Returns how many threads to use. A small run never asks, since counting the cores takes time.
    pub threads: fn() -> usize,
    /// The run adds its secrets to these.
    pub secrets: Arc<Secrets>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            config: None,
            cluster_config: None,
            final_namespace: None,
            values: Vec::new(),
            default_namespace: None,
            destination_namespace: None,
            expand_live: false,
            leaves_policies_to_caller: false,
            installed: Vec::new(),
            shared_files: Vec::new(),
            directory: PathBuf::new(),
            threads: || 1,
            secrets: Arc::default(),
        }
    }
}

impl Settings {
    /// Adds the entries of the map at `field` as values, which those that are there already override.
    /// Each is the text as it was typed, so `NO`, `1.10` and `0123` stay as they are.
    pub fn add_values_of(&mut self, object: &Object, field: &FieldPath) {
        let mut values = Vec::new();
        for (key, value) in object.value.at(field).unwrap_or(&Value::Null).entries() {
            let text = match value.as_str() {
                Some(text) => text.to_owned(),
                None => object.scalar_as_typed(&field.key(key)).unwrap_or_else(|| value.to_string()),
            };
            values.push((key.to_string(), text));
        }
        self.values.splice(0..0, values);
    }
}

/// The files that a run may read. The core reads none by itself.
pub trait Files {
    fn exists(&self, path: &Path) -> bool;

    /// Returns the text of a file, or `None` if there is no such file.
    fn read(&self, file: &Path) -> Option<Result<Arc<SourceText>, Diagnostic>>;

    /// Returns the objects in the files at or under `paths`, which hold definitions.
    fn load_definitions(&self, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object>;

    /// Returns the objects that the kustomization in `directory` lists, as they stand in their files.
    fn listed_by_kustomization(&self, directory: &Path) -> Vec<Object>;

    /// Reports each of `folders` that is a vendored package and differs from its lock.
    fn verify_packages(&self, _folders: Vec<PathBuf>, _diagnostics: &mut Diagnostics) {}

    /// Returns a path as the user would write it, for messages.
    fn shorten(&self, path: &Path) -> PathBuf;
}

/// This type stands for a machine with no files.
pub struct NoFiles;

impl Files for NoFiles {
    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn read(&self, _: &Path) -> Option<Result<Arc<SourceText>, Diagnostic>> {
        None
    }

    fn load_definitions(&self, _: &[PathBuf], _: &mut Diagnostics) -> Vec<Object> {
        Vec::new()
    }

    fn listed_by_kustomization(&self, _: &Path) -> Vec<Object> {
        Vec::new()
    }

    fn shorten(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

/// Returns the file that holds an object. It is known if we read it ourselves, or if kpt names it.
pub fn file_of(object: &Object) -> Option<PathBuf> {
    if let Some(file) = object.file() {
        return Some(file.to_owned());
    }
    let package = object.annotation(annotations::PACKAGE_PATH)?;
    Some(Path::new(package).join(object.annotation(annotations::PATH)?))
}
