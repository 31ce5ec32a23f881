//! Artifacts of one layer in an OCI registry.

mod address;
mod connection;
mod cosign;
mod credentials;
mod proxy;
mod transport;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK};
use reqwest::{Method, StatusCode, Url};

pub use address::Address;
pub use connection::Access;
use connection::Connection;
pub use cosign::{Signer, Signing};
use transport::Reply;

use super::archive;
use crate::data::encoding::digest;
use crate::data::value::{Value, literal};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// A registry hides a tag whose type is not accepted, and such a tag must not pass for absent.
const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_PAGES: usize = 1000;

/// A media type, and content of that type.
type Blob = (&'static str, Vec<u8>);

pub struct Artifact {
    pub config: Blob,
    pub layer: Blob,
    pub annotations: BTreeMap<String, String>,
}

impl Artifact {
    /// The digest is that of these very bytes, so their form must never change.
    fn manifest(&self) -> String {
        let manifest = literal!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": descriptor(&self.config),
            "layers": [descriptor(&self.layer)],
            "annotations": self.annotations,
        });
        manifest.to_string()
    }

    pub fn digest(&self) -> String {
        digest(self.manifest())
    }
}

fn descriptor((media_type, content): &Blob) -> Value {
    literal!({"mediaType": media_type, "size": content.len(), "digest": digest(content)})
}

/// An artifact that is in a registry. Only its manifest has been fetched.
pub struct Found {
    pub digest: String,
    manifest: Value,
}

impl Found {
    pub fn annotation(&self, key: &str) -> &str {
        self.manifest["annotations"][key].text()
    }
}

pub struct Registry {
    address: Address,
    plain_http: bool,
    connection: Connection,
}

impl Registry {
    pub fn open(address: &Address, access: Access, plain_http: bool) -> Result<Registry> {
        let connection = Connection::open(address, access, plain_http).with_context(|| address.to_string())?;
        Ok(Registry { address: address.clone(), plain_http, connection })
    }

    fn manifest_url(&self, tag_or_digest: &str) -> Result<Url> {
        let is_digest = tag_or_digest.strip_prefix("sha256:").is_some_and(address::is_tag);
        ensure!(is_digest || address::is_tag(tag_or_digest), "`{tag_or_digest}` is not a valid tag");
        self.connection.url(&format!("manifests/{tag_or_digest}"))
    }

    fn get(&self, url: Url) -> Result<Reply> {
        self.send(self.connection.request(Method::GET, url))
    }

    fn send(&self, request: reqwest::RequestBuilder) -> Result<Reply> {
        self.connection.send(request).with_context(|| self.address.to_string())
    }

    fn require_success(&self, reply: Reply) -> Result<Reply> {
        reply.into_success(&self.address.host).with_context(|| self.address.to_string())
    }

