//! What every command that uses the network starts with.

use anyhow::{Context, Result};

/// A single-threaded runtime, with TLS made ready.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    // This fails only if it has been done already.
    _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the network runtime")
}
