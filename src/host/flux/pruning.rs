//! When kustomize-controller deletes an object, or leaves it alone.

use serde::{Deserialize, Serialize};

use crate::data::value::Value;

pub const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
const RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
/// Flux prunes no object that has one of these as a label or an annotation.
const EXEMPTIONS: [(&str, &str); 3] = [(PRUNE, "disabled"), (RECONCILE, "disabled"), (SSA, "ignore")];

/// What a Flux Kustomization does to its objects.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Pruning {
    /// It deletes an object that its build no longer has. One that is suspended does so when it is resumed.
    pub prunes: bool,
    /// It deletes all its objects when it is deleted itself.
    pub deletes_all_with_itself: bool,
    /// It deletes an object and creates it again, where a change of an immutable field needs that.
    pub forces: bool,
}

impl Pruning {
    /// A Kustomization that is not in the repository has no `prune`, and is taken to prune.
    pub fn of(spec: &Value) -> Pruning {
        let prunes = spec["prune"].as_bool() != Some(false);
        let by_policy = match spec["deletionPolicy"].text() {
            "Delete" | "WaitForTermination" => true,
            "Orphan" => false,
            _ => prunes,
        };
        Pruning {
            prunes,
            deletes_all_with_itself: by_policy && spec["suspend"].as_bool() != Some(true),
            forces: spec["force"].as_bool() == Some(true),
        }
    }

    pub fn recreates(self, object: &Value) -> bool {
        self.forces || has_mark(object, FORCE, "enabled")
    }
}

/// Whether Flux leaves an object in the cluster, whatever its Kustomization says.
pub fn is_exempt(object: &Value) -> bool {
    EXEMPTIONS.iter().any(|(key, value)| has_mark(object, key, value))
}

/// Whether Flux never applies a change to an object.
pub fn is_never_updated(object: &Value) -> bool {
    is_never_applied(object) || has_mark(object, SSA, "IfNotPresent")
}

/// Whether Flux does not even create an object.
pub fn is_never_applied(object: &Value) -> bool {
    has_mark(object, RECONCILE, "disabled") || has_mark(object, SSA, "ignore")
}

/// Whether a label or an annotation with this key bears on deletion.
pub fn is_mark(key: &str) -> bool {
    key == FORCE || EXEMPTIONS.iter().any(|(exemption, _)| key == *exemption)
}

fn has_mark(object: &Value, key: &str, value: &str) -> bool {
    ["labels", "annotations"].iter().any(|section| object["metadata"][section][key].text().eq_ignore_ascii_case(value))
}
