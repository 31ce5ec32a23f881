//! What a publish refuses unless it is told otherwise. Flux deletes whatever is missing.

use super::Release;
use super::secrets::plain_text_field;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::render::unreadable_by_flux;
use crate::k8s::{Identity, annotations};
use crate::report::diff::Diff;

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

fn is_large_share(deleted: usize, before: usize) -> bool {
    deleted >= 3 && 2 * deleted > before || deleted >= 10 && 4 * deleted > before
}

/// `unreadable` are files that go away, and whose objects are missing from `diff`.
pub fn objections(release: &Release<'_>, diff: &Diff, unreadable: &[&str], goes_to_git: bool) -> Diagnostics {
    let (allowed, mut objections) = (release.permissions, Diagnostics::default());
    let mut object = |message: String, hint: &str| objections.push(Diagnostic::error(message).hint(hint));
    let (deleted, before) = (diff.deleted.len(), diff.deleted.len() + diff.changed + diff.unchanged);
    if release.tree.objects().is_empty() && !allowed.allow_empty {
        object("the render is empty, so Flux would delete everything".into(), "if that is meant, pass --allow-empty");
    }
    if !allowed.allow_deletions {
        let hint = "if that is meant, pass --allow-deletions";
        for identity in diff.deleted.iter().filter(|identity| PRECIOUS.contains(&(&identity.group, &identity.kind))) {
            object(format!("this would delete {identity}, and all that it holds"), hint);
        }
        for name in unreadable {
            object(format!("this would delete {name}, which cannot be read, so it may hold anything"), hint);
        }
        if is_large_share(deleted, before) && !release.tree.objects().is_empty() {
            object(format!("this would delete {deleted} of {before} objects"), hint);
        }
    }
    if release.project.may_be_partial() {
        object(
            "`unknowns: Partial` may leave children out, so it cannot be published".into(),
            "use `Fail` or `PassThrough`",
        );
    }
    for value in release.tree.objects().iter().map(|object| &object.value) {
        if value["metadata"]["annotations"].get(annotations::FUNCTION).is_some() {
            object(
                format!("{} names a function, which Flux cannot run", Identity::of(value)),
                "mark it local-config, or remove it from the resources",
            );
        }
        if let Some(fault) = unreadable_by_flux(value) {
            object(
                format!("{} {fault}, so Flux could not read the tree", Identity::of(value)),
                "mend it, or leave it out",
            );
        }
        if goes_to_git
            && !allowed.allow_plain_secrets
            && let Some(field) = plain_text_field(value)
        {
            object(
                format!("{} is not encrypted at {field}, and Git never forgets", Identity::of(value)),
                "encrypt it with SOPS, or pass --allow-plain-secrets",
            );
        }
    }
    objections
}
