//! Follows the Flux Kustomizations of a repository, starting from a cluster folder.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::build::{self, Build, Effect, Resource};
use super::expansion::Expansion;
use super::function::FunctionBuilds;
use super::repository::{Files, Repository};
use super::routes::Routes;
use super::sources::{Resolution, Sources, View, Views};
use crate::app::project::{kustomize, progress};
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Session;
use crate::host::flux::{FluxKustomization, is_flux_kustomization, post_build, shapes_the_graph};
use crate::k8s::Object;

/// A chain of Kustomizations that is longer than this renames itself without end.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Graph {
    /// Each Kustomization comes after the one that applies it.
    pub builds: Vec<Arc<Build>>,
    /// For each build, the position of the one that applies its Kustomization.
    appliers: Vec<Option<usize>>,
    /// The Kustomizations whose source is not this repository.
    pub not_followed: Vec<FluxKustomization>,
    pub routes: Routes,
    /// Is true if some Kustomizations cannot be known until the parents beside them have been expanded.
    pub is_waiting: bool,
    pub diagnostics: Diagnostics,
}

/// Walks the graph, as often as is needed. It reads each build only once.
pub struct Walker<'a> {
    repository: &'a Repository,
    cluster_folder: &'a str,
    /// A session with the cluster's config and definitions.
    definitions: &'a Session,
    options: &'a kustomize::Options,
    pub function_builds: FunctionBuilds<'a>,
    views: Views,
    builds: Mutex<HashMap<String, Arc<Build>>>,
    /// The Flux objects that kustomize printed, by the digest of its input.
    printed: Mutex<HashMap<String, Result<Vec<Value>, Diagnostics>>>,
}

/// A Kustomization that has been found, and the position of the build that applies it.
struct Found {
    kustomization: FluxKustomization,
    applier: Option<usize>,
}

/// An object that shapes the graph, with the object in a file that is it, or that is its parent.
type FluxObject = (Value, Option<Object>);

enum Discovery {
    Found(Vec<FluxObject>),
    Waiting,
    Failed(Diagnostics),
}

