//! AWS Signature Version 4. `reqsign` signs and finds the credentials; this lends it files and HTTP.

use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner};
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv};
use reqwest::{Client, Request};

use crate::api::action::Aws;
use crate::data::encoding::sha256;
use crate::diagnostic::secrets::Secrets;

pub struct Signer(reqsign_core::Signer<Credential>);

#[derive(Clone, Debug)]
struct Machine(Client);

fn unexpected(error: impl ToString) -> Error {
    Error::unexpected(error.to_string())
}

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(unexpected)
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        // The URL may hold an identity token.
        let failed = |error: reqwest::Error| unexpected(error.without_url());
        let response = self.0.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut reply = http::Response::new(response.bytes().await.map_err(failed)?);
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        Ok(reply)
    }
}

impl Signer {
    pub fn new(aws: &Aws) -> Result<Signer> {
        let machine = Machine(super::http::client(None, Duration::from_secs(10))?);
        let context = Context::new().with_env(OsEnv).with_file_read(machine.clone()).with_http_send(machine);
        let signer = RequestSigner::new(&aws.service, &aws.region);
        Ok(Signer(reqsign_core::Signer::new(context, DefaultCredentialProvider::new(), signer)))
    }

    pub async fn sign(&self, request: &mut Request, secrets: &Secrets) -> Result<()> {
        let head = http::Request::builder().method(request.method()).uri(request.url().as_str());
        let (mut parts, ()) = head.body(())?.into_parts();
        parts.headers = request.headers().clone();
        // Without this the body is left unsigned, which only S3 accepts.
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        parts.headers.insert("x-amz-content-sha256", sha256(body).try_into()?);
        self.0.sign(&mut parts, None).await.context("cannot sign the request with AWS's credential chain")?;
        for name in ["authorization", "x-amz-security-token"] {
            secrets.add(parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default());
        }
        *request.headers_mut() = parts.headers;
        Ok(())
    }
}
