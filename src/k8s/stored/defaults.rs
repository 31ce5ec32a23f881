//! The defaults that are in the API server's code, and so are missing from its schemas.

use crate::data::value::{Map, Value, literal};

/// Fills in the defaults of one struct, whose type has a name such as `core.v1.Probe`.
pub fn fill_in(type_name: &str, value: &mut Value) {
    if let Some(constants) = constant_defaults(type_name) {
        add_missing(value, &constants);
    }
    if let Some(computed) = computed_defaults(type_name, value) {
        add_missing(value, &computed);
    }
    match type_name {
        "core.v1.PodSpec" => mirror_service_account(value),
        "core.v1.Pod" => request_the_limits(value),
        "core.v1.ServiceSpec" if value["sessionAffinity"].text() == "None" => {
            value.make_map().remove("sessionAffinityConfig");
        }
        _ => {}
    }
}

/// Adds each field of `defaults` that `value` lacks, at any depth.
fn add_missing(value: &mut Value, defaults: &Value) {
    let Some(fields) = value.as_map_mut() else { return };
    for (name, default) in defaults.entries() {
        match fields.get_mut(name) {
            Some(field) if !field.is_null() && field.as_str() != Some("") => add_missing(field, default),
            _ => fields.insert(name, default.clone()),
        }
    }
}

fn constant_defaults(type_name: &str) -> Option<Value> {
    Some(match type_name {
        "core.v1.Pod" => literal!({"spec": {"enableServiceLinks": true}}),
        "core.v1.PodSpec" => literal!({
            "dnsPolicy": "ClusterFirst",
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {},
            "terminationGracePeriodSeconds": 30,
        }),
        "core.v1.Container" => {
            literal!({"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"})
        }
        "core.v1.Probe" => {
            literal!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3})
        }
        "core.v1.HTTPGetAction" => literal!({"path": "/", "scheme": "HTTP"}),
        "core.v1.GRPCAction" => literal!({"service": ""}),
        "core.v1.ObjectFieldSelector" => literal!({"apiVersion": "v1"}),
        "core.v1.ResourceFieldSelector" => literal!({"divisor": "0"}),
        "core.v1.SecretVolumeSource"
        | "core.v1.ConfigMapVolumeSource"
        | "core.v1.DownwardAPIVolumeSource"
        | "core.v1.ProjectedVolumeSource" => literal!({"defaultMode": 0o644}),
        "core.v1.HostPathVolumeSource" => literal!({"type": ""}),
        "core.v1.ServiceAccountTokenProjection" => literal!({"expirationSeconds": 3600}),
        "core.v1.PersistentVolumeClaim" => literal!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}),
        "core.v1.PersistentVolumeClaimSpec" => literal!({"volumeMode": "Filesystem"}),
        "core.v1.PersistentVolumeSpec" => {
            literal!({"volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Retain"})
        }
        "core.v1.Secret" => literal!({"type": "Opaque"}),
        "core.v1.ServiceSpec" => literal!({"type": "ClusterIP", "sessionAffinity": "None"}),
        "apps.v1.DeploymentSpec" => {
            literal!({"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600})
        }
        "apps.v1.DeploymentStrategy" | "apps.v1.DaemonSetUpdateStrategy" => literal!({"type": "RollingUpdate"}),
        "apps.v1.RollingUpdateDeployment" => literal!({"maxUnavailable": "25%", "maxSurge": "25%"}),
        "apps.v1.DaemonSetSpec" => literal!({"revisionHistoryLimit": 10}),
        "apps.v1.RollingUpdateDaemonSet" => literal!({"maxUnavailable": 1, "maxSurge": 0}),
        "apps.v1.ReplicaSetSpec" => literal!({"replicas": 1}),
        "apps.v1.StatefulSetSpec" => literal!({
            "replicas": 1,
            "revisionHistoryLimit": 10,
            "podManagementPolicy": "OrderedReady",
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
        }),
        "apps.v1.RollingUpdateStatefulSetStrategy" => literal!({"partition": 0}),
        "batch.v1.CronJobSpec" => literal!({
            "concurrencyPolicy": "Allow",
            "suspend": false,
            "successfulJobsHistoryLimit": 3,
            "failedJobsHistoryLimit": 1,
        }),
        "autoscaling.v1.HorizontalPodAutoscalerSpec" => literal!({"minReplicas": 1}),
        "autoscaling.v2.HorizontalPodAutoscalerSpec" => {
            let cpu = literal!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}});
            literal!({"minReplicas": 1, "metrics": [{"type": "Resource", "resource": cpu}]})
        }
        "networking.v1.NetworkPolicyPort" => literal!({"protocol": "TCP"}),
        "rbac.v1.RoleRef" => literal!({"apiGroup": "rbac.authorization.k8s.io"}),
        "storage.v1.StorageClass" => literal!({"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}),
        "scheduling.v1.PriorityClass" => literal!({"value": 0, "preemptionPolicy": "PreemptLowerPriority"}),
        "admissionregistration.v1.ValidatingWebhook" | "admissionregistration.v1.MutatingWebhook" => literal!({
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "timeoutSeconds": 10,
            "namespaceSelector": {},
            "objectSelector": {},
        }),
        "admissionregistration.v1.RuleWithOperations" => literal!({"scope": "*"}),
        "admissionregistration.v1.ServiceReference" => literal!({"port": 443}),
        "apiextensions.v1.CustomResourceDefinitionSpec" => literal!({"conversion": {"strategy": "None"}}),
        _ => return None,
    })
}

