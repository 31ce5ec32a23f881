//! Publishing a hydrated repository. The guards judge what Flux would apply from it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::guards::Review;
use super::{Content, Destination, rendered};
use crate::app::io::git;
use crate::app::io::tree::{Entries, Entry, Format};
use crate::app::project::flux::{Cluster, Repository};
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostics};
use crate::report::diff::{Changed, Comparison};

impl Content {
    /// Also returns the files that are left out. A CI job's folder may hold credentials that nobody told git to
    /// ignore, so a file that git does not track is published only if a build reads it.
    pub fn hydrated(cluster: Cluster) -> Result<(Content, Vec<String>)> {
        let untracked = cluster.repository.root.as_deref().map(untracked_files).unwrap_or_default();
        let in_use = cluster.files_in_use();
        let mut entries = Entries::new();
        let mut left_out = Vec::new();
        for (path, entry) in cluster.entries() {
            if untracked.contains(&path) && !in_use.contains(path.as_str()) {
                left_out.push(path);
            } else {
                let content =
                    entry.load().with_context(|| format!("cannot read {}", cluster.repository.name_of(&path)))?;
                entries.insert(path, Entry::new(entry.mode, content));
            }
        }
        Ok((Content::Hydrated { cluster: Box::new(cluster), entries }, left_out))
    }
}

/// Returns none if git tracks nothing there, since the folder is then no part of a Git repository.
fn untracked_files(root: &Path) -> HashSet<String> {
    if !git::run(root, &["ls-files", "-z"]).is_ok_and(|tracked| !tracked.is_empty()) {
        return HashSet::new();
    }
    let listed = git::run(root, &["ls-files", "-z", "--others", "--exclude-standard"]).unwrap_or_default();
    listed.split_terminator('\0').map(str::to_owned).collect()
}

pub(super) fn loss_of_cluster(folder: &str) -> String {
    format!("this would replace the hydrated tree of ./{folder}, which a cluster may be reading")
}

pub(super) fn review<'a>(
    cluster: &'a Cluster,
    destination: &Destination<'_>,
    accept_warnings: &dyn Fn(Diagnostics) -> Result<()>,
) -> Result<Review<'a>> {
    let mut unknown_losses = Vec::new();
    let mut published = None;
    match &destination.format {
        Some(Format::Hydrated { cluster: folder }) if *folder != cluster.folder => {
            unknown_losses.push(loss_of_cluster(folder))
        }
        Some(Format::Hydrated { .. }) => {
            let read = Cluster::read_hydrated(Repository::of(&destination.owned), &cluster.folder, cluster);
            match read.and_then(|old| Ok((old.value.changed_from(Some(cluster))?.value, old.value))) {
                Ok(old) => published = Some(old),
                Err(errors) => {
                    let cause = errors.diagnostics().iter().next().map(|error| error.one_line()).unwrap_or_default();
                    unknown_losses
                        .push(format!("the published tree does not build, so this may delete anything: {cause}"));
                }
            }
        }
        Some(Format::Rendered) | None => {}
    }

    let Checked { value: new, warnings } =
        cluster.changed_from(published.as_ref().map(|(_, old_cluster)| old_cluster))?;
    accept_warnings(warnings)?;
    let objects: Vec<Value> = new.objects().cloned().collect();
    let schemas = |object: &Value| cluster.openapi_of(object);
    let old = published.map(|(old, _)| old).unwrap_or_else(Changed::default);
    let comparison = match &destination.format {
        Some(Format::Hydrated { .. }) => cluster.compare(old.clone(), &new),
        None if destination.owned.is_empty() => cluster.compare(old.clone(), &new),
        Some(Format::Rendered) | None => {
            let (rendered, unreadable) = rendered::published_objects(&destination.owned, &Entries::new());
            unknown_losses.extend(unreadable);
            Comparison::of_objects(&rendered, &objects, &schemas)
        }
    };

    // A Secret that the branch has already can do no further harm.
    let is_secret = |object: &&Value| object["kind"].text() == "Secret";
    let published_secrets: HashSet<String> = old.objects().filter(is_secret).map(Value::to_string).collect();
    let mut secrets = cluster.local_secrets();
    secrets.extend(
        objects.iter().filter(is_secret).filter(|secret| !published_secrets.contains(&secret.to_string())).cloned(),
    );
    Ok(Review {
        comparison,
        objects,
        secrets,
        unknown_losses,
        sessions: cluster.sessions(),
        faults: Diagnostics::default(),
    })
}