impl<'a> Walker<'a> {
    pub fn new(
        repository: &'a Repository,
        cluster_folder: &'a str,
        definitions: &'a Session,
        options: &'a kustomize::Options,
        function_builds: FunctionBuilds<'a>,
    ) -> Walker<'a> {
        let (views, builds, printed) = Default::default();
        Walker { repository, cluster_folder, definitions, options, function_builds, views, builds, printed }
    }

    /// `expansion` has the children that are known so far.
    pub fn walk(&self, expansion: &Expansion) -> Graph {
        let mut graph = Graph::default();
        let mut sources = Sources::new(self.repository, &self.views, &self.definitions.config.flux.sources);
        let mut pending = vec![Found { kustomization: self.find_top(&mut sources, expansion), applier: None }];
        let mut followed: HashMap<(String, String), Vec<Value>> = HashMap::new();
        loop {
            // A source may turn up after the Kustomization that reads it, so the others stay pending.
            let mut ready = Vec::new();
            for found in std::mem::take(&mut pending) {
                let kustomization = &found.kustomization;
                match sources.resolve(&kustomization.source()) {
                    Resolution::Ours(view) if !kustomization.spec()["path"].text().contains("${") => {
                        let name = (kustomization.namespace().to_owned(), kustomization.name().to_owned());
                        let specs = followed.entry(name).or_default();
                        if !specs.contains(kustomization.spec()) {
                            specs.push(kustomization.spec().clone());
                            ready.push((found, view));
                        }
                    }
                    _ => pending.push(found),
                }
            }
            if ready.is_empty() {
                break;
            }
            let results = progress::map("Flux Kustomizations", &ready, |(found, view)| {
                let build = self.build(&found.kustomization, view);
                let discovery = self.discover(&build, expansion);
                (build, discovery)
            });
            for ((found, _), (build, discovery)) in ready.into_iter().zip(results) {
                graph.diagnostics.append(build.diagnostics.clone());
                graph.builds.push(build);
                graph.appliers.push(found.applier);
                match discovery {
                    Discovery::Found(objects) => graph.add_flux_objects(objects, &mut sources, &mut pending),
                    Discovery::Waiting => graph.is_waiting = true,
                    Discovery::Failed(errors) => graph.diagnostics.append(errors),
                }
            }
        }
        for Found { kustomization, .. } in pending {
            graph.give_up_on(kustomization, &sources);
        }
        graph.routes = Routes::find(&graph, &sources, self.cluster_folder);
        graph
    }

    /// The Kustomization that applies the cluster folder is usually in that folder, and may patch what it applies.
    fn find_top(&self, sources: &mut Sources<'_>, expansion: &Expansion) -> FluxKustomization {
        let stand_in = FluxKustomization::of_cluster_folder(self.cluster_folder);
        let Resolution::Ours(view) = sources.resolve(&stand_in.source()) else { return stand_in };
        let build = self.build(&stand_in, &view);
        let objects = match self.discover(&build, expansion) {
            Discovery::Found(objects) if !build.diagnostics.has_errors() => objects,
            // The Kustomization's own settings may mend the build, so it is looked for as it is written.
            _ => written_flux_objects(&build, expansion),
        };
        let mut candidates = Vec::new();
        for (value, written) in objects {
            if !is_flux_kustomization(&value) {
                // A generated artifact cannot hold the folder that makes it.
                if value["kind"].text() != "ArtifactGenerator" {
                    sources.add(&value);
                }
                continue;
            }
            let kustomization = FluxKustomization { value, written };
            if kustomization.folder().as_deref() == Some(self.cluster_folder) {
                candidates.push(kustomization);
            }
        }
        let named = candidates.iter().position(|candidate| sources.is_named(&candidate.source()));
        // Many sources are read from their root, so there the path says nothing unless it is the only one.
        let is_evident = candidates.len() == 1 || !self.cluster_folder.is_empty() && !candidates.is_empty();
        let Some(position) = named.or(if is_evident { Some(0) } else { None }) else { return stand_in };
        let top = candidates.swap_remove(position);
        sources.of_cluster_folder = Some(top.source());
        if matches!(sources.resolve(&top.source()), Resolution::Ours(_)) { top } else { stand_in }
    }

    fn build(&self, kustomization: &FluxKustomization, view: &View) -> Arc<Build> {
        let key = format!("{} {kustomization} {}", view.key, kustomization.spec());
        let lock = || self.builds.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(build) = lock().get(&key) {
            return build.clone();
        }
        let mut build = build::read(kustomization, self.repository, view, &Files::new());
        if !build.functions.is_empty() {
            build = self.function_builds.replace(build, self.repository, view);
        }
        lock().entry(key).or_insert(Arc::new(build)).clone()
    }

    /// Returns the objects of a build that shape the graph, as Flux would see them.
    fn discover(&self, build: &Build, expansion: &Expansion) -> Discovery {
        let mut objects = written_flux_objects(build, expansion);
        let is_selected = |(object, _): &FluxObject| {
            build.selections.iter().any(|selection| selection.target.selects_kind_of(object))
        };
        let needs_kustomize = build.effect == Effect::ChangesAnything || objects.iter().any(is_selected);
        if needs_kustomize && !objects.is_empty() {
            if build.diagnostics.has_errors() {
                return Discovery::Found(Vec::new());
            }
            if build.resources.iter().any(|resource| self.is_parent(resource) && !expansion.has_settled(resource)) {
                return Discovery::Waiting;
            }
            match self.printed_flux_objects(build, expansion) {
                Ok(printed) => objects = with_sources(printed, &objects),
                Err(errors) => return Discovery::Failed(errors),
            }
        }
        let mut errors = Diagnostics::default();
        for (value, written) in &mut objects {
            let mut object = Object { value: std::mem::take(value), written: None };
            let mut findings = Diagnostics::default();
            post_build::apply(build.kustomization.spec(), &mut object, &mut findings);
            if findings.has_errors() {
                findings.relocate(|_| written.clone());
                errors.append(findings);
            }
            *value = self.with_configured_variables(object.value);
        }
        if errors.has_errors() { Discovery::Failed(errors) } else { Discovery::Found(objects) }
    }

    fn is_parent(&self, resource: &Resource) -> bool {
        self.definitions.config_object.is_some() && self.definitions.definition_of(resource.object()).is_some()
    }

    fn printed_flux_objects(&self, build: &Build, expansion: &Expansion) -> Result<Vec<Value>, Diagnostics> {
        let digest = super::applied::digest_of(build, expansion)?;
        let lock = || self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(printed) = lock().get(&digest) {
            return printed.clone();
        }
        let objects = super::kustomize::objects_of(build, expansion, self.repository, self.options);
        let printed =
            objects.map(|objects| objects.into_iter().map(|object| object.value).filter(shapes_the_graph).collect());
        lock().entry(digest).or_insert(printed).clone()
    }

    /// The config's `substitute` stands in for the cluster's variables in the fields that say what is built.
    fn with_configured_variables(&self, mut object: Value) -> Value {
        let variables: &BTreeMap<String, String> = &self.definitions.config.substitute;
        for field in ["path", "targetNamespace", "components"] {
            if !variables.is_empty() && is_flux_kustomization(&object) && object["spec"].get(field).is_some() {
                let substituted = post_build::substitute_known(&object["spec"][field], variables);
                object.map_at(&["spec"]).insert(field, substituted);
            }
        }
        object
    }
}

