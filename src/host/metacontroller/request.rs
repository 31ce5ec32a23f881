//! The body of a sync, finalize or customize call.
//!
//! Most of it is children that no definition looks into, so each object is parsed only as far as it is used.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use serde::de::{Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::data::value::{Map, Str, Value};
use crate::k8s::Identity;

/// Objects by `Kind.apiVersion`, and then by a key that depends on the hook's version and is not read.
pub(super) type Groups<'a> = BTreeMap<String, BTreeMap<String, ClusterObject<'a>>>;

pub struct HookRequest<'a> {
    pub parent: Value,
    pub finalizing: bool,
    /// A customize call has no children.
    pub(super) children: Option<Groups<'a>>,
    pub(super) related: Groups<'a>,
    controller_json: Option<&'a RawValue>,
    controller: OnceLock<Value>,
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    parent: ClusterObject<'a>,
    children: Option<Groups<'a>>,
    related: Option<Groups<'a>>,
    finalizing: Option<bool>,
    controller: Option<&'a RawValue>,
}

impl<'a> HookRequest<'a> {
    /// The error gives a position and no text, since the body may hold secrets.
    pub fn parse(json: &'a [u8]) -> Result<HookRequest<'a>, String> {
        let json = str::from_utf8(json).map_err(|_| "the body is not a hook request in JSON: it is not UTF-8")?;
        let body: Body<'a> = serde_json::from_str(json).map_err(|error| {
            format!("the body is not a hook request in JSON (line {}, column {})", error.line(), error.column())
        })?;
        let mut parent = body.parent.whole().clone();
        body.parent.check_readable()?;
        // The default status is there for Flux. To a definition, a new parent has none.
        if super::conditions::has_default_status(&parent) {
            parent.make_map().remove("status");
        }
        Ok(HookRequest {
            parent,
            finalizing: body.finalizing.unwrap_or_default(),
            children: body.children,
            related: body.related.unwrap_or_default(),
            controller_json: body.controller,
            controller: OnceLock::new(),
        })
    }

    /// Returns the CompositeController that is calling, or an empty map.
    pub(super) fn controller(&self) -> &Value {
        self.controller.get_or_init(|| {
            let controller = self.controller_json.and_then(|json| serde_json::from_str(json.get()).ok());
            controller.unwrap_or_else(|| Map::new().into())
        })
    }

    /// Fails if an object was asked for whole and could not be parsed. No answer may rest on such a gap.
    pub(super) fn check_readable(&self) -> Result<(), String> {
        for group in self.children.iter().flat_map(BTreeMap::values).chain(self.related.values()) {
            for object in group.values() {
                object.check_readable()?;
            }
        }
        Ok(())
    }
}

/// An object as the cluster has it, without `metadata.managedFields`.
pub(super) struct ClusterObject<'a> {
    pub identity: Identity,
    /// The `apiVersion`, `kind`, `metadata` and a Secret's `type`.
    pub head: Value,
    other_fields: Vec<(Str, &'a RawValue)>,
    whole: OnceLock<Option<Value>>,
}

impl ClusterObject<'_> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.head["metadata"]["annotations"][key].as_str()
    }

    pub fn uid(&self) -> &str {
        self.head["metadata"]["uid"].text()
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.head["metadata"]["deletionTimestamp"].is_null()
    }

    /// Returns null if the object cannot be parsed, which `check_readable` then reports.
    pub fn whole(&self) -> &Value {
        let parse = || {
            let mut entries = self.head.entries().to_vec();
            for (key, json) in &self.other_fields {
                entries.push((key.clone(), serde_json::from_str(json.get()).ok()?));
            }
            // Go writes the keys in order.
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
            Some(Map::from_unique(entries).into())
        };
        self.whole.get_or_init(parse).as_ref().unwrap_or(&Value::Null)
    }

    fn check_readable(&self) -> Result<(), String> {
        match self.whole.get() {
            Some(None) => {
                Err(format!("{} nests too deeply to be read, or holds text that is not Unicode", self.identity))
            }
            _ => Ok(()),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for ClusterObject<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = ClusterObject<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut head = Map::new();
        let mut other_fields = Vec::new();
        while let Some(key) = fields.next_key::<Value>()? {
            let key = key.text();
            match key {
                "apiVersion" | "kind" | "type" => head.insert(key, fields.next_value::<Value>()?),
                "metadata" => head.insert(key, fields.next_value::<Metadata>()?.0),
                _ => other_fields.push((key.into(), fields.next_value()?)),
            }
        }
        if head.get("metadata").is_none() {
            return Err(A::Error::missing_field("metadata"));
        }
        let head = Value::from(head);
        Ok(ClusterObject { identity: Identity::of(&head), head, other_fields, whole: OnceLock::new() })
    }
}

/// An object's metadata without `managedFields`, which is often the larger half of the object.
struct Metadata(Map);

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Metadata(Map::new()))
    }
}

impl<'de> Visitor<'de> for Metadata {
    type Value = Metadata;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object's metadata")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Metadata, A::Error> {
        while let Some(key) = fields.next_key::<Value>()? {
            if key.text() == "managedFields" {
                fields.next_value::<IgnoredAny>()?;
            } else {
                self.0.insert(key.text(), fields.next_value::<Value>()?);
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn only_an_objects_own_managed_fields_are_left_out() {
        let managed = literal!({"managedFields": [1]});
        let data = literal!({"managedFields": [1], "metadata": managed, "x": {"metadata": managed}});
        let object = literal!({"metadata": managed, "spec": data});
        let body = literal!({"children": {"A.v1": {"a": object}}, "parent": object}).to_string();
        let request = HookRequest::parse(body.as_bytes()).unwrap();
        let expected = literal!({"metadata": {}, "spec": data});
        assert_eq!(request.parent, expected);
        assert_eq!(request.children.unwrap()["A.v1"]["a"].whole(), &expected);
    }

    #[test]
    fn a_child_that_cannot_be_parsed_is_an_error_once_it_is_used() {
        let deep = "[".repeat(5000) + &"]".repeat(5000);
        let child = format!(r#"{{"kind": "A", "metadata": {{"name": "a"}}, "spec": {deep}}}"#);
        let body = format!(r#"{{"parent": {{"metadata": {{}}}}, "children": {{"A.v1": {{"a": {child}}}}}}}"#);
        let request = HookRequest::parse(body.as_bytes()).unwrap();
        assert!(request.check_readable().is_ok());
        assert!(request.children.as_ref().unwrap()["A.v1"]["a"].whole().is_null());
        assert!(request.check_readable().unwrap_err().starts_with("A a nests too deeply"));
    }
}
