//! `serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::input;
use super::output::Reporter;
use crate::app::hook::{self, Options};
use crate::app::io::files::Purpose;

/// Answers Metacontroller's sync, finalize and customize calls for all defined kinds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand serve --listen 127.0.0.1:8080 platform/ --config values.yaml")]
pub struct Args {
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// A file with the bearer token that hook calls must carry
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The largest request
    #[arg(long, value_name = "MIB", default_value_t = 16)]
    max_body_mib: u16,
    /// The largest child or snapshot; under server-side apply, up to 1000
    #[arg(long, value_name = "KIB", default_value_t = 250)]
    max_child_kib: u16,
    /// The longest that a body may take to arrive, and a parent to expand
    #[arg(long, value_name = "SECONDS", default_value = "8", value_parser = seconds)]
    timeout: Duration,
    /// How often to look for changed files
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    reload_every: Duration,
    /// Where the kept expansions of cluster-scoped parents are stored
    #[arg(long, value_name = "NAMESPACE", default_value = "krm-expand")]
    snapshot_namespace: String,
    #[command(flatten)]
    input: input::Paths,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse().map(Duration::try_from_secs_f32) {
        Ok(Ok(time)) if !time.is_zero() && time.as_secs() < 86_400 => Ok(time),
        _ => Err("give a positive number of seconds"),
    }
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    ensure!(
        args.input.paths.iter().all(|path| path.as_os_str() != "-"),
        "definitions are read again when they change, so they cannot come from stdin"
    );
    let options = Options {
        max_body_bytes: usize::from(args.max_body_mib) << 20,
        max_child_bytes: usize::from(args.max_child_kib) << 10,
        timeout: args.timeout,
        reload_every: args.reload_every,
        snapshot_namespace: args.snapshot_namespace,
        token_file: args.token_file,
        tls: args.tls_cert.zip(args.tls_key),
    };
    let load = move || {
        let project = args.input.options.load(&args.input.paths, Purpose::Definitions)?;
        let checked = project.check_definitions()?;
        if reporter.strict {
            checked.deny_warnings()?;
        }
        ensure!(
            !project.plain().catalog.definitions().is_empty(),
            "the input holds no definition; give files or folders, not a kustomization"
        );
        Ok(project)
    };
    hook::serve(args.listen, options, Box::new(load)).map(|()| ExitCode::SUCCESS)
}
