//! Follows one object through the steps of a build, to tell which of them may reach it.

use super::patch::{Change, Renaming};
use super::plan::{Action, Plan, Step};
use super::target::Target;
use crate::data::value::{Str, Value};
use crate::host::function::{Rename, SourceIndex};
use crate::k8s::{Object, Scope, annotations, builtin_scope, group_of};

#[derive(Clone, Default)]
pub struct Route {
    /// The last `namespace` field on the way. It is the object's namespace unless the route is edited or decorated.
    pub namespace: Option<Str>,
    /// The prefix and the suffix that each step adds, the innermost first.
    pub affixes: Vec<(Str, Str)>,
    /// The steps that may change this object in particular, such as patches and replacements.
    pub edited_by: Vec<usize>,
    /// The steps that fail unless they find their object, which may be this one.
    pub needed_by: Vec<usize>,
    /// A step may give it something that it gives to all objects alike, other than through the `namespace` field.
    pub is_decorated: bool,
    /// A built-in plugin may set its namespace.
    pub has_namespace_plugin: bool,
    /// The build tells kustomize of fields of the object's own kind that hold names, images, labels and the like.
    pub has_own_field_specs: bool,
    /// A patch whose very target is encrypted may be aimed at it.
    pub meets_illegible_patch: bool,
    identities: Identities,
}

/// Every name and namespace that the object may have had so far. kustomize finds it by earlier ones too.
#[derive(Clone, Default)]
struct Identities {
    /// The names that it may have now, if they are not the written one.
    current_names: Vec<String>,
    other_names: Vec<String>,
    other_namespaces: Vec<String>,
    has_any_kind: bool,
    has_any_name: bool,
    has_any_namespace: bool,
}

/// Past this many candidates, an object's name counts as unknown.
const MAX_NAMES: usize = 32;

impl Identities {
    fn may_match(&self, target: &Target, object: &Value) -> bool {
        if !self.has_any_kind && !target.takes_kind(object["apiVersion"].text(), object["kind"].text()) {
            return false;
        }
        let metadata = &object["metadata"];
        let has_name = self.has_any_name
            || target.takes_name(metadata["name"].text())
            || self.other_names.iter().any(|name| target.takes_name(name));
        let has_namespace = self.has_any_namespace
            || target.takes_namespace(metadata["namespace"].text())
            || self.other_namespaces.iter().any(|namespace| target.takes_namespace(namespace));
        has_name && has_namespace
    }

    /// If the change is not `is_certain`, the object may also keep the name that it has.
    fn change_name(&mut self, object: &Value, is_certain: bool, change: impl Fn(&str) -> Vec<String>) {
        if self.current_names.is_empty() {
            self.current_names.push(object["metadata"]["name"].text().to_owned());
        }
        if self.current_names.len() > MAX_NAMES {
            self.has_any_name = true;
            return;
        }
        let new_names: Vec<String> = self.current_names.iter().flat_map(|name| change(name)).collect();
        if is_certain {
            self.current_names.clear();
        }
        self.current_names.extend_from_slice(&new_names);
        self.other_names.extend(new_names);
    }

    fn rename(&mut self, object: &Value, renaming: Renaming) {
        self.has_any_kind |= renaming.changes_kind;
        match renaming.name {
            Change::None => {}
            Change::To(names) => self.change_name(object, false, |_| names.clone()),
            Change::Unknown => self.has_any_name = true,
        }
        match renaming.namespace {
            Change::None => {}
            Change::To(namespaces) => self.other_namespaces.extend(namespaces),
            Change::Unknown => self.has_any_namespace = true,
        }
    }
}

impl Plan {
    /// Returns the route of the resource at `position`, or of a child that takes its place.
    pub fn route(&self, position: usize, object: &Value) -> Route {
        self.route_through(position, object, |_| true)
    }

