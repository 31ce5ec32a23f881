//! The flags that lift a guard, and the guards that only a publish needs.

use super::secrets::plain_text_field;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Session;
use crate::k8s::Identity;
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
    /// Commit Secrets that are not encrypted
    #[arg(long)]
    allow_plain_secrets: bool,
    /// Publish even if the destination was published from a newer commit
    #[arg(long)]
    pub(super) allow_older: bool,
}

/// What a release changes at its destination.
pub struct Review<'a> {
    pub comparison: Comparison,
    /// The objects that Flux would apply, apart from those of Kustomizations that do not change.
    pub objects: Vec<Value>,
    /// The Secrets whose data would be new to the destination.
    pub secrets: Vec<Value>,
    /// Each says what goes away though its objects are missing from the comparison.
    pub unknown_losses: Vec<String>,
    pub sessions: Vec<&'a Session>,
    /// What no flag can allow.
    pub faults: Diagnostics,
}

pub fn objections(review: &Review<'_>, allowed: &Permissions, goes_to_git: bool) -> Diagnostics {
    let shared = guards::Review {
        comparison: &review.comparison,
        objects: review.objects.iter().collect(),
        unknown_losses: &review.unknown_losses,
        sessions: review.sessions.clone(),
    };
    let overrides =
        Overrides { has_flags: true, allows_empty: allowed.allow_empty, allows_deletions: allowed.allow_deletions };
    let mut objections = guards::objections(&shared, overrides);
    if goes_to_git && !allowed.allow_plain_secrets {
        for secret in &review.secrets {
            if let Some(field) = plain_text_field(secret) {
                let message = format!("{} is not encrypted at {field}, and Git never forgets", Identity::of(secret));
                objections.push(Diagnostic::error(message).hint("encrypt it with SOPS, or pass --allow-plain-secrets"));
            }
        }
    }
    objections.append(review.faults.clone());
    objections
}
