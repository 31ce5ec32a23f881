//! Decides what each input object is to the run.

use std::collections::{HashMap, HashSet};

use crate::definition::api::Mode;
use crate::definition::{Catalog, Definition, Match};
use crate::diagnostic::{Diagnostic, Diagnostics, Problem, Site, suggest};
use crate::kinds;
use crate::object::{API_VERSION, GROUP, Object, annotations};
use crate::value::{FieldPath, Value};

/// Under kpt, the children of the parents in `app.yaml` go to `app.expanded.yaml`.
pub const CHILDREN_SUFFIX: &str = ".expanded.yaml";

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Other,
    Support,
    Parent(&'a Definition),
    /// A child of an earlier run, which this run makes again or prunes.
    Replaced,
}

/// A child is output, whatever it looks like.
pub fn is_support(object: &Object) -> bool {
    let looks_so = crate::definition::is_definition(object)
        || object.group() == GROUP && object.kind() != crate::definition::action::KIND
        || crate::starlark::Modules::is_module(object);
    looks_so && object.annotation(annotations::PARENT).is_none()
}

/// Objects that are flagged as `foreign` are left alone, whatever they are.
pub fn assign_roles<'a>(
    objects: &[Object],
    foreign: &[bool],
    catalog: &'a Catalog,
    diagnostics: &mut Diagnostics,
) -> Vec<Role<'a>> {
    let mut doubted = HashSet::new();
    let mut role_of = |object: &Object| {
        diagnostics.extend(check_own_kind(object).map(|problem| problem.in_object(object)));
        if let Some(field) = parent_in_list(&object.value, catalog) {
            let problem = Problem::new(field, "is a parent, which would not be expanded here");
            diagnostics.push(problem.hint("make it a document of its own").in_object(object));
        }
        let role = match catalog.find(object.api_version(), object.kind()) {
            _ if is_support(object) => Role::Support,
            Match::Defined(definition) => Role::Parent(definition),
            Match::Mistake(problem) => {
                diagnostics.push(problem.in_object(object));
                Role::Other
            }
            Match::Doubtful(problem) if doubted.insert(problem.message.clone()) => {
                diagnostics.push(problem.in_object(object).into_warning());
                Role::Other
            }
            Match::Doubtful(_) | Match::Other => Role::Other,
        };
        if matches!(role, Role::Parent(definition) if definition.spec.mode == Mode::Live)
            && object.is_local_config()
            && object.annotation(annotations::FUNCTION).is_none()
        {
            let problem = Problem::new(
                FieldPath::of(&["metadata", "annotations", annotations::LOCAL_CONFIG]),
                "keeps this live parent from reaching the cluster",
            );
            diagnostics.push(
                problem
                    .hint("remove the annotation, and any children of earlier renders")
                    .in_object(object)
                    .into_warning(),
            );
        }
        if !matches!(role, Role::Other) {
            diagnostics.extend(old_booleans(object));
        }
        role
    };
    objects
        .iter()
        .enumerate()
        .map(|(index, object)| if foreign.get(index) == Some(&true) { Role::Other } else { role_of(object) })
        .collect()
}

/// kpt unwraps no list, and a named one is not taken for a wrapper in a file either.
fn parent_in_list(list: &Value, catalog: &Catalog) -> Option<FieldPath> {
    let items = list["kind"].text().ends_with("List").then(|| list["items"].items())?;
    items.iter().enumerate().find_map(|(index, item)| {
        let definition = catalog.get(item["apiVersion"].text(), item["kind"].text());
        let is_parent = definition.is_some_and(|definition| definition.spec.mode == Mode::Build);
        let below = if is_parent { FieldPath::root() } else { parent_in_list(item, catalog)? };
        Some(FieldPath::of(&["items"]).index(index).join(&below))
    })
}

fn check_own_kind(object: &Object) -> Option<Problem> {
    if object.group() != GROUP {
        None
    } else if kinds::ALL.iter().all(|kind| kind.name != object.kind()) {
        let problem = Problem::new(FieldPath::of(&["kind"]), format!("{GROUP} has no such kind"));
        Some(problem.maybe_hint(suggest(object.kind(), "kinds", kinds::ALL.iter().map(|kind| kind.name))))
    } else {
        let problem = || Problem::new(FieldPath::of(&["apiVersion"]), "this release does not know that version");
        (object.api_version() != API_VERSION)
            .then(|| problem().hint(format!("use {API_VERSION}, or a newer krm-expand")))
    }
}

/// A word such as `on` would give different children on different hosts.
fn old_booleans(object: &Object) -> impl Iterator<Item = Diagnostic> {
    object.written.iter().flat_map(move |written| {
        written.old_booleans.iter().map(move |&offset| {
            let word: String = written.source.text[offset..].chars().take_while(char::is_ascii_alphabetic).collect();
            let text = Site::Text { source: written.source.clone(), span: offset..offset + word.len() };
            Diagnostic::warning(format!(
                "unquoted `{word}` is a boolean here and to kubectl, but a string to kustomize"
            ))
            .about(object)
            .at(if written.on_wire { Site::field(object, FieldPath::root()) } else { text })
            .hint(format!("write true or false, or \"{word}\" in quotes"))
        })
    })
}

/// Marks for replacement the children that an earlier run of kpt left in files of ours, if their
/// parent expands again, or with `prune`, if it is gone.
pub fn replace_earlier_children(objects: &[Object], roles: &mut [Role<'_>], prune: bool) {
    let earlier = objects.iter().enumerate().filter(|(_, object)| is_in_children_file(object));
    let earlier: Vec<_> =
        earlier.filter_map(|(index, object)| Some((index, object.annotation(annotations::PARENT)?))).collect();
    if earlier.is_empty() {
        return;
    }
    let (mut expanding, mut present) = (HashMap::<_, Vec<&Object>>::new(), HashSet::new());
    for (object, role) in objects.iter().zip(roles.iter()) {
        match role {
            Role::Parent(definition) if definition.spec.mode == Mode::Build => {
                expanding.entry(object.identity().as_parent()).or_default().push(object)
            }
            _ => _ = present.insert(object.identity().as_parent()),
        }
    }
    for (index, parent) in earlier {
        let is_replaced = match expanding.get(parent) {
            // The annotation has no namespace, so it also fits a namesake that is out of sight.
            Some(namesakes) => prune || namesakes.iter().any(|parent| is_own_child(parent, &objects[index])),
            None => prune && !present.contains(parent),
        };
        if is_replaced {
            roles[index] = Role::Replaced;
        }
    }
}

fn is_own_child(parent: &Object, child: &Object) -> bool {
    match [parent, child].map(|object| object.value["metadata"]["namespace"].text()) {
        ["", _] | [_, ""] => path_of(child) == Some(&file_for_children(parent)),
        [own, other] => own == other,
    }
}

pub fn file_for_children(parent: &Object) -> String {
    let source = path_of(parent).unwrap_or(parent.name());
    let stem =
        source.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(source, |(stem, _)| stem);
    format!("{stem}{CHILDREN_SUFFIX}")
}

fn path_of(object: &Object) -> Option<&str> {
    object.annotation(annotations::PATH).or_else(|| object.file()?.to_str())
}

fn is_in_children_file(object: &Object) -> bool {
    path_of(object).is_some_and(|file| file.ends_with(CHILDREN_SUFFIX))
}
