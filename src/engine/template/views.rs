//! What expressions see of the parent, of a sibling and of an external object. It is what they see in kro, which
//! reads each of them back from a cluster.

use std::sync::Arc;

use super::Resource;
use super::run::Run;
use super::status::overlay;
use crate::api::definition::KindRef;
use crate::data::value::{FieldPath, Value, literal};
use crate::k8s::{Identity, builtin, stored};
use crate::lang::cel::{Knowledge, Val, predict};
use crate::lang::schema::{ListType, Schema};
use crate::lang::validate::compile_schema;

impl<'g> Run<'g, '_> {
    /// Returns a child with the fields that the cluster has added, if it has been observed, and else as predicted.
    pub(super) fn read_child(&self, resource: &'g Resource, child: &Value) -> Val<'g> {
        let cluster = self.request.cluster;
        if resource.needs_observed
            && cluster.may_have_children()
            && let Some(mut observed) = cluster.observed(&Identity::of(child))
        {
            overlay(&mut observed, &stored::respelt(child));
            let knowledge = if self.request.phase.sees_real_objects() { Knowledge::Whole } else { Knowledge::Written };
            return resource.read(&observed, knowledge);
        }
        if resource.needs_prediction {
            resource.read(&self.predict(child), Knowledge::Rendered)
        } else {
            resource.read(child, Knowledge::Rendered)
        }
    }

    pub(super) fn read_external(&self, resource: &'g Resource, object: &Value) -> Val<'g> {
        if self.request.phase.sees_real_objects() {
            resource.read(object, Knowledge::Stored)
        } else if object["metadata"].get("uid").is_some() {
            // The object was copied from a cluster.
            resource.read(object, Knowledge::Written)
        } else {
            resource.read(&self.predict(object), Knowledge::Predicted)
        }
    }

    fn predict(&self, written: &Value) -> Value {
        let mut defaulted = written.clone();
        self.request.cluster.apply_custom_defaults(&mut defaulted);
        predict(&defaulted)
    }
}

impl Resource {
    /// Returns an object of this resource's kind as CEL sees it.
    pub(super) fn read(&self, object: &Value, knowledge: Knowledge) -> Val<'_> {
        Val::read(object, self.schema.as_ref(), knowledge)
    }
}

/// Returns what CEL must know of a built-in kind: that a Secret's `data` is bytes, or which lists are sets and maps.
pub(super) fn schema_of_kind(kind: &KindRef) -> Option<Schema> {
    let openapi = if kind.kind == "Secret" && kind.api_version == "v1" {
        literal!({"properties": {"data": {"additionalProperties": {"format": "byte"}}}})
    } else {
        only_list_types(&builtin::openapi(&kind.api_version, &kind.kind)?)?
    };
    Some(compile_schema(&openapi, &FieldPath::root(), &mut Vec::new()))
}

/// Returns `None` if no list in the schema has a type.
fn only_list_types(schema: &Value) -> Option<Value> {
    let mut kept = Value::Null;
    for keyword in ["x-kubernetes-list-type", "x-kubernetes-list-map-keys"] {
        if let Some(value) = schema.get(keyword) {
            kept.make_map().insert(keyword, value.clone());
        }
    }
    if let Some(items) = schema.get("items").and_then(only_list_types) {
        kept.make_map().insert("items", items);
    }
    for (name, property) in schema["properties"].entries() {
        if let Some(property) = only_list_types(property) {
            kept.map_at(&["properties"]).insert(name, property);
        }
    }
    if kept.is_null() { None } else { Some(kept) }
}

/// In a template, every list of the parent is a plain list, even one that its schema makes a set or a map.
pub(super) fn with_plain_lists(schema: &Schema) -> Schema {
    let plain = |inner: &Arc<Schema>| Arc::new(with_plain_lists(inner));
    Schema {
        list_type: ListType::Atomic,
        properties: schema.properties.iter().map(|(name, property)| (name.clone(), plain(property))).collect(),
        items: schema.items.as_ref().map(plain),
        additional: schema.additional.as_ref().map(plain),
        ..schema.clone()
    }
}
