//! `install`.

use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::report::install::{Installation, install};

/// Prints the CRDs, CompositeControllers and Deployment that serve the live kinds
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  krm-expand install platform/ --config values.yaml --image registry.example.com/krm-expand:0.1.0 | kubectl apply --server-side -f -"
)]
pub struct Args {
    #[arg(long, default_value = crate::api::config::STOCK_IMAGE)]
    image: String,
    /// The namespace of the hook
    #[arg(long, value_name = "NAMESPACE", default_value = "krm-expand")]
    hook_namespace: String,
    /// The only namespace that may call the hook
    #[arg(long, value_name = "NAMESPACE", default_value = "metacontroller")]
    metacontroller_namespace: String,
    /// Also serve this Build kind in the cluster; '*' for all
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    as_live: Vec<String>,
    /// A Secret beside the hook whose key `token` Metacontroller must present
    #[arg(long, value_name = "NAME")]
    token_secret: Option<String>,
    /// A Secret beside the hook with tls.crt, tls.key and ca.crt
    #[arg(long, value_name = "NAME")]
    tls_secret: Option<String>,
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let wanted = Installation {
        namespace: &args.hook_namespace,
        image: &args.image,
        metacontroller_namespace: &args.metacontroller_namespace,
        as_live: &args.as_live,
        token_secret: args.token_secret.as_deref(),
        tls_secret: args.tls_secret.as_deref(),
    };
    output::print([crate::data::yaml::to_stream(
        install(&args.input.load_definitions(reporter)?, &wanted)?.into_iter(),
    )])?;
    Ok(ExitCode::SUCCESS)
}
