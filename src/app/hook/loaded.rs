//! What the server reads from files: the definitions, the token and the certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

use super::{Loader, Options};
use crate::host::render::Project;

pub struct Loaded {
    pub project: Project,
    pub credentials: Credentials,
    pub tls: Option<TlsAcceptor>,
    /// The files and folders whose change calls for a reload.
    pub watched: Vec<PathBuf>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Credentials {
    pub token: Option<String>,
    /// The certificate chain and the key, in PEM.
    certificate: Option<(String, String)>,
}

impl Loaded {
    pub fn from_files(options: &Options, loader: &Loader) -> Result<Loaded> {
        let mut credentials = Credentials::default();
        let mut watched = Vec::new();
        if let Some(file) = &options.token_file {
            let token = read(file)?.trim().to_owned();
            ensure!(!token.is_empty(), "the token file is empty");
            credentials.token = Some(token);
            watched.push(file.clone());
        }
        if let Some((chain, key)) = &options.tls {
            credentials.certificate = Some((read(chain)?, read(key)?));
            watched.extend([chain.clone(), key.clone()]);
        }
        let project = loader()?;
        watched.extend(project.inputs().cloned());
        Loaded::new(project, credentials, watched)
    }

    pub fn new(project: Project, credentials: Credentials, watched: Vec<PathBuf>) -> Result<Loaded> {
        let tls = match &credentials.certificate {
            Some((chain, key)) => Some(tls_acceptor(chain, key)?),
            None => None,
        };
        Ok(Loaded { project, credentials, tls, watched })
    }
}

fn read(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn tls_acceptor(chain: &str, key: &str) -> Result<TlsAcceptor> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).context("the key is not PEM")?;
    let config = rustls::ServerConfig::builder_with_provider(crate::app::io::net::cryptography().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain.context("the certificate is not PEM")?, key)?;
    Ok(Arc::new(config).into())
}
