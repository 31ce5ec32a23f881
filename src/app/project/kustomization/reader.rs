//! Follows a build through its kustomization files, in the order in which kustomize would.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::fields::{self, Strictness};
use super::plan::{Action, Entry, Input, Layer, Listed, Plan, RemotePart, Resource, Step};
use super::steps::{Inputs, LayerSteps, Place};
use crate::app::io::files::KUSTOMIZATION_FILES;
use crate::app::project::file::File;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Site};
use crate::host::flux::prefix_of;
use crate::k8s::Object;

/// Bases that list each other twice over double the work at each level, here and in kustomize.
const MAX_LAYERS: usize = 100_000;

/// The files that a build can see: those of a disk, or of a Flux source.
pub trait FileTree {
    fn file(&self, path: &str) -> Option<Arc<File>>;

    fn is_folder(&self, path: &str) -> bool;

    /// Returns the path that `entry` leads to from `folder`, or `None` if it leads out of the tree.
    fn resolve(&self, folder: &str, entry: &str) -> Option<String>;

    /// Returns the one path of a folder that symbolic links may give several.
    fn real_path(&self, folder: &str) -> String {
        folder.to_owned()
    }

    /// Returns a message that says that a path is missing, and perhaps a hint.
    fn why_missing(&self, path: &str) -> (String, Option<String>);
}

/// The outermost kustomization of a build, which the caller has read.
pub struct Top<'a> {
    pub folder: &'a str,
    pub file: Option<Input>,
    pub fields: Value,
    /// Returns the place at which one of the fields is written.
    pub site_of: &'a dyn Fn(&FieldPath) -> Option<Site>,
    /// What errors call the build.
    pub title: &'a dyn std::fmt::Display,
}

pub fn read(tree: &dyn FileTree, top: Top<'_>) -> Plan {
    let mut reader = Reader { tree, title: top.title, plan: Plan::default(), open: Vec::new() };
    let place = Place { folder: top.folder, document: &top.fields, site_of: top.site_of, field: FieldPath::root() };
    reader.layer(&place, top.file, None, 0);
    reader.plan
}

/// Returns the kustomization files of a folder. kustomize wants exactly one.
pub fn kustomization_files(tree: &dyn FileTree, folder: &str) -> Vec<Input> {
    let mut files = Vec::new();
    for name in KUSTOMIZATION_FILES {
        let path = format!("{}{name}", prefix_of(folder));
        if let Some(file) = tree.file(&path) {
            files.push(Input { path, file });
        }
    }
    files
}

struct Reader<'a> {
    tree: &'a dyn FileTree,
    title: &'a dyn std::fmt::Display,
    plan: Plan,
    /// The real paths of the folders that are being read, the outermost first.
    open: Vec<String>,
}

