//! Turns the objects of a build into the items of a run. A parent is then as its definition is to see it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::build::{Build, PLACEHOLDER_NAMESPACE};
use super::children::{Children, Outcome};
use super::context::Context;
use super::graph::Node;
use super::probe::Probe;
use super::{kept, patched};
use crate::app::project::kustomization::{Action, Route};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{Attempt, Item, Origin, Placement, is_support, oddities};
use crate::host::flux::post_build;
use crate::k8s::{Object, Scope};
use crate::lang::envsubst;

/// The path of a file in the repository, and the position of an object in it.
pub type DocumentId = (Arc<str>, usize);

/// Where an item comes from.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pub node: usize,
    pub position: usize,
    /// The item is a parent whose namespace is not simply the last that a `namespace` field gives.
    pub is_moved_by_patch: bool,
}

#[derive(Default)]
pub struct Items {
    pub items: Vec<Item>,
    pub sources: Vec<Source>,
    pub diagnostics: Diagnostics,
}

pub fn document_id(build: &Build, position: usize) -> Option<DocumentId> {
    let (file, index) = build.plan.resources[position].written_in.as_ref()?;
    Some((file.path.clone(), *index))
}

/// Returns the objects that may be parents which kustomize must find. They stay in their files as local configuration.
pub fn needed_by_kustomize<'b>(context: Context<'_>, builds: impl Iterator<Item = &'b Build>) -> HashSet<DocumentId> {
    let mut needed = HashSet::new();
    for build in builds {
        for (position, route) in build.routes.iter().enumerate() {
            if route.needed_by.iter().any(|step| build.plan.steps[*step].may_need_parent())
                && (context.is_build_time_parent(build.object(position)) || route.may_change_kind())
            {
                needed.extend(document_id(build, position));
            }
        }
    }
    needed
}

impl Items {
    /// Takes the written objects at `positions` of the node with this `number`.
    pub fn of(
        probe: &Probe<'_>,
        node: &Node,
        number: usize,
        positions: &[usize],
        needed: &HashSet<DocumentId>,
    ) -> Items {
        let (context, build) = (probe.context, probe.build);
        let is_needed =
            |position| !needed.is_empty() && document_id(build, position).is_some_and(|id| needed.contains(&id));
        let is_asked = |position: &usize| {
            let (object, route) = (build.object(*position), &build.routes[*position]);
            patched::needs_kustomize(route)
                && (context.is_parent(object) || context.expands && route.may_change_kind() && !is_support(object))
        };
        let asked: Vec<usize> = positions.iter().copied().filter(is_asked).collect();
        let mut items = Items::default();
        let mut answers = None;
        if !build.has_errors() {
            match patched::ask(probe, &asked, &is_needed) {
                Ok(patched) => answers = Some(patched),
                Err(error) => items.diagnostics.push(error),
            }
        }

        for &position in positions {
            let mut item = items.item(probe, position, answers.as_ref(), asked.binary_search(&position).is_ok());
            if item.origin == Origin::Listed && context.is_build_time_parent(&item.object) && is_needed(position) {
                item.origin = Origin::NeededByKustomize;
            }
            let (route, written) = (&build.routes[position], build.object(position));
            let is_answer = answers.as_ref().is_some_and(|answers| answers.contains_key(&position));
            let usual_namespace = route.namespace.as_deref().unwrap_or(written.namespace());
            let is_moved_by_patch = is_answer && item.object.namespace() != usual_namespace;
            if is_answer && !is_moved_by_patch {
                set_namespace_as_written(&mut item.object.value, written);
            }
            let namespace =
                if is_moved_by_patch { item.object.namespace().to_owned() } else { usual_namespace.to_owned() };
            place(context, &mut item, node, number, route, &namespace);
            if usual_namespace == PLACEHOLDER_NAMESPACE && position == positions[0] {
                let message = format!(
                    "{} has no file to list, so Flux gives its objects the namespace `_placeholder`",
                    build.folder
                );
                let error = build.kustomization.error("path", message).hint("give the folder a kustomization file");
                items.diagnostics.push(error.into_warning());
            }
            items.items.push(item);
            items.sources.push(Source { node: number, position, is_moved_by_patch });
        }
        items
    }

