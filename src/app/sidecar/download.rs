//! Fetches a source's artifact into a file, and checks its size and digest.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use reqwest::{Client, StatusCode};
use sha2::digest::DynDigest;
use sha2::{Sha256, Sha384, Sha512};

use super::failure::{Failure, Reason};
use super::input::Input;

pub async fn download(client: &Client, input: &Input, destination: &Path, max_mib: u32) -> Result<(), Failure> {
    let (algorithm, expected) = input.digest.split_once(':').unwrap_or_default();
    let mut hasher: Box<dyn DynDigest + Send> = match algorithm {
        "sha256" => Box::new(Sha256::default()),
        "sha384" => Box::new(Sha384::default()),
        "sha512" => Box::new(Sha512::default()),
        _ => return Err(Reason::SourceRefused.because("the source's digest is not SHA-256, SHA-384 or SHA-512")),
    };

    let mut response = client.get(&input.url).send().await.map_err(network_failure)?;
    if response.status() != StatusCode::OK {
        let message = format!("cannot download the source: its server answered {}", response.status());
        return Err(Reason::DownloadFailed.because(message));
    }
    let mut file = File::create(destination)?;
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(network_failure)? {
        size += chunk.len() as u64;
        if size > u64::from(max_mib) << 20 {
            let message = format!("the source is larger than {max_mib} MiB, which --max-source-mib sets");
            return Err(Reason::SourceRefused.because(message));
        }
        hasher.update(&chunk);
        file.write_all(&chunk)?;
    }

    let actual: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    if actual != expected {
        let message = format!("the download has the digest {algorithm}:{actual}, but the source says {}", input.digest);
        return Err(Reason::DownloadFailed.because(message));
    }
    Ok(())
}

/// The URL is left out, since it may hold a signature.
fn network_failure(error: reqwest::Error) -> Failure {
    Reason::DownloadFailed.because(format!("cannot download the source: {:#}", anyhow::Error::new(error.without_url())))
}
