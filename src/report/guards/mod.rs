//! What must not reach Flux without intent. `publish` and the sidecar enforce this, and `diff` shows it.

mod deletions;
mod parents;
mod stub;

pub use deletions::is_precious;
pub use stub::stub_of;

use super::diff::Comparison;
use crate::api::config::Unknowns;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Session;
use crate::host::render::unreadable_by_flux;
use crate::k8s::{Identity, annotations};
use deletions::Losses;

/// The flags that allow what the guards would refuse.
#[derive(Clone, Copy, Default)]
pub struct Overrides {
    /// Whether the user could give them, which is not so in the sidecar.
    pub has_flags: bool,
    pub allows_empty: bool,
    pub allows_deletions: bool,
}

/// What the guards judge.
pub struct Review<'a> {
    pub comparison: &'a Comparison,
    /// The objects that Flux would apply, apart from those of Kustomizations that do not change.
    pub objects: Vec<&'a Value>,
    /// Each says what goes away though its objects are missing from the comparison.
    pub unknown_losses: &'a [String],
    /// The runs that have made the new side. They have its configs and its definitions.
    pub sessions: Vec<&'a Session>,
}

pub fn objections(review: &Review<'_>, overrides: Overrides) -> Diagnostics {
    let mut losses = Losses::of(review);
    parents::judge(review, &mut losses, overrides);
    losses.judge(overrides);
    let mut objections = losses.into_refusals(overrides);

    let mut refuse = |message: String, hint: &str| objections.push(Diagnostic::error(message).hint(hint));
    if !overrides.allows_deletions {
        for message in review.unknown_losses {
            refuse(message.clone(), "if that is meant, pass --allow-deletions");
        }
    }
    if review.sessions.iter().any(|session| session.config.unknowns == Unknowns::Partial) {
        refuse(
            "`unknowns: Partial` may leave children out, which Flux would prune".into(),
            "use `Fail` or `PassThrough`",
        );
    }
    for object in &review.objects {
        if object["metadata"]["annotations"].get(annotations::FUNCTION).is_some() {
            let hint = "mark it local-config, or remove it from the resources";
            refuse(format!("{} names a function, which Flux cannot run", Identity::of(object)), hint);
        }
        if let Some(fault) = unreadable_by_flux(object) {
            let message = format!("{} {fault}, so Flux could not read the tree", Identity::of(object));
            refuse(message, "mend it, or leave it out");
        }
    }
    objections
}
