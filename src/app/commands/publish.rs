//! `publish git` and `publish oci`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::check::Server;
use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use super::signatures::SignOptions;
use crate::app::io::registry::Address;
use crate::app::io::stderr;
use crate::app::publish::{self, Content, Permissions, Provenance, Published, Release};
use crate::diagnostic::{Checked, Diagnostics};
use crate::host::render::Tree;
use crate::report::diff::Detail;

/// Renders, and hands the result to Flux
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand publish git --repo origin --branch prod --cluster clusters/prod\n  krm-expand publish git --repo origin --branch prod overlays/prod"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Commits the hydrated or rendered tree to a branch, and prints the commit
    #[command(
        after_help = "Examples:\n  krm-expand publish git --repo origin --branch prod --cluster clusters/prod\n  krm-expand publish git --repo origin --branch prod overlays/prod"
    )]
    Git {
        /// A URL, a path, or a remote of the current repository
        #[arg(long, value_name = "URL")]
        repo: String,
        /// The branch that Flux reads; made if it does not exist
        #[arg(long)]
        branch: String,
        /// The folder in the branch
        #[arg(long, default_value = ".", value_name = "DIR")]
        path: PathBuf,
        /// Commit to this branch instead, starting from --branch, for a pull request
        #[arg(long, value_name = "BRANCH")]
        side_branch: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Pushes the hydrated or rendered tree as a Flux artifact, and prints its digest
    #[command(after_help = "Example:\n  krm-expand publish oci oci://registry.example.com/rendered:prod overlays/prod")]
    Oci {
        #[arg(value_name = "oci://REF", value_parser = Address::parse)]
        address: Address,
        /// Use HTTP rather than TLS
        #[arg(long)]
        plain_http: bool,
        /// The tag for the guards to compare with [default: this tag, or for a new one the last]
        #[arg(long, value_name = "TAG")]
        previous: Option<String>,
        #[command(flatten)]
        sign: SignOptions,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
#[command(mut_arg("cache", |cache| cache.hide(true)))]
struct Common {
    /// Apply the guards and print the diff, but publish nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse what `check` refuses
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    server: Server,
    /// The source repository to record [default: from git]
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// The source revision to record, as BRANCH@sha1:COMMIT [default: from git]
    #[arg(long)]
    revision: Option<String>,
    #[command(flatten)]
    input: PathsOrCluster,
    #[command(flatten)]
    permissions: Permissions,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    match &args.command {
        Command::Git { repo, branch, path, side_branch, common } => {
            let target =
                publish::git::Target { repository: repo, branch, folder: path, side_branch: side_branch.as_deref() };
            release(common, reporter, |release| publish::git::publish(release, &target))
        }
        Command::Oci { address, plain_http, previous, sign, common } => {
            let signing = sign.signing();
            let code = release(common, reporter, |release| {
                publish::oci::publish(release, address, previous.as_deref(), *plain_http, signing.as_ref())
            })?;
            if signing.is_some() && !common.dry_run {
                output::print_to_stderr("Signed.\n");
            }
            Ok(code)
        }
    }
}

fn release(
    common: &Common,
    reporter: Reporter,
    publish: impl FnOnce(&Release<'_>) -> Result<Published>,
) -> Result<ExitCode> {
    let PathsOrCluster { input, flux } = &common.input;
    ensure!(
        flux.cache.is_none(),
        "publish takes no --cache, so that what it publishes depends on the repository alone"
    );
    let (content, mut provenance) = if flux.cluster.is_some() {
        let (cluster, checkout) = flux.hydrate_as_stored(&input.options, reporter)?;
        if common.check {
            // The guards will show the warnings that are about two Kustomizations.
            reporter.accept(common.server.check(&cluster.applied()?.value, false))?;
        }
        let provenance = Provenance::of(&cluster.packages, flux.root());
        let (content, notes) = Content::hydrated(cluster, checkout.as_ref())?;
        output::print_to_stderr(notes.concat());
        (content, provenance)
    } else {
        let project = input.load()?;
        let mut rendered = project.render_files();
        if common.check {
            reporter.accept(common.server.check(&project, false))?;
            // The check has shown the render's warnings.
            rendered = rendered.map(|checked| Checked { warnings: Diagnostics::default(), ..checked });
        }
        let tree = Tree::of(reporter.accept_output(rendered)?);
        let provenance = Provenance::of(&project.packages, &input.paths[0]);
        (Content::Rendered { project: Box::new(project), tree }, provenance)
    };
    provenance.source = common.source.clone().or(provenance.source);
    provenance.revision = common.revision.clone().or(provenance.revision);
    let release = Release {
        content,
        provenance,
        permissions: &common.permissions,
        dry_run: common.dry_run,
        accept_warnings: &|warnings| reporter.accept(warnings.into_result(())),
    };
    let Published { comparison, id, moved } = publish(&release)?;
    match id {
        None => output::print_report(comparison.text(Detail::Usual))?,
        Some(id) => {
            let outcome = if moved { "Published." } else { "Nothing to publish." };
            stderr::write(&comparison.text(Detail::Usual).map(|text| format!("{text}{outcome}\n")));
            output::print([id, "\n".into()])?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
