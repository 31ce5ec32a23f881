//! An HTTP client that follows no redirect and uses no proxy, since either would take credentials elsewhere.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Client, Request, redirect};

use crate::data::value::{Map, Value};
use crate::engine::starlark::Reply;

const MAX_REPLY_MIB: usize = 16;

/// Returns a client that trusts only `ca`, or the public roots if there is none. Those roots are built in, since
/// the image has no files.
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

/// Sends a request and reads the whole reply. A body that is not JSON reads as null.
pub async fn exchange(client: &Client, request: Request) -> Result<Reply> {
    let mut response = client.execute(request).await?;
    let mut headers = Map::new();
    for (name, value) in response.headers() {
        headers.insert(name.as_str(), String::from_utf8_lossy(value.as_bytes()).into_owned());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_REPLY_MIB << 20, "the reply is larger than the limit of {MAX_REPLY_MIB} MiB");
    }
    let json = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    Ok(Reply { status: response.status().as_u16(), json, headers: headers.into() })
}
