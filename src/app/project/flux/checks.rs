//! Finds mistakes that show only when the whole cluster is known.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::aim;
use super::build::Build;
use super::children::{all_children, children_at};
use super::context::Context;
use super::graph::{Graph, cycle_error};
use super::probe::Probe;
use super::reduced_build::Member;
use super::rounds::Settled;
use crate::api::action;
use crate::api::policy::is_policy;
use crate::app::io::files::has_manifest_extension;
use crate::app::project::kustomization::{Action, Step};
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::action::refuse_renaming;
use crate::expand::definition::policies::Policy;
use crate::expand::definition::{Draft, is_definition};
use crate::expand::{Session, conflict, has_settings, is_same_config, is_support};
use crate::host::flux::folder_of;
use crate::k8s::{GROUP, Object, Scope, annotations};

pub fn all(context: Context<'_>, Settled { graph, session, findings, sources, .. }: &Settled) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    let probes: Vec<Probe<'_>> =
        graph.builds().map(|build| Probe::new(context, build, findings.of_build(build.id))).collect();
    for probe in &probes {
        aimed_at_nested_parents(probe, &mut diagnostics);
        diagnostics.extend(aimed_at_both(probe));
        diagnostics.extend(renamed_actions(probe));
        for (_, object) in probe.build.plan.written() {
            diagnostics.extend(misplaced_support(probe.build, object, session));
        }
    }
    let mut moved: BTreeMap<usize, BTreeMap<usize, &Object>> = BTreeMap::new();
    for (source, item) in sources.iter().zip(session.items()).filter(|(source, _)| source.is_moved_by_patch) {
        if session.definition_of(&item.object).is_some_and(|definition| definition.scope == Scope::Namespaced) {
            moved.entry(source.node).or_default().insert(source.position, &item.object);
        }
    }
    for (node, parents) in moved {
        diagnostics.extend(children_left_behind(&probes[node], &parents).err());
    }
    diagnostics.extend(dependency_cycle(graph));
    unlisted_parents(context, graph, &mut diagnostics);
    diagnostics
}

/// A parent that a definition makes is in no file, so kustomize never sees it.
fn aimed_at_nested_parents(probe: &Probe<'_>, diagnostics: &mut Diagnostics) {
    let plan = &probe.build.plan;
    let mut aimed = BTreeMap::new();
    for (position, children) in all_children(probe.outcomes) {
        for nested in &children.nested_parents {
            for number in plan.route(position, nested).edited_by {
                let names_kinds = match &plan.steps[number].action {
                    Action::Patch(patch) => patch.target.names_kinds(),
                    Action::Replacement(replacement) => {
                        replacement.targets.iter().all(|(target, _)| target.names_kinds())
                    }
                    _ => false,
                };
                if names_kinds {
                    aimed.entry(number).or_insert((position, nested));
                }
            }
        }
    }
    if aimed.is_empty() {
        return;
    }
    let members = (0..probe.build.routes.len()).map(Member::resource).chain(probe.children());
    let useful_steps: HashSet<usize> = members.flat_map(|member| probe.route(member).edited_by.clone()).collect();
    for (number, (position, nested)) in aimed {
        let message = format!(
            "{}: this cannot reach {}, which a definition makes and expands before kustomize runs",
            probe.build.kustomization,
            crate::k8s::Identity::of(nested)
        );
        let mut error = Diagnostic::error(message).also("its parent", Site::name_of(probe.build.object(position)));
        error.site = plan.steps[number].site.clone();
        let error = error.hint("aim it at the parent that is written, or at a child");
        diagnostics.push(if useful_steps.contains(&number) { error.into_warning() } else { error });
    }
}

/// Flux will run a patch again on the hydrated files, where a target with no kind may find the children.
fn aimed_at_both(probe: &Probe<'_>) -> Vec<Diagnostic> {
    let build = probe.build;
    let mut warnings = BTreeMap::new();
    for (position, children) in all_children(probe.outcomes) {
        for &number in &build.routes[position].edited_by {
            let step = &build.plan.steps[number];
            let is_metadata = |field: &FieldPath| field.below(&FieldPath::of(&["metadata"])).is_some();
            if warnings.contains_key(&number) || aim::fields_written_by_any_kind(step).iter().all(is_metadata) {
                continue;
            }
            let is_reached = |child: &&Object| build.plan.route(position, &child.value).edited_by.contains(&number);
            if let Some(child) = children.objects().iter().find(is_reached) {
                let parent = build.object(position);
                let message = format!("this changes it, and may then change its child {} too", child.identity());
                let mut warning = Diagnostic::warning(message).about(parent).hint("give the target a `kind`");
                warning.site = step.site.clone();
                warnings.insert(number, warning);
            }
        }
    }
    warnings.into_values().collect()
}

fn renamed_actions(probe: &Probe<'_>) -> Vec<Diagnostic> {
    let build = probe.build;
    let mut errors = Vec::new();
    for (position, children) in all_children(probe.outcomes) {
        if children.has_action && !build.routes[position].affixes.is_empty() {
            let mut error = refuse_renaming(build.object(position));
            let is_its_affix =
                |step: &&Step| matches!(step.action, Action::Affixes { .. }) && step.reach.contains(&position);
            if let Some(site) = build.plan.steps.iter().find(is_its_affix).and_then(|step| step.site.clone()) {
                error = error.also("given here", site);
            }
            errors.push(error);
        }
    }
    errors
}

