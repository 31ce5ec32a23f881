//! The rules of Services, Ingresses and NetworkPolicies.

use super::field::{Field, is_ip_address, must_differ};
use crate::k8s::names;

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "core.v1.ServiceSpec" => check_service(field),
        "core.v1.ServicePort" => {
            field.get("name").dns_label();
            field.get("port").require().port();
            // A target that is not set has become a copy of the port.
            if field.get("targetPort").value != field.get("port").value {
                field.get("targetPort").port();
            }
            field.get("nodePort").port();
            field.get("appProtocol").qualified_name();
        }
        "core.v1.ClientIPConfig" => field.get("timeoutSeconds").within(1..=86400),
        "networking.v1.Ingress" => check_ingress(field),
        "networking.v1.IngressRule" => {
            check_host(&field.get("host"));
            field.get("host").must_be("a DNS name and no address", |host| !is_ip_address(host));
        }
        "networking.v1.IngressTLS" => {
            field.get("hosts").items().iter().for_each(check_host);
            field.get("secretName").dns_subdomain();
        }
        "networking.v1.HTTPIngressRuleValue" => {
            field.get("paths").require();
        }
        "networking.v1.HTTPIngressPath" => check_ingress_path(field),
        "networking.v1.IngressBackend" => field.exactly_one(&["service", "resource"]),
        "networking.v1.IngressServiceBackend" => check_backend(field),
        "networking.v1.NetworkPolicySpec" if field.get("policyTypes").items().len() > 2 => {
            field.get("policyTypes").refuse("must have at most 2 items");
        }
        "networking.v1.NetworkPolicyPort" => check_policy_port(field),
        "networking.v1.NetworkPolicyPeer" => check_peer(field),
        "networking.v1.IPBlock" => check_ip_block(field),
        _ => {}
    }
}

fn check_service(spec: &Field<'_>) {
    spec.get("selector").labels();
    spec.get("externalIPs").items().iter().for_each(Field::ip_address);
    spec.get("loadBalancerSourceRanges").items().iter().for_each(Field::cidr);
    let ports = spec.get("ports");
    if ports.items().len() > 1 {
        for name in ports.each("name").iter().filter(|name| !name.is_set()) {
            name.refuse("is required, since the Service has several ports");
        }
    }
    must_differ(&ports.each("name"));
    if !spec.get("type").has_variable() {
        check_service_type(spec);
    }
}

fn check_service_type(spec: &Field<'_>) {
    let service_type = spec.get("type").text();
    let address = spec.get("clusterIP");
    if service_type == "ExternalName" {
        let is_name = |name: &str| names::is_dns_subdomain(name.strip_suffix('.').unwrap_or(name));
        spec.get("externalName").require().must_be("a DNS name in lower case", is_name);
        address.forbid("for an ExternalName Service");
    } else if address.text() == "None" {
        if service_type != "ClusterIP" {
            address.refuse(format!("cannot be None for a {service_type} Service"));
        }
    } else {
        address.must_be("None or an IP address", is_ip_address);
        if !address.has_variable() {
            spec.get("ports").require();
        }
    }
    if service_type == "ClusterIP" {
        for node_port in spec.get("ports").each("nodePort") {
            node_port.forbid("for a ClusterIP Service");
        }
    }
    if matches!(service_type, "ClusterIP" | "ExternalName") && !spec.get("externalIPs").is_set() {
        spec.get("externalTrafficPolicy").forbid("for a Service that is not reachable from outside");
    }
    if service_type != "LoadBalancer" {
        for name in
            ["loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts", "healthCheckNodePort"]
        {
            spec.get(name).forbid("unless the type is LoadBalancer");
        }
    }
}

fn check_host(host: &Field<'_>) {
    let is_host = |name: &str| names::is_dns_subdomain(name.strip_prefix("*.").unwrap_or(name));
    host.must_be("a DNS name in lower case, which may start with `*.`", is_host);
}

fn check_ingress(ingress: &Field<'_>) {
    let spec = ingress.get("spec");
    if !spec.get("rules").is_set() && !spec.get("defaultBackend").is_set() {
        spec.refuse("must have `rules` or a `defaultBackend`");
    }
    let class = spec.get("ingressClassName");
    class.dns_subdomain();
    let annotation = ingress.get("metadata").get("annotations").get("kubernetes.io/ingress.class");
    if annotation.is_set() && class.is_set() && annotation.value != class.value && !class.has_variable() {
        annotation.refuse("must equal `spec.ingressClassName`, or be left out");
    }
}

fn check_ingress_path(entry: &Field<'_>) {
    let path = entry.get("path");
    path.must_be("a path that starts with `/`", |text| text.starts_with('/'));
    if matches!(entry.get("pathType").require().text(), "Exact" | "Prefix") {
        let is_clean = |text: &str| {
            !["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| text.contains(part))
                && !text.ends_with("/..")
                && !text.ends_with("/.")
        };
        path.require().must_be("free of `//`, `.`, `..` and `%2F`", is_clean);
    }
}

fn check_backend(service: &Field<'_>) {
    let is_name = |name: &str| names::is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase());
    service.get("name").require().must_be("the name of a Service", is_name);
    let port = service.get("port");
    port.get("name").port();
    let number = port.get("number");
    // To the server, a number of 0 is not set.
    if number.int() == Some(0) {
        port.get("name").require();
    } else {
        number.port();
        port.exactly_one(&["name", "number"]);
    }
}

fn check_policy_port(entry: &Field<'_>) {
    let (port, end) = (entry.get("port"), entry.get("endPort"));
    port.port();
    end.port();
    match port.int() {
        Some(start) => end.at_least(start),
        None if port.has_variable() => {}
        None => end.forbid("unless `port` is a number"),
    }
}

fn check_peer(peer: &Field<'_>) {
    let has_selector = peer.get("podSelector").is_set() || peer.get("namespaceSelector").is_set();
    if has_selector {
        peer.get("ipBlock").forbid("beside a selector");
    } else {
        peer.exactly_one(&["podSelector", "namespaceSelector", "ipBlock"]);
    }
}

fn check_ip_block(block: &Field<'_>) {
    let cidr = block.get("cidr");
    cidr.require().cidr();
    for exception in block.get("except").items() {
        exception.cidr();
        if let (Ok(outer), Ok(inner)) = (cidr.text().parse::<ipnet::IpNet>(), exception.text().parse::<ipnet::IpNet>())
            && !(outer.contains(&inner.network()) && inner.prefix_len() > outer.prefix_len())
        {
            exception.refuse(format!("must be a part of {outer}"));
        }
    }
}
