//! The address of a repository in a registry.

use std::fmt;

const MAX_TAG_LENGTH: usize = 128;
const ADDRESS_HINT: &str =
    "write it as oci://HOST/REPOSITORY or oci://HOST/REPOSITORY:TAG, with the repository in lower case";

/// The address `oci://HOST/REPOSITORY`.
#[derive(Clone, Debug)]
pub struct Address {
    pub(super) host: String,
    pub(super) repository: String,
    /// The tag or digest that followed the repository, without its `:` or `@`.
    pub suffix: Option<String>,
}

impl Address {
    /// No registry is implied, so that nothing is ever pushed to a host that was not named.
    pub fn parse(text: &str) -> Result<Address, String> {
        let Some((host, rest)) = text.strip_prefix("oci://").and_then(|rest| rest.split_once('/')) else {
            return Err(ADDRESS_HINT.to_owned());
        };
        let (repository, suffix) = if let Some((name, digest)) = rest.split_once('@') {
            // A digest outranks a tag that is written before it.
            (name.split(':').next().unwrap_or(name), Some(digest))
        } else if let Some((name, tag)) = rest.split_once(':') {
            (name, Some(tag))
        } else {
            (rest, None)
        };
        let is_valid_host = !host.is_empty() && !host.contains('@');
        if !is_valid_host || !repository.split('/').all(is_path_component) || suffix == Some("") {
            return Err(ADDRESS_HINT.to_owned());
        }
        Ok(Address { host: host.into(), repository: repository.into(), suffix: suffix.map(str::to_owned) })
    }

    pub(super) fn is_docker_hub(&self) -> bool {
        matches!(self.host.as_str(), "docker.io" | "index.docker.io" | "registry-1.docker.io")
    }

    /// Returns the name by which other programs know an artifact in this repository.
    pub(super) fn with_digest(&self, digest: &str) -> String {
        let host = if self.is_docker_hub() { "index.docker.io" } else { &self.host };
        format!("{host}/{}@{digest}", self.repository)
    }
}

fn is_path_component(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte))
}

pub(super) fn is_tag(text: &str) -> bool {
    text.len() <= MAX_TAG_LENGTH
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// An address prints without its suffix.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "oci://{}/{}", self.host, self.repository)
    }
}
