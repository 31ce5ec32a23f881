//! What every command that uses the network starts with.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Client, redirect};
use rustls::crypto::CryptoProvider;

/// Returns the `ring` provider. Of the two that rustls offers, it is the one that builds with a C compiler alone.
#[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Returns a single-threaded runtime, and makes TLS ready for use.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    // This fails only if a provider has been installed already.
    _ = cryptography().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the network runtime")
}

/// Returns a client that trusts only `ca`, or the public roots if there is none. Those roots are built in, since
/// the image has no files. It follows no redirect and uses no proxy, since either would take credentials elsewhere.
pub fn client(ca: Option<&str>, timeout: Duration) -> Result<Client> {
    let builder = Client::builder().redirect(redirect::Policy::none()).no_proxy().timeout(timeout);
    let builder = match ca {
        Some(pem) => {
            let certificates = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            ensure!(!certificates.is_empty(), "the CA holds no PEM certificate");
            builder.tls_certs_only(certificates)
        }
        None => builder.tls_certs_merge(
            webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().flat_map(|der| Certificate::from_der(der)),
        ),
    };
    builder.user_agent(concat!("krm-expand/", env!("CARGO_PKG_VERSION"))).build().context("cannot set up TLS")
}
