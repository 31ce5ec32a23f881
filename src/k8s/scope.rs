//! Which kinds live in a namespace.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Scope {
    #[default]
    Namespaced,
    Cluster,
}

/// The scope of a kind that Kubernetes itself serves, or of a cluster-scoped kind of a common add-on.
pub fn builtin_scope(group: &str, kind: &str) -> Option<Scope> {
    let namespaced_but = |kinds: &[&str]| Some(if kinds.contains(&kind) { Scope::Cluster } else { Scope::Namespaced });
    let cluster_but = |kinds: &[&str]| Some(if kinds.contains(&kind) { Scope::Namespaced } else { Scope::Cluster });
    let only = |kinds: &[&str]| kinds.contains(&kind).then_some(Scope::Cluster);
    match group {
        "" => namespaced_but(&["Namespace", "Node", "PersistentVolume", "ComponentStatus"]),
        "apps" | "autoscaling" | "batch" | "coordination.k8s.io" | "discovery.k8s.io" | "events.k8s.io" | "policy" => {
            namespaced_but(&[])
        }
        "networking.k8s.io" => namespaced_but(&["IngressClass", "IPAddress", "ServiceCIDR"]),
        "rbac.authorization.k8s.io" => namespaced_but(&["ClusterRole", "ClusterRoleBinding"]),
        "scheduling.k8s.io" => namespaced_but(&["PriorityClass"]),
        "admissionregistration.k8s.io" | "apiextensions.k8s.io" | "apiregistration.k8s.io" => cluster_but(&[]),
        "authentication.k8s.io" | "flowcontrol.apiserver.k8s.io" | "internal.apiserver.k8s.io" => cluster_but(&[]),
        "node.k8s.io" | "storagemigration.k8s.io" => cluster_but(&[]),
        "authorization.k8s.io" => cluster_but(&["LocalSubjectAccessReview"]),
        "certificates.k8s.io" => cluster_but(&["PodCertificateRequest"]),
        "resource.k8s.io" => cluster_but(&["ResourceClaim", "ResourceClaimTemplate"]),
        "storage.k8s.io" => cluster_but(&["CSIStorageCapacity"]),
        "argoproj.io" => only(&["ClusterWorkflowTemplate", "ClusterAnalysisTemplate"]),
        "cert-manager.io" => only(&["ClusterIssuer"]),
        "external-secrets.io" => only(&["ClusterSecretStore", "ClusterExternalSecret"]),
        "gateway.networking.k8s.io" => only(&["GatewayClass"]),
        "karpenter.sh" => only(&["NodePool", "NodeClaim"]),
        "kro.run" => only(&["ResourceGraphDefinition"]),
        "kyverno.io" => only(&["ClusterPolicy"]),
        "metacontroller.k8s.io" => only(&["CompositeController", "DecoratorController"]),
        "snapshot.storage.k8s.io" => only(&["VolumeSnapshotClass", "VolumeSnapshotContent"]),
        _ => None,
    }
}
