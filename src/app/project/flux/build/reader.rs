//! Follows a Flux path through its kustomization files, in the order in which kustomize would.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Build, Effect, Resource, Use, fields};
use crate::app::io::files::KUSTOMIZATION_FILES;
use crate::app::io::tree::Mode;
use crate::app::project::flux::repository::{File, Files, Repository, below};
use crate::app::project::flux::sources::View;
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::host::flux::{FluxKustomization, join, prefix_of};
use crate::k8s::Object;

/// Reads the build of a Flux Kustomization. `replacements` stand in for the files of `view` at the same paths.
pub fn read(kustomization: &FluxKustomization, repository: &Repository, view: &View, replacements: &Files) -> Build {
    let build = Build {
        kustomization: kustomization.clone(),
        folder: String::new(),
        top: Value::Null,
        top_file: None,
        inputs: Files::new(),
        resources: Vec::new(),
        generated: Vec::new(),
        selections: Vec::new(),
        effect: Effect::Gathers,
        bases: BTreeSet::new(),
        has_remote_base: false,
        functions: Vec::new(),
        decryptable: Vec::new(),
        replaced_folders: Vec::new(),
        replacements: replacements.clone(),
        replaced_inputs: Files::new(),
        diagnostics: Diagnostics::default(),
    };
    let mut reader = Reader { repository, view, build, open: Vec::new(), through: None };
    reader.flux_path(kustomization);
    reader.build
}

pub(super) struct Reader<'a> {
    repository: &'a Repository,
    view: &'a View,
    pub build: Build,
    /// The folders that are being read, the outermost first.
    open: Vec<String>,
    /// See [`Use::through`].
    through: Option<String>,
}

/// A place where a kustomization says something: a field of its file, or of the Flux Kustomization's `spec`.
#[derive(Clone)]
pub(super) struct Place<'p> {
    /// The folder that paths start from.
    pub folder: &'p str,
    pub document: Document<'p>,
    pub field: FieldPath,
}

#[derive(Clone, Copy)]
pub(super) enum Document<'p> {
    File(&'p Object),
    FluxSpec(&'p FluxKustomization),
}

impl<'p> Place<'p> {
    pub fn top_of(folder: &'p str, document: Document<'p>) -> Place<'p> {
        Place { folder, document, field: FieldPath::root() }
    }

    pub fn key(&self, key: &str) -> Place<'p> {
        Place { field: self.field.key(key), ..*self }
    }

    pub fn value(&self) -> &'p Value {
        let top = match self.document {
            Document::File(object) => &object.value,
            Document::FluxSpec(kustomization) => kustomization.spec(),
        };
        top.at(&self.field).unwrap_or(&Value::Null)
    }

    /// Returns the place of each item of the list at `key`.
    pub fn items(&self, key: &str) -> impl Iterator<Item = Place<'p>> + use<'p> {
        let count = self.value()[key].items().len();
        let (place, key) = (self.clone(), crate::data::value::Str::from(key));
        (0..count).map(move |index| Place { field: place.field.key(&key).index(index), ..place })
    }

    pub fn site(&self) -> Option<Site> {
        match self.document {
            Document::File(object) if object.written.is_none() => None,
            Document::File(object) => Some(Site::field(object, self.field.clone())),
            Document::FluxSpec(kustomization) => kustomization.site(&self.field),
        }
    }
}

