//! Definitions: what each kind means, compiled once.

pub mod action_modules;
mod built_in;
mod catalog;
mod closure;
mod compile;
mod crds;

use std::sync::Arc;

pub use catalog::{Catalog, Match};
pub use crds::Crds;

use crate::api::definition as api;
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::Site;
use crate::engine::ChildOrigin;
use crate::engine::starlark::Program;
use crate::engine::template::Graph;
use crate::k8s::{GROUP, Object, Scope};
use crate::lang::schema::Schema;

pub const KIND: &str = "Expander";

pub fn is_definition(object: &Object) -> bool {
    object.is(GROUP, KIND) || object.is("kro.run", "ResourceGraphDefinition")
}

/// A definition as it was written.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The object that holds it: itself, or a config.
    pub object: Object,
    /// Where in that object its `spec` is.
    pub base: FieldPath,
    /// kro's own rules apply, without the additions of an `Expander`.
    pub is_kro: bool,
}

impl Draft {
    pub fn of(object: &Object) -> Draft {
        Draft { object: object.clone(), base: FieldPath::of(&["spec"]), is_kro: object.kind() != KIND }
    }

    /// The definitions written inside a config.
    pub fn inline(config: &Object) -> impl Iterator<Item = Draft> {
        config.value["spec"]["definitions"].items().iter().enumerate().map(|(index, entry)| {
            let base = FieldPath::of(&["spec", "definitions"]).index(index);
            let base = if entry.get("schema").is_some() { base } else { base.key("spec") };
            Draft { object: config.clone(), base, is_kro: entry["kind"].text() == "ResourceGraphDefinition" }
        })
    }

    pub fn spec(&self) -> &Value {
        self.object.value.at(&self.base).unwrap_or(&Value::Null)
    }

    pub fn group(&self) -> &str {
        self.spec()["schema"]["group"].as_str().unwrap_or(api::DEFAULT_GROUP)
    }

    pub fn kind(&self) -> &str {
        self.spec()["schema"]["kind"].text()
    }

    /// Names what it defines, as `Kind.group/version`.
    pub fn kind_and_version(&self) -> String {
        format!("{}.{}/{}", self.kind(), self.group(), self.spec()["schema"]["apiVersion"].text())
    }

    pub fn site(&self, keys: &[&str]) -> Site {
        Site::field(&self.object, self.base.join(&FieldPath::of(keys)))
    }
}

#[derive(Debug)]
pub struct Definition {
    pub draft: Draft,
    pub spec: api::Spec,
    /// `group/version`.
    pub api_version: String,
    pub scope: Scope,
    /// The name of the resource in the API.
    pub plural: String,
    /// The schema of a whole parent, as a CRD would hold it, and compiled.
    pub openapi: Value,
    pub schema: Arc<Schema>,
    pub engine: Engine,
    pub action_modules: action_modules::ActionModules,
    summary: std::sync::OnceLock<closure::Summary>,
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
    pub fn group(&self) -> &str {
        &self.spec.schema.group
    }

    pub fn kind(&self) -> &str {
        &self.spec.schema.kind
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
        matches!(&self.engine, Engine::Starlark(program) if program.sources().any(|source| source.text.contains(text)))
    }

    /// The module of a ported hook that says itself which other objects it wants.
    pub fn customizer(&self) -> Option<&Program> {
        match &self.engine {
            Engine::Starlark(program) if program.defines("customize") => Some(program),
            _ => None,
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.group() == GROUP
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

    /// Where the schema declares a field of the parent.
    pub fn site_of_field(&self, field: &FieldPath) -> Site {
        let base = self.draft.base.key("schema");
        let in_openapi = field.steps().iter().flat_map(|step| match step {
            Step::Key(_) => vec![Step::Key("properties".into()), step.clone()],
            Step::Index(_) => vec![Step::Key("items".into())],
        });
        let path = if self.spec.schema.spec.is_some() {
            base.join(field)
        } else {
            base.key("openAPIV3Schema").join(&in_openapi.collect())
        };
        Site::field(&self.draft.object, path)
    }

    pub fn template_path(&self, index: usize) -> FieldPath {
        self.draft.base.key("resources").index(index).key("template")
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
