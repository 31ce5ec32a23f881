//! The flags that sign an artifact, and those that verify one.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use crate::app::io::registry::{Signer, Signing};

#[derive(clap::Args)]
pub struct SignOptions {
    /// Sign with cosign before the tag moves
    #[arg(long)]
    sign: bool,
    /// The private key: a file, or a URI that cosign knows [default: keyless]
    #[arg(long, requires = "sign", value_parser = NonEmptyStringValueParser::new())]
    key: Option<String>,
}

impl SignOptions {
    pub fn signing(&self) -> Option<Signing> {
        match &self.key {
            Some(key) => Some(Signing::Key(key.clone())),
            None if self.sign => Some(Signing::Keyless),
            None => None,
        }
    }
}

#[derive(clap::Args)]
pub struct VerifyOptions {
    /// Require a signature by this public key, a file or a URI [default: the signer in the lock]
    #[arg(long, value_name = "KEY", conflicts_with_all = ["verify_identity", "verify_issuer"], value_parser = NonEmptyStringValueParser::new())]
    verify_key: Option<String>,
    /// Require a keyless signature by this identity; a regular expression if it starts with ^
    #[arg(long, value_name = "IDENTITY", requires = "verify_issuer", value_parser = NonEmptyStringValueParser::new())]
    verify_identity: Option<String>,
    /// The OIDC issuer of that identity
    #[arg(long, value_name = "URL", requires = "verify_identity", value_parser = NonEmptyStringValueParser::new())]
    verify_issuer: Option<String>,
}

impl VerifyOptions {
    pub fn signer(&self) -> Result<Option<Signer>> {
        if let Some(key) = &self.verify_key {
            return Signer::of_key(key).map(Some);
        }
        let keyless = self.verify_identity.clone().zip(self.verify_issuer.clone());
        Ok(keyless.map(|(identity, issuer)| Signer::Keyless { identity, issuer }))
    }
}