impl Reader<'_> {
    pub fn error(&mut self, place: &Place<'_>, message: String, hint: Option<String>) {
        let mut error = Diagnostic::error(format!("{}: {message}", self.build.kustomization)).maybe_hint(hint);
        error.site = place.site();
        self.build.diagnostics.push(error);
    }

    pub fn note_use<T>(&self, used: T) -> Use<T> {
        Use { used, through: self.through.clone() }
    }

    pub fn file(&self, path: &str) -> Option<Arc<File>> {
        self.build.replacements.get(path).or_else(|| self.view.files.get(path)).cloned()
    }

    pub fn is_folder(&self, path: &str) -> bool {
        below(&self.view.files, path).next().is_some()
    }

    fn kustomization_file(&self, folder: &str) -> Option<(String, Arc<File>)> {
        let prefix = prefix_of(folder);
        KUSTOMIZATION_FILES.iter().find_map(|name| {
            let path = format!("{prefix}{name}");
            self.file(&path).map(|file| (path, file))
        })
    }

    /// Resolves a path that is written at `place`, or reports that it leaves the repository.
    pub fn resolve(&mut self, place: &Place<'_>, entry: &str) -> Option<String> {
        let path = join(place.folder, entry);
        if path.is_none() {
            self.error(place, format!("`{entry}` leaves the repository"), None);
        }
        path
    }

    pub fn report_missing(&mut self, place: &Place<'_>, path: &str) {
        if !self.view.has_repository_paths {
            let message = format!("{path} is not in {}", self.build.kustomization.source());
            return self.error(place, message, Some("look at the `copy` rules of its ArtifactGenerator".to_owned()));
        }
        let name = self.repository.name_of(path);
        match self.repository.why_unseen(path) {
            Some(reason) => self.error(place, format!("Flux will not find {name}"), Some(reason)),
            None => {
                let is_flux_path =
                    matches!(place.document, Document::FluxSpec(_)) && place.field == FieldPath::of(&["path"]);
                let hint = "a path starts at the top of the repository; run commands there, or name it with `--root`";
                self.error(
                    place,
                    format!("{name} does not exist, or holds no file"),
                    is_flux_path.then(|| hint.into()),
                );
            }
        }
    }

    fn flux_path(&mut self, flux: &FluxKustomization) {
        let path_field = Place::top_of("", Document::FluxSpec(flux)).key("path");
        let Some(folder) = flux.folder() else {
            return self.error(&path_field, format!("`{}` leaves the repository", path_field.value().text()), None);
        };
        if !self.is_folder(&folder) {
            if self.file(&folder).is_some() {
                return self.error(&path_field, format!("{folder} is a file, but a path must be a folder"), None);
            }
            return self.report_missing(&path_field, &folder);
        }
        self.build.folder = folder.clone();

        let kustomization = match self.kustomization_file(&folder).map(|(_, file)| fields::read(&file)) {
            None => Object::made(literal!({"resources": self.scan_plain_folder(&folder)})),
            Some(Err(error)) => return self.build.diagnostics.push(error),
            Some(Ok((kustomization, unknown_fields))) => {
                // Flux drops the fields that it does not know from the outermost file.
                self.build.diagnostics.extend(unknown_fields.into_iter().map(Diagnostic::into_warning));
                self.through = Some(folder.clone());
                self.build.top_file = self.kustomization_file(&folder).map(|(_, file)| file);
                kustomization
            }
        };
        let spec = Place::top_of(&folder, Document::FluxSpec(flux));
        let may_skip = flux.spec()["ignoreMissingComponents"].as_bool() == Some(true);
        let is_missing =
            |component: &Place<'_>| !join(&folder, component.value().text()).is_some_and(|path| self.is_folder(&path));
        let components: Vec<Place<'_>> =
            spec.items("components").filter(|component| !(may_skip && is_missing(component))).collect();

        let mut top = kustomization.value.clone();
        flux.merge_into(&mut top, &components.iter().map(|place| place.value().clone()).collect::<Vec<_>>());
        self.build.effect = fields::effect_of(&top);

        self.open.push(folder.clone());
        let file = Place::top_of(&folder, Document::File(&kustomization));
        self.gather(&file, 0);
        let through = self.through.take();
        for component in &components {
            // No folder stands for these, so the reader must not take one of them for the outermost.
            self.open.push(folder.clone());
            self.listed_path(component, Some(0));
            self.open.pop();
        }
        self.patches(&spec, 0);
        self.through = through;
        self.transform(&file, &top, 0);
        if kustomization.value["resources"].items().is_empty() && flux.spec()["buildMetadata"].items().is_empty() {
            // Flux adds this to keep kustomize from calling the file empty, and the objects show it.
            top.make_map().insert("buildMetadata", literal!(["originAnnotations"]));
            if !self.build.resources.is_empty() {
                self.build.effect = self.build.effect.max(Effect::ChangesSelected);
            }
        }
        self.build.top = top;
    }

    /// Lists a folder that has no kustomization file by Flux's rules: every YAML file, and every folder that has one.
    fn scan_plain_folder(&mut self, folder: &str) -> Vec<String> {
        let prefix = prefix_of(folder);
        let mut listed: Vec<&str> = Vec::new();
        for (path, _) in below(&self.view.files, folder) {
            let inner = &path[prefix.len()..];
            let mut folders = inner.match_indices('/').map(|(end, _)| &inner[..end]);
            let entry = match folders.find(|sub| self.kustomization_file(&format!("{prefix}{sub}")).is_some()) {
                Some(sub) => sub,
                None if inner.ends_with(".yaml") || inner.ends_with(".yml") => inner,
                None => continue,
            };
            if listed.last() != Some(&entry) {
                listed.push(entry);
            }
        }
        if self.view.has_repository_paths {
            for (_, link) in below(&self.repository.files, folder).filter(|(_, file)| file.entry.mode == Mode::Link) {
                if link.path.ends_with(".yaml") || link.path.ends_with(".yml") {
                    let warning = format!("{} is a symbolic link, which Flux leaves out of its artifacts", link.name());
                    self.build.diagnostics.push(Diagnostic::warning(warning));
                }
            }
        }
        listed.into_iter().map(|entry| format!("./{entry}")).collect()
    }

    /// Reads the resources, generators and components of a kustomization. Its objects start at `first`.
    fn gather(&mut self, kustomization: &Place<'_>, first: usize) {
        let selections_before = self.build.selections.len();
        let own_first = self.build.resources.len();
        for resource in kustomization.items("resources").chain(kustomization.items("bases")) {
            self.listed_path(&resource, None);
        }
        // A patch in a base may have renamed or deleted one of the two.
        if self.build.selections.len() == selections_before && self.build.effect != Effect::ChangesAnything {
            self.report_duplicates(own_first);
        }
        self.generators(kustomization);
        for component in kustomization.items("components") {
            self.listed_path(&component, Some(first));
        }
    }

    /// Reads an entry of `resources`. For an entry of `components`, `reach` is the first object that it can change.
    fn listed_path(&mut self, place: &Place<'_>, reach: Option<usize>) {
        let entry = place.value().text();
        let exists = join(place.folder, entry).is_some_and(|path| self.file(&path).is_some() || self.is_folder(&path));
        if !exists && is_remote(entry) {
            self.build.has_remote_base = true;
            self.build.effect = self.build.effect.max(Effect::ChangesSelected);
            return;
        }
        let Some(path) = self.resolve(place, entry) else { return };
        match self.file(&path) {
            _ if !exists => self.report_missing(place, &path),
            Some(_) if reach.is_some() => {
                self.error(place, format!("{path} is a file, not a Component's folder"), None)
            }
            Some(file) => self.resource_file(path, file),
            None => self.base(place, path, reach),
        }
    }

    fn resource_file(&mut self, path: String, file: Arc<File>) {
        for index in 0..file.manifest().objects.len() {
            self.build.resources.push(Resource {
                file: file.clone(),
                index,
                namespaces: Vec::new(),
                affixes: Vec::new(),
            });
        }
        self.build.diagnostics.append(file.errors().clone());
        self.build.inputs.insert(path, file);
    }

    pub fn base(&mut self, listed_at: &Place<'_>, folder: String, reach: Option<usize>) {
        let Some((path, file)) = self.kustomization_file(&folder) else {
            let hint = "only the folder that Flux starts from may lack one; list its files instead".to_owned();
            return self.error(listed_at, format!("{folder} has no kustomization file"), Some(hint));
        };
        // kustomize also refuses a base that holds a kustomization which leads to it.
        if self.open.iter().any(|open| *open == folder || open.starts_with(&prefix_of(&folder))) {
            let chain = [&self.open.join(" -> "), folder.as_str()].join(" -> ");
            return self.error(listed_at, format!("the kustomizations form a cycle: {chain}"), None);
        }
        let (kustomization, unknown_fields) = match fields::read(&file) {
            Ok(read) => read,
            Err(error) => return self.build.diagnostics.push(error),
        };
        self.build.diagnostics.extend(unknown_fields);
        if (kustomization.kind() == "Component") != reach.is_some() {
            let (message, hint) = match reach {
                Some(_) => (format!("{folder} is not a Component"), "list it under `resources`"),
                None => (format!("{folder} is a Component"), "list it under `components`"),
            };
            return self.error(listed_at, message, Some(hint.to_owned()));
        }
        if kustomization.value.entries().iter().all(|(key, _)| matches!(key.as_str(), "apiVersion" | "kind")) {
            let hint = "to list nothing, write `resources: []`".to_owned();
            return self.error(listed_at, format!("{} is empty", file.name()), Some(hint));
        }

        let is_outermost = self.through.is_none() && self.open.len() == 1;
        if is_outermost {
            self.through = Some(folder.clone());
        }
        self.build.inputs.insert(path, file);
        self.build.bases.insert(folder.clone());
        self.build.effect = self.build.effect.max(fields::effect_of(&kustomization.value));
        self.open.push(folder.clone());
        let first = reach.unwrap_or(self.build.resources.len());
        let place = Place::top_of(&folder, Document::File(&kustomization));
        self.gather(&place, first);
        self.transform(&place, &kustomization.value, first);
        self.open.pop();
        if is_outermost {
            self.through = None;
        }
    }

    /// `settings` has the namespace, prefix and suffix, which for the outermost file Flux may have replaced.
    fn transform(&mut self, kustomization: &Place<'_>, settings: &Value, first: usize) {
        self.patches(kustomization, first);
        self.set_namespace(settings["namespace"].text(), false, first);
        self.add_affixes(settings["namePrefix"].text(), settings["nameSuffix"].text(), first);
        self.plugins(kustomization, first);
    }

    pub fn set_namespace(&mut self, namespace: &str, only_if_unset: bool, first: usize) {
        if namespace.is_empty() {
            return;
        }
        for resource in &mut self.build.resources[first..] {
            if !only_if_unset || resource.namespaces.is_empty() && resource.object().namespace().is_empty() {
                resource.namespaces.push(namespace.to_owned());
            }
        }
    }

    pub fn add_affixes(&mut self, prefix: &str, suffix: &str, first: usize) {
        if prefix.is_empty() && suffix.is_empty() {
            return;
        }
        for resource in &mut self.build.resources[first..] {
            let (inner_prefix, inner_suffix) = resource.affixes.last().cloned().unwrap_or_default();
            resource.affixes.push((format!("{prefix}{inner_prefix}"), format!("{inner_suffix}{suffix}")));
        }
    }

    fn report_duplicates(&mut self, first: usize) {
        let mut seen = HashMap::new();
        for resource in &self.build.resources[first..] {
            let object = resource.object();
            let namespace = resource.namespace().unwrap_or(object.namespace());
            let id = (object.api_version(), object.kind(), namespace, object.name(), resource.affixes.last());
            if let Some(other) = seen.insert(id, object) {
                let message = format!("{}: kustomize would find {} twice", self.build.kustomization, object.identity());
                let error = Diagnostic::error(message).at(Site::name_of(object));
                let error = if std::ptr::eq(object, other) {
                    error.hint("its file is listed twice, or through two bases")
                } else {
                    error.also("the other one", Site::name_of(other))
                };
                self.build.diagnostics.push(error);
            }
        }
    }
}

fn is_remote(entry: &str) -> bool {
    entry.contains("://") || entry.starts_with("git@") || entry.starts_with("github.com")
}
