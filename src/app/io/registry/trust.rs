//! Which certificates a registry may show. The rules are those of Go, with Docker's folders added.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use super::{credentials, variable};
use crate::app::io::net;

pub const SYSTEM_FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

pub fn tls_config(host: &str) -> Result<ClientConfig> {
    let cryptography = net::cryptography();
    let trusted = trusted_certificates(host);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier { trusted, roots, algorithms: cryptography.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(cryptography.into()).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Returns the folders in which Docker keeps certificates for one registry.
pub fn docker_folders(host: &str) -> Vec<PathBuf> {
    let bases = [Some(PathBuf::from("/etc/docker")), credentials::docker_folder()];
    bases.into_iter().flatten().map(|base| base.join("certs.d").join(host)).filter(|folder| folder.is_dir()).collect()
}

fn trusted_certificates(host: &str) -> Vec<CertificateDer<'static>> {
    let mut trusted = load_native_certs().certs;
    let mut folders = docker_folders(host);
    // Either variable makes that library forget the system. In Go, each replaces only its own half of it.
    match (variable("SSL_CERT_FILE"), variable("SSL_CERT_DIR")) {
        (Some(_), Some(_)) => {}
        (Some(_), None) => folders.extend(SYSTEM_FOLDERS.map(PathBuf::from)),
        (None, Some(_)) => {
            let bundle = SYSTEM_BUNDLES.map(Path::new).into_iter().find(|file| file.is_file());
            trusted.extend(load_certs_from_paths(bundle, None).certs);
        }
        // The image has no files, so the public roots are built in.
        (None, None) if trusted.is_empty() => trusted.extend_from_slice(webpki_root_certs::TLS_SERVER_ROOT_CERTS),
        (None, None) => {}
    }
    for folder in folders {
        trusted.extend(load_certs_from_paths(None, Some(&folder)).certs);
    }
    trusted
}

/// It differs from the verifier of rustls in two ways: a server may show a certificate that is itself trusted, and
/// there need not be any roots.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(shown)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all) {
            // `openssl req -x509` marks a certificate as a CA, which is reported as `Other`. The dates are checked
            // before that and before the issuer, and they have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_) | CertificateError::UnknownIssuer))
                if self.trusted.contains(shown) => {}
            verdict => verdict?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
