//! The credentials that a run or a sync has seen, so that none is ever shown.

use std::cell::RefCell;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::data::encoding::url_escape;
use crate::data::value::{FieldPath, Value};
use crate::k8s::secret::{self, MASK};

/// Shorter texts would match by chance.
const MIN_LENGTH: usize = 4;
/// Fields of requests and replies are taken to be secret if their names end in one of these.
const SECRET_SUFFIXES: [&str; 5] = ["secret", "password", "access_token", "refresh_token", "id_token"];

#[derive(Default)]
pub struct Secrets {
    /// These are all the ways in which a secret may be spelt in a message. The longest is first, so that one that
    /// contains another is hidden whole.
    spellings: RefCell<Vec<String>>,
}

impl Secrets {
    /// Remembers a secret, both as it is and in the escapes and encodings that a message may give it.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        let mut spellings = self.spellings.borrow_mut();
        if secret.len() < MIN_LENGTH || spellings.iter().any(|known| known == secret) {
            return;
        }
        spellings.push(secret.to_owned());
        spellings.push(secret.escape_debug().to_string());
        spellings.push(url_escape(secret));
        spellings.push(STANDARD.encode(secret));
        // However else the secret is escaped, the pieces between the escapes stay as they are.
        for piece in secret.split(may_be_escaped).map(str::trim) {
            if piece.len() >= MIN_LENGTH {
                spellings.push(piece.to_owned());
            }
        }
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    }

    /// Remembers the values of all the fields in `json` whose names mark them as secret.
    pub fn add_fields_of(&self, json: &Value) {
        self.add_within(json, false);
    }

    fn add_within(&self, json: &Value, is_secret: bool) {
        match json {
            Value::List(items) => {
                for item in items.iter() {
                    self.add_within(item, is_secret);
                }
            }
            Value::Map(map) => {
                for (key, value) in map.entries() {
                    let key = key.to_ascii_lowercase();
                    let has_secret_name = SECRET_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
                    self.add_within(value, is_secret || has_secret_name);
                }
            }
            Value::String(text) if is_secret && text != "true" && text != "false" => self.add(text),
            Value::Int(number) if is_secret => self.add(&number.to_string()),
            _ => {}
        }
    }

    /// Remembers the values at and under the `fields` of `object`.
    pub fn add_at(&self, object: &Value, fields: &[FieldPath]) {
        for (_, value) in secret::scalars_at(object, fields) {
            self.add(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }

    /// Remembers the data of each Secret in `value`, and the literals of a kustomization's `secretGenerator`.
    pub fn add_data_of(&self, value: &Value) {
        self.add_at(value, &secret::data_fields(value));
        for generator in value["secretGenerator"].items() {
            for literal in generator["literals"].items() {
                self.add(literal.text().split_once('=').map_or(literal.text(), |(_key, value)| value));
            }
        }
    }

    /// Returns true if `text` contains any of the secrets.
    pub fn are_in(&self, text: &str) -> bool {
        self.spellings.borrow().iter().any(|spelling| text.contains(spelling))
    }

    /// Returns `text` with a mask in place of each secret.
    pub fn hide(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for spelling in self.spellings.borrow().iter() {
            masked = masked.replace(spelling, MASK);
        }
        // An error may quote only the start of a long value, and end the quotation with an ellipsis.
        let mut result = String::with_capacity(masked.len());
        for part in masked.split_inclusive('…') {
            if let Some(before_ellipsis) = part.strip_suffix('…')
                && let Some(start) = self.find_truncated_secret(before_ellipsis)
            {
                result.push_str(&part[..start]);
                result.push_str(MASK);
            } else {
                result.push_str(part);
            }
        }
        result
    }

    /// If `text` ends in the first part of a secret, returns the offset at which that part starts.
    fn find_truncated_secret(&self, text: &str) -> Option<usize> {
        let spellings = self.spellings.borrow();
        for (offset, _) in text.char_indices() {
            let tail = &text[offset..];
            if tail.len() >= MIN_LENGTH && spellings.iter().any(|spelling| spelling.starts_with(tail)) {
                return Some(offset);
            }
        }
        None
    }
}

fn may_be_escaped(character: char) -> bool {
    !matches!(character, ' '..='~') || matches!(character, '"' | '\'' | '\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_was_cut_short_is_hidden_too() {
        let secrets = Secrets::default();
        secrets.add("hunter2-and-so-on");
        assert_eq!(secrets.hide("is \"hunter2-a…; is other…; hunt"), "is \"(secret); is other…; hunt");
    }
}
