//! Gathers what one run needs: the config, and the definitions from every place that may hold them.

use std::path::{Path, PathBuf};

use crate::config::{self, Config};
use crate::definition::{Catalog, Definition, Draft, is_definition};
use crate::diagnostic::{Diagnostic, Diagnostics, Problem, Site};
use crate::expand::{Expansion, Role, is_support};
use crate::files;
use crate::object::{GROUP, Object, annotations};
use crate::starlark::Modules;
use crate::value::{FieldPath, Value};

pub const DEFINITIONS_VARIABLE: &str = "KRM_EXPAND_DEFINITIONS";
pub const DEFINITIONS_DIRECTORY: &str = "/definitions";
const THREADS_VARIABLE: &str = "KRM_EXPAND_THREADS";

/// What the caller adds to the objects.
#[derive(Clone, Default)]
pub struct Settings {
    /// Without one, an `ExpandConfig` among the objects is used.
    pub config: Option<Object>,
    /// Dotted keys and their values, laid over those of the config.
    pub values: Vec<(String, String)>,
    pub default_namespace: Option<String>,
    pub expand_live: bool,
    /// More files to take definitions from.
    pub library: Vec<PathBuf>,
    /// In place of `/definitions` and the variable that replaces it.
    pub installed: Option<Vec<PathBuf>>,
    /// What `paths` are relative to, where the config's own file is not known.
    pub directory: PathBuf,
}

impl Settings {
    /// The data of a ConfigMap are values, weaker than those that are there already.
    pub fn add_values_of(&mut self, config_map: &Object) {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.values
            .splice(0..0, config_map.value["data"].entries().iter().map(|(key, value)| (key.to_string(), text(value))));
    }
}

#[derive(Default)]
pub struct Build {
    pub config: Config,
    /// The object that the config came from.
    pub holder: Option<Object>,
    /// The paths that definitions and modules were read from, besides the objects.
    pub library: Vec<PathBuf>,
    pub catalog: Catalog,
}

impl Build {
    pub fn prepare(objects: &[&Object], settings: &Settings, diagnostics: &mut Diagnostics) -> Build {
        let holder = settings.config.as_ref().or_else(|| sole_config(objects, diagnostics));
        let mut config = holder.map(|holder| Config::parse(holder, diagnostics)).unwrap_or_default();
        settings.values.iter().for_each(|(key, value)| config.set(key, value));
        config.expand_live |= settings.expand_live;
        config.default_namespace = settings.default_namespace.clone().unwrap_or(config.default_namespace);

        let mut paths = settings.installed.clone().unwrap_or_else(installed_definitions);
        paths.extend(
            holder.into_iter().flat_map(|holder| configured_paths(holder, &config, &settings.directory, diagnostics)),
        );
        paths.extend(settings.library.iter().cloned());
        let library = files::load_all(&paths, diagnostics);
        let everything = || objects.iter().copied().chain(&library);
        let support = || everything().filter(|object| is_support(object));
        let mut drafts: Vec<Draft> = support().filter(|object| is_definition(object)).map(Draft::of).collect();
        drafts.extend(holder.into_iter().flat_map(Draft::inline));
        // Where one definition comes twice, the first is used, and one that is on disk can find its modules.
        drafts.sort_by_key(|draft| draft.object.file().is_none());
        let config_maps = support().filter(|object| Modules::is_module(object)).collect();
        let modules =
            Modules { file_of: &file_of, read: &|file| file.is_file().then(|| files::read(file)), config_maps };
        let catalog = Catalog::compile(drafts, everything(), &config, &modules, diagnostics);

        let is_lent = |object: &Object| settings.library.iter().any(|file| object.file() == Some(file));
        let is_input =
            |object: &Object| is_lent(object) || objects.iter().any(|input| input.identity() == object.identity());
        if let Some(stray) = library
            .iter()
            .find(|object| catalog.get(object.api_version(), object.kind()).is_some() && !is_input(object))
        {
            let warning = Diagnostic::warning("is among the definitions, where parents are not expanded").about(stray);
            diagnostics.push(warning.at(Site::name_of(stray)).hint("list it as a resource instead"));
        }
        paths.extend(catalog.definitions().iter().flat_map(Definition::module_files));
        Build { config, holder: holder.cloned(), library: paths, catalog }
    }

    pub fn expansion<'a, 'r>(&'a self, objects: &'a [Object], roles: &'r [Role<'a>]) -> Expansion<'a, 'r> {
        Expansion {
            objects,
            roles,
            catalog: &self.catalog,
            config: &self.config,
            // Counting the cores takes longer than a small run gains from them.
            threads: if objects.len() < 128 { 1 } else { threads() },
            allows_twins: false,
            replaces_copies: true,
        }
    }
}

/// How many threads to use. The output does not depend on it.
pub fn threads() -> usize {
    let chosen = std::env::var(THREADS_VARIABLE).ok().and_then(|count| count.parse().ok());
    chosen.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Whether an object of the input can be the run's config.
pub fn is_config(object: &Object) -> bool {
    object.is(GROUP, config::KIND) && is_support(object) && !object.value["spec"].entries().is_empty()
}

fn sole_config<'a>(objects: &[&'a Object], diagnostics: &mut Diagnostics) -> Option<&'a Object> {
    let configs = objects.iter().copied().filter(|object| is_config(object));
    let has_fresh = configs.clone().any(|config| config.annotation(annotations::USED).is_none());
    let mut configs = configs.filter(|config| !has_fresh || config.annotation(annotations::USED).is_none());
    let first = configs.next()?;
    if let Some(other) = configs.find(|other| other.value["spec"] != first.value["spec"]) {
        let error = Diagnostic::error("the input holds two different configs").about(other).at(Site::name_of(other));
        diagnostics.push(
            error
                .also("the other one", Site::name_of(first))
                .hint("choose one with `--config`, or as the function's config"),
        );
    }
    Some(first)
}

pub fn installed_definitions() -> Vec<PathBuf> {
    match std::env::var_os(DEFINITIONS_VARIABLE) {
        Some(list) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => Path::new(DEFINITIONS_DIRECTORY).is_dir().then(|| DEFINITIONS_DIRECTORY.into()).into_iter().collect(),
    }
}

/// The file that holds an object: known if we read it, or if kpt says so.
pub fn file_of(object: &Object) -> Option<PathBuf> {
    let named_by_kpt =
        || Some(Path::new(object.annotation(annotations::PACKAGE_PATH)?).join(object.annotation(annotations::PATH)?));
    object.file().map(Path::to_owned).or_else(named_by_kpt)
}

/// kustomize runs the function in the directory of the kustomization that lists it.
fn configured_paths(holder: &Object, config: &Config, directory: &Path, diagnostics: &mut Diagnostics) -> Vec<PathBuf> {
    let base =
        file_of(holder).and_then(|file| file.parent().map(Path::to_owned)).unwrap_or_else(|| directory.to_owned());
    let mut paths = Vec::new();
    for (index, path) in config.paths.iter().map(|path| base.join(path)).enumerate() {
        if path.exists() {
            paths.push(path);
        } else {
            let problem = Problem::new(
                FieldPath::of(&["spec", "paths"]).index(index),
                format!("{} does not exist", path.display()),
            );
            diagnostics.push(
                problem
                    .hint("a container sees no files: list the definitions as resources, or copy them into the image")
                    .in_object(holder),
            );
        }
    }
    paths
}
