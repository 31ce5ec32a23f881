//! Rewrites a parent to a newer version of its kind, by the definition that hands it on to that version.

use crate::api::config::Config;
use crate::data::value::{FieldPath, Step, Value, literal};
use crate::data::yaml::{self, Original};
use crate::expand::{Session, admitted, children_of};
use crate::k8s::secret::scalars;

/// Returns the new text, or `None` if the parent has the newest version. The error says why it must stay.
pub fn rewrite(session: &Session, parent: &Original) -> Result<Option<String>, &'static str> {
    // A namespace or a value that the config gives must not end up in the parent's text.
    let config = Config { default_namespace: String::new(), ..session.config.clone() };
    let Some(converted) = convert(session, &config, &parent.value) else {
        let has_other_versions = session.catalog.definitions().iter().any(|definition| {
            definition.kind() == parent.value["kind"].text()
                && definition.api_version != parent.value["apiVersion"].text()
        });
        let is_valid = admitted(session, &config, &parent.value).is_some();
        return if is_valid || !has_other_versions {
            Ok(None)
        } else {
            Err("it is valid only with its patches or variables")
        };
    };
    if convert(session, &Config { values: Value::Null, ..config.clone() }, &parent.value).as_ref() != Some(&converted) {
        return Err("its conversion depends on the config's values");
    }

    let mut new = parent.value.clone();
    new.make_map().entries_mut().retain(|(key, _)| key == "metadata" || converted.get(key).is_some());
    for (key, value) in converted.entries() {
        match key.as_str() {
            "metadata" => new.make_map().slot(key).deep_merge(value),
            _ => new.make_map().insert(key, value.clone()),
        }
    }
    let whole = admitted(session, &config, &new);
    remove_defaults(&mut new, &FieldPath::of(&["spec"]), parent, &|shorter| {
        admitted(session, &config, shorter) == whole
    });
    Ok(Some(write(&new, parent)))
}

/// Follows the definitions for as long as each gives nothing but the same parent at another version.
fn convert(session: &Session, config: &Config, written: &Value) -> Option<Value> {
    let mut converted = None;
    for _ in 0..config.limits.depth {
        let current = converted.as_ref().unwrap_or(written);
        let children = admitted(session, config, current).and_then(|admitted| children_of(session, config, &admitted));
        match children.as_deref() {
            Some([next]) if is_other_version(next, current) => converted = Some(next.clone()),
            _ => break,
        }
    }
    converted
}

fn is_other_version(next: &Value, current: &Value) -> bool {
    let [first, second] = [next, current].map(crate::k8s::Identity::of);
    let is_same_place = first.namespace.is_empty() || first.namespace == second.namespace;
    next["apiVersion"] != current["apiVersion"]
        && (first.group, first.kind, first.name) == (second.group, second.kind, second.name)
        && is_same_place
}

/// Removes each field inside `path` that makes no difference, unless the parent's author has written it.
fn remove_defaults(new: &mut Value, path: &FieldPath, old: &Original, is_same: &dyn Fn(&Value) -> bool) {
    let value = new.at(path).cloned().unwrap_or_default();
    for index in 0..value.items().len() {
        remove_defaults(new, &path.index(index), old, is_same);
    }
    for (key, _) in value.entries() {
        let field = path.key(key);
        remove_defaults(new, &field, old, is_same);
        let mut shorter = new.clone();
        let removed = shorter.at_mut(path).and_then(|map| map.make_map().remove(key)).unwrap_or_default();
        let is_written = scalars(&removed, field).iter().any(|(field, _)| source_of(field, new, &old.value).is_some());
        if !is_written && is_same(&shorter) {
            *new = shorter;
        }
    }
}

/// Returns the field of the old parent that a field of the new one has its value from: the same one, or else one that is gone.
fn source_of(field: &FieldPath, new: &Value, old: &Value) -> Option<FieldPath> {
    let value = new.at(field)?;
    if old.at(field) == Some(value) {
        return Some(field.clone());
    }
    let mut candidates = Vec::new();
    let mut pending = vec![FieldPath::of(&["spec"])];
    while let Some(path) = pending.pop() {
        let Some(written) = old.at(&path).filter(|written| new.at(&path) != Some(written)) else { continue };
        pending.extend(written.entries().iter().rev().map(|(key, _)| path.key(key)));
        pending.extend((0..written.items().len()).rev().map(|index| path.index(index)));
        candidates.extend((written == value).then_some(path));
    }
    let has_its_key = |path: &&FieldPath| path.steps().last() == field.steps().last();
    candidates.iter().find(has_its_key).or(candidates.first()).cloned()
}

fn write(new: &Value, old: &Original) -> String {
    let text = entries(&FieldPath::root(), new, old);
    // A comment whose value has changed stays at its field, or goes to the one that is made of its value.
    let mut loose = old.comments.clone();
    loose.retain(|comment| !text.contains(&comment.text));
    for comment in loose.iter_mut().filter(|comment| new.at(&comment.field).is_none()) {
        let old_text = old.value.at(&comment.field).map(|value| value.to_string().replace('"', "")).unwrap_or_default();
        let mut made =
            scalars(new, FieldPath::root()).into_iter().filter(|(it, _)| source_of(it, new, &old.value).is_none());
        if let Some((field, _)) = made.find(|(_, value)| value.to_string().contains(&old_text)) {
            comment.field = field;
        }
        comment.is_trailing &= new.at(&comment.field).is_some();
    }
    let commented = yaml::with_comments(&text, &loose);
    if yaml::read_value(&commented).is_ok_and(|read| read == *new) {
        return commented;
    }
    yaml::with_comments(&yaml::to_string(new), &old.comments)
}

/// Writes the entries of a map, in the order that their sources had.
fn entries(path: &FieldPath, new: &Value, old: &Original) -> String {
    let old_keys = old.value.at(path).map_or(&[][..], Value::entries);
    let mut texts = Vec::new();
    for (key, value) in new.at(path).map_or(&[][..], Value::entries) {
        let field = path.key(key);
        let source = source_of(&field, new, &old.value);
        let inner_source =
            scalars(value, field.clone()).iter().find_map(|(inner, _)| source_of(inner, new, &old.value));
        let first_step = source
            .as_ref()
            .or(inner_source.as_ref())
            .unwrap_or(&field)
            .below(path)
            .and_then(|rest| rest.steps().first().cloned());
        let position = old_keys.iter().position(|(key, _)| first_step == Some(Step::Key(key.clone())));
        let text = match source {
            Some(source) => old.entry(key, &source),
            None if value.entries().is_empty() => yaml::to_string(&literal!({key.as_str(): value})),
            None => format!(
                "{}:\n{}",
                yaml::to_string(&key.as_str().into()).trim_end(),
                yaml::indented(&entries(&field, new, old))
            ),
        };
        texts.push((position.unwrap_or(usize::MAX), text));
    }
    texts.sort_by_key(|(position, _)| *position);
    texts.into_iter().map(|(_, text)| text).collect()
}