    /// Works like [`Plan::route`], but passes over the steps that are not meant for the object.
    pub fn route_through(&self, position: usize, object: &Value, is_meant: impl Fn(&Step) -> bool) -> Route {
        let mut route = Route::default();
        for (number, step) in self.steps.iter().enumerate() {
            let reaches = step.reach.contains(&position);
            if reaches && is_meant(step) {
                route.pass(number, step, object);
            }
            if (reaches || matches!(step.action, Action::Configuration)) && step.named_kinds.contains(&object["kind"]) {
                route.has_own_field_specs = true;
            }
        }
        route
    }

    /// Whether kustomize may mend the names that an object holds of others, because it renames or moves those.
    pub fn may_mend_references_in(&self, object: &Value) -> bool {
        let (group, kind) = (group_of(object["apiVersion"].text()), object["kind"].text());
        let holds_no_names =
            group.ends_with(".fluxcd.io") || group.is_empty() && matches!(kind, "ConfigMap" | "Secret");
        // A namespace also reaches the subjects of a binding, the service of a webhook, and a Namespace's own name.
        let holds_namespaces = kind == "RoleBinding" || builtin_scope(group, kind) == Some(Scope::Cluster);
        self.steps.iter().any(|step| match &step.action {
            Action::Configuration | Action::Variable(_) => true,
            Action::Namespace(_) | Action::NamespacePlugin(_) => holds_namespaces,
            Action::Affixes { .. } | Action::Generate(_) | Action::Merge(_) => !holds_no_names,
            Action::Replacement(_) | Action::Unknown => !holds_no_names,
            Action::Patch(patch) => !holds_no_names && !patch.renaming().changes_nothing(),
            Action::Decoration | Action::Images | Action::Replicas(_) => false,
        })
    }

    /// Whether it is proved that the build does nothing to a written object but give it the namespace of its route.
    pub fn leaves_alone(&self, object: &Object, route: &Route) -> bool {
        route.edited_by.is_empty()
            && !route.is_decorated
            && !route.has_own_field_specs
            && is_read_as_written(object)
            && !self.may_mend_references_in(&object.value)
    }

    /// Whether it is proved that the build gives the objects of its files, and does nothing else.
    pub fn only_gathers(&self) -> bool {
        self.steps.is_empty() && self.top()["buildMetadata"].items().is_empty() && !self.has_remote_part()
    }

    /// Returns an index that finds an object's file by any namespace and name that the object has on its way.
    pub fn source_index(&self) -> SourceIndex {
        let mut index = SourceIndex::of(self.sources().cloned());
        for (position, object) in self.written() {
            let mut rename = Rename::default();
            index.add_rename(object, &rename);
            let mut steps = self.steps.iter().filter(|step| step.reach.contains(&position)).peekable();
            while let Some(step) = steps.next() {
                match &step.action {
                    Action::Namespace(namespace) | Action::NamespacePlugin(namespace) => {
                        rename.namespace = namespace.clone();
                    }
                    Action::Affixes { prefix, suffix, .. } => {
                        rename.prefix.insert_str(0, prefix);
                        rename.suffix.push_str(suffix);
                    }
                    _ => continue,
                }
                // No function runs between the namespace and the prefix of one kustomization.
                let is_prefixed_next =
                    |next: &&Step| next.layer == step.layer && matches!(next.action, Action::Affixes { .. });
                if !steps.peek().is_some_and(is_prefixed_next) {
                    index.add_rename(object, &rename);
                }
            }
        }
        index
    }
}

impl Route {
    /// Whether a step may give the object another namespace than this one.
    pub fn may_leave(&self, namespace: &str) -> bool {
        self.identities.has_any_namespace || self.identities.other_namespaces.iter().any(|other| other != namespace)
    }

