//! Pairs the objects that play the same part in different instances.

use std::collections::HashSet;

use super::{Instance, commonest, identity_of, merged_order};
use crate::data::pattern::Pattern;
use crate::data::value::{FieldPath, Str, Value};
use crate::expand::is_support;
use crate::k8s::{Object, Scope, annotations, builtin_scope, names, secret, sops};

#[derive(Clone)]
pub struct Slot {
    pub api_version: String,
    pub kind: String,
    /// What tells it from other slots of its kind, such as `-cache` in `shop-cache`.
    pub suffix: String,
    /// For each instance, the position of its object.
    pub members: Vec<Option<usize>>,
}

/// Returns why an object must stay as it is, whatever the other instances hold.
pub fn why_unfit(object: &Object) -> Option<&'static str> {
    let is_encrypted = |(_, scalar): &(FieldPath, &Value)| sops::holds_ciphertext(scalar.text());
    let steers_host =
        |(key, _): &(Str, Value)| annotations::belongs_to_host(key) || key.starts_with("kustomize.config.k8s.io/");
    if secret::scalars(&object.value, FieldPath::root()).iter().any(is_encrypted) {
        Some("it is encrypted with SOPS")
    } else if secret::is_secret(&object.value) && !secret::own_data_fields(&object.value).is_empty() {
        Some("its data is secret")
    } else if is_support(object) || object.value["metadata"]["annotations"].entries().iter().any(steers_host) {
        Some("it is configuration for a tool")
    } else if object.name().is_empty() {
        Some("it has no name")
    } else if object.written.as_ref().is_some_and(|written| !written.oddities.is_empty()) {
        Some("tools read it in different ways, as they do an unquoted `yes` or date")
    } else {
        None
    }
}

/// Returns the word that most of an instance's objects are named after.
pub fn name_of(instance: &Instance) -> String {
    let of_objects: Vec<String> = instance.objects.iter().map(|object| identity_of(object).name.to_string()).collect();
    let in_path = instance.title.rsplit('/').map(|part| part.split('.').next().unwrap_or(part).to_lowercase());
    let mut candidates: Vec<String> = of_objects.iter().cloned().chain(in_path).collect();
    candidates.retain(|candidate| names::is_dns_subdomain(candidate));
    let score = |candidate: &&String| {
        let holds_it = |name: &&String| Pattern::of(name, &[Some(candidate.to_string())]).variables().count() > 0;
        of_objects.iter().filter(holds_it).count()
    };
    candidates.iter().rev().max_by_key(score).cloned().unwrap_or_else(|| "imported".to_owned())
}

/// A child that has no namespace gets its parent's. So a parent has one only if each of its children has.
pub fn namespace_of(instances: &[Instance], slots: &[Slot], number: usize) -> Option<String> {
    let objects = slots.iter().filter_map(|slot| Some(identity_of(&instances[number].objects[slot.members[number]?])));
    let namespaced = objects.filter(|it| builtin_scope(&it.group, &it.kind) != Some(Scope::Cluster));
    let namespaces: Vec<String> = namespaced.map(|identity| identity.namespace.to_string()).collect();
    let (namespace, _) = commonest(namespaces.iter().cloned())?;
    (names::is_dns_label(&namespace) && !namespaces.contains(&String::new())).then_some(namespace)
}

/// An object's type, and its name without the instance's.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Role {
    api_version: String,
    kind: String,
    name: Pattern,
}

/// Returns the slots that at least two instances and a fifth of them fill, in the order of the manifests.
pub fn pair(instances: &[Instance], names: &[String]) -> Vec<Slot> {
    let mut roles: Vec<Vec<Role>> = Vec::new();
    for (instance, name) in instances.iter().zip(names) {
        let role_of = |value: &Value| Role {
            api_version: value["apiVersion"].text().to_owned(),
            kind: value["kind"].text().to_owned(),
            name: Pattern::of(value["metadata"]["name"].text(), &[Some(name.clone())]),
        };
        roles.push(instance.objects.iter().map(|object| role_of(&object.value)).collect());
    }

    // An object whose name is like no other takes the commonest role of its kind that its instance has not filled.
    for number in 0..roles.len() {
        for position in 0..roles[number].len() {
            let role = &roles[number][position];
            let others = || roles.iter().enumerate().filter(|(other, _)| *other != number).flat_map(|(_, all)| all);
            let is_alike = |other: &&Role| (&other.api_version, &other.kind) == (&role.api_version, &role.kind);
            let is_alone = roles[number].iter().filter(is_alike).count() == 1;
            if is_alone || !others().any(|other| other == role) {
                let is_free = |other: &&Role| is_alone || !roles[number].contains(other);
                let own = Some(role).filter(|_| is_alone);
                let adopted = commonest(others().filter(is_alike).filter(is_free).chain(own)).map(|(it, _)| it.clone());
                roles[number][position] = adopted.unwrap_or_else(|| role.clone());
            }
        }
    }

    let mut slots = Vec::new();
    for role in merged_order(&roles) {
        let members: Vec<Option<usize>> = roles.iter().map(|own| own.iter().position(|other| *other == role)).collect();
        if members.iter().flatten().count() >= instances.len().div_ceil(5).max(2) {
            slots.push(Slot {
                suffix: role.name.render(&[None]),
                api_version: role.api_version,
                kind: role.kind,
                members,
            });
        }
    }
    let mut kinds = HashSet::new();
    let repeated: HashSet<String> =
        slots.iter().map(|slot| slot.kind.clone()).filter(|kind| !kinds.insert(kind.clone())).collect();
    slots.iter_mut().filter(|slot| !repeated.contains(&slot.kind)).for_each(|slot| slot.suffix.clear());
    slots
}
