//! A kept expansion, stored as an immutable Secret among the parent's children. It is a Secret because the children
//! in it may be Secrets.

use std::io::{Read, Write};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::runs::runs_once;
use crate::data::encoding;
use crate::data::value::{Value, literal};

const SNAPSHOT_TYPE: &str = "krm-expand.dev/snapshot";
const TICKET_TYPE: &str = "krm-expand.dev/ticket";
/// The `v1` changes only with a format that an earlier release could not read. Later versions just add fields.
const KEY: &str = "v1.json.gz";
pub const VERSION: u32 = 3;
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// It is absent in version 1, whose runs have no ticket.
    pub version: Option<u32>,
    /// The digest of the definition that made it.
    pub definition: String,
    /// The generation of the parent that it was made from, and the digest of that parent's spec. Both are absent in
    /// version 1.
    pub generation: Option<i64>,
    pub spec_digest: Option<String>,
    pub children: Vec<KeptChild>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptChild {
    /// The resource of the parent's own templates that made it, for status expressions.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// Whether it is a run that is created held back. No run of version 1 or 2 is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_gate: bool,
    pub object: Value,
}

impl KeptChild {
    /// Whether it would need a ticket to start under `Never`.
    pub fn needs_ticket(&self) -> bool {
        runs_once(&self.object) && !self.has_gate
    }
}

/// Whether the object is a snapshot or a ticket.
pub fn is_bookkeeping(object: &Value) -> bool {
    object["kind"].text() == "Secret" && matches!(object["type"].text(), SNAPSHOT_TYPE | TICKET_TYPE)
}

/// Returns the digest of all that the Secret holds.
pub fn digest(secret: &Value) -> String {
    encoding::digest(secret["data"].sorted().to_string())
}

pub fn spec_digest(parent: &Value) -> String {
    encoding::digest(parent["spec"].sorted().to_string())
}

pub fn ticket_name(snapshot: &str) -> String {
    format!("{snapshot}-ticket")
}

/// Returns the empty Secret that permits a snapshot's runs to start; see `ticket`.
pub fn ticket(snapshot: &str, namespace: &str) -> Value {
    let metadata = literal!({"name": ticket_name(snapshot), "namespace": namespace});
    literal!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": TICKET_TYPE})
}

impl Snapshot {
    /// Returns its only child, if that is a run.
    pub fn lone_run(&self) -> Option<&KeptChild> {
        match &self.children[..] {
            [child] if runs_once(&child.object) => Some(child),
            _ => None,
        }
    }

    pub fn to_secret(&self, name: &str, namespace: &str) -> std::io::Result<Value> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(self)?)?;
        Ok(literal!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": namespace},
            "type": SNAPSHOT_TYPE,
            "immutable": true,
            "data": {KEY: STANDARD.encode(encoder.finish()?)},
        }))
    }

    /// Returns `None` if the Secret is damaged, or of a newer format.
    pub fn from_secret(secret: &Value) -> Option<Snapshot> {
        let packed = STANDARD.decode(secret["data"][KEY].as_str()?).ok()?;
        let mut json = Vec::new();
        GzDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        let snapshot: Snapshot = serde_json::from_slice(&json).ok()?;
        if snapshot.version > Some(VERSION) { None } else { Some(snapshot) }
    }
}
