//! Reads the parts of a kustomization that make or change objects: generators, patches, replacements and plugins.

use std::sync::Arc;

use super::reader::{Document, Place, Reader};
use super::{Effect, Selection};
use crate::app::project::flux::repository::File;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::{Diagnostics, Site};
use crate::host::flux::{Target, join};
use crate::k8s::Object;
use crate::lang::manifest;

impl Reader<'_> {
    /// Adds the file that `entry` names to the build's inputs.
    fn input(&mut self, place: &Place<'_>, entry: &str) -> Option<Arc<File>> {
        if entry.contains("://") {
            return None;
        }
        let path = self.resolve(place, entry)?;
        let Some(file) = self.file(&path) else {
            self.report_missing(place, &path);
            return None;
        };
        self.build.inputs.insert(path, file.clone());
        Some(file)
    }

    fn decryptable_input(&mut self, place: &Place<'_>, entry: &str) -> Option<Arc<File>> {
        let file = self.input(place, entry)?;
        self.build.decryptable.push(self.note_use(file.clone()));
        Some(file)
    }

    pub(super) fn generators(&mut self, kustomization: &Place<'_>) {
        for (field, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
            for generator in kustomization.items(field) {
                self.generator(&generator, kind, generator.value()["name"].text());
            }
        }
    }

    fn generator(&mut self, generator: &Place<'_>, kind: &str, name: &str) {
        for file in generator.items("files") {
            let entry = file.value().text();
            self.decryptable_input(&file, entry.split_once('=').map_or(entry, |(_, path)| path));
        }
        for file in generator.items("envs").chain([generator.key("env")]) {
            if let Some(entry) = file.value().as_str() {
                self.decryptable_input(&file, entry);
            }
        }
        if !matches!(generator.value()["behavior"].text(), "merge" | "replace") {
            self.build.generated.push(literal!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
        }
    }

    /// Reads the patches and replacements of a kustomization, which reach its objects from `first` on.
    pub(super) fn patches(&mut self, kustomization: &Place<'_>, first: usize) {
        for patch in kustomization.items("patches").chain(kustomization.items("patchesJson6902")) {
            self.patch(&patch, first);
        }
        for patch in kustomization.items("patchesStrategicMerge") {
            self.merge_patch(&patch, first);
        }
        for replacement in kustomization.items("replacements") {
            self.replacement(&replacement, first);
        }
    }

    fn patch(&mut self, patch: &Place<'_>, first: usize) {
        let file = patch.value()["path"].as_str().and_then(|path| self.decryptable_input(&patch.key("path"), path));
        if let Some(target) = patch.value().get("target").filter(|target| !target.is_null()) {
            return self.select("patch", Target::read(target), &patch.key("target"), first);
        }
        let documents = match file {
            Some(file) => self.documents_of(&file),
            None => documents_in(patch.value()["patch"].text()),
        };
        self.select_named(&documents, patch, first);
    }

    /// An entry of `patchesStrategicMerge` is either a patch or the path of one.
    fn merge_patch(&mut self, patch: &Place<'_>, first: usize) {
        let entry = patch.value().text();
        let mut documents = documents_in(entry);
        if documents.iter().all(|document| document.as_map().is_none())
            && let Some(file) = self.decryptable_input(patch, entry)
        {
            documents = self.documents_of(&file);
        }
        self.select_named(&documents, patch, first);
    }

    fn select_named(&mut self, patches: &[Value], place: &Place<'_>, first: usize) {
        for patch in patches.iter().filter(|patch| patch.get("kind").is_some()) {
            self.select("patch", Target::named_by(patch), place, first);
        }
    }

    fn replacement(&mut self, place: &Place<'_>, first: usize) {
        let mut replacements = vec![place.value().clone()];
        if let Some(file) = place.value()["path"].as_str().and_then(|path| self.input(&place.key("path"), path)) {
            for document in self.documents_of(&file) {
                replacements.extend_from_slice(document.items());
                replacements.push(document);
            }
        }
        for replacement in &replacements {
            let targets = replacement["targets"].items().iter().filter_map(|target| target.get("select"));
            for selector in targets.chain(replacement.get("source")) {
                self.select("replacement", Target::read(selector), place, first);
            }
        }
    }

    fn select(&mut self, what: &'static str, target: Target, place: &Place<'_>, first: usize) {
        self.build.selections.push(Selection {
            what,
            target,
            resources: first..self.build.resources.len(),
            site: place.site(),
            is_in_flux_spec: matches!(place.document, Document::FluxSpec(_)),
        });
    }

    fn documents_of(&mut self, file: &File) -> Vec<Value> {
        let documents = file.text().and_then(|source| {
            yaml::read(&source.text).map_err(|error| crate::diagnostic::Diagnostic::syntax(&source, error))
        });
        match documents {
            Ok(documents) => documents.into_iter().map(|document| document.root.value).collect(),
            Err(error) => {
                self.build.diagnostics.push(error);
                Vec::new()
            }
        }
    }

    /// Reads the plugins of a kustomization, and the files that configure kustomize itself.
    pub(super) fn plugins(&mut self, kustomization: &Place<'_>, first: usize) {
        let schema = kustomization.key("openapi").key("path");
        for place in kustomization.items("crds").chain(kustomization.items("configurations")).chain([schema]) {
            if let Some(entry) = place.value().as_str() {
                self.input(&place, entry);
            }
        }
        for field in ["generators", "transformers", "validators"] {
            for listed in kustomization.items(field) {
                for config in self.plugin_configs(&listed) {
                    self.plugin(&Place::top_of(listed.folder, Document::File(&config)), &config, first);
                }
            }
        }
    }

    /// An entry is a config, a file of them, or a kustomization whose output they are.
    fn plugin_configs(&mut self, listed: &Place<'_>) -> Vec<Object> {
        let entry = listed.value().text();
        let inline = SourceText::new(format!("an inline config in {}", listed.folder), entry);
        let configs = manifest::load(&inline, &mut Diagnostics::default());
        if !configs.is_empty() {
            return configs;
        }
        if let Some(folder) = join(listed.folder, entry).filter(|path| self.is_folder(path)) {
            let (resources_before, selections_before) = (self.build.resources.len(), self.build.selections.len());
            self.base(listed, folder, None);
            self.build.selections.truncate(selections_before);
            return self.build.resources.drain(resources_before..).map(|config| config.object().clone()).collect();
        }
        let Some(file) = self.input(listed, entry) else { return Vec::new() };
        self.build.diagnostics.append(file.errors().clone());
        file.manifest().objects.clone()
    }

    fn plugin(&mut self, place: &Place<'_>, config: &Object, first: usize) {
        self.build.effect = Effect::ChangesAnything;
        if config.api_version() != "builtin" {
            return self.build.functions.push(self.note_use(Site::name_of(config)));
        }
        let value = &config.value;
        match config.kind() {
            "ConfigMapGenerator" => self.generator(place, "ConfigMap", config.name()),
            "SecretGenerator" => self.generator(place, "Secret", config.name()),
            "PatchTransformer" | "PatchJson6902Transformer" => self.patch(place, first),
            "PatchStrategicMergeTransformer" => {
                for patch in place.items("paths") {
                    self.merge_patch(&patch, first);
                }
                self.select_named(&documents_in(value["patches"].text()), place, first);
            }
            "ReplacementTransformer" => self.patches(place, first),
            "NamespaceTransformer" => {
                self.set_namespace(config.namespace(), value["unsetOnly"].as_bool() == Some(true), first)
            }
            "PrefixSuffixTransformer" | "PrefixTransformer" | "SuffixTransformer" => {
                self.add_affixes(value["prefix"].text(), value["suffix"].text(), first)
            }
            "ValueAddTransformer" => {
                if let Some(entry) = value["targetFilePath"].as_str() {
                    self.input(&place.key("targetFilePath"), entry);
                }
            }
            _ => {}
        }
    }
}

/// Text that is no YAML is left for kustomize to report.
fn documents_in(text: &str) -> Vec<Value> {
    yaml::read(text).unwrap_or_default().into_iter().map(|document| document.root.value).collect()
}
