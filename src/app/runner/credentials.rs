//! Recognises the credentials in the requests and replies of an outside API.

use crate::data::value::Value;
use crate::diagnostic::Secrets;

/// A field is taken to be secret if its name ends in one of these.
const SECRET_SUFFIXES: [&str; 5] = ["secret", "password", "access_token", "refresh_token", "id_token"];

pub fn add_credentials_in(secrets: &Secrets, json: &Value) {
    for item in json.items() {
        add_credentials_in(secrets, item);
    }
    for (key, value) in json.entries() {
        if SECRET_SUFFIXES.iter().any(|suffix| key.to_ascii_lowercase().ends_with(suffix)) {
            secrets.add_all_of(value);
        } else {
            add_credentials_in(secrets, value);
        }
    }
}
