//! Follows the Flux Kustomizations of a repository, starting from a cluster folder.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::build::Build;
use super::children::{Children, Findings, Outcome};
use super::context::Context;
use super::discovery::{self, FluxObject};
use super::function::FunctionBuilds;
use super::graph::{Graph, Node, cycle_error, target_cluster};
use super::items::{self, Items};
use super::listed;
use super::probe::Probe;
use super::reduced_build::Member;
use super::search::{VariableSources, variable_source};
use super::sources::{Resolution, Sources, Views};
use super::view::View;
use crate::app::project::file::Files;
use crate::app::project::progress;
use crate::data::value::{Str, Value};
use crate::expand::{HostPolicy, Inputs, Lookups, Settings};
use crate::host::flux::{FluxKustomization, Variables, is_flux_kustomization};
use crate::k8s::Identity;

/// A chain of Kustomizations that comes back to one folder this often renames itself without end.
const MAX_VISITS: usize = 64;
const SAME_URL: &str = "has the URL of this repository, but is not hydrated";
const INCLUDED: &str = "includes a source of this repository that is not hydrated";

/// Walks the graph, as often as is needed. It reads each build only once.
pub struct Walker<'a> {
    context: Context<'a>,
    function_builds: FunctionBuilds<'a>,
    views: Views,
    builds: Mutex<HashMap<String, Arc<Build>>>,
}

/// A Kustomization that has been found. The other fields are as in a [`Node`].
struct Found {
    kustomization: FluxKustomization,
    applier: Option<usize>,
    member: Option<Member>,
    home: Str,
}

/// The state of one walk.
struct Walk<'w, 'a> {
    walker: &'w Walker<'a>,
    findings: &'w mut Findings,
    variable_sources: &'w VariableSources,
    graph: Graph,
    /// The sources of each cluster.
    sources: BTreeMap<Str, Sources<'w>>,
    pending: Vec<Found>,
    /// The specs that have been followed, by the cluster, the namespace and the name of their Kustomization.
    followed: HashMap<[Str; 3], Vec<Value>>,
    visits: HashMap<String, usize>,
}

