//! Compiles OpenAPI v3, as a CRD has it, into a [`Schema`].

use std::sync::Arc;

use super::{rules, validate};
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::{FieldError, did_you_mean};
use crate::lang::schema::{Bound, Kind, ListType, Schema, apply_defaults, compile_pattern};

/// Keywords that have no effect on what is accepted.
const REMARKS: &[&str] = &["description", "title", "example", "externalDocs", "x-kubernetes-map-type"];
const KEYWORDS: &str = "type format nullable default enum properties required additionalProperties items minimum \
    maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minProperties \
    maxProperties pattern uniqueItems allOf anyOf oneOf not x-kubernetes-int-or-string x-kubernetes-list-type \
    x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-list-map-keys \
    x-kubernetes-validations";

/// Faults go to `problems`, with paths that start at `path`.
pub fn compile_schema(openapi: &Value, path: &FieldPath, problems: &mut Vec<FieldError>) -> Schema {
    let mut reader = Reader { openapi, path, problems };
    if openapi.as_map().is_none() {
        reader.problems.push(FieldError::new(path.clone(), format!("a schema is a map, not {}", openapi.type_name())));
    }
    reader.unknown_keywords();
    let mut schema = reader.shape();
    reader.constraints(&mut schema);
    schema.rules = rules::compile_rules(&schema, openapi, path, problems);
    if let Some(mut value) = schema.default.clone() {
        apply_defaults(&schema, &mut value);
        problems.extend(validate(&schema, &value).into_iter().map(|problem| {
            let subject = if problem.field.is_root() { String::new() } else { format!("'s `{}`", problem.field) };
            FieldError::new(path.key("default"), format!("the default{subject} {}", problem.message))
        }));
    }
    schema
}

struct Reader<'a> {
    openapi: &'a Value,
    path: &'a FieldPath,
    problems: &'a mut Vec<FieldError>,
}

impl<'a> Reader<'a> {
    fn unknown_keywords(&mut self) {
        let known = || KEYWORDS.split_whitespace().chain(REMARKS.iter().copied());
        for (key, _) in self.openapi.entries() {
            if !known().any(|keyword| keyword == *key) && !key.starts_with("x-") {
                let problem = FieldError::new(self.path.key(key), "is not a keyword that Kubernetes schemas have");
                self.problems.push(problem.at_key().maybe_hint(did_you_mean(key, known())));
            }
        }
    }

    fn read<T>(&mut self, key: &str, expected: &str, convert: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.openapi.get(key).filter(|value| !value.is_null())?;
        let converted = convert(value);
        if converted.is_none() {
            self.problems.push(FieldError::new(self.path.key(key), format!("must be {expected}, not {value}")));
        }
        converted
    }

    fn flag(&mut self, key: &str) -> bool {
        self.read(key, "true or false", Value::as_bool).unwrap_or(false)
    }

    fn list(&mut self, key: &str) -> &'a [Value] {
        self.read(key, "a list", |value| matches!(value, Value::List(_)).then(|| value.items())).unwrap_or_default()
    }

    fn names(&mut self, key: &str) -> Vec<Str> {
        self.list(key).iter().map(|name| name.text().into()).collect()
    }

    fn nested(&mut self, key: &str) -> Option<Schema> {
        Some(compile_schema(self.openapi.get(key)?, &self.path.key(key), self.problems))
    }

    fn shape(&mut self) -> Schema {
        let kind =
            self.read("type", "one of object, array, string, integer, number and boolean", |name| match name.text() {
                "object" => Some(Kind::Object),
                "array" => Some(Kind::Array),
                "string" => Some(Kind::String),
                "integer" => Some(Kind::Integer),
                "number" => Some(Kind::Number),
                "boolean" => Some(Kind::Boolean),
                _ => None,
            });
        let mut schema = Schema {
            kind: if self.flag("x-kubernetes-int-or-string") { Kind::IntOrString } else { kind.unwrap_or_default() },
            format: self.openapi["format"].text().into(),
            nullable: self.flag("nullable"),
            default: self.openapi.get("default").filter(|value| !value.is_null()).cloned(),
            keeps_unknown: self.flag("x-kubernetes-preserve-unknown-fields"),
            required: self.names("required"),
            items: self.nested("items").map(Arc::new),
            additional: match self.openapi["additionalProperties"] {
                Value::Bool(allowed) => allowed.then(|| Arc::new(Schema { nullable: true, ..Schema::default() })),
                _ => self.nested("additionalProperties").map(Arc::new),
            },
            ..Schema::default()
        };
        for (name, property) in self.read("properties", "a map", Value::as_map).map_or(Vec::new(), |map| map.sorted()) {
            let property = compile_schema(property, &self.path.key("properties").key(name), self.problems);
            schema.properties.push((name.clone(), Arc::new(property)));
        }
        if self.flag("x-kubernetes-embedded-resource") {
            super::resource::add_object_fields(&mut schema);
            schema.required.extend(["apiVersion".into(), "kind".into()]);
        }
        schema
    }

    fn constraints(&mut self, schema: &mut Schema) {
        schema.choices = self.list("enum").to_vec();
        schema.minimum = self.bound("minimum", "exclusiveMinimum");
        schema.maximum = self.bound("maximum", "exclusiveMaximum");
        schema.multiple_of =
            self.read("multipleOf", "a positive number", |step| step.as_f64().filter(|step| *step > 0.0));
        schema.min_size = self.size(["minLength", "minItems", "minProperties"]);
        schema.max_size = self.size(["maxLength", "maxItems", "maxProperties"]);
        if let Some(pattern) = self.read("pattern", "a string", Value::as_str) {
            match compile_pattern(pattern) {
                Ok(regex) => schema.pattern = Some((pattern.into(), regex)),
                Err(message) => self.problems.push(FieldError::new(self.path.key("pattern"), message)),
            }
        }
        let keys = self.names("x-kubernetes-list-map-keys");
        let list_type =
            self.read("x-kubernetes-list-type", "atomic, set, or map with its keys", |name| match name.text() {
                "atomic" => Some(ListType::Atomic),
                "set" => Some(ListType::Set),
                "map" if !keys.is_empty() => Some(ListType::Map(keys.clone())),
                _ => None,
            });
        schema.list_type = if self.flag("uniqueItems") { ListType::Set } else { list_type.unwrap_or_default() };
        [schema.all_of, schema.any_of, schema.one_of] = ["allOf", "anyOf", "oneOf"].map(|key| {
            let branches = self.list(key).iter().enumerate();
            branches
                .map(|(index, branch)| compile_schema(branch, &self.path.key(key).index(index), self.problems))
                .collect()
        });
        schema.not = self.nested("not").map(Box::new);
    }

    fn bound(&mut self, key: &str, exclusive: &str) -> Option<Bound> {
        Some(Bound { limit: self.read(key, "a number", Value::as_f64)?, exclusive: self.flag(exclusive) })
    }

    fn size(&mut self, keys: [&str; 3]) -> Option<usize> {
        keys.into_iter().find_map(|key| self.read(key, "a count", |count| usize::try_from(count.as_int()?).ok()))
    }
}
