//! The manifests that deploy the hook.

use anyhow::{Result, ensure};

use super::modules::modules;
use crate::api::config;
use crate::api::definition::{Dialect, KindRef, Mode, Update};
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::expand::definition::{Catalog, Definition};
use crate::host::metacontroller::is_run_once;
use crate::host::render::Project;
use crate::k8s::annotations::without_host_annotations;
use crate::k8s::{API_VERSION, Scope, group_of};
use crate::lang::envsubst;
use crate::report::describe;

const NAME: &str = "krm-expand";
const PORT: i64 = 8080;
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

pub struct Installation<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    pub metacontroller_namespace: &'a str,
    /// `Build` kinds to serve as well; `*` is all of them.
    pub as_live: &'a [String],
    pub token_secret: Option<&'a str>,
    pub tls_secret: Option<&'a str>,
}

pub fn install(project: &Project, wanted: &Installation<'_>) -> Result<Vec<Value>> {
    let definitions = project.definitions();
    for name in wanted.as_live.iter().filter(|name| *name != "*") {
        ensure!(
            definitions.iter().any(|definition| definition.kind() == name),
            "--as-live names {name}, which has no definition"
        );
    }
    let is_live = |definition: &&Definition| {
        definition.spec.mode == Mode::Live || wanted.as_live.iter().any(|name| name == "*" || name == definition.kind())
    };
    let live: Vec<&Definition> = definitions.iter().copied().filter(is_live).collect();
    ensure!(!live.is_empty(), "no kind has `mode: Live`; to serve Build kinds too, pass --as-live");
    let mut objects = vec![literal!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": wanted.namespace}})];
    let mut controllers = Vec::new();
    for mut crd in describe::crds(&live, &project.catalogs().collect::<Vec<_>>()) {
        let stored = open_status(&mut crd);
        let is_stored = |own: &&&Definition| {
            own.kind() == crd["spec"]["names"]["kind"].text()
                && own.api_version == format!("{}/{stored}", crd["spec"]["group"].text())
        };
        let definition = live.iter().find(is_stored).ok_or_else(|| {
            anyhow::anyhow!("{} stores {stored}, which has no definition", crd["metadata"]["name"].text())
        })?;
        controllers.push(controller(definition, &project.session_of(definition).catalog, wanted)?);
        objects.push(crd);
    }
    objects.extend(
        [definitions_map(project, &live, wanted)?, deployment(wanted)]
            .into_iter()
            .chain(network(wanted))
            .chain(controllers),
    );
    Ok(objects)
}

/// Metacontroller ignores a kind without the status subresource. Returns the stored version.
fn open_status(crd: &mut Value) -> String {
    let mut versions = crd["spec"]["versions"].items().to_vec();
    for version in &mut versions {
        version.map_at(&["subresources", "status"]);
        let status = literal!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        version.map_at(&["schema", "openAPIV3Schema", "properties"]).insert("status", status);
    }
    let stored = versions
        .iter()
        .find(|version| version["storage"] == Value::Bool(true))
        .map_or("", |version| version["name"].text())
        .to_owned();
    crd.map_at(&["spec"]).insert("versions", versions);
    stored
}

fn controller(definition: &Definition, catalog: &Catalog, wanted: &Installation<'_>) -> Result<Value> {
    let mut kinds = catalog.live_child_kinds(definition).to_vec();
    let declares = |member: &&Definition| member.spec.starlark.is_none() || !member.spec.child_kinds.is_empty();
    ensure!(
        catalog.closure_of(definition).iter().all(declares),
        "{} uses Starlark, so to be served it must list its `childKinds`",
        definition.kind()
    );
    let secret = KindRef { api_version: "v1".into(), kind: "Secret".into() };
    kinds.extend((definition.spec.update != Update::Always && !kinds.contains(&secret)).then_some(secret));
    let mut children = Vec::new();
    for KindRef { api_version, kind } in &kinds {
        let is_outside =
            definition.scope == Scope::Namespaced && catalog.scope(group_of(api_version), kind) == Some(Scope::Cluster);
        ensure!(!is_outside, "{} is namespaced, so in a cluster it cannot own a {kind}", definition.kind());
        let method = match (is_run_once(api_version, kind), definition.spec.update) {
            (true, Update::Never) => "OnDelete",
            (true, _) => "Recreate",
            (false, _) => "InPlace",
        };
        children.push(literal!({"apiVersion": api_version, "resource": catalog.plural(group_of(api_version), kind), "updateStrategy": {"method": method}}));
    }
    let mut hooks = literal!({"sync": hook("sync", wanted)});
    for (name, is_needed) in
        [("customize", catalog.needs_related(definition)), ("finalize", catalog.needs_finalizer(definition))]
    {
        if is_needed {
            hooks.make_map().insert(name, hook(name, wanted));
        }
    }
    Ok(literal!({
        "apiVersion": "metacontroller.k8s.io/v1alpha1", "kind": "CompositeController",
        "metadata": {"name": format!("{}.{}", definition.plural, definition.group())},
        "spec": {
            "generateSelector": true,
            // A reloaded definition causes no event, so parents are looked at again now and then.
            "resyncPeriodSeconds": 300,
            "parentResource": {"apiVersion": definition.api_version, "resource": definition.plural},
            "childResources": children, "hooks": hooks,
        },
    }))
}

fn hook(name: &str, wanted: &Installation<'_>) -> Value {
    let scheme = if wanted.tls_secret.is_some() { "https" } else { "http" };
    let mut webhook = literal!({"url": format!("{scheme}://{NAME}.{}.svc:{PORT}/{name}", wanted.namespace)});
    for (field, secret, key) in
        [("authorization", wanted.token_secret, "token"), ("caBundle", wanted.tls_secret, "ca.crt")]
    {
        secret.into_iter().for_each(|secret| {
            webhook
                .make_map()
                .insert(field, literal!({"secretRef": {"name": secret, "namespace": wanted.namespace, "key": key}}))
        });
    }
    literal!({"version": "v2", "webhook": webhook})
}

fn object(api_version: &str, kind: &str, wanted: &Installation<'_>, body: Value) -> Value {
    let mut object = literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME, "namespace": wanted.namespace, "labels": labels()}});
    object.deep_merge(&body);
    object
}

