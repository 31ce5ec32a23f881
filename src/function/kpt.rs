//! kpt writes the output over the package, so children are files, and input to the next render.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Call, emit_items};
use crate::config::Unknowns;
use crate::definition::api::Mode;
use crate::definition::{Draft, is_definition};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{CHILDREN_SUFFIX as SUFFIX, Fate, Role, file_for_children, is_support, replace_earlier_children};
use crate::object::annotations::{INDEX, KPT_SELECTED, PACKAGE_PATH, PARENT, PATH};
use crate::object::{GROUP, Object};
use crate::value::Value;

/// A subpackage that runs the function has done so already, with its own definitions and values.
pub fn foreign_objects(objects: &[Object]) -> Vec<bool> {
    let kptfiles: Vec<(&str, &Object)> = objects
        .iter()
        .filter(|object| object.is("kpt.dev", "Kptfile"))
        .filter_map(|file| Some((file.annotation(PACKAGE_PATH)?, file)))
        .collect();
    let root = kptfiles.iter().map(|(package, _)| *package).min_by_key(|package| package.len());
    let own_pipeline =
        kptfiles.iter().filter(|(package, kptfile)| Some(*package) != root && runs_us(package, kptfile, objects));
    let packages: Vec<&str> = own_pipeline.map(|(package, _)| *package).collect();
    let is_foreign = |object: &Object| {
        object
            .annotation(PACKAGE_PATH)
            .is_some_and(|own| packages.iter().any(|package| Path::new(own).starts_with(package)))
    };
    objects.iter().map(is_foreign).collect()
}

fn runs_us(package: &str, kptfile: &Object, objects: &[Object]) -> bool {
    kptfile.value["pipeline"]["mutators"].items().iter().any(|step| {
        let config = step["configPath"].text().trim_start_matches("./");
        let is_config = |object: &&Object| {
            object.annotation(PACKAGE_PATH) == Some(package) && object.annotation(PATH) == Some(config)
        };
        ["image", "exec"].iter().any(|key| step[*key].text().contains("krm-expand"))
            || objects.iter().filter(is_config).any(is_support)
    })
}

/// The objects that may supply definitions and config. A foreign definition serves only a kind
/// that has no other, so that two subpackages may hold different versions of one.
pub fn visible_objects<'a>(objects: &'a [Object], foreign: &[bool]) -> Vec<&'a Object> {
    let kind = |object: &Object| {
        ["group", "apiVersion", "kind"].map(|key| Draft::of(object).spec()["schema"][key].text().to_owned())
    };
    let flagged = || objects.iter().zip(foreign.iter().copied());
    let mut defined: HashSet<_> = flagged()
        .filter(|(object, foreign)| !foreign && is_definition(object))
        .map(|(object, _)| kind(object))
        .collect();
    let mut is_visible =
        |object: &Object| if is_definition(object) { defined.insert(kind(object)) } else { object.group() != GROUP };
    flagged().filter(|(object, foreign)| !foreign || is_visible(object)).map(|(object, _)| object).collect()
}