    fn pass(&mut self, number: usize, step: &Step, object: &Value) {
        let identities = &mut self.identities;
        match &step.action {
            Action::Namespace(namespace) => {
                self.namespace = Some(namespace.into());
                identities.other_namespaces.push(namespace.clone());
            }
            Action::NamespacePlugin(namespace) => {
                self.is_decorated = true;
                self.has_namespace_plugin = true;
                identities.other_namespaces.push(namespace.clone());
            }
            Action::Affixes { prefix, suffix, is_certain } => {
                let is_spared =
                    matches!(object["kind"].text(), "Namespace" | "CustomResourceDefinition" | "APIService");
                self.is_decorated = true;
                self.affixes.push((prefix.into(), suffix.into()));
                identities
                    .change_name(object, *is_certain && !is_spared, |name| vec![format!("{prefix}{name}{suffix}")]);
            }
            Action::Decoration => self.is_decorated = true,
            Action::Images => self.is_decorated |= may_hold_images(object) || !self.edited_by.is_empty(),
            Action::Replicas(target) if identities.may_match(target, object) => {
                self.is_decorated = true;
                self.needed_by.push(number);
            }
            Action::Variable(source) if identities.may_match(source, object) => self.needed_by.push(number),
            Action::Merge(target) if identities.may_match(target, object) => {
                self.edited_by.push(number);
                self.needed_by.push(number);
            }
            Action::Patch(patch) if patch.is_named && patch.is_illegible() => self.meets_illegible_patch = true,
            Action::Patch(patch) if identities.may_match(&patch.target, object) => {
                self.edited_by.push(number);
                if patch.is_named {
                    self.needed_by.push(number);
                }
                identities.rename(object, patch.renaming());
            }
            Action::Replacement(replacement) => {
                if replacement.source.as_ref().is_some_and(|source| identities.may_match(source, object)) {
                    self.needed_by.push(number);
                }
                for (target, fields) in &replacement.targets {
                    if identities.may_match(target, object) {
                        self.edited_by.push(number);
                        let mut renaming = Renaming::default();
                        fields.iter().for_each(|field| renaming.note(field, &Value::Null));
                        identities.rename(object, renaming);
                    }
                }
            }
            Action::Unknown => self.edited_by.push(number),
            Action::Replicas(_) | Action::Variable(_) | Action::Merge(_) | Action::Patch(_) => {}
            Action::Generate(_) | Action::Configuration => {}
        }
    }

    /// Returns every name that the object may have on its way, or `None` if it may have any. A generated object may
    /// also get a hash at the end.
    pub fn possible_names<'r>(&'r self, object: &'r Value) -> Option<Vec<&'r str>> {
        let others = self.identities.other_names.iter().map(String::as_str);
        let names: Vec<&str> = others.chain([object["metadata"]["name"].text()]).collect();
        // postBuild may fill in a variable.
        if self.identities.has_any_name || names.iter().any(|name| name.contains('$')) { None } else { Some(names) }
    }

    pub fn may_change_kind(&self) -> bool {
        self.identities.has_any_kind
    }

    /// Returns all that the steps put before the object's name, and all that they put after it.
    pub fn whole_affixes(&self) -> (String, String) {
        let prefix = self.affixes.iter().rev().map(|(prefix, _)| prefix.as_str()).collect();
        (prefix, self.affixes.iter().map(|(_, suffix)| suffix.as_str()).collect())
    }
}

fn may_hold_images(value: &Value) -> bool {
    value.items().iter().any(may_hold_images)
        || value.entries().iter().any(|(key, value)| {
            matches!(key.as_str(), "containers" | "initContainers" | "volumes") || may_hold_images(value)
        })
}

/// Whether kustomize takes an object's text to mean what we do, and prints it again unchanged.
pub fn is_read_as_written(object: &Object) -> bool {
    let metadata = &object.value["metadata"];
    let is_text = |(_, value): &(_, Value)| value.as_str().is_some();
    // kustomize removes an empty map of annotations and its own bookkeeping. It turns the other values into text.
    let has_plain_annotations = metadata
        .get("annotations")
        .is_none_or(|annotations| !annotations.entries().is_empty() && annotations.entries().iter().all(is_text));
    let is_bookkeeping = |key: &str| annotations::belongs_to_host(key) && key != annotations::LOCAL_CONFIG;
    object.written.as_ref().is_none_or(|written| written.oddities.is_empty())
        && has_plain_annotations
        && !metadata["annotations"].entries().iter().any(|(key, _)| is_bookkeeping(key))
}