    /// Returns `None` only if the registry shows that there is no such thing. Any other failure is an error.
    pub fn find(&self, tag_or_digest: &str) -> Result<Option<Found>> {
        let request = self.connection.request(Method::GET, self.manifest_url(tag_or_digest)?);
        let reply = self.send(request.header(ACCEPT, ACCEPTED_TYPES))?;
        let is_digest = tag_or_digest.starts_with("sha256:");
        // Quay and Artifactory refuse the request for a tag that they lack, so there the list of tags decides.
        let may_be_absent = matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) && !is_digest;
        if reply.status == StatusCode::NOT_FOUND
            || (may_be_absent && self.tags().is_ok_and(|tags| !tags.iter().any(|tag| tag == tag_or_digest)))
        {
            return Ok(None);
        }
        let reply = self.require_success(reply)?;
        let found = Found { digest: digest(&reply.body), manifest: reply.json() };
        ensure!(found.manifest.get("layers").is_some(), "{}:{tag_or_digest} is not an artifact", self.address);
        ensure!(!is_digest || found.digest == tag_or_digest, "{} sent other content for {tag_or_digest}", self.address);
        Ok(Some(found))
    }

    /// Downloads the layer of the given type, and checks it against its digest.
    pub fn layer(&self, found: &Found, media_type: &str) -> Result<Vec<u8>> {
        let layers = found.manifest["layers"].items();
        let Some(layer) = layers.iter().find(|layer| layer["mediaType"].text() == media_type) else {
            bail!("{}@{} is some other artifact: it has no layer of type {media_type}", self.address, found.digest)
        };
        let size = layer["size"].as_int().unwrap_or(0).unsigned_abs();
        ensure!(size <= archive::MAX_BYTES, "{}@{} is too large", self.address, found.digest);
        let wanted = layer["digest"].text();
        let content = self.require_success(self.get(self.connection.url(&format!("blobs/{wanted}"))?)?)?.body;
        ensure!(digest(&content) == wanted, "{} sent other content for {wanted}", self.address);
        Ok(content)
    }

    /// Lists all tags. The address of each further page is the registry's own, since some put a token in it.
    pub fn tags(&self) -> Result<Vec<String>> {
        let mut tags = BTreeSet::new();
        let mut url = self.connection.url("tags/list")?;
        for page in 0..MAX_TAG_PAGES {
            let reply = self.get(url.clone())?;
            if page == 0 && reply.status == StatusCode::NOT_FOUND {
                return Ok(Vec::new());
            }
            let reply = self.require_success(reply)?;
            let listing = reply.json();
            ensure!(listing.as_map().is_some(), "{} answered with no list of tags", self.address);
            tags.extend(listing["tags"].items().iter().map(|tag| tag.text().to_owned()));
            match next_page(reply.header(LINK)) {
                Some(next) => url = url.join(next)?,
                None => return Ok(Vec::from_iter(tags)),
            }
        }
        bail!("{} has more than {MAX_TAG_PAGES} pages of tags", self.address)
    }

    /// Makes `tag` name the artifact, and returns false if it did already. `current` is what the caller found there.
    ///
    /// The tag moves in the last request, so a push that is cut short or cannot be signed leaves it where it was.
    pub fn push(
        &self,
        artifact: &Artifact,
        tag: &str,
        current: Option<&Found>,
        signing: Option<&Signing>,
    ) -> Result<bool> {
        let digest = artifact.digest();
        let current = current.map(|found| found.digest.as_str());
        let is_new = current != Some(&digest);
        if let Some(signing) = signing {
            signing.check()?;
        }
        if is_new {
            for (_, content) in [&artifact.layer, &artifact.config] {
                self.require_success(self.connection.upload(content).with_context(|| self.address.to_string())?)?;
            }
        }
        if let Some(signing) = signing {
            if is_new {
                self.put_manifest(artifact, &digest)?;
            }
            signing
                .sign(&self.address, &digest, self.plain_http)
                .with_context(|| format!("cannot sign {digest}, so {}:{tag} stays as it was", self.address))?;
            // Signing may take minutes, and the caller's checks hold only for what the tag named before.
            let now = self.find(tag)?.map(|found| found.digest);
            ensure!(
                now.as_deref() == current || now.as_deref() == Some(&digest),
                "someone else has pushed to {}:{tag} while this was being signed, so the tag was left to them",
                self.address
            );
        }
        if is_new {
            self.put_manifest(artifact, tag)?;
        }
        Ok(is_new)
    }

    fn put_manifest(&self, artifact: &Artifact, tag_or_digest: &str) -> Result<()> {
        let request = self.connection.request(Method::PUT, self.manifest_url(tag_or_digest)?);
        self.require_success(self.send(request.header(CONTENT_TYPE, MANIFEST_TYPE).body(artifact.manifest()))?)
            .map(drop)
    }
}

/// Reads an environment variable. As in Go, one that is empty counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads a header such as `</v2/a/tags/list?last=b>; rel="next"`.
fn next_page(link_header: &str) -> Option<&str> {
    let mut links = link_header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(url, _)| url)
}
