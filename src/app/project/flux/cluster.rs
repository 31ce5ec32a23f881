//! A cluster: all that Flux reaches from one folder, with children in their parents' place.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::build::Build;
use super::expansion::{Expansion, Reached};
use super::function::FunctionBuilds;
use super::graph::{Graph, Walker};
use super::repository::Repository;
use super::routes::Routes;
use super::source_ignore::IGNORE_FILE;
use super::{checks, config};
use crate::api::config::Unknowns;
use crate::app::io::tree::{Entries, Format};
use crate::app::project::{kustomize, load};
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors};
use crate::expand::{FileEntry, Ledger, Session, Settings};
use crate::host::flux::FluxKustomization;
use crate::host::render::{Unit, unit};

/// Each round adds a level of Kustomizations that are children of parents.
const MAX_ROUNDS: usize = 64;

/// Finding the line of a diagnostic takes time, and no more than these are shown.
const MAX_COMPARED: usize = 1000;

/// It exists only if every parent has expanded and no mistake was found.
pub struct Cluster {
    pub repository: Repository,
    pub folder: String,
    /// The Kustomizations whose source is not this repository.
    pub not_followed: Vec<FluxKustomization>,
    pub ledgers: Vec<Ledger>,
    /// The name, version and digest of each vendored package that was used.
    pub packages: Vec<String>,
    pub(super) builds: Vec<Arc<Build>>,
    pub(super) routes: Routes,
    pub(super) expansion: Expansion,
    /// The builds of the folders that name a function.
    pub(super) function_units: Vec<Unit>,
    pub(super) options: kustomize::Options,
}

/// The outcome of a hydration, and the files that it depends on even if it has failed.
pub struct Hydration {
    pub result: Result<Checked<Cluster>, Errors>,
    pub inputs: BTreeSet<PathBuf>,
}

impl Cluster {
    pub fn hydrate(
        repository: Repository,
        folder: &str,
        settings: &Settings,
        options: &kustomize::Options,
    ) -> Hydration {
        let mut diagnostics = Diagnostics::default();
        let config = config::find(&repository, folder, settings.config.as_ref(), &mut diagnostics);
        let expands = config.is_some();
        let settings = Settings { config, installed: Vec::new(), ..settings.clone() };
        Cluster::load(repository, folder, &settings, options, expands, diagnostics)
    }

    /// Reads a tree that was hydrated before. Its config, or else that of `newer`, only says which sources to follow.
    pub fn read_hydrated(repository: Repository, folder: &str, newer: &Cluster) -> Result<Checked<Cluster>, Errors> {
        let found = config::find(&repository, folder, None, &mut Diagnostics::default());
        let config = found.or_else(|| newer.session().config_object.clone());
        let config = config.map(|config| crate::expand::without_definitions(&config));
        let settings = Settings { config, ..Settings::default() };
        Cluster::load(repository, folder, &settings, &newer.options, false, Diagnostics::default()).result
    }

    fn load(
        repository: Repository,
        folder: &str,
        settings: &Settings,
        options: &kustomize::Options,
        expands: bool,
        mut diagnostics: Diagnostics,
    ) -> Hydration {
        let title = repository.name_of(folder);
        let nothing_expanded = Expansion::run(&title, &[], Vec::new(), settings, expands);
        let walker = Walker::new(
            &repository,
            folder,
            &nothing_expanded.session,
            options,
            FunctionBuilds::new(settings, options),
        );
        let expand = |graph: &Graph, reached: &[Reached]| {
            Expansion::run(&title, reached, file_entries(&repository, graph), settings, expands)
        };
        let (graph, mut expansion) = walk_and_expand(&walker, &nothing_expanded, expand, &mut diagnostics);
        let function_units = walker.function_builds.into_units();

        diagnostics.append(graph.diagnostics);
        let mut ledgers: Vec<Ledger> = function_units.iter().flat_map(|unit| unit.call_ledgers.clone()).collect();
        match &mut expansion.verdict {
            Ok(Checked { value, warnings }) => {
                ledgers.append(value);
                diagnostics.append(std::mem::take(warnings));
            }
            Err(errors) => diagnostics.append(errors.diagnostics().clone()),
        }
        if repository.root.is_some() {
            diagnostics.append(checks::all(&repository, &graph.builds, &expansion));
        }
        let of_functions = function_units.iter().flat_map(|unit| unit.support_folders.clone());
        let packages =
            load::verify_locks(unit::definition_folders(&expansion.session).chain(of_functions), &mut diagnostics);

        let (folder, options) = (folder.to_owned(), options.clone());
        let Graph { builds, not_followed, routes, .. } = graph;
        let cluster = Cluster {
            repository,
            folder,
            not_followed,
            ledgers,
            packages,
            builds,
            routes,
            expansion,
            function_units,
            options,
        };
        Hydration { inputs: cluster.inputs(), result: without_repeats(diagnostics).into_result(cluster) }
    }

    pub fn session(&self) -> &Session {
        &self.expansion.session
    }

