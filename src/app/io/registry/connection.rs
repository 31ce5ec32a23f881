//! Requests to one repository of a registry, with its log-in.

use std::cell::RefCell;

use anyhow::{Context, Result, ensure};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode, Url};

use super::Address;
use super::credentials::{self, Credentials, Login};
use super::transport::{Reply, Transport};
use crate::data::encoding::digest;

/// A token service without OAuth2 takes an identity token as the password of this user.
const NIL_USER: &str = "00000000-0000-0000-0000-000000000000";

/// A command that will push asks for that right from the start. Quay creates a repository at that moment.
#[derive(Clone, Copy)]
pub enum Access {
    Pull,
    Push,
}

enum Authorization {
    None,
    Basic,
    Bearer(String),
}

pub struct Connection {
    /// This is `/v2/REPOSITORY/` on the registry.
    base: Url,
    host: String,
    scope: String,
    credentials: RefCell<Credentials>,
    authorization: RefCell<Authorization>,
    transport: Transport,
}

impl Connection {
    /// Logs in at once, since some registries tell a stranger that a private repository does not exist.
    pub fn open(address: &Address, access: Access, plain_http: bool) -> Result<Connection> {
        let scheme = if plain_http { "http" } else { "https" };
        let host = if address.is_docker_hub() { "registry-1.docker.io" } else { &address.host };
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let connection = Connection {
            base: Url::parse(&format!("{scheme}://{host}/v2/{}/", address.repository))?,
            host: address.host.clone(),
            scope: format!("repository:{}:{actions}", address.repository),
            credentials: RefCell::new(credentials::find(address)?),
            authorization: RefCell::new(Authorization::None),
            transport: Transport::new(&address.host)?,
        };
        let greeting = connection.send_as_it_is(connection.request(Method::GET, connection.url("/v2/")?))?;
        if greeting.status == StatusCode::UNAUTHORIZED {
            connection.log_in(&greeting)?;
        } else if greeting.may_pass() {
            greeting.into_success(&address.host)?;
        }
        Ok(connection)
    }

    /// Returns the URL of a path in the repository.
    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.base.join(path)?)
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.transport.request(method, url)
    }

    /// The request must be safe to repeat.
    pub fn send(&self, request: RequestBuilder) -> Result<Reply> {
        self.transport.with_retries(|| self.send_logged_in(&request))
    }

    /// Each try starts a new upload, since a registry refuses the whole content for one that has received a part of it.
    pub fn upload(&self, content: &[u8]) -> Result<Reply> {
        let start_url = self.url("blobs/uploads/")?;
        self.transport.with_retries(|| {
            let start =
                self.send_logged_in(&self.request(Method::POST, start_url.clone()).header(CONTENT_LENGTH, 0))?;
            if !start.status.is_success() {
                return Ok(start);
            }
            let mut url = start_url.join(start.header(LOCATION))?;
            url.query_pairs_mut().append_pair("digest", &digest(content));
            let put = self.request(Method::PUT, url).header(CONTENT_TYPE, "application/octet-stream");
            self.send_logged_in(&put.body(content.to_vec()))
        })
    }

    /// A token may have expired, so a refusal leads to one new log-in.
    fn send_logged_in(&self, request: &RequestBuilder) -> Result<Reply> {
        // A registry may send us to a store on another host, which must not get its credentials.
        if copy(request)?.build()?.url().origin() != self.base.origin() {
            return self.transport.send_once(copy(request)?);
        }
        let reply = self.transport.send_once(self.authorized(copy(request)?))?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        self.log_in(&reply)?;
        self.transport.send_once(self.authorized(copy(request)?))
    }

    fn send_as_it_is(&self, request: RequestBuilder) -> Result<Reply> {
        self.transport.with_retries(|| self.transport.send_once(copy(&request)?))
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        match &*self.authorization.borrow() {
            Authorization::None => request,
            Authorization::Basic => self.with_password(request),
            Authorization::Bearer(token) => request.bearer_auth(token),
        }
    }

    fn with_password(&self, request: RequestBuilder) -> RequestBuilder {
        let credentials = self.credentials.borrow();
        match (&credentials.login, &credentials.identity_token) {
            (Some(Login { user, password }), token) if !password.is_empty() || token.is_none() => {
                request.basic_auth(user, Some(password))
            }
            (_, Some(token)) => request.basic_auth(NIL_USER, Some(token)),
            (_, None) => request,
        }
    }

    /// Answers the challenge in a refusal. If the token service fails, that is an error and no anonymous session.
    fn log_in(&self, refusal: &Reply) -> Result<()> {
        if let Some(token) = &self.credentials.borrow().registry_token {
            self.authorization.replace(Authorization::Bearer(token.clone()));
            return Ok(());
        }
        let challenges = http_auth::parse_challenges(refusal.header(WWW_AUTHENTICATE)).unwrap_or_default();
        let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            if !challenges.is_empty() {
                self.authorization.replace(Authorization::Basic);
            }
            return Ok(());
        };
        let parameter = |wanted: &str| {
            bearer
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.to_unescaped())
        };
        let url = self.url(&parameter("realm").context("the registry names no token service")?)?;
        ensure!(url.scheme() == "https" || self.base.scheme() == "http", "the registry's token service has no TLS");
        let reply = self.ask_for_token(url, parameter("service").as_deref());
        let answer = reply.and_then(|reply| reply.into_success(&self.host)).context("the token service failed")?.json();
        let token = [answer["token"].text(), answer["access_token"].text()].into_iter().find(|token| !token.is_empty());
        self.authorization.replace(Authorization::Bearer(token.context("the token service gave no token")?.to_owned()));
        // A service may take each identity token only once, and give the next in its answer.
        if let Some(identity_token) = &mut self.credentials.borrow_mut().identity_token
            && !answer["refresh_token"].text().is_empty()
        {
            *identity_token = answer["refresh_token"].text().to_owned();
        }
        Ok(())
    }

    fn ask_for_token(&self, mut url: Url, service: Option<&str>) -> Result<Reply> {
        let mut parameters = vec![("scope", self.scope.as_str())];
        parameters.extend(service.map(|service| ("service", service)));
        if let Some(token) = &self.credentials.borrow().identity_token {
            let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "krm-expand")];
            form.extend(&parameters);
            let reply = self.send_as_it_is(self.request(Method::POST, url.clone()).form(&form))?;
            if !matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
                return Ok(reply);
            }
        }
        url.query_pairs_mut().extend_pairs(parameters);
        self.send_as_it_is(self.with_password(self.request(Method::GET, url)))
    }
}

fn copy(request: &RequestBuilder) -> Result<RequestBuilder> {
    request.try_clone().context("the request is not valid HTTP")
}