impl Reader<'_> {
    /// Reads one kustomization, whose steps reach the resources from `first` on. Returns its number.
    fn layer(&mut self, place: &Place<'_>, file: Option<Input>, outer: Option<usize>, first: usize) -> usize {
        let number = self.plan.layers.len();
        if file.is_some() && kustomization_files(self.tree, place.folder).len() > 1 {
            let message = format!("{} has more than one kustomization file", place.folder);
            self.report(place, message, Some("remove all but one".to_owned()));
        }
        let (folder, fields) = (place.folder.to_owned(), place.value().clone());
        let (entries, inputs) = (Vec::new(), Vec::new());
        self.plan.layers.push(Layer { folder, file, fields, outer, entries, inputs, reach: first..first });
        self.open.push(self.tree.real_path(place.folder));

        let (own_first, steps_before) = (self.plan.resources.len(), self.plan.steps.len());
        self.entries(number, place, "resources", None);
        self.entries(number, place, "bases", None);
        self.report_duplicates(own_first, steps_before);
        LayerSteps { inputs: self, layer: number, first }.generators(place);
        self.entries(number, place, "components", Some(first));
        LayerSteps { inputs: self, layer: number, first }.transformers(place);

        self.open.pop();
        self.plan.layers[number].reach = first..self.plan.resources.len();
        number
    }

    /// For `components`, `reach` is the first resource that they can change.
    fn entries(&mut self, layer: usize, kustomization: &Place<'_>, field: &'static str, reach: Option<usize>) {
        for (index, place) in kustomization.items(field).enumerate() {
            if let Some(listed) = self.entry(layer, &place, reach) {
                self.plan.layers[layer].entries.push(Entry { field, index, listed });
            }
        }
    }

    fn entry(&mut self, layer: usize, place: &Place<'_>, reach: Option<usize>) -> Option<Listed> {
        let entry = place.value().text();
        if let Some(path) = self.tree.resolve(place.folder, entry) {
            match self.tree.file(&path) {
                Some(file) if reach.is_none() => return Some(self.resource_file(Input { path, file })),
                Some(_) => {
                    self.report(place, format!("{path} is a file, not a Component's folder"), None);
                    return None;
                }
                None if self.tree.is_folder(&path) => return self.base(layer, place, &path, reach).map(Listed::Layer),
                None => {}
            }
        }
        if !is_remote(entry) {
            self.report_missing(place, entry);
            return None;
        }
        self.plan.hidden_parts.push(format!("the remote base {entry}"));
        self.plan.remote_parts.push(RemotePart { layer, is_input: false, site: place.site() });
        if let Some(first) = reach {
            let (reach, site) = (first..self.plan.resources.len(), place.site());
            self.plan.steps.push(Step {
                layer,
                reach,
                action: Action::Unknown,
                listing: None,
                inputs: Vec::new(),
                named_kinds: Vec::new(),
                site,
            });
        }
        Some(Listed::Remote)
    }

    fn resource_file(&mut self, input: Input) -> Listed {
        let first = self.plan.resources.len();
        for (index, object) in input.file.manifest().objects.iter().enumerate() {
            if object.value["metadata"]["name"].is_null() || object.value["metadata"]["name"].as_str() == Some("") {
                let error = Diagnostic::error("has no `metadata.name`, so kustomize cannot build it");
                self.plan.diagnostics.push(error.about(object).at(Site::name_of(object)));
            }
            self.plan
                .resources
                .push(Resource { object: object.clone(), written_in: Some((input.file.clone(), index)) });
        }
        self.plan.diagnostics.append(input.file.errors().clone());
        Listed::File(input, first..self.plan.resources.len())
    }

    fn base(&mut self, outer: usize, listed_at: &Place<'_>, folder: &str, reach: Option<usize>) -> Option<usize> {
        let Some(input) = kustomization_files(self.tree, folder).into_iter().next() else {
            let hint = "only the folder that Flux starts from may lack one; list its files instead".to_owned();
            self.report(listed_at, format!("{folder} has no kustomization file"), Some(hint));
            return None;
        };
        // kustomize also refuses a base that holds a kustomization which leads to it.
        let real_path = self.tree.real_path(folder);
        if self.open.iter().any(|open| *open == real_path || open.starts_with(&prefix_of(&real_path))) {
            let chain = [&self.open.join(" -> "), folder].join(" -> ");
            self.report(listed_at, format!("the kustomizations form a cycle: {chain}"), None);
            return None;
        }
        if self.plan.layers.len() >= MAX_LAYERS {
            if !self.plan.diagnostics.has_errors() {
                let message = format!("the build uses kustomizations more than {MAX_LAYERS} times");
                self.report(listed_at, message, Some("split it".to_owned()));
            }
            self.plan.hidden_parts.push(format!("the kustomization in {folder}"));
            return None;
        }
        let (kustomization, findings) = match fields::read(&input.file, Strictness::Kustomize) {
            Ok(read) => read,
            Err(error) => {
                self.plan.diagnostics.push(error);
                self.plan.hidden_parts.push(format!("the kustomization in {folder}"));
                return None;
            }
        };
        let has_errors = !findings.is_empty();
        self.plan.diagnostics.extend(findings);
        if (kustomization.kind() == "Component") != reach.is_some() {
            let (message, hint) = match reach {
                Some(_) => (format!("{folder} is not a Component"), "list it under `resources`"),
                None => (format!("{folder} is a Component"), "list it under `components`"),
            };
            self.report(listed_at, message, Some(hint.to_owned()));
        }
        let is_header = |key: &str| matches!(key, "apiVersion" | "kind");
        if !has_errors && kustomization.value.entries().iter().all(|(key, _)| is_header(key)) {
            let hint = "to list nothing, write `resources: []`".to_owned();
            self.report(listed_at, format!("{} is empty", input.file.name()), Some(hint));
        }

        let site_of = |field: &FieldPath| Some(Site::field(&kustomization, field.clone()));
        let place = Place { folder, document: &kustomization.value, site_of: &site_of, field: FieldPath::root() };
        Some(self.layer(&place, Some(input), Some(outer), reach.unwrap_or(self.plan.resources.len())))
    }

    /// Reports two resources from `first` on that are sure to have one identity when they meet.
    fn report_duplicates(&mut self, first: usize, steps_before: usize) {
        let is_known = |step: &Step| matches!(step.action, Action::Namespace(_) | Action::Decoration | Action::Images);
        let steps = &self.plan.steps[steps_before..];
        if !steps.iter().all(is_known) {
            return;
        }
        let mut seen = HashMap::new();
        let mut errors = Vec::new();
        for (position, Resource { object, .. }) in self.plan.resources.iter().enumerate().skip(first) {
            let namespace = if steps.is_empty() { None } else { self.plan.route(position, &object.value).namespace };
            let namespace = namespace.unwrap_or_else(|| object.namespace().into());
            let id = (object.api_version(), object.kind(), namespace, object.name());
            let Some(other) = seen.insert(id, object).filter(|_| !object.name().is_empty()) else { continue };
            let message = format!("{}: kustomize would find {} twice", self.title, object.identity());
            let error = Diagnostic::error(message).at(Site::name_of(object));
            errors.push(if is_same_text(object, other) {
                error.hint("its file is listed twice, or through two bases")
            } else {
                error.also("the other one", Site::name_of(other))
            });
        }
        self.plan.diagnostics.extend(errors);
    }

    fn report(&mut self, place: &Place<'_>, message: String, hint: Option<String>) {
        let mut error = Diagnostic::error(format!("{}: {message}", self.title)).maybe_hint(hint);
        error.site = place.site();
        self.plan.diagnostics.push(error);
    }

    fn report_missing(&mut self, place: &Place<'_>, entry: &str) {
        let (message, hint) = match self.tree.resolve(place.folder, entry) {
            Some(path) => self.tree.why_missing(&path),
            None => (format!("`{entry}` leaves the repository"), None),
        };
        self.report(place, message, hint);
    }
}

