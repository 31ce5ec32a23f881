//! Finds the objects of one kind by namespace, name and label, without a scan of them all.

use std::collections::HashMap;

use crate::data::value::{Str, Value};
use crate::engine::Query;
use crate::k8s::{Identity, Scope};

/// It knows each object by its position in a list that its owner keeps. An object with no namespace is under `""`.
#[derive(Default)]
pub struct Index {
    all: Vec<usize>,
    by_namespace: HashMap<Str, Vec<usize>>,
    by_name: HashMap<Str, Vec<usize>>,
    by_namespace_and_name: HashMap<(Str, Str), Vec<usize>>,
    by_label: HashMap<(Str, Str), Vec<usize>>,
}

impl Index {
    pub fn of<'v>(objects: impl Iterator<Item = &'v Value>) -> Index {
        let mut index = Index::default();
        for (position, object) in objects.enumerate() {
            let Identity { namespace, name, .. } = Identity::of(object);
            index.all.push(position);
            index.by_namespace.entry(namespace.clone()).or_default().push(position);
            index.by_name.entry(name.clone()).or_default().push(position);
            index.by_namespace_and_name.entry((namespace, name)).or_default().push(position);
            for (key, value) in object["metadata"]["labels"].entries() {
                index.by_label.entry((key.clone(), value.text().into())).or_default().push(position);
            }
        }
        index
    }

    /// Returns, in ascending order, some positions among which are those of all the objects that match.
    pub fn candidates(&self, query: &Query<'_>, scope: Option<Scope>) -> Vec<usize> {
        let mut lists: Vec<&Vec<usize>> = Vec::new();
        match (namespaces_to_search(query.namespace, scope), query.name) {
            (Some(namespaces), Some(name)) => {
                for namespace in namespaces {
                    lists.extend(self.by_namespace_and_name.get(&(namespace.into(), name.into())));
                }
            }
            (Some(namespaces), None) => lists.extend(namespaces.iter().filter_map(|name| self.by_namespace.get(*name))),
            (None, Some(name)) => lists.extend(self.by_name.get(name)),
            (None, None) => lists.push(&self.all),
        }
        let size = |lists: &[&Vec<usize>]| lists.iter().map(|list| list.len()).sum::<usize>();
        for (key, values) in query.selector.iter().flat_map(|selector| selector.required_labels()) {
            let labelled: Vec<_> =
                values.iter().filter_map(|value| self.by_label.get(&(key.into(), (*value).into()))).collect();
            if size(&labelled) < size(&lists) {
                lists = labelled;
            }
        }
        let mut positions: Vec<usize> = lists.into_iter().flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

pub fn matches(object: &Value, query: &Query<'_>, scope: Option<Scope>) -> bool {
    let metadata = &object["metadata"];
    namespaces_to_search(query.namespace, scope).is_none_or(|names| names.contains(&metadata["namespace"].text()))
        && query.name.is_none_or(|name| metadata["name"].text() == name)
        && query.selector.is_none_or(|selector| selector.matches(object))
}

/// Returns the values of `metadata.namespace` that match, or `None` if any does. As in kustomize, no namespace is
/// the same as `default`. A kind of unknown scope may be cluster-scoped, so an object without a namespace matches.
pub fn namespaces_to_search(wanted: Option<&str>, scope: Option<Scope>) -> Option<Vec<&str>> {
    match (wanted?, scope) {
        (_, Some(Scope::Cluster)) => None,
        ("" | "default", _) => Some(vec!["", "default"]),
        (namespace, None) => Some(vec!["", namespace]),
        (namespace, Some(Scope::Namespaced)) => Some(vec![namespace]),
    }
}
