//! A kept expansion, stored as an immutable Secret among the parent's children. It is a Secret
//! because the children that it holds may be.

use std::io::{Read, Write};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::data::encoding;
use crate::data::value::{Value, literal};

const TYPE: &str = "krm-expand.dev/snapshot";
/// The `v1` is the version of the format.
const KEY: &str = "v1.json.gz";
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

#[derive(Debug, Deserialize, Serialize)]
pub struct Snapshot {
    /// The digest of the definition that made it.
    pub definition: String,
    pub children: Vec<Kept>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Kept {
    /// The resource of the parent's own templates that made it, for status expressions.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub object: Value,
}

pub fn is_snapshot(object: &Value) -> bool {
    object["type"].text() == TYPE && object["kind"].text() == "Secret"
}

/// Of all that the Secret holds.
pub fn digest(secret: &Value) -> String {
    encoding::digest(secret["data"].sorted().to_string())
}

impl Snapshot {
    pub fn to_secret(&self, name: &str, namespace: &str) -> std::io::Result<Value> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(&serde_json::to_vec(self)?)?;
        let data = STANDARD.encode(packer.finish()?);
        Ok(
            literal!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "type": TYPE, "immutable": true, "data": {KEY: data}}),
        )
    }

    pub fn from_secret(secret: &Value) -> Option<Snapshot> {
        let (packed, mut json) = (STANDARD.decode(secret["data"][KEY].as_str()?).ok()?, Vec::new());
        GzDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}
