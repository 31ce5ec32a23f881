//! HTTP requests to a registry and its token service, with time limits and retries.
//!
//! A client library would hide what we need here: the `Link` and `Retry-After` headers, and why a log-in failed.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, Method, Request, RequestBuilder, StatusCode, Url};
use rustls::{CertificateError, InvalidMessage};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::{proxy, trust};
use crate::app::io::backoff::Backoff;
use crate::app::io::{archive, net};
use crate::data::encoding::on_one_line;
use crate::data::value::Value;

const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// For each so many bytes of a request, the answer may take one more `LONGEST_SILENCE`. Buffers hide from us how far an
/// upload has come. The kernel can tell, and it ends a connection on which nothing moves.
const BYTES_PER_SILENCE: usize = 64 << 10;
const RETRIES: u32 = 4;
/// If the registry asks for a longer pause than this, the command fails instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Transport {
    client: Client,
    runtime: Runtime,
    longest_silence: Duration,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
    /// The method and the path of the request. The query is left out, since it may hold a token.
    request: String,
}

/// A connection that could not be made or that broke, so that another try may succeed.
#[derive(Debug)]
struct BrokenConnection(String);

impl fmt::Display for BrokenConnection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error for BrokenConnection {}

impl Transport {
    pub fn new(host: &str) -> Result<Transport> {
        let runtime = net::runtime()?;
        let builder = Client::builder()
            .user_agent(net::USER_AGENT)
            .tls_backend_preconfigured(trust::tls_config(host)?)
            .proxy(reqwest::Proxy::custom(|url| Some(proxy::for_url(url).ok()??.url)));
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(LONGEST_SILENCE);
        Ok(Transport {
            client: builder.build().context("cannot set up TLS")?,
            runtime,
            longest_silence: LONGEST_SILENCE,
        })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    pub fn send_once(&self, request: RequestBuilder) -> Result<Reply> {
        let request = request.build()?;
        let mut name = format!("{} {}", request.method(), request.url().path());
        if let Some(proxy) = proxy::for_url(request.url())? {
            name += &format!(" through {proxy}");
        }
        self.runtime.block_on(self.exchange(request, name))
    }

    async fn exchange(&self, request: Request, name: String) -> Result<Reply> {
        let size = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
        let patience = self.longest_silence * u32::try_from(1 + size / BYTES_PER_SILENCE)?;
        let Ok(response) = timeout(patience, self.client.execute(request)).await else {
            bail!("{name} got no answer in {} seconds", patience.as_secs())
        };
        let mut response = response.map_err(|error| explain(error, &name))?;
        let mut body = Vec::new();
        loop {
            let Ok(chunk) = timeout(self.longest_silence, response.chunk()).await else {
                bail!("the answer to {name} stood still for {} seconds", self.longest_silence.as_secs())
            };
            let Some(chunk) = chunk.map_err(|error| explain(error, &name))? else { break };
            body.extend_from_slice(&chunk);
            ensure!(body.len() as u64 <= archive::MAX_BYTES, "the answer to {name} is too large");
        }
        Ok(Reply { status: response.status(), body, headers: response.headers().clone(), request: name })
    }

    /// Runs `attempt` again while its connection breaks, or its answer is a failure that may pass.
    pub fn with_retries(&self, attempt: impl Fn() -> Result<Reply>) -> Result<Reply> {
        let mut retries = 0;
        loop {
            let mut pause = Backoff::REQUEST.pause(retries);
            match attempt() {
                Ok(reply) => {
                    let asked = net::retry_after(reply.header(RETRY_AFTER), SystemTime::now()).unwrap_or_default();
                    if !reply.may_pass() || retries == RETRIES || asked > LONGEST_PAUSE {
                        return Ok(reply);
                    }
                    pause = pause.max(asked);
                }
                Err(error) if !error.is::<BrokenConnection>() => return Err(error),
                // This is no longer a `BrokenConnection`, so a request that waits for this one is not repeated too.
                Err(error) if retries == RETRIES => bail!("{error:#}; it was tried {} times", RETRIES + 1),
                Err(_) => {}
            }
            // The runtime must go on, to notice the idle connections that the server closes meanwhile.
            self.runtime.block_on(async { tokio::time::sleep(pause).await });
            retries += 1;
        }
    }
}

fn explain(error: reqwest::Error, request: &str) -> anyhow::Error {
    let advice = match tls_error(&error) {
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            Some("; for a registry without TLS, pass --plain-http")
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_))) => {
            Some("; to trust the certificate, set $SSL_CERT_FILE to a file that holds it or its CA")
        }
        Some(_) => Some(""),
        None if error.is_redirect() || error.is_builder() => Some(""),
        None => None,
    };
    let message = format!("{request}: {:#}", anyhow::Error::from(error.without_url()));
    match advice {
        Some(advice) => anyhow!("{message}{advice}"),
        None => BrokenConnection(message).into(),
    }
}

fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    if let Some(wrapped) = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        return tls_error(wrapped);
    }
    error.downcast_ref().or_else(|| tls_error(error.source()?))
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
    pub fn may_pass(&self) -> bool {
        matches!(self.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
            || self.status.is_server_error()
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

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::thread;

    use super::*;

    const SILENCE: Duration = Duration::from_secs(1);

    /// Uploads `size` bytes to a server that does `serve`, and that then keeps the connection open.
    fn upload(size: usize, serve: fn(&mut TcpStream)) -> Result<Reply> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = Url::parse(&format!("http://{}/blob", listener.local_addr().unwrap())).unwrap();
        thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            serve(&mut stream);
            _ = io::copy(&mut stream, &mut io::sink());
        });
        let transport = Transport { longest_silence: SILENCE, ..Transport::new("registry.test").unwrap() };
        transport.send_once(transport.request(Method::PUT, url).body(vec![0; size]))
    }

    #[test]
    fn an_upload_that_moves_may_take_longer_than_the_longest_silence() {
        let reply = upload(4 << 20, |stream| {
            for _ in 0..8 {
                thread::sleep(SILENCE / 4);
                stream.read_exact(&mut vec![0; 512 << 10]).unwrap();
            }
            stream.write_all(b"HTTP/1.1 201 Created\r\ncontent-length: 0\r\n\r\n").unwrap();
        });
        assert_eq!(reply.unwrap().status, StatusCode::CREATED);
    }

    #[test]
    fn a_server_that_never_answers_is_given_up() {
        assert_eq!(upload(10, |_| {}).err().unwrap().to_string(), "PUT /blob got no answer in 1 seconds");
    }

    #[test]
    fn an_answer_that_stops_is_given_up() {
        let reply = upload(4 << 20, |stream| {
            stream.read_exact(&mut vec![0; 4 << 20]).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf").unwrap();
        });
        assert_eq!(reply.err().unwrap().to_string(), "the answer to PUT /blob stood still for 1 seconds");
    }
}
