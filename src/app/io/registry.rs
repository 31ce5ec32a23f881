//! Artifacts of one layer in an OCI registry.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::header::HeaderValue;

use super::{archive, net};
use crate::data::encoding::digest;
use crate::data::value::{Value, literal};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TAG_PAGES: usize = 1000;
const MAX_TAG_LENGTH: usize = 128;
const ADDRESS_HINT: &str =
    "write it as oci://HOST/REPOSITORY or oci://HOST/REPOSITORY:TAG, with the repository in lower case";

/// The address `oci://HOST/REPOSITORY`.
#[derive(Clone, Debug)]
pub struct Address {
    host: String,
    repository: String,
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
}

fn is_path_component(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte))
}

fn is_tag(text: &str) -> bool {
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

/// A media type, and content of that type.
type Blob = (&'static str, Vec<u8>);

pub struct Artifact {
    pub config: Blob,
    pub layer: Blob,
    pub annotations: BTreeMap<String, String>,
}

impl Artifact {
    /// The manifest is written here rather than by the client, so that its digest is known offline and never drifts.
    fn manifest(&self) -> String {
        let manifest = literal!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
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
    manifest: OciImageManifest,
}

pub struct Registry {
    address: Address,
    client: Client,
    auth: RegistryAuth,
    runtime: tokio::runtime::Runtime,
}

impl Registry {
    pub fn open(address: &Address, plain_http: bool) -> Result<Registry> {
        let runtime = net::runtime()?;
        let protocol = if plain_http { ClientProtocol::Http } else { ClientProtocol::Https };
        let config = ClientConfig {
            protocol,
            use_monolithic_push: true,
            connect_timeout: Some(TIMEOUT),
            read_timeout: Some(TIMEOUT),
            ..ClientConfig::default()
        };
        Ok(Registry {
            address: address.clone(),
            client: Client::try_from(config)?,
            auth: credentials(&address.host)?,
            runtime,
        })
    }

    fn reference(&self, tag_or_digest: &str) -> Result<Reference> {
        let Address { host, repository, .. } = self.address.clone();
        if tag_or_digest.starts_with("sha256:") {
            return Ok(Reference::with_digest(host, repository, tag_or_digest.into()));
        }
        ensure!(is_tag(tag_or_digest), "`{tag_or_digest}` is not a valid tag");
        Ok(Reference::with_tag(host, repository, tag_or_digest.into()))
    }

    /// Adds the address to an error of the client, and advice for the common causes.
    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        let advice = match &error {
            OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_) => {
                format!("; log in with `docker login {}`", self.address.host)
            }
            // This is how rustls reports an answer in plain HTTP.
            OciDistributionError::RequestError(cause) if format!("{cause:?}").contains("InvalidContentType") => {
                "; for a registry without TLS, pass --plain-http".into()
            }
            _ => String::new(),
        };
        anyhow!("{}: {:#}{advice}", self.address, anyhow::Error::from(error))
    }

    /// Returns `None` only if the registry says that there is no such thing. Any other failure is an error.
    fn optional<T>(&self, result: Result<T, OciDistributionError>) -> Result<Option<T>> {
        match result {
            Ok(found) => Ok(Some(found)),
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    pub fn find(&self, tag_or_digest: &str) -> Result<Option<Found>> {
        let reference = self.reference(tag_or_digest)?;
        let accepted = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];
        let pulled = self.runtime.block_on(self.client.pull_manifest_raw(&reference, &self.auth, &accepted));
        let Some((bytes, _)) = self.optional(pulled)? else { return Ok(None) };
        let Ok(manifest) = serde_json::from_slice(&bytes) else {
            bail!("{}:{tag_or_digest} is not an artifact", self.address);
        };
        Ok(Some(Found { digest: digest(&bytes), manifest }))
    }

    /// Downloads the layer of the given type. The client checks the content against its digest.
    pub fn layer(&self, found: &Found, media_type: &str) -> Result<Vec<u8>> {
        let Some(layer) = found.manifest.layers.iter().find(|layer| layer.media_type == media_type) else {
            bail!("{}@{} is some other artifact: it has no layer of type {media_type}", self.address, found.digest)
        };
        ensure!(layer.size.unsigned_abs() <= archive::MAX_BYTES, "{}@{} is too large", self.address, found.digest);
        let reference = self.reference(&found.digest)?;
        let mut content = Vec::new();
        let pulled = self.runtime.block_on(self.client.pull_blob(&reference, layer, &mut content));
        pulled.map_err(|error| self.explain(error))?;
        Ok(content)
    }

    /// Lists all tags, by asking for the page after the last known tag until a page brings no new one.
    pub fn tags(&self) -> Result<Vec<String>> {
        // The client wants a reference with a tag, but uses only its repository.
        let reference = self.reference("latest")?;
        let mut tags: Vec<String> = Vec::new();
        for _ in 0..MAX_TAG_PAGES {
            let last = tags.last().map(String::as_str);
            let listed = self.runtime.block_on(self.client.list_tags(&reference, &self.auth, None, last));
            // Past the last tag, some registries send null for the list.
            if last.is_some() && matches!(listed, Err(OciDistributionError::JsonError(_))) {
                break;
            }
            let Some(mut page) = self.optional(listed)? else { break };
            page.tags.retain(|tag| !tags.contains(tag));
            if page.tags.is_empty() {
                break;
            }
            tags.extend(page.tags);
        }
        Ok(tags)
    }

    /// The tag moves in the last request, so a push that is cut short leaves it where it was.
    pub fn push(&self, artifact: &Artifact, tag: &str) -> Result<()> {
        let reference = self.reference(tag)?;
        let pushed = self.runtime.block_on(async {
            self.client.auth(&reference, &self.auth, RegistryOperation::Push).await?;
            for (_, content) in [&artifact.layer, &artifact.config] {
                self.client.push_blob(&reference, content.clone(), &digest(content)).await?;
            }
            let content_type = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            self.client.push_manifest_raw(&reference, artifact.manifest(), content_type).await
        });
        pushed.map_err(|error| self.explain(error))?;
        Ok(())
    }
}

fn is_not_found(error: &OciDistributionError) -> bool {
    use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
    match error {
        OciDistributionError::RegistryError { envelope, .. } => {
            envelope.errors.iter().any(|error| matches!(error.code, ManifestUnknown | NameUnknown | NotFound))
        }
        OciDistributionError::ServerError { code, .. } => *code == 404,
        _ => false,
    }
}

/// Finds the credentials for a host in Docker's config file and its credential helpers.
fn credentials(host: &str) -> Result<RegistryAuth> {
    match docker_credential::get_credential(host) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        // Registries that issue refresh tokens take them as the password of the nil user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token))
        }
        // A helper has no other way to say that it holds nothing for this host.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("not found") => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(CredentialRetrievalError::HelperFailure { helper, stderr, .. }) => {
            bail!("the credential helper {helper} failed for {host}: {}", stderr.trim())
        }
        Err(
            error @ (CredentialRetrievalError::HelperCommunicationError
            | CredentialRetrievalError::MalformedHelperResponse
            | CredentialRetrievalError::CredentialDecodingError),
        ) => {
            bail!("cannot get the credentials for {host} from Docker's config: {error}")
        }
        // Docker has no readable config, or its config does not mention this host.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}
