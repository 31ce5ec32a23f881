//! Signs and verifies artifacts by calling cosign.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Address, trust, variable};
use crate::data::encoding::on_one_line;

const PUBLIC_KEY_START: &str = "-----BEGIN PUBLIC KEY-----";
const PUBLIC_KEY_END: &str = "-----END PUBLIC KEY-----";
const PUBLIC_KEY_VARIABLE: &str = "KRM_EXPAND_PUBLIC_KEY";

/// How to sign an artifact.
pub enum Signing {
    /// A file, or a URI such as that of a key in a KMS.
    Key(String),
    /// Sigstore certifies the identity of the CI job or the user.
    Keyless,
}

/// Whose signature an artifact must have. Locks store this.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Signer {
    /// The key is in PEM, or is a URI. It is never a path, which would mean something else in another checkout.
    Key { key: String },
    /// An identity that starts with `^` is a regular expression.
    Keyless { identity: String, issuer: String },
}

impl Signing {
    /// Finds what can be known to fail before anything is uploaded.
    pub(super) fn check(&self) -> Result<()> {
        if let Signing::Key(key) = self
            && !is_uri(key)
        {
            fs::metadata(key).with_context(|| format!("cannot read the key {}", describe_path(key)))?;
        }
        run(Command::new("cosign").arg("version"))
    }

    pub(super) fn sign(&self, address: &Address, digest: &str, plain_http: bool) -> Result<()> {
        let mut command = Command::new("cosign");
        command.args(["sign", "--yes"]);
        if let Signing::Key(key) = self {
            // Flux does not look for a key's signature in the public log, and a private artifact is no business of it.
            command.arg(format!("--key={key}")).args(["--use-signing-config=false", "--tlog-upload=false"]);
        }
        // cosign may ask for the key's password, or for a log-in. It knows none of the secrets that we mask.
        let has_terminal = io::stdin().is_terminal();
        if has_terminal {
            command.stdin(Stdio::inherit());
        }
        if has_terminal || matches!(self, Signing::Keyless) {
            command.stdout(io::stderr()).stderr(Stdio::inherit());
        }
        run_on(command, address, digest, plain_http)
    }
}

impl Signer {
    /// Takes the path of a public key, or a URI.
    pub fn of_key(path_or_uri: &str) -> Result<Signer> {
        if is_uri(path_or_uri) {
            return Ok(Signer::Key { key: path_or_uri.to_owned() });
        }
        let bytes =
            fs::read(path_or_uri).with_context(|| format!("cannot read the key {}", describe_path(path_or_uri)))?;
        // Only the public key is kept, since the lock is committed.
        let text = String::from_utf8_lossy(&bytes);
        let Some((body, _)) = text.split_once(PUBLIC_KEY_START).and_then(|(_, rest)| rest.split_once(PUBLIC_KEY_END))
        else {
            bail!("{path_or_uri} holds no public key in PEM, as the cosign.pub of `cosign generate-key-pair` does")
        };
        Ok(Signer::Key { key: format!("{PUBLIC_KEY_START}{}{PUBLIC_KEY_END}\n", body.replace('\r', "")) })
    }

    pub fn verify(&self, address: &Address, digest: &str, plain_http: bool) -> Result<()> {
        let mut command = Command::new("cosign");
        command.arg("verify");
        match self {
            Signer::Key { key } => {
                if key.starts_with(PUBLIC_KEY_START) {
                    command.env(PUBLIC_KEY_VARIABLE, key).arg(format!("--key=env://{PUBLIC_KEY_VARIABLE}"));
                } else {
                    command.arg(format!("--key={key}"));
                }
                // As in Flux, the key alone decides.
                command.arg("--insecure-ignore-tlog");
            }
            Signer::Keyless { identity, issuer } => {
                let suffix = if identity.starts_with('^') { "-regexp" } else { "" };
                command.arg(format!("--certificate-identity{suffix}={identity}"));
                command.arg(format!("--certificate-oidc-issuer={issuer}"));
            }
        }
        run_on(command, address, digest, plain_http)
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Signer::Key { key } if key.starts_with(PUBLIC_KEY_START) => out.write_str("the key"),
            Signer::Key { key } => write!(out, "the key {}", on_one_line(key)),
            Signer::Keyless { identity, issuer } => write!(out, "{} of {}", on_one_line(identity), on_one_line(issuer)),
        }
    }
}

fn is_uri(key: &str) -> bool {
    key.contains("://") || key.starts_with("pkcs11:")
}

/// Someone may pass a key's text in place of its path, and that must not reach a log.
fn describe_path(path: &str) -> &str {
    if path.contains("-----") { "file: give its path, or env://NAME, and not its text" } else { path }
}

/// Runs a command on an artifact. cosign finds the same credentials and proxy as we do.
fn run_on(mut command: Command, address: &Address, digest: &str, plain_http: bool) -> Result<()> {
    if plain_http {
        command.arg("--allow-http-registry");
    }
    // It does not know Docker's folders of certificates. It gets links to them, since their names may have a colon.
    let links = tempfile::tempdir()?;
    let mut folders = Vec::new();
    for (index, folder) in trust::docker_folders(&address.host).iter().enumerate() {
        let link = links.path().join(index.to_string());
        std::os::unix::fs::symlink(std::path::absolute(folder)?, &link)?;
        folders.push(link);
    }
    if !folders.is_empty() {
        folders.extend(env::split_paths(&variable("SSL_CERT_DIR").unwrap_or(trust::SYSTEM_FOLDERS.join(":"))));
        command.env("SSL_CERT_DIR", env::join_paths(folders)?);
    }
    run(command.arg("--").arg(address.with_digest(digest)))
}

/// Only the exit status decides. What cosign wrote is passed on as the reason.
fn run(command: &mut Command) -> Result<()> {
    let output = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("cosign is not on PATH; signing and verifying need cosign 3")
        }
        other => other.context("cannot run cosign")?,
    };
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", format!("cosign failed ({})\n{said}", output.status).trim_end());
    Ok(())
}
