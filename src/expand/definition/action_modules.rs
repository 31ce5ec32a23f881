//! The modules of Actions. Expansion reads no file, so they are found when definitions are compiled.

use std::collections::BTreeMap;

use super::Engine;
use crate::api::action;
use crate::api::config::Limits;
use crate::api::declared::Declared;
use crate::data::value::{FieldPath, Value};
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::starlark::{Modules, Program, gather, gather_file};
use crate::k8s::{Object, annotations};

pub type ActionModules = BTreeMap<String, Program>;

/// Compiles the module of an Action that stands by itself.
pub fn compile_own(action: &Object, modules: &Modules<'_>, limits: &Limits) -> Result<Program, Diagnostic> {
    let units = gather(action, &FieldPath::of(&["spec", "starlark"]), modules)?;
    Program::compile(units, &action.identity(), limits).map_err(|error| error.about(action))
}

/// Returns a key that is equal for Actions that sit in one file and name one module.
pub fn key_of(action: &Object) -> String {
    format!("{:?} {:?} {}", action.file(), action.annotation(annotations::PATH), action.value["spec"]["starlark"])
}

/// Compiles the modules that a definition's Actions may name, and returns them by that name.
pub fn compile_named(
    definition: &Declared,
    engine: &Engine,
    modules: &Modules<'_>,
    limits: &Limits,
    diagnostics: &mut Diagnostics,
) -> ActionModules {
    let candidates = match engine {
        Engine::Starlark(program) => named_in_starlark(definition, program),
        Engine::Templates(_) | Engine::Action | Engine::Broken => named_in_templates(definition),
    };
    let owner = &definition.draft.object;
    let mut found = ActionModules::new();
    for Candidate { name, is_certain } in candidates {
        let compiled =
            gather_file(owner, &name, modules).and_then(|units| Program::compile(units, &owner.identity(), limits));
        match compiled {
            Ok(program) => _ = found.insert(name, program),
            // If an Action names this module after all, its expansion fails for lack of the module.
            Err(_) if !is_certain => {}
            Err(error) if error.site.is_none() => diagnostics.push(error.about(owner).at(definition.draft.site(&[]))),
            Err(error) => diagnostics.push(error.about(owner)),
        }
    }
    found
}

/// A string in a definition that looks like the name of a module.
struct Candidate {
    name: String,
    /// Whether the string stands where an Action names its module, so that a missing module is a mistake.
    is_certain: bool,
}

fn named_in_templates(definition: &Declared) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for resource in definition.draft.spec()["resources"].items() {
        let template = &resource["template"];
        if template["kind"].text() == action::KIND
            && let Some(name) = template["spec"]["starlark"]["file"].as_str()
            && !name.contains("${")
        {
            candidates.push(Candidate { name: name.to_owned(), is_certain: true });
        }
    }
    candidates
}

fn named_in_starlark(definition: &Declared, program: &Program) -> Vec<Candidate> {
    let syntax = program.syntax();
    let names_the_kind = syntax.strings().any(|text| text == action::KIND)
        || definition.spec.child_kinds.iter().any(|listed| listed.kind == action::KIND);
    let mut candidates = Vec::new();
    if !names_the_kind && !syntax.decodes_text() {
        return candidates;
    }
    for text in syntax.strings() {
        if is_module_name(text) {
            candidates.push(Candidate {
                name: text.to_owned(),
                is_certain: names_the_kind && syntax.writes_entry("file", text),
            });
        } else if syntax.decodes_text() {
            if let Ok(document) = yaml::read_value(text) {
                add_named_in(&document, &mut candidates);
            }
            // A piece of a document cannot be parsed, but may have a module's name in quotes.
            for name in text.split(['"', '\'']).filter(|quoted| is_module_name(quoted)) {
                candidates.push(Candidate { name: name.to_owned(), is_certain: false });
            }
        }
    }
    candidates
}

fn add_named_in(value: &Value, candidates: &mut Vec<Candidate>) {
    if is_module_name(value["file"].text()) {
        candidates.push(Candidate { name: value["file"].text().to_owned(), is_certain: false });
    }
    for inner in value.items().iter().chain(value.entries().iter().map(|(_, inner)| inner)) {
        add_named_in(inner, candidates);
    }
}

fn is_module_name(text: &str) -> bool {
    text.strip_suffix(".star").is_some_and(|stem| !stem.is_empty() && !stem.contains([' ', '%', '{']))
}
