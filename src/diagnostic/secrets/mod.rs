//! The secret values of one run or one sync, and the one step that masks them.
//!
//! Whatever writes a message, a report or a status takes only a [`Masked`] text, and only this module can make one.

mod fields;
mod spellings;

use std::collections::{BTreeSet, HashSet};
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

pub use fields::SecretFields;
use spellings::Spellings;

use crate::data::value::{FieldPath, Str, Value};
use crate::k8s::secret::{self, Ingredient};
use crate::k8s::{GROUP, group_of, sops};

/// This stands in place of a value that must not be shown.
pub const MASK: &str = "(secret)";

/// Something that holds no secret value any more.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[serde(transparent)]
pub struct Masked<T = String>(T);

impl<T> Masked<T> {
    pub fn into_inner(self) -> T {
        self.0
    }

    /// Gives it another form. `change` may add names and fixed words, but no value.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Masked<U> {
        Masked(change(self.0))
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Most runs show no value at all, so objects are only looked into when something is to be masked.
#[derive(Default)]
pub struct Secrets(Mutex<State>);

#[derive(Default)]
struct State {
    /// The group and the kind of each parent that has secret fields.
    kinds: Vec<(Str, Str, SecretFields)>,
    unread: Vec<Value>,
    values: BTreeSet<String>,
    /// The names and namespaces of objects. They are public, even if a Secret holds them too.
    names: HashSet<String>,
    spellings: Option<Spellings>,
}

impl Secrets {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, text: &str) {
        self.state().add(text);
    }

    /// Adds each scalar at or under `value`.
    pub fn add_all_of(&self, value: &Value) {
        self.state().add_scalars(value);
    }

    /// Adds what is secret in objects, patches or kustomizations.
    pub fn add_documents(&self, documents: impl IntoIterator<Item = Value>) {
        self.state().unread.extend(documents);
    }

    /// Says which fields are secret in the objects of a kind. That must be known before one of them is masked.
    pub fn add_kind(&self, group: &str, kind: &str, fields: &SecretFields) {
        let entry = (group.into(), kind.into(), fields.clone());
        let kinds = &mut self.state().kinds;
        if !fields.is_empty() && !kinds.contains(&entry) {
            kinds.push(entry);
        }
    }

    /// Returns the fields of a document that hold a secret.
    pub fn fields_of(&self, document: &Value) -> Vec<FieldPath> {
        self.state().fields_of(document).into_iter().map(|(field, _)| field).collect()
    }

    /// Returns the kinds that have secret fields, and the last key of each such field.
    pub(super) fn telling_words(&self) -> (Vec<Str>, Vec<Str>) {
        let kinds = &self.state().kinds;
        (
            kinds.iter().map(|(_, kind, _)| kind.clone()).collect(),
            kinds.iter().flat_map(|(.., it)| it.last_keys()).collect(),
        )
    }

    pub fn are_in(&self, text: &str) -> bool {
        *self.mask(text) != text
    }

    pub fn mask(&self, text: &str) -> Masked {
        if text.is_empty() {
            return Masked::default();
        }
        Masked(self.state().spellings().mask(text))
    }

    /// Returns the value that `document` has, or had, at `field` as it may be shown.
    pub fn mask_at(&self, document: &Value, field: &FieldPath, value: &Value) -> Masked<Value> {
        self.of_document(document).mask_at(field, value)
    }

    /// This walks the whole document, so a caller that asks about many of its fields keeps the result.
    pub fn of_document(&self, document: &Value) -> DocumentSecrets<'_> {
        DocumentSecrets { secrets: self, fields: self.fields_of(document).into_iter().collect() }
    }

    /// Vouches for something whose every value has been through [`Secrets::mask`] or [`Secrets::mask_at`]. The names of
    /// objects, files and fields are left as they are, since a short secret would match them by chance.
    pub fn made_of_masked<T>(&self, whole: T) -> Masked<T> {
        Masked(whole)
    }
}

/// Knows which fields of one document are secret.
pub struct DocumentSecrets<'s> {
    secrets: &'s Secrets,
    fields: BTreeSet<FieldPath>,
}

impl DocumentSecrets<'_> {
    /// Whether `field` holds a secret, or is a part of one.
    pub fn is_at(&self, field: &FieldPath) -> bool {
        let mut holder = field.clone();
        while !self.fields.contains(&holder) {
            if holder.pop().is_none() {
                return false;
            }
        }
        true
    }

    /// Returns the value that the document has, or had, at `field` as it may be shown.
    pub fn mask_at(&self, field: &FieldPath, value: &Value) -> Masked<Value> {
        if self.is_at(field) {
            return Masked(MASK.into());
        }
        let mut shown = value.clone();
        // The paths below a field sort right after it.
        for inner in self.fields.range(field..).map_while(|secret_field| secret_field.below(field)) {
            if let Some(slot) = shown.at_mut(&inner) {
                *slot = MASK.into();
            }
        }
        let mut state = self.secrets.state();
        let spellings = state.spellings();
        for (path, scalar) in secret::scalars(&shown.clone(), FieldPath::root()) {
            let text = text_of(scalar);
            // A secret that is too short to be found inside a text is still known where it is all of one.
            let is_whole = scalar.as_str().is_some() && spellings.is_short_value(&text);
            let masked = if is_whole { MASK.to_owned() } else { spellings.mask(&text) };
            if let Some(slot) = shown.at_mut(&path).filter(|_| masked != text) {
                *slot = masked.into();
            }
        }
        Masked(shown)
    }
}

