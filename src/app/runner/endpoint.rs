//! The declared endpoint: where a call may go, and when it is tried again.

use std::cell::RefCell;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Request, Url};
use tokio::runtime::Runtime;

use super::auth::Credentials;
use super::http::{client, exchange};
use crate::api::action::Spec;
use crate::diagnostic::secrets::Secrets;
use crate::engine::starlark::{Call, Outside, Reply};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Endpoint<'a> {
    spec: &'a Spec,
    client: Client,
    credentials: Credentials<'a>,
    deadline: Instant,
    is_plan: bool,
    planned: RefCell<Option<String>>,
    runtime: &'a Runtime,
    secrets: &'a Secrets,
    may_write: &'a dyn Fn() -> Result<()>,
    log: &'a dyn Fn(String),
}

/// `path` under `base`, or an error if it could mean anything else.
fn locate(base: &str, path: &str) -> Result<Url> {
    let climbs = |segment: &str| matches!(segment.to_ascii_lowercase().replace("%2e", ".").as_str(), "." | "..");
    let is_odd = |letter: char| letter.is_control() || matches!(letter, '\\' | '#' | ' ');
    let before_query = path.split('?').next().unwrap_or(path);
    ensure!(
        path.starts_with('/')
            && !path.starts_with("//")
            && !path.contains(is_odd)
            && !before_query.split('/').any(climbs),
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
        may_write: &'a dyn Fn() -> Result<()>,
        log: &'a dyn Fn(String),
    ) -> Result<Endpoint<'a>> {
        let declared = &spec.endpoint;
        let timeout = Duration::from_secs(declared.timeout_seconds.unwrap_or(30));
        Ok(Endpoint {
            client: client(declared.ca.as_deref(), timeout)?,
            credentials: Credentials::new(&declared.auth, |path| locate(&declared.url, path), secrets)?,
            deadline: Instant::now() + Duration::from_secs(spec.deadline_seconds()),
            planned: RefCell::default(),
            spec,
            is_plan,
            runtime,
            secrets,
            may_write,
            log,
        })
    }

    /// The write at which a plan stopped.
    pub fn planned(&self) -> Option<String> {
        self.planned.take()
    }

    fn request(&self, call: &Call) -> Result<Request> {
        let method = call.method.parse().ok().with_context(|| format!("{:?} is not an HTTP method", call.method))?;
        let mut request = Request::new(method, locate(&self.spec.endpoint.url, &call.path)?);
        if let Some(json) = &call.json {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            *request.body_mut() = Some(json.to_string().into());
        }
        for (name, value) in &call.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.with_context(|| format!("the header {name:?} is not valid"))?;
            let is_ours = matches!(name.as_str(), "host" | "authorization" | "content-length" | "transfer-encoding");
            ensure!(!is_ours, "a module cannot set the header `{name}`");
            request.headers_mut().insert(name, value);
        }
        Ok(request)
    }

    /// Whether it was sent, and what came of it.
    fn attempt(&self, mut request: Request) -> (bool, Result<Reply>) {
        self.runtime.block_on(async {
            match self.credentials.add_to(&mut request, &self.client).await {
                Ok(None) => (true, exchange(&self.client, request).await),
                Ok(Some(reply)) => (false, Ok(reply)),
                Err(error) => (false, Err(error)),
            }
        })
    }
}

impl Outside for Endpoint<'_> {
    fn http(&self, call: &Call) -> Result<Reply> {
        let line = format!("{} {}", call.method, call.path);
        call.json.iter().for_each(|json| self.secrets.add_fields_of(json));
        let (mut tries, mut has_renewed) = (0, false);
        loop {
            let request = self.request(call)?;
            self.wait(Duration::ZERO)?;
            if !call.is_read && self.is_plan {
                let body = call.json.as_ref().map(|json| format!(" {json}")).unwrap_or_default();
                self.planned.replace(Some(line + &body));
                bail!("a plan stops at its first change");
            } else if !call.is_read {
                (self.may_write)()?;
            }
            let (was_sent, outcome) = self.attempt(request);
            let may_retry = match &outcome {
                Ok(reply) => {
                    self.secrets.add_fields_of(&reply.json);
                    (self.log)(format!("{line}: {}", reply.status));
                    if reply.status == 401 && !has_renewed && self.credentials.forget_token() {
                        has_renewed = true;
                        continue;
                    }
                    !was_sent || is_turned_away(reply) || call.is_repeatable && matches!(reply.status, 500 | 502 | 504)
                }
                Err(error) => {
                    (self.log)(format!("{line}: {error:#}"));
                    let network = error.downcast_ref::<reqwest::Error>();
                    network.is_some_and(|error| !was_sent || error.is_connect() || call.is_repeatable)
                }
            };
            if !may_retry {
                return outcome.context(line);
            }
            if tries == self.spec.endpoint.retries.unwrap_or(5) {
                let last = outcome.map_or_else(|error| format!("{error:#}"), |reply| reply.status.to_string());
                bail!("{line} failed {} times, last with: {last}", tries + 1);
            }
            let asked =
                outcome.ok().and_then(|reply| retry_after(reply.headers["retry-after"].text(), SystemTime::now()));
            self.wait(asked.unwrap_or_default().max(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << tries))))?;
            tries += 1;
        }
    }

    fn wait(&self, time: Duration) -> Result<()> {
        ensure!(
            time < self.deadline.saturating_duration_since(Instant::now()),
            "the run cannot finish within its {} seconds; see `job.deadlineSeconds`",
            self.spec.deadline_seconds()
        );
        // On the runtime, so that connections that the server closes meanwhile are noticed.
        self.runtime.block_on(async { tokio::time::sleep(time).await });
        Ok(())
    }

    fn renew_token(&self) {
        self.credentials.forget_token();
    }
}

/// The server says that it did nothing. AWS throttles with a 400.
fn is_turned_away(reply: &Reply) -> bool {
    let kinds = [reply.json["__type"].text(), reply.headers["x-amzn-errortype"].text()];
    let is_throttled = |kind: &&str| kind.contains("Throttl") || kind.contains("RequestLimitExceeded");
    matches!(reply.status, 429 | 503) || reply.status == 400 && kinds.iter().any(is_throttled)
}

fn retry_after(header: &str, now: SystemTime) -> Option<Duration> {
    let until = || SystemTime::from(chrono::DateTime::parse_from_rfc2822(header).ok()?).duration_since(now).ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_the_endpoint() {
        let base = "https://api.example.com/v1/";
        assert_eq!(locate(base, "/a%2Fb?q=../c").unwrap().as_str(), "https://api.example.com/v1/a%2Fb?q=../c");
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
            assert!(locate(base, path).is_err(), "{path}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |header| retry_after(header, SystemTime::UNIX_EPOCH).map(|time| time.as_secs());
        assert_eq!(["7", "Thu, 01 Jan 1970 00:01:00 GMT", "soon"].map(seconds), [Some(7), Some(60), None]);
    }
}
