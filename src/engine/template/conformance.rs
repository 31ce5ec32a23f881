//! Judges a template by the schema of the kind that it makes, with no parent.
//!
//! A patch may still add or change a value, so only what no value can mend is refused: an unknown field, a wrong type,
//! and a constant that is not among those of an enum.

use super::node::Node;
use super::{Graph, Role};
use crate::api::definition::KindRef;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Code, FieldError};
use crate::lang::cel::Type;
use crate::lang::envsubst;
use crate::lang::schema::{Kind, Schema};
use crate::lang::validate::{unknown_field, validate};

impl Graph {
    /// Returns the index and the kind of each resource that makes children.
    pub fn templates(&self) -> impl Iterator<Item = (usize, &KindRef)> {
        let children = self.resources.iter().enumerate().filter(|(_, resource)| resource.role == Role::Child);
        children.map(|(index, resource)| (index, &resource.kind))
    }

    /// The paths of the errors start at the template.
    pub fn conformance_errors(&self, index: usize, schema: &Schema) -> Vec<FieldError> {
        let mut errors = Vec::new();
        judge(&self.resources[index].body, schema, &FieldPath::root(), &mut errors);
        // An apply drops the status.
        errors.retain(|error| error.field.below(&FieldPath::of(&["status"])).is_none());
        errors
    }
}

fn judge(node: &Node, schema: &Schema, path: &FieldPath, errors: &mut Vec<FieldError>) {
    if let Node::Constant(value) = node {
        let is_certain = |error: &FieldError| {
            let is_unset = value.at(&error.field).is_none_or(|found| found.is_null() || found.as_str() == Some(""));
            error.code == Code::UnknownField || matches!(error.code, Code::WrongType | Code::NotInEnum) && !is_unset
        };
        return errors.extend(validate(schema, value).into_iter().filter(is_certain).map(|error| error.under(path)));
    }
    let found = node.result_type();
    // Flux may turn a variable into a value of any type.
    let has_variable = || node.leaves().iter().any(|leaf| !envsubst::variables_in(leaf.expression.source()).is_empty());
    if let Some((expected, depth)) = misfit(&found, schema).filter(|_| !has_variable()) {
        let subject = if depth == 0 { "must be" } else { "each of its values must be" };
        let message = match node {
            Node::Expression(leaf) => {
                format!("{subject} {}, but `{}` is {found}", expected.description(), leaf.expression.source())
            }
            _ => format!("{subject} {}, but is a {found}", expected.description()),
        };
        let hint = (expected == Kind::String).then(|| "convert it with string()".to_owned());
        return errors.push(FieldError::new(path.clone(), message).maybe_hint(hint));
    }
    match node {
        Node::List(items) if let Some(item_schema) = &schema.items => {
            for (index, item) in items.iter().enumerate() {
                judge(item, item_schema, &path.index(index), errors);
            }
        }
        Node::Map { entries, .. } => {
            for (key, value) in entries {
                let Node::Constant(Value::String(key)) = key else { continue };
                match schema.child(key) {
                    Some(field_schema) => judge(value, field_schema, &path.key(key), errors),
                    None if schema.is_struct() => errors.push(unknown_field(key, schema).under(path)),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

/// If no value of a type can suit a schema, this returns what is wanted, and in how many lists and maps that is.
fn misfit(found: &Type, schema: &Schema) -> Option<(Kind, usize)> {
    let inside = |inner: &Type, inner_schema: Option<&Schema>| {
        misfit(inner, inner_schema?).map(|(expected, depth)| (expected, depth + 1))
    };
    match (found, schema.kind) {
        (_, Kind::Any) | (Type::Dyn | Type::Null | Type::Opaque(_), _) => None,
        (Type::Optional(content), _) => misfit(content, schema),
        (Type::List(item), Kind::Array) => inside(item, schema.items.as_deref()),
        (Type::Map(value), Kind::Object) => inside(value, schema.additional.as_deref()),
        (Type::Struct(_), Kind::Object) | (Type::Bool, Kind::Boolean) => None,
        (Type::Int | Type::UInt | Type::Double | Type::Quantity, Kind::Integer | Kind::Number | Kind::IntOrString) => {
            None
        }
        (
            Type::String | Type::Bytes | Type::Duration | Type::Timestamp | Type::Quantity,
            Kind::String | Kind::IntOrString,
        ) => None,
        _ => Some((schema.kind, 0)),
    }
}
