//! The pods that krm-expand itself runs in.

use crate::data::value::{Value, literal};

/// Returns a pod spec for one container that meets the `restricted` Pod Security Standard.
pub fn locked_down_pod(mut container: Value) -> Value {
    let security_context = literal!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    container.make_map().insert("securityContext", security_context);
    literal!({
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65534,
            "runAsGroup": 65534,
            "fsGroup": 65534,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
    })
}
