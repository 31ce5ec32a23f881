//! Requests to a registry, with its log-in and with retries.
//!
//! A client library would hide what we need here: the `Link` and `Retry-After` headers, and why a log-in failed.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Request, RequestBuilder, StatusCode, Url};
use tokio::runtime::Runtime;

use super::Address;
use super::credentials::{self, Login};
use crate::app::io::{archive, net};
use crate::data::encoding::on_one_line;
use crate::data::value::Value;

const TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: u32 = 4;
/// If the registry asks for a longer pause than this, the command fails instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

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
    login: Option<Login>,
    authorization: RefCell<Authorization>,
    client: Client,
    runtime: Runtime,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
    /// The method and the path of the request. The query is left out, since it may hold a token.
    request: String,
}

impl Connection {
    /// Logs in at once, since some registries tell a stranger that a private repository does not exist.
    pub fn open(address: &Address, access: Access, plain_http: bool) -> Result<Connection> {
        let runtime = net::runtime()?;
        let scheme = if plain_http { "http" } else { "https" };
        let host = if credentials::is_docker_hub(&address.host) { "registry-1.docker.io" } else { &address.host };
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let client = Client::builder().user_agent(net::USER_AGENT).connect_timeout(TIMEOUT).read_timeout(TIMEOUT);
        let connection = Connection {
            base: Url::parse(&format!("{scheme}://{host}/v2/{}/", address.repository))?,
            host: address.host.clone(),
            scope: format!("repository:{}:{actions}", address.repository),
            login: credentials::find(&address.host)?,
            authorization: RefCell::new(Authorization::None),
            client: client.build().context("cannot set up TLS")?,
            runtime,
        };
        let greeting = connection.send_with_retries(connection.client.get(connection.url("/v2/")?).build()?)?;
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
        self.client.request(method, url)
    }

    /// A token may have expired, so a refusal leads to one new log-in.
    pub fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let request = request.build()?;
        let reply = self.send_with_retries(self.authorized(&request)?)?;
        if reply.status != StatusCode::UNAUTHORIZED || !self.is_own(request.url()) {
            return Ok(reply);
        }
        self.log_in(&reply)?;
        self.send_with_retries(self.authorized(&request)?)
    }

    /// A registry may send us to a store on another host, which must not get its credentials.
    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    fn authorized(&self, request: &Request) -> Result<Request> {
        let builder = RequestBuilder::from_parts(self.client.clone(), copy(request)?);
        let builder = match &*self.authorization.borrow() {
            Authorization::Basic if self.is_own(request.url()) => self.with_login(builder),
            Authorization::Bearer(token) if self.is_own(request.url()) => builder.bearer_auth(token),
            _ => builder,
        };
        Ok(builder.build()?)
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.login {
            Some(Login { user, password }) => request.basic_auth(user, Some(password)),
            None => request,
        }
    }

    /// Answers the challenge in a refusal. If the token service fails, that is an error and no anonymous session.
    fn log_in(&self, refusal: &Reply) -> Result<()> {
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
        let mut url = self.url(&parameter("realm").context("the registry names no token service")?)?;
        ensure!(url.scheme() == "https" || self.base.scheme() == "http", "the registry's token service has no TLS");
        url.query_pairs_mut().append_pair("scope", &self.scope);
        if let Some(service) = parameter("service") {
            url.query_pairs_mut().append_pair("service", &service);
        }
        let reply = self.send_with_retries(self.with_login(self.client.get(url)).build()?);
        let answer = reply.and_then(|reply| reply.into_success(&self.host)).context("the token service failed")?.json();
        let token = [answer["token"].text(), answer["access_token"].text()].into_iter().find(|token| !token.is_empty());
        self.authorization.replace(Authorization::Bearer(token.context("the token service gave no token")?.to_owned()));
        Ok(())
    }

    /// Every request of the protocol is safe to repeat.
    fn send_with_retries(&self, request: Request) -> Result<Reply> {
        let mut retries = 0;
        loop {
            let reply = self.runtime.block_on(self.exchange(copy(&request)?))?;
            let asked = net::retry_after(reply.header(RETRY_AFTER), SystemTime::now()).unwrap_or_default();
            if !reply.may_pass() || retries == RETRIES || asked > LONGEST_PAUSE {
                return Ok(reply);
            }
            self.runtime.block_on(async { tokio::time::sleep(net::backoff(retries).max(asked)).await });
            retries += 1;
        }
    }

    async fn exchange(&self, request: Request) -> Result<Reply> {
        let request_line = format!("{} {}", request.method(), request.url().path());
        let mut response = self.client.execute(request).await.map_err(explain)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() as u64 <= archive::MAX_BYTES, "the answer to {request_line} is too large");
        }
        Ok(Reply { status: response.status(), body, headers: response.headers().clone(), request: request_line })
    }
}

fn copy(request: &Request) -> Result<Request> {
    request.try_clone().context("the request cannot be repeated")
}

fn explain(error: reqwest::Error) -> anyhow::Error {
    // This is how rustls reports an answer in plain HTTP.
    let is_plain = format!("{error:?}").contains("InvalidContentType");
    let advice = if is_plain { "; for a registry without TLS, pass --plain-http" } else { "" };
    anyhow!("{:#}{advice}", anyhow::Error::from(error.without_url()))
}

impl Reply {
    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// A body that is not JSON reads as null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Whether the failure is of a kind that passes by itself.
    fn may_pass(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS || self.status.is_server_error()
    }

    /// Turns a failure into an error that has the registry's own words.
    pub fn into_success(self, host: &str) -> Result<Reply> {
        if self.status.is_success() {
            return Ok(self);
        }
        let mut message = format!("{} was answered with {}", self.request, self.status);
        for error in self.json()["errors"].items() {
            message += &format!(": {}", on_one_line(error["message"].text()));
        }
        if matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            message += &format!("; log in with `docker login {host}`");
        }
        bail!(message)
    }
}
