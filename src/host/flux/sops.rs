//! Recognises SOPS files. Flux decrypts those that a generator or a patch reads before it runs kustomize, so they
//! must reach it as files.

use crate::data::value::Value;
use crate::data::yaml;

/// A generator makes a key of each line of an encrypted `.env` file, those that SOPS added included.
const DOTENV_MAC: &str = "sops_mac";

/// Whether a file is encrypted, as YAML, JSON, dotenv or INI.
pub fn is_encrypted_file(text: &str) -> bool {
    let has_mac_line = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .any(|(key, value)| matches!(key.trim(), DOTENV_MAC | "mac") && is_ciphertext(value.trim_start()));
    let has_sops_block = |document: &yaml::Document| is_encrypted_document(&document.root.value);
    has_mac_line || yaml::read(text).is_ok_and(|documents| documents.iter().any(has_sops_block))
}

pub fn is_encrypted_document(document: &Value) -> bool {
    document["sops"].get("mac").is_some()
}

/// Whether a value of an encrypted document is one of those that SOPS has replaced.
pub fn is_ciphertext(text: &str) -> bool {
    text.starts_with("ENC[")
}

/// Whether kustomize generated an object from an encrypted `.env` file. Flux cannot decrypt it in this form.
pub fn is_generated_from_encrypted_env(object: &Value) -> bool {
    matches!(object["kind"].text(), "Secret" | "ConfigMap") && object["data"].get(DOTENV_MAC).is_some()
}

/// Whether a key of such an object is SOPS's own, and so holds no secret.
pub fn is_bookkeeping_key(key: &str) -> bool {
    key.starts_with("sops_")
}
