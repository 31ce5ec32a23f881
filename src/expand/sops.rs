//! SOPS ciphertext is bound to its key path, and useless without its document's `sops` block.

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::FieldError;

pub const MARK: &str = "ENC[AES256_GCM,";

/// Each scalar of an object but those of its `sops` block, with its path.
fn scalars(object: &Value) -> Vec<(FieldPath, &Value)> {
    let mut found = Vec::new();
    let mut pending: Vec<(FieldPath, &Value)> = object
        .entries()
        .iter()
        .filter(|(key, _)| key != "sops")
        .map(|(key, value)| (FieldPath::of(&[key]), value))
        .collect();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Map(map) => pending.extend(map.entries().iter().map(|(key, value)| (path.key(key), value))),
            Value::List(items) => {
                pending.extend(items.iter().enumerate().map(|(index, item)| (path.index(index), item)))
            }
            scalar => found.push((path, scalar)),
        }
    }
    found.reverse();
    found
}

/// SOPS authenticates the keys above a value, but not its position in a list.
fn keys(path: &FieldPath) -> Vec<&str> {
    path.steps().iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None }).collect()
}

/// Lets ciphertext into `child` only where it can still be decrypted, and then gives it the
/// parent's `sops` block. `parent` is the object as it was written.
pub fn carry_over(child: &mut Value, parent: &Value) -> Vec<FieldError> {
    let is_whole_file = |text: &str| !text.starts_with(MARK) && text.contains("sops") && text.contains("mac");
    let (own, inherited) = (scalars(child), scalars(parent));
    let encrypted: Vec<_> =
        own.iter().filter(|(_, value)| value.text().contains(MARK) && !is_whole_file(value.text())).collect();
    if encrypted.is_empty() || child.get("sops").is_some() && parent.get("sops").is_none() {
        return Vec::new();
    }
    let rule = parent["sops"]["encrypted_regex"]
        .as_str()
        .and_then(|pattern| crate::lang::schema::compile_pattern(pattern).ok());
    let stays = |(path, value): &(FieldPath, &Value)| {
        inherited.iter().any(|(from, same)| same == value && keys(from) == keys(path))
    };
    let hint = "keep encrypted values in a Secret of their own, and give the parent its name";
    let mut problems: Vec<FieldError> = encrypted
        .iter()
        .filter(|entry| rule.is_none() || !stays(entry))
        .map(|(path, _)| {
            FieldError::new(
                path.clone(),
                "holds SOPS ciphertext that has moved to another key path or document, where it cannot be decrypted",
            )
            .hint(hint)
        })
        .collect();
    if let Some(rule) = rule.filter(|_| problems.is_empty()) {
        let plain = own
            .iter()
            .filter(|(path, value)| !value.text().starts_with(MARK) && keys(path).iter().any(|key| rule.is_match(key)));
        problems.extend(plain.map(|(path, _)| {
            FieldError::new(path.clone(), "is plain text where the parent's SOPS rule expects ciphertext").hint(hint)
        }));
    }
    child.make_map().insert("sops", parent["sops"].clone());
    problems
}
