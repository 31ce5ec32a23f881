//! A FluxInstance, from which Flux Operator makes the source and the Kustomization that `flux bootstrap` would.

use super::kustomization::namespace_of;
use crate::data::value::{Value, literal};

/// Returns the source and the Kustomization of an instance's `sync`, before the instance's own patches.
pub fn sync_objects(instance: &Value) -> Option<[Value; 2]> {
    let sync = instance["spec"].get("sync")?;
    let namespace = namespace_of(instance);
    let name = sync["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(namespace);
    let metadata = literal!({"name": name, "namespace": namespace});
    let source = literal!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": sync["kind"],
        "metadata": metadata,
        "spec": {"interval": "1m", "url": sync["url"], "ref": {"name": sync["ref"]}},
    });
    let kustomization = literal!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": metadata,
        "spec": {
            "interval": "10m",
            "path": sync["path"],
            "prune": true,
            "sourceRef": {"kind": sync["kind"], "name": name},
        },
    });
    Some([source, kustomization])
}
