//! Decides what each input object is to the run.

use std::collections::HashSet;

use super::{HostPolicy, Item, Origin, Session, has_settings, oddities};
use crate::api::definition::Mode;
use crate::api::kinds;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostics, FieldError, suggest};
use crate::expand::definition::{Catalog, Definition, Match, is_definition};
use crate::k8s::{API_VERSION, GROUP, Object, annotations};

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// The object is not ours, or belongs to a subpackage's own run.
    Other,
    /// The object is a definition, a module, a config or a package's manifest.
    Support,
    Parent(&'a Definition),
    /// The object is a child from an earlier run, and its parent expands again.
    EarlierChild,
    /// The object is a child from an earlier run, and its parent has been deleted.
    Orphan,
    DeletedByPatch,
}

/// An input object with its role.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub object: &'a Object,
    pub origin: Origin,
    pub role: Role<'a>,
}

/// Whether an object is input to the expansion rather than something to apply. A child is output, whatever it
/// looks like.
pub fn is_support(object: &Object) -> bool {
    let looks_like_support = is_definition(object)
        || object.group() == GROUP && object.kind() != crate::api::action::KIND
        || crate::engine::starlark::Modules::is_module(object);
    looks_like_support && object.annotation(annotations::PARENT).is_none()
}

pub fn assign_roles<'a>(session: &'a Session, diagnostics: &mut Diagnostics) -> Vec<Entry<'a>> {
    let mut doubted_kinds = HashSet::new();
    let mut entries = Vec::with_capacity(session.items().len());
    for Item { object, origin, placement } in session.items() {
        let role = if matches!(origin, Origin::Subpackage | Origin::LeftAlone) {
            Role::Other
        } else if placement.is_deleted {
            Role::DeletedByPatch
        } else if session.policy() == HostPolicy::Built {
            role_after_kustomize(object)
        } else {
            check_object(object, &session.catalog, diagnostics);
            role_of(object, &session.catalog, &mut doubted_kinds, diagnostics)
        };
        diagnostics.extend(oddities::warnings(object, matches!(role, Role::Support | Role::Parent(_))));
        entries.push(Entry { object, origin: *origin, role });
    }
    entries
}

/// kustomize prints a ResourceGraphDefinition only if it is meant for a live kro.
fn role_after_kustomize(object: &Object) -> Role<'static> {
    if is_support(object) && object.group() != "kro.run" { Role::Support } else { Role::Other }
}

fn role_of<'a>(
    object: &Object,
    catalog: &'a Catalog,
    doubted_kinds: &mut HashSet<String>,
    diagnostics: &mut Diagnostics,
) -> Role<'a> {
    if is_support(object) {
        return Role::Support;
    }
    match catalog.find(object.api_version(), object.kind()) {
        Match::Defined(definition) => {
            // kustomize marks a function's config as local configuration itself, and the function undoes that.
            let is_function_config = object.annotation(annotations::FUNCTION).is_some();
            if definition.spec.mode == Mode::Live && object.is_local_config() && !is_function_config {
                let field = FieldPath::of(&["metadata", "annotations", annotations::LOCAL_CONFIG]);
                let problem = FieldError::new(field, "keeps this live parent from reaching the cluster")
                    .hint("remove the annotation, and any children of earlier renders");
                diagnostics.push(problem.in_object(object).into_warning());
            }
            return Role::Parent(definition);
        }
        Match::Mistake(problem) => diagnostics.push(problem.in_object(object)),
        Match::Doubtful(problem) => {
            if doubted_kinds.insert(format!("{} {}", object.api_version(), object.kind())) {
                diagnostics.push(problem.in_object(object).into_warning());
            }
        }
        Match::Other => {}
    }
    Role::Other
}

fn check_object(object: &Object, catalog: &Catalog, diagnostics: &mut Diagnostics) {
    if let Some(problem) = check_own_kind(object) {
        diagnostics.push(problem.in_object(object));
    }
    if let Some(problem) = check_list(&object.value, catalog) {
        diagnostics.push(problem.hint("make it a document of its own").in_object(object));
    }
}

/// kpt unwraps no list, so a parent, definition or config inside one would be passed over.
fn check_list(list: &Value, catalog: &Catalog) -> Option<FieldError> {
    if !list["kind"].text().ends_with("List") {
        return None;
    }
    for (index, item) in list["items"].items().iter().enumerate() {
        let field = FieldPath::of(&["items"]).index(index);
        let object = Object::made(item.clone());
        let definition = catalog.get(object.api_version(), object.kind());
        if definition.is_some_and(|definition| definition.spec.mode == Mode::Build) {
            return Some(FieldError::new(field, "is a parent, which would not be expanded here"));
        }
        if has_settings(&object) || object.is(GROUP, crate::expand::definition::KIND) {
            return Some(FieldError::new(field, format!("is an {}, which would not be read here", object.kind())));
        }
        if let Some(problem) = check_list(item, catalog) {
            return Some(problem.under(&field));
        }
    }
    None
}

/// Finds mistakes in the kind or the API version of one of our own objects.
pub(super) fn check_own_kind(object: &Object) -> Option<FieldError> {
    let is_own_kind = kinds::ALL.iter().any(|kind| kind.name == object.kind());
    let api_version = FieldPath::of(&["apiVersion"]);
    if object.group() != GROUP {
        let group = if object.group().is_empty() { object.api_version() } else { object.group() };
        if is_own_kind && strsim::damerau_levenshtein(group, GROUP) <= 3 {
            return Some(FieldError::new(api_version, "is not krm-expand's").hint(format!("use {API_VERSION}")));
        }
        return None;
    }
    if !is_own_kind {
        let hint = suggest(object.kind(), "kinds", kinds::ALL.iter().map(|kind| kind.name));
        return Some(FieldError::new(FieldPath::of(&["kind"]), format!("{GROUP} has no such kind")).maybe_hint(hint));
    }
    if object.api_version() != API_VERSION {
        let problem = FieldError::new(api_version, "this release does not know that version");
        return Some(problem.hint(format!("use {API_VERSION}, or a newer krm-expand")));
    }
    None
}
