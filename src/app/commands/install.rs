//! `install`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use crate::data::yaml;
use crate::k8s::Selector;
use crate::report::install::{Installation, install};

/// Prints the CRDs, CompositeControllers and Deployment that serve the live kinds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand install platform/ --config values.yaml --image registry.example.com/krm-expand:0.3.0 | kubectl apply --server-side -f -\n  krm-expand install --cluster clusters/prod --image registry.example.com/krm-expand:0.3.0"
)]
pub struct Args {
    /// The image of the hook
    #[arg(long, default_value = crate::api::config::STOCK_IMAGE)]
    image: String,
    /// The image has the definitions and their config at this path, so print no ConfigMap
    #[arg(long, value_name = "PATH")]
    image_definitions: Option<String>,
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
    /// The name of a kind's CompositeController [default: PLURAL.GROUP]
    #[arg(long, value_name = "[KIND=]NAME")]
    controller_name: Vec<String>,
    /// Serve only the parents that match, as in 'team=a,tier in (web,db),!legacy'
    #[arg(long, value_name = "SELECTOR", value_parser = Selector::parse_text)]
    label_selector: Option<Selector>,
    /// How often each parent is synced while nothing changes
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    resync_period: u32,
    /// How long Metacontroller waits for the hook [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..86_400))]
    timeout: Option<u64>,
    /// Do not look for other objects that have the names of children
    #[arg(long)]
    no_name_check: bool,
    #[command(flatten)]
    input: PathsOrCluster,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let wanted = Installation {
        namespace: &args.hook_namespace,
        image: &args.image,
        image_definitions: args.image_definitions.as_deref(),
        metacontroller_namespace: &args.metacontroller_namespace,
        as_live: &args.as_live,
        token_secret: args.token_secret.as_deref(),
        tls_secret: args.tls_secret.as_deref(),
        controller_names: &args.controller_name,
        label_selector: args.label_selector.as_ref(),
        resync_seconds: args.resync_period,
        timeout: args.timeout.map(Duration::from_secs),
        checks_names: !args.no_name_check,
    };
    let PathsOrCluster { input, flux } = &args.input;
    let objects = if flux.cluster.is_some() {
        let cluster = flux.hydrate(&input.options, None, reporter)?;
        install(&reporter.accept(cluster.applied())?, &wanted)?
    } else {
        install(&input.load_definitions(reporter)?, &wanted)?
    };
    let objects = reporter.accept(Ok(objects))?;
    output::print([yaml::to_stream(objects.into_iter())])?;
    Ok(ExitCode::SUCCESS)
}
