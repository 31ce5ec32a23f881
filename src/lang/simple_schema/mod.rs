//! kro's SimpleSchema, translated to OpenAPI.

mod markers;

use std::collections::HashSet;

use self::markers::apply_markers;
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::diagnostic::{FieldError, did_you_mean};
use crate::lang::validate::compile_schema;

const MAX_TYPE_NESTING: usize = 16;
/// Uses of a type are inlined, so a few types that each use the next twice can make very many fields.
const MAX_FIELDS: usize = 50_000;
const MAX_LEVELS: usize = 64;
const ATOMS: [&str; 5] = ["string", "integer", "boolean", "float", "object"];

/// Translates `spec` and `types`, which sit under `base`, into the schema of `spec`.
pub fn simple_to_openapi(spec: &Value, types: &Value, base: &FieldPath, problems: &mut Vec<FieldError>) -> Value {
    let mut translator = Translator {
        types,
        types_path: base.key("types"),
        open: Vec::new(),
        fields: 0,
        problems: Vec::new(),
        reported: HashSet::new(),
    };
    for (name, _) in types.entries() {
        translator.named(name, &base.key("types"), 0);
    }
    let openapi = match spec {
        Value::Null | Value::Map(_) => translator.structure(spec, &base.key("spec"), 0),
        other => translator
            .fail(FieldError::new(base.key("spec"), format!("must be a map of fields, not {}", other.type_name()))),
    };
    problems.append(&mut translator.problems);
    openapi
}

struct Translator<'a> {
    types: &'a Value,
    types_path: FieldPath,
    /// The named types being translated, outermost first.
    open: Vec<String>,
    fields: usize,
    problems: Vec<FieldError>,
    /// A fault in a named type is found at each use of the type, and is reported once.
    reported: HashSet<FieldError>,
}

/// A schema, and whether the field that has it is required.
type Field = (Value, bool);

impl Translator<'_> {
    /// Returns a schema that accepts anything, so that one mistake causes no others.
    fn fail(&mut self, problem: FieldError) -> Value {
        if self.reported.insert(problem.clone()) {
            self.problems.push(problem);
        }
        Map::new().into()
    }

    fn structure(&mut self, fields: &Value, path: &FieldPath, level: usize) -> Value {
        let (mut properties, mut required) = (Vec::new(), Vec::new());
        for (name, field) in fields.entries() {
            let (schema, is_required) = self.field(field, &path.key(name), level + 1);
            properties.push((name.clone(), schema));
            required.extend(is_required.then_some(name));
        }
        required.sort();
        let has_default = properties.iter().any(|(_, schema)| schema.get("default").is_some());
        let mut schema = Map::from_unique(vec![("type".into(), "object".into())]);
        schema.insert("properties", Map::from_unique(properties));
        if !required.is_empty() {
            schema.insert("required", required.into_iter().cloned().map(Value::from).collect::<Value>());
        } else if has_default {
            schema.insert("default", Map::new());
        }
        schema.into()
    }

    fn field(&mut self, field: &Value, path: &FieldPath, level: usize) -> Field {
        self.fields += 1;
        if self.fields > MAX_FIELDS || level > MAX_LEVELS {
            let message = format!("the schema passes the limit of {MAX_FIELDS} fields or {MAX_LEVELS} levels");
            return (self.fail(FieldError::new(self.types_path.clone(), message)), false);
        }
        match field {
            Value::Map(_) => (self.structure(field, path, level), false),
            Value::String(text) => self.with_markers(text, path, level),
            other => {
                let problem = FieldError::new(
                    path.clone(),
                    format!("must be a type or a map of fields, not {}", other.type_name()),
                );
                (
                    self.fail(problem.hint("write a type such as `string`, and a list type in quotes: \"[]string\"")),
                    false,
                )
            }
        }
    }

    fn with_markers(&mut self, text: &str, path: &FieldPath, level: usize) -> Field {
        let (name, markers) = text.split_once('|').map_or((text, None), |(name, markers)| (name, Some(markers)));
        let (mut schema, mut required) = self.type_of(name, path, level, 0);
        let Some(markers) = markers.filter(|_| schema.get("type").is_some()) else { return (schema, required) };
        let mut faults = Vec::new();
        match apply_markers(markers, schema.make_map()) {
            Ok(is_required) => {
                required |= is_required;
                compile_schema(&schema, path, &mut faults);
            }
            Err(problem) => faults.push(problem),
        }
        for fault in faults {
            schema = self.fail(FieldError { field: path.clone(), ..fault });
        }
        (schema, required)
    }

    fn type_of(&mut self, text: &str, path: &FieldPath, level: usize, nesting: usize) -> Field {
        let text = text.trim();
        let schema = if nesting > MAX_TYPE_NESTING {
            self.fail(FieldError::new(path.clone(), format!("lists and maps nest deeper than {MAX_TYPE_NESTING}")))
        } else if let Some(item) = text.strip_prefix("[]") {
            literal!({"type": "array", "items": self.type_of(item, path, level + 1, nesting + 1).0})
        } else if let Some(value) = text.strip_prefix("map[string]") {
            literal!({"type": "object", "additionalProperties": self.type_of(value, path, level + 1, nesting + 1).0})
        } else if text.starts_with("map[") {
            self.fail(FieldError::new(path.clone(), "the keys of a map are strings").hint("write `map[string]T`"))
        } else if text == "object" {
            literal!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
        } else if ATOMS.contains(&text) {
            literal!({"type": if text == "float" { "number" } else { text }})
        } else {
            return self.named(text, path, level);
        };
        (schema, false)
    }

    fn named(&mut self, name: &str, used_at: &FieldPath, level: usize) -> Field {
        let Some(definition) = self.types.get(name) else {
            let hint = match name {
                "int" | "int32" | "int64" => Some("write `integer`".to_owned()),
                "bool" => Some("write `boolean`".to_owned()),
                "number" | "double" => Some("write `float`".to_owned()),
                "array" | "list" => Some("write \"[]T\", as in \"[]string\"".to_owned()),
                _ if name.contains('=') => Some("put `|` between the type and its markers".to_owned()),
                _ => did_you_mean(
                    name,
                    ATOMS.into_iter().chain(self.types.entries().iter().map(|(name, _)| name.as_str())),
                ),
            };
            return (
                self.fail(FieldError::new(used_at.clone(), format!("unknown type `{name}`")).maybe_hint(hint)),
                false,
            );
        };
        if let Some(first) = self.open.iter().position(|open| open == name) {
            let message =
                format!("types refer to each other in a cycle: {} -> {name}", self.open[first..].join(" -> "));
            return (self.fail(FieldError::new(used_at.clone(), message)), false);
        }
        self.open.push(name.to_owned());
        let field = self.field(definition, &self.types_path.key(name), level + 1);
        self.open.pop();
        field
    }
}
