//! At build time, the input stands in for the cluster.

use std::collections::HashMap;
use std::sync::OnceLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::roles::{Entry, Role};
use super::sops;
use crate::data::value::Value;
use crate::engine::{Cluster, Query};
use crate::expand::definition::Catalog;
use crate::k8s::annotations::without_host_annotations;
use crate::k8s::{Identity, Object, Scope, group_of};
use crate::lang::schema;

pub struct Input<'a, 'e> {
    entries: &'e [Entry<'a>],
    catalog: &'a Catalog,
    /// The objects by group and kind. Most runs look nothing up, so the index is built when it is first needed.
    index: OnceLock<HashMap<(&'a str, &'a str), KindIndex<'a>>>,
    has_observations: OnceLock<bool>,
}

/// The objects of one kind. Each list is in order of namespace and name. An object without a namespace is listed
/// under `""`.
#[derive(Default)]
struct KindIndex<'a> {
    all: Vec<&'a Object>,
    by_namespace: HashMap<&'a str, Vec<&'a Object>>,
    by_name: HashMap<&'a str, Vec<&'a Object>>,
    by_namespace_and_name: HashMap<(&'a str, &'a str), Vec<&'a Object>>,
    by_label: HashMap<(&'a str, &'a str), Vec<&'a Object>>,
}

/// Whether an object looks as if it came from a cluster, or is marked so that it never goes to one.
/// With a child's identity, such an object may be an observation of that child.
pub fn may_be_observation(object: &Object) -> bool {
    object.is_local_config() || has_content(&object.value["status"]) || has_content(&object.value["metadata"]["uid"])
}

fn has_content(value: &Value) -> bool {
    match value.as_map() {
        Some(map) => map.entries().iter().any(|(_, value)| has_content(value)),
        None => !value.is_null(),
    }
}

impl<'a, 'e> Input<'a, 'e> {
    pub fn new(entries: &'e [Entry<'a>], catalog: &'a Catalog) -> Input<'a, 'e> {
        Input { entries, catalog, index: OnceLock::new(), has_observations: OnceLock::new() }
    }

    fn build_index(&self) -> HashMap<(&'a str, &'a str), KindIndex<'a>> {
        let mut objects = Vec::new();
        for entry in self.entries {
            if matches!(entry.role, Role::Other | Role::Parent(_)) {
                objects.push(entry.object);
            }
        }
        objects.sort_by_cached_key(|object| (object.namespace(), object.name()));

        let mut index: HashMap<_, KindIndex<'a>> = HashMap::new();
        for object in objects {
            let of_kind = index.entry((object.group(), object.kind())).or_default();
            of_kind.all.push(object);
            of_kind.by_namespace.entry(object.namespace()).or_default().push(object);
            of_kind.by_name.entry(object.name()).or_default().push(object);
            of_kind.by_namespace_and_name.entry((object.namespace(), object.name())).or_default().push(object);
            for (key, value) in object.value["metadata"]["labels"].entries() {
                of_kind.by_label.entry((key, value.text())).or_default().push(object);
            }
        }
        index
    }

    /// Returns the objects that match, in order of namespace and name.
    pub fn matching(&self, query: &Query<'_>) -> Vec<&'a Object> {
        let group = group_of(query.api_version);
        let Some(of_kind) = self.index.get_or_init(|| self.build_index()).get(&(group, query.kind)) else {
            return Vec::new();
        };
        let namespaces = namespaces_to_search(query.namespace, self.catalog.scope(group, query.kind));

        // The candidates are one or more lists, which together hold every match.
        let mut candidates: Vec<&Vec<&'a Object>> = match (&namespaces, query.name) {
            (Some(namespaces), Some(name)) => namespaces
                .iter()
                .filter_map(|namespace| of_kind.by_namespace_and_name.get(&(*namespace, name)))
                .collect(),
            (Some(namespaces), None) => {
                namespaces.iter().filter_map(|namespace| of_kind.by_namespace.get(namespace)).collect()
            }
            (None, Some(name)) => of_kind.by_name.get(name).into_iter().collect(),
            (None, None) => vec![&of_kind.all],
        };
        let size = |lists: &[&Vec<&Object>]| lists.iter().map(|list| list.len()).sum::<usize>();
        for (key, values) in query.selector.iter().flat_map(|selector| selector.required_labels()) {
            let labelled: Vec<_> = values.iter().filter_map(|value| of_kind.by_label.get(&(key, *value))).collect();
            if size(&labelled) < size(&candidates) {
                candidates = labelled;
            }
        }

        let mut found = Vec::new();
        for &object in candidates.into_iter().flatten() {
            if namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(&object.namespace()))
                && query.name.is_none_or(|name| object.name() == name)
                && query.selector.is_none_or(|selector| selector.matches(&object.value))
            {
                found.push(object);
            }
        }
        found.sort_by_key(|object| (object.namespace(), object.name()));
        found
    }

    pub fn observation_of(&self, child: &Identity) -> Option<&'a Object> {
        let of_kind = self.index.get_or_init(|| self.build_index()).get(&(&child.group, &child.kind))?;
        for namespace in namespaces_to_search(Some(&child.namespace), Some(Scope::Namespaced))? {
            let Some(objects) = of_kind.by_namespace_and_name.get(&(namespace, &child.name)) else { continue };
            if let Some(observation) = objects.iter().find(|object| may_be_observation(object)) {
                return Some(observation);
            }
        }
        None
    }

    /// Returns an object with the changes that the API server is known to make on the way in.
    pub fn as_stored(&self, object: &Object) -> Value {
        let mut value = without_host_annotations(&object.value);
        if let Some(definition) = self.catalog.get(object.api_version(), object.kind()) {
            schema::apply_defaults(&definition.schema, &mut value);
        }
        if object.is("", "Secret")
            && let Some(string_data) = value.make_map().remove("stringData")
        {
            for (key, text) in string_data.entries() {
                let text = text.text();
                let stored = if text.starts_with(sops::MARK) { text.to_owned() } else { STANDARD.encode(text) };
                value.map_at(&["data"]).insert(key, stored);
            }
        }
        value
    }
}

/// Returns the values of `metadata.namespace` that match, or `None` if any does. As in kustomize, no namespace is
/// the same as `default`. A kind of unknown scope may be cluster-scoped, so an object without a namespace matches.
fn namespaces_to_search(wanted: Option<&str>, scope: Option<Scope>) -> Option<Vec<&str>> {
    match (wanted?, scope) {
        (_, Some(Scope::Cluster)) => None,
        ("" | "default", _) => Some(vec!["", "default"]),
        (namespace, None) => Some(vec!["", namespace]),
        (namespace, Some(Scope::Namespaced)) => Some(vec![namespace]),
    }
}

impl Cluster for Input<'_, '_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.catalog.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.catalog.apply_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>> {
        Some(self.matching(query).into_iter().map(|object| self.as_stored(object)).collect())
    }

    fn may_have_children(&self) -> bool {
        *self.has_observations.get_or_init(|| self.entries.iter().any(|entry| may_be_observation(entry.object)))
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        self.observation_of(child).map(|object| self.as_stored(object))
    }
}
