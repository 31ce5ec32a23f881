//! `install`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use crate::data::yaml;
use crate::k8s::names;
use crate::report::install::{Installation, install};

/// Prints the CRDs, CompositeControllers and Deployment that serve the live kinds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand install platform/ --config values.yaml --image registry.example.com/krm-expand:0.2.0 | kubectl apply --server-side -f -\n  krm-expand install --cluster clusters/prod --image registry.example.com/krm-expand:0.2.0"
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
    #[arg(long, value_name = "SELECTOR", value_parser = label_selector)]
    label_selector: Option<LabelSelector>,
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

/// Parses a selector as `kubectl --selector` takes it.
fn label_selector(text: &str) -> Result<LabelSelector, String> {
    let mut is_in_list = false;
    let is_separator = |character: char| {
        match character {
            '(' => is_in_list = true,
            ')' => is_in_list = false,
            _ => {}
        }
        character == ',' && !is_in_list
    };
    let mut requirements = Vec::new();
    for term in text.split(is_separator) {
        let invalid =
            || format!("`{term}` is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY");
        requirements.push(requirement(term.trim()).ok_or_else(invalid)?);
    }
    Ok(LabelSelector { match_expressions: Some(requirements), match_labels: None })
}

fn requirement(term: &str) -> Option<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((start, list)) = term.split_once('(') {
        let operator = match start.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "in"] => "In",
            [_, "notin"] => "NotIn",
            _ => return None,
        };
        (start.split_whitespace().next()?, operator, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "In", vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, "DoesNotExist", Vec::new())
    } else {
        (term, "Exists", Vec::new())
    };
    let values: Vec<String> = values.iter().map(|value| value.trim().to_owned()).collect();
    if !names::is_qualified_name(key.trim()) || !values.iter().all(|value| names::is_label_value(value)) {
        return None;
    }
    let values = if values.is_empty() { None } else { Some(values) };
    Some(LabelSelectorRequirement { key: key.trim().into(), operator: operator.into(), values })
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
