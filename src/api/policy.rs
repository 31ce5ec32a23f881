//! `Policy`: what a team's folder may hold, and rules across objects.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::k8s::{GROUP, Object};

pub const KIND: &str = "Policy";

pub fn is_policy(object: &Object) -> bool {
    object.is(GROUP, KIND)
}

/// Rules that every command enforces. A kind is written as `Kind.group`, or as `Kind` in the core group.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// What the teams' folders may bring in. Of several rules for one file, the one with the most specific path counts.
    #[serde(default)]
    pub folders: Vec<Folder>,
    #[serde(default)]
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    /// A folder of the repository, and all below it. A `{name}` or a `*` stands for any text within one part of the path.
    #[schemars(length(min = 1))]
    pub path: String,
    /// What may be written or generated there. Without it, any kind may, apart from definitions, configs and policies.
    pub kinds: Option<Vec<String>>,
    /// Where those objects and their children may end up. An entry may have a `{name}` of the path, and `*`.
    pub namespaces: Option<Vec<String>>,
}

/// A rule for each object of a kind. Its expressions see `object`, `values` and `objects(KIND[, NAMESPACE])`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[serde(rename = "for")]
    pub kind: String,
    /// The condition under which the object is refused or warned of. Beside `unique`, it says which objects take part.
    pub when: Option<String>,
    /// A value that no other object may have. A list claims each of its items.
    pub unique: Option<String>,
    /// The message of an error.
    pub refuse: Option<String>,
    /// The message of a warning.
    pub warn: Option<String>,
    /// The field of the object that the message is about.
    pub field: Option<String>,
}
