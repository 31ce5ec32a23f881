//! The modules of Actions. Expansion reads no file, so they are found when definitions are compiled.

use std::collections::BTreeMap;

use super::Engine;
use crate::api::action;
use crate::api::config::Limits;
use crate::api::declared::Declared;
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::starlark::{Modules, Program, gather, gather_file};
use crate::k8s::{Object, annotations};

pub type ActionModules = BTreeMap<String, Program>;

/// The module of an Action that stands by itself.
pub fn compile_own(action: &Object, modules: &Modules<'_>, limits: &Limits) -> Result<Program, Diagnostic> {
    let units = gather(action, &FieldPath::of(&["spec", "starlark"]), modules)?;
    Program::compile(units, &action.identity(), limits).map_err(|error| error.about(action))
}

/// Equal for Actions that sit in one file and name one module.
pub fn key_of(action: &Object) -> String {
    format!("{:?} {:?} {}", action.file(), action.annotation(annotations::PATH), action.value["spec"]["starlark"])
}

/// The modules that a definition's Actions name, by that name.
pub fn compile_named(
    definition: &Declared,
    engine: &Engine,
    modules: &Modules<'_>,
    limits: &Limits,
    diagnostics: &mut Diagnostics,
) -> ActionModules {
    let (owner, mut found) = (&definition.draft.object, ActionModules::new());
    let in_templates = definition.draft.spec()["resources"].items().iter().map(|resource| &resource["template"]);
    let mut names: Vec<&str> = in_templates
        .filter(|template| template["kind"].text() == action::KIND)
        .filter_map(|template| template["spec"]["starlark"]["file"].as_str().filter(|name| !name.contains("${")))
        .collect();
    // Text that only looks like a module's name is no mistake.
    let mut certain = names.clone();
    if let Engine::Starlark(program) = engine
        && program.mentions(action::KIND)
    {
        let lines = program.sources().flat_map(|source| source.text.lines());
        let lines = lines.filter(|line| !line.starts_with("load(") && !line.trim_start().starts_with('#'));
        for line in lines {
            let words = line.split(['"', '\'']).filter(|word| is_module_name(word));
            certain.extend(words.clone().filter(|_| line.contains("file")));
            names.extend(words);
        }
    }
    for name in names {
        let compiled =
            gather_file(owner, name, modules).and_then(|units| Program::compile(units, &owner.identity(), limits));
        match compiled {
            Ok(program) => _ = found.insert(name.to_owned(), program),
            Err(_) if !certain.contains(&name) => {}
            Err(error) if error.site.is_none() => diagnostics.push(error.about(owner).at(definition.draft.site(&[]))),
            Err(error) => diagnostics.push(error.about(owner)),
        }
    }
    found
}

fn is_module_name(word: &str) -> bool {
    word.strip_suffix(".star").is_some_and(|stem| !stem.is_empty() && !stem.contains([' ', '%', '{']))
}
