//! The rules of one container.

use super::field::{Field, must_differ};
use crate::data::value::FieldPath;
use crate::diagnostic::FieldError;
use crate::k8s::names;

/// The fields of a pod that a variable can take, besides one label or annotation.
const POD_FIELDS: [&str; 10] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.host",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
const STANDARD_RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "core.v1.Container" => check_container(field),
        "core.v1.ContainerPort" => {
            field.get("name").port();
            field.get("containerPort").require().port();
            field.get("hostPort").port();
        }
        "core.v1.EnvVar" => check_variable(field),
        "core.v1.EnvFromSource" => {
            field.exactly_one(&["configMapRef", "secretRef"]);
            check_variable_name(&field.get("prefix"));
        }
        "core.v1.ConfigMapEnvSource" | "core.v1.SecretEnvSource" => {
            let is_name = |name: &str| names::is_dns_subdomain(&name.replace('-', "a")) && !name.starts_with('-');
            field.get("name").require().must_be("a name of lower-case letters, digits, `-` and `.`", is_name);
        }
        "core.v1.ConfigMapKeySelector" | "core.v1.SecretKeySelector" => {
            field.get("name").require().dns_subdomain();
            field.get("key").require().config_key();
        }
        "core.v1.ObjectFieldSelector" => field.get("apiVersion").one_of(&["v1"]),
        "core.v1.ResourceFieldSelector" => check_resource_selector(field),
        "core.v1.VolumeMount" => {
            field.get("mountPath").require();
            field.get("subPath").relative_path();
            field.get("subPathExpr").relative_path();
            if field.get("subPath").is_set() {
                field.get("subPathExpr").forbid("beside subPath");
            }
        }
        "core.v1.Probe" => check_probe(field),
        "core.v1.LifecycleHandler" => field.exactly_one(&["exec", "httpGet", "tcpSocket", "sleep"]),
        "core.v1.ExecAction" => {
            field.get("command").require();
        }
        "core.v1.HTTPGetAction" | "core.v1.TCPSocketAction" | "core.v1.GRPCAction" => {
            field.get("port").require().port()
        }
        "core.v1.SleepAction" => field.get("seconds").at_least(0),
        "core.v1.HTTPHeader" => {
            let is_token = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            field.get("name").require().must_be("made of letters, digits and `-`", is_token);
        }
        "core.v1.ResourceRequirements" => check_resources(field),
        _ => {}
    }
}

fn check_container(container: &Field<'_>) {
    container.get("name").require().dns_label();
    container.get("image").require();
    must_differ(&container.get("ports").each("name"));
    for name in ["livenessProbe", "startupProbe"] {
        let threshold = container.get(name).get("successThreshold");
        if threshold.int().is_some_and(|count| count > 1) {
            threshold.refuse("must be 1 for this kind of probe");
        }
    }
    container.get("readinessProbe").get("terminationGracePeriodSeconds").forbid("for a readiness probe");
    for propagation in container.get("volumeMounts").each("mountPropagation") {
        if propagation.text() == "Bidirectional" && !container.get("securityContext").get("privileged").is_true() {
            propagation.refuse("can be Bidirectional only in a privileged container");
        }
    }
}

fn check_variable_name(name: &Field<'_>) {
    let is_valid = |text: &str| text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'=');
    name.must_be("printable ASCII without `=`", is_valid);
}

fn check_variable(variable: &Field<'_>) {
    check_variable_name(variable.get("name").require());
    let source = variable.get("valueFrom");
    source.exactly_one(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"]);
    if variable.get("value").is_set() {
        source.forbid("beside `value`");
    }
    if source.get("fieldRef").is_set() {
        check_pod_field(&source.get("fieldRef").get("fieldPath"), &POD_FIELDS);
    }
}

/// Checks a path of the downward API, which is one of `allowed` or has the form `metadata.labels['key']`.
pub fn check_pod_field(path: &Field<'_>, allowed: &[&str]) {
    let is_valid = |text: &str| match text.strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.labels", key)) => names::is_qualified_name(key),
        Some(("metadata.annotations", key)) => names::is_qualified_name(&key.to_lowercase()),
        _ => allowed.contains(&text),
    };
    path.require().must_be("a field that a pod can read here, such as metadata.name", is_valid);
}

fn is_standard_resource(name: &str) -> bool {
    STANDARD_RESOURCES.contains(&name) || name.starts_with("hugepages-")
}

fn check_resource_selector(selector: &Field<'_>) {
    let is_valid = |text: &str| match text.split_once('.') {
        Some(("limits" | "requests", name)) => is_standard_resource(name),
        _ => false,
    };
    let resource = selector.get("resource");
    resource.require().must_be("a resource such as limits.memory", is_valid);
    if resource.text().ends_with(".cpu") {
        selector.get("divisor").must_be("1 or 1m", |divisor| matches!(divisor, "0" | "1" | "1m"));
    } else {
        let is_unit = |divisor: &str| {
            let suffix = divisor.strip_prefix('1');
            divisor == "0" || suffix.is_some_and(|unit| unit.chars().all(|letter| "kKMGTPEi".contains(letter)))
        };
        selector.get("divisor").must_be("one unit, such as 1Mi", is_unit);
    }
}

fn check_probe(probe: &Field<'_>) {
    probe.exactly_one(&["exec", "httpGet", "tcpSocket", "grpc"]);
    for name in ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"] {
        probe.get(name).at_least(0);
    }
    probe.get("terminationGracePeriodSeconds").at_least(1);
}

fn check_resources(resources: &Field<'_>) {
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    for (name, amount) in [limits.entries(), requests.entries()].concat() {
        let is_known = is_standard_resource(name) || name.contains('/') && names::is_qualified_name(name);
        if !is_known && !name.contains("${") {
            let hint = "use cpu, memory, ephemeral-storage, or a name with a domain such as nvidia.com/gpu";
            amount.report(FieldError::new(FieldPath::root(), "is no resource of a container").at_key().hint(hint));
        }
        let Some(quantity) = amount.quantity() else { continue };
        if quantity.sign() < 0 {
            amount.refuse("cannot be negative");
        } else if is_extended_resource(name) && quantity.as_integer().is_none() {
            amount.refuse("must be a whole number");
        }
    }
    for (name, request) in requests.entries() {
        let limit = limits.get(name);
        let must_be_equal = is_extended_resource(name) || name.starts_with("hugepages-");
        if must_be_equal {
            limit.require();
        }
        let (Some(requested), Some(allowed)) = (request.quantity(), limit.quantity()) else { continue };
        if must_be_equal && requested != allowed {
            request.refuse(format!("must equal its limit, {}", limit.text()));
        } else if requested > allowed {
            request.refuse(format!("must be at most its limit, {}, but is {}", limit.text(), request.text()));
        }
    }
}

fn is_extended_resource(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}
