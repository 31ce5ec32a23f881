//! Compares two versions of an object as a cluster would store them, and tells the result as they are written.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::label::Part;
use super::{Difference, Schemas, fields};
use crate::data::value::{FieldPath, Value};
use crate::k8s::stored;
use crate::lang::schema::{Schema, apply_defaults};
use crate::lang::validate::for_resource;

pub struct CustomSchema {
    pub openapi: Value,
    compiled: Schema,
}

/// Predicts stored objects, and compiles the schema of each custom kind only once.
pub struct Storage<'a> {
    find_schema: Schemas<'a>,
    /// The key is an `apiVersion` and a kind.
    schemas: HashMap<(String, String), Option<Rc<CustomSchema>>>,
}

pub struct Versions<'a> {
    pub written_before: &'a Value,
    pub written_after: &'a Value,
    pub before: Value,
    pub after: Value,
    pub schema: Option<Rc<CustomSchema>>,
}

impl<'a> Storage<'a> {
    pub fn new(find_schema: Schemas<'a>) -> Storage<'a> {
        Storage { find_schema, schemas: HashMap::new() }
    }

    pub fn versions<'v>(&mut self, written_before: &'v Value, written_after: &'v Value) -> Versions<'v> {
        let key = (written_after["apiVersion"].text().to_owned(), written_after["kind"].text().to_owned());
        let schema = self.schemas.entry(key).or_insert_with(|| {
            let openapi = (self.find_schema)(written_after)?;
            let compiled = for_resource(&openapi, &FieldPath::root(), &mut Vec::new());
            Some(Rc::new(CustomSchema { openapi, compiled }))
        });
        let mut before = stored::for_comparison(written_before);
        let mut after = stored::for_comparison(written_after);
        if let Some(schema) = schema {
            apply_defaults(&schema.compiled, &mut before);
            apply_defaults(&schema.compiled, &mut after);
        }
        keep_service_address(&before, &mut after);
        Versions { written_before, written_after, before, after, schema: schema.clone() }
    }
}

/// A Service keeps its address when an update leaves it out.
fn keep_service_address(before: &Value, after: &mut Value) {
    let is_service = after["apiVersion"].text() == "v1" && after["kind"].text() == "Service";
    if !is_service || after["spec"]["type"].text() == "ExternalName" || after["spec"].get("clusterIP").is_some() {
        return;
    }
    for field in ["clusterIP", "clusterIPs"] {
        if let Some(address) = before["spec"].get(field) {
            after.map_at(&["spec"]).slot(field).clone_from(address);
        }
    }
}

impl Versions<'_> {
    /// Returns the differences in what is written, without those that leave the stored object as it is.
    pub(super) fn differences(&self) -> Vec<Difference> {
        let stored = fields::compare(&self.before, &self.after);
        let changed: HashSet<&[Part]> = stored.iter().map(|difference| difference.label.0.as_slice()).collect();
        let at_or_above_changed: HashSet<&[Part]> =
            stored.iter().flat_map(|difference| difference.label.with_ancestors()).collect();
        // A Secret's `stringData` is stored as part of its `data`.
        let stores_string_data = stored.iter().any(|difference| difference.label.is_under("stringData"));

        let mut written = fields::compare(self.written_before, self.written_after);
        written.retain(|difference| {
            let mut label = difference.label.clone();
            if label.is_under("stringData") && !stores_string_data {
                label.0[0] = Part::Key("data".into());
            }
            at_or_above_changed.contains(label.0.as_slice())
                || label.with_ancestors().any(|part| changed.contains(part))
        });
        if written.is_empty() { stored } else { written }
    }
}
