//! A render as the artifact that Flux's OCIRepository reads.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Content, Destination, Origin, Provenance, Published, Release};
use crate::app::io::archive;
use crate::app::io::registry::{Access, Address, Artifact, Found, Registry, Signing};
use crate::app::io::tree::{Entries, Entry, Format, INDEX, Index};
use crate::data::value::literal;
use crate::diagnostic::{Diagnostic, Diagnostics};

const CONFIG_TYPE: &str = "application/vnd.cncf.flux.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";
const CREATED: &str = "1970-01-01T00:00:00Z";
const SOURCE: &str = "org.opencontainers.image.source";
const REVISION: &str = "org.opencontainers.image.revision";
const SOURCE_TIME: &str = "krm-expand.dev/source-time";
/// Each takes a download.
const MAX_TAGS_READ: usize = 10;

/// The guards compare with `previous`, or else with what the tag holds now. For a new tag they look for the last one.
pub fn publish(
    release: &Release<'_>,
    address: &Address,
    previous: Option<&str>,
    plain_http: bool,
    signing: Option<&Signing>,
) -> Result<Published> {
    let tag = address.suffix.as_deref().unwrap_or("latest");
    ensure!(!tag.starts_with("sha256:"), "publish to a tag, not to a digest");
    let registry = Registry::open(address, if release.dry_run { Access::Pull } else { Access::Push }, plain_http)?;
    let current = registry.find(tag)?;
    let destination = match (previous, &current) {
        (Some(previous), _) => {
            read(&registry, &registry.find(previous)?.with_context(|| format!("{address} has no {previous}"))?)?
        }
        (None, Some(current)) => read(&registry, current)?,
        (None, None) => last_publish(release, &registry, tag)?,
    };
    let (entries, comparison) = release.review(&destination)?;
    let artifact = artifact(&release.provenance, &entries)?;
    if release.dry_run {
        return Ok(Published { comparison, id: None, moved: false });
    }
    let moved = registry.push(&artifact, tag, current.as_ref(), signing)?;
    Ok(Published { comparison, id: Some(artifact.digest()), moved })
}

fn read(registry: &Registry, found: &Found) -> Result<Destination<'static>> {
    let [source, revision, time] = [SOURCE, REVISION, SOURCE_TIME].map(|key| found.annotation(key).to_owned());
    let mut destination = Destination { origin: Origin { source, revision, time }, ..Destination::default() };
    let files = match archive::unpack(&registry.layer(found, LAYER_TYPE)?) {
        Ok(files) => files,
        Err(error) => {
            destination.unreadable =
                Some(format!("what is there cannot be read, so this may delete anything: {error:#}"));
            return Ok(destination);
        }
    };
    if let Some(index) = files.get(INDEX) {
        destination.format = Some(Index::parse(&String::from_utf8_lossy(index), Path::new(INDEX))?.format);
    }
    destination.owned = files.into_iter().map(|(path, content)| (path, Entry::file(content))).collect();
    Ok(destination)
}

/// Returns what Flux most likely reads until it moves to the new tag. The trees of other cluster folders do not count.
fn last_publish(release: &Release<'_>, registry: &Registry, tag: &str) -> Result<Destination<'static>> {
    let version_of = |tag: &str| semver::Version::parse(&tag.trim_start_matches('v').replace('_', "+")).ok();
    // cosign keeps signatures under tags of this form.
    let mut tags: Vec<String> = registry.tags()?.into_iter().filter(|other| !other.starts_with("sha256-")).collect();
    let own_version = version_of(tag);
    let is_ordered = own_version.is_some() && tags.iter().any(|other| version_of(other).is_some());
    if is_ordered {
        tags.retain(|other| version_of(other).is_some());
        tags.sort_by_key(|other| Reverse((version_of(other) < own_version, version_of(other))));
    }

    let mut candidates: Vec<(&str, String, Destination<'_>)> = Vec::new();
    for other in tags.iter().take(MAX_TAGS_READ) {
        let Some(found) = registry.find(other)? else { continue };
        if candidates.iter().any(|(_, digest, _)| *digest == found.digest) {
            continue;
        }
        let destination = read(registry, &found)?;
        if let (Some(Format::Hydrated { cluster: theirs }), Content::Hydrated { cluster, .. }) =
            (&destination.format, &release.content)
            && *theirs != cluster.folder
        {
            continue;
        }
        if is_ordered {
            return Ok(destination);
        }
        candidates.push((other, found.digest, destination));
    }
    if candidates.len() <= 1 && tags.len() <= MAX_TAGS_READ {
        return Ok(candidates.pop().map(|(_, _, destination)| destination).unwrap_or_default());
    }
    if release.permissions.allow_deletions {
        return Ok(Destination::default());
    }
    let message =
        format!("{tag} is a new tag, and the guards cannot tell which of the {} others Flux reads", tags.len());
    let hint = "name that one with --previous TAG; if there is none, pass --allow-deletions";
    Err(Diagnostics::from(Diagnostic::error(message).hint(hint)).into())
}

fn artifact(provenance: &Provenance, entries: &Entries) -> Result<Artifact> {
    let mut annotations = vec![("org.opencontainers.image.created", CREATED.to_owned())];
    if let Some(source) = &provenance.source {
        annotations.push((SOURCE, source.clone()));
    }
    if let Some(revision) = &provenance.revision {
        annotations.push((REVISION, revision.clone()));
    }
    if let Some(time) = provenance.time() {
        annotations.push((SOURCE_TIME, time));
    }
    if !provenance.packages.is_empty() {
        annotations.push(("krm-expand.dev/packages", Vec::from_iter(provenance.packages.clone()).join(", ")));
    }
    let root_file_system = literal!({"type": "layers", "diff_ids": []});
    let config = literal!({"architecture": "", "created": CREATED, "os": "", "rootfs": root_file_system, "config": {}});
    Ok(Artifact {
        config: (CONFIG_TYPE, config.to_string().into_bytes()),
        layer: (LAYER_TYPE, archive::pack(&archive::files_of(entries)?)?),
        annotations: annotations.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
    })
}
