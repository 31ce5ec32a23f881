//! Presents input data to CEL. Its types follow its schema, and a field that only a cluster has is unknown.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::expr::{Access, Expr, SelectKey};
use super::val::MapKey;
use super::{Budget, Error, Result, Slot, Val, prediction};
use crate::data::value::{Map, Str, Value};
use crate::lang::schema::{Kind, Schema, parse_go_duration, parse_loose_duration};

/// An object in a cluster may have these fields in its metadata even though its author did not write them.
const SERVER_METADATA: &[&str] =
    &["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "namespace"];

/// How much of a map we know, which decides whether a missing key is absent or unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knowledge {
    /// We know all of it, so a missing key is absent.
    Whole,
    /// The map is an object as a user wrote it. It lacks only its status and what the server adds to its metadata.
    Written,
    /// The map is the metadata of such an object.
    WrittenMetadata,
    /// The map is an object as a cluster has it, so a missing key is absent.
    Stored,
    /// The map is the metadata of such an object.
    StoredMetadata,
    /// The map is a child that no cluster has seen yet, or a part of one. A server may add a default for any field.
    /// It may be a [prediction](super::predict).
    Rendered,
    /// The map is a [prediction](super::predict) or a part of one. A missing key is absent, unless a note says otherwise.
    Predicted,
}

/// A list or a map of the input, which has not been converted to CEL values.
#[derive(Clone, Debug)]
pub struct InputData<'a> {
    pub value: Value,
    pub schema: Option<&'a Schema>,
    pub knowledge: Knowledge,
}

/// The result of looking up a key or an index.
pub enum Lookup<'a> {
    Found(Val<'a>),
    Absent,
    /// Only a cluster can tell whether the key is there.
    Unknown,
}

impl<'a> Val<'a> {
    /// Returns input data as CEL sees it. A list or a map is wrapped, and not converted.
    pub fn read(value: &Value, schema: Option<&'a Schema>, knowledge: Knowledge) -> Val<'a> {
        match value {
            Value::Null => Val::Null,
            Value::Bool(flag) => Val::Bool(*flag),
            Value::Int(number) => match schema {
                Some(schema) if schema.kind == Kind::Number => Val::Double(*number as f64),
                _ => Val::Int(*number),
            },
            Value::Float(number) => Val::Double(*number),
            Value::String(text) => match schema {
                Some(schema) if let Some(typed) = read_formatted(&schema.format, text) => typed,
                _ => Val::String(text.clone()),
            },
            Value::List(_) | Value::Map(_) => Val::Data(InputData { value: value.clone(), schema, knowledge }),
        }
    }

    /// Converts the top level of input data to a `List` or a `Map`. Any other value is returned as it is.
    pub fn force(self, budget: &Budget) -> Result<Val<'a>> {
        let Val::Data(data) = self else { return Ok(self) };
        if let Value::List(items) = &data.value {
            budget.charge(items.len())?;
            return Ok(Val::list(items.iter().map(|item| data.read_item(item))));
        }
        budget.charge(2 * data.value.entries().len())?;
        let converted =
            data.known_entries()?.map(|(key, value)| (MapKey::String(key.clone()), data.read_entry(key, value)));
        Ok(Val::Map(Arc::new(converted.collect())))
    }
}

/// Returns the value that a path of plain fields leads to. Returns `None` if the expression is no such
/// path, or if evaluating it might give anything other than that very value.
pub(super) fn peek(expr: &Expr, slots: &[Slot<'_>]) -> Option<Value> {
    let (value, _schema, data) = follow_path(expr, slots)?;
    if data.may_have_notes() && matches!(value, Value::Map(_) | Value::List(_)) { None } else { Some(value.clone()) }
}

/// Returns the value and the schema at the end of the path, and the variable at its start.
fn follow_path<'s>(expr: &Expr, slots: &'s [Slot<'_>]) -> Option<(&'s Value, Option<&'s Schema>, &'s InputData<'s>)> {
    match expr {
        Expr::Slot(slot) if let Ok(Val::Data(data)) = &slots[*slot] => Some((&data.value, data.schema, data)),
        Expr::Select(select) if select.access == Access::Required => {
            let SelectKey::Field { name, .. } = &select.key else { return None };
            let (operand, operand_schema, data) = follow_path(&select.operand, slots)?;
            let value = operand.get(name)?;
            let schema = child_schema(operand_schema, name);
            let is_converted = schema.is_some_and(|schema| !schema.format.is_empty() || schema.kind == Kind::Number);
            // A null may count as absent, and a float may be one that an object cannot hold.
            if is_converted || matches!(value, Value::Null | Value::Float(_)) {
                return None;
            }
            Some((value, schema, data))
        }
        _ => None,
    }
}

fn child_schema<'s>(schema: Option<&'s Schema>, key: &Str) -> Option<&'s Schema> {
    Some(schema?.child_at(key)?)
}

