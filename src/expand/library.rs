//! Gathers the definitions of a run from every place that may hold them, and compiles them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::config_choice::is_same_config;
use super::roles::check_own_kind;
use super::{Files, HostPolicy, Item, Origin, file_of, has_settings, is_support};
use crate::api::config::Config;
use crate::api::library::is_library;
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Site};
use crate::engine::starlark::Modules;
use crate::expand::definition::{Catalog, Draft, is_definition};
use crate::k8s::{GROUP, Identity, Object};

/// The objects that were read only for the definitions, modules and CRDs among them.
#[derive(Default)]
pub struct DefinitionSources {
    paths: Vec<PathBuf>,
    objects: Vec<Object>,
    /// These are the input of another run, which accounts for them.
    shared: Vec<Object>,
}

impl DefinitionSources {
    pub fn load(&mut self, paths: &[PathBuf], files: &dyn Files, diagnostics: &mut Diagnostics) {
        self.objects.extend(files.load_definitions(paths, diagnostics));
        self.paths.extend_from_slice(paths);
    }

    pub fn load_shared(&mut self, paths: &[PathBuf], files: &dyn Files, diagnostics: &mut Diagnostics) {
        self.shared.extend(files.load_definitions(paths, diagnostics));
        self.paths.extend_from_slice(paths);
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths
    }

    /// Returns the kinds that have a definition so far, each as `Kind.group`.
    pub fn defined_kinds(&self, items: &[Item]) -> HashSet<String> {
        let mut kinds = HashSet::new();
        for object in self.visible_objects(items) {
            if is_definition(object) && is_support(object) {
                let draft = Draft::of(object);
                kinds.insert(format!("{}.{}", draft.kind(), draft.group()));
            }
        }
        kinds
    }

    pub fn compile(
        &self,
        items: &[Item],
        config_object: Option<&Object>,
        config: &Config,
        files: &dyn Files,
        diagnostics: &mut Diagnostics,
    ) -> Catalog {
        let objects = self.visible_objects(items);
        let mut drafts = Vec::new();
        let mut config_maps = Vec::new();
        for &object in &objects {
            if is_definition(object) && is_support(object) {
                drafts.push(Draft::of(object));
            } else if Modules::is_module(object) && is_support(object) {
                config_maps.push(object);
            }
        }
        if let Some(object) = config_object {
            drafts.extend(Draft::inline(object));
        }
        // Where one definition comes twice, the first is used, and one that is on disk can find its modules.
        drafts.sort_by_key(|draft| draft.object.file().is_none());
        let modules = Modules { file_of: &file_of, read: &|file| files.read(file), config_maps };
        Catalog::compile(drafts, objects.into_iter(), config, &modules, diagnostics)
    }

    /// Returns the objects that may supply definitions, modules and CRDs. A subpackage's definition serves only a
    /// kind that has no other, so that two subpackages may hold different versions of one.
    fn visible_objects<'a>(&'a self, items: &'a [Item]) -> Vec<&'a Object> {
        let mut defined = HashSet::new();
        for Item { object, origin, .. } in items {
            if *origin != Origin::Subpackage && is_definition(object) {
                defined.insert(Draft::of(object).kind_and_version());
            }
        }
        let mut visible = Vec::with_capacity(items.len());
        for Item { object, origin, .. } in items {
            let is_visible = if *origin == Origin::LeftAlone {
                !is_support(object)
            } else if *origin != Origin::Subpackage {
                true
            } else if is_definition(object) {
                defined.insert(Draft::of(object).kind_and_version())
            } else {
                object.group() != GROUP || is_library(object)
            };
            if is_visible {
                visible.push(object);
            }
        }
        visible.extend(&self.objects);
        visible.extend(&self.shared);
        visible
    }

    /// Reports the parents, the configs and the misspelt kinds among the definitions, where they have no effect.
    pub fn report_unused(
        &self,
        items: &[Item],
        config_object: Option<&Object>,
        catalog: &Catalog,
        diagnostics: &mut Diagnostics,
    ) {
        for object in &self.objects {
            diagnostics.extend(check_own_kind(object).map(|problem| problem.in_object(object)));
            if has_settings(object) && !config_object.is_some_and(|chosen| is_same_config(chosen, object)) {
                let error = Diagnostic::error("is among the definitions, where a config is not read");
                diagnostics.push(error.about(object).at(Site::name_of(object)).hint("move it out of that folder"));
            }
        }
        let mut parents =
            self.objects.iter().filter(|object| catalog.get(object.api_version(), object.kind()).is_some());
        let Some(first) = parents.next() else { return };
        let listed: HashSet<Identity> = items.iter().map(|item| item.object.identity()).collect();
        if let Some(parent) = std::iter::once(first).chain(parents).find(|parent| !listed.contains(&parent.identity()))
        {
            let warning = Diagnostic::warning("is among the definitions, where parents are not expanded");
            diagnostics.push(warning.about(parent).at(Site::name_of(parent)).hint("list it as a resource instead"));
        }
    }
}

/// Resolves a config's `paths`. kustomize does not say which file a config is in, so there they start from
/// `directory`, the folder of the kustomization that lists the function.
pub fn configured_paths(
    config_object: &Object,
    config: &Config,
    (directory, policy): (&Path, HostPolicy),
    files: &dyn Files,
    diagnostics: &mut Diagnostics,
) -> Vec<PathBuf> {
    let file = file_of(config_object);
    let base = file.as_deref().and_then(Path::parent).unwrap_or(directory);
    let mut paths = Vec::new();
    for (index, path) in config.paths.iter().enumerate() {
        let path = base.join(path);
        if files.exists(&path) {
            paths.push(path);
            continue;
        }
        let field = FieldPath::of(&["spec", "paths"]).index(index);
        let hint = if policy == HostPolicy::Hydrate {
            "a path starts at the config's folder, and the sidecar sees only what its source does not ignore"
        } else if file.is_none() && files.exists(&directory.join("kustomization.yaml")) {
            "kustomize does not say where a config is, so a path starts at the kustomization that lists the function"
        } else {
            "a container sees no files: list the definitions as resources, or copy them into the image"
        };
        let problem = FieldError::new(field, format!("{} does not exist", path.display())).hint(hint);
        diagnostics.push(problem.in_browser("remove `paths`, since every file here is read").in_object(config_object));
    }
    paths
}