    /// Returns the schema of an object's kind, if a definition or a CRD gives it.
    pub fn openapi_of(&self, object: &Value) -> Option<Value> {
        crate::host::render::openapi_of([self.session().catalog.as_ref()].into_iter(), object)
    }

    pub fn kustomizations(&self) -> usize {
        self.builds.len()
    }

    /// Returns how many parents have given way to their children, apart from those that a function expanded.
    pub fn expanded_parents(&self) -> usize {
        self.expansion.all_children().count()
    }

    pub fn may_be_partial(&self) -> bool {
        let mut sessions = self.function_units.iter().flat_map(Unit::sessions).chain([self.session()]);
        sessions.any(|session| session.config.unknowns == Unknowns::Partial)
    }

    /// Returns the children that are Secrets and local configuration. They are in the tree, though never applied.
    pub fn local_secrets(&self) -> Vec<Value> {
        let mut secrets: Vec<Value> =
            self.expansion.all_children().flat_map(|children| children.local_secrets.clone()).collect();
        secrets.sort_by_key(crate::k8s::Identity::of);
        secrets
    }

    pub fn format(&self) -> Format {
        Format::Hydrated { cluster: self.folder.clone() }
    }

    /// Returns the files of the hydrated tree.
    pub fn entries(&self) -> Entries {
        let replacements = self.builds.iter().flat_map(|build| &build.replacements);
        let files = self.repository.files.iter().chain(replacements);
        files.map(|(path, file)| (path.clone(), self.expansion.entry_of(file))).collect()
    }

    /// Returns the paths in the repository of the files that Flux needs.
    pub fn files_in_use(&self) -> HashSet<&str> {
        let mut paths: HashSet<&str> =
            self.builds.iter().flat_map(|build| build.files()).map(|file| &*file.path).collect();
        paths.extend(self.repository.files.keys().map(String::as_str).filter(|path| path.ends_with(IGNORE_FILE)));
        paths
    }

    /// Returns the files and folders whose change could change the output.
    fn inputs(&self) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::from([self.folder.as_str()]);
        for build in &self.builds {
            paths.extend(build.files().map(|file| crate::host::flux::folder_of(&file.path)));
            paths.extend(Some(build.folder.as_str()).filter(|folder| !folder.is_empty()));
        }
        let mut inputs: BTreeSet<PathBuf> =
            paths.into_iter().map(|path| self.repository.name_of(path).into()).collect();
        inputs.extend(self.session().library_paths.iter().cloned());
        inputs.extend(self.session().config_object.iter().filter_map(|config| config.file()).map(PathBuf::from));
        inputs.extend(self.function_units.iter().flat_map(|unit| unit.inputs.clone()));
        inputs
    }
}

/// Walks the graph and expands its parents in turn, until the children lead to no new object.
fn walk_and_expand(
    walker: &Walker<'_>,
    nothing_expanded: &Expansion,
    expand: impl Fn(&Graph, &[Reached]) -> Expansion,
    diagnostics: &mut Diagnostics,
) -> (Graph, Expansion) {
    let definitions = &nothing_expanded.session;
    let mut graph = walker.walk(nothing_expanded);
    let mut rounds = vec![Reached::by(&graph.builds, definitions)];
    let mut expansion = expand(&graph, &rounds[0]);
    if !graph.is_waiting && expansion.all_children().all(|children| children.flux_objects.is_empty()) {
        return (graph, expansion);
    }
    let mut last_errors = None;
    loop {
        graph = walker.walk(&expansion);
        let reached = Reached::by(&graph.builds, definitions);
        if rounds.last() == Some(&reached) {
            return (graph, expansion);
        }
        if let Err(errors) = &expansion.verdict {
            last_errors = Some(errors.diagnostics().clone());
        }
        if rounds.contains(&reached) || rounds.len() == MAX_ROUNDS {
            // A parent can fail for what it finds in the very folder that its child leads to.
            let unsettled = Diagnostic::error("the Kustomizations that parents expand into never settle")
                .hint("a definition makes its Kustomization depend on an object that only that Kustomization reaches");
            diagnostics.append(last_errors.unwrap_or_else(|| unsettled.into()));
            return (graph, expansion);
        }
        drop(expansion);
        expansion = expand(&graph, &reached);
        rounds.push(reached);
    }
}

fn file_entries(repository: &Repository, graph: &Graph) -> Vec<FileEntry> {
    let read: BTreeSet<&str> = graph.builds.iter().flat_map(|build| build.files()).map(|file| &*file.path).collect();
    let mut entries = repository.skipped.clone();
    entries.sort_by(|first, second| first.path.cmp(&second.path));
    entries.extend(read.into_iter().map(|path| FileEntry { path: path.into(), skipped: None }));
    entries
}

/// A file that several builds share would report each of its errors once for each.
fn without_repeats(diagnostics: Diagnostics) -> Diagnostics {
    let mut seen = HashSet::new();
    let mut unique = Diagnostics::default();
    for (position, diagnostic) in diagnostics.into_iter().enumerate() {
        if position >= MAX_COMPARED || seen.insert(diagnostic.one_line()) {
            unique.push(diagnostic);
        }
    }
    unique
}
