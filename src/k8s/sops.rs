//! Parses what SOPS writes: its values, its documents and its files.

use crate::data::value::Value;
use crate::data::yaml;

const START: &str = "ENC[AES256_GCM,";
/// In a `.env` file, SOPS's own keys start with this. A generator makes a key of each of them too.
const DOTENV_PREFIX: &str = "sops_";
/// With one of these, the user has chosen which values stay plain.
const PARTIAL_RULES: [&str; 5] = [
    "encrypted_regex",
    "encrypted_suffix",
    "encrypted_comment_regex",
    "unencrypted_regex",
    "unencrypted_comment_regex",
];

/// Whether `text` is one value such as `ENC[AES256_GCM,data:…,iv:…,tag:…,type:str]`, and nothing else.
pub fn is_ciphertext(text: &str) -> bool {
    text.strip_prefix(START).and_then(|rest| rest.strip_suffix(']')).is_some_and(are_parts)
}

/// Whether such a value is anywhere in `text`.
pub fn holds_ciphertext(text: &str) -> bool {
    // Every string of every child is looked at, and a search for one character starts much sooner.
    text.contains('[')
        && text.split(START).skip(1).any(|rest| rest.split_once(']').is_some_and(|(parts, _)| are_parts(parts)))
}

fn are_parts(parts: &str) -> bool {
    let is_part = |part: &str| {
        part.split_once(':').is_some_and(|(name, value)| {
            matches!(name, "data" | "iv" | "tag" | "type")
                && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        })
    };
    parts.starts_with("data:") && parts.split(',').all(is_part)
}

pub fn is_encrypted_document(document: &Value) -> bool {
    is_ciphertext(document["sops"]["mac"].text())
}

/// Whether a file is encrypted, as YAML, JSON, dotenv or INI, with no plain value that SOPS would have encrypted.
pub fn is_encrypted_file(text: &str) -> bool {
    let mut documents: Vec<Value> =
        yaml::read(text).unwrap_or_default().into_iter().map(|document| document.root.value).collect();
    if !documents.iter().any(is_encrypted_document) {
        documents = vec![read_assignments(text)];
    }
    documents.iter().all(|document| {
        let rules = &document["sops"];
        let suffix = rules["unencrypted_suffix"].as_str().unwrap_or("_unencrypted");
        let mut content = document.entries().iter().filter(|(key, _)| key != "sops");
        is_encrypted_document(document)
            && (PARTIAL_RULES.iter().any(|rule| rules.get(rule).is_some())
                || content.all(|(key, value)| is_encrypted_entry(key, value, suffix)))
    })
}

fn is_encrypted_entry(key: &str, value: &Value, plain_suffix: &str) -> bool {
    match value {
        _ if key.ends_with(plain_suffix) => true,
        Value::Null => true,
        Value::String(text) => text.is_empty() || is_ciphertext(text),
        Value::List(items) => items.iter().all(|item| is_encrypted_entry("", item, plain_suffix)),
        Value::Map(map) => map.entries().iter().all(|(key, value)| is_encrypted_entry(key, value, plain_suffix)),
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => false,
    }
}

/// Reads a dotenv or an INI file as a document with a `sops` block.
fn read_assignments(text: &str) -> Value {
    let mut document = Value::Null;
    let mut section = "";
    for (number, line) in text.lines().map(str::trim).enumerate() {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
        } else if !line.is_empty() && !line.starts_with(['#', ';']) {
            let (key, value) = line.split_once('=').map_or(("", line), |(key, value)| (key.trim(), value.trim()));
            match key.strip_prefix(DOTENV_PREFIX).or(Some(key).filter(|_| section == "sops")) {
                Some(own) => document.map_at(&["sops"]).insert(own, value),
                None => document.make_map().insert(&format!("{number} {key}"), value),
            }
        }
    }
    document
}

/// Whether kustomize generated an object from an encrypted `.env` file. Flux cannot decrypt it in this form.
pub fn is_generated_from_encrypted_env(object: &Value) -> bool {
    matches!(object["kind"].text(), "Secret" | "ConfigMap") && object["data"].get("sops_mac").is_some()
}

/// Whether a key of such an object is SOPS's own, and so holds no secret.
pub fn is_bookkeeping_key(key: &str) -> bool {
    key.starts_with(DOTENV_PREFIX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]";

    #[test]
    fn words_make_no_ciphertext() {
        assert!(is_ciphertext(VALUE) && holds_ciphertext(&format!("a:{VALUE}@b")));
        for text in ["ENC[hunter2]", "ENC[AES256_GCM,...]", "ENC[AES256_GCM,data:a b]", &format!("{VALUE} and more]")] {
            assert!(!is_ciphertext(text), "{text}");
        }
    }

    #[test]
    fn a_file_is_encrypted_only_if_all_of_it_is() {
        for (text, expected) in [
            ("a: V\nsops: {mac: 'V'}", true),
            ("a: V\nb: plain\nsops: {mac: 'V'}", false),
            ("a: V\nb: plain\nsops: {mac: 'V', encrypted_regex: a}", true),
            ("A=V\nB_unencrypted=plain\nsops_mac=V", true),
            ("A=V\nB=plain\nsops_mac=V", false),
            ("[db]\na = V\n[sops]\nmac = V\nversion = 3", true),
            ("# Encrypt this with sops, so that it has a mac and V.\nA=plain", false),
            ("postgres://app:V@pharmacy.awsops.example.com", false),
        ] {
            assert_eq!(is_encrypted_file(&text.replace('V', VALUE)), expected, "{text}");
        }
    }
}
