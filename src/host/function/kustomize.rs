//! Writes the items for kustomize, with what the rest of its build needs to treat them properly.
//! A caller that is no host gets the same items, since none of that applies to its objects.

use std::path::Path;

use super::{Options, SourceIndex, write_object};
use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, Layout};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::expand::{Category, Child, Files, Form, HostPolicy, Output, Piece, Session, handover};
use crate::k8s::{Identity, Object, annotations};

/// kustomize compares these to choose between generated ConfigMaps of one name from different bases.
const AFFIXES: [&str; 2] = ["internal.config.kubernetes.io/prefixes", "internal.config.kubernetes.io/suffixes"];

/// The children of one parent, written out.
pub(super) struct Children {
    text: String,
    /// They are listed only if a config may be handed over.
    identities: Vec<Identity>,
}

impl Children {
    pub(super) fn of(session: &Session, parent: &Object, children: Vec<Child<'_>>, options: Options) -> Children {
        let mut identities = Vec::new();
        if session.policy() == HostPolicy::Kustomize && session.config_object.is_some() {
            identities.extend(children.iter().map(|child| Identity::of(&child.value)));
        }
        let is_transformer = parent.annotation(annotations::KUSTOMIZE_ID).is_some();
        let values = children.into_iter().map(|mut child| {
            if is_transformer {
                add_bookkeeping(&mut child.value, parent);
            }
            if options.marks_parents && is_expanded_kind(session, &child.value) {
                child.value.map_at(&["metadata", "annotations"]).insert(annotations::HANDLED, "true");
            }
            child.value
        });
        Children { text: yaml::emit_all(values, Layout::ListItem), identities }
    }
}

fn add_bookkeeping(child: &mut Value, parent: &Object) {
    let annotations = child.map_at(&["metadata", "annotations"]);
    for key in AFFIXES {
        if let Some(affixes) = parent.annotation(key) {
            annotations.insert(key, affixes);
        }
    }
    annotations::pass_on_needs_hash(child);
}

pub(super) fn write_items(session: &Session, output: Output<'_, Children>, options: Options) -> Vec<String> {
    let mut items = Vec::new();
    let mut config_position = None;
    let mut passed: Vec<&Object> = Vec::new();
    let mut made: Vec<Identity> = Vec::new();
    for piece in output.into_pieces() {
        match piece {
            Piece::Children { children, .. } => {
                items.push(children.text);
                made.extend(children.identities);
            }
            Piece::Object { form: Form::ForNextCall, .. } => config_position = Some(items.len()),
            Piece::Object { object, category, form } => {
                let is_handled = matches!(category, Category::Expanded | Category::LeftForCluster);
                if options.marks_parents && is_handled && is_expanded_kind(session, &object.value) {
                    items.push(write_as_handled(object, form));
                } else {
                    items.push(write_object(object, form));
                }
                passed.push(object);
            }
        }
    }
    if let (Some(position), Some(config)) = (config_position, &session.config_object) {
        let next = handover::config_for_next_call(session, config, &passed, &made);
        items.insert(position, yaml::emit_all([next].into_iter(), Layout::ListItem));
    }
    items
}

fn is_expanded_kind(session: &Session, object: &Value) -> bool {
    let definition = session.catalog.get(object["apiVersion"].text(), object["kind"].text());
    definition.is_some_and(|definition| session.expands(definition))
}

fn write_as_handled(parent: &Object, form: Form) -> String {
    let mut value = parent.value.clone();
    match form {
        Form::AsLocalConfig => value.map_at(&["metadata", "annotations"]).insert(annotations::LOCAL_CONFIG, "true"),
        Form::WithoutHostAnnotations => value = annotations::without_host_annotations(&value),
        Form::AsWritten | Form::ForNextCall => {}
    }
    value.map_at(&["metadata", "annotations"]).insert(annotations::HANDLED, "true");
    write_object(&Object::made(value), Form::AsWritten)
}

/// kustomize reads a function's config as YAML and writes it again, so `1.10` arrives as `1.1`, `0123` as `83`, and
/// a date as a time. Where that may have happened, this returns the ConfigMap from its file in `directory`.
pub(super) fn config_map_as_typed(
    sent: Object,
    directory: &Path,
    files: &dyn Files,
    diagnostics: &mut Diagnostics,
) -> Object {
    const MIDNIGHT: &str = "T00:00:00Z";
    let may_be_retyped = |value: &Value| value.as_str().is_none_or(|text| text.ends_with(MIDNIGHT));
    let data = sent.value["data"].entries();
    if !data.iter().any(|(_, value)| may_be_retyped(value)) {
        return sent;
    }

    let is_function = |object: &Object| object.annotation(annotations::FUNCTION).is_some();
    let listed = SourceIndex::of(files.listed_by_kustomization(directory).into_iter().filter(is_function));
    if let Some(written) = listed.source_of(&sent) {
        // A patch may have changed the config on its way.
        let is_same_entry = |(key, value): &(crate::data::value::Str, Value)| {
            let typed = written.scalar_as_typed(&FieldPath::of(&["data", key]));
            written.value["data"][key.as_str()] == *value
                || typed.is_some_and(|typed| value.text().strip_suffix(MIDNIGHT).unwrap_or(value.text()) == typed)
        };
        if written.value["data"].entries().len() == data.len() && data.iter().all(is_same_entry) {
            return written;
        }
    }
    for (key, value) in data {
        if value.as_f64().is_some() {
            let problem =
                FieldError::new(FieldPath::of(&["data", key]), "is a number, whose spelling kustomize does not keep");
            diagnostics.push(problem.hint("put it in quotes").in_object(&sent));
        }
    }
    sent
}
