//! What each Kustomization of a cluster applies, in just the detail that the guards need.
//!
//! The sidecar keeps one beside each artifact. It is far cheaper than a render, since kustomize is asked only about the
//! objects whose names or marks it may change.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::children::{Outcome, Outcomes, all_children};
use super::cluster::Cluster;
use super::context::Context;
use super::graph::target_cluster;
use super::probe::{Probe, in_namespace_of};
use super::reduced_build::Member;
use crate::app::project::kustomization::{Action, Route, Step};
use crate::data::value::{FieldPath, Value, literal};
use crate::data::wildcard;
use crate::diagnostic::Diagnostics;
use crate::host::flux::pruning::Pruning;
use crate::host::flux::{FluxKustomization, is_flux_kustomization, post_build};
use crate::k8s::{self, Identity, Object, annotations};
use crate::report::diff::{Applied, Changed, KustomizationName};
use crate::report::guards::{is_precious, stub_of};

#[derive(Deserialize, Serialize)]
pub struct Inventory {
    kustomizations: Vec<Record>,
    made_by_operator: Vec<Identity>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Record {
    applied: Applied,
    /// Two records with one key have the same objects.
    key: Option<String>,
    /// A stub of each object, as one line of JSON.
    stubs: String,
}

/// What a new artifact is compared with.
#[derive(Deserialize, Serialize)]
pub enum Previous {
    Artifact(Inventory),
    /// There is no inventory of the last artifact, so these say what Flux has applied.
    Cluster(Vec<LiveKustomization>),
}

#[derive(Deserialize, Serialize)]
pub struct LiveKustomization {
    pub object: Value,
    /// A stub of each object in its `status.inventory`.
    pub applied: Vec<Value>,
}

impl Record {
    fn with_objects(&self) -> Applied {
        let objects = self.stubs.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Applied { objects, ..self.applied.clone() }
    }
}

impl Inventory {
    fn top(&self) -> Option<&KustomizationName> {
        self.kustomizations.first().map(|top| &top.applied.name)
    }

    fn changed_from(&self, other: Option<&Inventory>) -> Changed {
        let other = other.filter(|other| other.top() == self.top());
        let same: HashSet<&String> =
            other.iter().flat_map(|other| &other.kustomizations).flat_map(|it| &it.key).collect();
        let mut changed = Changed { made_by_operator: self.made_by_operator.clone(), ..Changed::default() };
        for record in &self.kustomizations {
            if record.key.as_ref().is_some_and(|key| same.contains(key)) {
                changed.objects_elsewhere += record.stubs.lines().count();
            } else {
                changed.kustomizations.push(record.with_objects());
            }
        }
        changed
    }
}

impl Cluster {
    /// Returns the inventory, and the old and the new side for [`Cluster::compare`].
    pub fn inventory(&self, previous: &Previous) -> (Inventory, Changed, Changed) {
        let mut known: HashMap<&String, &String> = HashMap::new();
        if let Previous::Artifact(earlier) = previous {
            known.extend(earlier.kustomizations.iter().filter_map(|it| Some((it.key.as_ref()?, &it.stubs))));
        }
        let mut outcomes = vec![Outcomes::new(); self.graph.nodes.len()];
        for (source, disposition, children) in &self.expansion.fates {
            outcomes[source.node].insert(source.position, Outcome::of(*disposition, children.as_ref()));
        }
        let mut inventory =
            Inventory { kustomizations: Vec::new(), made_by_operator: self.graph.made_by_operator.clone() };
        for (number, outcomes) in outcomes.iter().enumerate() {
            let key = self.key_of(number);
            let stubs = match key.as_ref().and_then(|key| known.get(key)) {
                Some(stubs) => (*stubs).clone(),
                None => self.stubs_of(number, outcomes),
            };
            inventory.kustomizations.push(Record { applied: self.describe(number), key, stubs });
        }

        let (old, new) = match previous {
            Previous::Artifact(earlier) => {
                (earlier.changed_from(Some(&inventory)), inventory.changed_from(Some(earlier)))
            }
            Previous::Cluster(live) => {
                let new = inventory.changed_from(None);
                (self.side_of(live, &new), new)
            }
        };
        (inventory, old, new)
    }

