//! The objects that run the hook: its ConfigMap, Deployment, Service and NetworkPolicy.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    ConfigMap, ConfigMapVolumeSource, Container, ContainerPort, HTTPGetAction, PodTemplateSpec, Probe,
    ResourceRequirements, Secret, SecretVolumeSource, Service, ServicePort, ServiceSpec, Volume, VolumeMount,
};
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{DEFINITIONS_FILE, Installation, NAME, PORT, bundle};
use crate::data::value::{Value, literal};
use crate::expand::definition::Definition;
use crate::host::render::Builds;
use crate::k8s::locked_down_pod;
use crate::lang::envsubst;

const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;
const MOUNTS: &str = "/etc/krm-expand";
const PORT_NAME: &str = "hook";
/// The hook gives up after this share of Metacontroller's time-out, so that its refusal still arrives.
const SHARE_OF_TIMEOUT: f64 = 0.8;

fn labels() -> BTreeMap<String, String> {
    BTreeMap::from([("app.kubernetes.io/name".into(), NAME.into())])
}

fn selector(labels: BTreeMap<String, String>) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), match_expressions: None }
}

fn metadata(wanted: &Installation<'_>) -> ObjectMeta {
    ObjectMeta {
        name: Some(NAME.into()),
        namespace: Some(wanted.namespace.into()),
        labels: Some(labels()),
        ..ObjectMeta::default()
    }
}

/// Returns a ConfigMap, or a Secret if a value is secret. Its name has no hash, so that a change reaches the running pods as a reload.
pub fn definitions(
    project: &dyn Builds,
    live: &[&Definition],
    wanted: &Installation<'_>,
    has_secret: bool,
) -> Result<Value> {
    let text = bundle(project, live, &["substitute", "defaultNamespace", "unknowns"])?;
    ensure!(
        text.len() < MAX_CONFIG_MAP_BYTES,
        "the definitions do not fit in a ConfigMap; put them in an image of your own, and pass --image-definitions"
    );
    // Flux would take each `${…}` for one of its own variables.
    let annotations = Some(BTreeMap::from([(envsubst::OPT_OUT.into(), "disabled".into())]));
    let (metadata, data) =
        (ObjectMeta { annotations, ..metadata(wanted) }, Some(BTreeMap::from([(DEFINITIONS_FILE.into(), text)])));
    if has_secret {
        return Ok(literal!(Secret { metadata, string_data: data, ..Secret::default() }));
    }
    Ok(literal!(ConfigMap { metadata, data, ..ConfigMap::default() }))
}

pub fn deployment(wanted: &Installation<'_>, has_secret: bool) -> Value {
    let volumes = volumes(wanted, has_secret);
    let mut pod = locked_down_pod(container(wanted, &volumes));
    pod.automount_service_account_token = Some(false);
    pod.volumes = Some(volumes);

    let labelled = ObjectMeta { labels: Some(labels()), ..ObjectMeta::default() };
    let template = PodTemplateSpec { metadata: Some(labelled), spec: Some(pod) };
    let spec =
        DeploymentSpec { replicas: Some(2), selector: selector(labels()), template, ..DeploymentSpec::default() };
    literal!(Deployment { metadata: metadata(wanted), spec: Some(spec), status: None })
}

fn volumes(wanted: &Installation<'_>, has_secret: bool) -> Vec<Volume> {
    let mut volumes = Vec::new();
    let definitions = Some(NAME).filter(|_| wanted.image_definitions.is_none());
    if definitions.is_some() && !has_secret {
        let source = ConfigMapVolumeSource { name: NAME.into(), ..ConfigMapVolumeSource::default() };
        volumes.push(Volume { name: "definitions".into(), config_map: Some(source), ..Volume::default() });
    }
    for (name, secret) in [
        ("definitions", definitions.filter(|_| has_secret)),
        ("token", wanted.token_secret),
        ("tls", wanted.tls_secret),
    ] {
        if let Some(secret) = secret {
            let source = SecretVolumeSource { secret_name: Some(secret.into()), ..SecretVolumeSource::default() };
            volumes.push(Volume { name: name.into(), secret: Some(source), ..Volume::default() });
        }
    }
    volumes
}

