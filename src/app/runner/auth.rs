//! Puts credentials on a request.

use std::cell::RefCell;

use anyhow::{Context, Result, bail};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Request, Url};

use super::aws::Signer;
use super::http::exchange;
use crate::api::action::{Auth, variables};
use crate::diagnostic::secrets::Secrets;
use crate::engine::starlark::Reply;

pub struct Credentials<'a> {
    method: Method,
    secrets: &'a Secrets,
}

enum Method {
    None,
    Bearer(String),
    OAuth2 { url: Url, form: Vec<(&'static str, String)>, token: RefCell<Option<String>> },
    Aws(Signer),
}

/// Secrets that were made from files often end in a line break.
fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.with_context(|| format!("${name} is not set; in the Job it comes from the Secret in `endpoint.auth`"))
}

impl<'a> Credentials<'a> {
    pub fn new(auth: &Auth, locate: impl Fn(&str) -> Result<Url>, secrets: &'a Secrets) -> Result<Credentials<'a>> {
        let method = match auth {
            Auth { bearer: Some(_), .. } => Method::Bearer(variable(variables::TOKEN)?),
            Auth { oauth2: Some(oauth2), .. } => {
                let mut form = vec![
                    ("grant_type", "client_credentials".into()),
                    ("client_id", variable(variables::CLIENT_ID)?),
                    ("client_secret", variable(variables::CLIENT_SECRET)?),
                ];
                form.extend(oauth2.scope.clone().map(|scope| ("scope", scope)));
                Method::OAuth2 { url: locate(&oauth2.token_path)?, form, token: RefCell::default() }
            }
            Auth { aws: Some(aws), .. } => Method::Aws(Signer::new(aws)?),
            _ => Method::None,
        };
        Ok(Credentials { method, secrets })
    }

    /// Returns whether a new one can be had.
    pub fn forget_token(&self) -> bool {
        matches!(&self.method, Method::OAuth2 { token, .. } if token.take().is_some())
    }

    /// Returns the token endpoint's reply if that says to come back later.
    pub async fn add_to(&self, request: &mut Request, client: &Client) -> Result<Option<Reply>> {
        let token = match &self.method {
            Method::None => return Ok(None),
            Method::Aws(signer) => return signer.sign(request, self.secrets).await.map(|()| None),
            Method::Bearer(token) => token.clone(),
            Method::OAuth2 { url, form, token } => {
                let current = match token.take() {
                    Some(current) => current,
                    None => match exchange(client, client.post(url.clone()).form(form).build()?).await? {
                        Reply { status: 200, ref json, .. } if let Some(fresh) = json["access_token"].as_str() => {
                            fresh.to_owned()
                        }
                        reply if matches!(reply.status, 429 | 500..) => return Ok(Some(reply)),
                        reply => bail!("{url} gave no token: {} {}", reply.status, reply.json["error"].text()),
                    },
                };
                self.secrets.add(&current);
                token.replace(Some(current.clone()));
                current
            }
        };
        let header = HeaderValue::try_from(format!("Bearer {token}")).ok();
        request.headers_mut().insert(AUTHORIZATION, header.context("the token has characters that no header can")?);
        Ok(None)
    }
}
