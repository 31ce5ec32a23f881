//! What can be told of a patch or a replacement without applying it.

use std::sync::{Arc, OnceLock};

use super::target::Target;
use crate::app::project::file::File;
use crate::data::value::{FieldPath, Step, Str, Value};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Object, same_field_in, sops};

pub struct Patch {
    pub target: Target,
    /// The patch has no `target`, so kustomize fails unless it finds the object that the patch names.
    pub is_named: bool,
    pub body: Body,
    /// The patch's `options`, which let a strategic merge change a name or a kind.
    pub options: Value,
}

/// The text of a patch. Most are never looked into, so it is parsed when it is first needed.
pub struct Body {
    pub file: Option<Arc<File>>,
    inline: Str,
    documents: OnceLock<Result<Vec<Object>, Diagnostic>>,
}

pub struct Replacement {
    /// It is `None` if the replacement has a `sourceValue`.
    pub source: Option<Target>,
    /// Each target, with the leading keys of each field that is set there.
    pub targets: Vec<(Target, Vec<FieldPath>)>,
}

/// What a step may do to the identity of an object.
#[derive(Default)]
pub struct Renaming {
    pub changes_kind: bool,
    pub name: Change,
    pub namespace: Change,
}

#[derive(Default)]
pub enum Change {
    #[default]
    None,
    To(Vec<String>),
    Unknown,
}

impl Body {
    pub fn of_file(file: Arc<File>) -> Body {
        Body { file: Some(file), inline: Str::default(), documents: OnceLock::new() }
    }

    pub fn inline(text: &str) -> Body {
        Body { file: None, inline: text.into(), documents: OnceLock::new() }
    }

    /// Returns a body that is only one of this one's documents.
    pub fn narrowed_to(&self, document: &Object) -> Body {
        Body { file: self.file.clone(), inline: Str::default(), documents: Ok(vec![document.clone()]).into() }
    }

    pub fn parse(&self) -> &Result<Vec<Object>, Diagnostic> {
        self.documents.get_or_init(|| {
            let source = match &self.file {
                Some(file) => file.text()?,
                None => SourceText::new("an inline patch", self.inline.as_str()),
            };
            let documents = yaml::read(&source.text).map_err(|error| Diagnostic::syntax(&source, error))?;
            Ok(documents.into_iter().map(|document| Object::read(document.root, &source, false)).collect())
        })
    }

    /// Returns the patch as it could stand in a kustomization.
    pub fn text(&self) -> String {
        yaml::to_stream(self.documents().iter().map(|document| document.value.clone()))
    }

    /// Text that is no YAML has no documents, and is left for kustomize to report.
    pub fn documents(&self) -> &[Object] {
        self.parse().as_deref().unwrap_or_default()
    }

    /// Returns the path of each operation, or the fields of a strategic merge down to their second level.
    pub fn written_fields(&self) -> Vec<FieldPath> {
        let mut fields = Vec::new();
        for document in self.documents() {
            fields.extend(document.value.items().iter().map(|operation| pointer_to_path(operation["path"].text())));
            for (key, value) in document.value.entries() {
                if matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "$patch") {
                    continue;
                }
                fields.push(FieldPath::of(&[key]));
                fields.extend(value.entries().iter().map(|(inner, _)| FieldPath::of(&[key, inner])));
            }
        }
        fields
    }
}

impl Patch {
    pub fn is_strategic_merge(&self) -> bool {
        self.body.documents().iter().any(|document| document.value.as_map().is_some())
    }

    /// Flux decrypts such a patch before it builds.
    pub fn is_encrypted(&self) -> bool {
        self.body.documents().iter().any(|document| sops::is_encrypted_document(&document.value))
    }

    /// Whether even the kind or the name in the patch is encrypted, so that kustomize cannot use it as it is.
    pub fn is_illegible(&self) -> bool {
        let is_hidden =
            |document: &Object| sops::is_ciphertext(document.kind()) || sops::is_ciphertext(document.name());
        self.is_encrypted() && self.body.documents().iter().any(is_hidden)
    }

