//! A definition's closure is the definition together with those of all the kinds that are nested under it.

use super::{Catalog, Definition, Engine};
use crate::api::definition::{ChildKind, KindRef, Mode, UpdateStrategy};
use crate::data::encoding::digest;

/// Facts about a closure. They are worked out once, when a server first asks.
#[derive(Debug)]
pub struct Summary {
    digest: String,
    child_kinds: Vec<KindRef>,
    child_kinds_read: Option<Vec<String>>,
    /// The entries of `childKinds` that have an update strategy, the outermost definition's first.
    strategies: Vec<ChildKind>,
}

impl Catalog {
    /// Returns the closure, with `definition` first. A nested live kind is not in it, since that expands under a
    /// controller of its own.
    pub fn closure_of<'a>(&'a self, definition: &'a Definition) -> Vec<&'a Definition> {
        let mut closure = vec![definition];
        let mut next = 0;
        while let Some(member) = closure.get(next) {
            for kind in member.child_kinds() {
                if let Some(nested) = self.nested(&kind)
                    && !closure.iter().any(|known| std::ptr::eq(*known, nested))
                {
                    closure.push(nested);
                }
            }
            next += 1;
        }
        closure
    }

    /// Returns the definition of a child's kind, if the child is expanded together with its parent.
    fn nested(&self, child: &KindRef) -> Option<&Definition> {
        self.get(&child.api_version, &child.kind).filter(|nested| nested.spec.mode == Mode::Build)
    }

    fn summary<'a>(&self, definition: &'a Definition) -> &'a Summary {
        definition.summary.get_or_init(|| {
            let closure = self.closure_of(definition);
            let mut child_kinds: Vec<KindRef> = closure.iter().flat_map(|member| member.child_kinds()).collect();
            child_kinds.retain(|child| self.nested(child).is_none());
            child_kinds.sort();
            child_kinds.dedup();
            let listed = closure.iter().flat_map(|member| &member.spec.child_kinds);
            let strategies = listed.filter(|kind| kind.update_strategy.is_some()).cloned().collect();
            let child_kinds_read = child_kinds_read(&closure);
            Summary { digest: digest_of_logic(&closure), child_kinds, child_kinds_read, strategies }
        })
    }

    /// Returns the digest of the closure's specs, libraries and modules. The YAML's formatting and the values do not count.
    pub fn digest_of<'a>(&self, definition: &'a Definition) -> &'a str {
        &self.summary(definition).digest
    }

    /// Returns the kinds of the children that reach the cluster.
    pub fn live_child_kinds<'a>(&self, definition: &'a Definition) -> &'a [KindRef] {
        &self.summary(definition).child_kinds
    }

    /// Returns the update strategy that the closure gives for a kind of child, if it gives one.
    pub fn update_strategy<'a>(
        &self,
        definition: &'a Definition,
        api_version: &str,
        kind: &str,
    ) -> Option<&'a UpdateStrategy> {
        let strategies = &self.summary(definition).strategies;
        strategies
            .iter()
            .find(|listed| listed.kind == kind && listed.api_version == api_version)?
            .update_strategy
            .as_ref()
    }

    /// Returns the kinds of the children whose fields in the cluster some template reads, or `None` if it may be any.
    pub fn child_kinds_read<'a>(&self, definition: &'a Definition) -> Option<&'a [String]> {
        self.summary(definition).child_kinds_read.as_deref()
    }
}

/// Parents and snapshots store this digest, so the way that it is computed must not change.
fn digest_of_logic(closure: &[&Definition]) -> String {
    let mut logic = String::new();
    for member in closure {
        logic += &member.draft.spec().sorted().to_string();
        for library in &member.imports.0 {
            logic += &library.object.value["spec"].sorted().to_string();
        }
        for program in member.programs() {
            for source in program.sources() {
                logic += &source.text;
            }
        }
    }
    digest(logic)
}

fn child_kinds_read(closure: &[&Definition]) -> Option<Vec<String>> {
    let mut kinds = Vec::new();
    for member in closure {
        match &member.engine {
            Engine::Templates(graph) => kinds.extend(graph.observed_kinds().map(|observed| observed.kind.clone())),
            Engine::Action => {}
            Engine::Starlark(_) | Engine::Broken => return None,
        }
    }
    Some(kinds)
}
