//! `sidecar`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::app::sidecar::{self, Limits, Options};

/// Hydrates each revision of a Flux source, from inside kustomize-controller's pod
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand sidecar --watch-namespace flux-system")]
pub struct Args {
    /// Where artifacts are served, to anyone who can connect
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9790")]
    listen: SocketAddr,
    /// A second address, for the probes and metrics only
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// The only namespace whose ExternalArtifacts and sources are read
    #[arg(long, value_name = "NAMESPACE", default_value = "flux-system", value_parser = namespace)]
    watch_namespace: String,
    /// Where notification-controller takes events; '' for nowhere [default: in a pod, its Service in that namespace]
    #[arg(long, value_name = "URL")]
    events_addr: Option<String>,
    /// The folder for artifacts [default: one in the temporary folder]
    #[arg(long, value_name = "DIR")]
    storage: Option<PathBuf>,
    /// The space for artifacts that are no longer current
    #[arg(long, value_name = "MIB", default_value_t = 64)]
    keep_mib: u32,
    #[command(flatten)]
    limits: Limits,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    if crate::k8s::names::is_dns_label(text) { Ok(text.to_owned()) } else { Err("give the name of one namespace") }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && std::env::var_os("KUBECONFIG").is_none();
    let in_pod = is_in_pod.then(|| format!("http://notification-controller.{}.svc/", args.watch_namespace));
    let events = args.events_addr.or(in_pod).filter(|url| !url.is_empty());
    sidecar::run(Options {
        events: events.map(|url| url.parse()).transpose().context("--events-addr is no URL")?,
        listen: args.listen,
        metrics_listen: args.metrics_listen,
        namespace: args.watch_namespace,
        storage: args.storage,
        keep_bytes: u64::from(args.keep_mib) << 20,
        limits: args.limits,
    })?;
    Ok(ExitCode::SUCCESS)
}
