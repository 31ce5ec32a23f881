//! The rules of ConfigMaps and Secrets. No message here quotes a value.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::field::{Field, is_config_key};
use crate::data::value::FieldPath;
use crate::diagnostic::FieldError;

const MAX_BYTES: usize = 1 << 20;

pub fn check(type_name: &str, object: &Field<'_>) {
    match type_name {
        "core.v1.ConfigMap" => {
            check_data(object, "data", "binaryData");
            for (key, binary) in object.get("binaryData").entries() {
                if object.get("data").get(key).is_set() {
                    binary.refuse("is a key of `data` too");
                }
            }
        }
        "core.v1.Secret" => {
            check_data(object, "stringData", "data");
            check_secret_type(object);
        }
        _ => {}
    }
}

fn check_data(object: &Field<'_>, plain_field: &str, encoded_field: &str) {
    let (plain, encoded) = (object.get(plain_field).entries(), object.get(encoded_field).entries());
    for (key, entry) in plain.iter().chain(&encoded) {
        if !is_config_key(key) && !key.contains("${") {
            let error = FieldError::new(FieldPath::root(), "is not a valid key").at_key();
            entry.report(error.hint("use letters, digits, `-`, `_` and `.`"));
        }
    }
    let plain_bytes: usize = plain.iter().map(|(_, entry)| entry.text().len()).sum();
    let encoded_bytes: usize = encoded.iter().map(|(_, entry)| entry.text().trim_end_matches('=').len() * 3 / 4).sum();
    if plain_bytes + encoded_bytes > MAX_BYTES && !object.get("sops").is_set() {
        object.refuse(format!("must hold at most {MAX_BYTES} bytes of data"));
    }
}

fn check_secret_type(secret: &Field<'_>) {
    let content = |key: &str| match (secret.value["stringData"].get(key), secret.value["data"].get(key)) {
        (Some(plain), _) => Some(plain.text().as_bytes().to_vec()),
        (None, Some(encoded)) => Some(STANDARD.decode(encoded.text()).unwrap_or_else(|_| encoded.text().into())),
        (None, None) => None,
    };
    let secret_type = secret.get("type");
    let needed: &[&str] = match secret_type.text() {
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/basic-auth" if content("username").is_none() => &["password"],
        "kubernetes.io/service-account-token" => {
            secret.get("metadata").get("annotations").get("kubernetes.io/service-account.name").require();
            &[]
        }
        _ => &[],
    };
    for key in needed {
        let Some(bytes) = content(key) else {
            secret_type.refuse(format!("needs the key `{key}` in the Secret's data"));
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        let is_final = !text.contains("${") && !crate::k8s::sops::holds_ciphertext(&text);
        if key.starts_with(".docker") && is_final && serde_json::from_str::<serde_json::Value>(&text).is_err() {
            secret_type.refuse(format!("needs JSON under the key `{key}`"));
        }
    }
}
