//! The flags that lift a guard, and what the guards are given.

use crate::data::value::Value;
use crate::diagnostic::Diagnostics;
use crate::expand::Session;
use crate::report::diff::Comparison;
use crate::report::guards::{self, Overrides};

#[derive(clap::Args)]
#[command(next_help_heading = "Guards")]
pub struct Permissions {
    /// Publish even if there are no objects
    #[arg(long)]
    allow_empty: bool,
    /// Allow every deletion, and not only those that the config's allowDeletions names
    #[arg(long)]
    pub(super) allow_deletions: bool,
    /// Publish Secrets that are not encrypted
    #[arg(long)]
    pub(super) allow_plain_secrets: bool,
    /// Publish even if the destination was published from a newer commit
    #[arg(long)]
    pub(super) allow_older: bool,
}

/// What a release changes at its destination.
pub struct Review<'a> {
    pub comparison: Comparison,
    /// The objects that Flux would apply, apart from those of Kustomizations that do not change.
    pub objects: Vec<Value>,
    /// Each says what goes away though its objects are missing from the comparison.
    pub unknown_losses: Vec<String>,
    pub sessions: Vec<&'a Session>,
    /// What no flag can allow.
    pub faults: Diagnostics,
}

pub fn objections(review: &Review<'_>, allowed: &Permissions) -> Diagnostics {
    let shared = guards::Review {
        comparison: &review.comparison,
        objects: review.objects.iter().collect(),
        unknown_losses: &review.unknown_losses,
        sessions: review.sessions.clone(),
    };
    let overrides =
        Overrides { has_flags: true, allows_empty: allowed.allow_empty, allows_deletions: allowed.allow_deletions };
    let mut objections = guards::objections(&shared, overrides);
    objections.append(review.faults.clone());
    objections
}
