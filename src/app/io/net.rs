//! What every command that uses the network starts with.

use anyhow::{Context, Result};
use rustls::crypto::CryptoProvider;

/// Of the two that rustls offers, the one that builds with a C compiler alone.
#[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A single-threaded runtime, with TLS made ready.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    // This fails only if it has been done already.
    _ = cryptography().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the network runtime")
}