/// Returns the defaults that depend on other fields.
fn computed_defaults(type_name: &str, value: &Value) -> Option<Value> {
    let has = |name: &str| value.get(name).is_some();
    Some(match type_name {
        "core.v1.Container" => literal!({"imagePullPolicy": pull_policy(value["image"].text())}),
        "core.v1.Volume" if value.entries().iter().all(|(name, _)| name == "name") => literal!({"emptyDir": {}}),
        "core.v1.ServicePort" if has("port") => literal!({"targetPort": value["port"]}),
        "core.v1.ServiceSpec" => service_defaults(value),
        "core.v1.Namespace" => {
            literal!({"metadata": {"labels": {"kubernetes.io/metadata.name": value["metadata"]["name"]}}})
        }
        "apps.v1.DeploymentStrategy" | "apps.v1.DaemonSetUpdateStrategy" if value["type"].text() == "RollingUpdate" => {
            literal!({"rollingUpdate": {}})
        }
        "apps.v1.StatefulSetUpdateStrategy" if !has("type") => literal!({"type": "RollingUpdate", "rollingUpdate": {}}),
        // The template in a CronJob gets none of these.
        "batch.v1.Job" => literal!({"spec": job_defaults(&value["spec"])}),
        "networking.v1.NetworkPolicySpec" if has("egress") => literal!({"policyTypes": ["Ingress", "Egress"]}),
        "networking.v1.NetworkPolicySpec" => literal!({"policyTypes": ["Ingress"]}),
        "rbac.v1.Subject" if matches!(value["kind"].text(), "User" | "Group") => {
            literal!({"apiGroup": "rbac.authorization.k8s.io"})
        }
        "admissionregistration.v1.MutatingWebhook" => literal!({"reinvocationPolicy": "Never"}),
        "apiextensions.v1.CustomResourceDefinitionNames" => {
            let kind = value["kind"].text();
            literal!({"singular": kind.to_lowercase(), "listKind": format!("{kind}List")})
        }
        _ => return None,
    })
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let last_part = name.rsplit('/').next().unwrap_or_default();
    match last_part.split_once(':') {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn service_defaults(spec: &Value) -> Value {
    let service_type = spec["type"].text();
    let mut defaults = Map::new();
    if spec["sessionAffinity"].text() == "ClientIP" {
        defaults.insert("sessionAffinityConfig", literal!({"clientIP": {"timeoutSeconds": 10800}}));
    }
    if service_type == "ExternalName" {
        return defaults.into();
    }
    defaults.insert("internalTrafficPolicy", "Cluster");
    if service_type != "ClusterIP" || spec.get("externalIPs").is_some() {
        defaults.insert("externalTrafficPolicy", "Cluster");
    }
    if service_type == "LoadBalancer" {
        defaults.insert("allocateLoadBalancerNodePorts", true);
    }
    if let Some(address) = spec.get("clusterIP") {
        defaults.insert("clusterIPs", vec![address.clone()]);
    }
    let selects_nothing = spec["clusterIP"].text() == "None" && spec.get("selector").is_none();
    defaults.insert("ipFamilyPolicy", if selects_nothing { "RequireDualStack" } else { "SingleStack" });
    defaults.into()
}

fn job_defaults(spec: &Value) -> Value {
    let backoff_limit = if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX };
    let replacement = if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" };
    let mut defaults = literal!({
        "parallelism": 1,
        "backoffLimit": backoff_limit,
        "completionMode": "NonIndexed",
        "suspend": false,
        "manualSelector": false,
        "podReplacementPolicy": replacement,
    });
    if spec["parallelism"].is_null() {
        defaults.make_map().insert("completions", Value::Int(1));
    }
    defaults
}

/// `serviceAccount` is the old name of `serviceAccountName`, and the server stores both.
fn mirror_service_account(spec: &mut Value) {
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec.make_map().insert("serviceAccountName", account.clone());
        spec.make_map().insert("serviceAccount", account);
    }
}

/// A container of a Pod, though not of a template, requests as much as its limit unless it says otherwise.
fn request_the_limits(pod: &mut Value) {
    for list in ["containers", "initContainers"] {
        let Some(Value::List(containers)) = pod.map_at(&["spec"]).get_mut(list) else { continue };
        for container in std::sync::Arc::make_mut(containers) {
            if let Some(limits) = container["resources"].get("limits").cloned() {
                add_missing(container, &literal!({"resources": {"requests": limits}}));
            }
        }
    }
}
