//! Publishing a hydrated repository. The guards judge what Flux would apply from it.

use anyhow::Result;

use super::guards::Review;
use super::{Destination, rendered};
use crate::app::io::tree::{Entries, Format};
use crate::app::project::flux::{Cluster, Repository};
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostics};
use crate::report::diff::{Changed, Comparison, Knowledge};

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
    let schemas = |object: &Value| cluster.schemas(None).of_object(object);
    let old = published.map(|(old, _)| old).unwrap_or_else(Changed::default);
    let comparison = match &destination.format {
        Some(Format::Hydrated { .. }) => cluster.compare(old, &new, None),
        None if destination.owned.is_empty() => cluster.compare(old, &new, None),
        Some(Format::Rendered) | None => {
            let (rendered, unreadable) = rendered::published_objects(&destination.owned, &Entries::new());
            unknown_losses.extend(unreadable);
            Comparison::of_objects(
                &rendered,
                &objects,
                Knowledge { schemas: &schemas, secrets: &cluster.session().secrets },
            )
        }
    };

    Ok(Review { comparison, objects, unknown_losses, sessions: cluster.sessions(), faults: Diagnostics::default() })
}
