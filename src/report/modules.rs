//! The ConfigMap in which Starlark modules travel to a place that has no files, such as a container.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::data::value::{Map, Value, literal};
use crate::expand::definition::Definition;
use crate::k8s::annotations;

/// A ConfigMap with the modules of `definitions`, if they have any.
pub fn modules(package: &str, definitions: &[&Definition]) -> Result<Option<Value>> {
    let (mut data, mut kinds) = (BTreeMap::<&str, &str>::new(), Vec::new());
    for definition in definitions.iter().filter(|definition| definition.programs().next().is_some()) {
        kinds.push(format!("{}.{}", definition.kind(), definition.group()));
        for (key, text) in definition.programs().flat_map(|program| program.shared_modules()) {
            if data.insert(key, text).is_some_and(|other| other != text) {
                bail!("two different modules are called `{key}`; a ConfigMap has no folders, so rename one");
            }
        }
    }
    let metadata = literal!({"name": format!("{package}-modules"), "annotations": {annotations::LOCAL_CONFIG: "true"}});
    let mut config_map = literal!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    config_map.map_at(&["metadata", "labels"]).insert(annotations::MODULES_LABEL, "true");
    config_map.map_at(&["metadata", "annotations"]).insert(annotations::MODULES_FOR, kinds.join(" "));
    config_map
        .make_map()
        .insert("data", Map::from_unique(data.iter().map(|(key, text)| ((*key).into(), (*text).into())).collect()));
    Ok((!data.is_empty()).then_some(config_map))
}
