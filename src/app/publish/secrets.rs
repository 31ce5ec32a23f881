//! Finds data in a Secret that is not encrypted.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml;
use crate::host::flux::sops;
use crate::k8s::secret::{PUBLIC_FIELDS, is_secret};

/// Returns the first field of a Secret that holds plain text.
pub fn plain_text_field(object: &Value) -> Option<FieldPath> {
    if !is_secret(object) {
        return None;
    }
    let mut object = object.clone();
    let is_from_encrypted_env = sops::is_generated_from_encrypted_env(&object);
    if is_from_encrypted_env {
        object.map_at(&["data"]).entries_mut().retain(|(key, _)| !sops::is_bookkeeping_key(key));
    }
    let has_sops_block = object.get("sops").is_some() || is_from_encrypted_env;
    for (field, value) in object.entries() {
        if !PUBLIC_FIELDS.contains(&field.as_str()) && !is_safe(value, has_sops_block) {
            return Some(FieldPath::of(&[field]));
        }
    }
    // kubectl, kapp and Metacontroller each keep a copy of what they applied in an annotation.
    for (key, text) in object["metadata"]["annotations"].entries() {
        let copy = yaml::read_value(text.text()).unwrap_or_default();
        let holds_plain_text = |field| copy[field].as_map().is_some() && !is_safe(&copy[field], has_sops_block);
        if holds_plain_text("data") || holds_plain_text("stringData") {
            return Some(FieldPath::of(&["metadata", "annotations", key]));
        }
    }
    None
}

/// A value is safe if it is empty, ciphertext, a whole SOPS file, or only a variable for Flux to fill in.
fn is_safe(value: &Value, has_sops_block: bool) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => false,
        Value::List(items) => items.iter().all(|item| is_safe(item, has_sops_block)),
        Value::Map(map) => map.entries().iter().all(|(_, value)| is_safe(value, has_sops_block)),
        Value::String(text) => {
            let decoded = STANDARD.decode(text.replace('\n', "")).unwrap_or_default();
            text.is_empty()
                || is_variable(text)
                || is_encrypted(text, has_sops_block)
                || is_encrypted(&String::from_utf8_lossy(&decoded), has_sops_block)
        }
    }
}

fn is_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))
}

fn is_encrypted(text: &str, has_sops_block: bool) -> bool {
    text.starts_with("ENC[") && has_sops_block || text.contains("ENC[") && text.contains("sops")
}
