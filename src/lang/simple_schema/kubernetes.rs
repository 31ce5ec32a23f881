//! The types that an Expander can borrow from Kubernetes and from CRDs, in a form that a CRD may have.

use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{FieldError, did_you_mean, suggest};
use crate::k8s::{QUANTITY_PATTERN, builtin};

const BUILTIN_PREFIX: &str = "k8s.";
const CRD_PREFIX: &str = "crd.";
const CRD_EXAMPLE: &str = "crd.cert-manager.io/v1.Certificate.spec.issuerRef";
pub const SCALAR_TYPES: [&str; 2] = ["quantity", "int-or-string"];

/// Returns the `openAPIV3Schema` of a group, version and kind, if the input has its CRD.
pub type CrdSchemas<'a> = &'a dyn Fn(&str, &str, &str) -> Option<Value>;

pub fn is_borrowed(name: &str) -> bool {
    SCALAR_TYPES.contains(&name) || name.starts_with(BUILTIN_PREFIX) || name.starts_with(CRD_PREFIX)
}

/// The error has no path, since the caller knows the field.
pub fn schema_of(name: &str, crd_schemas: CrdSchemas<'_>) -> Result<Value, FieldError> {
    if let Some(type_name) = name.strip_prefix(BUILTIN_PREFIX) {
        return builtin_type(type_name);
    }
    if let Some(reference) = name.strip_prefix(CRD_PREFIX) {
        return part_of_crd(reference, crd_schemas);
    }
    Ok(if name == "quantity" { quantity() } else { literal!({"x-kubernetes-int-or-string": true}) })
}

fn error(message: String) -> FieldError {
    FieldError::new(FieldPath::root(), message)
}

fn quantity() -> Value {
    literal!({"x-kubernetes-int-or-string": true, "pattern": QUANTITY_PATTERN})
}

fn builtin_type(name: &str) -> Result<Value, FieldError> {
    if let Some(schema) = builtin::openapi_of_type(name) {
        return Ok(for_crd(&schema));
    }
    let last_part = |name: &str| name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let mut names: Vec<String> = builtin::type_names().map(|known| format!("{BUILTIN_PREFIX}{known}")).collect();
    names.sort();
    let hint = match names.iter().find(|known| last_part(known) == last_part(name)) {
        Some(known) => Some(format!("did you mean `{known}`?")),
        None => did_you_mean(&format!("{BUILTIN_PREFIX}{name}"), names.iter().map(String::as_str)),
    };
    let hint = hint.unwrap_or_else(|| "write it as `k8s.core.v1.Toleration`".to_owned());
    Err(error(format!("Kubernetes has no type `{name}`")).hint(hint))
}

/// Rewrites what only a built-in schema may say.
fn for_crd(builtin: &Value) -> Value {
    if builtin["format"].text() == "quantity" {
        return quantity();
    }
    if builtin.entries().is_empty() {
        return literal!({"x-kubernetes-preserve-unknown-fields": true});
    }
    let mut schema = builtin.as_map().cloned().unwrap_or_default();
    schema.remove("x-kubernetes-patch-merge-key");
    schema.remove("x-always-stored");
    if let Some(title) = builtin["title"].as_str() {
        schema.insert("title", format!("{BUILTIN_PREFIX}{title}"));
    }
    match builtin["format"].text() {
        "byte-or-empty" => schema.insert("format", "byte"),
        "strict-int32" => schema.insert("format", "int32"),
        _ => {}
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = builtin.get(keyword) {
            schema.insert(keyword, for_crd(inner));
        }
    }

    let is_metadata = builtin["title"].text() == "meta.v1.ObjectMeta";
    if let Some(properties) = schema.get_mut("properties") {
        let fields = properties.make_map().entries_mut();
        // The other fields of metadata are the API server's to set.
        fields.retain(|(name, _)| {
            !is_metadata || ["name", "namespace", "labels", "annotations"].contains(&name.as_str())
        });
        for (name, field) in fields {
            *field = for_crd(field);
            // To a built-in kind, an empty string means that the field is not set.
            if field.get("enum").is_some() && !builtin["required"].items().contains(&name.clone().into()) {
                let allowed: Value = field["enum"].items().iter().cloned().chain(["".into()]).collect();
                field.make_map().insert("enum", allowed);
            }
        }
    }

    // In a CRD, every item of a keyed list must be sure to have its keys, and a set must hold scalars.
    let item = &builtin["items"];
    let is_sure =
        |key: &Value| item["required"].items().contains(key) || !item["properties"][key.text()]["default"].is_null();
    let is_set_of_objects = builtin["x-kubernetes-list-type"].text() == "set" && item["type"].text() == "object";
    if is_set_of_objects || !builtin["x-kubernetes-list-map-keys"].items().iter().all(is_sure) {
        schema.remove("x-kubernetes-list-type");
        schema.remove("x-kubernetes-list-map-keys");
    }
    schema.into()
}

/// `reference` is `GROUP/VERSION.KIND.FIELD…`, where `[]` after a field stands for an item of that list.
fn part_of_crd(reference: &str, crd_schemas: CrdSchemas<'_>) -> Result<Value, FieldError> {
    let (group, rest) = reference.split_once('/').unwrap_or_default();
    let parts: Vec<&str> = rest.split('.').collect();
    let [version, kind, fields @ ..] = &parts[..] else {
        return Err(error("this names no part of a CRD".to_owned()).hint(format!("write it as `{CRD_EXAMPLE}`")));
    };
    if fields.is_empty() {
        return Err(error(format!("this must name a field of {kind}")).hint("add `.spec`, or a field under it"));
    }
    let Some(root) = crd_schemas(group, version, kind) else {
        let hint = "add the CRD to the input, or to the package";
        return Err(error(format!("the input has no CRD for {kind} of {group}/{version}")).hint(hint));
    };
    let mut schema = &root;
    for field in fields {
        let name = field.trim_end_matches("[]");
        let properties = &schema["properties"];
        let Some(property) = properties.get(name) else {
            let hint = suggest(name, "fields there", properties.entries().iter().map(|(known, _)| known.as_str()));
            return Err(error(format!("the CRD of {kind} has no field `{name}` there")).maybe_hint(hint));
        };
        schema = property;
        if name != *field {
            schema = schema.get("items").ok_or_else(|| error(format!("`{name}` of {kind} is not a list")))?;
        }
    }
    Ok(schema.clone())
}

/// Counts a schema and all those inside it.
pub fn count_fields(schema: &Value) -> usize {
    let mut count = 1;
    for (_, property) in schema["properties"].entries() {
        count += count_fields(property);
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|keyword| schema.get(keyword)) {
        count += count_fields(inner);
    }
    count
}
