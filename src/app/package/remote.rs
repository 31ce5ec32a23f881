//! Moves packages to and from a registry, and into a vendored folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use semver::{Prerelease, Version, VersionReq};

use super::Bundle;
use super::bundle::LAYER_TYPE;
use crate::app::io::registry::{Address, Registry};
use crate::app::project::Lock;
use crate::app::project::lock::{LOCK, Origin};

/// A tag cannot hold `+`.
fn tag(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

/// Returns false if that very package was there already.
pub fn push(bundle: &Bundle, address: &Address, plain_http: bool) -> Result<bool> {
    let (artifact, tag) = (bundle.artifact(), tag(&bundle.version));
    ensure!(
        address.suffix.as_ref().is_none_or(|given| *given == tag),
        "the tag is the package's version, {tag}; leave it out"
    );
    let registry = Registry::open(address, plain_http)?;
    match registry.find(&tag)? {
        None => registry.push(&artifact, &tag).map(|()| true),
        Some(found) if found.digest == artifact.digest() => Ok(false),
        Some(found) => bail!(
            "{address} has version {} already, as {}; a version is never overwritten, so raise it in package.yaml",
            bundle.version,
            found.digest
        ),
    }
}

/// `range` is a version, a range of versions, or a digest. `exactly` overrides it for this once.
pub fn fetch(source: &str, range: &str, exactly: Option<&str>, plain_http: bool) -> Result<(Bundle, Lock)> {
    let (bundle, digest) = if source.starts_with("oci://") {
        let address = Address::parse(source).map_err(|reason| anyhow!(reason))?;
        let registry = Registry::open(&address, plain_http)?;
        let (wanted, version) = match exactly.or(range.starts_with("sha256:").then_some(range)) {
            Some(digest) => (digest.to_owned(), None),
            None => choose(&registry.tags()?, range)
                .map(|version| (tag(&version), Some(version)))
                .with_context(|| address.to_string())?,
        };
        let found = registry.find(&wanted)?.with_context(|| format!("{address} has no {wanted}"))?;
        let bundle = Bundle::open(registry.layer(&found, LAYER_TYPE)?)?;
        ensure!(
            version.is_none_or(|version| version == bundle.version),
            "{address}:{wanted} holds version {}",
            bundle.version
        );
        (bundle, found.digest)
    } else {
        let bundle = Bundle::open(
            fs::read(source)
                .with_context(|| format!("cannot read {source}; a registry's address starts with oci://"))?,
        )?;
        let digest = bundle.artifact().digest();
        ensure!(exactly.is_none_or(|locked| locked == digest), "{source} is no longer the locked package");
        (bundle, digest)
    };
    let origin = Origin { digest, source: source.to_owned(), range: range.to_owned(), plain_http };
    let lock = Lock::new(&bundle.name, &bundle.version.to_string(), &bundle.files, origin);
    Ok((bundle, lock))
}

/// The highest match. As in Flux, pre-releases count only if the range itself names one.
fn choose(tags: &[String], range: &str) -> Result<Version> {
    let mut versions: Vec<Version> =
        tags.iter().filter_map(|tag| Version::parse(&tag.replace('_', "+")).ok()).collect();
    versions.sort();
    let found = match Version::parse(&range.strip_prefix('v').unwrap_or(range).replace('_', "+")) {
        Ok(exact) => versions.iter().find(|version| **version == exact),
        Err(_) => {
            let separated = range.replace(',', " ").split_whitespace().fold(String::new(), |text, word| {
                let gap = if text.ends_with(|c: char| c.is_alphanumeric() || c == '*') { "," } else { "" };
                format!("{text}{gap}{word}")
            });
            let wanted = VersionReq::parse(&separated)
                .map_err(|error| anyhow!("`{range}` is neither a version nor a range such as ^1.2: {error}"))?;
            let admits_pre = wanted.comparators.iter().any(|comparator| !comparator.pre.is_empty());
            let is_named = |version: &Version| {
                wanted.comparators.iter().any(|own| {
                    !own.pre.is_empty()
                        && (own.major, own.minor, own.patch)
                            == (version.major, Some(version.minor), Some(version.patch))
                })
            };
            let as_release = |version: &Version| Version { pre: Prerelease::EMPTY, ..version.clone() };
            versions.iter().rfind(|version| {
                wanted.matches(version) || admits_pre && !is_named(version) && wanted.matches(&as_release(version))
            })
        }
    };
    let latest: Vec<String> = versions.iter().rev().take(10).map(Version::to_string).collect();
    found.cloned().with_context(|| {
        format!(
            "no version matches `{range}`; {}",
            if latest.is_empty() { "there are none".into() } else { format!("the latest are {}", latest.join(", ")) }
        )
    })
}

/// Replaces `folder` whole. Without `force`, only an unedited vendored copy is replaced.
pub fn vendor(bundle: &Bundle, lock: &Lock, folder: &Path, force: bool) -> Result<()> {
    let is_empty = fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_empty || folder.join(LOCK).is_file(),
        "{} is not a vendored package; choose an empty folder",
        folder.display()
    );
    if !force {
        Lock::read(folder)?.iter().try_for_each(|old| old.verify(folder))?;
    }
    let folder = crate::app::io::files::tidy(&std::path::absolute(folder)?);
    let parent = folder.parent().context("a package cannot be vendored at the root")?;
    fs::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(".krm-expand").tempdir_in(parent)?;
    let (new, old, lock) = (staging.path().join("new"), staging.path().join("old"), lock.text().into_bytes());
    for (name, content) in bundle.files.iter().map(|(name, content)| (name.as_str(), content)).chain([(LOCK, &lock)]) {
        let file = new.join(name);
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&file, content))
            .with_context(|| format!("cannot write {name}"))?;
    }
    if folder.exists() {
        fs::rename(&folder, &old)?;
    }
    fs::rename(&new, &folder)
        .inspect_err(|_| _ = fs::rename(&old, &folder))
        .with_context(|| format!("cannot write {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_match_is_chosen() {
        let tags = ["1.0.0", "1.2.0", "1.10.0", "1.11.0-rc.1", "2.0.0_build", "latest"].map(String::from);
        let cases = [
            ("*", "2.0.0+build"),
            ("1.2.0", "1.2.0"),
            ("^1", "1.10.0"),
            ("1.2.x", "1.2.0"),
            (">= 1.0 <1.10", "1.2.0"),
            ("^1.0.0-0", "1.11.0-rc.1"),
        ];
        for (range, expected) in cases {
            assert_eq!(choose(&tags, range).unwrap().to_string(), expected, "{range}");
        }
        for range in ["1.1.0", ">=1.11.0-rc.2, <2", "newest"] {
            assert!(choose(&tags, range).is_err(), "{range}");
        }
    }
}
