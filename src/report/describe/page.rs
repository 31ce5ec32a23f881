//! A Markdown reference page for a kind, written for the teams that use it.

use crate::api::definition::{Mode, Update};
use crate::data::value::{Map, Value, literal};
use crate::data::yaml;
use crate::expand::definition::Definition;
use crate::k8s::Scope;

pub fn page(definition: &Definition) -> String {
    let mut page = format!("# {}\n\n", definition.kind());
    if let Some(description) = definition.openapi["description"].as_str() {
        page += &format!("{}\n\n", description.trim());
    }
    let scope = if definition.scope == Scope::Cluster { "cluster-scoped" } else { "namespaced" };
    let mode = if definition.spec.mode == Mode::Live { "in the cluster" } else { "at build time" };
    let update = match definition.spec.update {
        Update::Always => "",
        Update::OnParentChange => " Its children change only when its `spec` does.",
        Update::Never => " Its children never change.",
    };
    page += &format!("`{}`, {scope}. It expands {mode}.{update}\n\n", definition.api_version);

    let mut sample =
        literal!({"apiVersion": definition.api_version, "kind": definition.kind(), "metadata": {"name": "example"}});
    sample.make_map().insert("spec", example(&definition.openapi["properties"]["spec"]));
    page += &format!(
        "```yaml\n{}```\n\n## Fields\n\n| Field | Type | Default | Rules | Description |\n|---|---|---|---|---|\n",
        yaml::to_string(&sample)
    );
    for (name, field) in definition.openapi["properties"].entries() {
        if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            if name != "spec" || field.get("x-kubernetes-validations").is_some() {
                page += &row(name, field, false);
            }
            rows(name, field, &mut page);
        }
    }
    let children: Vec<String> =
        definition.child_kinds().iter().map(|child| format!("- {} (`{}`)\n", child.kind, child.api_version)).collect();
    if !children.is_empty() {
        page += &format!("\n## Children\n\n{}", children.concat());
    }
    page
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].items().contains(&name.into()) && schema["properties"][name].get("default").is_none()
}

fn rows(path: &str, schema: &Value, page: &mut String) {
    for (name, field) in schema["properties"].entries() {
        let path = format!("{path}.{name}");
        *page += &row(&path, field, is_required(schema, name));
        rows(&path, field, page);
    }
    for (suffix, inner) in [("[]", "items"), (".*", "additionalProperties")] {
        schema.get(inner).into_iter().for_each(|inner| rows(&format!("{path}{suffix}"), inner, page));
    }
}

fn row(path: &str, field: &Value, is_required: bool) -> String {
    let default = match field.get("default") {
        _ if is_required => "required".to_owned(),
        Some(default) if field.get("properties").is_none() => format!("`{default}`"),
        _ => String::new(),
    };
    let limits = ["enum", "minimum", "maximum", "minLength", "maxLength", "pattern", "format", "minItems", "maxItems"];
    let limits = limits.into_iter().filter_map(|key| {
        Some(format!(
            "{key} `{}`",
            field.get(key).map(|limit| limit.as_str().map_or_else(|| limit.to_string(), str::to_owned))?
        ))
    });
    let rules = field["x-kubernetes-validations"].items().iter().map(|rule| match rule["rule"].text() {
        "self == oldSelf" => "immutable".to_owned(),
        rule => format!("`{rule}`"),
    });
    let cells = [
        format!("`{path}`"),
        type_name(field),
        default,
        limits.chain(rules).collect::<Vec<_>>().join(", "),
        field["description"].text().trim().to_owned(),
    ];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
}

fn type_name(schema: &Value) -> String {
    match (schema["type"].text(), schema.get("additionalProperties")) {
        ("array", _) => format!("list of {}", type_name(&schema["items"])),
        ("object", Some(values)) => format!("map of {}", type_name(values)),
        ("", _) if schema.get("x-kubernetes-int-or-string").is_some() => "integer or string".into(),
        ("", _) => "any".into(),
        (name, _) => name.into(),
    }
}

/// A value with the required fields only.
fn example(schema: &Value) -> Value {
    if let Some(given) = schema.get("example").or(schema["enum"].items().first()).or(schema.get("minimum")) {
        return given.clone();
    }
    match schema["type"].text() {
        "string" => "...".into(),
        "integer" | "number" => Value::Int(1),
        "boolean" => true.into(),
        "array" => vec![example(&schema["items"])].into(),
        _ => {
            let required = schema["properties"].entries().iter().filter(|(name, _)| is_required(schema, name));
            Map::from_unique(required.map(|(name, field)| (name.clone(), example(field))).collect()).into()
        }
    }
}