/// A child whose parent is gone is pruned only from a file of ours, and only if nothing is hidden.
pub fn replace_children(objects: &[Object], foreign: &[bool], roles: &mut [Role<'_>], diagnostics: &mut Diagnostics) {
    let has_selectors = objects.iter().any(|object| object.annotation(KPT_SELECTED).is_some());
    diagnostics.extend(has_selectors.then(|| selector_risk(objects, roles)));
    replace_earlier_children(objects, roles, !has_selectors);
    roles.iter_mut().zip(foreign).filter(|(_, foreign)| **foreign).for_each(|(role, _)| *role = Role::Other);
}

/// Parents that would be left with no children, while the run succeeds.
pub fn stranded_parents<T>(call: &Call, fates: &[Fate<T>]) -> Vec<Diagnostic> {
    let pruned = call.objects.iter().zip(fates).filter(|(_, fate)| matches!(fate, Fate::Removed));
    let pruned: HashSet<_> = pruned
        .filter_map(|(child, _)| {
            Some((child.annotation(PACKAGE_PATH), child.annotation(PATH)?, child.annotation(PARENT)?))
        })
        .collect();
    let present: HashSet<_> = call.objects.iter().map(|object| object.identity().as_parent()).collect();
    let orphaned: HashSet<_> = pruned
        .iter()
        .filter(|(.., parent)| !present.contains(*parent))
        .filter_map(|(package, file, parent)| Some((*package, *file, parent.split_once('/')?.1)))
        .collect();
    let mut errors = Vec::new();
    for (index, object) in call.objects.iter().enumerate().filter(|(index, _)| matches!(fates[*index], Fate::Untouched))
    {
        let is_built = call
            .build
            .catalog
            .get(object.api_version(), object.kind())
            .is_some_and(|definition| definition.spec.mode == Mode::Build);
        let (message, hint) = match (call.foreign[index], object.is_local_config()) {
            (true, false) if is_built && call.build.config.unknowns == Unknowns::Fail => (
                "was not expanded by its subpackage's own pipeline",
                "give the subpackage the definition, or remove the function from its Kptfile",
            ),
            (false, true)
                if orphaned.contains(&(object.annotation(PACKAGE_PATH), &file_for_children(object), object.name())) =>
            {
                (
                    "has no definition, and the children of a parent with its name would be pruned",
                    "mend its kind and apiVersion, or delete the children yourself",
                )
            }
            _ => continue,
        };
        errors.push(Diagnostic::error(message).about(object).at(Site::name_of(object)).hint(hint));
    }
    errors
}

/// An error if a parent was rendered before and none of its children is in sight: they would double.
fn selector_risk(objects: &[Object], roles: &[Role<'_>]) -> Diagnostic {
    let seen: HashSet<&str> = objects.iter().filter_map(|object| object.annotation(PARENT)).collect();
    let mut parents =
        objects.iter().zip(roles).filter(|(_, role)| matches!(role, Role::Parent(_))).map(|(object, _)| object);
    let risk = Diagnostic::error("selectors can hide earlier children, which then can be neither replaced nor pruned");
    let risk = risk.hint("remove `selectors` and `exclude` from this step of the Kptfile");
    match parents.find(|parent| parent.is_local_config() && !seen.contains(parent.identity().as_parent().as_str())) {
        Some(parent) => risk.about(parent),
        None => risk.into_warning(),
    }
}

/// Gives each child a file, and a place in it that no other object has.
pub fn place_children(objects: &[Object], fates: Vec<Fate<impl Iterator<Item = Value>>>) -> Vec<Fate<String>> {
    let mut next_index: HashMap<(Option<&str>, String), usize> = HashMap::new();
    for (object, _) in objects.iter().zip(&fates).filter(|(_, fate)| !matches!(fate, Fate::Removed)) {
        if let Some(path) = object.annotation(PATH).filter(|path| path.ends_with(SUFFIX)) {
            let next = next_index.entry((object.annotation(PACKAGE_PATH), path.to_owned())).or_default();
            *next = object
                .annotation(INDEX)
                .and_then(|index| index.parse().ok())
                .map_or(*next, |index: usize| (*next).max(index + 1));
        }
    }
    let placed = objects.iter().zip(fates).map(|(parent, fate)| {
        fate.map(|children| {
            let (package, path) = (parent.annotation(PACKAGE_PATH), file_for_children(parent));
            let next = next_index.entry((package, path.clone())).or_default();
            emit_items(children.map(|mut child| {
                put_namespace_last(&mut child);
                let notes = child.map_at(&["metadata", "annotations"]);
                notes.insert(PATH, path.as_str());
                notes.insert(INDEX, next.to_string());
                package.into_iter().for_each(|package| notes.insert(PACKAGE_PATH, package));
                *next += 1;
                child
            }))
        })
    });
    placed.collect()
}

/// A later function that sets a namespace appends it. On the next render the child inherits it from
/// its parent instead, and the file must not change.
fn put_namespace_last(child: &mut Value) {
    let metadata = child.map_at(&["metadata"]);
    metadata.remove("namespace").into_iter().for_each(|namespace| metadata.insert("namespace", namespace));
}
