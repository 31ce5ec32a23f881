//! Readies the files for kustomize, which reads some YAML in another way than we do, and wants a name of its own for
//! every object.

use std::collections::HashSet;

use wasm_bindgen::prelude::wasm_bindgen;

use super::values_in_output;
use super::workspace::Workspace;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::expand::is_support;
use crate::host::render::to_stream;
use crate::k8s::{Identity, Object};
use crate::lang::manifest;

/// Returns JSON with the files that had to be `rewritten`, or else with the `obstacle` that no rewriting removes.
#[wasm_bindgen]
pub fn for_kustomize(files: &str) -> String {
    match rewrite(&Workspace::read(files)) {
        Ok(rewritten) => literal!({"rewritten": rewritten}).to_string(),
        Err(obstacle) => literal!({"obstacle": obstacle}).to_string(),
    }
}

/// Whether the files expand into the objects of an output, however those are spelt.
#[wasm_bindgen]
pub fn expands_into(files: &str, output: &str) -> bool {
    let project = Workspace::read(files).into_project();
    let rendered = project.render_text();
    rendered.is_ok_and(|checked| values_in_output(&to_stream(checked.value).concat()) == values_in_output(output))
}

fn rewrite(workspace: &Workspace) -> Result<Vec<Value>, String> {
    let mut taken = HashSet::new();
    let mut rewritten = Vec::new();
    for file in workspace.yaml_files() {
        let objects = manifest::load(file, &mut Diagnostics::default());
        let mut is_changed = false;
        let mut values = Vec::new();
        for object in &objects {
            let value = with_free_name(object, &mut taken)?;
            is_changed |=
                value != object.value || object.written.as_ref().is_some_and(|written| !written.oddities.is_empty());
            values.push(value);
        }
        if is_changed || yaml::make_portable(file.text.clone(), &values.clone().into()) != file.text {
            rewritten.push(literal!({"name": file.name, "text": yaml::to_stream(values.into_iter())}));
        }
    }
    Ok(rewritten)
}

/// A definition or a config is no part of the output, so it can take another name.
fn with_free_name(object: &Object, taken: &mut HashSet<[String; 4]>) -> Result<Value, String> {
    let mut take = |value: &Value| {
        let identity = Identity::of(value);
        !identity.name.is_empty() && taken.insert(identity.key().map(str::to_owned))
    };
    let mut value = object.value.clone();
    let stem = if object.name().is_empty() { object.kind().to_lowercase() } else { object.name().to_owned() };
    let mut number = 1;
    while !take(&value) {
        if !is_support(object) {
            return Err(format!("kustomize needs each {} to have a name of its own.", object.kind()));
        }
        number += 1;
        value.map_at(&["metadata"]).insert("name", format!("{stem}-{number}"));
    }
    Ok(value)
}
