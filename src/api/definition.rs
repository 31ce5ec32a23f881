//! The `spec` of an `Expander`, which is a superset of kro's `ResourceGraphDefinition`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::value::Value;
use crate::k8s::{GROUP, Object, Scope};

pub const KIND: &str = "Expander";
pub const KRO_KIND: &str = "ResourceGraphDefinition";

pub fn is_definition(object: &Object) -> bool {
    object.is(GROUP, KIND) || object.is("kro.run", KRO_KIND)
}

/// The set of rules that a definition follows. Its kind decides which.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// A `ResourceGraphDefinition` means exactly what it means to kro.
    Kro,
    /// An `Expander` adds variables, values, computed keys, Starlark and modes.
    Expander,
}

impl Dialect {
    pub fn of_kind(kind: &str) -> Dialect {
        if kind == KRO_KIND { Dialect::Kro } else { Dialect::Expander }
    }
}

/// Says what one kind means.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    pub schema: KindSpec,
    /// The names of the libraries whose types and variables this definition uses.
    #[serde(default)]
    pub imports: Vec<String>,
    /// Conditions under which a parent is refused, or gets a warning.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Named values, each of which may read those before it. Expressions read them as `vars.NAME`.
    #[serde(default)]
    pub variables: Vec<Variable>,
    /// Templates of the children, with `${CEL}` expressions.
    #[serde(default)]
    pub resources: Vec<Resource>,
    /// A Starlark module that makes the children, in place of `resources`.
    pub starlark: Option<Script>,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub update: Update,
    /// The kinds that a live Starlark definition may make. Templates imply theirs, and list one only to say how it is
    /// updated.
    #[serde(default)]
    pub child_kinds: Vec<ChildKind>,
}

/// The kind that is defined, and its fields.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindSpec {
    /// The API group. Default: `kro.run`.
    #[serde(default = "kro_group")]
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$"))]
    pub group: String,
    /// The version alone, such as `v1` or `v1alpha1`.
    pub api_version: String,
    pub kind: String,
    pub scope: Option<Scope>,
    /// What the kind is for, for its CRD and its reference page.
    pub description: Option<String>,
    /// Marks this version as deprecated. The text tells users what to do instead.
    #[schemars(length(min = 1, max = 200))]
    pub deprecated: Option<String>,
    /// The name of the resource, if it is not the kind's English plural.
    #[schemars(regex(pattern = r"^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    pub plural: Option<String>,
    /// The fields of the parent's `spec`, in SimpleSchema.
    pub spec: Option<Value>,
    /// Named SimpleSchema types.
    pub types: Option<BTreeMap<String, Value>>,
    /// The schema of the whole parent, as in a CRD, in place of `spec`.
    #[serde(rename = "openAPIV3Schema")]
    pub open_api_v3_schema: Option<Value>,
    /// Expressions for the status of a live parent.
    pub status: Option<BTreeMap<String, Value>>,
    /// The columns that `kubectl get` shows, for the generated CRD.
    #[serde(default)]
    pub additional_printer_columns: Vec<Value>,
    /// Short names of the kind, for the generated CRD.
    #[serde(default)]
    #[schemars(inner(regex(pattern = r"^[a-z]([-a-z0-9]*[a-z0-9])?$")))]
    pub short_names: Vec<String>,
    /// Categories such as `all`, for the generated CRD.
    #[serde(default)]
    pub categories: Vec<String>,
    /// Labels and annotations of the generated CRD.
    pub metadata: Option<Value>,
}

pub const DEFAULT_GROUP: &str = "kro.run";

fn kro_group() -> String {
    DEFAULT_GROUP.into()
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    #[schemars(regex(pattern = r"^[a-zA-Z_][a-zA-Z0-9_]*$"))]
    pub name: String,
    /// Any value, with `${CEL}` expressions.
    pub value: Value,
}

/// Give exactly one of `refuse` and `warn`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// A `${CEL}` condition, which sees `schema`, `values` and `vars`.
    pub when: String,
    /// The text of the error. It may have `${CEL}` in it.
    pub refuse: Option<String>,
    /// The text of the warning. It may have `${CEL}` in it.
    pub warn: Option<String>,
    /// The field of the parent whose line the message points at, such as `spec.replicas`.
    pub field: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resource {
    /// The name by which other expressions read this resource, in lowerCamelCase.
    pub id: String,
    /// The child.
    pub template: Option<Value>,
    /// An object to read rather than to make.
    pub external_ref: Option<ExternalRef>,
    /// Conditions that must all hold, or this resource and all that read it are left out.
    #[serde(default)]
    pub include_when: Vec<String>,
    /// Conditions for which dependent resources wait in a cluster.
    #[serde(default)]
    pub ready_when: Vec<String>,
    /// One child for each combination of items, each entry written `name: ${list}`.
    #[serde(default)]
    #[schemars(length(max = 10))]
    pub for_each: Vec<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[allow(dead_code, reason = "it is compiled from the written value; the fields are for the schema")]
pub struct ExternalRef {
    pub api_version: String,
    pub kind: String,
    pub metadata: ExternalMetadata,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "as for `ExternalRef`")]
pub struct ExternalMetadata {
    /// One object, by default in the parent's namespace.
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// A label selector for a list of objects, by default in all namespaces.
    pub selector: Option<Value>,
}

/// A Starlark module. Give either its source or its file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "as for `ExternalRef`")]
pub struct Script {
    /// A file beside this one, or else a key of a ConfigMap labelled `krm-expand.dev/modules`.
    pub file: Option<String>,
    pub source: Option<String>,
}

/// Where parents expand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Mode {
    /// Parents expand at build time.
    #[default]
    Build,
    /// Parents expand in the cluster. At build time they are validated and passed through.
    Live,
}

/// When the children of an existing parent change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Update {
    /// The children follow the current definition.
    #[default]
    Always,
    /// The children keep their expansion until the parent's spec changes.
    OnParentChange,
    /// The children keep their first expansion for good.
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindRef {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChildKind {
    pub api_version: String,
    pub kind: String,
    /// How a child of this kind is changed in a cluster.
    pub update_strategy: Option<UpdateStrategy>,
}

impl ChildKind {
    pub fn to_ref(&self) -> KindRef {
        KindRef { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }
}

/// It has the fields of Metacontroller's `updateStrategy`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UpdateStrategy {
    pub method: UpdateMethod,
    /// What a rolling update waits for before it goes on to the next child.
    #[serde(default)]
    pub status_checks: StatusChecks,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum UpdateMethod {
    /// The child is updated. This is the default for most kinds.
    InPlace,
    /// The child is deleted and created anew. This is the default for Jobs and the like.
    Recreate,
    /// The child is left as it is until someone deletes it.
    OnDelete,
    /// The children are updated one at a time.
    RollingInPlace,
    /// The children are recreated one at a time.
    RollingRecreate,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusChecks {
    #[serde(default)]
    pub conditions: Vec<ConditionCheck>,
}

/// A condition that a child must have. A field that is left out may have any value.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConditionCheck {
    #[serde(rename = "type")]
    pub type_: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
