//! A definition together with those of the kinds that it expands into.

use super::{Catalog, Definition, Engine};
use crate::api::definition::{KindRef, Mode};
use crate::data::encoding::digest;

/// Worked out once, when a server first asks.
#[derive(Debug)]
pub struct Summary {
    digest: String,
    child_kinds: Vec<KindRef>,
    read: Option<Vec<String>>,
}

impl Catalog {
    /// `definition` first. A live kind ends the line, since it expands under a controller of its own.
    pub fn closure_of<'a>(&'a self, definition: &'a Definition) -> Vec<&'a Definition> {
        let (mut family, mut next) = (vec![definition], 0);
        while let Some(member) = family.get(next) {
            for nested in member.child_kinds().iter().filter_map(|child| self.nested(child)) {
                family.extend((!family.iter().any(|known| std::ptr::eq(*known, nested))).then_some(nested));
            }
            next += 1;
        }
        family
    }

    fn nested(&self, child: &KindRef) -> Option<&Definition> {
        self.get(&child.api_version, &child.kind).filter(|nested| nested.spec.mode == Mode::Build)
    }

    fn summary<'a>(&self, definition: &'a Definition) -> &'a Summary {
        definition.summary.get_or_init(|| {
            let (family, mut logic, mut child_kinds) = (self.closure_of(definition), String::new(), Vec::new());
            for member in &family {
                logic += &member.draft.spec().sorted().to_string();
                for program in member.programs() {
                    logic.extend(program.sources().map(|source| source.text.as_str()));
                }
                child_kinds.extend(member.child_kinds().into_iter().filter(|child| self.nested(child).is_none()));
            }
            child_kinds.sort();
            child_kinds.dedup();
            let read_by = |member: &&Definition| match &member.engine {
                Engine::Templates(graph) => Some(graph.observed_kinds().map(|own| own.kind.clone()).collect()),
                Engine::Action => Some(Vec::new()),
                _ => None,
            };
            let read = family.iter().map(read_by).collect::<Option<Vec<_>>>().map(|kinds| kinds.concat());
            Summary { read, digest: digest(logic), child_kinds }
        })
    }

    /// Of the family's specs and modules. Formatting and values do not count.
    pub fn digest_of<'a>(&self, definition: &'a Definition) -> &'a str {
        &self.summary(definition).digest
    }

    /// The kinds that reach the cluster.
    pub fn live_child_kinds<'a>(&self, definition: &'a Definition) -> &'a [KindRef] {
        &self.summary(definition).child_kinds
    }

    /// The kinds of those children whose fields in the cluster some template reads. `None` if it may be any.
    pub fn child_kinds_read<'a>(&self, definition: &'a Definition) -> Option<&'a [String]> {
        self.summary(definition).read.as_deref()
    }

    pub fn needs_related(&self, definition: &Definition) -> bool {
        definition.customizer().is_some()
            || self.closure_of(definition).iter().any(|member| {
                !member.read_kinds().is_empty() || member.mentions(".lookup(") || member.mentions(".list(")
            })
    }

    /// A finalizer blocks deletion while the hook is down, so a kind gets one only if it acts on it.
    pub fn needs_finalizer(&self, definition: &Definition) -> bool {
        let family = self.closure_of(definition);
        let sets_policy = |member: &&Definition| {
            member.mentions("deletionPolicy") || member.draft.spec().to_string().contains("deletionPolicy")
        };
        definition.mentions("finalized")
            || family.iter().any(|member| member.is_built_in()) && family.iter().any(sets_policy)
    }
}
