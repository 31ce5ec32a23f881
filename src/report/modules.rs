//! The ConfigMap in which Starlark modules travel to a place that has no files, such as a container.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::data::value::{Value, literal};
use crate::expand::definition::Definition;
use crate::k8s::annotations;

/// Returns a ConfigMap with the Starlark modules of `definitions`, or `None` if they have none.
pub fn modules(package: &str, definitions: &[&Definition]) -> Result<Option<Value>> {
    let mut modules: BTreeMap<&str, &str> = BTreeMap::new();
    let mut starlark_kinds = Vec::new();
    for definition in definitions {
        if definition.programs().next().is_none() {
            continue;
        }
        starlark_kinds.push(format!("{}.{}", definition.kind(), definition.group()));
        for (name, text) in definition.programs().flat_map(|program| program.shared_modules()) {
            let earlier_text = modules.insert(name, text);
            if earlier_text.is_some_and(|earlier_text| earlier_text != text) {
                bail!("two different modules are called `{name}`; a ConfigMap has no folders, so rename one");
            }
        }
    }
    if modules.is_empty() {
        return Ok(None);
    }
    Ok(Some(literal!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": format!("{package}-modules"),
            "annotations": {annotations::LOCAL_CONFIG: "true", annotations::MODULES_FOR: starlark_kinds.join(" ")},
            "labels": {annotations::MODULES_LABEL: "true"},
        },
        "data": modules,
    })))
}
