//! The fields whose values a cluster picks by itself.

use crate::data::value::{FieldPath, Value};

/// Returns the fields that a cluster gives an object unless they are written. `object` has its defaults.
pub fn assigned_fields(object: &Value) -> Vec<FieldPath> {
    let under = |keys: &[&str], names: &[&str]| -> Vec<FieldPath> {
        names.iter().map(|name| FieldPath::of(keys).key(name)).collect()
    };
    let spec = &object["spec"];
    let mut fields = under(&[], &["status"]);
    fields.extend(under(
        &["metadata"],
        &[
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "deletionTimestamp",
            "managedFields",
            "namespace",
        ],
    ));
    match (object["apiVersion"].text(), object["kind"].text()) {
        ("v1", "Service") if spec["type"].text() != "ExternalName" => {
            fields.extend(under(&["spec"], &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]));
            if spec["type"].text() != "ClusterIP" && spec["allocateLoadBalancerNodePorts"] != Value::Bool(false) {
                let ports = FieldPath::of(&["spec", "ports"]);
                fields.extend((0..spec["ports"].items().len()).map(|index| ports.index(index).key("nodePort")));
            }
            if spec["type"].text() == "LoadBalancer" && spec["externalTrafficPolicy"].text() == "Local" {
                fields.extend(under(&["spec"], &["healthCheckNodePort"]));
            }
        }
        ("v1", "PersistentVolumeClaim") => fields.extend(under(&["spec"], &["storageClassName", "volumeName"])),
        ("v1", "Pod") => {
            fields.extend(under(&["spec"], &["nodeName", "priority", "serviceAccountName", "tolerations"]))
        }
        ("networking.k8s.io/v1", "Ingress") => fields.extend(under(&["spec"], &["ingressClassName"])),
        ("batch/v1", "Job") if spec["manualSelector"] != Value::Bool(true) => {
            fields.extend(under(&["spec"], &["selector"]));
            fields.extend(under(&["spec", "template", "metadata"], &["labels"]));
            let labels =
                ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
            fields.extend(under(&["spec", "template", "metadata", "labels"], &labels));
        }
        _ => {}
    }
    fields
}
