//! Reads the input from CEL: types follow the schema, and what only a cluster has is unknown.

use std::sync::Arc;

use base64::Engine as _;

use super::expr::{Access, Expr, Selector};
use super::val::Key;
use super::{Budget, Result, Slot, Val, stock};
use crate::data::value::{Map, Str, Value};
use crate::lang::schema::{Kind, Schema};

const SERVER_METADATA: &[&str] =
    &["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "namespace"];

/// What it means for a key to be missing from a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knowledge {
    /// It is absent.
    Whole,
    /// An object as a user wrote it, which lacks only its status and what the server adds to its metadata.
    Written,
    /// The metadata of such an object.
    WrittenMetadata,
    /// An object as a cluster has it. A missing key is absent.
    Stored,
    /// The metadata of such an object.
    StoredMetadata,
    /// A child that no cluster has seen yet, or part of one. A server may default any field.
    Rendered,
}

#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub value: Value,
    pub schema: Option<&'a Schema>,
    pub knowledge: Knowledge,
}

pub enum Lookup<'a> {
    Found(Val<'a>),
    Absent,
    Unknown,
}

impl<'a> Val<'a> {
    pub fn read(value: &Value, schema: Option<&'a Schema>, knowledge: Knowledge) -> Val<'a> {
        match value {
            Value::Null => Val::Null,
            Value::Bool(flag) => Val::Bool(*flag),
            Value::Int(number) if schema.is_some_and(|schema| schema.kind == Kind::Number) => {
                Val::Double(*number as f64)
            }
            Value::Int(number) => Val::Int(*number),
            Value::Float(number) => Val::Double(*number),
            Value::String(text) => {
                schema.and_then(|schema| formatted(&schema.format, text)).unwrap_or_else(|| Val::String(text.clone()))
            }
            Value::List(_) | Value::Map(_) => Val::Data(Data { value: value.clone(), schema, knowledge }),
        }
    }

    /// Turns the top level of input data into a `List` or `Map`.
    pub fn force(self, budget: &Budget) -> Result<Val<'a>> {
        let Val::Data(data) = self else { return Ok(self) };
        budget.charge(data.value.items().len() + 2 * data.value.entries().len())?;
        Ok(match &data.value {
            Value::List(items) => Val::list(items.iter().map(|item| data.item(item))),
            map => {
                let entries =
                    map.entries().iter().map(|(key, value)| (Key::String(key.clone()), data.entry(key, value)));
                Val::Map(Arc::new(entries.collect()))
            }
        })
    }
}

/// What a path of plain fields leads to, unless CEL would see anything but the data as it stands.
pub(super) fn follow<'s>(expr: &Expr, slots: &'s [Slot<'_>]) -> Option<(&'s Value, Option<&'s Schema>)> {
    match expr {
        Expr::Slot(slot) if let Ok(Val::Data(data)) = &slots[*slot] => Some((&data.value, data.schema)),
        Expr::Select(select) if let (Access::Required, Selector::Field(key, _)) = (select.access, &select.key) => {
            let (above, schema) = follow(&select.operand, slots)?;
            let value = above.get(key)?;
            let schema = schema.and_then(|schema| schema.child_at(key)).map(Arc::as_ref);
            let is_typed = schema.is_some_and(|schema| !schema.format.is_empty() || schema.kind == Kind::Number);
            (!is_typed && !matches!(value, Value::Null | Value::Float(_))).then_some((value, schema))
        }
        _ => None,
    }
}

fn formatted<'a>(format: &str, text: &str) -> Option<Val<'a>> {
    match format {
        "byte" => base64::engine::general_purpose::STANDARD.decode(text).ok().map(|bytes| Val::Bytes(bytes.into())),
        "date-time" => chrono::DateTime::parse_from_rfc3339(text).ok().map(Val::Timestamp),
        "date" => formatted("date-time", &format!("{text}T00:00:00Z")),
        "duration" => stock::call("duration", false, &[Val::string(text)], &Budget::new(u64::MAX))
            .ok()
            .or_else(|| crate::lang::schema::spelt_duration(text).map(Val::Duration)),
        _ => None,
    }
}

impl<'a> Data<'a> {
    pub fn item(&self, item: &Value) -> Val<'a> {
        Val::read(item, self.schema.and_then(|schema| schema.items.as_deref()), self.knowledge)
    }

    fn entry(&self, key: &Str, value: &Value) -> Val<'a> {
        let knowledge = match (self.knowledge, key.as_str()) {
            (Knowledge::Written, "metadata") => Knowledge::WrittenMetadata,
            (Knowledge::Stored, "metadata") => Knowledge::StoredMetadata,
            (Knowledge::Rendered, "labels" | "matchLabels") => Knowledge::Whole,
            (Knowledge::Rendered, "data") if self.value["kind"].text() == "ConfigMap" => Knowledge::Whole,
            (Knowledge::Rendered, _) => Knowledge::Rendered,
            _ => Knowledge::Whole,
        };
        Val::read(value, self.schema.and_then(|schema| schema.child_at(key)).map(Arc::as_ref), knowledge)
    }

    pub fn field(&self, key: &Str) -> Lookup<'a> {
        let is_struct_field = || self.schema.is_some_and(|schema| schema.property(key).is_some());
        match (self.value.get(key), self.knowledge) {
            (Some(Value::Null), _) if is_struct_field() => Lookup::Absent,
            (Some(value), _) => Lookup::Found(self.entry(key, value)),
            (None, Knowledge::Rendered) => Lookup::Unknown,
            (None, Knowledge::Written) if key == "status" => Lookup::Unknown,
            (None, Knowledge::WrittenMetadata) if SERVER_METADATA.contains(&key.as_str()) => Lookup::Unknown,
            (None, _) => Lookup::Absent,
        }
    }

    /// An object without labels or annotations reads as having none, so that copying them always works.
    pub fn implied(&self, key: &str) -> Option<Val<'a>> {
        (matches!(self.knowledge, Knowledge::WrittenMetadata | Knowledge::StoredMetadata)
            && matches!(key, "labels" | "annotations"))
        .then(|| Val::read(&Map::new().into(), None, Knowledge::Whole))
    }
}