/// Returns the objects of a build that shape the graph, with their namespaces but before any patch.
fn written_flux_objects(build: &Build, expansion: &Expansion) -> Vec<FluxObject> {
    let mut objects = Vec::new();
    for resource in &build.resources {
        let written = resource.object();
        let values = match expansion.children_of(resource) {
            Some(children) => &children.flux_objects[..],
            None if shapes_the_graph(&written.value) => std::slice::from_ref(&written.value),
            None => continue,
        };
        for value in values {
            let mut value = value.clone();
            if let Some(namespace) = resource.namespace() {
                value.map_at(&["metadata"]).insert("namespace", namespace);
            }
            objects.push((value, Some(written.clone())));
        }
    }
    objects
}

/// Finds what each object was before kustomize ran. That serves messages only.
fn with_sources(printed: Vec<Value>, before: &[FluxObject]) -> Vec<FluxObject> {
    let key = |object: &Value, namespace: &Value| {
        literal!([object["kind"], object["metadata"]["name"], namespace]).to_string()
    };
    let mut sources = HashMap::new();
    for (object, written) in before {
        sources.insert(key(object, &object["metadata"]["namespace"]), written);
        sources.insert(key(object, &Value::Null), written);
    }
    let source_of = |object: &Value| {
        let source =
            sources.get(&key(object, &object["metadata"]["namespace"])).or(sources.get(&key(object, &Value::Null)));
        source.and_then(|written| (*written).clone())
    };
    printed.into_iter().map(|object| (object.clone(), source_of(&object))).collect()
}

impl Graph {
    /// Takes in the objects that the last build applies.
    fn add_flux_objects(&mut self, objects: Vec<FluxObject>, sources: &mut Sources<'_>, pending: &mut Vec<Found>) {
        let applier = self.builds.len() - 1;
        let chain: Vec<usize> = std::iter::successors(Some(applier), |position| self.appliers[*position]).collect();
        for (value, written) in objects {
            if !is_flux_kustomization(&value) {
                sources.add(&value);
                continue;
            }
            let kustomization = FluxKustomization { value, written };
            let is_same = |position: &usize| {
                let other = &self.builds[*position].kustomization;
                other.name() == kustomization.name() && other.namespace() == kustomization.namespace()
            };
            match chain.iter().position(is_same) {
                // A Kustomization may apply itself, as the one that `flux bootstrap` makes does.
                Some(0) => {}
                None if chain.len() < MAX_DEPTH => pending.push(Found { kustomization, applier: Some(applier) }),
                start => {
                    let cycle =
                        chain[..=start.unwrap_or(1)].iter().rev().map(|position| &self.builds[*position].kustomization);
                    let error = cycle_error(cycle.chain([&kustomization]), "path", "applies");
                    self.diagnostics.push(error);
                }
            }
        }
    }

    fn give_up_on(&mut self, kustomization: FluxKustomization, sources: &Sources<'_>) {
        let warning = match sources.resolve(&kustomization.source()) {
            Resolution::Foreign => return self.not_followed.push(kustomization),
            Resolution::Ours(_) => kustomization
                .error("path", "is not followed, since only the cluster knows a variable in its path")
                .hint("give the variable under `substitute` in the ExpandConfig"),
            Resolution::Opaque(reason) => {
                let message =
                    format!("is not followed, since the files of {} are unknown: {reason}", kustomization.source());
                kustomization.error("sourceRef", message)
            }
        };
        self.diagnostics.push(warning.into_warning());
    }
}

/// `cycle` ends with the Kustomization that it starts with. Each one `relates` to the next through `field`.
pub fn cycle_error<'k>(cycle: impl Iterator<Item = &'k FluxKustomization>, field: &str, relates: &str) -> Diagnostic {
    let cycle: Vec<&FluxKustomization> = cycle.collect();
    let names: Vec<String> = cycle.iter().map(|member| format!("{}/{}", member.namespace(), member.name())).collect();
    let message = format!("is in a cycle of Kustomizations, where each {relates} the next: {}", names.join(" -> "));
    cycle[cycle.len() - 2].error(field, message)
}
