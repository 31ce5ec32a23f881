//! Turns a source into objects.

use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, Document, Region, SourceText};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::k8s::Object;

/// Every object in `source`, with `List` wrappers removed.
pub fn load(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<Object> {
    load_all(source, false, diagnostics)
}

/// For text that a host made, whose lines mean nothing to the user.
pub fn load_from_host(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<Object> {
    load_all(source, true, diagnostics)
}

fn load_all(source: &Arc<SourceText>, on_wire: bool, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut objects = Vec::new();
    for document in read(source, diagnostics) {
        objects.extend(load_document(document, source, on_wire, diagnostics));
    }
    objects
}

/// Returns the place of each document in `source`, with its objects. Only a `List` has other than one.
pub fn load_documents(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<(Region, Vec<Object>)> {
    let mut documents = Vec::new();
    for document in read(source, diagnostics) {
        let region = document.root.region.clone();
        documents.push((region, load_document(document, source, false, diagnostics)));
    }
    documents
}

fn read(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<Document> {
    yaml::read(&source.text).unwrap_or_else(|error| {
        diagnostics.push(Diagnostic::syntax(source, error));
        Vec::new()
    })
}

fn load_document(
    document: Document,
    source: &Arc<SourceText>,
    on_wire: bool,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let Document { root, items, .. } = document;
    let mut objects = Vec::new();
    if is_list(&root.value) && items.len() == root.value["items"].items().len() {
        items.into_iter().for_each(|item| unwrap(Object::read(item, source, on_wire), &mut objects, diagnostics));
    } else {
        unwrap(Object::read(root, source, on_wire), &mut objects, diagnostics);
    }
    objects
}

/// kustomize, and so Flux, unwraps any kind that ends in `List` and has `items`, even if it has a name.
fn is_list(value: &Value) -> bool {
    value["kind"].text().ends_with("List") && matches!(value.get("items"), Some(Value::List(_) | Value::Null))
}

fn unwrap(object: Object, objects: &mut Vec<Object>, diagnostics: &mut Diagnostics) {
    if is_list(&object.value) {
        object.value["items"].items().iter().for_each(|item| unwrap(Object::made(item.clone()), objects, diagnostics));
    } else if let Some(field) = ["apiVersion", "kind"].into_iter().find(|key| object.value[key].text().is_empty()) {
        let message = match &object.value {
            Value::Map(_) => format!("this is not a Kubernetes object: it has no `{field}`"),
            other => format!("this is not a Kubernetes object: it is {}", other.type_name()),
        };
        let hint = match (&object.value, object.value.entries().iter().find(|(key, _)| key.eq_ignore_ascii_case(field)))
        {
            (_, Some((key, _))) if key != field => format!("write `{field}`, not `{key}`"),
            (Value::List(_), _) => "separate objects with `---`, or wrap them in a `List`".into(),
            _ => "give it an apiVersion and a kind, or name the file in `.krmignore`".into(),
        };
        diagnostics.push(Diagnostic::error(message).at(Site::field(&object, FieldPath::root())).hint(hint));
    } else {
        objects.push(object);
    }
}
