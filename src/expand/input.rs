//! At build time, the input stands in for the cluster.

use std::collections::HashMap;
use std::sync::OnceLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::Role;
use crate::definition::Catalog;
use crate::engine::{Cluster, Query};
use crate::object::annotations::without_host_annotations;
use crate::object::{Identity, Object, Scope, group_of};
use crate::schema;
use crate::value::Value;

/// Each kind's objects, in order of name and namespace.
type Index<'a> = HashMap<&'a str, Vec<&'a Object>>;

pub struct Input<'a> {
    objects: &'a [Object],
    roles: &'a [Role<'a>],
    catalog: &'a Catalog,
    index: OnceLock<Index<'a>>,
    has_observations: OnceLock<bool>,
}

/// Whether an object that has a child's identity describes that child as a cluster holds it,
/// rather than clashing with it.
pub fn is_observation(object: &Object) -> bool {
    fn says_something(value: &Value) -> bool {
        value.as_map().map_or(!value.is_null(), |map| map.entries().iter().any(|(_, value)| says_something(value)))
    }
    object.is_local_config()
        || says_something(&object.value["status"])
        || says_something(&object.value["metadata"]["uid"])
}

fn namespace_of(object: &Object) -> &str {
    object.value["metadata"]["namespace"].text()
}

fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

impl<'a> Input<'a> {
    pub fn new(objects: &'a [Object], roles: &'a [Role<'a>], catalog: &'a Catalog) -> Input<'a> {
        Input { objects, roles, catalog, index: OnceLock::new(), has_observations: OnceLock::new() }
    }

    /// With the changes that the API server is known to make on the way in.
    fn as_stored(&self, object: &Object) -> Value {
        let mut value = without_host_annotations(&object.value);
        if let Some(definition) = self.catalog.get(object.api_version(), object.kind()) {
            schema::apply_defaults(&definition.schema, &mut value);
        }
        if let Some(plain) = object.is("", "Secret").then(|| value.map_at(&[]).remove("stringData")).flatten() {
            for (key, text) in plain.entries() {
                let is_encrypted = text.text().starts_with(super::sops::MARK);
                value
                    .map_at(&["data"])
                    .insert(key, if is_encrypted { text.text().to_owned() } else { STANDARD.encode(text.text()) });
            }
        }
        value
    }

    fn candidates(&self, group: &str, kind: &str, name: Option<&str>) -> impl Iterator<Item = &'a Object> {
        let index = self.index.get_or_init(|| {
            let mut index = Index::new();
            for (object, _) in
                self.objects.iter().zip(self.roles).filter(|(_, role)| matches!(role, Role::Other | Role::Parent(_)))
            {
                index.entry(object.kind()).or_default().push(object);
            }
            index
                .values_mut()
                .for_each(|objects| objects.sort_by_cached_key(|object| (object.name(), namespace_of(object))));
            index
        });
        let objects = index.get(kind).map_or(&[][..], Vec::as_slice);
        let first = name.map_or(0, |name| objects.partition_point(|object| object.name() < name));
        let named = objects[first..].iter().take_while(move |object| name.is_none_or(|name| object.name() == name));
        named.filter(move |object| object.group() == group).copied()
    }
}

impl Cluster for Input<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.catalog.scope(group, kind)
    }

    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>> {
        let group = group_of(query.api_version);
        let scope = self.scope(group, query.kind);
        let is_in_place = |object: &&Object| match (query.namespace, scope, namespace_of(object)) {
            (None, ..) | (_, Some(Scope::Cluster), _) | (_, None, "") => true,
            (Some(wanted), _, own) => or_default(wanted) == or_default(own),
        };
        let found = self.candidates(group, query.kind, query.name).filter(is_in_place);
        let mut found: Vec<&Object> =
            found.filter(|object| query.selector.is_none_or(|selector| selector.matches(&object.value))).collect();
        found.sort_by_key(|object| namespace_of(object));
        Some(found.into_iter().map(|object| self.as_stored(object)).collect())
    }

    fn may_have_children(&self) -> bool {
        *self.has_observations.get_or_init(|| self.objects.iter().any(is_observation))
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        let mut same = self.candidates(&child.group, &child.kind, Some(&child.name));
        let found = same
            .find(|object| or_default(namespace_of(object)) == or_default(&child.namespace) && is_observation(object));
        found.map(|object| self.as_stored(object))
    }
}
