//! Makes a `Cluster` of a repository, and gathers the mistakes of every step.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::cluster::{Cluster, Purpose, function_units, sessions};
use super::context::Context;
use super::graph::Graph;
use super::repository::Repository;
use super::rounds::{self, Expansion, Settled};
use super::tree::HydratedTree;
use super::unreached::{self, ResourceSet};
use super::{checks, config, policies, unhydrated};
use crate::app::project::kustomize::{self, Kustomize};
use crate::app::project::lock;
use crate::app::project::machine::Disk;
use crate::diagnostic::{Checked, Diagnostics, Errors};
use crate::expand::definition::policies::Review;
use crate::expand::{HostPolicy, Inputs, Session, Settings};
use crate::host::flux::folder_of;
use crate::host::render::unit;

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
        purpose: Purpose,
    ) -> Hydration {
        let mut diagnostics = Diagnostics::default();
        let config = config::find(&repository, folder, settings.config.as_ref(), &mut diagnostics);
        let expands = config.is_some();
        let settings = Settings { config, installed: Vec::new(), ..settings.clone() };
        Cluster::load(repository, folder, &settings, options, (purpose, expands), diagnostics)
    }

    /// Reads a tree that was hydrated before. Its config, or else that of `newer`, only says which sources to follow.
    pub fn read_hydrated(repository: Repository, folder: &str, newer: &Cluster) -> Result<Checked<Cluster>, Errors> {
        let found = config::find(&repository, folder, None, &mut Diagnostics::default());
        let config = found.or_else(|| newer.session().config_object.clone());
        let config = config.map(|config| crate::expand::without_definitions(&config));
        let settings = Settings { config, secrets: newer.session.secrets.clone(), ..Settings::default() };
        let options = &newer.kustomize.options;
        Cluster::load(repository, folder, &settings, options, (Purpose::Earlier, false), Diagnostics::default()).result
    }

    fn load(
        repository: Repository,
        folder: &str,
        settings: &Settings,
        options: &kustomize::Options,
        (purpose, expands): (Purpose, bool),
        mut diagnostics: Diagnostics,
    ) -> Hydration {
        let definitions = Session::prepare(Inputs::new("", HostPolicy::Hydrate, Vec::new()), settings, &Disk);
        let kustomize = Kustomize::new(options, repository.name_of(""));
        let context = Context {
            repository: &repository,
            cluster_folder: folder,
            definitions: &definitions,
            expands,
            kustomize: &kustomize,
        };
        let settled = rounds::settle(context, settings);
        let mut mistakes = Diagnostics::default();
        let catalog = settled.session.catalog.clone();
        let mut review = Review::new(&catalog);
        if purpose.is_delivered() {
            mistakes = checks::all(context, &settled);
            mistakes.append(unhydrated::check(&repository, &settled.graph, &settled.session));
            if let Ok(expansion) = &settled.result
                && !settled.graph.diagnostics.has_errors()
            {
                review.keeps_applied = purpose == Purpose::Current;
                policies::enforce(context, &settled, &expansion.value, &mut review);
                mistakes.append(std::mem::take(&mut review.diagnostics));
            }
        }
        let Settled { mut graph, session, result, sources, .. } = settled;

        diagnostics.append(std::mem::take(&mut graph.diagnostics));
        let mut expansion = diagnostics.take_in(result);
        diagnostics.append(mistakes);
        let of_functions = function_units(&graph).into_iter().flat_map(|unit| unit.support_folders.clone());
        let packages = lock::verify_folders(unit::definition_folders(&session).chain(of_functions), &mut diagnostics);
        let mut errors = Diagnostics::default();
        if purpose == Purpose::Salvaged && diagnostics.has_errors() {
            errors = std::mem::take(&mut diagnostics);
            expansion = expansion.or_else(|| Some(Expansion::salvage(&session, &sources)));
        }
        let mut parts = None;
        if let Some(expansion) = expansion.filter(|_| !diagnostics.has_errors()) {
            match HydratedTree::of(context, settings, &graph, &expansion) {
                Ok(tree) => parts = Some((expansion, tree)),
                Err(errors) => diagnostics.append(errors),
            }
        }

        let mut resource_sets = Vec::new();
        if let (Some((_, tree)), Purpose::Current | Purpose::Rendered) = (&mut parts, purpose) {
            let mut sessions = sessions(&graph, &session);
            sessions.retain(|session| session.config_object.is_some() || !session.catalog.definitions().is_empty());
            if !sessions.is_empty() {
                tree.disarm(unreached::files(&repository, &graph, &sessions));
            }
            for set in ResourceSet::all(&graph, &tree.unreached) {
                diagnostics.extend(set.warning(&tree.unreached));
                resource_sets.push(set.object);
            }
        }

        let inputs = inputs(&repository, folder, &graph, &session);
        let units = graph.nodes.iter().map(|_| OnceLock::new()).collect();
        let folder = folder.to_owned();
        let cluster = parts.map(|(expansion, tree)| Cluster {
            repository,
            folder,
            packages,
            resource_sets,
            errors,
            purpose,
            graph,
            session,
            expansion,
            tree,
            kustomize,
            units,
        });
        if let Some(cluster) =
            cluster.as_ref().filter(|_| purpose == Purpose::Rendered && catalog.policies.has_checks())
        {
            diagnostics.append(cluster.run_checks_on_builds(review));
        }
        let result = diagnostics.into_result(cluster);
        let result =
            result.map(|checked| checked.map(|it| it.expect("a step that gives nothing has reported an error")));
        Hydration { result, inputs }
    }
}

/// Returns the files and folders whose change could change the output.
fn inputs(repository: &Repository, cluster_folder: &str, graph: &Graph, session: &Session) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::from([cluster_folder]);
    for build in graph.builds() {
        paths.extend(build.files().map(|file| folder_of(&file.path)));
        paths.extend(Some(build.folder.as_str()).filter(|folder| !folder.is_empty() && build.view.is_folder(folder)));
    }
    let mut inputs: BTreeSet<PathBuf> = paths.into_iter().map(|path| repository.name_of(path).into()).collect();
    inputs.extend(session.library_paths.iter().cloned());
    inputs.extend(session.config_object.iter().filter_map(|config| config.file()).map(PathBuf::from));
    inputs.extend(function_units(graph).into_iter().flat_map(|unit| unit.inputs.clone()));
    inputs
}
