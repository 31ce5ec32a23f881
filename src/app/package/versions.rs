//! How a package's versions are written as tags, and which of them a range chooses.

use anyhow::{Result, anyhow, bail};
use semver::{Comparator, Prerelease, Version, VersionReq};

/// An error lists at most this many of the versions that exist.
const MAX_LISTED: usize = 10;

/// A tag cannot hold `+`, so it has `_` instead.
pub fn to_tag(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

fn from_tag(tag: &str) -> Option<Version> {
    Version::parse(&tag.replace('_', "+")).ok()
}

/// Returns the version if `range` is just one.
pub fn exact(range: &str) -> Option<Version> {
    from_tag(range.strip_prefix('v').unwrap_or(range))
}

/// Returns the highest version among `tags` that matches `range`.
pub fn choose(tags: &[String], range: &str) -> Result<Version> {
    let mut versions: Vec<Version> = tags.iter().filter_map(|tag| from_tag(tag)).collect();
    versions.sort();
    versions.reverse();

    let requirement = parse_range(range)?;
    if let Some(version) = versions.iter().find(|version| satisfies(version, &requirement)) {
        return Ok(version.clone());
    }
    if versions.is_empty() {
        bail!("no version matches `{range}`; there are none");
    }
    let latest: Vec<String> = versions.iter().take(MAX_LISTED).map(Version::to_string).collect();
    bail!("no version matches `{range}`; the latest are {}", latest.join(", "))
}

/// Returns the highest release among `tags` whose users would get `version` through a caret range.
/// A pre-release promises nothing, so it does not count.
pub fn last_compatible(tags: &[String], version: &Version) -> Option<Version> {
    let is_compatible = |earlier: &Version| {
        let release = Version::new(version.major, version.minor, version.patch);
        earlier.pre.is_empty() && earlier < version && release < next_breaking(earlier)
    };
    tags.iter().filter_map(|tag| from_tag(tag)).filter(is_compatible).max()
}

/// Returns the first version that may break what `version` has promised. Before 1.0.0, that is the next minor one.
pub fn next_breaking(version: &Version) -> Version {
    if version.major == 0 {
        Version::new(0, version.minor.saturating_add(1), 0)
    } else {
        Version::new(version.major.saturating_add(1), 0, 0)
    }
}

/// Flux lets spaces separate the parts of a range, as in `>= 1.0 <2`, where the `semver` crate needs commas.
fn parse_range(range: &str) -> Result<VersionReq> {
    let mut with_commas = String::new();
    for word in range.replace(',', " ").split_whitespace() {
        let follows_version = with_commas.ends_with(|last: char| last.is_alphanumeric() || last == '*');
        if follows_version {
            with_commas.push(',');
        }
        with_commas += word;
    }
    VersionReq::parse(&with_commas)
        .map_err(|error| anyhow!("`{range}` is neither a version nor a range such as ^1.2: {error}"))
}

/// As in Flux, a range that names any pre-release admits the pre-releases of every version in the range.
/// The `semver` crate admits only those of the version that is named.
fn satisfies(version: &Version, requirement: &VersionReq) -> bool {
    if requirement.matches(version) {
        return true;
    }
    let pre_releases: Vec<&Comparator> = requirement.comparators.iter().filter(|bound| !bound.pre.is_empty()).collect();
    let is_same_release = |bound: &&Comparator| {
        bound.major == version.major && bound.minor == Some(version.minor) && bound.patch == Some(version.patch)
    };
    // For the version that is named, the crate has compared the pre-release parts, and its answer stands.
    if pre_releases.is_empty() || pre_releases.iter().any(is_same_release) {
        return false;
    }
    requirement.matches(&Version { pre: Prerelease::EMPTY, ..version.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_match_is_chosen() {
        let tags = ["1.0.0", "1.2.0", "1.10.0", "1.11.0-rc.1", "2.0.0_build", "latest"].map(String::from);
        let cases = [
            ("*", "2.0.0+build"),
            ("=1.2.0", "1.2.0"),
            ("^1", "1.10.0"),
            ("1.2.x", "1.2.0"),
            (">= 1.0 <1.10", "1.2.0"),
            ("^1.0.0-0", "1.11.0-rc.1"),
        ];
        for (range, expected) in cases {
            assert_eq!(choose(&tags, range).unwrap().to_string(), expected, "{range}");
        }
        for range in ["=1.1.0", ">=1.11.0-rc.2, <2", "newest"] {
            assert!(choose(&tags, range).is_err(), "{range}");
        }
    }
}
