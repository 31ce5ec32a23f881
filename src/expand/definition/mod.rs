//! Definitions: what each kind means, compiled once.

pub mod action_modules;
mod built_in;
mod catalog;
mod closure;
mod compile;
mod crds;
mod hooks;
mod libraries;
pub mod policies;
mod secret_inputs;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::OnceLock;

pub use catalog::{Catalog, Match};
pub use crds::Crds;
use libraries::Libraries;

use crate::api::declared::Declared;
pub use crate::api::declared::Draft;
use crate::api::definition as api;
pub use crate::api::definition::{KIND, is_definition};
use crate::data::value::FieldPath;
use crate::diagnostic::Site;
use crate::engine::starlark::Program;
use crate::engine::template::Graph;
use crate::engine::{ChildOrigin, ReadSite};

/// A declared kind with its compiled logic. The fields of [`Declared`] can be read through it.
#[derive(Debug)]
pub struct Definition {
    declared: Declared,
    pub engine: Engine,
    pub action_modules: action_modules::ActionModules,
    summary: OnceLock<closure::Summary>,
    pub secret_inputs: secret_inputs::SecretInputs,
}

impl Deref for Definition {
    type Target = Declared;

    fn deref(&self) -> &Declared {
        &self.declared
    }
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each kind")]
pub enum Engine {
    Templates(Graph),
    Starlark(Program),
    /// The logic is built in; see `expand::action`.
    Action,
    /// The logic did not compile. Parents are still validated, so that their errors come in the same run.
    Broken,
}

impl Definition {
    fn new(declared: Declared, engine: Engine, action_modules: action_modules::ActionModules) -> Definition {
        Definition { declared, engine, action_modules, summary: OnceLock::new(), secret_inputs: Default::default() }
    }

    /// Returns the kinds that the definition may make, in order.
    pub fn child_kinds(&self) -> Vec<api::KindRef> {
        let mut kinds: Vec<api::KindRef> = self.spec.child_kinds.iter().map(api::ChildKind::to_ref).collect();
        if let Engine::Templates(graph) = &self.engine {
            kinds.extend(graph.child_kinds().cloned());
        }
        kinds.sort();
        kinds.dedup();
        kinds
    }

    /// Returns each `externalRef`, or each Starlark look-up that gives its kind in literals.
    pub fn read_sites(&self) -> Vec<ReadSite> {
        match &self.engine {
            Engine::Templates(graph) => graph.read_sites(self),
            Engine::Starlark(program) => program.syntax().lookups.all().cloned().collect(),
            Engine::Action | Engine::Broken => Vec::new(),
        }
    }

    /// Whether its logic is a `sync` function, which gets Metacontroller's request.
    pub fn is_ported_hook(&self) -> bool {
        self.program().is_some_and(|program| program.entry() == "sync")
    }

    /// Returns the program of a ported hook that says itself which other objects it wants.
    pub fn customizer(&self) -> Option<&Program> {
        self.program().filter(|program| program.defines("customize"))
    }

    pub fn module_files(&self) -> Vec<PathBuf> {
        self.programs().flat_map(Program::sources).filter_map(|source| source.path.clone()).collect()
    }

    fn program(&self) -> Option<&Program> {
        match &self.engine {
            Engine::Starlark(program) => Some(program),
            Engine::Templates(_) | Engine::Action | Engine::Broken => None,
        }
    }

    /// Returns the definition's own Starlark program, and then those of its Actions.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.program().into_iter().chain(self.action_modules.values())
    }

    /// Returns the place of a child's field in its template, or else the script's entry function.
    pub(super) fn site_of(&self, origin: ChildOrigin, field: &FieldPath) -> Site {
        if let ChildOrigin::Resource { index, .. } = origin {
            return Site::field(&self.draft.object, self.template_path(index).join(field));
        }
        let entry_function = self.program().and_then(|program| program.site_of(program.entry()));
        entry_function.unwrap_or_else(|| self.draft.site(&["starlark"]))
    }
}