    fn stubs_of(&self, number: usize, outcomes: &Outcomes) -> String {
        let node = &self.graph.nodes[number];
        let context = Context {
            repository: &self.repository,
            cluster_folder: &self.folder,
            definitions: self.session(),
            expands: true,
            kustomize: &self.kustomize,
        };
        let probe = Probe::new(context, &node.build, outcomes);
        let mut stubs = String::new();
        let mut add = |value: Value| {
            let mut object = Object::made(value);
            if !object.is_local_config() && !object.is("kustomize.config.k8s.io", "Kustomization") {
                post_build::apply(node.flux().spec(), &node.variables, &mut object, &mut Diagnostics::default());
                stubs += &format!("{}\n", stub_of(&object.value));
            }
        };
        let mut asked = Vec::new();
        let mut take = |member: Member, object: &Value, route: &Route| {
            let is_generated = node.build.plan.resources[member.position].written_in.is_none();
            if is_generated || needs_kustomize(&node.build.plan.steps, object, route) {
                asked.push(member);
            } else {
                add(in_namespace_of(route, object));
            }
        };
        for position in (0..node.build.routes.len()).filter(|position| !probe.is_gone(*position)) {
            take(Member::resource(position), &node.build.object(position).value, &node.build.routes[position]);
        }
        for (position, children) in all_children(outcomes) {
            for (index, child) in children.parse().iter().enumerate() {
                let route = node.build.plan.route(position, &child.value);
                take(Member { position, child: Some(index) }, &child.value, &route);
            }
        }

        match probe.ask(&asked, &|member| probe.object(member).clone(), false, false) {
            Ok(answers) => answers.into_iter().for_each(|(_, value)| add(value)),
            // Where kustomize may not run, or fails as Flux's own will, an object goes by the name that is written.
            Err(_) => {
                for member in asked {
                    let (route, object) = (probe.route(member), probe.object(member));
                    let (prefix, suffix) = route.whole_affixes();
                    let mut value = in_namespace_of(&route, &object.value);
                    if !matches!(object.kind(), "Namespace" | "CustomResourceDefinition") {
                        value.map_at(&["metadata"]).insert("name", format!("{prefix}{}{suffix}", object.name()));
                    }
                    add(value);
                }
            }
        }
        stubs
    }

