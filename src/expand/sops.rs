//! SOPS ciphertext is bound to its key path, and is useless without its document's `sops` block.

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::FieldError;
use crate::k8s::sops;
use crate::lang::schema::compile_pattern;

const HINT: &str = "keep encrypted values in a Secret of their own, and give the parent its name";

/// Lets ciphertext into `child` only where it can still be decrypted, and then gives it the
/// parent's `sops` block. `parent` is the object as it was written.
pub fn carry_over(child: &mut Value, parent: &Value) -> Vec<FieldError> {
    let in_child = scalars(child);
    let encrypted: Vec<_> = in_child.iter().filter(|(_, value)| needs_sops_block(value.text())).collect();
    let is_encrypted_by_itself = child.get("sops").is_some() && parent.get("sops").is_none();
    if encrypted.is_empty() || is_encrypted_by_itself {
        return Vec::new();
    }

    // Without this rule SOPS expects every value to be encrypted, and a child's kind and name never are.
    let rule = parent["sops"]["encrypted_regex"].as_str().and_then(|pattern| compile_pattern(pattern).ok());
    let in_parent = scalars(parent);
    let mut problems = Vec::new();
    for (path, value) in encrypted {
        let has_same_keys = in_parent.iter().any(|(from, original)| original == value && keys(from) == keys(path));
        if rule.is_none() || !has_same_keys {
            let message =
                "holds SOPS ciphertext that has moved to another key path or document, where it cannot be decrypted";
            problems.push(FieldError::new(path.clone(), message).hint(HINT));
        }
    }
    if problems.is_empty()
        && let Some(rule) = rule
    {
        for (path, value) in &in_child {
            if !sops::is_ciphertext(value.text()) && keys(path).iter().any(|key| rule.is_match(key)) {
                let message = "is plain text where the parent's SOPS rule expects ciphertext";
                problems.push(FieldError::new(path.clone(), message).hint(HINT));
            }
        }
    }
    child.make_map().insert("sops", parent["sops"].clone());
    problems
}

/// Whether the text holds ciphertext, and is not a whole SOPS file with a `sops` block of its own.
fn needs_sops_block(text: &str) -> bool {
    sops::holds_ciphertext(text) && !sops::is_encrypted_file(text)
}

/// Returns each scalar of an object with its path, apart from those in its `sops` block.
fn scalars(object: &Value) -> Vec<(FieldPath, &Value)> {
    let mut found = Vec::new();
    for (key, value) in object.entries() {
        if key != "sops" {
            add_scalars(FieldPath::of(&[key]), value, &mut found);
        }
    }
    found
}

fn add_scalars<'a>(path: FieldPath, value: &'a Value, found: &mut Vec<(FieldPath, &'a Value)>) {
    match value {
        Value::Map(map) => {
            for (key, value) in map.entries() {
                add_scalars(path.key(key), value, found);
            }
        }
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                add_scalars(path.index(index), item, found);
            }
        }
        scalar => found.push((path, scalar)),
    }
}

/// Returns the keys of a path. SOPS authenticates the keys above a value, but not its position in a list.
fn keys(path: &FieldPath) -> Vec<&str> {
    let mut keys = Vec::new();
    for step in path.steps() {
        if let Step::Key(key) = step {
            keys.push(key.as_str());
        }
    }
    keys
}