fn labels() -> Value {
    literal!({"app.kubernetes.io/name": NAME})
}

/// Its name has no hash, so that a change reaches the running pods as a reload.
fn definitions_map(project: &Project, live: &[&Definition], wanted: &Installation<'_>) -> Result<Value> {
    let session = project.session_of(live[0]);
    let mut needed: Vec<&Definition> =
        live.iter().flat_map(|definition| project.session_of(definition).catalog.closure_of(definition)).collect();
    needed.sort_by_key(|definition| (definition.kind(), &definition.api_version));
    needed.dedup_by_key(|definition| (definition.kind(), &definition.api_version));
    let mut documents: Vec<Value> = Vec::new();
    for definition in needed.iter().filter(|definition| !definition.is_built_in()) {
        let (api_version, kind) = if definition.dialect() == Dialect::Kro {
            ("kro.run/v1alpha1", "ResourceGraphDefinition")
        } else {
            (API_VERSION, crate::expand::definition::KIND)
        };
        documents.push(literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": definition.plural}, "spec": definition.draft.spec()}));
        let kinds = definition
            .child_kinds()
            .into_iter()
            .chain(definition.read_kinds())
            .chain([KindRef { api_version: definition.api_version.clone(), kind: definition.kind().into() }]);
        for crd in kinds.filter_map(|kind| {
            project.catalogs().find_map(|catalog| catalog.crds.get(group_of(&kind.api_version), &kind.kind))
        }) {
            let mut crd = without_host_annotations(&crd.value);
            // Of other kinds' CRDs, only the scope and the plural matter here.
            if crd["spec"]["names"]["kind"].text() != definition.kind() {
                crd.map_at(&["spec"]).remove("versions");
            }
            documents.extend((!documents.contains(&crd)).then_some(crd));
        }
    }
    documents.extend(modules(NAME, &needed)?);
    let mut settings = session.config_object.as_ref().map(|holder| holder.value["spec"].clone()).unwrap_or_default();
    settings.make_map().entries_mut().retain(|(key, _)| {
        !matches!(key.as_str(), "definitions" | "paths" | "substitute" | "defaultNamespace" | "unknowns")
    });
    settings.make_map().insert("values", session.config.values());
    documents.push(
        literal!({"apiVersion": API_VERSION, "kind": config::KIND, "metadata": {"name": NAME}, "spec": settings}),
    );
    let text = yaml::to_stream(documents.into_iter());
    ensure!(
        text.len() < MAX_CONFIG_MAP_BYTES,
        "the definitions do not fit in a ConfigMap; serve them from an image of your own"
    );
    // Flux would take each `${…}` for one of its own variables.
    let notes = literal!({envsubst::OPT_OUT: "disabled"});
    Ok(object(
        "v1",
        "ConfigMap",
        wanted,
        literal!({"metadata": {"annotations": notes}, "data": {"definitions.yaml": text}}),
    ))
}

fn deployment(wanted: &Installation<'_>) -> Value {
    let mut arguments = vec![
        "serve".to_owned(),
        format!("--listen=0.0.0.0:{PORT}"),
        format!("--snapshot-namespace={}", wanted.namespace),
    ];
    let mut volumes = vec![literal!({"name": "definitions", "configMap": {"name": NAME}})];
    let flags: [&[&str]; 2] = [
        &["--token-file=/etc/krm-expand/token/token"],
        &["--tls-cert=/etc/krm-expand/tls/tls.crt", "--tls-key=/etc/krm-expand/tls/tls.key"],
    ];
    for ((name, secret), flags) in [("token", wanted.token_secret), ("tls", wanted.tls_secret)]
        .into_iter()
        .zip(flags)
        .filter(|((_, secret), _)| secret.is_some())
    {
        volumes.push(literal!({"name": name, "secret": {"secretName": secret}}));
        arguments.extend(flags.iter().map(|flag| (*flag).to_owned()));
    }
    arguments.push("/etc/krm-expand/definitions".into());
    let mounts = volumes.iter().map(|volume| literal!({"name": volume["name"], "mountPath": format!("/etc/krm-expand/{}", volume["name"].text()), "readOnly": true}));
    let probe = |path: &str| literal!({"httpGet": {"path": path, "port": "hook", "scheme": if wanted.tls_secret.is_some() { "HTTPS" } else { "HTTP" }}});
    let mut pod = crate::k8s::locked_down_pod(literal!({
        "name": "hook", "image": wanted.image, "args": arguments,
        "ports": [{"name": "hook", "containerPort": PORT}], "readinessProbe": probe("/readyz"), "livenessProbe": probe("/healthz"),
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": mounts.collect::<Value>(),
    }));
    pod.deep_merge(&literal!({"automountServiceAccountToken": false, "volumes": volumes}));
    object(
        "apps/v1",
        "Deployment",
        wanted,
        literal!({"spec": {"replicas": 2, "selector": {"matchLabels": labels()}, "template": {"metadata": {"labels": labels()}, "spec": pod}}}),
    )
}

/// Only Metacontroller may call, and the hook may call nobody.
fn network(wanted: &Installation<'_>) -> [Value; 2] {
    let callers = literal!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": wanted.metacontroller_namespace}}}]);
    let policy = literal!({"podSelector": {"matchLabels": labels()}, "policyTypes": ["Ingress", "Egress"], "ingress": [{"from": callers, "ports": [{"port": PORT}]}]});
    [
        object(
            "v1",
            "Service",
            wanted,
            literal!({"spec": {"selector": labels(), "ports": [{"name": "hook", "port": PORT}]}}),
        ),
        object("networking.k8s.io/v1", "NetworkPolicy", wanted, literal!({"spec": policy})),
    ]
}
