//! Reads a kustomization before kustomize does, to learn which functions it names and which files
//! it uses. What cannot be read is left for kustomize to report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::api::config::is_stock_image;
use crate::app::io::files;
use crate::app::project::machine::DEFINITIONS_VARIABLE;
use crate::data::value::Value;
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::k8s::{Object, annotations};
use crate::lang::manifest;

#[derive(Default)]
pub struct Scan {
    /// The outermost kustomization file.
    pub top: Value,
    /// The objects of its resource and function files, before any patch.
    pub sources: Vec<Object>,
    /// The folder of each kustomization.
    pub folders: BTreeSet<PathBuf>,
    pub names_stock: bool,
    pub names_builtin_plugin: bool,
    pub names_stock_exec: bool,
    /// Each function that is not ours.
    pub others: Vec<String>,
    /// Each part whose functions cannot be known beforehand.
    pub hidden: Vec<String>,
}

pub fn read_kustomization(directory: &Path) -> Option<Value> {
    let source = files::read(&files::kustomization_file(directory)?).ok();
    Some(source.and_then(|source| yaml::read_value(&source.text).ok()).unwrap_or_default())
}

/// A Component cannot be built alone, so it counts as a plain folder.
pub fn is_buildable(directory: &Path) -> bool {
    read_kustomization(directory).is_some_and(|kustomization| kustomization["kind"].text() != "Component")
}

/// kustomize matches field names without regard to case.
fn field<'a>(map: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    map.entries().iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl Scan {
    pub fn of(directory: &Path) -> Scan {
        let mut scan = Scan { top: read_kustomization(directory).unwrap_or_default(), ..Scan::default() };
        scan.folder(directory, false, &mut BTreeSet::new());
        scan
    }

    pub fn names_only_stock_function(&self) -> bool {
        self.others.is_empty() && self.hidden.is_empty() && !self.names_builtin_plugin
    }

    pub fn adds_build_metadata(&self) -> bool {
        field(&self.top, "buildMetadata").any(|options| !options.items().is_empty())
    }

    /// With `as_plugins`, the kustomization's output is a list of function configs.
    fn folder(&mut self, directory: &Path, as_plugins: bool, seen: &mut BTreeSet<(PathBuf, bool)>) {
        let canonical = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        let Some(kustomization) =
            read_kustomization(directory).filter(|_| seen.insert((canonical.clone(), as_plugins)))
        else {
            return;
        };
        self.folders.insert(canonical);
        let only_lists =
            kustomization.entries().iter().all(|(key, _)| matches!(key.as_str(), "apiVersion" | "kind" | "resources"));
        if kustomization.is_null() || as_plugins && !only_lists {
            self.hidden.push(format!("the kustomization in {}", directory.display()));
        }
        for (names, as_plugins) in
            [(["resources", "bases", "components"], as_plugins), (["generators", "transformers", "validators"], true)]
        {
            for entry in
                names.iter().flat_map(|name| field(&kustomization, name)).flat_map(Value::items).map(Value::text)
            {
                self.entry(entry, directory, as_plugins, seen);
            }
        }
    }

    fn entry(&mut self, entry: &str, directory: &Path, as_plugins: bool, seen: &mut BTreeSet<(PathBuf, bool)>) {
        let (path, mut faults) = (files::tidy(&directory.join(entry)), Diagnostics::default());
        let inline = if as_plugins {
            manifest::load(
                &SourceText::new(format!("an inline config in {}", directory.display()), entry),
                &mut Diagnostics::default(),
            )
        } else {
            Vec::new()
        };
        let objects = if !inline.is_empty() {
            inline
        } else if directory.join(entry).is_dir() {
            return self.folder(
                &if path.canonicalize().ok() == directory.join(entry).canonicalize().ok() {
                    path
                } else {
                    directory.join(entry)
                },
                as_plugins,
                seen,
            );
        } else if directory.join(entry).is_file() {
            files::load(&directory.join(entry), &mut faults)
        } else {
            self.hidden.extend(
                (entry.contains([':', '?']) || entry.contains("//") || entry.starts_with("github.com"))
                    .then(|| format!("the remote base {entry}")),
            );
            return;
        };
        if as_plugins {
            self.hidden.extend(faults.has_errors().then(|| format!("the config {}", path.display())));
            objects.iter().for_each(|config| self.function(config));
        }
        self.sources.extend(objects);
    }

    fn function(&mut self, config: &Object) {
        let written =
            [annotations::FUNCTION, "config.k8s.io/function"].into_iter().filter_map(|key| config.annotation(key));
        let specs: Vec<Value> = written
            .map(|text| yaml::read_value(text).unwrap_or_default())
            .chain(config.value["metadata"].get("configFn").cloned())
            .collect();
        let place = config.written.as_ref().map_or("", |written| &written.source.name);
        if config.api_version() == "builtin" {
            self.names_builtin_plugin = true;
        } else if specs.is_empty() {
            self.others.push(format!("the plugin {} in {place}", config.identity()));
        }
        for spec in specs {
            let (image, exec) = (spec["container"]["image"].text(), &spec["exec"]);
            if !image.is_empty() && is_stock_image(image) {
                self.names_stock = true;
            } else if image.is_empty() && is_stock_exec(exec) {
                (self.names_stock, self.names_stock_exec) = (true, true);
            } else {
                self.others.push(format!("`{image}{}` in {place}", exec["path"].text()));
            }
        }
    }
}

/// Arguments or other variables could make even this program do something else.
fn is_stock_exec(exec: &Value) -> bool {
    let path = exec["path"].text();
    let is_this_program =
        || Path::new(path).is_absolute() && Path::new(path).canonicalize().ok() == std::env::current_exe().ok();
    (path == "krm-expand" || is_this_program())
        && exec["args"].items().is_empty()
        && exec["envs"].items().iter().all(|entry| entry.text().starts_with(&format!("{DEFINITIONS_VARIABLE}=")))
}
