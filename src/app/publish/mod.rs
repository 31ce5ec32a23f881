//! Hands a tree to Flux, as a Git branch or an OCI artifact. Either moves in one last step, so a reader sees the old
//! output or the new.

pub mod git;
mod guards;
mod hydrated;
pub mod oci;
mod provenance;
mod rendered;
mod secrets;
mod stored;

use anyhow::Result;

pub use guards::Permissions;
use provenance::Origin;
pub use provenance::Provenance;

use crate::app::io::tree::{Entries, Entry, Format, INDEX};
use crate::app::project::flux::Cluster;
use crate::diagnostic::Diagnostics;
use crate::host::render::{Project, Tree};
use crate::report::diff::Comparison;

/// A complete output that is ready to go.
pub struct Release<'a> {
    pub content: Content,
    pub provenance: Provenance,
    pub permissions: &'a Permissions,
    pub dry_run: bool,
    /// Shows warnings, or fails on them.
    pub accept_warnings: &'a dyn Fn(Diagnostics) -> Result<()>,
}

pub enum Content {
    /// Each object gets a file of its own.
    Rendered {
        project: Box<Project>,
        tree: Tree,
    },
    Hydrated {
        cluster: Box<Cluster>,
        entries: Entries,
    },
}

pub struct Published {
    pub comparison: Comparison,
    /// The commit or digest that now holds the output. It is `None` in a dry run.
    pub id: Option<String>,
    pub moved: bool,
}

/// What a branch or a tag holds before the release.
#[derive(Default)]
struct Destination<'a> {
    /// It is `None` if nothing of ours is there.
    format: Option<Format>,
    /// The files that the release replaces or removes, the index included.
    owned: Entries,
    /// Why the files that are there cannot be read.
    unreadable: Option<String>,
    /// The commit that they were published from.
    origin: Origin,
    /// The following are for a branch only: its name, the folder that is published to, and the paths of all its files.
    branch: Option<&'a str>,
    prefix: &'a str,
    all_paths: Vec<&'a str>,
}

impl Release<'_> {
    /// Returns the files to publish, their index included, and what they change. It fails if a guard objects.
    fn review(&self, destination: &Destination<'_>) -> Result<(Entries, Comparison)> {
        if !self.permissions.allow_older {
            self.provenance.refuse_to_replace_newer(&destination.origin)?;
        }
        let (format, mut entries, mut review) = match &self.content {
            Content::Rendered { project, tree } => {
                let entries = rendered::entries(tree, destination)?;
                let review = rendered::review(project, tree, &entries, destination);
                (Format::Rendered, entries, review)
            }
            Content::Hydrated { cluster, entries } => {
                (cluster.format(), entries.clone(), hydrated::review(cluster, destination, self.accept_warnings)?)
            }
        };
        review.unknown_losses.extend(destination.unreadable.clone());
        let mut objections = guards::objections(&review, self.permissions);
        if !self.permissions.allow_plain_secrets {
            objections.extend(secrets::objections(&entries, &destination.owned));
        }
        if objections.has_errors() {
            return Err(objections.into());
        }
        entries.insert(INDEX.to_owned(), Entry::file(format.index_text(entries.keys())));
        Ok((entries, review.comparison))
    }
}