    /// `answers` is `None` if kustomize could not be asked.
    fn item(
        &mut self,
        probe: &Probe<'_>,
        position: usize,
        answers: Option<&BTreeMap<usize, Object>>,
        is_asked: bool,
    ) -> Item {
        let (context, written) = (probe.context, probe.build.object(position));
        if !context.expands || is_support(written) || kept::is_marked(written) {
            return Item::new(written.clone(), Origin::LeftAlone);
        }
        let mut item = Item::listed(written.clone());
        match answers.map(|answers| answers.get(&position)) {
            _ if !is_asked => {}
            Some(Some(patched)) => {
                item.object = patched.clone();
                if context.is_parent(patched) {
                    self.check_patches(probe.build, position, patched);
                }
            }
            Some(None) if context.is_build_time_parent(written) => item.placement.is_deleted = true,
            // kustomize may have failed for want of this parent's children, so it is tried once as it is written.
            None if !probe.build.has_errors() && !probe.outcomes.contains_key(&position) => {}
            Some(None) | None => item.origin = Origin::LeftAlone,
        }
        item
    }

    fn check_patches(&mut self, build: &Build, position: usize, parent: &Object) {
        for step in build.routes[position].edited_by.iter().map(|number| &build.plan.steps[*number]) {
            let Action::Patch(patch) = &step.action else { continue };
            if patch.is_encrypted() {
                let error =
                    Diagnostic::error("is patched with a file that is encrypted with SOPS, which only Flux can read");
                let mut error = error.about(parent).hint("patch a child, or give the parent the name of a Secret");
                error.site = step.site.clone();
                self.diagnostics.push(error.also("the parent", Site::name_of(parent)));
            }
            for mut warning in patch.body.documents().iter().flat_map(oddities::rewritten_values) {
                if patch.body.file.is_none() {
                    warning.site = step.site.clone();
                }
                self.diagnostics.push(warning.about(parent));
            }
        }
    }

    pub fn append(&mut self, other: Items) {
        self.items.extend(other.items);
        self.sources.extend(other.sources);
        self.diagnostics.append(other.diagnostics);
    }
}

/// Returns the outcome of each of the `count` items of a run that may have failed.
pub fn outcomes_so_far(attempt: &Attempt<'_, Arc<Children>>, count: usize) -> Vec<Outcome> {
    let mut outcomes = vec![Outcome::Failed; count];
    for fate in attempt.fates_so_far() {
        outcomes[fate.position] = Outcome::of(fate.disposition, fate.children);
    }
    outcomes
}

fn set_namespace_as_written(value: &mut Value, written: &Object) {
    let metadata = value.map_at(&["metadata"]);
    match written.value["metadata"].get("namespace") {
        Some(namespace) => metadata.insert("namespace", namespace.clone()),
        None => _ = metadata.remove("namespace"),
    }
}

/// Says where an item will end up. `namespace` is the one that kustomize gives it.
fn place(context: Context<'_>, item: &mut Item, node: &Node, number: usize, route: &Route, namespace: &str) {
    let name_scope = node.name_scope(route);
    item.placement = Placement { name_scope, cluster: node.cluster.clone(), build: number, ..item.placement.clone() };

    let object = &item.object;
    if context.definitions.catalog.scope(object.group(), object.kind()) == Some(Scope::Cluster) {
        return;
    }
    if namespace.contains('$') && !envsubst::is_disabled(&object.value) {
        let filled = post_build::substitute(&namespace.into(), &node.variables);
        return item.move_to(filled.as_str().unwrap_or(namespace));
    }
    item.move_to(namespace);
}
