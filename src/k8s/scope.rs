//! Which kinds live in a namespace.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Scope {
    #[default]
    Namespaced,
    Cluster,
}

/// Returns the scope of a kind that Kubernetes itself serves, or of a cluster-scoped kind of a common add-on.
pub fn builtin_scope(group: &str, kind: &str) -> Option<Scope> {
    let namespaced_except =
        |kinds: &[&str]| Some(if kinds.contains(&kind) { Scope::Cluster } else { Scope::Namespaced });
    let cluster_except = |kinds: &[&str]| Some(if kinds.contains(&kind) { Scope::Namespaced } else { Scope::Cluster });
    // For an add-on, only the listed kinds are known.
    let cluster_if_listed = |kinds: &[&str]| if kinds.contains(&kind) { Some(Scope::Cluster) } else { None };
    match group {
        "" => namespaced_except(&["Namespace", "Node", "PersistentVolume", "ComponentStatus"]),
        "apps" | "autoscaling" | "batch" | "coordination.k8s.io" | "discovery.k8s.io" | "events.k8s.io" | "policy" => {
            namespaced_except(&[])
        }
        "networking.k8s.io" => namespaced_except(&["IngressClass", "IPAddress", "ServiceCIDR"]),
        "rbac.authorization.k8s.io" => namespaced_except(&["ClusterRole", "ClusterRoleBinding"]),
        "scheduling.k8s.io" => namespaced_except(&["PriorityClass"]),
        "admissionregistration.k8s.io" | "apiextensions.k8s.io" | "apiregistration.k8s.io" => cluster_except(&[]),
        "authentication.k8s.io" | "flowcontrol.apiserver.k8s.io" | "internal.apiserver.k8s.io" => cluster_except(&[]),
        "node.k8s.io" | "storagemigration.k8s.io" => cluster_except(&[]),
        "authorization.k8s.io" => cluster_except(&["LocalSubjectAccessReview"]),
        "certificates.k8s.io" => cluster_except(&["PodCertificateRequest"]),
        "resource.k8s.io" => cluster_except(&["ResourceClaim", "ResourceClaimTemplate"]),
        "storage.k8s.io" => cluster_except(&["CSIStorageCapacity"]),
        "argoproj.io" => cluster_if_listed(&["ClusterWorkflowTemplate", "ClusterAnalysisTemplate"]),
        "cert-manager.io" => cluster_if_listed(&["ClusterIssuer"]),
        "external-secrets.io" => cluster_if_listed(&["ClusterSecretStore", "ClusterExternalSecret"]),
        "gateway.networking.k8s.io" => cluster_if_listed(&["GatewayClass"]),
        "karpenter.sh" => cluster_if_listed(&["NodePool", "NodeClaim"]),
        "kro.run" => cluster_if_listed(&["ResourceGraphDefinition"]),
        "kyverno.io" => cluster_if_listed(&["ClusterPolicy"]),
        "metacontroller.k8s.io" => cluster_if_listed(&["CompositeController", "DecoratorController"]),
        "snapshot.storage.k8s.io" => cluster_if_listed(&["VolumeSnapshotClass", "VolumeSnapshotContent"]),
        _ => None,
    }
}
