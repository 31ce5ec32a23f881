//! Artifacts of one layer in an OCI registry.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use crate::data::encoding::digest;
use crate::data::value::literal;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TAG_PAGES: usize = 1000;

/// `oci://HOST/REPOSITORY`, and what followed it after `:` or `@`.
#[derive(Clone, Debug)]
pub struct Address {
    host: String,
    repository: String,
    pub suffix: Option<String>,
}

impl Address {
    /// No registry is implied, so that nothing is ever pushed to a host that was not named.
    pub fn parse(text: &str) -> Result<Address, String> {
        let fault = || {
            "write it as oci://HOST/REPOSITORY or oci://HOST/REPOSITORY:TAG, with the repository in lower case"
                .to_owned()
        };
        let (host, rest) = text.strip_prefix("oci://").and_then(|rest| rest.split_once('/')).ok_or_else(fault)?;
        let (repository, suffix) = match rest.split_once('@') {
            Some((name, digest)) => (name.split(':').next().unwrap_or(name), Some(digest)),
            None => rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag))),
        };
        let is_part = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"._-".contains(&b))
        };
        let is_valid =
            !host.is_empty() && !host.contains('@') && repository.split('/').all(is_part) && suffix != Some("");
        is_valid
            .then(|| Address { host: host.into(), repository: repository.into(), suffix: suffix.map(str::to_owned) })
            .ok_or_else(fault)
    }
}

/// Without the suffix.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "oci://{}/{}", self.host, self.repository)
    }
}

pub struct Artifact {
    /// Each a media type and its content.
    pub config: (&'static str, Vec<u8>),
    pub layer: (&'static str, Vec<u8>),
    pub annotations: BTreeMap<String, String>,
}

impl Artifact {
    /// Written here rather than by the client, so that the digest is known offline and never drifts.
    fn manifest(&self) -> String {
        let descriptor = |(media_type, content): &(&str, Vec<u8>)| literal!({"mediaType": media_type, "size": content.len(), "digest": digest(content)});
        let manifest = literal!({
            "schemaVersion": 2, "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": descriptor(&self.config), "layers": [descriptor(&self.layer)], "annotations": self.annotations,
        });
        manifest.to_string()
    }

    pub fn digest(&self) -> String {
        digest(self.manifest())
    }
}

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
        let runtime = crate::app::io::net::runtime()?;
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
        let is_tag = tag_or_digest.len() <= 128
            && !tag_or_digest.starts_with(['.', '-'])
            && tag_or_digest.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b));
        ensure!(is_tag, "`{tag_or_digest}` is not a valid tag");
        Ok(Reference::with_tag(host, repository, tag_or_digest.into()))
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        let advice = match &error {
            OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_) => {
                format!("; log in with `docker login {}`", self.address.host)
            }
            OciDistributionError::RequestError(cause) if format!("{cause:?}").contains("InvalidContentType") => {
                "; for a registry without TLS, pass --plain-http".into()
            }
            _ => String::new(),
        };
        anyhow!("{}: {:#}{advice}", self.address, anyhow::Error::from(error))
    }

    /// `None` only if the registry says that there is no such thing.
    fn optional<T>(&self, result: Result<T, OciDistributionError>) -> Result<Option<T>> {
        use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
        match result {
            Ok(found) => Ok(Some(found)),
            Err(OciDistributionError::RegistryError { envelope, .. })
                if envelope
                    .errors
                    .iter()
                    .any(|error| matches!(error.code, ManifestUnknown | NameUnknown | NotFound)) =>
            {
                Ok(None)
            }
            Err(OciDistributionError::ServerError { code: 404, .. }) => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    pub fn find(&self, tag_or_digest: &str) -> Result<Option<Found>> {
        let accepted = [
            OCI_IMAGE_MEDIA_TYPE,
            oci_client::manifest::IMAGE_MANIFEST_MEDIA_TYPE,
            oci_client::manifest::OCI_IMAGE_INDEX_MEDIA_TYPE,
        ];
        let pulled = self.runtime.block_on(self.client.pull_manifest_raw(
            &self.reference(tag_or_digest)?,
            &self.auth,
            &accepted,
        ));
        let Some((manifest, _)) = self.optional(pulled)? else { return Ok(None) };
        let parsed = serde_json::from_slice(&manifest)
            .ok()
            .with_context(|| format!("{}:{tag_or_digest} is not an artifact", self.address))?;
        Ok(Some(Found { digest: digest(&manifest), manifest: parsed }))
    }

    /// The client checks the content against its digest.
    pub fn layer(&self, found: &Found, media_type: &str) -> Result<Vec<u8>> {
        let Some(layer) = found.manifest.layers.iter().find(|layer| layer.media_type == media_type) else {
            bail!("{}@{} is some other artifact: it has no layer of type {media_type}", self.address, found.digest)
        };
        ensure!(
            layer.size.unsigned_abs() <= crate::app::io::archive::MAX_BYTES,
            "{}@{} is too large",
            self.address,
            found.digest
        );
        let mut content = Vec::new();
        self.runtime
            .block_on(self.client.pull_blob(&self.reference(&found.digest)?, layer, &mut content))
            .map_err(|error| self.explain(error))?;
        Ok(content)
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        let (reference, mut tags) = (self.reference("latest")?, Vec::<String>::new());
        for _ in 0..MAX_TAG_PAGES {
            let page = match self.runtime.block_on(self.client.list_tags(
                &reference,
                &self.auth,
                None,
                tags.last().map(String::as_str),
            )) {
                // Past the last tag, some registries send null for the list.
                Err(OciDistributionError::JsonError(_)) if !tags.is_empty() => None,
                page => self.optional(page)?,
            };
            let fresh: Vec<String> =
                page.into_iter().flat_map(|page| page.tags).filter(|tag| !tags.contains(tag)).collect();
            if fresh.is_empty() {
                break;
            }
            tags.extend(fresh);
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
            self.client
                .push_manifest_raw(
                    &reference,
                    artifact.manifest(),
                    reqwest::header::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE),
                )
                .await
        });
        pushed.map(drop).map_err(|error| self.explain(error))
    }
}

/// From Docker's config file and its credential helpers.
fn credentials(host: &str) -> Result<RegistryAuth> {
    match docker_credential::get_credential(host) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        // Registries that issue refresh tokens take them as the password of the nil user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token))
        }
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
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}