    /// Makes an old side of the live Kustomizations that this cluster's tree will serve, or has served.
    fn side_of(&self, live: &[LiveKustomization], new: &Changed) -> Changed {
        let in_tree: BTreeMap<&KustomizationName, &Applied> =
            new.kustomizations.iter().map(|it| (&it.name, it)).collect();
        let has_named_top = new.kustomizations.first().is_some_and(|top| !top.name.name.is_empty());
        let stubs = live.iter().flat_map(|one| &one.applied);
        let applied_by_flux: HashSet<Identity> =
            stubs.filter(|it| is_flux_kustomization(it)).map(Identity::of).collect();
        let names = Names::of(new);
        let mut old = Changed { made_by_operator: new.made_by_operator.clone(), ..Changed::default() };
        for LiveKustomization { object, applied } in live {
            let flux = FluxKustomization { value: object.clone(), written: None };
            let name = KustomizationName::of(&flux, "");
            let reads_this = self.repository.known_as.contains(&flux.source());
            let later = in_tree.get(&name).copied();
            let is_top = later.map_or(!has_named_top && reads_this && flux.folder() == self.folder, |it| it.is_top);
            if later.is_none() && !is_top && !(reads_this && applied_by_flux.contains(&Identity::of(object))) {
                continue;
            }
            let mut objects: Vec<Value> = applied.iter().map(|stub| names.as_in_tree(stub)).collect();
            // The objects of a remote base are not known here, and none of them is a child.
            if self
                .graph
                .builds()
                .any(|build| build.plan.has_remote_part() && build.kustomization.to_string() == name.title)
            {
                objects.retain(|stub| annotations::parent_of(stub).is_some());
            }
            old.kustomizations.push(Applied {
                cluster: later.map_or_else(|| target_cluster(&flux, "").to_string(), |it| it.cluster.clone()),
                name,
                folder: flux.folder(),
                is_top,
                pruning: Pruning::of(flux.spec()),
                folder_digest: String::new(),
                folder_has_changed: false,
                objects,
            });
        }
        old
    }
}

/// Whether kustomize may remove an object, or change its name or one of its marks.
fn needs_kustomize(steps: &[Step], object: &Value, route: &Route) -> bool {
    let may_change_identity = |number: &usize| match &steps[*number].action {
        Action::Patch(patch) => {
            let deletes = patch.body.documents().iter().any(|document| document.value.get("$patch").is_some());
            let marks = ["labels", "annotations"].map(|section| FieldPath::of(&["metadata", section]));
            deletes
                || !patch.renaming().changes_nothing()
                || marks.iter().any(|mark| !patch.mentions(object, mark).is_empty())
        }
        _ => true,
    };
    let matters_in_full = is_precious(object) || is_flux_kustomization(object);
    !route.affixes.is_empty()
        || route.has_namespace_plugin
        || route.edited_by.iter().any(may_change_identity)
        || matters_in_full
            && (route.is_decorated
                || !route.edited_by.is_empty()
                || route.namespace.is_some() && object["kind"].text() == "Namespace")
        || object["metadata"]["annotations"].get(annotations::NEEDS_HASH_INTERNAL).is_some()
}

/// Finds the object of the tree that a live object is. A cluster has filled in variables and namespaces.
struct Names<'n> {
    by_name: HashMap<[&'n str; 3], Vec<&'n Value>>,
    with_variables: Vec<&'n Value>,
}

fn kind_and_name(object: &Value) -> [&str; 3] {
    [k8s::group_of(object["apiVersion"].text()), object["kind"].text(), object["metadata"]["name"].text()]
}

impl<'n> Names<'n> {
    fn of(new: &'n Changed) -> Names<'n> {
        let mut names = Names { by_name: HashMap::new(), with_variables: Vec::new() };
        for object in new.objects() {
            if object["metadata"]["name"].text().contains("${") {
                names.with_variables.push(object);
            } else {
                names.by_name.entry(kind_and_name(object)).or_default().push(object);
            }
        }
        names
    }

    /// Returns the stub with the name and the spec that it has in the tree, if it is there. It keeps its live marks.
    fn as_in_tree(&self, live: &Value) -> Value {
        let (wanted, namespace) = (kind_and_name(live), live["metadata"]["namespace"].text());
        let is_it = |object: &&&Value| {
            let ([group, kind, name], written) = (kind_and_name(object), object["metadata"]["namespace"].text());
            let has_namespace = namespace.is_empty() || written.is_empty() || may_become(written, namespace);
            [group, kind] == wanted[..2] && may_become(name, wanted[2]) && has_namespace
        };
        let candidates = self.by_name.get(&wanted).into_iter().flatten().chain(&self.with_variables);
        let is_exact = |object: &&&Value| object["metadata"]["namespace"].text() == namespace;
        let Some(found) = candidates.clone().filter(is_it).find(is_exact).or_else(|| candidates.clone().find(is_it))
        else {
            return live.clone();
        };
        let mut stub = (*found).clone();
        for section in ["labels", "annotations"] {
            stub.map_at(&["metadata"]).insert(section, live["metadata"].get(section).cloned().unwrap_or(literal!({})));
        }
        stub
    }
}

/// Whether postBuild may turn `written` into `live`.
fn may_become(written: &str, live: &str) -> bool {
    let mut parts: Vec<&str> = written.split("${").collect();
    for part in parts.iter_mut().skip(1) {
        *part = part.split_once('}').map_or("", |(_, after)| after);
    }
    wildcard::matches_parts(&parts, live)
}
