//! `publish git` and `publish oci`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::app::io::registry::Address;
use crate::app::publish::{self, Permissions, Provenance, Published, Release};
use crate::host::render::Tree;

/// Renders, and hands the result to Flux
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand publish git --repo origin --branch prod overlays/prod")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Commits the rendered tree to a branch, and prints the commit
    #[command(after_help = "Example:\n  krm-expand publish git --repo origin --branch prod overlays/prod")]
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
    /// Pushes the rendered tree as a Flux artifact, and prints its digest
    #[command(after_help = "Example:\n  krm-expand publish oci oci://registry.example.com/rendered:prod overlays/prod")]
    Oci {
        #[arg(value_name = "oci://REF", value_parser = Address::parse)]
        address: Address,
        /// Use HTTP rather than TLS
        #[arg(long)]
        plain_http: bool,
        /// The tag for the guards to compare with, where each publish gets a new tag
        #[arg(long, value_name = "TAG")]
        previous: Option<String>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// Apply the guards and print the diff, but publish nothing
    #[arg(long)]
    dry_run: bool,
    /// The source repository to record [default: from git]
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// The source revision to record, as BRANCH@sha1:COMMIT [default: from git]
    #[arg(long)]
    revision: Option<String>,
    #[command(flatten)]
    input: input::Paths,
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
        Command::Oci { address, plain_http, previous, common } => release(common, reporter, |release| {
            publish::oci::publish(release, address, previous.as_deref(), *plain_http)
        }),
    }
}

fn release(
    common: &Common,
    reporter: Reporter,
    publish: impl FnOnce(&Release<'_>) -> Result<Published>,
) -> Result<ExitCode> {
    let project = common.input.load()?;
    let tree = Tree::of(reporter.accept_output(project.render_files())?);
    let mut provenance = Provenance::of(&project, &common.input.paths[0]);
    provenance.source = common.source.clone().or(provenance.source);
    provenance.revision = common.revision.clone().or(provenance.revision);
    let Published { diff, id, moved } = publish(&Release {
        project: &project,
        tree: &tree,
        provenance,
        permissions: &common.permissions,
        dry_run: common.dry_run,
    })?;
    match id {
        None => output::print([diff.text(false)])?,
        Some(id) => {
            output::remark(format!(
                "{}{}\n",
                diff.text(false),
                if moved { "Published." } else { "Nothing to publish." }
            ));
            output::print([id, "\n".into()])?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
