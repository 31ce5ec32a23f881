//! A render as the artifact that Flux's OCIRepository reads.

use anyhow::{Result, ensure};

use super::{Provenance, Published, Release};
use crate::app::io::archive::{self, Files};
use crate::app::io::registry::{Address, Artifact, Registry};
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
    let registry = Registry::open(address, plain_http)?;
    let current = registry.find(tag)?;
    let named = previous.map(|previous| registry.find(previous)).transpose()?;
    ensure!(!matches!(named, Some(None)), "{address} has no {}", previous.unwrap_or_default());
    let old = named
        .flatten()
        .as_ref()
        .or(current.as_ref())
        .map(|found| archive::unpack(&registry.layer(found, LAYER_TYPE)?))
        .transpose()?;
    let files = release.files()?;
    let diff = release.review(&old.unwrap_or_default(), &files, false)?;
    let artifact = artifact(&release.provenance, &files)?;
    let digest = artifact.digest();
    let moved = !release.dry_run && current.is_none_or(|current| current.digest != digest);
    if moved {
        registry.push(&artifact, tag)?;
    }
    Ok(Published { diff, id: (!release.dry_run).then_some(digest), moved })
}

fn artifact(provenance: &Provenance, files: &Files) -> Result<Artifact> {
    let annotations = [
        ("org.opencontainers.image.created", Some(CREATED.to_owned())),
        ("org.opencontainers.image.source", provenance.source.clone()),
        ("org.opencontainers.image.revision", provenance.revision.clone()),
        ("krm-expand.dev/packages", Some(provenance.packages.join(", ")).filter(|packages| !packages.is_empty())),
    ];
    let config = literal!({"architecture": "", "created": CREATED, "os": "", "rootfs": {"type": "layers", "diff_ids": []}, "config": {}});
    Ok(Artifact {
        config: (CONFIG_TYPE, config.to_string().into_bytes()),
        layer: (LAYER_TYPE, archive::pack(files)?),
        annotations: annotations.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
    })
}