fn container(wanted: &Installation<'_>, volumes: &[Volume]) -> Container {
    let mount = |volume: &Volume| VolumeMount {
        name: volume.name.clone(),
        mount_path: format!("{MOUNTS}/{}", volume.name),
        read_only: Some(true),
        ..VolumeMount::default()
    };
    let amount = |resource: &str, quantity: &str| (resource.to_owned(), Quantity(quantity.into()));
    Container {
        name: "hook".into(),
        image: Some(wanted.image.into()),
        args: Some(arguments(wanted)),
        ports: Some(vec![ContainerPort {
            name: Some(PORT_NAME.into()),
            container_port: PORT,
            ..ContainerPort::default()
        }]),
        readiness_probe: Some(probe("/readyz", wanted)),
        liveness_probe: Some(probe("/healthz", wanted)),
        resources: Some(ResourceRequirements {
            requests: Some(BTreeMap::from([amount("cpu", "10m"), amount("memory", "32Mi")])),
            limits: Some(BTreeMap::from([amount("memory", "512Mi")])),
            claims: None,
        }),
        volume_mounts: Some(volumes.iter().map(mount).collect()),
        ..Container::default()
    }
}

fn arguments(wanted: &Installation<'_>) -> Vec<String> {
    let mut arguments = vec![
        "serve".to_owned(),
        format!("--listen=0.0.0.0:{PORT}"),
        format!("--snapshot-namespace={}", wanted.namespace),
    ];
    if wanted.token_secret.is_some() {
        arguments.push(format!("--token-file={MOUNTS}/token/token"));
    }
    if wanted.tls_secret.is_some() {
        arguments.push(format!("--tls-cert={MOUNTS}/tls/tls.crt"));
        arguments.push(format!("--tls-key={MOUNTS}/tls/tls.key"));
    }
    if let Some(timeout) = wanted.timeout {
        arguments.push(format!("--timeout={:.1}", timeout.as_secs_f64() * SHARE_OF_TIMEOUT));
    }
    arguments.push(wanted.image_definitions.map_or_else(|| format!("{MOUNTS}/definitions"), str::to_owned));
    arguments
}

fn probe(path: &str, wanted: &Installation<'_>) -> Probe {
    let request = HTTPGetAction {
        path: Some(path.into()),
        port: IntOrString::String(PORT_NAME.into()),
        scheme: Some(if wanted.tls_secret.is_some() { "HTTPS" } else { "HTTP" }.into()),
        ..HTTPGetAction::default()
    };
    Probe { http_get: Some(request), ..Probe::default() }
}

pub fn service(wanted: &Installation<'_>) -> Value {
    let port = ServicePort { name: Some(PORT_NAME.into()), port: PORT, ..ServicePort::default() };
    let spec = ServiceSpec { selector: Some(labels()), ports: Some(vec![port]), ..ServiceSpec::default() };
    literal!(Service { metadata: metadata(wanted), spec: Some(spec), status: None })
}

/// Only Metacontroller may call the hook, and the hook may call nobody.
pub fn network_policy(wanted: &Installation<'_>) -> Value {
    let namespace = BTreeMap::from([("kubernetes.io/metadata.name".into(), wanted.metacontroller_namespace.into())]);
    let caller = NetworkPolicyPeer { namespace_selector: Some(selector(namespace)), ..NetworkPolicyPeer::default() };
    let port = NetworkPolicyPort { port: Some(IntOrString::Int(PORT)), ..NetworkPolicyPort::default() };
    let spec = NetworkPolicySpec {
        pod_selector: Some(selector(labels())),
        policy_types: Some(vec!["Ingress".into(), "Egress".into()]),
        ingress: Some(vec![NetworkPolicyIngressRule { from: Some(vec![caller]), ports: Some(vec![port]) }]),
        egress: None,
    };
    literal!(NetworkPolicy { metadata: metadata(wanted), spec: Some(spec) })
}
