//! What a Flux Kustomization does to its objects between the build and the apply.

use std::collections::HashMap;

use super::{FluxKustomization, Variables};
use crate::data::value::Value;
use crate::k8s::Identity;

pub struct Delivery {
    /// What messages call the Kustomization.
    pub title: String,
    pub post_build: PostBuild,
    pub may_decrypt: bool,
    /// The objects that postBuild has changed, as they were before.
    pub before_post_build: HashMap<Identity, Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PostBuild {
    /// The Kustomization has no variable, so Flux leaves all text as it is.
    Absent,
    /// The repository gives some of its variables, and they have been filled in.
    Applied,
    /// Only the cluster has its variables.
    Pending,
    /// The Kustomization is not in the repository.
    Unknown,
}

impl Delivery {
    pub fn of(flux: &FluxKustomization, variables: &Variables) -> Delivery {
        let is_stand_in = flux.name().is_empty();
        let post_build = if is_stand_in {
            PostBuild::Unknown
        } else if variables.are_filled_in(flux.spec()) {
            PostBuild::Applied
        } else if variables.has_unknown() {
            PostBuild::Pending
        } else {
            PostBuild::Absent
        };
        let may_decrypt = is_stand_in || flux.spec()["decryption"]["provider"].text() == "sops";
        Delivery { title: flux.to_string(), post_build, may_decrypt, before_post_build: HashMap::new() }
    }
}
