//! The rules of a pod as a whole, and of the references among its parts.

use std::collections::HashSet;

use super::field::{Field, must_differ};
use crate::data::value::{FieldPath, literal};
use crate::diagnostic::{FieldError, suggest};

const MAX_ID: i64 = i32::MAX as i64;

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "core.v1.Pod" => check_bare_pod(&field.get("spec")),
        "core.v1.PodTemplate" => check_mounts(&field.get("template").get("spec"), &[]),
        "core.v1.PodTemplateSpec" => field.get("metadata").metadata(),
        "core.v1.PodSpec" => check_pod(field),
        "core.v1.PodSecurityContext" | "core.v1.SecurityContext" => check_security_context(field),
        "core.v1.SeccompProfile" | "core.v1.AppArmorProfile" => check_profile(field),
        "core.v1.PodDNSConfig" => check_dns_config(field),
        "core.v1.HostAlias" => {
            field.get("ip").require().ip_address();
            field.get("hostnames").items().iter().for_each(Field::dns_subdomain);
        }
        "core.v1.PodReadinessGate" => field.get("conditionType").require().qualified_name(),
        "core.v1.PodOS" => field.get("name").require().one_of(&["linux", "windows"]),
        _ => {}
    }
}

fn all_containers<'a>(pod: &Field<'a>) -> Vec<Field<'a>> {
    [pod.get("containers").items(), pod.get("initContainers").items()].concat()
}

fn check_bare_pod(pod: &Field<'_>) {
    check_mounts(pod, &[]);
    for container in all_containers(pod) {
        container.get("image").must_be("free of spaces around it", |image| image == image.trim());
    }
}

fn check_pod(pod: &Field<'_>) {
    pod.get("containers").require();
    pod.get("ephemeralContainers").forbid("on a new pod");
    for name in ["serviceAccountName", "priorityClassName", "nodeName", "runtimeClassName"] {
        pod.get(name).dns_subdomain();
    }
    pod.get("hostname").dns_label();
    pod.get("subdomain").dns_label();
    pod.get("activeDeadlineSeconds").within(1..=MAX_ID);
    pod.get("nodeSelector").labels();
    if pod.get("dnsPolicy").text() == "None" {
        pod.get("dnsConfig").get("nameservers").require();
    }
    if pod.get("hostPID").is_true() && pod.get("shareProcessNamespace").is_true() {
        pod.get("shareProcessNamespace").forbid("beside hostPID");
    }

    // The schema makes the names unique within each of the two lists.
    let main_names = pod.get("containers").each("name");
    for name in pod.get("initContainers").each("name") {
        if name.is_set() && main_names.iter().any(|other| other.value == name.value) {
            name.refuse(format!("must be unique, but one of the `containers` is {} too", name.value));
        }
    }
    for container in pod.get("initContainers").items() {
        container.get("restartPolicy").one_of(&["Always"]);
        if !container.get("restartPolicy").is_set() {
            for name in ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"] {
                container.get(name).forbid("on an init container, unless its restartPolicy is Always");
            }
        }
    }
    for restart_policy in pod.get("containers").each("restartPolicy") {
        restart_policy.one_of(&["Always", "OnFailure", "Never"]);
    }
    for container in all_containers(pod) {
        for claim in container.get("resources").get("claims").each("name") {
            claim.refers_to(&pod.get("resourceClaims"), "pod's resourceClaims");
        }
        if let Some(grace_period) = pod.get("terminationGracePeriodSeconds").int() {
            for (_, hook) in container.get("lifecycle").entries() {
                let sleep = hook.get("sleep").get("seconds");
                if sleep.int().is_some_and(|seconds| seconds > grace_period) {
                    sleep.refuse(format!("must be at most the pod's terminationGracePeriodSeconds, {grace_period}"));
                }
            }
        }
    }
    check_host_ports(pod);
}

fn check_host_ports(pod: &Field<'_>) {
    let mut taken = HashSet::new();
    for container in pod.get("containers").items() {
        for port in container.get("ports").items() {
            let host_port = port.get("hostPort");
            let Some(number) = host_port.int() else { continue };
            if pod.get("hostNetwork").is_true() && port.get("containerPort").int().is_some_and(|own| own != number) {
                host_port.refuse("must equal the containerPort, since the pod has hostNetwork");
            }
            if !taken.insert(literal!([number, port.value["protocol"], port.value["hostIP"]]).to_string()) {
                host_port.refuse(format!("must be unique in the pod, but {number} appears twice"));
            }
        }
    }
}

/// Checks that each mount names a volume. A StatefulSet adds a volume for each of its `claims`.
pub fn check_mounts(pod: &Field<'_>, claims: &[Field<'_>]) {
    let volumes = pod.get("volumes").each("name");
    let names: Vec<&str> = volumes.iter().map(Field::text).chain(claims.iter().map(Field::text)).collect();
    if names.iter().any(|name| name.contains("${")) {
        return;
    }
    for container in all_containers(pod) {
        for mount in [container.get("volumeMounts").each("name"), container.get("volumeDevices").each("name")].concat()
        {
            if mount.require().is_set() && !names.contains(&mount.text()) {
                let error = FieldError::new(FieldPath::root(), format!("the pod has no volume {}", mount.value));
                mount.report(error.maybe_hint(suggest(mount.text(), "volumes", names.iter().copied())));
            }
        }
    }
}

fn check_security_context(context: &Field<'_>) {
    for name in ["runAsUser", "runAsGroup", "fsGroup"] {
        context.get(name).within(0..=MAX_ID);
    }
    for group in context.get("supplementalGroups").items() {
        group.within(0..=MAX_ID);
    }
    let sysctls = context.get("sysctls").each("name");
    must_differ(&sysctls);
    for name in sysctls {
        let is_part = |part: &str| crate::k8s::names::is_dns_subdomain(&part.replace('_', "-"));
        name.require().must_be("a name such as net.core.somaxconn", |text| text.split('/').all(is_part));
    }
    let escalation = context.get("allowPrivilegeEscalation");
    let adds_admin = context.value["capabilities"]["add"].items().contains(&"CAP_SYS_ADMIN".into());
    if escalation.value.as_bool() == Some(false) && (context.get("privileged").is_true() || adds_admin) {
        escalation.refuse("cannot be false for a container that is privileged or adds CAP_SYS_ADMIN");
    }
}

fn check_profile(profile: &Field<'_>) {
    if profile.get("type").require().text() == "Localhost" {
        profile.get("localhostProfile").require();
    } else {
        profile.get("localhostProfile").forbid("unless the type is Localhost");
    }
}

fn check_dns_config(config: &Field<'_>) {
    let servers = config.get("nameservers");
    if servers.items().len() > 3 {
        servers.refuse("must have at most 3 items");
    }
    servers.items().iter().for_each(Field::ip_address);
    for domain in config.get("searches").items() {
        let is_domain = |text: &str| {
            let without_dot = text.strip_suffix('.').unwrap_or(text);
            text == "." || crate::k8s::names::is_dns_subdomain(&without_dot.replace('_', "a"))
        };
        domain.must_be("a domain in lower case", is_domain);
    }
    for name in config.get("options").each("name") {
        name.require();
    }
}
