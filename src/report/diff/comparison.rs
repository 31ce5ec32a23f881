//! A whole comparison: one diff, or a diff for each overlay or each Flux Kustomization.

use std::collections::BTreeMap;

use super::{Diff, Knowledge, KustomizationName, Move, Notice, Whole};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Masked, Secrets};
use crate::host::flux::pruning;
use crate::k8s::Identity;

/// The objects of one overlay, before and after a change.
#[derive(Default)]
pub struct Overlay {
    pub old: Vec<Value>,
    pub new: Vec<Value>,
}

/// What a part of a comparison is about.
pub enum SectionName {
    Kustomization(KustomizationName),
    /// An overlay or a package, or all the plain paths together.
    Path(String),
}

impl SectionName {
    pub fn title(&self) -> &str {
        match self {
            SectionName::Kustomization(name) => &name.title,
            SectionName::Path(path) => path,
        }
    }
}

#[derive(Default)]
pub struct Comparison {
    pub total: Diff,
    /// The parts that change. It is `None` if the comparison has no parts.
    pub sections: Option<Vec<(SectionName, Diff)>>,
    pub is_of_clusters: bool,
    pub moves: Vec<Move>,
    /// The objects that Flux deletes and creates again, to force a change of an immutable field.
    pub recreated: Vec<Whole>,
    /// The Flux Kustomizations that go, and whose own objects are each in the comparison.
    pub accounted_for: Vec<Identity>,
    /// What the change does besides, or what could not be compared.
    pub notices: Vec<Notice>,
    /// What the guards have against the change, once they have been asked.
    pub refusals: Vec<Masked<Diagnostic>>,
}

impl Comparison {
    pub fn of_objects(old: &[Value], new: &[Value], knowledge: Knowledge<'_>) -> Comparison {
        knowledge.secrets.add_documents(old.iter().chain(new).cloned());
        Comparison { total: under_pruning(old, new, knowledge), ..Comparison::default() }
    }

    /// Compares each overlay with its earlier self. They may go to different clusters, so no object moves.
    pub fn of_overlays(overlays: BTreeMap<String, Overlay>, knowledge: Knowledge<'_>) -> Comparison {
        knowledge
            .secrets
            .add_documents(overlays.values().flat_map(|sides| sides.old.iter().chain(&sides.new)).cloned());
        let mut sections = Vec::new();
        for (path, Overlay { old, new }) in overlays {
            sections.push((SectionName::Path(path), under_pruning(&old, &new, knowledge)));
        }
        Comparison::of_sections(sections)
    }

    pub(super) fn of_sections(mut sections: Vec<(SectionName, Diff)>) -> Comparison {
        let total = Diff::total_of(sections.iter().map(|(_, diff)| diff));
        sections.retain(|(_, diff)| !diff.is_empty());
        // A long report may be cut short, so the parts that delete come first.
        sections.sort_by_key(|(_, diff)| diff.deleted.is_empty());
        Comparison { total, sections: Some(sections), ..Comparison::default() }
    }

    /// Adds what a reviewer needs: the file of each object, and the text of those that are added. `file_of` gets the
    /// section, the object, and whether that is on the old side.
    pub fn describe(
        &mut self,
        secrets: &Secrets,
        file_of: impl Fn(Option<&SectionName>, &Value, bool) -> Option<String>,
    ) {
        let describe = |name: Option<&SectionName>, diff: &mut Diff| {
            for object in diff.deleted.iter_mut().chain(&mut diff.left_behind) {
                object.file = file_of(name, &object.value, true);
            }
            for (object, _) in diff.changes.iter_mut().flat_map(|group| &mut group.objects) {
                object.file = file_of(name, &object.value, false);
            }
            for object in &mut diff.added {
                object.file = file_of(name, &object.value, false);
                object.shown = Some(secrets.mask_at(&object.value, &FieldPath::root(), &object.value));
            }
        };
        let Some(sections) = &mut self.sections else { return describe(None, &mut self.total) };
        for (name, diff) in sections.iter_mut() {
            describe(Some(name), diff);
        }
        self.total = Diff { unchanged: self.total.unchanged, ..Diff::total_of(sections.iter().map(|(_, diff)| diff)) };
    }

    /// Each value in a comparison is masked, and so is any text that is made of it.
    pub(super) fn as_masked<T>(&self, whole: T) -> Masked<T> {
        Secrets::default().made_of_masked(whole)
    }

    pub fn is_empty(&self) -> bool {
        self.total.is_empty() && self.total.changed == 0 && self.moves.is_empty() && self.notices.is_empty()
    }
}

/// Compares the objects of a Kustomization that is not known, and so is taken to prune.
fn under_pruning(old: &[Value], new: &[Value], knowledge: Knowledge<'_>) -> Diff {
    let is_pruned = |object: &Whole| !pruning::is_exempt(&object.value);
    let mut diff = Diff::between(old, new, knowledge);
    let namespaces = diff.deleted_namespaces(is_pruned);
    diff.leave_behind(is_pruned, &namespaces);
    diff
}
