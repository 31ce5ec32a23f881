//! The credentials that a run or a sync has seen, so that none is ever shown.

use std::cell::RefCell;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::data::encoding::url_escape;
use crate::data::value::Value;

const MASK: &str = "(secret)";
/// Shorter texts would match by chance.
const MIN_LENGTH: usize = 4;
/// Fields of requests and replies whose names end so are taken to be secret.
const FIELDS: [&str; 5] = ["secret", "password", "access_token", "refresh_token", "id_token"];

#[derive(Default)]
pub struct Secrets {
    /// The longest is first, so that one that holds another is hidden whole.
    forms: RefCell<Vec<String>>,
}

impl Secrets {
    pub fn add(&self, secret: &str) {
        let (secret, mut forms) = (secret.trim(), self.forms.borrow_mut());
        if secret.len() >= MIN_LENGTH && !forms.iter().any(|known| known == secret) {
            forms.extend([
                secret.into(),
                secret.escape_debug().to_string(),
                url_escape(secret),
                STANDARD.encode(secret),
            ]);
            // However it is escaped on the way, the pieces between the escapes stay as they are.
            let pieces = secret.split(|letter| !matches!(letter, ' '..='~') || matches!(letter, '"' | '\'' | '\\'));
            forms.extend(pieces.map(str::trim).filter(|piece| piece.len() >= MIN_LENGTH).map(str::to_owned));
            forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        }
    }

    pub fn add_fields_of(&self, json: &Value) {
        self.add_within(json, false);
    }

    fn add_within(&self, json: &Value, is_secret: bool) {
        json.items().iter().for_each(|item| self.add_within(item, is_secret));
        for (key, value) in json.entries() {
            let key = key.to_ascii_lowercase();
            self.add_within(value, is_secret || FIELDS.iter().any(|field| key.ends_with(field)));
        }
        match json {
            Value::String(text) if is_secret && text != "true" && text != "false" => self.add(text),
            Value::Int(number) if is_secret => self.add(&number.to_string()),
            _ => {}
        }
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.forms.borrow().iter().any(|form| text.contains(form))
    }

    pub fn hide(&self, text: &str) -> String {
        let forms = self.forms.borrow();
        let text = forms.iter().fold(text.to_owned(), |text, form| text.replace(form, MASK));
        // An error may quote only the start of a long value.
        let hide_start = |part: &str| {
            let Some(kept) = part.strip_suffix('…') else { return part.to_owned() };
            let starts_a_secret =
                |tail: &str| tail.len() >= MIN_LENGTH && forms.iter().any(|form| form.starts_with(tail));
            let start = kept.char_indices().map(|(at, _)| at).find(|at| starts_a_secret(&kept[*at..]));
            start.map_or_else(|| part.to_owned(), |at| format!("{}{MASK}", &kept[..at]))
        };
        text.split_inclusive('…').map(hide_start).collect()
    }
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
