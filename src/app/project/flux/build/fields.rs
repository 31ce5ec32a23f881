//! The fields of a kustomization file.

use super::Effect;
use crate::data::value::{FieldPath, Map, Value};
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Site, did_you_mean};
use crate::k8s::Object;

use crate::app::project::flux::repository::File;

/// Each field that kustomize knows, with the most that it can do.
const FIELDS: [(&str, Effect); 33] = [
    ("apiVersion", Effect::Gathers),
    ("kind", Effect::Gathers),
    ("metadata", Effect::Gathers),
    ("resources", Effect::Gathers),
    ("bases", Effect::Gathers),
    ("components", Effect::Gathers),
    ("sortOptions", Effect::Gathers),
    ("namespace", Effect::ChangesSelected),
    ("images", Effect::ChangesSelected),
    ("imageTags", Effect::ChangesSelected),
    ("replicas", Effect::ChangesSelected),
    ("patches", Effect::ChangesSelected),
    ("patchesStrategicMerge", Effect::ChangesSelected),
    ("patchesJson6902", Effect::ChangesSelected),
    ("replacements", Effect::ChangesSelected),
    ("configMapGenerator", Effect::ChangesSelected),
    ("secretGenerator", Effect::ChangesSelected),
    ("generatorOptions", Effect::ChangesSelected),
    ("buildMetadata", Effect::ChangesSelected),
    ("namePrefix", Effect::ChangesAnything),
    ("nameSuffix", Effect::ChangesAnything),
    ("commonLabels", Effect::ChangesAnything),
    ("labels", Effect::ChangesAnything),
    ("commonAnnotations", Effect::ChangesAnything),
    ("vars", Effect::ChangesAnything),
    ("crds", Effect::ChangesAnything),
    ("openapi", Effect::ChangesAnything),
    ("configurations", Effect::ChangesAnything),
    ("generators", Effect::ChangesAnything),
    ("transformers", Effect::ChangesAnything),
    ("validators", Effect::ChangesAnything),
    ("helmCharts", Effect::ChangesAnything),
    ("helmGlobals", Effect::ChangesAnything),
];

const LISTS: [&str; 15] = [
    "resources",
    "bases",
    "components",
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replacements",
    "configMapGenerator",
    "secretGenerator",
    "crds",
    "configurations",
    "generators",
    "transformers",
    "validators",
    "images",
];

/// Reads a kustomization file. Its known fields get their usual spelling, since kustomize ignores case. The others
/// are left out, and returned as errors.
pub fn read(file: &File) -> Result<(Object, Vec<Diagnostic>), Diagnostic> {
    let source = file.text()?;
    let documents = yaml::read(&source.text).map_err(|error| Diagnostic::syntax(&source, error))?;
    let Some(document) = documents.into_iter().next() else { return Ok((Object::made(Value::Null), Vec::new())) };
    let mut object = Object::read(document.root, &source, false);
    if object.value.as_map().is_none() {
        let message = format!("a kustomization must be a map, but this is {}", object.value.type_name());
        return Err(Diagnostic::error(message).at(Site::field(&object, FieldPath::root())));
    }

    let mut known = Map::new();
    let mut unknown = Vec::new();
    for (key, value) in object.value.entries() {
        let site = || Site::Field { object: object.clone(), field: FieldPath::of(&[key]), in_key: true };
        match FIELDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            Some(_) if value.is_null() => {}
            Some((name, _)) if LISTS.contains(name) && !matches!(value, Value::List(_)) => {
                let message = format!("`{key}` must be a list, but is {}", value.type_name());
                return Err(Diagnostic::error(message).at(site()));
            }
            Some((name, _)) => known.insert(name, value.clone()),
            None => {
                let error = Diagnostic::error(format!("a kustomization has no field `{key}`")).at(site());
                unknown.push(error.maybe_hint(did_you_mean(key, FIELDS.iter().map(|(name, _)| *name))));
            }
        }
    }
    object.value = known.into();
    Ok((object, unknown))
}

pub fn effect_of(kustomization: &Value) -> Effect {
    let mut most = Effect::Gathers;
    for (name, effect) in FIELDS {
        if kustomization.get(name).is_some_and(|value| !matches!(value, Value::List(items) if items.is_empty())) {
            most = most.max(effect);
        }
    }
    most
}
