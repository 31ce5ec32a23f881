//! What every command that uses the network starts with.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Client, redirect};
use rustls::crypto::CryptoProvider;

pub const USER_AGENT: &str = concat!("krm-expand/", env!("CARGO_PKG_VERSION"));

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
    builder.user_agent(USER_AGENT).build().context("cannot set up TLS")
}

/// Reads a `Retry-After` header, which holds a number of seconds or a date.
pub fn retry_after(header: &str, now: SystemTime) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = chrono::DateTime::parse_from_rfc2822(header).ok()?;
    SystemTime::from(date).duration_since(now).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |header| retry_after(header, SystemTime::UNIX_EPOCH).map(|time| time.as_secs());
        assert_eq!(["7", "Thu, 01 Jan 1970 00:01:00 GMT", "soon"].map(seconds), [Some(7), Some(60), None]);
    }
}
