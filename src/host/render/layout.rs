//! An object of the output, and the file that it goes to in a tree.

use crate::data::encoding;
use crate::data::value::Value;
use crate::data::yaml::{self, Layout};
use crate::k8s::{Identity, Object};

/// For objects without a namespace. No namespace can have this name.
const NO_NAMESPACE: &str = "_cluster";
const MAX_PART: usize = 100;

#[derive(Clone, Debug)]
pub struct Rendered {
    pub value: Value,
    /// One YAML document.
    pub text: String,
}

impl Rendered {
    pub fn made(value: Value) -> Rendered {
        Rendered { text: yaml::to_string(&value), value }
    }

    pub fn untouched(object: &Object) -> Rendered {
        let mut text = String::new();
        object.write(Layout::Document, &mut text);
        Rendered { value: object.value.clone(), text: yaml::make_portable(text, &object.value) }
    }

    /// `NAMESPACE/KIND.GROUP_NAME.yaml`. It depends on nothing but the object's identity, and
    /// differs for different objects even where file names ignore case.
    pub fn path(&self) -> String {
        let Identity { namespace, group, kind, name } = Identity::of(&self.value);
        let directory = if namespace.is_empty() { NO_NAMESPACE.to_owned() } else { safe(&namespace) };
        let kind = format!("{}.{group}", kind.to_lowercase());
        let name = if name.is_empty() { format!("unnamed_{}", short_hash(&self.text)) } else { safe(&name) };
        format!("{directory}/{}_{name}.yaml", safe(kind.trim_end_matches('.')))
    }
}

/// Returns what kustomize, and so Flux, would refuse or lose in an object, however it is spelt.
pub fn unreadable_by_flux(object: &Value) -> Option<&'static str> {
    if object["metadata"]["name"].text().is_empty() {
        return Some("has no name");
    }
    unreadable_value(object)
}

fn unreadable_value(value: &Value) -> Option<&'static str> {
    match value {
        Value::Float(number) if !number.is_finite() => Some("holds a number that JSON cannot"),
        Value::List(items) => items.iter().find_map(unreadable_value),
        Value::Map(map) if map.get("<<").is_some() => Some("has the key `<<`"),
        Value::Map(map) => map.entries().iter().find_map(|(_, value)| unreadable_value(value)),
        _ => None,
    }
}

/// Ordinary names stay as they are. Any other loses its odd characters and gains a hash.
fn safe(part: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || "-.".contains(character);
    if part.len() <= MAX_PART && part.chars().all(is_plain) && !part.starts_with('.') && !part.ends_with('.') {
        return part.to_owned();
    }
    let cleaned = part.to_lowercase().replace(|character: char| !is_plain(character) || character == '.', "-");
    format!("{}_{}", &cleaned[..cleaned.len().min(MAX_PART)], short_hash(part))
}

fn short_hash(text: &str) -> String {
    encoding::sha256(text)[..12].to_owned()
}
