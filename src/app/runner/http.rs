//! One exchange of an Action with a server.

use anyhow::{Result, ensure};
use reqwest::{Client, Request};

use crate::data::value::{Map, Value};
use crate::engine::starlark::Reply;

const MAX_REPLY_MIB: usize = 16;

/// Sends a request and reads the whole reply. A body that is not JSON reads as null.
pub async fn exchange(client: &Client, request: Request) -> Result<Reply> {
    let mut response = client.execute(request).await?;
    let mut headers = Map::new();
    for (name, value) in response.headers() {
        headers.insert(name.as_str(), String::from_utf8_lossy(value.as_bytes()).into_owned());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_REPLY_MIB << 20, "the reply is larger than the limit of {MAX_REPLY_MIB} MiB");
    }
    let json = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    Ok(Reply { status: response.status().as_u16(), json, headers: headers.into() })
}
