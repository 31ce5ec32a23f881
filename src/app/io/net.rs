//! What every command that uses the network starts with.

use anyhow::{Context, Result};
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
