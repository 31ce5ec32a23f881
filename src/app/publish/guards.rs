//! What a publish refuses unless it is told otherwise. Flux deletes whatever is missing.

use super::secrets::plain_text_field;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::render::unreadable_by_flux;
use crate::k8s::{Identity, annotations};
use crate::report::diff::Comparison;

/// Deleting one of these deletes data, or other objects.
const PRECIOUS: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("", "PersistentVolume"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

#[derive(clap::Args)]
#[command(next_help_heading = "Guards")]
pub struct Permissions {
    /// Publish even if there are no objects
    #[arg(long)]
    allow_empty: bool,
    /// Publish even if that deletes a Namespace, a volume, a CRD or a large share of the objects
    #[arg(long)]
    allow_deletions: bool,
    /// Commit Secrets that are not encrypted
    #[arg(long)]
    allow_plain_secrets: bool,
}

/// What the guards judge.
pub struct Review {
    pub comparison: Comparison,
    /// Whether Flux would apply no object at all.
    pub is_empty: bool,
    /// The objects that Flux would apply, apart from those of Kustomizations that do not change.
    pub objects: Vec<Value>,
    /// The Secrets whose data would be new to the destination.
    pub secrets: Vec<Value>,
    /// Each says what goes away though its objects are missing from the comparison.
    pub unknown_losses: Vec<String>,
    pub may_be_partial: bool,
    /// What no flag can allow.
    pub faults: Diagnostics,
}

pub fn objections(review: &Review, allowed: &Permissions, goes_to_git: bool) -> Diagnostics {
    let mut objections = Diagnostics::default();
    let mut refuse = |message: String, hint: &str| objections.push(Diagnostic::error(message).hint(hint));
    if review.is_empty && !allowed.allow_empty {
        refuse("the render is empty, so Flux would delete everything".into(), "if that is meant, pass --allow-empty");
    }
    if !allowed.allow_deletions {
        for message in grave_deletions(review) {
            refuse(message, "if that is meant, pass --allow-deletions");
        }
        for moved in review.comparison.moves.iter().filter(|moved| moved.may_be_pruned && is_precious(&moved.object)) {
            let message = format!(
                "{} moves from {} to {}, and the first may delete it, with all that it holds",
                moved.object, moved.from.title, moved.to.title
            );
            refuse(
                message,
                "first publish it with `kustomize.toolkit.fluxcd.io/prune: disabled`, or pass --allow-deletions",
            );
        }
    }
    if review.may_be_partial {
        refuse(
            "`unknowns: Partial` may leave children out, so it cannot be published".into(),
            "use `Fail` or `PassThrough`",
        );
    }
    for object in &review.objects {
        let identity = Identity::of(object);
        if object["metadata"]["annotations"].get(annotations::FUNCTION).is_some() {
            let hint = "mark it local-config, or remove it from the resources";
            refuse(format!("{identity} names a function, which Flux cannot run"), hint);
        }
        if let Some(fault) = unreadable_by_flux(object) {
            refuse(format!("{identity} {fault}, so Flux could not read the tree"), "mend it, or leave it out");
        }
    }
    if goes_to_git && !allowed.allow_plain_secrets {
        for secret in &review.secrets {
            if let Some(field) = plain_text_field(secret) {
                let message = format!("{} is not encrypted at {field}, and Git never forgets", Identity::of(secret));
                refuse(message, "encrypt it with SOPS, or pass --allow-plain-secrets");
            }
        }
    }
    objections.append(review.faults.clone());
    objections
}

fn is_precious(object: &Identity) -> bool {
    PRECIOUS.contains(&(&object.group, &object.kind))
}

fn grave_deletions(review: &Review) -> Vec<String> {
    let diff = &review.comparison.total;
    let mut messages = Vec::new();
    for identity in diff.deleted.iter().filter(|identity| is_precious(identity)) {
        messages.push(format!("this would delete {identity}, and all that it holds"));
    }
    messages.extend_from_slice(&review.unknown_losses);
    let deleted = diff.deleted.len();
    let before = deleted + diff.changed + diff.unchanged;
    let is_large_share = deleted >= 3 && 2 * deleted > before || deleted >= 10 && 4 * deleted > before;
    if is_large_share && !review.is_empty {
        messages.push(format!("this would delete {deleted} of {before} objects"));
    }
    messages
}
