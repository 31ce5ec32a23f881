//! The definition of `Action`, the one built-in kind.

use std::sync::Arc;

use super::compile::declare;
use super::{Crds, Definition, Draft, Engine};
use crate::api::action::KIND;
use crate::data::value::literal;
use crate::diagnostic::Diagnostics;
use crate::k8s::{API_VERSION, GROUP, Object};

/// The kinds that an Action expands into.
const CHILD_KINDS: [(&str, &str); 7] = [
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
];

/// The schema admits any `spec`, because `Spec::of` checks it when the Action expands.
pub(super) fn action() -> Option<Arc<Definition>> {
    let openapi = literal!({
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    let child_kinds = CHILD_KINDS.map(|(api_version, kind)| literal!({"apiVersion": api_version, "kind": kind}));
    let object = Object::made(literal!({
        "apiVersion": API_VERSION,
        "kind": super::KIND,
        "spec": {
            "schema": {"group": GROUP, "apiVersion": "v1alpha1", "kind": KIND, "openAPIV3Schema": openapi},
            "childKinds": child_kinds,
        },
    }));
    let declared =
        declare(Draft::of(&object), &Crds::default(), &super::Libraries::default(), &mut Diagnostics::default())?;
    Some(Arc::new(Definition::new(declared, Engine::Action, Default::default())))
}
