//! AWS Signature Version 4. The `reqsign` crate finds the credentials and signs.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    PercentEncodingMode, RequestSigner,
};
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv};
use reqwest::{Client, Request};

use crate::api::action::Aws;
use crate::data::encoding::sha256;
use crate::diagnostic::Secrets;

const CREDENTIAL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Signer {
    signer: reqsign_core::Signer<Credential>,
    /// What an error calls the source of the credentials.
    source: &'static str,
}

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
        // Every service but S3 escapes the path once more before it checks the signature.
        let is_s3 = matches!(aws.service.as_str(), "s3" | "s3express" | "s3-outposts" | "s3-object-lambda");
        let mode = if is_s3 { PercentEncodingMode::Single } else { PercentEncodingMode::Double };
        let signer = RequestSigner::new(&aws.service, &aws.region).with_percent_encoding_mode(mode);

        // The default chain skips a source that fails, and would end at the node's role. So an identity that is set
        // up is the only one tried.
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_keys = is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY");
        if !has_keys && is_set("AWS_WEB_IDENTITY_TOKEN_FILE") {
            let provider = AssumeRoleWithWebIdentityCredentialProvider::new();
            return Ok(Signer { signer: reqsign_core::Signer::new(context, provider, signer), source: "IRSA" });
        }
        if !has_keys
            && (is_set("AWS_CONTAINER_CREDENTIALS_FULL_URI") || is_set("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"))
        {
            let signer = reqsign_core::Signer::new(context, ECSCredentialProvider::new(), signer);
            return Ok(Signer { signer, source: "Pod Identity" });
        }
        ensure!(
            has_keys || !(is_set("AWS_ACCESS_KEY_ID") || is_set("AWS_SECRET_ACCESS_KEY")),
            "only one of $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY is set"
        );
        let signer = reqsign_core::Signer::new(context, DefaultCredentialProvider::new(), signer);
        Ok(Signer { signer, source: "AWS's credential chain" })
    }

    /// Adds the signature to the request, and to `secrets`.
    pub async fn sign(&self, request: &mut Request, secrets: &Secrets) -> Result<()> {
        let head = http::Request::builder().method(request.method()).uri(request.url().as_str());
        let (mut parts, ()) = head.body(())?.into_parts();
        parts.headers = request.headers().clone();
        // Without this header the body is left unsigned, which only S3 accepts.
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        parts.headers.insert("x-amz-content-sha256", sha256(body).try_into()?);
        if let Err(error) = self.signer.sign(&mut parts, None).await {
            let details: String = error.context().iter().map(|detail| format!("; {detail}")).collect();
            bail!("cannot log in with {}: {:#}{details}", self.source, anyhow::Error::from(error));
        }
        for name in ["authorization", "x-amz-security-token"] {
            if let Some(value) = parts.headers.get(name) {
                secrets.add(value.to_str().unwrap_or_default());
            }
        }
        *request.headers_mut() = parts.headers;
        Ok(())
    }
}