impl Inputs for Reader<'_> {
    fn plan(&mut self) -> &mut Plan {
        &mut self.plan
    }

    fn input(&mut self, layer: usize, place: &Place<'_>, entry: &str) -> Option<Input> {
        let found = self.tree.resolve(place.folder, entry).and_then(|path| Some((self.tree.file(&path)?, path)));
        let Some((file, path)) = found else {
            if is_remote(entry) {
                self.plan.hidden_parts.push(format!("the remote file {entry}"));
                self.plan.remote_parts.push(RemotePart { layer, is_input: true, site: place.site() });
            } else {
                self.report_missing(place, entry);
            }
            return None;
        };
        self.plan.layers[layer].inputs.push(Input { path: path.clone(), file: file.clone() });
        Some(Input { path, file })
    }

    fn folder_of_configs(&mut self, layer: usize, place: &Place<'_>) -> Option<Plan> {
        let folder = self.tree.resolve(place.folder, place.value().text()).filter(|path| self.tree.is_folder(path))?;
        let mut inner = Reader { tree: self.tree, title: self.title, plan: Plan::default(), open: self.open.clone() };
        inner.base(0, place, &folder, None);
        self.plan.layers[layer].inputs.extend(inner.plan.files().cloned());
        self.plan.diagnostics.append(std::mem::take(&mut inner.plan.diagnostics));
        Some(inner.plan)
    }
}

fn is_same_text(first: &Object, second: &Object) -> bool {
    first.written.as_ref().map(Arc::as_ptr) == second.written.as_ref().map(Arc::as_ptr)
}

/// Whether kustomize takes an entry that is no local path for the address of a file or a Git repository.
fn is_remote(entry: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^(git::)?((ssh|https?|file)://|[a-z][a-z0-9-]*@|github\.com[/:])")
            .expect("the pattern is valid")
    });
    ADDRESS.is_match(entry)
}
