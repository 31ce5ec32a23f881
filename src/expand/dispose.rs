//! The one place that decides whether an input object comes out.
//!
//! No `match` here has a wildcard arm, so a new category does not compile until someone says what becomes of it.

#![deny(clippy::wildcard_enum_match_arm)]

use super::{HostPolicy, Origin};
use crate::api::config::Config;
use crate::k8s::Object;

/// What an input object has turned out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    /// The object is not ours.
    Unrelated,
    /// The object is a parent, and its children stand in for it.
    Expanded,
    /// The object is a parent that expands in a cluster, or the ResourceGraphDefinition that kro needs for that.
    LeftForCluster,
    /// The object is a parent that a patch deletes.
    DeletedByPatch,
    Definition,
    Library,
    Policy,
    Modules,
    PackageManifest,
    /// The object is the run's config, a copy of it, or one that only names the function.
    Config,
    /// The object is the run's config and is among kustomize's resources, where a later call must find it too.
    ConfigToHandOver,
    /// The object is a config that an earlier call under kustomize has used for other objects.
    ConfigOfEarlierCall,
    /// The object tells what a cluster holds for one of the children.
    Observation,
    /// The object is a child from an earlier run, and its parent has expanded again.
    EarlierChild,
    /// The object is a child from an earlier run, and its parent has been deleted.
    Orphan,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disposition {
    Emitted(Form),
    /// The object is a parent that has given way to its children. It may come out beside them.
    Expanded {
        kept_as: Option<Form>,
    },
    Consumed(Reason),
}

/// How an input object is written to the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    AsWritten,
    /// The object gains the annotation that keeps every tool from applying it.
    AsLocalConfig,
    /// The object loses the annotations that a host put on it as the function's config.
    WithoutHostAnnotations,
    /// The object is a config, and is rewritten for the next call of the function.
    ForNextCall,
}

/// Every reason for which an object may be missing from the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    DeletedByPatch,
    Definition,
    Library,
    Policy,
    Modules,
    PackageManifest,
    Config,
    FunctionConfig,
    LocalConfig,
    Observation,
    EarlierChild,
    Orphan,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Reason::DeletedByPatch => "a patch deletes it",
            Reason::Definition => "it is a definition",
            Reason::Library => "it is a library of types and variables",
            Reason::Policy => "it is a policy",
            Reason::Modules => "it holds Starlark modules",
            Reason::PackageManifest => "it is a package's manifest",
            Reason::Config => "it is a config",
            Reason::FunctionConfig => "it is the function's config",
            Reason::LocalConfig => "it is marked as local configuration",
            Reason::Observation => "it is an observation of a child, which takes its place",
            Reason::EarlierChild => "it is a child from an earlier run, and its parent has expanded again",
            Reason::Orphan => "it is a child from an earlier run, and its parent is gone",
        }
    }
}

pub fn dispose(
    object: &Object,
    origin: Origin,
    category: Category,
    policy: HostPolicy,
    config: &Config,
) -> Disposition {
    let (is_item, is_function_config) = match origin {
        Origin::Listed | Origin::ConfigOfOtherStep | Origin::Subpackage => (true, false),
        Origin::LeftAlone | Origin::NeededByKustomize => (true, false),
        Origin::ListedFunctionConfig => (true, true),
        Origin::FunctionConfig => (false, true),
    };
    let keeps_source = is_item && policy.keeps_sources(config) || origin == Origin::NeededByKustomize;
    let keep_or_consume = |reason| {
        if keeps_source { Disposition::Emitted(Form::AsLocalConfig) } else { Disposition::Consumed(reason) }
    };
    let pass_through = if policy.output_is_applied() && object.is_local_config() {
        Disposition::Consumed(Reason::LocalConfig)
    } else {
        Disposition::Emitted(Form::AsWritten)
    };

    match category {
        Category::Unrelated if !is_item => Disposition::Consumed(Reason::FunctionConfig),
        Category::Unrelated => pass_through,
        Category::Expanded if keeps_source => Disposition::Expanded { kept_as: Some(Form::AsLocalConfig) },
        Category::Expanded => Disposition::Expanded { kept_as: None },
        // kustomize marks the function's config as local configuration, but this one is bound for the cluster.
        Category::LeftForCluster if !is_item || is_function_config && policy == HostPolicy::Kustomize => {
            Disposition::Emitted(Form::WithoutHostAnnotations)
        }
        Category::LeftForCluster => pass_through,
        Category::DeletedByPatch => keep_or_consume(Reason::DeletedByPatch),
        Category::Definition => keep_or_consume(Reason::Definition),
        Category::Library => keep_or_consume(Reason::Library),
        Category::Policy => keep_or_consume(Reason::Policy),
        Category::Modules => keep_or_consume(Reason::Modules),
        Category::PackageManifest => keep_or_consume(Reason::PackageManifest),
        // Without its config, the next render would take the parents that were dropped for deleted ones.
        Category::Config if is_item && policy == HostPolicy::Kpt => Disposition::Emitted(Form::AsLocalConfig),
        Category::Config => keep_or_consume(Reason::Config),
        Category::ConfigToHandOver => Disposition::Emitted(Form::ForNextCall),
        Category::ConfigOfEarlierCall => pass_through,
        // Only kpt accepts two objects with one identity, and there the observation is a file of the user's.
        Category::Observation if policy == HostPolicy::Kpt => keep_or_consume(Reason::Observation),
        Category::Observation => Disposition::Consumed(Reason::Observation),
        Category::EarlierChild => Disposition::Consumed(Reason::EarlierChild),
        Category::Orphan => Disposition::Consumed(Reason::Orphan),
    }
}

/// Returns why a child is left out, if it is. A function's host drops local configuration by itself.
pub fn reason_to_withhold_child(child: &crate::data::value::Value, policy: HostPolicy) -> Option<Reason> {
    if policy.output_is_applied() && crate::k8s::is_local_config(child) { Some(Reason::LocalConfig) } else { None }
}