/// A patch that moves a parent to a namespace may not move its children, which a `namespace` field then takes back.
fn children_left_behind(probe: &Probe<'_>, parents: &BTreeMap<usize, &Object>) -> Result<(), Diagnostic> {
    let mut members = Vec::new();
    for &position in parents.keys().filter(|position| probe.build.routes[**position].namespace.is_some()) {
        let count = children_at(probe.outcomes, position).map_or(0, |children| children.objects().len());
        members.extend((0..count).map(|index| Member { position, child: Some(index) }));
    }
    for (member, built) in probe.ask(&members, &|member| probe.object(member).clone(), false, false)? {
        let Some(member) = member else { continue };
        let (parent, child, built) = (parents[&member.position], probe.object(member), Object::made(built));
        if child.namespace() == parent.namespace() && ![child.namespace(), ""].contains(&built.namespace()) {
            let message = format!(
                "a patch moves it to `{}`, but kustomize puts its child {} {} in `{}`",
                parent.namespace(),
                child.kind(),
                child.name(),
                built.namespace()
            );
            let site = Site::field(parent, FieldPath::of(&["metadata", "namespace"]));
            let error = Diagnostic::error(message).about(parent).at(site);
            return Err(
                error.hint("set the namespace with the `namespace` field, or let the patch move the children too")
            );
        }
    }
    Ok(())
}

/// Only the cluster's config says what expands, so a config or a definition in a build has no effect.
fn misplaced_support(build: &Build, object: &Object, session: &Session) -> Option<Diagnostic> {
    if object.group() != GROUP || object.kind() == action::KIND || !is_support(object) {
        return None;
    }
    let about = |error: Diagnostic| error.about(object).at(Site::name_of(object));
    if !object.is_local_config() {
        let message = format!("{} would apply this, but no cluster has such a kind", build.kustomization);
        let hint = format!("annotate it `{}: \"true\"`, or move it out of the build", annotations::LOCAL_CONFIG);
        return Some(about(Diagnostic::error(message)).hint(hint));
    }
    if has_settings(object) {
        return match &session.config_object {
            Some(chosen) if is_same_config(chosen, object) => None,
            Some(chosen) => Some(conflict(chosen, object)),
            None => Some(about(Diagnostic::error("is never used")).hint("move it into the cluster folder itself")),
        };
    }
    let is_in_force = |policy: &Policy| policy.object.value["spec"] == object.value["spec"];
    if is_policy(object) && !session.catalog.policies.all().iter().any(is_in_force) {
        return Some(
            about(Diagnostic::error("is not in force"))
                .hint("list its file under `paths` in the cluster's ExpandConfig"),
        );
    }
    if is_definition(object) {
        let wanted = Draft::of(object).kind_and_version();
        if session.catalog.definitions().iter().all(|definition| definition.draft.kind_and_version() != wanted) {
            let hint = "list its file under `paths` in the cluster's ExpandConfig";
            return Some(about(Diagnostic::warning("is not used, so its parents are not expanded")).hint(hint));
        }
    }
    None
}

/// Kustomizations that wait for each other are never applied.
fn dependency_cycle(graph: &Graph) -> Option<Diagnostic> {
    let builds: Vec<&Build> = graph.builds().collect();
    let positions: HashMap<(&str, (&str, &str)), usize> = (graph.nodes.iter().enumerate())
        .map(|(position, node)| ((node.home.as_str(), (node.flux().namespace(), node.flux().name())), position))
        .collect();
    let mut cleared = HashSet::new();
    for start in 0..builds.len() {
        // Each entry is a Kustomization on the way, with the dependencies that are yet to be tried.
        let mut path = vec![(start, builds[start].kustomization.dependencies())];
        while let Some((position, dependencies)) = path.last_mut() {
            let Some(dependency) = dependencies.pop() else {
                cleared.insert(*position);
                path.pop();
                continue;
            };
            let key = (graph.nodes[*position].home.as_str(), dependency);
            let Some(&next) = positions.get(&key).filter(|next| !cleared.contains(*next)) else { continue };
            if let Some(first) = path.iter().position(|(position, _)| *position == next) {
                let cycle = path[first..].iter().map(|(position, _)| *position).chain([next]);
                return Some(cycle_error(
                    cycle.map(|position| &builds[position].kustomization),
                    "dependsOn",
                    "depends on",
                ));
            }
            path.push((next, builds[next].kustomization.dependencies()));
        }
    }
    None
}

/// Someone has added a file, and forgotten to list it.
fn unlisted_parents(context: Context<'_>, graph: &Graph, diagnostics: &mut Diagnostics) {
    if !context.expands {
        return;
    }
    let used: HashSet<&str> = graph.builds().flat_map(Build::files).map(|file| &*file.path).collect();
    let folders: HashSet<&str> = used.iter().map(|path| folder_of(path)).collect();
    for (path, file) in &context.repository.files {
        if used.contains(path.as_str()) || !folders.contains(folder_of(path)) || !has_manifest_extension(path.as_ref())
        {
            continue;
        }
        if let Some(parent) = file.manifest().objects.iter().find(|object| context.is_parent(object)) {
            let warning = Diagnostic::warning("is in no build of this cluster, though files beside it are");
            let hint = "list its file under `resources` in the kustomization, or move it away";
            diagnostics.push(warning.about(parent).at(Site::name_of(parent)).hint(hint));
        }
    }
}
