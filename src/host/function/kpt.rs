//! Writes the items for kpt, which puts each one into the file that its annotations name.

use std::collections::HashMap;

use super::write_object;
use crate::data::value::Value;
use crate::data::yaml::{self, Layout};
use crate::expand::{CHILDREN_SUFFIX, Output, Piece, file_for_children};
use crate::k8s::Object;
use crate::k8s::annotations::{INDEX, PACKAGE_PATH, PATH};

/// Holds the next free position in each file of children, by package and path.
type NextIndex<'a> = HashMap<(Option<&'a str>, String), usize>;

pub fn write_items(output: Output<'_, Vec<Value>>) -> Vec<String> {
    let pieces = output.into_pieces();
    let mut next_index = NextIndex::new();
    for piece in &pieces {
        if let Piece::Object { object, .. } = piece
            && let Some(path) = object.annotation(PATH).filter(|path| path.ends_with(CHILDREN_SUFFIX))
            && let Some(Ok(index)) = object.annotation(INDEX).map(str::parse::<usize>)
        {
            let next = next_index.entry((object.annotation(PACKAGE_PATH), path.to_owned())).or_default();
            *next = index.saturating_add(1).max(*next);
        }
    }
    let mut items = Vec::with_capacity(pieces.len());
    for piece in pieces {
        items.push(match piece {
            Piece::Object { object, form, .. } => write_object(object, form),
            Piece::Children { parent, children } => write_children(parent, children, &mut next_index),
        });
    }
    items
}

/// Gives each child a file, and a place in it that no other object has.
fn write_children<'a>(parent: &'a Object, mut children: Vec<Value>, next_index: &mut NextIndex<'a>) -> String {
    let package = parent.annotation(PACKAGE_PATH);
    let path = file_for_children(parent);
    let next = next_index.entry((package, path.clone())).or_default();
    for child in &mut children {
        put_namespace_last(child);
        let annotations = child.map_at(&["metadata", "annotations"]);
        annotations.insert(PATH, path.as_str());
        annotations.insert(INDEX, next.to_string());
        if let Some(package) = package {
            annotations.insert(PACKAGE_PATH, package);
        }
        *next = next.saturating_add(1);
    }
    yaml::emit_all(children.into_iter(), Layout::ListItem)
}

/// A later function that sets a namespace appends it. On the next render the child inherits it from its parent
/// instead, and the file must not change.
fn put_namespace_last(child: &mut Value) {
    let metadata = child.map_at(&["metadata"]);
    if let Some(namespace) = metadata.remove("namespace") {
        metadata.insert("namespace", namespace);
    }
}
