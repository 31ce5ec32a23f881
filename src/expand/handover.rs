//! Passes a config from one call of the function to the next, within one kustomize build.
//!
//! Each package's Component calls the function once, and all of them must see the config that the kustomization
//! lists among its resources. So a call returns that config as local configuration. But kustomize drops local
//! configuration only at the very end, so a kustomization that has this one as a base gets the config too.
//!
//! To keep it out of there, the returned config records the objects that it was listed with. A later call uses it
//! for those objects and for no others.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::config_choice::{conflict, is_config, is_same_config};
use super::{Item, Session};
use crate::data::encoding;
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::definition::Catalog;
use crate::k8s::{Identity, Object, annotations, builtin_scope};

/// This annotation marks a config that a call has used.
const USED: &str = "krm-expand.dev/used";
/// This annotation lists the objects that the config belongs with, one on each line.
const USED_WITH: &str = "krm-expand.dev/used-with";
/// This annotation lists the kinds that the call has expanded.
const USED_FOR: &str = "krm-expand.dev/used-for";

pub fn is_used(object: &Object) -> bool {
    is_config(object) && object.annotation(USED).is_some()
}

/// Returns the used config that this call's parents were listed with, if there is one.
pub(super) fn inherited_config(
    items: &[Item],
    defined_kinds: &HashSet<String>,
    diagnostics: &mut Diagnostics,
) -> Option<Object> {
    let mut records = Record::all_in(items);
    let first_config = records.first()?.config;
    let mut inherited: Option<&Object> = None;
    let mut outsiders: Vec<&Object> = Vec::new();
    for Item { object: parent, .. } in items {
        if !defined_kinds.contains(&kind_of(parent)) {
            continue;
        }
        match (take_from(&mut records, parent), inherited) {
            (None, _) => outsiders.push(parent),
            (Some(config), None) => inherited = Some(config),
            (Some(config), Some(earlier)) if is_same_config(config, earlier) => {}
            (Some(config), Some(earlier)) => {
                diagnostics.push(conflict(earlier, config));
                return None;
            }
        }
    }

    // One kustomization does not expand the same kind twice, so such a parent is surely in another one, and gets no
    // config. Any other parent may have been added by a Component, or by a kustomization further out.
    if inherited.is_none() {
        outsiders.retain(|parent| !records.iter().any(|record| record.has_expanded_kind_of(parent)));
    }
    if let Some(parent) = outsiders.first() {
        let error =
            Diagnostic::error("joined the build after its config was used, so that config may not be meant for it");
        diagnostics.push(
            error
                .about(parent)
                .at(Site::name_of(parent))
                .also("the config", Site::field(inherited.unwrap_or(first_config), Default::default()))
                .hint("give this kustomization an ExpandConfig of its own; `spec: {values: {}}` is enough"),
        );
    }
    inherited.cloned()
}

/// Reports parents that came too late for the call that had their definition.
pub(super) fn parents_without_definition(items: &[Item], catalog: &Catalog) -> Vec<Diagnostic> {
    let mut records = Record::all_in(items);
    let mut errors = Vec::new();
    for Item { object, .. } in items {
        if records.iter().any(|record| record.has_expanded_kind_of(object))
            && catalog.get(object.api_version(), object.kind()).is_none()
            && take_from(&mut records, object).is_none()
        {
            let error = Diagnostic::error("is left unexpanded").about(object).at(Site::name_of(object));
            errors
                .push(error.hint("its definition stays in the base that lists it; list it in this kustomization too"));
        }
    }
    errors
}

/// Returns the run's config as the next call is to find it, under a name that no sibling base will have.
/// `passed` are the input objects that this call returns, and `children` those that it made.
pub fn config_for_next_call(session: &Session, config: &Object, passed: &[&Object], children: &[Identity]) -> Value {
    let mut objects = String::new();
    let mut listed_with = children.to_vec();
    if is_used(config) {
        // Objects that joined the build since the config was first used are not added to its record.
        for copy in session.objects().filter(|object| is_used(object) && is_same_config(object, config)) {
            objects += copy.annotation(USED_WITH).unwrap_or_default();
        }
    } else {
        listed_with.extend(passed.iter().map(|object| object.identity()));
    }
    // A built-in kind is never a parent.
    for identity in listed_with.iter().filter(|identity| builtin_scope(&identity.group, "").is_none()) {
        objects += &line(identity, &identity.namespace, &identity.name);
        objects.push('\n');
    }
    let mut kinds: BTreeSet<String> = config.annotation(USED_FOR).unwrap_or_default().lines().map(Into::into).collect();
    for definition in session.catalog.definitions() {
        if session.expands(definition) {
            kinds.insert(format!("{}.{}", definition.kind(), definition.group()));
        }
    }
    let mut fingerprint: String = session.objects().map(|object| object.identity().to_string()).collect();
    fingerprint += &config.value["spec"].to_string();

    let mut next = config.value.clone();
    let metadata = literal!({
        "name": format!("used-{}", &encoding::sha256(fingerprint)[..16]),
        "annotations": {
            annotations::LOCAL_CONFIG: "true",
            USED: "true",
            USED_WITH: objects,
            USED_FOR: Vec::from_iter(kinds).join("\n"),
        },
    });
    next.make_map().insert("metadata", metadata);
    next
}

/// What a used config says about itself.
struct Record<'a> {
    config: &'a Object,
    /// This counts the recorded objects that no object of this call has matched yet.
    unmatched: HashMap<&'a str, usize>,
    expanded_kinds: HashSet<&'a str>,
}

impl<'a> Record<'a> {
    fn all_in(items: &'a [Item]) -> Vec<Record<'a>> {
        items.iter().map(|item| &item.object).filter(|object| is_used(object)).map(Record::of).collect()
    }

    fn of(config: &'a Object) -> Record<'a> {
        let mut unmatched = HashMap::new();
        for line in config.annotation(USED_WITH).unwrap_or_default().lines() {
            *unmatched.entry(line).or_default() += 1;
        }
        Record { config, unmatched, expanded_kinds: config.annotation(USED_FOR).unwrap_or_default().lines().collect() }
    }

    fn has_expanded_kind_of(&self, object: &Object) -> bool {
        self.expanded_kinds.contains(kind_of(object).as_str())
    }
}

/// Returns the config that recorded `object`. Each recorded line serves once, so that a second object which once had
/// the same name is not mistaken for the first.
fn take_from<'a>(records: &mut [Record<'a>], object: &Object) -> Option<&'a Object> {
    let names = past_and_present_names(object);
    for record in records {
        for name in &names {
            if let Some(count @ 1..) = record.unmatched.get_mut(name.as_str()) {
                *count -= 1;
                return Some(record.config);
            }
        }
    }
    None
}

/// kustomize may have renamed an object between two calls. It keeps a list of the earlier names.
fn past_and_present_names(object: &Object) -> Vec<String> {
    let identity = object.identity();
    let names = object.annotation(annotations::PREVIOUS_NAMES).unwrap_or_default().split(',');
    let namespaces = object.annotation(annotations::PREVIOUS_NAMESPACES).unwrap_or_default().split(',');
    let mut lines = vec![line(&identity, &identity.namespace, &identity.name)];
    for (namespace, name) in namespaces.zip(names) {
        lines.push(line(&identity, namespace, name));
    }
    lines
}

fn line(identity: &Identity, namespace: &str, name: &str) -> String {
    let namespace = if namespace.is_empty() { "default" } else { namespace };
    format!("{}.{}/{namespace}/{name}", identity.kind, identity.group)
}

fn kind_of(object: &Object) -> String {
    format!("{}.{}", object.kind(), object.group())
}
