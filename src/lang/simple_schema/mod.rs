//! Translates kro's SimpleSchema, such as `replicas: integer | default=2`, to OpenAPI.

mod kubernetes;
mod markers;

use std::collections::{BTreeMap, HashSet};

pub use self::kubernetes::{CrdSchemas, schema_of as borrowed_type};
use self::markers::apply_markers;
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::diagnostic::{FieldError, did_you_mean};
use crate::lang::validate::compile_schema;

/// One type may nest this many lists and maps, as in `[][]string`.
const MAX_TYPE_NESTING: usize = 16;
/// Each use of a named type is inlined, so a few types that each use the next twice can make very many fields.
const MAX_FIELDS: usize = 50_000;
const MAX_LEVELS: usize = 64;
const BUILT_IN_TYPES: [&str; 5] = ["string", "integer", "boolean", "float", "object"];

/// The definition of each named type, with the path where it is written.
pub type NamedTypes<'a> = BTreeMap<&'a str, (&'a Value, FieldPath)>;

/// Returns the types in the map `types`, which is written at `path`.
pub fn named_types<'a>(types: &'a Value, path: &FieldPath) -> NamedTypes<'a> {
    types.entries().iter().map(|(name, written)| (name.as_str(), (written, path.key(name)))).collect()
}

/// The notation that a schema is written in.
#[derive(Clone, Copy)]
pub enum Notation<'a> {
    Kro,
    /// An Expander also has the types of Kubernetes and of CRDs, and the markers `deprecated` and `message`.
    Extended(CrdSchemas<'a>),
}

/// Returns the OpenAPI schema of `spec`, which is written under the path `base` and may use the named `types`.
pub fn simple_to_openapi(
    spec: &Value,
    types: &NamedTypes<'_>,
    notation: Notation<'_>,
    base: &FieldPath,
    errors: &mut Vec<FieldError>,
) -> Value {
    let mut translator = Translator {
        types,
        notation,
        types_path: base.key("types"),
        type_stack: Vec::new(),
        field_count: 0,
        errors,
        reported: HashSet::new(),
    };
    // Every named type is translated once here, so that a type that nothing uses is checked too.
    for name in types.keys() {
        translator.named_type(name, &base.key("types"), 0);
    }
    let spec_path = base.key("spec");
    match spec {
        Value::Null | Value::Map(_) => translator.structure(spec, &spec_path, 0),
        other => {
            let message = format!("must be a map of fields, not {}", other.type_name());
            translator.report(FieldError::new(spec_path, message)).schema
        }
    }
}

struct Translator<'a> {
    types: &'a NamedTypes<'a>,
    notation: Notation<'a>,
    types_path: FieldPath,
    /// The named types that are being translated, outermost first.
    type_stack: Vec<String>,
    field_count: usize,
    errors: &'a mut Vec<FieldError>,
    /// An error in a named type is found at each use of the type, and this set has it reported only once.
    reported: HashSet<FieldError>,
}

/// A translated field. OpenAPI lists the required fields in their parent, so that fact travels beside the schema.
struct Field {
    schema: Value,
    is_required: bool,
}

impl Field {
    fn optional(schema: Value) -> Field {
        Field { schema, is_required: false }
    }
}

