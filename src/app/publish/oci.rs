//! A render as the artifact that Flux's OCIRepository reads.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Destination, Provenance, Published, Release};
use crate::app::io::archive;
use crate::app::io::registry::{Access, Address, Artifact, Registry};
use crate::app::io::tree::{Entries, Entry, INDEX, Index};
use crate::data::value::literal;

const CONFIG_TYPE: &str = "application/vnd.cncf.flux.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";
const CREATED: &str = "1970-01-01T00:00:00Z";

/// The guards compare with `previous`, or else with what the tag holds now.
pub fn publish(
    release: &Release<'_>,
    address: &Address,
    previous: Option<&str>,
    plain_http: bool,
) -> Result<Published> {
    let tag = address.suffix.as_deref().unwrap_or("latest");
    ensure!(!tag.starts_with("sha256:"), "publish to a tag, not to a digest");
    let registry = Registry::open(address, if release.dry_run { Access::Pull } else { Access::Push }, plain_http)?;
    let current = registry.find(tag)?;
    let named = match previous {
        Some(previous) => Some(registry.find(previous)?.with_context(|| format!("{address} has no {previous}"))?),
        None => None,
    };
    let mut destination = Destination::default();
    if let Some(found) = named.as_ref().or(current.as_ref()) {
        let files = archive::unpack(&registry.layer(found, LAYER_TYPE)?)?;
        if let Some(index) = files.get(INDEX) {
            destination.format = Some(Index::parse(&String::from_utf8_lossy(index), Path::new(INDEX))?.format);
        }
        destination.owned = files.into_iter().map(|(path, content)| (path, Entry::file(content))).collect();
    }
    let (entries, comparison) = release.review(&destination)?;
    let artifact = artifact(&release.provenance, &entries)?;
    let digest = artifact.digest();
    let moved = !release.dry_run && current.is_none_or(|current| current.digest != digest);
    if moved {
        registry.push(&artifact, tag)?;
    }
    Ok(Published { comparison, id: if release.dry_run { None } else { Some(digest) }, moved })
}

fn artifact(provenance: &Provenance, entries: &Entries) -> Result<Artifact> {
    let mut annotations = vec![("org.opencontainers.image.created", CREATED.to_owned())];
    if let Some(source) = &provenance.source {
        annotations.push(("org.opencontainers.image.source", source.clone()));
    }
    if let Some(revision) = &provenance.revision {
        annotations.push(("org.opencontainers.image.revision", revision.clone()));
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
