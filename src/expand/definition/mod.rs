//! Definitions: what each kind means, compiled once.

pub mod action_modules;
mod built_in;
mod catalog;
mod closure;
mod compile;
mod crds;

use std::ops::Deref;
use std::sync::OnceLock;

pub use catalog::{Catalog, Match};
pub use crds::Crds;

use crate::api::declared::Declared;
pub use crate::api::declared::Draft;
use crate::api::definition as api;
pub use crate::api::definition::{KIND, is_definition};
use crate::data::value::FieldPath;
use crate::diagnostic::Site;
use crate::engine::ChildOrigin;
use crate::engine::starlark::Program;
use crate::engine::template::Graph;

/// A declared kind with its compiled logic. The fields of [`Declared`] can be read through it.
#[derive(Debug)]
pub struct Definition {
    declared: Declared,
    pub engine: Engine,
    pub action_modules: action_modules::ActionModules,
    summary: OnceLock<closure::Summary>,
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
    /// Built in; see `expand::action`.
    Action,
    /// It did not compile. Parents are still validated, so that their errors come in the same run.
    Broken,
}

impl Definition {
    fn new(declared: Declared, engine: Engine, action_modules: action_modules::ActionModules) -> Definition {
        Definition { declared, engine, action_modules, summary: OnceLock::new() }
    }

    /// The kinds that it may make, in order.
    pub fn child_kinds(&self) -> Vec<api::KindRef> {
        let mut kinds = self.spec.child_kinds.clone();
        if let Engine::Templates(graph) = &self.engine {
            kinds.extend(graph.child_kinds().cloned());
        }
        kinds.sort();
        kinds.dedup();
        kinds
    }

    /// The kinds that it reads, once for each place that does. In Starlark, those that are spelt out in a call.
    pub fn read_kinds(&self) -> Vec<api::KindRef> {
        match &self.engine {
            Engine::Templates(graph) => graph.read_kinds().cloned().collect(),
            Engine::Starlark(program) => program.read_kinds(),
            _ => Vec::new(),
        }
    }

    /// Whether its Starlark holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        matches!(&self.engine, Engine::Starlark(program) if program.mentions(text))
    }

    /// The module of a ported hook that says itself which other objects it wants.
    pub fn customizer(&self) -> Option<&Program> {
        match &self.engine {
            Engine::Starlark(program) if program.defines("customize") => Some(program),
            _ => None,
        }
    }

    pub fn module_files(&self) -> Vec<std::path::PathBuf> {
        self.programs().flat_map(Program::sources).filter_map(|source| source.path.clone()).collect()
    }

    /// Its own Starlark, and that of its Actions.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let own = match &self.engine {
            Engine::Starlark(program) => Some(program),
            _ => None,
        };
        own.into_iter().chain(self.action_modules.values())
    }

    /// The part of the definition that made `field` of a child.
    pub fn site_of(&self, source: ChildOrigin, field: &FieldPath) -> Site {
        match source {
            ChildOrigin::Resource { index, .. } => {
                Site::field(&self.draft.object, self.template_path(index).join(field))
            }
            ChildOrigin::Script => match &self.engine {
                Engine::Starlark(program) => program.site_of(program.entry()),
                _ => None,
            }
            .unwrap_or_else(|| self.draft.site(&["starlark"])),
        }
    }
}
