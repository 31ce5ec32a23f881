//! Reads the Kubernetes objects in a YAML text.

use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, Document, Region, SourceText};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::k8s::Object;

/// A document with only this key makes a file of a hydrated tree unbuildable for Flux. To us it is no object.
pub const UNBUILDABLE_KEY: &str = "krm-expand";

/// Returns every object in `source`, with `List` wrappers removed.
pub fn load(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<Object> {
    load_all(source, false, diagnostics)
}

/// Works like [`load`] on text that a host made, whose line numbers mean nothing to the user.
pub fn load_from_host(source: &Arc<SourceText>, diagnostics: &mut Diagnostics) -> Vec<Object> {
    load_all(source, true, diagnostics)
}

fn load_all(source: &Arc<SourceText>, is_from_host: bool, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut objects = Vec::new();
    for document in read(source, diagnostics) {
        objects.extend(load_document(document, source, is_from_host, diagnostics));
    }
    objects
}

/// Returns the place of each document in `source`, with its objects. Only a `List` has more than one.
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
    is_from_host: bool,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let Document { root, items, .. } = document;
    let mut objects = Vec::new();
    // kustomize passes over the document `{}`, as it does over an empty one.
    let is_mark = matches!(root.value.entries(), [(key, Value::String(_))] if key == UNBUILDABLE_KEY);
    if root.value.as_map().is_some_and(|map| map.is_empty()) || is_mark {
        return objects;
    }
    // The items of a list keep their positions in the text if the reader recorded one for each.
    if is_list(&root.value) && items.len() == root.value["items"].items().len() {
        for item in items {
            add_object(Object::read(item, source, is_from_host), &mut objects, diagnostics);
        }
    } else {
        add_object(Object::read(root, source, is_from_host), &mut objects, diagnostics);
    }
    objects
}

/// kustomize, and so Flux, unwraps any kind that ends in `List` and has `items`, even if it has a name.
fn is_list(value: &Value) -> bool {
    value["kind"].text().ends_with("List") && matches!(value.get("items"), Some(Value::List(_) | Value::Null))
}

/// Adds the object to `objects`, or its items if it is a list.
fn add_object(object: Object, objects: &mut Vec<Object>, diagnostics: &mut Diagnostics) {
    if is_list(&object.value) {
        for item in object.value["items"].items() {
            add_object(Object::made(item.clone()), objects, diagnostics);
        }
        return;
    }
    for field in ["apiVersion", "kind"] {
        if object.value[field].text().is_empty() {
            diagnostics.push(not_an_object(&object, field));
            return;
        }
    }
    objects.push(object);
}

fn not_an_object(object: &Object, missing_field: &str) -> Diagnostic {
    let message = match &object.value {
        Value::Map(_) => format!("this is not a Kubernetes object: it has no `{missing_field}`"),
        other => format!("this is not a Kubernetes object: it is {}", other.type_name()),
    };
    let similar_entry = object.value.entries().iter().find(|(key, _)| key.eq_ignore_ascii_case(missing_field));
    let error = Diagnostic::error(message).at(Site::field(object, FieldPath::root()));
    if let Some((key, _)) = similar_entry
        && key != missing_field
    {
        error.hint(format!("write `{missing_field}`, not `{key}`"))
    } else if matches!(object.value, Value::List(_)) {
        error.hint("separate objects with `---`, or wrap them in a `List`")
    } else {
        let advice = "give it an apiVersion and a kind";
        error.hint(format!("{advice}, or name the file in `.krmignore`")).in_browser(advice)
    }
}
