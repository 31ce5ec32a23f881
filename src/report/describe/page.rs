//! A Markdown reference page for a kind, written for the teams that use it.

use crate::api::definition::{Mode, Update};
use crate::data::value::{Map, Value, literal};
use crate::data::yaml;
use crate::expand::definition::Definition;
use crate::k8s::{QUANTITY_PATTERN, Scope};
use crate::lang::schema::DEPRECATED;
use crate::report::markdown::{code, escape, prose};

/// The keywords that the column "Rules" shows.
const RULE_KEYWORDS: [&str; 9] =
    ["enum", "minimum", "maximum", "minLength", "maxLength", "pattern", "format", "minItems", "maxItems"];

pub fn page(definition: &Definition) -> String {
    [introduction(definition), sample(definition), field_table(definition), child_list(definition)].concat()
}

fn introduction(definition: &Definition) -> String {
    let mut text = format!("# {}\n\n", definition.kind());
    if let Some(advice) = &definition.spec.schema.deprecated {
        text += &format!("**Deprecated:** {}\n\n", prose(advice));
    }
    if let Some(description) = definition.openapi["description"].as_str() {
        for paragraph in description.trim().split("\n\n") {
            text += &format!("{}\n\n", prose(paragraph));
        }
    }
    let scope = if definition.scope == Scope::Cluster { "cluster-scoped" } else { "namespaced" };
    let mode = if definition.spec.mode == Mode::Live { "in the cluster" } else { "at build time" };
    let update = match definition.spec.update {
        Update::Always => "",
        Update::OnParentChange => " Its children change only when its `spec` does.",
        Update::Never => " Its children never change.",
    };
    format!("{text}`{}`, {scope}. It expands {mode}.{update}\n\n", definition.api_version)
}

fn sample(definition: &Definition) -> String {
    let parent = literal!({
        "apiVersion": definition.api_version,
        "kind": definition.kind(),
        "metadata": {"name": "example"},
        "spec": example(&definition.openapi["properties"]["spec"]),
    });
    let text = yaml::to_string(&parent);
    let mut fence = "```".to_owned();
    while text.contains(&fence) {
        fence.push('`');
    }
    format!("{fence}yaml\n{text}{fence}\n\n")
}

fn field_table(definition: &Definition) -> String {
    let mut table = "## Fields\n\n| Field | Type | Default | Rules | Description |\n|---|---|---|---|---|\n".to_owned();
    for (name, field) in definition.openapi["properties"].entries() {
        if matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            continue;
        }
        // `spec` itself needs a row only if it has rules to show.
        if name != "spec" || field.get("x-kubernetes-validations").is_some() {
            table += &row(name, field, false);
        }
        add_rows_below(name, field, &mut table);
    }
    table
}

fn child_list(definition: &Definition) -> String {
    let mut items = String::new();
    for child in definition.child_kinds() {
        items += &format!("- {} ({})\n", escape(&child.kind), code(&child.api_version));
    }
    if items.is_empty() { items } else { format!("\n## Children\n\n{items}") }
}

/// Returns true if the user must write the field, which is not so if it has a default.
fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].items().contains(&name.into()) && schema["properties"][name].get("default").is_none()
}

fn add_rows_below(path: &str, schema: &Value, table: &mut String) {
    // Kubernetes documents its own types, some of which have hundreds of fields.
    if kubernetes_type(schema).is_some() {
        return;
    }
    for (name, field) in schema["properties"].entries() {
        let path = format!("{path}.{name}");
        *table += &row(&path, field, is_required(schema, name));
        add_rows_below(&path, field, table);
    }
    if let Some(items) = schema.get("items") {
        add_rows_below(&format!("{path}[]"), items, table);
    }
    if let Some(values) = schema.get("additionalProperties") {
        add_rows_below(&format!("{path}.*"), values, table);
    }
}

fn row(path: &str, field: &Value, is_required: bool) -> String {
    let default = if is_required {
        "required".to_owned()
    } else if let Some(default) = field.get("default")
        && field.get("properties").is_none()
    {
        code(&default.to_string())
    } else {
        String::new()
    };
    let mut description = prose(field["description"].text());
    if let Some(advice) = field[DEPRECATED].as_str() {
        let advice = prose(advice);
        description = format!("**Deprecated:** {}. {description}", advice.trim_end_matches('.')).trim_end().to_owned();
    }
    format!("| {} |\n", [code(path), type_name(field), default, rules(field).join(", "), description].join(" | "))
}

fn rules(field: &Value) -> Vec<String> {
    let mut rules = Vec::new();
    for keyword in RULE_KEYWORDS {
        match field.get(keyword) {
            Some(Value::String(pattern)) if pattern == QUANTITY_PATTERN => {}
            Some(Value::String(text)) => rules.push(format!("{keyword} {}", code(text))),
            Some(other) => rules.push(format!("{keyword} {}", code(&other.to_string()))),
            None => {}
        }
    }
    for validation in field["x-kubernetes-validations"].items() {
        match validation["rule"].text() {
            "self == oldSelf" => rules.push("immutable".to_owned()),
            rule => rules.push(code(&rule.trim().replace('\n', " "))),
        }
    }
    rules
}

fn kubernetes_type(schema: &Value) -> Option<&str> {
    schema["title"].as_str().filter(|title| title.starts_with("k8s."))
}

fn type_name(schema: &Value) -> String {
    if let Some(name) = kubernetes_type(schema) {
        return code(name);
    }
    match (schema["type"].text(), schema.get("additionalProperties")) {
        ("array", _) => format!("list of {}", type_name(&schema["items"])),
        ("object", Some(values)) => format!("map of {}", type_name(values)),
        ("", _) if schema["pattern"].text() == QUANTITY_PATTERN => "quantity".into(),
        ("", _) if schema.get("x-kubernetes-int-or-string").is_some() => "integer or string".into(),
        ("", _) => "any".into(),
        (name, _) => name.into(),
    }
}

/// Returns a value for the schema that has only the required fields.
fn example(schema: &Value) -> Value {
    if let Some(given) = schema.get("example").or(schema["enum"].items().first()).or(schema.get("minimum")) {
        return given.clone();
    }
    match schema["type"].text() {
        "string" => "...".into(),
        "integer" | "number" => Value::Int(1),
        "" if schema.get("x-kubernetes-int-or-string").is_some() => Value::Int(1),
        "boolean" => true.into(),
        "array" => vec![example(&schema["items"])].into(),
        _ => {
            let mut object = Map::new();
            for (name, field) in schema["properties"].entries() {
                if is_required(schema, name) {
                    object.insert(name, example(field));
                }
            }
            object.into()
        }
    }
}
