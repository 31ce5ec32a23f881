//! The declared endpoint: where a call may go, and when it is tried again.

use std::cell::RefCell;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Request, Url};
use tokio::runtime::Runtime;

use super::auth::{Authorization, Credentials};
use super::credentials::add_credentials_in;
use super::http::exchange;
use crate::api::action::Spec;
use crate::app::io::backoff::Backoff;
use crate::app::io::net::{client, retry_after};
use crate::diagnostic::Secrets;
use crate::engine::starlark::{Call, Outside, Reply};

const DEFAULT_RETRIES: u32 = 5;

/// The error codes with which AWS says that it is too busy, as its own SDKs list them.
const AWS_THROTTLING_CODES: [&str; 14] = [
    "BandwidthLimitExceeded",
    "EC2ThrottledException",
    "LimitExceededException",
    "PriorRequestNotComplete",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
    "TransactionInProgressException",
];

pub struct Endpoint<'a> {
    spec: &'a Spec,
    client: Client,
    credentials: Credentials<'a>,
    deadline: Instant,
    /// A plan sends reads only, and stops at the first write.
    is_plan: bool,
    planned_write: RefCell<Option<String>>,
    runtime: &'a Runtime,
    secrets: &'a Secrets,
    /// This is called before each write, and stops the run by failing.
    before_write: &'a dyn Fn() -> Result<()>,
    log: &'a dyn Fn(String),
}

/// What came of one try at a call.
struct Attempt {
    /// This is false if the try ended while getting credentials, so that the endpoint never saw the request.
    was_sent: bool,
    outcome: Result<Reply>,
}

/// Returns the URL of `path` under `base`, or an error if a server could take it to mean anything else.
fn url_under(base: &str, path: &str) -> Result<Url> {
    let is_dot_segment =
        |segment: &str| matches!(segment.to_ascii_lowercase().replace("%2e", ".").as_str(), "." | "..");
    let is_forbidden = |character: char| character.is_control() || matches!(character, '\\' | '#' | ' ');
    let before_query = path.split('?').next().unwrap_or(path);
    ensure!(
        path.starts_with('/')
            && !path.starts_with("//")
            && !path.contains(is_forbidden)
            && !before_query.split('/').any(is_dot_segment),
        "{path:?} is not a path under the endpoint; pass each part through url_escape()"
    );
    Url::parse(&format!("{}{path}", base.trim_end_matches('/'))).with_context(|| format!("{base} is not a URL"))
}

impl<'a> Endpoint<'a> {
    pub fn new(
        spec: &'a Spec,
        is_plan: bool,
        runtime: &'a Runtime,
        secrets: &'a Secrets,
        before_write: &'a dyn Fn() -> Result<()>,
        log: &'a dyn Fn(String),
    ) -> Result<Endpoint<'a>> {
        let declared = &spec.endpoint;
        let timeout = Duration::from_secs(declared.timeout_seconds());
        Ok(Endpoint {
            client: client(declared.ca.as_deref(), timeout)?,
            credentials: Credentials::new(&declared.auth, |path| url_under(&declared.url, path), secrets)?,
            deadline: Instant::now() + Duration::from_secs(spec.deadline_seconds()),
            planned_write: RefCell::default(),
            spec,
            is_plan,
            runtime,
            secrets,
            before_write,
            log,
        })
    }

    /// Returns the write at which a plan stopped, if it did.
    pub fn planned_write(&self) -> Option<String> {
        self.planned_write.take()
    }

    fn build_request(&self, call: &Call) -> Result<Request> {
        let Ok(method) = call.method.parse() else { bail!("{:?} is not an HTTP method", call.method) };
        let mut request = Request::new(method, url_under(&self.spec.endpoint.url, &call.path)?);
        if let Some(json) = &call.json {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            *request.body_mut() = Some(json.to_string().into());
        } else if matches!(call.method.as_str(), "POST" | "PUT" | "PATCH") {
            // Some servers answer 411 to such a request if it has no length.
            request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        for (name, value) in &call.headers {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                bail!("the header {name:?} is not valid");
            };
            let is_reserved =
                matches!(name.as_str(), "host" | "authorization" | "content-length" | "transfer-encoding");
            ensure!(!is_reserved, "a module cannot set the header `{name}`");
            request.headers_mut().insert(name, value);
        }
        Ok(request)
    }

    /// Fails if this run must not send the write.
    fn permit_write(&self, call: &Call) -> Result<()> {
        if self.is_plan {
            let mut write = format!("{} {}", call.method, call.path);
            if let Some(json) = &call.json {
                write += &format!(" {json}");
            }
            self.planned_write.replace(Some(write));
            bail!("a plan stops at its first change");
        }
        (self.before_write)()
    }

    fn attempt(&self, mut request: Request) -> Attempt {
        self.runtime.block_on(async {
            match self.credentials.add_to(&mut request, &self.client).await {
                Ok(Authorization::Ready) => Attempt { was_sent: true, outcome: exchange(&self.client, request).await },
                Ok(Authorization::TokenUnavailable(reply)) => Attempt { was_sent: false, outcome: Ok(reply) },
                Err(error) => Attempt { was_sent: false, outcome: Err(error) },
            }
        })
    }
}