impl<'a> Walker<'a> {
    pub fn new(context: Context<'a>, settings: &Settings) -> Walker<'a> {
        let function_builds = FunctionBuilds::new(context, settings);
        Walker { context, function_builds, views: Views::default(), builds: Mutex::default() }
    }

    pub fn walk(&self, findings: &mut Findings, variable_sources: &VariableSources) -> Graph {
        let (graph, sources, pending, followed, visits) = Default::default();
        let mut walk = Walk { walker: self, findings, variable_sources, graph, sources, pending, followed, visits };
        let kustomization = walk.find_top();
        walk.pending.push(Found { kustomization, applier: None, member: None, home: Str::default() });
        walk.follow_all();
        walk.add_listed_folders();
        walk.follow_all();
        walk.finish()
    }

    fn build(&self, kustomization: &FluxKustomization, home: &str, view: &Arc<View>) -> Arc<Build> {
        let key = format!("{} {home} {kustomization} {}", view.key, kustomization.spec());
        let lock = || self.builds.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(build) = lock().get(&key) {
            return build.clone();
        }
        let build = self.function_builds.replace(Build::read(self.context, kustomization, view, &Files::new()));
        lock().entry(key).or_insert(Arc::new(build)).clone()
    }
}

impl<'w> Walk<'w, '_> {
    fn sources_in(&mut self, cluster: &Str) -> &mut Sources<'w> {
        let (context, views) = (self.walker.context, &self.walker.views);
        let of_cluster_folder = self.sources.get("").and_then(|sources| sources.of_cluster_folder.clone());
        self.sources.entry(cluster.clone()).or_insert_with(|| {
            let mut sources = Sources::new(context.repository, views, &context.definitions.config.flux.sources);
            sources.of_cluster_folder = of_cluster_folder;
            sources
        })
    }

    /// The Kustomization that applies the cluster folder is usually in that folder, and may patch what it applies.
    fn find_top(&mut self) -> FluxKustomization {
        let context = self.walker.context;
        let stand_in = FluxKustomization::of_cluster_folder(context.cluster_folder);
        let Resolution::Ours(view) = self.sources_in(&Str::default()).resolve(&stand_in.source()) else {
            return stand_in;
        };
        let build = self.walker.build(&stand_in, "", &view);
        let top = Found { kustomization: stand_in.clone(), applier: None, member: None, home: Str::default() };
        self.look_ahead(&[self.node_of(top, build.clone())]);
        let probe = Probe::new(context, &build, self.findings.of_build(build.id));
        let objects = match discovery::as_applied(&probe, &Variables::default()) {
            Ok(objects) if !build.has_errors() => objects,
            // The Kustomization's own settings may mend the build, so it is looked for as it is written.
            _ => discovery::as_written(&probe),
        };

        let sources = self.sources_in(&Str::default());
        let mut candidates = Vec::new();
        for FluxObject { value, written, .. } in objects {
            if is_flux_kustomization(&value) {
                candidates.push(FluxKustomization { value, written });
            } else if value["kind"].text() != "ArtifactGenerator" {
                // A generated artifact cannot hold the folder that makes it.
                sources.add(&value);
            }
        }
        candidates.retain(|candidate| {
            candidate.folder() == context.cluster_folder && candidate.spec().get("kubeConfig").is_none()
        });
        let named = candidates.iter().position(|candidate| sources.is_named(&candidate.source()));
        // Many sources are read from their root, so there the path says nothing unless it is the only one.
        let is_evident = candidates.len() == 1 || !context.cluster_folder.is_empty() && !candidates.is_empty();
        let Some(position) = named.or(if is_evident { Some(0) } else { None }) else { return stand_in };
        let top = candidates.swap_remove(position);
        sources.of_cluster_folder = Some(top.source());
        if matches!(sources.resolve(&top.source()), Resolution::Ours(_)) { top } else { stand_in }
    }

    fn follow_all(&mut self) {
        loop {
            let ready = self.take_ready();
            if ready.is_empty() {
                return;
            }
            self.follow(ready);
        }
    }

    /// A folder that a Kustomization has led to is built as that one says, and not a second time.
    fn add_listed_folders(&mut self) {
        let context = self.walker.context;
        let Some(source) = self.graph.nodes.first().map(|top| top.flux().source()) else { return };
        for folder in listed::folders(context, &mut self.graph.diagnostics) {
            if !self.visits.contains_key(&folder) {
                let config = context.definitions.config_object.clone();
                let kustomization = FluxKustomization::of_listed_folder(&folder, &source, config);
                self.pending.push(Found { kustomization, applier: None, member: None, home: Str::default() });
            }
        }
    }

    /// A source may turn up after the Kustomization that reads it, so those that are not ready stay pending.
    fn take_ready(&mut self) -> Vec<(Found, Arc<View>)> {
        let mut ready = Vec::new();
        for found in std::mem::take(&mut self.pending) {
            let kustomization = &found.kustomization;
            match self.sources_in(&found.home).resolve(&kustomization.source()) {
                Resolution::Ours(view) if !kustomization.spec()["path"].text().contains("${") => {
                    let specs = self.followed.entry(found.key()).or_default();
                    if !specs.contains(kustomization.spec()) {
                        specs.push(kustomization.spec().clone());
                        *self.visits.entry(kustomization.folder()).or_default() += 1;
                        ready.push((found, view));
                    }
                }
                _ => self.pending.push(found),
            }
        }
        ready
    }

    fn follow(&mut self, ready: Vec<(Found, Arc<View>)>) {
        let walker = self.walker;
        let builds = progress::map("Flux Kustomizations", &ready, |(found, view)| {
            walker.build(&found.kustomization, &found.home, view)
        });
        let nodes: Vec<Node> =
            ready.into_iter().zip(builds).map(|((found, _), build)| self.node_of(found, build)).collect();
        self.look_ahead(&nodes);
        let findings = &*self.findings;
        let discoveries = progress::map("Flux Kustomizations", &nodes, |node| {
            discovery::as_applied(
                &Probe::new(walker.context, &node.build, findings.of_build(node.build.id)),
                &node.variables,
            )
        });
        for (node, discovery) in nodes.into_iter().zip(discoveries) {
            self.graph.diagnostics.append(node.build.plan.diagnostics.clone());
            if let Some(name) = node.variables.invalid_name() {
                let error = node.flux().error("postBuild", format!("Flux refuses `{name}` as the name of a variable"));
                self.graph.diagnostics.push(error.hint("use only letters, digits and `_`, and start with no digit"));
            }
            self.graph.nodes.push(node);
            match discovery {
                Ok(objects) => objects.into_iter().for_each(|object| self.take_in(object)),
                Err(errors) => self.graph.diagnostics.append(errors),
            }
        }
    }

    fn node_of(&self, Found { kustomization, applier, member, home }: Found, build: Arc<Build>) -> Node {
        let (spec, namespace) = (kustomization.spec(), kustomization.namespace());
        let cluster = target_cluster(&kustomization, &home);
        let variables =
            Variables::of(spec, |reference| self.variable_sources.get(&variable_source(&home, namespace, reference)));
        Node { build, applier, member, home, cluster, variables }
    }

    /// Expands the new parents that are likely to lead further, so that a chain of them takes no round for each link.
    /// Look-ups have no answers here, and the whole run has the last word.
    fn look_ahead(&mut self, nodes: &[Node]) {
        let context = self.walker.context;
        if self.findings.kinds_that_shape_the_graph.is_empty() {
            return;
        }
        let needed = items::needed_by_kustomize(context, nodes.iter().map(|node| &*node.build));
        let mut all = Items::default();
        for (number, node) in nodes.iter().enumerate() {
            let outcomes = self.findings.of_build(node.build.id);
            let mut positions = Vec::new();
            for (position, object) in node.build.plan.written() {
                if self.findings.kinds_that_shape_the_graph.contains(object.kind()) && !outcomes.contains_key(&position)
                {
                    positions.push(position);
                }
            }
            all.append(Items::of(&Probe::new(context, &node.build, outcomes), node, number, &positions, &needed));
        }
        let mut inputs = Inputs::new("", HostPolicy::Hydrate, Vec::new());
        (inputs.items, inputs.lookups) = (all.items, Some(Lookups::default()));
        let session = context.definitions.for_inputs(inputs, &context.definitions.secrets);
        let outcomes = items::outcomes_so_far(&session.run(|_, children| Children::of(children)), all.sources.len());
        for ((source, item), outcome) in all.sources.iter().zip(session.items()).zip(outcomes) {
            if matches!(outcome, Outcome::Expanded(_)) {
                self.findings.record(nodes[source.node].build.id, source.position, item.object.kind(), outcome);
            }
        }
    }

    /// Takes in an object that the last node applies.
    fn take_in(&mut self, FluxObject { value, member, written, is_made_by_operator }: FluxObject) {
        let applier = self.graph.nodes.len() - 1;
        let home = self.graph.nodes[applier].cluster.clone();
        if is_made_by_operator {
            self.graph.made_by_operator.push(Identity::of(&value));
        }
        if !is_flux_kustomization(&value) {
            return self.sources_in(&home).add(&value);
        }
        let found = Found { kustomization: FluxKustomization { value, written }, applier: Some(applier), member, home };
        let (kustomization, folder) = (&found.kustomization, found.kustomization.folder());
        if is_made_by_operator && found.home.is_empty() && folder == self.walker.context.cluster_folder {
            // This one applies the cluster folder, which has been built already.
            self.sources_in(&found.home).of_cluster_folder.get_or_insert(kustomization.source());
            return;
        }

        let is_same = |node: &Node| {
            node.home == found.home
                && (node.flux().namespace(), node.flux().name()) == (kustomization.namespace(), kustomization.name())
        };
        let mut start = None;
        if self.followed.contains_key(&found.key()) {
            start = self.graph.chain(applier).position(is_same);
        }
        if start.is_none() && self.visits.get(&folder).is_some_and(|visits| *visits >= MAX_VISITS) {
            let visits = self.graph.chain(applier).filter(|node| node.build.folder == folder);
            start = visits.skip(MAX_VISITS - 1).map(|_| 1).next();
        }
        match start {
            None => self.pending.push(found),
            // A Kustomization may apply itself, as the one that `flux bootstrap` makes does.
            Some(0) => {}
            Some(start) => {
                let cycle: Vec<&Node> = self.graph.chain(applier).take(start + 1).collect();
                let error =
                    cycle_error(cycle.into_iter().rev().map(Node::flux).chain([kustomization]), "path", "applies");
                self.graph.diagnostics.push(error);
            }
        }
    }

    fn finish(mut self) -> Graph {
        let context = self.walker.context;
        for (number, node) in self.graph.nodes.iter().enumerate() {
            if number > 0 && node.applier.is_none() {
                self.graph.listed.push(number);
            } else if let Some(reason) =
                self.sources[&node.home].why_not_hydrated(&node.flux().source(), context.cluster_folder)
            {
                self.graph.unhydrated.push((number, reason));
            }
        }
        self.graph.sidecar_sources = self.sources[""].hydrated_for(context.cluster_folder);
        let by_url: HashMap<&Str, _> =
            self.sources.iter().map(|(home, sources)| (home, sources.named_by_url())).collect();
        for Found { kustomization, home, .. } in self.pending {
            let (sources, source) = (&self.sources[&home], kustomization.source());
            let warning = match sources.resolve(&source) {
                Resolution::Foreign => {
                    let namesake = sources.url_of(&source).and_then(|url| by_url[&home].get(url));
                    let mut copies = Vec::new();
                    if let Some(&namesake) = namesake {
                        copies.push((namesake.clone(), kustomization.folder(), SAME_URL));
                    }
                    for (included, folder) in sources.unhydrated_includes(&source, &kustomization.folder()) {
                        copies.push((included, folder, INCLUDED));
                    }
                    for (ours, folder, way) in copies {
                        if let Resolution::Ours(view) = sources.resolve(&ours) {
                            let mut there = kustomization.clone();
                            there.value.map_at(&["spec"]).insert("path", folder);
                            self.graph.foreign_copies.push((Build::read(context, &there, &view, &Files::new()), way));
                        }
                    }
                    self.graph.not_followed.push(kustomization);
                    continue;
                }
                Resolution::Ours(_) => kustomization
                    .error("path", "is not followed, since only the cluster knows a variable in its path")
                    .hint("give the variable under `substitute` in the ExpandConfig"),
                Resolution::Opaque(reason) => kustomization
                    .error("sourceRef", format!("is not followed, since the files of {source} are unknown: {reason}")),
            };
            self.graph.diagnostics.push(warning.into_warning());
        }
        self.graph
    }
}

impl Found {
    fn key(&self) -> [Str; 3] {
        [self.home.clone(), self.kustomization.namespace().into(), self.kustomization.name().into()]
    }
}
