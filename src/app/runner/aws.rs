//! AWS Signature Version 4. The `reqsign` crate finds the credentials and signs.

use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner};
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv};
use reqwest::{Client, Request};

use crate::api::action::Aws;
use crate::data::encoding::sha256;
use crate::diagnostic::secrets::Secrets;

const CREDENTIAL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Signer(reqsign_core::Signer<Credential>);

/// Gives `reqsign` the access to files and HTTP that it needs to find credentials.
#[derive(Clone, Debug)]
struct CredentialIo(Client);

fn unexpected(error: impl ToString) -> Error {
    Error::unexpected(error.to_string())
}

impl FileRead for CredentialIo {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(unexpected)
    }
}

impl HttpSend for CredentialIo {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        // The URL may hold an identity token, so it is kept out of errors.
        let hide_url = |error: reqwest::Error| unexpected(error.without_url());
        let response = self.0.execute(request.try_into().map_err(hide_url)?).await.map_err(hide_url)?;
        let mut reply = http::Response::new(Bytes::new());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = response.headers().clone();
        *reply.body_mut() = response.bytes().await.map_err(hide_url)?;
        Ok(reply)
    }
}

impl Signer {
    pub fn new(aws: &Aws) -> Result<Signer> {
        let io = CredentialIo(crate::app::io::net::client(None, CREDENTIAL_TIMEOUT)?);
        let context = Context::new().with_env(OsEnv).with_file_read(io.clone()).with_http_send(io);
        let signer = RequestSigner::new(&aws.service, &aws.region);
        Ok(Signer(reqsign_core::Signer::new(context, DefaultCredentialProvider::new(), signer)))
    }

    /// Adds the signature to the request, and to `secrets`.
    pub async fn sign(&self, request: &mut Request, secrets: &Secrets) -> Result<()> {
        let head = http::Request::builder().method(request.method()).uri(request.url().as_str());
        let (mut parts, ()) = head.body(())?.into_parts();
        parts.headers = request.headers().clone();
        // Without this header the body is left unsigned, which only S3 accepts.
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        parts.headers.insert("x-amz-content-sha256", sha256(body).try_into()?);
        self.0.sign(&mut parts, None).await.context("cannot sign the request with AWS's credential chain")?;
        for name in ["authorization", "x-amz-security-token"] {
            if let Some(value) = parts.headers.get(name) {
                secrets.add(value.to_str().unwrap_or_default());
            }
        }
        *request.headers_mut() = parts.headers;
        Ok(())
    }
}