/// Converts a string whose format has a CEL type of its own. Returns `None` for other formats and for malformed text.
fn read_formatted<'a>(format: &str, text: &str) -> Option<Val<'a>> {
    match format {
        "byte" => Some(Val::Bytes(STANDARD.decode(text).ok()?.into())),
        "date-time" => chrono::DateTime::parse_from_rfc3339(text).ok().map(Val::Timestamp),
        "date" => read_formatted("date-time", &format!("{text}T00:00:00Z")),
        // Like the API server, we try Go's syntax first and then the looser one.
        "duration" => parse_go_duration(text).or_else(|| parse_loose_duration(text)).map(Val::Duration),
        _ => None,
    }
}

impl<'a> InputData<'a> {
    fn may_have_notes(&self) -> bool {
        matches!(self.knowledge, Knowledge::Rendered | Knowledge::Predicted)
    }

    /// Returns the data itself. That fails if a cluster would assign one of its fields.
    pub(super) fn into_whole(self) -> Result<Value> {
        if self.may_have_notes() { prediction::whole(&self.value).map_err(assigned_by_cluster) } else { Ok(self.value) }
    }

    /// Returns the entries of this map. That fails if a cluster would assign another.
    fn known_entries(&self) -> Result<impl Iterator<Item = &(Str, Value)>> {
        let has_notes = self.may_have_notes();
        if has_notes && let Some(name) = prediction::first_assigned(&self.value) {
            return Err(assigned_by_cluster(name));
        }
        Ok(self.value.entries().iter().filter(move |(key, _)| !(has_notes && prediction::is_note(key))))
    }

    /// Returns the number of items or entries.
    pub(super) fn size(&self) -> Result<usize> {
        match &self.value {
            Value::Map(_) if self.may_have_notes() => Ok(self.known_entries()?.count()),
            Value::Map(map) => Ok(map.len()),
            list => Ok(list.items().len()),
        }
    }

    /// Reads an item of this list.
    pub fn read_item(&self, item: &Value) -> Val<'a> {
        Val::read(item, self.schema.and_then(|schema| schema.items.as_deref()), self.knowledge)
    }

    /// Reads the value that this map has under `key`.
    fn read_entry(&self, key: &Str, value: &Value) -> Val<'a> {
        let knowledge = match (self.knowledge, key.as_str()) {
            (Knowledge::Written, "metadata") => Knowledge::WrittenMetadata,
            (Knowledge::Stored, "metadata") => Knowledge::StoredMetadata,
            // The API server adds no defaults to labels or to the data of a ConfigMap.
            (Knowledge::Rendered, "labels" | "matchLabels") => Knowledge::Predicted,
            (Knowledge::Rendered, "data") if self.value["kind"].text() == "ConfigMap" => Knowledge::Predicted,
            (Knowledge::Rendered | Knowledge::Predicted, _) => self.knowledge,
            _ => Knowledge::Whole,
        };
        Val::read(value, child_schema(self.schema, key), knowledge)
    }

    /// Returns whether the schema has a property of that name.
    pub fn declares(&self, name: &str) -> bool {
        self.schema.is_some_and(|schema| schema.property(name).is_some())
    }

    pub fn field(&self, key: &Str) -> Lookup<'a> {
        match self.value.get(key) {
            // A null counts as absent in a struct, but not in a map.
            Some(Value::Null) if self.declares(key) => Lookup::Absent,
            Some(value) => Lookup::Found(self.read_entry(key, value)),
            None if self.cluster_may_add(key) => Lookup::Unknown,
            None => Lookup::Absent,
        }
    }

    fn cluster_may_add(&self, key: &str) -> bool {
        match self.knowledge {
            Knowledge::Whole | Knowledge::Stored | Knowledge::StoredMetadata => false,
            Knowledge::Written => key == "status",
            Knowledge::WrittenMetadata => SERVER_METADATA.contains(&key),
            Knowledge::Rendered => {
                matches!(key, "labels" | "annotations") || prediction::dropped(&self.value, key).is_none()
            }
            Knowledge::Predicted => prediction::is_assigned(&self.value, key),
        }
    }

    /// Returns what a plain read of an absent field gives. That is what was written in a field that the server drops,
    /// or an empty map for labels or annotations, so that copying them always works.
    pub fn implied_field(&self, key: &str) -> Option<Val<'a>> {
        if self.may_have_notes() {
            return prediction::dropped(&self.value, key).map(|written| Val::read(written, None, Knowledge::Whole));
        }
        let is_metadata = matches!(self.knowledge, Knowledge::WrittenMetadata | Knowledge::StoredMetadata);
        if is_metadata && matches!(key, "labels" | "annotations") {
            return Some(Val::read(&Map::new().into(), None, Knowledge::Whole));
        }
        None
    }
}

fn assigned_by_cluster(field: &str) -> Error {
    Error::unknown(format!("`{field}`, a part of the value that is read whole,"))
}
