//! Finds objects as Flux will apply them, for look-ups and for the variables of postBuild.
//!
//! An object may take a run of kustomize to know. So only those that may answer a question are worked out.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::children::{Findings, Outcome, all_children};
use super::context::Context;
use super::graph::{Graph, Node};
use super::items::Items;
use super::patched;
use super::probe::{Probe, in_namespace_of};
use super::reduced_build::Member;
use crate::app::project::kustomization::{Action, Route};
use crate::app::project::progress;
use crate::data::value::{Str, Value};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{Lookups, Origin, Question, Visible};
use crate::host::flux::post_build;
use crate::k8s::sops;
use crate::k8s::{Identity, Object, group_of, is_local_config};

/// The names that are asked for, by group and kind. They are `None` if any name is.
#[derive(Default)]
struct Wanted(HashMap<(Str, Str), Option<HashSet<Str>>>);

impl Wanted {
    fn add(&mut self, Question { group, kind, name }: &Question) {
        let names = self.0.entry((group.clone(), kind.clone())).or_insert_with(|| Some(HashSet::new()));
        match (names.as_mut(), name) {
            // A generated object gets a hash at the end of its name.
            (Some(names), Some(name)) => {
                names.extend([name.clone(), name.rsplit_once('-').unwrap_or_default().0.into()])
            }
            _ => *names = None,
        }
    }

    fn has_kind_of(&self, object: &Value) -> Option<&Option<HashSet<Str>>> {
        self.0.get(&(group_of(object["apiVersion"].text()).into(), object["kind"].text().into()))
    }

    fn may_be(&self, object: &Value, route: &Route) -> bool {
        match self.has_kind_of(object) {
            _ if route.may_change_kind() => true,
            None => false,
            Some(None) => true,
            Some(Some(wanted)) => {
                route.possible_names(object).is_none_or(|names| names.iter().any(|name| wanted.contains(*name)))
            }
        }
    }
}

/// Returns the objects of a build that may be wanted, apart from build-time parents and children.
fn find(probe: &Probe<'_>, node: &Node, wanted: &Wanted, children: Vec<Member>) -> Result<Vec<Visible>, Diagnostic> {
    let build = probe.build;
    let mut answers = Vec::new();
    let (mut applied, mut local) = (children, Vec::new());
    for (position, route) in build.routes.iter().enumerate() {
        let object = build.object(position);
        if !wanted.may_be(&object.value, route) || probe.context.is_build_time_parent(object) {
            continue;
        }
        // Flux applies neither an observation nor local configuration, so they get no prefix and no common label.
        let is_consumed = matches!(probe.outcomes.get(&position), Some(Outcome::Consumed));
        if is_consumed || build.has_errors() || object.is_local_config() && !patched::needs_kustomize(route) {
            answers.push((Some(Member::resource(position)), in_namespace_of(route, &object.value)));
        } else if object.is_local_config() {
            local.push(position);
        } else if !probe.is_gone(position) {
            applied.push(Member::resource(position));
        }
    }
    let local = patched::ask(probe, &local, &|_| false)?;
    answers.extend(local.into_iter().map(|(position, object)| (Some(Member::resource(position)), object.value)));
    if !build.has_errors() {
        answers.extend(probe.as_built(&applied, false)?);
    }

    let mut found = Vec::new();
    for (member, value) in answers.into_iter().filter(|(_, value)| wanted.has_kind_of(value).is_some()) {
        let mut object = Object::made(value);
        post_build::apply(node.flux().spec(), &node.variables, &mut object, &mut Diagnostics::default());
        found.push(Visible {
            written_name: member.map_or(&object, |member| probe.object(member)).name().into(),
            obstacle: member.and_then(|member| obstacle(probe, member, &object.identity())),
            name_scope: member.map_or(node.cluster.clone(), |member| node.name_scope(&probe.route(member))),
            value: object.value,
            cluster: node.cluster.clone(),
            ..Visible::default()
        });
    }
    Ok(found)
}

/// Returns why an object's content cannot be known, if Flux decrypts something that goes into it.
fn obstacle(probe: &Probe<'_>, member: Member, identity: &Identity) -> Option<String> {
    let route = probe.route(member);
    if route.meets_illegible_patch {
        return Some(format!("{identity} may be changed by a patch that is encrypted with SOPS"));
    }
    for (number, step) in probe.build.plan.steps.iter().enumerate() {
        let is_edited = || route.edited_by.contains(&number);
        let is_generated = match &step.action {
            Action::Patch(patch) if is_edited() && patch.is_encrypted() => {
                return Some(format!("{identity} is changed by a patch that is encrypted with SOPS"));
            }
            Action::Generate(position) => member == Member::resource(*position),
            Action::Merge(_) => is_edited(),
            _ => false,
        };
        let mut inputs = step.inputs.iter().filter(|_| is_generated);
        if let Some(input) =
            inputs.find(|input| input.file.text().is_ok_and(|source| sops::is_encrypted_file(&source.text)))
        {
            return Some(format!("{identity} is generated from {}, which is encrypted with SOPS", input.file.name()));
        }
    }
    None
}

