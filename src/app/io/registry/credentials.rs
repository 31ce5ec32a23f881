//! Finds the credentials for a registry in Docker's config file and its credential helpers.

use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};

/// Docker files the credentials for Docker Hub under this key, whichever of its names was used.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

pub struct Login {
    pub user: String,
    pub password: String,
}

pub fn is_docker_hub(host: &str) -> bool {
    matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io")
}

/// Returns `None` if Docker has nothing for the host.
pub fn find(host: &str) -> Result<Option<Login>> {
    match docker_credential::get_credential(if is_docker_hub(host) { DOCKER_HUB_KEY } else { host }) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(Login { user, password })),
        // Registries that issue refresh tokens take them as the password of the nil user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(Some(Login { user: "00000000-0000-0000-0000-000000000000".into(), password: token }))
        }
        // A helper has no other way to say that it holds nothing for this host.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("not found") => Ok(None),
        Err(CredentialRetrievalError::HelperFailure { helper, stdout, stderr }) => {
            bail!("the credential helper {helper} failed for {host}: {}", format!("{stderr} {stdout}").trim())
        }
        Err(
            error @ (CredentialRetrievalError::HelperCommunicationError
            | CredentialRetrievalError::MalformedHelperResponse
            | CredentialRetrievalError::CredentialDecodingError
            | CredentialRetrievalError::CredentialMismatchError),
        ) => {
            bail!("cannot get the credentials for {host} from Docker's config: {error}")
        }
        // Docker has no readable config, or its config does not mention this host.
        Err(_) => Ok(None),
    }
}
