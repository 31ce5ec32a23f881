//! Writes the parents, and finds a place for every comment.

use super::fields::{Fields, Written};
use super::{Instance, NewKind, Resource};
use crate::data::encoding::on_one_line;
use crate::data::value::literal;
use crate::data::yaml::{self, Comment, Original};

/// Returns the comments of each resource that all its objects have, and that go with no value into a parent.
pub fn shared_comments(resources: &[Resource], instances: &[Instance], fields: &Fields) -> Vec<Vec<Comment>> {
    let mut shared = Vec::new();
    for resource in resources {
        let members = resource.slot.members.iter().enumerate().filter_map(|(number, at)| Some((number, (*at)?)));
        let mut own = members.map(|(number, at)| loose_comments(&instances[number].objects[at], (number, at), fields));
        let mut common = own.next().unwrap_or_default();
        for comments in own {
            common.retain(|comment| comments.iter().any(|other| other.text == comment.text));
        }
        shared.push(common);
    }
    shared
}

/// Returns the comments of an object that are on no value of its parent. An editor's schema for the old kind is left out.
fn loose_comments(object: &Original, (instance, position): (usize, usize), fields: &Fields) -> Vec<Comment> {
    let moves = |comment: &Comment| {
        fields.all.iter().any(|field| {
            matches!(&field.written[instance], Some(Written::Found(found))
                if found.object == position && comment.field.below(&found.path).is_some())
        })
    };
    object.comments.iter().filter(|it| !moves(it) && !it.text.contains("yaml-language-server:")).cloned().collect()
}

pub fn write(
    kind: &NewKind<'_>,
    (name, namespace): (&str, Option<&str>),
    (number, instance): (usize, &Instance),
    resources: &[Resource],
    fields: &Fields,
    shared: &[Vec<Comment>],
) -> String {
    let mut text = String::new();
    for (resource, shared) in resources.iter().zip(shared) {
        let Some(position) = resource.slot.members[number] else { continue };
        let mut previous = None;
        for comment in loose_comments(&instance.objects[position], (number, position), fields) {
            if shared.iter().any(|other| other.text == comment.text) {
                continue;
            }
            if !comment.field.is_root() && previous.as_ref() != Some(&comment.field) {
                text += &format!("# On {} of the {}:\n", on_one_line(&comment.field.to_string()), resource.slot.kind);
            }
            text += &format!("{}\n", comment.text);
            previous = Some(comment.field);
        }
    }

    let mut head = literal!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
    if let Some(namespace) = namespace {
        head.map_at(&["metadata"]).insert("namespace", namespace);
    }
    text += &yaml::to_string(&head);
    let mut spec = String::new();
    for field in &fields.all {
        match &field.written[number] {
            Some(Written::Found(found)) => spec += &instance.objects[found.object].entry(&field.name, &found.path),
            Some(Written::Switch(is_on)) => spec += &format!("{}: {is_on}\n", field.name),
            None => {}
        }
    }
    if spec.is_empty() { text + "spec: {}\n" } else { format!("{text}spec:\n{}", yaml::indented(&spec)) }
}
