//! Moves packages to and from a registry, and into a vendored folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::bundle::LAYER_TYPE;
use super::{Bundle, versions, write_with_folders};
use crate::app::io::files;
use crate::app::io::registry::{Access, Address, Registry, Signer, Signing};
use crate::app::project::Lock;
use crate::app::project::lock::{LOCK, Origin};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::render::Builds;
use crate::report::breaking::breaking_changes;

/// Pushes a package under its version. Returns false if the registry had the same bytes there already.
pub fn push(bundle: &Bundle, address: &Address, plain_http: bool, signing: Option<&Signing>) -> Result<bool> {
    let artifact = bundle.artifact();
    let tag = versions::to_tag(&bundle.version);
    if let Some(given) = &address.suffix {
        ensure!(*given == tag, "the tag is the package's version, {tag}; leave it out");
    }
    let registry = Registry::open(address, Access::Push, plain_http)?;
    match registry.find(&tag)? {
        None => {
            registry.push(&artifact, &tag, None, signing)?;
            // A registry has no way to create a tag only if it is absent.
            let is_ours = registry.find(&tag)?.is_some_and(|found| found.digest == artifact.digest());
            ensure!(
                is_ours,
                "someone else has pushed version {} to {address} at the same time; raise it",
                bundle.version
            );
            Ok(true)
        }
        Some(found) if found.digest == artifact.digest() => registry.push(&artifact, &tag, Some(&found), signing),
        Some(found) => bail!(
            "{address} has version {} already, as {}; a version is never overwritten, so raise it in package.yaml",
            bundle.version,
            found.digest
        ),
    }
}

/// Warns of what a package breaks since the last release in the registry, unless its version admits to that.
pub fn check_compatibility(bundle: &Bundle, address: &Address, plain_http: bool) -> Result<Diagnostics> {
    let registry = Registry::open(address, Access::Push, plain_http)?;
    let tags = match registry.tags() {
        Ok(tags) => tags,
        Err(error) => return Ok(Diagnostic::warning(format!("cannot compare with earlier versions: {error:#}")).into()),
    };
    let Some(earlier) = versions::last_compatible(&tags, &bundle.version) else {
        return Ok(Diagnostics::default());
    };
    let tag = versions::to_tag(&earlier);
    let found = registry.find(&tag)?.with_context(|| format!("{address} lists {tag}, but does not have it"))?;
    let archive = registry.layer(&found, LAYER_TYPE)?;
    let old = match Bundle::open(archive).and_then(|old| old.load()) {
        Ok(old) => old,
        Err(error) => {
            return Ok(
                Diagnostic::warning(format!("cannot compare with {earlier}, which does not load: {error:#}")).into()
            );
        }
    };
    let hint = format!("keep it and mark it deprecated, or call this version {}", versions::next_breaking(&earlier));
    let mut warnings = Diagnostics::default();
    for mut warning in breaking_changes(&old.definitions(), &bundle.load()?.definitions()) {
        warning.message = format!("{} is not compatible with {earlier}: {}", bundle.version, warning.message);
        warnings.push(warning.hint(&hint));
    }
    Ok(warnings)
}

/// Fetches a package from a registry or an archive file, and returns it with its lock.
///
/// `range` is a version, a range of versions, or a digest. If `locked_digest` is given, that package is fetched
/// instead, but the lock still records `range`.
pub fn fetch(source: &str, range: &str, locked_digest: Option<&str>, plain_http: bool) -> Result<(Bundle, Lock)> {
    let (bundle, digest) = if source.starts_with("oci://") {
        fetch_from_registry(source, locked_digest.unwrap_or(range), plain_http)?
    } else {
        read_archive(source, locked_digest)?
    };
    let origin = Origin { digest, source: source.to_owned(), range: range.to_owned(), plain_http };
    let lock = Lock::new(&bundle.name, &bundle.version.to_string(), &bundle.files, origin);
    Ok((bundle, lock))
}

/// Checks that `signer` has signed the locked digest, and makes the lock remember the signer.
pub fn verify_signature(lock: &mut Lock, signer: Signer) -> Result<()> {
    let Ok(address) = Address::parse(&lock.source) else {
        bail!("{} must be signed, but an archive carries no signature; pull it from a registry", lock.name)
    };
    signer
        .verify(&address, &lock.digest, lock.plain_http)
        .with_context(|| format!("cannot verify that {} {} is signed by {signer}", lock.name, lock.version))?;
    lock.remember(signer);
    Ok(())
}

/// Returns the package and its digest.
fn fetch_from_registry(source: &str, range_or_digest: &str, plain_http: bool) -> Result<(Bundle, String)> {
    let address = Address::parse(source).map_err(|reason| anyhow!(reason))?;
    let registry = Registry::open(&address, Access::Pull, plain_http)?;
    let download = |reference: &str| -> Result<(Bundle, String)> {
        let found = registry.find(reference)?.with_context(|| format!("{address} has no {reference}"))?;
        Ok((Bundle::open(registry.layer(&found, LAYER_TYPE)?)?, found.digest))
    };
    if range_or_digest.starts_with("sha256:") {
        return download(range_or_digest);
    }
    let version = match versions::exact(range_or_digest) {
        Some(version) => version,
        None => versions::choose(&registry.tags()?, range_or_digest).with_context(|| address.to_string())?,
    };
    let tag = versions::to_tag(&version);
    let (bundle, digest) = download(&tag)?;
    ensure!(bundle.version == version, "{address}:{tag} holds version {}", bundle.version);
    Ok((bundle, digest))
}

/// Returns the package, and the digest that it would have in a registry.
fn read_archive(file: &str, locked_digest: Option<&str>) -> Result<(Bundle, String)> {
    let archive =
        fs::read(file).with_context(|| format!("cannot read {file}; a registry's address starts with oci://"))?;
    let bundle = Bundle::open(archive)?;
    let digest = bundle.artifact().digest();
    if let Some(locked_digest) = locked_digest {
        ensure!(locked_digest == digest, "{file} is no longer the locked package");
    }
    Ok((bundle, digest))
}

/// Replaces `folder` whole. Without `force`, only an unedited vendored copy is replaced.
pub fn vendor(bundle: &Bundle, lock: &Lock, folder: &Path, force: bool) -> Result<()> {
    ensure!(
        is_empty_or_missing(folder) || folder.join(LOCK).is_file(),
        "{} is not a vendored package; choose an empty folder",
        folder.display()
    );
    if !force && let Some(old_lock) = Lock::read(folder)? {
        old_lock.verify_all(folder)?;
    }

    // The new copy is written beside the folder and then renamed, so a failure leaves the old copy whole.
    let folder = files::tidy(&std::path::absolute(folder)?);
    let parent = folder.parent().context("a package cannot be vendored at the root")?;
    fs::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(".krm-expand").tempdir_in(parent)?;
    let new_copy = staging.path().join("new");
    let old_copy = staging.path().join("old");
    for (name, content) in &bundle.files {
        write_with_folders(&new_copy.join(name), content).with_context(|| format!("cannot write {name}"))?;
    }
    write_with_folders(&new_copy.join(LOCK), lock.text()).with_context(|| format!("cannot write {LOCK}"))?;

    if folder.exists() {
        fs::rename(&folder, &old_copy)?;
    }
    if let Err(error) = fs::rename(&new_copy, &folder) {
        // This puts the old copy back. It fails if there was none.
        _ = fs::rename(&old_copy, &folder);
        return Err(error).with_context(|| format!("cannot write {}", folder.display()));
    }
    Ok(())
}

fn is_empty_or_missing(folder: &Path) -> bool {
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !folder.exists(),
    }
}
