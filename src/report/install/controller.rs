//! The CompositeController of one kind. Its type is Metacontroller's, so `k8s-openapi` does not have it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{Installation, NAME, PORT};
use crate::api::definition::{KindRef, Update};
use crate::data::value::{Value, literal};
use crate::expand::definition::{Catalog, Definition};
use crate::host::metacontroller::controllers_method;
use crate::k8s::{Scope, group_of, names};

/// Metacontroller's finalizer ends in `compositecontroller-` and the name, which together may have 63 characters.
const MAX_NAME_WITH_FINALIZER: usize = 43;

/// The names that the user has chosen for controllers, by kind.
pub struct Names<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Names<'a> {
    pub fn parse(given: &'a [String], live: &[&'a Definition]) -> Result<Names<'a>> {
        let mut names = BTreeMap::new();
        for entry in given {
            let (kind, name) = entry.split_once('=').unwrap_or((live[0].kind(), entry));
            let has_one_kind = live.iter().all(|definition| definition.kind() == kind);
            ensure!(
                entry.contains('=') || has_one_kind,
                "several kinds are served, so write --controller-name KIND={name}"
            );
            let mut groups: Vec<&str> = live.iter().filter(|one| one.kind() == kind).map(|one| one.group()).collect();
            groups.dedup();
            ensure!(!groups.is_empty(), "--controller-name names {kind}, which is not served");
            ensure!(groups.len() == 1, "--controller-name names {kind}, which is a kind in several groups");
            ensure!(names::is_dns_subdomain(name), "`{name}` cannot be a controller's name; use a-z, 0-9, `-` and `.`");
            ensure!(!names.values().any(|other| *other == name), "--controller-name gives the name {name} twice");
            ensure!(names.insert(kind, name).is_none(), "--controller-name names {kind} twice");
        }
        Ok(Names(names))
    }

    /// A long name is shortened only where it has to be, since a new name leaves the old controller running.
    fn of(&self, definition: &Definition, has_finalizer: bool) -> Result<String> {
        let fits = |name: &str| !has_finalizer || name.len() <= MAX_NAME_WITH_FINALIZER;
        if let Some(name) = self.0.get(definition.kind()) {
            ensure!(
                fits(name),
                "{} has a finalizer, so the name of its controller may have {MAX_NAME_WITH_FINALIZER} characters; {name} has {}",
                definition.kind(),
                name.len()
            );
            return Ok((*name).to_owned());
        }
        let name = format!("{}.{}", definition.plural, definition.group());
        Ok(if fits(&name) { name } else { names::shorten(&name, MAX_NAME_WITH_FINALIZER) })
    }
}

pub fn composite_controller(
    definition: &Definition,
    catalog: &Catalog,
    names: &Names<'_>,
    wanted: &Installation<'_>,
) -> Result<Value> {
    let has_finalizer = catalog.needs_finalizer(definition);
    let mut hooks = literal!({"sync": hook("sync", wanted)});
    if wanted.checks_names || catalog.needs_related(definition) {
        hooks.make_map().insert("customize", hook("customize", wanted));
    }
    if has_finalizer {
        hooks.make_map().insert("finalize", hook("finalize", wanted));
    }
    let mut parents = literal!({"apiVersion": definition.api_version, "resource": definition.plural});
    if let Some(selector) = wanted.label_selector {
        parents.make_map().insert("labelSelector", literal!(selector));
    }
    Ok(literal!({
        "apiVersion": "metacontroller.k8s.io/v1alpha1",
        "kind": "CompositeController",
        "metadata": {"name": names.of(definition, has_finalizer)?},
        "spec": {
            "generateSelector": true,
            // A reloaded definition causes no event, so parents are looked at again now and then.
            "resyncPeriodSeconds": wanted.resync_seconds,
            "parentResource": parents,
            "childResources": child_resources(definition, catalog)?,
            "hooks": hooks,
        },
    }))
}

pub fn child_resources(definition: &Definition, catalog: &Catalog) -> Result<Vec<Value>> {
    for member in catalog.closure_of(definition) {
        let is_declared = member.spec.starlark.is_none() || !member.spec.child_kinds.is_empty();
        ensure!(is_declared, "{} uses Starlark, so to be served it must list its `childKinds`", definition.kind());
    }
    let mut kinds = catalog.live_child_kinds(definition).to_vec();
    let snapshots = KindRef { api_version: "v1".into(), kind: "Secret".into() };
    if definition.spec.update != Update::Always && !kinds.contains(&snapshots) {
        kinds.push(snapshots);
    }
    let mut resources = Vec::new();
    for KindRef { api_version, kind } in &kinds {
        let group = group_of(api_version);
        let is_outside = definition.scope == Scope::Namespaced && catalog.scope(group, kind) == Some(Scope::Cluster);
        ensure!(!is_outside, "{} is namespaced, so in a cluster it cannot own a {kind}", definition.kind());
        let strategy = literal!({"method": controllers_method(catalog, definition, api_version, kind)});
        let resource = catalog.plural(group, kind);
        resources.push(literal!({"apiVersion": api_version, "resource": resource, "updateStrategy": strategy}));
    }
    Ok(resources)
}

fn hook(route: &str, wanted: &Installation<'_>) -> Value {
    let scheme = if wanted.tls_secret.is_some() { "https" } else { "http" };
    let mut webhook = literal!({"url": format!("{scheme}://{NAME}.{}.svc:{PORT}/{route}", wanted.namespace)});
    let reference =
        |name: &str, key: &str| literal!({"secretRef": {"name": name, "namespace": wanted.namespace, "key": key}});
    if let Some(secret) = wanted.token_secret {
        webhook.make_map().insert("authorization", reference(secret, "token"));
    }
    if let Some(secret) = wanted.tls_secret {
        webhook.make_map().insert("caBundle", reference(secret, "ca.crt"));
    }
    if let Some(timeout) = wanted.timeout {
        webhook.make_map().insert("timeout", format!("{}s", timeout.as_secs()));
    }
    literal!({"version": "v2", "webhook": webhook})
}
