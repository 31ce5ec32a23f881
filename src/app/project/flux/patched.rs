//! An object after the patches, replacements and namespace of its build, and which patch set each field.
//!
//! What kustomize gives to all objects alike is left for it to put on the children. A patch may still select by such a
//! label or prefix. So kustomize builds the object with and without the patches, and only the difference counts.

use std::collections::BTreeMap;

use super::probe::Probe;
use super::reduced_build::Member;
use crate::app::project::kustomization::{Plan, Route, step_that_sets};
use crate::data::value::{FieldPath, Map, Value};
use crate::diagnostic::{Diagnostic, Site};
use crate::k8s::annotations::{self, LOCAL_CONFIG};
use crate::k8s::{Object, PatchedField, is_local_config};

/// Whether a route may do more to an object than the reader can tell, apart from what all objects get alike.
pub fn needs_kustomize(route: &Route) -> bool {
    !route.edited_by.is_empty() || route.has_namespace_plugin || route.has_own_field_specs
}

/// Returns the resources at `positions` after their patches. One that a patch deletes is left out. Those for which
/// `is_kept` holds will stay in their files as local configuration, so they are built as that.
pub fn ask(
    probe: &Probe<'_>,
    positions: &[usize],
    is_kept: &dyn Fn(usize) -> bool,
) -> Result<BTreeMap<usize, Object>, Diagnostic> {
    let build = probe.build;
    let members: Vec<Member> = positions.iter().copied().map(Member::resource).collect();
    let as_given = |member: Member| {
        let mut value = build.object(member.position).value.clone();
        if is_kept(member.position) {
            value.map_at(&["metadata", "annotations"]).insert(LOCAL_CONFIG, "true");
        }
        Object::made(value)
    };
    // Such a field may hold the name of any other object.
    let needs_all = positions.iter().any(|position| build.routes[*position].has_own_field_specs);
    let answers = probe.ask(&members, &as_given, needs_all, false)?;
    let decorated: Vec<Member> = members.into_iter().filter(|member| probe.route(*member).is_decorated).collect();
    let baselines: BTreeMap<Option<Member>, Value> = probe.only_decorated(&decorated)?.into_iter().collect();

    let mut patched = BTreeMap::new();
    for (member, mut value) in answers {
        let Some(Member { position, .. }) = member else {
            let stray = Object::made(value);
            if probe.context.is_build_time_parent(&stray) {
                let message = format!("{} comes from no file, so it cannot give way to its children", stray.identity());
                let hint = "write it in a file of this repository, and patch its fields rather than replace it whole";
                return Err(build.kustomization.error("path", message).hint(hint));
            }
            continue;
        };
        let (written, route) = (build.object(position), &build.routes[position]);
        if is_kept(position) && !is_local_config(&value) {
            let error =
                Diagnostic::error("must stay in its file as local configuration, but a patch removes that mark");
            let hint = "let the patch add one annotation, rather than replace them all";
            return Err(error.about(written).at(Site::name_of(written)).hint(hint));
        }
        if is_kept(position) && !written.is_local_config() {
            annotations::remove(&mut value, |key| key == LOCAL_CONFIG);
        }
        let baseline = baselines.get(&member).unwrap_or(&written.value);
        let mut restored = without_decoration(Some(&written.value), Some(baseline), Some(&value)).unwrap_or_default();
        let metadata = restored.map_at(&["metadata"]);
        metadata.insert("name", without_affixes(value["metadata"]["name"].text(), written.name(), route));
        match value["metadata"].get("namespace") {
            Some(namespace) => metadata.insert("namespace", namespace.clone()),
            None => _ = metadata.remove("namespace"),
        }
        let fields = blame(&build.plan, route, &written.value, &restored);
        patched.insert(position, written.patched(restored, fields));
    }
    Ok(patched)
}

/// Returns `patched`, but with the written value wherever the patches have made no difference to `baseline`.
fn without_decoration(written: Option<&Value>, baseline: Option<&Value>, patched: Option<&Value>) -> Option<Value> {
    if baseline == patched {
        return written.cloned();
    }
    let (written, baseline) = (written.unwrap_or(&Value::Null), baseline.unwrap_or(&Value::Null));
    match patched? {
        Value::Map(map) => {
            let mut restored = Map::new();
            for (key, _) in
                written.entries().iter().chain(map.entries().iter().filter(|(key, _)| written.get(key).is_none()))
            {
                if let Some(value) = without_decoration(written.get(key), baseline.get(key), map.get(key)) {
                    restored.insert(key, value);
                }
            }
            Some(restored.into())
        }
        Value::List(items) => {
            let restore = |(index, item): (usize, &Value)| {
                let index = baseline.items().iter().position(|other| other == item).unwrap_or(index);
                without_decoration(written.items().get(index), baseline.items().get(index), Some(item))
            };
            items.iter().enumerate().map(restore).collect::<Option<Value>>().or_else(|| patched.cloned())
        }
        scalar => Some(scalar.clone()),
    }
}

fn without_affixes<'n>(mut name: &'n str, written: &'n str, route: &Route) -> &'n str {
    for (prefix, suffix) in route.affixes.iter().rev() {
        let inner = name.strip_prefix(prefix.as_str()).and_then(|rest| rest.strip_suffix(suffix.as_str()));
        if name != written {
            name = inner.unwrap_or(name);
        }
    }
    name
}

/// Finds the patch that has set each field that differs. That serves messages only.
fn blame(plan: &Plan, route: &Route, written: &Value, patched: &Value) -> Vec<PatchedField> {
    let mut changed = Vec::new();
    differences(Some(written), Some(patched), &FieldPath::root(), &mut changed);
    let mut fields = Vec::new();
    for field in changed {
        let steps = route.edited_by.iter().map(|number| &plan.steps[*number]);
        match step_that_sets(steps, patched, &field) {
            Some(Site::Field { object, field: in_patch, .. } | Site::Embedded { object, field: in_patch, .. }) => {
                fields.push(PatchedField { field, patch: object, in_patch });
            }
            Some(Site::Text { .. }) | None => {}
        }
    }
    fields
}

/// Adds the fields at which two values differ, each before any field that holds it.
fn differences(old: Option<&Value>, new: Option<&Value>, field: &FieldPath, found: &mut Vec<FieldPath>) {
    if old == new {
        return;
    }
    let (old_value, new_value) = (old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null));
    for (key, value) in new_value.entries() {
        differences(old_value.get(key), Some(value), &field.key(key), found);
    }
    if old_value.as_map().is_some() && new_value.as_map().is_some() {
        let removed = old_value.entries().iter().filter(|(key, _)| new_value.get(key).is_none());
        return found.extend(removed.map(|(key, _)| field.key(key)));
    }
    for (index, item) in new_value.items().iter().enumerate() {
        differences(old_value.items().get(index), Some(item), &field.index(index), found);
    }
    if old_value.items().len() != new_value.items().len() || new_value.items().is_empty() {
        found.push(field.clone());
    }
}
