//! Reads a kustomization before kustomize does, to learn which functions it names and which files it uses.
//! What cannot be read is left for kustomize to report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::functions::Functions;
use super::load_restrictor::{self, OutsideFile};
use super::renames::Renames;
use crate::app::io::files;
use crate::data::value::Value;
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::diagnostic::secrets::Secrets;
use crate::k8s::Object;
use crate::lang::manifest;

const OBJECT_LISTS: [&str; 3] = ["resources", "bases", "components"];
const PLUGIN_LISTS: [&str; 3] = ["generators", "transformers", "validators"];

/// The fields that only gather or edit objects. Their work is done by the end of their own kustomization.
const EDITING_FIELDS: [&str; 16] = [
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "components",
    "namespace",
    "labels",
    "commonLabels",
    "commonAnnotations",
    "images",
    "replicas",
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replacements",
];

#[derive(Default)]
pub struct Scan {
    /// The outermost kustomization file.
    pub top: Value,
    /// The objects of its resource and function files, before any patch.
    pub sources: Vec<Object>,
    /// The namespaces and names that those objects get.
    pub renames: Renames,
    /// The content of every kustomization file.
    kustomizations: Vec<Value>,
    /// The real path of the folder of each kustomization.
    pub folders: BTreeSet<PathBuf>,
    pub functions: Functions,
    /// Is true if a kustomization has a field that kustomize may come back to at the very end of the build, as it
    /// does to mend references to generated or prefixed names.
    pub has_late_steps: bool,
    /// The files that kustomize's load restrictor refuses.
    pub outside_files: Vec<OutsideFile>,
}

impl Scan {
    pub fn of(directory: &Path) -> Scan {
        let scan = Scan { top: read_kustomization(directory).unwrap_or_default(), ..Scan::default() };
        let mut scanner = Scanner { scan, seen: BTreeSet::new() };
        scanner.read_folder(directory, Content::Objects);
        scanner.scan
    }

    /// Masks the data of the build's Secrets in a message from kustomize, which may quote a whole object.
    pub fn conceal(&self, message: &str) -> String {
        let secrets = Secrets::default();
        if !message.is_empty() {
            for value in self.sources.iter().map(|source| &source.value).chain(&self.kustomizations) {
                secrets.add_data_of(value);
            }
        }
        secrets.hide(message)
    }

    pub fn adds_build_metadata(&self) -> bool {
        !field(&self.top, "buildMetadata").items().is_empty()
    }
}

/// Returns `None` if the folder has no kustomization file, and null if that file cannot be read.
pub fn read_kustomization(directory: &Path) -> Option<Value> {
    let file = files::kustomization_file(directory)?;
    let Ok(source) = files::read(&file) else { return Some(Value::Null) };
    Some(yaml::read_value(&source.text).unwrap_or_default())
}

/// A Component cannot be built alone, so it counts as a plain folder.
pub fn is_buildable(directory: &Path) -> bool {
    read_kustomization(directory).is_some_and(|kustomization| kustomization["kind"].text() != "Component")
}

/// Returns a field of a kustomization, or null. kustomize matches field names without regard to case.
pub(super) fn field<'a>(kustomization: &'a Value, name: &str) -> &'a Value {
    let entry = kustomization.entries().iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    entry.map_or(&Value::Null, |(_, value)| value)
}

/// Returns the items of the lists with these names. Two keys that differ only in case both count, so that a second
/// spelling cannot hide a function.
pub(super) fn items_of<'a>(kustomization: &'a Value, names: &[&str]) -> Vec<&'a Value> {
    let mut items = Vec::new();
    for name in names {
        for (key, list) in kustomization.entries() {
            if key.eq_ignore_ascii_case(name) {
                items.extend(list.items());
            }
        }
    }
    items
}

fn has_only(kustomization: &Value, names: &[&str]) -> bool {
    kustomization.entries().iter().all(|(key, _)| names.contains(&key.as_str()))
}

/// What kustomize takes the objects of a file or a folder for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Objects,
    PluginConfigs,
}

struct Scanner {
    scan: Scan,
    /// The real path of each folder that has been read, and what it was read as.
    seen: BTreeSet<(PathBuf, Content)>,
}

impl Scanner {
    fn read_folder(&mut self, directory: &Path, content: Content) {
        let Some(kustomization) = read_kustomization(directory) else { return };
        let real_path = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        if !self.seen.insert((real_path.clone(), content)) {
            return;
        }
        self.scan.renames.add_folder(&real_path, &kustomization);
        self.scan.kustomizations.push(kustomization.clone());
        self.scan.folders.insert(real_path);
        if !has_only(&kustomization, &EDITING_FIELDS) {
            self.scan.has_late_steps = true;
        }
        let edits_configs =
            content == Content::PluginConfigs && !has_only(&kustomization, &["apiVersion", "kind", "resources"]);
        if kustomization.is_null() || edits_configs {
            self.scan.functions.hidden.push(format!("the kustomization in {}", directory.display()));
        }
        self.scan.outside_files.extend(load_restrictor::outside_files(directory, &kustomization));

        for entry in items_of(&kustomization, &OBJECT_LISTS) {
            self.read_entry(directory, entry.text(), content);
        }
        for entry in items_of(&kustomization, &PLUGIN_LISTS) {
            self.read_entry(directory, entry.text(), Content::PluginConfigs);
        }
    }

    /// An entry of a list is a file, a folder, a remote base, or the very text of a plugin's config.
    fn read_entry(&mut self, directory: &Path, entry: &str, content: Content) {
        if content == Content::PluginConfigs {
            let text = SourceText::new(format!("an inline config in {}", directory.display()), entry);
            let configs = manifest::load(&text, &mut Diagnostics::default());
            if !configs.is_empty() {
                self.add_plugin_configs(directory, configs);
                return;
            }
        }
        let path = directory.join(entry);
        if path.is_dir() {
            self.scan.renames.add_inclusion(directory, &path);
            self.read_folder(&shortest_form(path), content);
        } else if path.is_file() {
            self.read_file(directory, &path, content);
        } else if may_be_remote(entry) {
            self.scan.functions.hidden.push(format!("the remote base {entry}"));
            self.scan.has_late_steps = true;
        }
    }

    fn read_file(&mut self, directory: &Path, file: &Path, content: Content) {
        let mut diagnostics = Diagnostics::default();
        let objects = files::load(file, &mut diagnostics);
        if content == Content::Objects {
            self.scan.renames.add_objects(directory, &objects);
            self.scan.sources.extend(objects);
            return;
        }
        if diagnostics.has_errors() {
            self.scan.functions.hidden.push(format!("the config {}", files::tidy(file).display()));
        }
        self.add_plugin_configs(directory, objects);
    }

    fn add_plugin_configs(&mut self, directory: &Path, configs: Vec<Object>) {
        for config in configs {
            self.scan.functions.add(&config);
            if config.api_version() == "builtin" {
                self.scan.outside_files.extend(load_restrictor::outside_files_of_plugin(directory, &config.value));
            }
            self.scan.sources.push(config);
        }
    }
}

/// Removes each `..` with the part before it, unless a symbolic link would make that another folder.
fn shortest_form(folder: PathBuf) -> PathBuf {
    let tidied = files::tidy(&folder);
    if tidied.canonicalize().ok() == folder.canonicalize().ok() { tidied } else { folder }
}

fn may_be_remote(entry: &str) -> bool {
    entry.contains([':', '?']) || entry.contains("//") || entry.starts_with("github.com")
}
