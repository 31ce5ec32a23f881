//! Compiles OpenAPI v3, as a CRD has it, into a [`Schema`].

use std::sync::Arc;

use super::resource::add_object_fields;
use super::rules::compile_rules;
use super::validate;
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::{FieldError, did_you_mean};
use crate::lang::schema::{Bound, DEPRECATED, Kind, ListType, Schema, apply_defaults, compile_pattern};

const KEYWORDS: &str = "type format nullable default enum properties required additionalProperties items minimum \
    maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minProperties \
    maxProperties pattern uniqueItems allOf anyOf oneOf not x-kubernetes-int-or-string x-kubernetes-list-type \
    x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-list-map-keys \
    x-kubernetes-validations";
/// These keywords are allowed, but have no effect on what a schema accepts.
const IGNORED_KEYWORDS: &str = "description title example externalDocs x-kubernetes-map-type";

/// Compiles the schema that is written at `path`. Each mistake in it is added to `errors`.
pub fn compile_schema(openapi: &Value, path: &FieldPath, errors: &mut Vec<FieldError>) -> Schema {
    if openapi.as_map().is_none() {
        errors.push(FieldError::new(path.clone(), format!("a schema is a map, not {}", openapi.type_name())));
    }
    let mut reader = KeywordReader { openapi, path, errors };
    reader.report_unknown_keywords();
    let mut schema = reader.read_shape();
    reader.read_constraints(&mut schema);
    schema.rules = compile_rules(&schema, openapi, path, errors);
    check_default(&schema, path, errors);
    schema
}

/// The API server refuses a schema whose default does not pass that schema.
fn check_default(schema: &Schema, path: &FieldPath, errors: &mut Vec<FieldError>) {
    let Some(mut default) = schema.default.clone() else { return };
    apply_defaults(schema, &mut default);
    for error in validate(schema, &default) {
        let message = if error.field.is_root() {
            format!("the default {}", error.message)
        } else {
            format!("the default's `{}` {}", error.field, error.message)
        };
        errors.push(FieldError::new(path.key("default"), message));
    }
}

/// Reads the keywords of one schema, and reports those whose values have the wrong form.
struct KeywordReader<'a> {
    openapi: &'a Value,
    path: &'a FieldPath,
    errors: &'a mut Vec<FieldError>,
}

impl<'a> KeywordReader<'a> {
    fn report_unknown_keywords(&mut self) {
        let known_keywords = || KEYWORDS.split_whitespace().chain(IGNORED_KEYWORDS.split_whitespace());
        for (key, _) in self.openapi.entries() {
            if !key.starts_with("x-") && !known_keywords().any(|keyword| keyword == key.as_str()) {
                let error = FieldError::new(self.path.key(key), "is not a keyword that Kubernetes schemas have");
                self.errors.push(error.at_key().maybe_hint(did_you_mean(key, known_keywords())));
            }
        }
    }

    /// Reads the keywords that say what type a value has and what it contains.
    fn read_shape(&mut self) -> Schema {
        let mut schema = Schema {
            kind: self.read_type(),
            format: self.openapi["format"].text().into(),
            nullable: self.flag("nullable"),
            default: self.get("default").cloned(),
            keeps_unknown: self.flag("x-kubernetes-preserve-unknown-fields"),
            required: self.strings("required"),
            items: self.subschema("items").map(Arc::new),
            additional: self.read_additional_properties().map(Arc::new),
            ..Schema::default()
        };
        if let Some(properties) = self.read("properties", "a map", Value::as_map) {
            for (name, openapi) in properties.sorted() {
                let property = compile_schema(openapi, &self.path.key("properties").key(name), self.errors);
                schema.properties.push((name.clone(), Arc::new(property)));
            }
        }
        schema.deprecated = self.read(DEPRECATED, "the advice for users", Value::as_str).map(Str::from);
        let properties = schema.properties.iter().map(|(_, property)| property);
        schema.has_deprecated = schema.deprecated.is_some()
            || properties.chain(&schema.items).chain(&schema.additional).any(|inner| inner.has_deprecated);
        if self.flag("x-kubernetes-embedded-resource") {
            schema.is_embedded_resource = true;
            add_object_fields(&mut schema);
            schema.required.extend(["apiVersion".into(), "kind".into()]);
        }
        schema
    }