pub(super) fn is_definition(document: &Value) -> bool {
    let (group, kind) = (group_of(document["apiVersion"].text()), document["kind"].text());
    group == "kro.run" || group == GROUP && matches!(kind, "Expander" | "Library")
}

/// In the template of a Secret, an expression is code and no value.
pub(super) fn is_code(document: &Value, scalar: &Value) -> bool {
    is_definition(document) && scalar.text().contains("${")
}

fn text_of(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}

impl State {
    fn add(&mut self, text: &str) {
        let text = text.trim();
        if !matches!(text, "" | "true" | "false") && !sops::is_ciphertext(text) && self.values.insert(text.to_owned()) {
            self.spellings = None;
        }
    }

    fn add_scalars(&mut self, value: &Value) {
        for (_, scalar) in secret::scalars(value, FieldPath::root()) {
            let text = text_of(scalar);
            self.add(&text);
            if let Some(decoded) =
                STANDARD.decode(text.replace('\n', "")).ok().and_then(|bytes| String::from_utf8(bytes).ok())
            {
                self.add(&decoded);
            }
        }
    }

    /// Returns each secret field with the values in it.
    fn fields_of(&self, document: &Value) -> Vec<(FieldPath, Value)> {
        let (group, kind) = (group_of(document["apiVersion"].text()), document["kind"].text());
        let mut paths = secret::data_fields(document);
        // A patch may not say which group it is for.
        for (_, _, fields) in self.kinds.iter().filter(|it| it.1 == kind && (it.0 == group || group.is_empty())) {
            paths.extend(fields.find_in(document));
        }
        let mut fields = Vec::new();
        for path in paths {
            let value = document.at(&path).cloned().unwrap_or_default();
            fields.push((path, secret::copy_in(&value).map_or(value, Value::from)));
        }
        for ingredient in secret::ingredients(document) {
            if let Ingredient::Literal(path, text) = ingredient {
                fields.push((path, text.into()));
            }
        }
        for (path, part) in secret::inline_patches(document, FieldPath::root()) {
            fields.extend(self.fields_of(&part).into_iter().map(|(_, value)| (path.clone(), value)));
        }
        fields
    }

    fn spellings(&mut self) -> &Spellings {
        for document in std::mem::take(&mut self.unread) {
            for (_, value) in self.fields_of(&document) {
                let scalars = secret::scalars(&value, FieldPath::root());
                for (_, scalar) in scalars.into_iter().filter(|(_, scalar)| !is_code(&document, scalar)) {
                    self.add_scalars(scalar);
                }
            }
            for name in ["name", "namespace"].map(|field| document["metadata"][field].text()) {
                if self.names.insert(name.to_owned()) && self.values.contains(name) {
                    self.spellings = None;
                }
            }
        }
        let secret_values = self.values.iter().filter(|value| !self.names.contains(*value));
        self.spellings.get_or_insert_with(|| Spellings::of(secret_values))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn a_secret_field_is_masked_from_above_and_from_inside_but_its_neighbours_are_not() {
        let data = literal!({"a": "1", "b": {"inner": "2"}});
        let document = literal!({"apiVersion": "v1", "kind": "Secret", "data": data, "immutable": true});
        let secrets = Secrets::default();
        let secrets = secrets.of_document(&document);
        let shown = |keys: &[&str]| {
            let field = FieldPath::of(keys);
            secrets.mask_at(&field, document.at(&field).unwrap()).into_inner()
        };
        assert_eq!(shown(&[])["data"], MASK.into());
        assert_eq!(shown(&["data"]), MASK.into());
        assert_eq!(shown(&["data", "b", "inner"]), MASK.into());
        assert_eq!(shown(&["apiVersion"]), "v1".into());
        assert_eq!(shown(&["immutable"]), Value::Bool(true));
    }

    #[test]
    fn a_secret_is_masked_in_each_spelling_but_a_name_is_not() {
        let secrets = Secrets::default();
        let data = literal!({"long": "hunter2-and-so-on", "word": "user", "pin": "12", "name": "shop"});
        let metadata = literal!({"name": "login", "namespace": "shop"});
        secrets.add_documents([
            literal!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
        ]);
        for (text, expected) in [
            ("is \"hunter2-a…; is other…; hunt", "is (secret); is other…; hunt"),
            ("cannot unmarshal `hunter2...`", "cannot unmarshal `(secret)`"),
            ("user is no username", "(secret) is no username"),
            ("12 items, but is \"12\"", "12 items, but is (secret)"),
            ("Secret shop/login", "Secret shop/login"),
        ] {
            assert_eq!(*secrets.mask(text), expected);
        }
        for prefix in ["", "a", "ab"] {
            assert!(secrets.are_in(&STANDARD.encode(format!("{prefix}hunter2-and-so-on@host"))));
        }
    }
}
