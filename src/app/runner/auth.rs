//! Puts credentials on a request.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail, ensure};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Request, Url};

use super::aws::Signer;
use super::http::exchange;
use crate::api::action::{Auth, variables};
use crate::data::encoding::url_escape;
use crate::diagnostic::Secrets;
use crate::engine::starlark::Reply;

pub struct Credentials<'a> {
    method: Method,
    secrets: &'a Secrets,
}

enum Method {
    None,
    Bearer(String),
    OAuth2(ClientCredentials),
    Aws(Signer),
}

/// OAuth 2.0's client credentials grant.
struct ClientCredentials {
    token_url: Url,
    client_id: String,
    client_secret: String,
    scope: Option<String>,
    /// The token endpoint has refused the credentials in the form, so they go in a header.
    uses_basic: Cell<bool>,
    /// The access token is fetched for the first request, and kept for the later ones.
    token: RefCell<Option<String>>,
}

pub enum Authorization {
    /// The request is ready to be sent.
    Ready,
    /// The token endpoint gave this reply, which says to come back later.
    TokenUnavailable(Reply),
}

/// Reads a credential from the environment. It is trimmed, since a Secret made from a file often ends in a line break.
fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    ensure!(!value.trim().is_empty(), "${name} is not set; in the Job it comes from the Secret in `endpoint.auth`");
    Ok(value.trim().to_owned())
}

impl<'a> Credentials<'a> {
    /// `url_of` turns a path into a URL under the endpoint. Each token that is fetched is added to `secrets`.
    pub fn new(auth: &Auth, url_of: impl Fn(&str) -> Result<Url>, secrets: &'a Secrets) -> Result<Credentials<'a>> {
        let method = if auth.bearer.is_some() {
            Method::Bearer(variable(variables::TOKEN)?)
        } else if let Some(oauth2) = &auth.oauth2 {
            Method::OAuth2(ClientCredentials {
                token_url: url_of(&oauth2.token_path)?,
                client_id: variable(variables::CLIENT_ID)?,
                client_secret: variable(variables::CLIENT_SECRET)?,
                scope: oauth2.scope.clone(),
                uses_basic: Cell::new(false),
                token: RefCell::default(),
            })
        } else if let Some(aws) = &auth.aws {
            Method::Aws(Signer::new(aws)?)
        } else {
            Method::None
        };
        Ok(Credentials { method, secrets })
    }

    /// Drops the access token, so that the next request fetches a new one. Returns false if there was none.
    pub fn forget_token(&self) -> bool {
        match &self.method {
            Method::OAuth2(grant) => grant.token.take().is_some(),
            _ => false,
        }
    }

    pub async fn add_to(&self, request: &mut Request, client: &Client) -> Result<Authorization> {
        match &self.method {
            Method::None => {}
            Method::Aws(signer) => signer.sign(request, self.secrets).await?,
            Method::Bearer(token) => add_bearer_token(request, token)?,
            Method::OAuth2(grant) => return grant.add_to(request, client, self.secrets).await,
        }
        Ok(Authorization::Ready)
    }
}

impl ClientCredentials {
    async fn add_to(&self, request: &mut Request, client: &Client, secrets: &Secrets) -> Result<Authorization> {
        let kept_token = self.token.borrow().clone();
        if let Some(token) = kept_token {
            add_bearer_token(request, &token)?;
            return Ok(Authorization::Ready);
        }
        let mut reply = self.ask_for_token(client, secrets).await?;
        // OAuth 2.0 has two ways to send the credentials, and a server need not tell which one it takes.
        if matches!(reply.status, 400 | 401 | 403) && !self.uses_basic.replace(true) {
            reply = self.ask_for_token(client, secrets).await?;
        }
        if reply.status == 429 || reply.status >= 500 {
            return Ok(Authorization::TokenUnavailable(reply));
        }
        let (200, Some(token)) = (reply.status, reply.json["access_token"].as_str()) else {
            bail!("{} gave no token: {} {}", self.token_url, reply.status, reply.json["error"].text());
        };
        secrets.add(token);
        self.token.replace(Some(token.to_owned()));
        add_bearer_token(request, token)?;
        Ok(Authorization::Ready)
    }

    async fn ask_for_token(&self, client: &Client, secrets: &Secrets) -> Result<Reply> {
        let mut form = vec![("grant_type", "client_credentials")];
        if let Some(scope) = &self.scope {
            form.push(("scope", scope));
        }
        let mut request = client.post(self.token_url.clone());
        if self.uses_basic.get() {
            // RFC 6749 has both parts escaped before they are joined.
            let (user, password) = (url_escape(&self.client_id), url_escape(&self.client_secret));
            secrets.add(&format!("{user}:{password}"));
            request = request.basic_auth(user, Some(password));
        } else {
            form.extend([("client_id", self.client_id.as_str()), ("client_secret", &self.client_secret)]);
        }
        exchange(client, request.form(&form).build()?).await
    }
}

fn add_bearer_token(request: &mut Request, token: &str) -> Result<()> {
    let Ok(header) = HeaderValue::try_from(format!("Bearer {token}")) else {
        bail!("the token has characters that no header can");
    };
    request.headers_mut().insert(AUTHORIZATION, header);
    Ok(())
}