    fn read_type(&mut self) -> Kind {
        let expected = "one of object, array, string, integer, number and boolean";
        let kind = self.read("type", expected, |name| match name.text() {
            "object" => Some(Kind::Object),
            "array" => Some(Kind::Array),
            "string" => Some(Kind::String),
            "integer" => Some(Kind::Integer),
            "number" => Some(Kind::Number),
            "boolean" => Some(Kind::Boolean),
            _ => None,
        });
        if self.flag("x-kubernetes-int-or-string") { Kind::IntOrString } else { kind.unwrap_or(Kind::Any) }
    }

    fn read_additional_properties(&mut self) -> Option<Schema> {
        match self.openapi["additionalProperties"] {
            Value::Bool(true) => Some(Schema { nullable: true, ..Schema::default() }),
            Value::Bool(false) => None,
            _ => self.subschema("additionalProperties"),
        }
    }

    /// Reads the keywords that narrow down which values of the type are allowed.
    fn read_constraints(&mut self, schema: &mut Schema) {
        schema.enum_values = self.list("enum").to_vec();
        schema.minimum = self.bound("minimum", "exclusiveMinimum");
        schema.maximum = self.bound("maximum", "exclusiveMaximum");
        schema.multiple_of =
            self.read("multipleOf", "a positive number", |value| value.as_f64().filter(|number| *number > 0.0));
        schema.min_size = self.first_count(["minLength", "minItems", "minProperties"]);
        schema.max_size = self.first_count(["maxLength", "maxItems", "maxProperties"]);
        if let Some(pattern) = self.read("pattern", "a string", Value::as_str) {
            match compile_pattern(pattern) {
                Ok(regex) => schema.pattern = Some((pattern.into(), regex)),
                Err(message) => self.errors.push(FieldError::new(self.path.key("pattern"), message)),
            }
        }
        schema.list_type = self.read_list_type();
        schema.all_of = self.subschemas("allOf");
        schema.any_of = self.subschemas("anyOf");
        schema.one_of = self.subschemas("oneOf");
        schema.not = self.subschema("not").map(Box::new);
    }

    fn read_list_type(&mut self) -> ListType {
        let keys = self.strings("x-kubernetes-list-map-keys");
        let expected = "atomic, set, or map with its keys";
        let list_type = self.read("x-kubernetes-list-type", expected, |name| match name.text() {
            "atomic" => Some(ListType::Atomic),
            "set" => Some(ListType::Set),
            "map" if !keys.is_empty() => Some(ListType::Map(keys.clone())),
            _ => None,
        });
        if self.flag("uniqueItems") { ListType::Set } else { list_type.unwrap_or(ListType::Atomic) }
    }

    /// Returns the value of a keyword. A null counts as absent.
    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.openapi.get(keyword).filter(|value| !value.is_null())
    }

    /// Converts the value of a keyword. If `convert` refuses it, this reports that it must be `expected`.
    fn read<T>(&mut self, keyword: &str, expected: &str, convert: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.get(keyword)?;
        let converted = convert(value);
        if converted.is_none() {
            self.errors.push(FieldError::new(self.path.key(keyword), format!("must be {expected}, not {value}")));
        }
        converted
    }

    fn flag(&mut self, keyword: &str) -> bool {
        self.read(keyword, "true or false", Value::as_bool).unwrap_or(false)
    }

    fn list(&mut self, keyword: &str) -> &'a [Value] {
        let items = self.read(keyword, "a list", |value| match value {
            Value::List(items) => Some(items.as_slice()),
            _ => None,
        });
        items.unwrap_or_default()
    }

    fn strings(&mut self, keyword: &str) -> Vec<Str> {
        self.list(keyword).iter().map(|item| item.text().into()).collect()
    }

    fn subschema(&mut self, keyword: &str) -> Option<Schema> {
        let openapi = self.openapi.get(keyword)?;
        Some(compile_schema(openapi, &self.path.key(keyword), self.errors))
    }

    fn subschemas(&mut self, keyword: &str) -> Vec<Schema> {
        let mut schemas = Vec::new();
        for (index, openapi) in self.list(keyword).iter().enumerate() {
            schemas.push(compile_schema(openapi, &self.path.key(keyword).index(index), self.errors));
        }
        schemas
    }

    fn bound(&mut self, limit_keyword: &str, exclusive_keyword: &str) -> Option<Bound> {
        let limit = self.read(limit_keyword, "a number", Value::as_f64)?;
        Some(Bound { limit, exclusive: self.flag(exclusive_keyword) })
    }

    /// Returns the count under the first of the keywords that has one.
    fn first_count(&mut self, keywords: [&str; 3]) -> Option<usize> {
        for keyword in keywords {
            if let Some(count) = self.read(keyword, "a count", |value| usize::try_from(value.as_int()?).ok()) {
                return Some(count);
            }
        }
        None
    }
}
