//! `ExpandConfig`: the settings of one run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::deletions::AllowedDeletion;
use crate::data::value::{FieldPath, Map, Value};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::k8s::Object;
use crate::lang::validate::{Envelope, parse_typed};

pub const KIND: &str = "ExpandConfig";
/// The name under which the manual builds the Dockerfile.
pub const STOCK_IMAGE: &str = concat!("localhost/krm-expand:", env!("CARGO_PKG_VERSION"));

/// Returns whether the image is called `krm-expand`, in any registry and with any tag.
pub fn is_stock_image(image: &str) -> bool {
    image_name(image) == "krm-expand"
}

/// Returns an image's own name, without its registry, folders, tag or digest.
pub fn image_name(image: &str) -> &str {
    let last = image.rsplit('/').next().unwrap_or(image);
    last.split([':', '@']).next().unwrap_or(last)
}

/// Settings for one run of krm-expand.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// Data that definitions read, as `values` in CEL and as `ctx.values` in Starlark.
    #[schemars(with = "BTreeMap<String, Value>")]
    pub values: Value,
    /// Definitions, each a whole object or only its `spec`.
    pub definitions: Vec<Value>,
    /// Files or directories of definitions, relative to this file. A container cannot see them.
    pub paths: Vec<String>,
    /// Folders of CRDs, or of JSON Schemas as `GROUP/KIND_VERSION.json`, relative to this file. `check` and `diff` read them.
    pub schemas: Vec<String>,
    pub parents: Parents,
    /// Flux-style `${VAR}` variables, applied to parents before validation.
    pub substitute: BTreeMap<String, String>,
    pub limits: Limits,
    /// The namespace of parents that have none.
    pub default_namespace: String,
    /// Cluster-scoped kinds whose CRDs are not in the input, as `Kind.group`.
    pub cluster_scoped_kinds: Vec<String>,
    pub unknowns: Unknowns,
    /// Whether children of a ResourceGraphDefinition get those of kro's labels that need no cluster.
    pub kro_labels: bool,
    /// Whether live kinds expand at build time too, to show what a cluster would first get.
    pub expand_live: bool,
    /// What `--cluster` needs to know of a Flux repository.
    pub flux: Flux,
    /// Objects that the guards let Flux delete, as `Kind[.group]/[namespace/]name`. A `*` stands for any text.
    pub allow_deletions: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Flux {
    /// Further Flux sources that hold this repository. The Kustomizations that read them are followed too.
    pub sources: Vec<FluxSource>,
    /// Further folders that Flux builds, as under a ResourceSet, from the top of the repository. A `*` stands for any name.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FluxSource {
    /// The kind of the source. Default: any kind.
    pub kind: Option<FluxSourceKind>,
    pub name: String,
    /// The namespace of the source. Default: flux-system.
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum FluxSourceKind {
    GitRepository,
    #[serde(rename = "OCIRepository")]
    OciRepository,
    Bucket,
    ExternalArtifact,
}

impl FluxSourceKind {
    pub fn name(self) -> &'static str {
        match self {
            FluxSourceKind::GitRepository => "GitRepository",
            FluxSourceKind::OciRepository => "OCIRepository",
            FluxSourceKind::Bucket => "Bucket",
            FluxSourceKind::ExternalArtifact => "ExternalArtifact",
        }
    }
}

/// What becomes of parents, definitions and modules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Parents {
    /// This means `Keep` under kpt, where they are source files, and `Drop` elsewhere.
    #[default]
    Auto,
    /// The output leaves them out. Under an in-place `kpt fn render` this deletes their files.
    Drop,
    /// The output has them, marked as local configuration.
    Keep,
}

/// What becomes of a parent whose children need data that only a cluster has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Unknowns {
    /// The run fails and lists each blocked field.
    #[default]
    Fail,
    /// The parent passes through unexpanded, for a controller in the cluster.
    PassThrough,
    /// Only the children that are not blocked come out. Never use this in front of pruning.
    Partial,
}

/// Bounds on the expansion of one parent, its nested parents included.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Limits {
    /// Children of one parent. Default: 10,000.
    #[schemars(range(min = 1))]
    pub children: usize,
    /// Levels of nested kinds. Default: 16.
    #[schemars(range(min = 1, max = 200))]
    pub depth: usize,
    /// Size of all the children of one parent, in MiB. Default: 64.
    #[schemars(range(min = 1, max = 4096))]
    pub output_mib: usize,
    /// CEL work: steps, list items and eight-byte pieces of text. Default: 5,000,000.
    #[schemars(range(min = 1))]
    pub cel_cost: u64,
    /// Starlark calls and loop turns. Default: 10,000,000.
    #[schemars(range(min = 1))]
    pub starlark_steps: u64,
    /// Memory of one Starlark call, in MiB. Default: 64.
    #[schemars(range(min = 1, max = 65536))]
    pub starlark_mib: usize,
    /// Time of one Starlark call, for built-ins whose work the steps do not count. Default: 10.
    #[schemars(range(min = 1))]
    pub starlark_seconds: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            children: 10_000,
            depth: 16,
            output_mib: 64,
            cel_cost: 5_000_000,
            starlark_steps: 10_000_000,
            starlark_mib: 64,
            starlark_seconds: 10,
        }
    }
}

impl Config {
    pub fn parse(object: &Object, diagnostics: &mut Diagnostics) -> Config {
        match parse_typed::<Envelope<Config>>(&object.value) {
            Ok(envelope) => {
                let config: Config = envelope.spec.unwrap_or_default();
                for (index, entry) in config.allow_deletions.iter().enumerate() {
                    if let Err(reason) = AllowedDeletion::parse(entry) {
                        let field = FieldPath::of(&["spec", "allowDeletions"]).index(index);
                        diagnostics.push(FieldError::new(field, reason).in_object(object));
                    }
                }
                config
            }
            Err(problems) => {
                diagnostics.add_problems(problems, object);
                Config::default()
            }
        }
    }

    /// Sets the value at a dotted `key`. The text stays a string, unless it replaces a number or a
    /// boolean and reads as one.
    pub fn set(&mut self, key: &str, text: &str) {
        let keys: Vec<&str> = key.split('.').collect();
        let Some((last, above)) = keys.split_last() else { return };
        let slot = self.values.map_at(above).slot(last);
        *slot = match (&*slot, serde_json::from_str(text)) {
            (Value::Bool(_), Ok(flag @ Value::Bool(_))) => flag,
            (Value::Int(_) | Value::Float(_), Ok(number @ (Value::Int(_) | Value::Float(_)))) => number,
            _ => text.into(),
        };
    }

    /// Returns the values, as a map even if none were given.
    pub fn values(&self) -> Value {
        if self.values.is_null() { Map::new().into() } else { self.values.clone() }
    }
}
