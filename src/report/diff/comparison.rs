//! A whole comparison: one diff, or a diff for each overlay or each Flux Kustomization.

use std::collections::BTreeMap;

use super::{Diff, KustomizationName, Move, Schemas, Whole};
use crate::data::value::Value;
use crate::diagnostic::Diagnostics;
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
    /// What the guards have against the change, once they have been asked.
    pub refusals: Diagnostics,
}

impl Comparison {
    pub fn of_objects(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Comparison {
        Comparison { total: under_pruning(old, new, schemas), ..Comparison::default() }
    }

    /// Compares each overlay with its earlier self. They may go to different clusters, so no object moves.
    pub fn of_overlays(overlays: BTreeMap<String, Overlay>, schemas: Schemas<'_>) -> Comparison {
        let mut sections = Vec::new();
        for (path, Overlay { old, new }) in overlays {
            sections.push((SectionName::Path(path), under_pruning(&old, &new, schemas)));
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

    pub fn is_empty(&self) -> bool {
        self.total.is_empty() && self.total.changed == 0 && self.moves.is_empty()
    }
}

/// Compares the objects of a Kustomization that is not known, and so is taken to prune.
fn under_pruning(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Diff {
    let is_pruned = |object: &Whole| !pruning::is_exempt(&object.value);
    let mut diff = Diff::between(old, new, schemas);
    let namespaces = diff.deleted_namespaces(is_pruned);
    diff.leave_behind(is_pruned, &namespaces);
    diff
}