impl Attempt {
    /// Returns true if the failure may pass, and another try cannot do the call's work twice.
    fn may_retry(&self, call: &Call) -> bool {
        match &self.outcome {
            Ok(reply) => {
                let is_server_error = matches!(reply.status, 500 | 502 | 504);
                !self.was_sent || is_throttled(reply) || (call.is_repeatable && is_server_error)
            }
            Err(error) => match error.downcast_ref::<reqwest::Error>() {
                Some(network_error) => !self.was_sent || network_error.is_connect() || call.is_repeatable,
                None => false,
            },
        }
    }

    /// Returns the status, or the error.
    fn summary(&self) -> String {
        match &self.outcome {
            Ok(reply) => reply.status.to_string(),
            Err(error) => format!("{error:#}"),
        }
    }

    /// The pause is at least as long as the server asks.
    fn pause(&self, retries: u32) -> Duration {
        let backoff = Backoff::REQUEST.pause(retries);
        let Ok(reply) = &self.outcome else { return backoff };
        let asked = retry_after(reply.headers["retry-after"].text(), SystemTime::now());
        backoff.max(asked.unwrap_or_default())
    }
}

impl Outside for Endpoint<'_> {
    fn http(&self, call: &Call) -> Result<Reply> {
        let request_line = format!("{} {}", call.method, call.path);
        if let Some(json) = &call.json {
            add_credentials_in(self.secrets, json);
        }
        let mut retries = 0;
        let mut has_renewed_token = false;
        loop {
            let request = self.build_request(call)?;
            // A wait of no time still checks the deadline, and notices closed connections.
            self.wait(Duration::ZERO)?;
            if !call.is_read {
                self.permit_write(call)?;
            }
            let attempt = self.attempt(request);
            if let Ok(reply) = &attempt.outcome {
                add_credentials_in(self.secrets, &reply.json);
            }
            (self.log)(format!("{request_line}: {}", attempt.summary()));

            // The token may have expired, so a new one is tried once. That does not count as a retry.
            let is_unauthorized = attempt.outcome.as_ref().is_ok_and(|reply| reply.status == 401);
            if is_unauthorized && !has_renewed_token && self.credentials.forget_token() {
                has_renewed_token = true;
                continue;
            }
            if !attempt.may_retry(call) {
                return attempt.outcome.context(request_line);
            }
            if retries == self.spec.endpoint.retries.unwrap_or(DEFAULT_RETRIES) {
                bail!("{request_line} failed {} times, last with: {}", retries + 1, attempt.summary());
            }
            self.wait(attempt.pause(retries))?;
            retries += 1;
        }
    }

    fn wait(&self, time: Duration) -> Result<()> {
        ensure!(
            time < self.deadline.saturating_duration_since(Instant::now()),
            "the run cannot finish within its {} seconds; see `job.deadlineSeconds`",
            self.spec.deadline_seconds()
        );
        // The sleep runs on the runtime, so that the client notices connections that the server closes meanwhile.
        self.runtime.block_on(async { tokio::time::sleep(time).await });
        Ok(())
    }

    fn renew_token(&self) {
        self.credentials.forget_token();
    }
}

/// Returns true if the server says that it is too busy and did nothing.
fn is_throttled(reply: &Reply) -> bool {
    let Reply { status, json, headers } = reply;
    // Each of AWS's protocols has its own place for the code, which may have other text around it.
    let places = [
        &headers["x-amzn-errortype"],
        &headers["x-amzn-query-error"],
        &json["__type"],
        &json["code"],
        &json["Error"]["Code"],
    ];
    let mut words = places.iter().flat_map(|place| place.text().split(['#', ':', ';']));
    matches!(status, 429 | 503) || (*status >= 400 && words.any(|word| AWS_THROTTLING_CODES.contains(&word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_the_endpoint() {
        let base = "https://api.example.com/v1/";
        assert_eq!(url_under(base, "/a%2Fb?q=../c").unwrap().as_str(), "https://api.example.com/v1/a%2Fb?q=../c");
        for path in [
            "",
            "@b.example",
            ".b.example/",
            "//b.example",
            "http://b.example",
            "/..",
            "/%2E./a",
            "/.\t./",
            "/..\\a",
            "/a#b",
        ] {
            assert!(url_under(base, path).is_err(), "{path}");
        }
    }
}
