//! Under kpt, children are files and so input to the next run. This finds the ones that the run replaces or prunes.
//!
//! An object is taken for an earlier child only if it has the parent annotation, sits in a file of ours, and its
//! parent's kind is defined in this run. Any other object is kept.

use std::collections::HashSet;

use super::roles::{Entry, Role};
use super::{Origin, Session};
use crate::data::value::Str;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::k8s::{Object, annotations};

/// Under kpt, the children of the parents in `app.yaml` go to `app.expanded.yaml`.
pub const CHILDREN_SUFFIX: &str = ".expanded.yaml";

pub fn file_for_children(parent: &Object) -> String {
    let path = path_of(parent).unwrap_or(parent.name());
    let stem = match path.rsplit_once('.') {
        Some((stem, extension)) if !extension.contains('/') => stem,
        _ => path,
    };
    format!("{stem}{CHILDREN_SUFFIX}")
}

fn path_of(object: &Object) -> Option<&str> {
    object.annotation(annotations::PATH).or_else(|| object.file()?.to_str())
}

/// Returns the parent annotation of an object that is in a file of children.
fn parent_of_earlier_child<'a>(entry: &Entry<'a>) -> Option<&'a str> {
    if entry.origin == Origin::Subpackage || !path_of(entry.object)?.ends_with(CHILDREN_SUFFIX) {
        return None;
    }
    entry.object.annotation(annotations::PARENT)
}

/// Changes the role of each earlier child whose parent expands again, or is gone.
pub fn mark_earlier_children(session: &Session, entries: &mut [Entry<'_>], diagnostics: &mut Diagnostics) {
    if !session.policy().replaces_earlier_children() {
        return;
    }
    let has_selectors = entries.iter().any(|entry| annotations::is_selected_by_kpt(&entry.object.value));
    if has_selectors {
        diagnostics.push(selector_risk(entries));
    }
    if entries.iter().all(|entry| parent_of_earlier_child(entry).is_none()) {
        return;
    }

    let sees_whole_package = session.policy().prunes_orphans(&session.config) && !has_selectors;
    let parents = Parents::among(session, entries);
    for entry in entries.iter_mut() {
        let Some(parent) = parent_of_earlier_child(entry) else { continue };
        if parents.expanding.contains(parent) {
            // The annotation has no namespace, so it also fits a parent of that name that is out of sight.
            if sees_whole_package || parents.has_parent_of(entry.object, parent) {
                entry.role = Role::EarlierChild;
            }
        } else if sees_whole_package && parents.is_deleted(parent) {
            entry.role = Role::Orphan;
        }
    }
    report_misspelt_parents(entries, diagnostics);
}

/// The possible parents of earlier children, each named as in the parent annotation.
#[derive(Default)]
struct Parents {
    /// The kinds that this run defines, as `Kind.group`.
    defined_kinds: HashSet<String>,
    expanding: HashSet<Str>,
    /// The objects of the package that do not expand in this run.
    others: HashSet<Str>,
    /// The expanding parents with their namespaces, and with their files of children.
    namespaces: HashSet<(Str, Str)>,
    files: HashSet<(Str, String)>,
    files_without_namespace: HashSet<(Str, String)>,
}

impl Parents {
    fn among(session: &Session, entries: &[Entry<'_>]) -> Parents {
        let mut parents = Parents::default();
        parents.defined_kinds.insert(format!("{}.{}", crate::api::action::KIND, crate::k8s::GROUP));
        for definition in session.catalog.definitions() {
            parents.defined_kinds.insert(format!("{}.{}", definition.kind(), definition.group()));
        }
        for entry in entries {
            let identity = entry.object.identity();
            let parent = identity.as_parent();
            if matches!(entry.role, Role::Parent(definition) if session.expands(definition)) {
                let file = file_for_children(entry.object);
                if identity.namespace.is_empty() {
                    parents.files_without_namespace.insert((parent.clone(), file.clone()));
                }
                parents.files.insert((parent.clone(), file));
                parents.namespaces.insert((parent.clone(), identity.namespace));
                parents.expanding.insert(parent);
            } else if entry.origin != Origin::Subpackage {
                // A parent that has moved into a subpackage gets new children there, so it does not count.
                parents.others.insert(parent);
            }
        }
        parents
    }

    /// A child belongs to a parent in its own namespace. If either has no namespace, the file decides.
    fn has_parent_of(&self, child: &Object, parent: &str) -> bool {
        let file = (parent.into(), path_of(child).unwrap_or_default().to_owned());
        if child.namespace().is_empty() {
            return self.files.contains(&file);
        }
        self.namespaces.contains(&(parent.into(), child.namespace().into()))
            || self.files_without_namespace.contains(&file)
    }

    fn is_deleted(&self, parent: &str) -> bool {
        let is_defined = parent.split_once('/').is_some_and(|(kind, _)| self.defined_kinds.contains(kind));
        is_defined && !self.others.contains(parent)
    }
}

/// A parent whose kind was mistyped after a render looks like a deleted one, and would lose its children.
fn report_misspelt_parents(entries: &[Entry<'_>], diagnostics: &mut Diagnostics) {
    let mut orphans = HashSet::new();
    for Entry { object: child, role, .. } in entries {
        if matches!(role, Role::Orphan)
            && let Some((_, parent_name)) = child.annotation(annotations::PARENT).and_then(|text| text.split_once('/'))
        {
            orphans.insert((child.annotation(annotations::PACKAGE_PATH), path_of(child), parent_name));
        }
    }
    for Entry { object, role, origin } in entries {
        if !matches!(role, Role::Other) || *origin == Origin::Subpackage || !object.is_local_config() {
            continue;
        }
        let file = file_for_children(object);
        if orphans.contains(&(object.annotation(annotations::PACKAGE_PATH), Some(&file), object.name())) {
            let error =
                Diagnostic::error("has no definition, and the children of a parent with its name would be pruned");
            let hint = "mend its kind and apiVersion, or delete the children yourself";
            diagnostics.push(error.about(object).at(Site::name_of(object)).hint(hint));
        }
    }
}

/// Returns an error if a parent was rendered before and none of its children is in sight, since they would double.
/// Otherwise it returns a warning.
fn selector_risk(entries: &[Entry<'_>]) -> Diagnostic {
    let risk = Diagnostic::error("selectors can hide earlier children, which then can be neither replaced nor pruned")
        .hint("remove `selectors` and `exclude` from this step of the Kptfile");
    let with_children: HashSet<&str> =
        entries.iter().filter_map(|entry| entry.object.annotation(annotations::PARENT)).collect();
    for Entry { object, role, .. } in entries {
        if matches!(role, Role::Parent(_))
            && object.is_local_config()
            && !with_children.contains(object.identity().as_parent().as_str())
        {
            return risk.about(object);
        }
    }
    risk.into_warning()
}
