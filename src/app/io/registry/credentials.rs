//! Finds the credentials for a registry where Docker and the Flux CLI look for them, in their order.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;

use super::{Address, variable};
use crate::data::encoding::on_one_line;

/// Docker files the credentials for Docker Hub under this key, whichever of its names was used.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The protocol of credential helpers fixes these two texts.
const HELPER_HAS_NONE: &str = "credentials not found in native keychain";
const HELPER_TOKEN_USER: &str = "<token>";

#[derive(Default)]
pub struct Credentials {
    pub login: Option<Login>,
    /// An OAuth2 refresh token, which the token service trades for access.
    pub identity_token: Option<String>,
    /// A token that the registry takes as it is.
    pub registry_token: Option<String>,
}

pub struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    #[serde(default)]
    username: String,
    #[serde(default)]
    secret: String,
}

pub fn find(address: &Address) -> Result<Credentials> {
    let key = if address.is_docker_hub() { DOCKER_HUB_KEY } else { &address.host };
    if let Some(text) = variable("DOCKER_AUTH_CONFIG") {
        let config = Config::parse(text.as_bytes()).context("$DOCKER_AUTH_CONFIG")?;
        if let Some(entry) = config.entry(key, address) {
            return entry.credentials().context("$DOCKER_AUTH_CONFIG");
        }
    }
    let Some(file) = config_file() else { return Ok(Credentials::default()) };
    let name = || file.display().to_string();
    let config = Config::parse(&std::fs::read(&file).with_context(name)?).with_context(name)?;
    let entry = config.entry(key, address);
    match (config.helper(key), entry) {
        // A helper replaces the file's passwords even if it has none, but it cannot store a registry token.
        (Some(helper), _) => {
            let registry_token = entry.and_then(|entry| unless_empty(&entry.registrytoken));
            Ok(Credentials { registry_token, ..ask(helper, key)? })
        }
        (None, Some(entry)) => entry.credentials().with_context(name),
        (None, None) => Ok(Credentials::default()),
    }
}

/// Returns `$DOCKER_CONFIG`, or else `~/.docker`.
pub fn docker_folder() -> Option<PathBuf> {
    variable("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

/// Podman's file counts only where Docker has none.
fn config_file() -> Option<PathBuf> {
    let candidates = [
        docker_folder().map(|folder| folder.join("config.json")),
        variable("REGISTRY_AUTH_FILE").map(PathBuf::from),
        variable("XDG_RUNTIME_DIR").map(|folder| PathBuf::from(folder).join("containers/auth.json")),
    ];
    candidates.into_iter().flatten().find(|file| file.is_file())
}

impl Config {
    fn parse(text: &[u8]) -> Result<Config> {
        if text.trim_ascii().is_empty() {
            return Ok(Config::default());
        }
        // The parser's own message may quote a password.
        serde_json::from_slice(text).map_err(|error| {
            anyhow!("this is not a Docker config; see line {}, column {}", error.line(), error.column())
        })
    }

    /// An empty name under `credHelpers` takes a host out of the `credsStore`.
    fn helper(&self, key: &str) -> Option<&str> {
        let own = self.cred_helpers.as_ref().and_then(|helpers| helpers.get(key));
        own.or(self.creds_store.as_ref()).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// An entry for the repository comes before one for its host. Older releases of Docker wrote a URL as the key.
    fn entry(&self, key: &str, address: &Address) -> Option<&Entry> {
        let entries = self.auths.as_ref()?;
        if let Some(entry) = entries.get(&format!("{}/{}", address.host, address.repository)).or(entries.get(key)) {
            return Some(entry);
        }
        for (written, entry) in entries {
            let without_scheme = written.split_once("://").map_or(written.as_str(), |(_, rest)| rest);
            if without_scheme.split('/').next() == Some(&address.host) {
                return Some(entry);
            }
        }
        None
    }
}

impl Entry {
    fn credentials(&self) -> Result<Credentials> {
        let login = match (unless_empty(&self.auth), unless_empty(&self.username)) {
            (Some(auth), _) => Some(decode(&auth).context("the registry's `auth` is not USER:PASSWORD in base64")?),
            (None, Some(user)) => Some(Login { user, password: self.password.clone().unwrap_or_default() }),
            (None, None) => None,
        };
        Ok(Credentials {
            login,
            identity_token: unless_empty(&self.identitytoken),
            registry_token: unless_empty(&self.registrytoken),
        })
    }
}

fn unless_empty(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

/// The `base64` command breaks long lines, and Docker reads past the breaks.
fn decode(auth: &str) -> Option<Login> {
    let text = String::from_utf8(STANDARD_NO_PAD.decode(auth.replace(['\r', '\n', '='], "")).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    Some(Login { user: user.to_owned(), password: password.to_owned() })
}

fn ask(helper: &str, key: &str) -> Result<Credentials> {
    let program = format!("docker-credential-{helper}");
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("Docker's config names the credential helper {program}, which is not on PATH")
        }
        other => other.with_context(|| format!("cannot run {program}"))?,
    };
    if let Some(mut input) = child.stdin.take() {
        // A helper may answer without reading the question.
        _ = input.write_all(key.as_bytes());
    }
    let output = child.wait_with_output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if stdout.trim() == HELPER_HAS_NONE {
            return Ok(Credentials::default());
        }
        bail!("the credential helper {program} failed for {key}: {}", on_one_line(format!("{stderr} {stdout}").trim()));
    }
    let Ok(HelperAnswer { username, secret }) = serde_json::from_slice(&output.stdout) else {
        bail!("the credential helper {program} did not answer with a `Username` and a `Secret` in JSON")
    };
    let mut credentials = Credentials::default();
    if username == HELPER_TOKEN_USER {
        credentials.identity_token = Some(secret);
    } else if !username.is_empty() || !secret.is_empty() {
        credentials.login = Some(Login { user: username, password: secret });
    }
    Ok(credentials)
}