    pub fn renaming(&self) -> Renaming {
        let mut renaming = Renaming::default();
        for document in self.body.documents() {
            renaming.changes_kind |= self.options["allowKindChange"].as_bool() == Some(true);
            if self.options["allowNameChange"].as_bool() == Some(true) {
                renaming.name.add(&document.value["metadata"]["name"]);
            }
            for operation in document.value.items().iter().filter(|operation| operation["op"].text() != "test") {
                renaming.note(&pointer_to_path(operation["path"].text()), &operation["value"]);
                if operation["op"].text() == "move" {
                    renaming.note(&pointer_to_path(operation["from"].text()), &Value::Null);
                }
            }
        }
        renaming
    }

    /// Returns each document and place at which the patch gives a field of `object` a value, with that value. An operation that
    /// is about a part of the field, or about a list that holds it, counts too.
    pub fn mentions(&self, object: &Value, field: &FieldPath) -> Vec<(&Object, FieldPath, Option<&Value>)> {
        let mut mentions = Vec::new();
        for document in self.body.documents() {
            if let Some(in_patch) = same_field_in(&document.value, object, field)
                && let Some(value) = document.value.at(&in_patch)
            {
                mentions.push((document, in_patch, Some(value)));
            }
            for (index, operation) in document.value.items().iter().enumerate() {
                let place = FieldPath::root().index(index);
                let mut path = pointer_to_path(operation["path"].text());
                if let Some(rest) = field.below(&path) {
                    mentions.push((document, place.key("value").join(&rest), operation["value"].at(&rest)));
                } else if path.below(field).is_some()
                    || path.pop().is_some_and(is_list_item) && field.below(&path).is_some()
                {
                    mentions.push((document, place.key("value"), None));
                }
            }
        }
        mentions
    }
}

fn is_list_item(step: Step) -> bool {
    matches!(step, Step::Index(_)) || step == Step::Key("-".into())
}

impl Replacement {
    pub fn read(replacement: &Value) -> Replacement {
        let mut targets = Vec::new();
        for target in replacement["targets"].items() {
            let mut fields: Vec<FieldPath> = target["fieldPaths"].items().iter().map(leading_keys).collect();
            if fields.is_empty() {
                fields.push(FieldPath::of(&["metadata", "name"]));
            }
            targets.push((Target::read(&target["select"]), fields));
        }
        Replacement { source: replacement.get("source").map(Target::read_exact), targets }
    }
}

/// Returns the plain keys that the field path of a replacement starts with. What follows them selects list items.
fn leading_keys(field_path: &Value) -> FieldPath {
    let is_plain = |key: &&str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    FieldPath::of(&field_path.text().trim_start_matches('.').split('.').take_while(is_plain).collect::<Vec<_>>())
}

impl Renaming {
    /// Notes that `field` gets `value`, which is null if it is not known.
    pub fn note(&mut self, field: &FieldPath, value: &Value) {
        let part = |keys: &[&str]| FieldPath::of(keys).below(field).map(|rest| value.at(&rest).unwrap_or(&Value::Null));
        self.changes_kind |= part(&["kind"]).is_some() || part(&["apiVersion"]).is_some();
        if let Some(name) = part(&["metadata", "name"]) {
            self.name.add(name);
        }
        if let Some(namespace) = part(&["metadata", "namespace"]) {
            self.namespace.add(namespace);
        }
    }

    pub fn changes_nothing(&self) -> bool {
        !self.changes_kind && matches!((&self.name, &self.namespace), (Change::None, Change::None))
    }
}

impl Change {
    fn add(&mut self, value: &Value) {
        match (&mut *self, value.as_str()) {
            (Change::None, Some(text)) => *self = Change::To(vec![text.to_owned()]),
            (Change::To(values), Some(text)) => values.push(text.to_owned()),
            (Change::Unknown, _) | (_, None) => *self = Change::Unknown,
        }
    }
}

fn pointer_to_path(pointer: &str) -> FieldPath {
    let step = |part: &str| {
        part.parse().map_or_else(|_| Step::Key(part.replace("~1", "/").replace("~0", "~").into()), Step::Index)
    };
    pointer.split('/').skip(1).map(step).collect()
}
