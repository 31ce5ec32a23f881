//! The definition of `Action`, the one built-in kind.

use std::sync::Arc;

use super::compile::declare;
use super::{Crds, Definition, Draft, Engine};
use crate::api::action::KIND;
use crate::data::value::literal;
use crate::diagnostic::Diagnostics;
use crate::k8s::{API_VERSION, GROUP, Object};

/// Its spec is checked by `Spec::of` when it expands.
pub(super) fn action() -> Option<Arc<Definition>> {
    let kinds = [
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("v1", "ServiceAccount"),
        ("rbac.authorization.k8s.io/v1", "Role"),
        ("rbac.authorization.k8s.io/v1", "RoleBinding"),
        ("batch/v1", "Job"),
        ("batch/v1", "CronJob"),
    ];
    let fields = literal!({"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let object = Object::made(literal!({"apiVersion": API_VERSION, "kind": super::KIND, "spec": {
        "schema": {"group": GROUP, "apiVersion": "v1alpha1", "kind": KIND, "openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": fields}},
        "childKinds": kinds.map(|(api_version, kind)| literal!({"apiVersion": api_version, "kind": kind})),
    }}));
    let declared = declare(Draft::of(&object), &Crds::default(), &mut Diagnostics::default())?;
    Some(Arc::new(Definition::new(declared, Engine::Action, Default::default())))
}