/// Returns all that can answer `questions`. `others` are the parents of the folders that name a function.
pub fn lookups(
    context: Context<'_>,
    graph: &Graph,
    findings: &Findings,
    items: &mut Items,
    others: Vec<Visible>,
    questions: &BTreeSet<Question>,
) -> Lookups {
    let mut wanted = Wanted::default();
    questions.iter().for_each(|question| wanted.add(question));
    if questions.is_empty() {
        return Lookups::default();
    }
    let mut all: Vec<Visible> = others.into_iter().filter(|other| wanted.has_kind_of(&other.value).is_some()).collect();
    for (item, source) in items.items.iter().zip(&items.sources) {
        let is_expanded = item.origin != Origin::LeftAlone && !item.placement.is_deleted;
        if is_expanded && wanted.has_kind_of(&item.object.value).is_some() && context.is_build_time_parent(&item.object)
        {
            all.push(Visible {
                value: item.object.value.clone(),
                written_name: item.object.name().into(),
                builds: vec![source.node],
                cluster: item.placement.cluster.clone(),
                name_scope: item.placement.name_scope.clone(),
                affixes: graph.nodes[source.node].build.routes[source.position].whole_affixes(),
                ..Visible::default()
            });
        }
    }
    let results = progress::map("look-ups", &graph.nodes, |node| {
        find(&Probe::new(context, &node.build, findings.of_build(node.build.id)), node, &wanted, Vec::new())
    });
    for (number, result) in results.into_iter().enumerate() {
        match result {
            Ok(found) => all.extend(found.into_iter().map(|visible| Visible { builds: vec![number], ..visible })),
            Err(error) => {
                items.diagnostics.push(error);
                all.extend(unknowable(&graph.nodes[number], &wanted));
            }
        }
    }
    Lookups::new(wanted.0.into_keys().collect(), merge_copies(all))
}

/// Stands in for the objects of a build that fails, so that a look-up does not report them as missing.
fn unknowable(node: &Node, wanted: &Wanted) -> Vec<Visible> {
    let mut objects = Vec::new();
    for (position, route) in node.build.routes.iter().enumerate() {
        let object = node.build.object(position);
        if wanted.may_be(&object.value, route) {
            let obstacle = Some(format!("{} cannot be known, since {} does not build", object.identity(), node.flux()));
            let (value, cluster) = (in_namespace_of(route, &object.value), node.cluster.clone());
            objects.push(Visible {
                value,
                written_name: object.name().into(),
                cluster,
                obstacle,
                ..Visible::default()
            });
        }
    }
    objects
}

/// An object that several builds give in one form counts once.
fn merge_copies(all: Vec<Visible>) -> Vec<Visible> {
    let mut merged: Vec<Visible> = Vec::new();
    let mut positions: HashMap<(Str, Str, Str, String), usize> = HashMap::new();
    for visible in all {
        let key = (
            visible.cluster.clone(),
            visible.name_scope.clone(),
            visible.written_name.clone(),
            visible.value.to_string(),
        );
        match positions.get(&key) {
            Some(&position) if merged[position].obstacle == visible.obstacle => {
                merged[position].builds.extend(visible.builds)
            }
            _ => {
                positions.insert(key, merged.len());
                merged.push(visible);
            }
        }
    }
    for visible in &mut merged {
        visible.builds.sort_unstable();
    }
    merged
}

/// The ConfigMaps and Secrets that `substituteFrom` names, by their cluster and identity.
pub type VariableSources = HashMap<(Str, Identity), Value>;

/// Returns what an entry of a Kustomization's `substituteFrom` names.
pub fn variable_source(home: &Str, namespace: &str, reference: &Value) -> (Str, Identity) {
    let (kind, name) = (reference["kind"].text().into(), reference["name"].text().into());
    (home.clone(), Identity { group: Str::default(), kind, namespace: namespace.into(), name })
}

/// One that two builds give in different forms is left out, since either may be the one in the cluster.
pub fn variable_sources(context: Context<'_>, graph: &mut Graph, findings: &Findings) -> VariableSources {
    let mut wanted = Wanted::default();
    let mut named = HashSet::new();
    for node in &graph.nodes {
        for reference in node.flux().spec()["postBuild"]["substituteFrom"].items() {
            let (home, identity) = variable_source(&node.home, node.flux().namespace(), reference);
            wanted.add(&Question {
                group: Str::default(),
                kind: identity.kind.clone(),
                name: Some(identity.name.clone()),
            });
            named.insert((home, identity));
        }
    }
    let mut sources = VariableSources::new();
    if named.is_empty() {
        return sources;
    }
    let names: HashSet<&str> = named.iter().map(|(_, identity)| identity.name.as_str()).collect();
    let results = progress::map("variables", &graph.nodes, |node| {
        let probe = Probe::new(context, &node.build, findings.of_build(node.build.id));
        let mut children = Vec::new();
        for (position, made) in all_children(probe.outcomes) {
            let (prefix, suffix) = node.build.routes[position].whole_affixes();
            let is_named =
                |name: &Str| name.contains('$') || names.contains(format!("{prefix}{name}{suffix}").as_str());
            let indexes = made.configuration.iter().filter(|(_, name)| is_named(name));
            children.extend(indexes.map(|(index, _)| Member { position, child: Some(*index) }));
        }
        find(&probe, node, &wanted, children)
    });
    let mut doubtful = HashSet::new();
    for result in results {
        for visible in result.map_err(|error| graph.diagnostics.push(error)).unwrap_or_default() {
            let key = (visible.cluster, Identity::of(&visible.value));
            if !named.contains(&key) || is_local_config(&visible.value) {
                continue;
            }
            let differs = sources.get(&key).is_some_and(|other| other["data"] != visible.value["data"]);
            if differs || visible.obstacle.is_some() {
                doubtful.insert(key.clone());
            }
            sources.insert(key, visible.value);
        }
    }
    sources.retain(|key, _| !doubtful.contains(key));
    sources
}