impl Translator<'_> {
    /// Reports an error. Returns a field that accepts anything, so that one mistake causes no others.
    fn report(&mut self, error: FieldError) -> Field {
        if self.reported.insert(error.clone()) {
            self.errors.push(error);
        }
        Field::optional(Map::new().into())
    }

    /// Translates a map of fields.
    fn structure(&mut self, fields: &Value, path: &FieldPath, level: usize) -> Value {
        let mut properties = Vec::new();
        let mut required = Vec::new();
        for (name, written) in fields.entries() {
            let field = self.field(written, &path.key(name), level + 1);
            properties.push((name.clone(), field.schema));
            if field.is_required {
                required.push(name.clone());
            }
        }
        required.sort();
        let has_default = properties.iter().any(|(_, schema)| schema.get("default").is_some());

        let mut schema = Map::new();
        schema.insert("type", "object");
        schema.insert("properties", Map::from_unique(properties));
        if !required.is_empty() {
            schema.insert("required", required.into_iter().map(Value::from).collect::<Value>());
        } else if has_default {
            // The defaults of the fields apply only if the structure itself is present.
            schema.insert("default", Map::new());
        }
        schema.into()
    }

    fn field(&mut self, written: &Value, path: &FieldPath, level: usize) -> Field {
        self.field_count += 1;
        if self.field_count > MAX_FIELDS || level > MAX_LEVELS {
            let message = format!("the schema passes the limit of {MAX_FIELDS} fields or {MAX_LEVELS} levels");
            return self.report(FieldError::new(self.types_path.clone(), message));
        }
        match written {
            Value::Map(_) => Field::optional(self.structure(written, path, level)),
            Value::String(text) => self.type_with_markers(text, path, level),
            other => {
                let message = format!("must be a type or a map of fields, not {}", other.type_name());
                let hint = "write a type such as `string`, and a list type in quotes: \"[]string\"";
                self.report(FieldError::new(path.clone(), message).hint(hint))
            }
        }
    }

    /// Translates `TYPE` or `TYPE | MARKERS`.
    fn type_with_markers(&mut self, text: &str, path: &FieldPath, level: usize) -> Field {
        let Some((type_text, markers)) = text.split_once('|') else { return self.plain_type(text, path, level, 0) };
        let mut field = self.plain_type(type_text, path, level, 0);
        if field.schema.entries().is_empty() {
            // The type has an error, so its markers cannot be judged.
            return field;
        }
        let mut marker_errors = Vec::new();
        match apply_markers(markers, self.notation, field.schema.make_map()) {
            Ok(is_required) => {
                field.is_required |= is_required;
                // Compiling finds bad patterns, rules and defaults while we still know which field has them.
                compile_schema(&field.schema, path, &mut marker_errors);
            }
            Err(error) => marker_errors.push(error),
        }
        for error in marker_errors {
            field.schema = self.report(FieldError { field: path.clone(), ..error }).schema;
        }
        field
    }

    /// Translates a type without markers. `nesting` counts the lists and maps around it in the same text.
    fn plain_type(&mut self, text: &str, path: &FieldPath, level: usize, nesting: usize) -> Field {
        if nesting > MAX_TYPE_NESTING {
            let message = format!("lists and maps nest deeper than {MAX_TYPE_NESTING}");
            return self.report(FieldError::new(path.clone(), message));
        }
        let text = text.trim();
        if let Some(item_type) = text.strip_prefix("[]") {
            let item = self.plain_type(item_type, path, level + 1, nesting + 1);
            return Field::optional(literal!({"type": "array", "items": item.schema}));
        }
        if let Some(value_type) = text.strip_prefix("map[string]") {
            let value = self.plain_type(value_type, path, level + 1, nesting + 1);
            return Field::optional(literal!({"type": "object", "additionalProperties": value.schema}));
        }
        if text.starts_with("map[") {
            let error = FieldError::new(path.clone(), "the keys of a map are strings");
            return self.report(error.hint("write `map[string]T`"));
        }
        match text {
            "object" => Field::optional(literal!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
            "float" => Field::optional(literal!({"type": "number"})),
            "string" | "integer" | "boolean" => Field::optional(literal!({"type": text})),
            name => self.named_type(name, path, level),
        }
    }

    fn named_type(&mut self, name: &str, used_at: &FieldPath, level: usize) -> Field {
        let Some((definition, path)) = self.types.get(name) else {
            if kubernetes::is_borrowed(name) {
                return self.borrowed_type(name, used_at);
            }
            let error = FieldError::new(used_at.clone(), format!("unknown type `{name}`"));
            return self.report(error.maybe_hint(self.unknown_type_hint(name)));
        };
        if let Some(cycle_start) = self.type_stack.iter().position(|outer| outer == name) {
            let cycle = self.type_stack[cycle_start..].join(" -> ");
            let message = format!("types refer to each other in a cycle: {cycle} -> {name}");
            return self.report(FieldError::new(used_at.clone(), message));
        }
        self.type_stack.push(name.to_owned());
        let field = self.field(definition, path, level + 1);
        self.type_stack.pop();
        field
    }

    fn borrowed_type(&mut self, name: &str, used_at: &FieldPath) -> Field {
        let Notation::Extended(crd_schemas) = self.notation else {
            let error = FieldError::new(used_at.clone(), format!("unknown type `{name}`"));
            return self.report(error.hint("kro has no such type, but an `Expander` has"));
        };
        match kubernetes::schema_of(name, crd_schemas) {
            Ok(schema) => {
                self.field_count += kubernetes::count_fields(&schema);
                Field::optional(schema)
            }
            Err(error) => self.report(FieldError { field: used_at.clone(), ..error }),
        }
    }

    fn unknown_type_hint(&self, name: &str) -> Option<String> {
        let hint = match name {
            "int" | "int32" | "int64" => "write `integer`",
            "bool" => "write `boolean`",
            "number" | "double" => "write `float`",
            "array" | "list" => "write \"[]T\", as in \"[]string\"",
            _ if name.contains('=') => "put `|` between the type and its markers",
            "Quantity" => "write `quantity`",
            "IntOrString" | "intOrString" => "write `int-or-string`",
            _ if crate::k8s::builtin::type_names().any(|known| known == name) => "put `k8s.` in front of it",
            _ => {
                let known = BUILT_IN_TYPES.into_iter().chain(kubernetes::SCALAR_TYPES);
                return did_you_mean(name, known.chain(self.types.keys().copied()));
            }
        };
        Some(hint.to_owned())
    }
}
