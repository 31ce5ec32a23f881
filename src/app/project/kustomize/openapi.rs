//! Spares kustomize the parsing of its built-in OpenAPI document, which takes nine tenths of a small build's time.
//!
//! A strategic merge reads only the merge keys from that document. `scripts/merge-keys.py` has put those into a small
//! one. A key that it lacked would turn a merge into a replacement, so it serves only the releases whose keys it has.

use std::io;
use std::path::Path;

use super::program::version;
use crate::data::value::{Value, literal};

const MERGE_KEYS: &str = include_str!("merge-keys.json");
const RELEASES_WITH_THESE_KEYS: &str = ">=5.0.0, <5.9.0";
const FILE: &str = "krm-expand.merge-keys.json";

/// Makes `kustomization`, which will be written into `folder`, use the small document if that changes no result.
pub fn use_small_document(kustomization: &mut Value, folder: &Path) -> io::Result<()> {
    if version().is_some_and(has_these_keys) {
        std::fs::write(folder.join(FILE), MERGE_KEYS)?;
        kustomization.make_map().insert("openapi", literal!({"path": FILE}));
    }
    Ok(())
}

fn has_these_keys(version: &str) -> bool {
    let releases = semver::VersionReq::parse(RELEASES_WITH_THESE_KEYS).expect("the range is valid");
    semver::Version::parse(version.trim_start_matches('v')).is_ok_and(|version| releases.matches(&version))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_unknown_release_keeps_its_own_document() {
        assert!(super::has_these_keys("v5.8.1"));
        for version in ["v5.9.0", "v6.0.0", "(devel)", "{Version:kustomize/v4.5.7}", ""] {
            assert!(!super::has_these_keys(version), "{version}");
        }
    }
}
