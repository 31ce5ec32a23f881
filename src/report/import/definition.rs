//! Writes the definition.

use super::fields::{Field, Fields, Filling, Usual};
use super::shape::Shape;
use super::syntax::{expression, quoted, sum_of, template_of, text_of};
use super::{NewKind, Resource, naming};
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::data::yaml::{self, Comment};
use crate::k8s::API_VERSION;

/// A longer value goes into a variable, where it can be written as YAML.
const MAX_INLINE: usize = 50;

/// `comments` has those of each resource, with their paths in its template.
pub fn write(kind: &NewKind<'_>, resources: &[Resource], fields: &Fields, comments: &[Vec<Comment>]) -> String {
    let mut writer = Writer { fields, variables: Vec::new() };
    let mut templates = Vec::new();
    let mut placed = Vec::new();
    for (index, Resource { id, slot, shape }) in resources.iter().enumerate() {
        let mut resource = literal!({"id": id});
        if let Some(condition) = fields.condition(&slot.members.iter().map(|member| Some(member.is_some())).collect()) {
            resource.make_map().insert("includeWhen", vec![expression(&condition)]);
        }
        resource.make_map().insert("template", writer.template(shape));
        templates.push(resource);
        let template = FieldPath::of(&["spec", "resources"]).index(index).key("template");
        placed.extend(comments[index].iter().map(|it| Comment { field: template.join(&it.field), ..it.clone() }));
    }

    let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
    let spec = Map::from_entries(
        fields.all.iter().map(|field| (field.name.as_str().into(), declaration(field).into())).collect(),
    );
    let mut definition = literal!({
        "apiVersion": API_VERSION,
        "kind": "Expander",
        "metadata": {"name": kind.kind.to_lowercase()},
        "spec": {"schema": {"group": group, "apiVersion": version, "kind": kind.kind, "spec": Value::from(spec)}},
    });
    if !writer.variables.is_empty() {
        definition.map_at(&["spec"]).insert("variables", writer.variables);
    }
    definition.map_at(&["spec"]).insert("resources", templates);
    yaml::with_comments(&yaml::to_string(&definition), &placed)
}

fn declaration(field: &Field) -> String {
    match default_marker(field) {
        Some(default) => format!("{} | default={default}", field.type_name),
        None if field.is_required => format!("{} | required=true", field.type_name),
        None => field.type_name.clone(),
    }
}

/// Returns the default as a marker gives it, if it is simple enough for one.
fn default_marker(field: &Field) -> Option<String> {
    let Some(Usual::Value(value)) = &field.default else { return None };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:@+".contains(letter);
    match value {
        // A marker would read such a text as a number.
        Value::String(text) if field.type_name != "string" && text.parse::<i64>().is_ok() => None,
        Value::String(text) if !text.is_empty() && text.chars().all(is_plain) => Some(text.to_string()),
        Value::String(text) => text.chars().all(|it| is_plain(it) || " *,".contains(it)).then(|| format!("\"{text}\"")),
        _ => {
            let json = value.to_string();
            (json.len() <= MAX_INLINE && json.chars().all(|it| is_plain(it) || "[]{},\"".contains(it))).then_some(json)
        }
    }
}

struct Writer<'f> {
    fields: &'f Fields,
    variables: Vec<Value>,
}

impl Writer<'_> {
    fn template(&mut self, shape: &Shape) -> Value {
        match shape {
            Shape::Constant(value) => template_of(value, &[]),
            Shape::Text(pattern) => text_of(pattern, "").into(),
            Shape::List(items) => items.iter().map(|item| self.template(item)).collect(),
            Shape::Map(entries) => {
                let entries = entries.iter().map(|(key, inner)| (text_of(key, "").into(), self.template(inner)));
                Map::from_entries(entries.collect()).into()
            }
            Shape::Hole(hole) => match self.fields.filling_of(hole) {
                Filling::Field(field) => expression(&self.reading(field)),
                Filling::Text(pattern, field) => text_of(pattern, &self.reading(field)).into(),
            },
            Shape::Optional { presence, place, inner } => {
                let value = match &**inner {
                    Shape::Constant(constant) => self.literal(constant, &naming::field_name(&[place], |_| false)),
                    Shape::Text(pattern) => sum_of(pattern),
                    Shape::Hole(hole) if let Filling::Field(field) = self.fields.filling_of(hole) => {
                        self.reading(field)
                    }
                    _ => {
                        let template = self.template(inner);
                        self.variable(&naming::field_name(&[place], |_| false), template)
                    }
                };
                let condition = self.fields.condition(presence).unwrap_or_default();
                expression(&match condition.strip_prefix('!') {
                    Some(opposite) => format!("{opposite} ? omit() : {value}"),
                    None => format!("{condition} ? {value} : omit()"),
                })
            }
        }
    }

    /// Returns the CEL that gives a field's value.
    fn reading(&mut self, field: &Field) -> String {
        let fallback = match &field.default {
            None if field.may_be_omitted() => "omit()".to_owned(),
            Some(Usual::Text(pattern)) => sum_of(pattern),
            Some(Usual::Template(template)) => {
                self.variable(&naming::camel_case(&["default", &field.name]), template.clone())
            }
            Some(Usual::Value(value)) if default_marker(field).is_none() => {
                self.literal(value, &naming::camel_case(&["default", &field.name]))
            }
            Some(Usual::Value(_)) | None => return format!("schema.spec.{}", field.name),
        };
        format!("schema.spec.?{}.orValue({fallback})", field.name)
    }

    /// A short value is written in place, where JSON is also CEL.
    fn literal(&mut self, value: &Value, name: &str) -> String {
        let json = value.as_str().map_or_else(|| value.to_string(), quoted);
        let is_simple = json.len() <= MAX_INLINE && json.is_ascii() && !json.contains('\\') && value.as_map().is_none();
        if is_simple && value.items().iter().all(|item| item.as_str().is_some()) {
            json
        } else {
            self.variable(name, template_of(value, &[]))
        }
    }

    fn variable(&mut self, name: &str, value: Value) -> String {
        let known =
            self.variables.iter().find(|variable| variable["value"] == value && variable["name"].text() == name);
        if known.is_some() {
            return format!("vars.{name}");
        }
        let is_taken =
            |name: &str| naming::is_reserved_name(name) || self.variables.iter().any(|it| it["name"].text() == name);
        let name = naming::first_free(&[name.to_owned(), naming::camel_case(&["own", name])], is_taken);
        self.variables.push(literal!({"name": name, "value": value}));
        format!("vars.{name}")
    }
}
