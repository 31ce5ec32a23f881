//! `package build`, `push`, `pull` and `update`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::output;
use super::output::Reporter;
use crate::app::io::files;
use crate::app::io::registry::Address;
use crate::app::package::{self, Bundle, TestOptions, Verdict};
use crate::app::project::Lock;
use crate::expand::Settings;

/// Builds versioned packages, keeps them in an OCI registry, and vendors them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand package push platform/ oci://registry.example.com/kinds/platform")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Builds a package, always to the same bytes, and prints its digest
    #[command(after_help = "Example:\n  krm-expand package build platform/ -o platform.tar.gz")]
    Build {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        /// Where to write the archive [default: NAME-VERSION.tar.gz]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Tests a package, and pushes it under its version
    #[command(after_help = "Example:\n  krm-expand package push platform/ oci://registry.example.com/kinds/platform")]
    Push {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(value_name = "oci://REF", value_parser = Address::parse)]
        address: Address,
        /// Use HTTP rather than TLS
        #[arg(long)]
        plain_http: bool,
    },
    /// Vendors a package as a kustomize Component, with a lock
    #[command(
        after_help = "Example:\n  krm-expand package pull oci://registry.example.com/kinds/platform vendor/platform --version ^1.4"
    )]
    Pull {
        /// A registry's address, with or without a version or digest, or an archive from `build`
        #[arg(value_name = "oci://REF")]
        source: String,
        /// [default: vendor/NAME]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        #[command(flatten)]
        choice: Choice,
    },
    /// Moves vendored packages to the newest version that their range allows
    #[command(after_help = "Example:\n  krm-expand package update overlays/prod --version 1.5.0")]
    Update {
        /// Folders that are, or hold, vendored packages
        #[arg(default_value = ".", value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// Fetch the locked digest again
        #[arg(long, conflicts_with = "version")]
        locked: bool,
        #[command(flatten)]
        choice: Choice,
    },
}

#[derive(clap::Args)]
struct Choice {
    /// A version, or a range such as ^1.4. Pre-releases match only a range such as ^1.4.0-0
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// Replace a vendored copy even if it was edited
    #[arg(long)]
    force: bool,
    /// Use HTTP rather than TLS
    #[arg(long)]
    plain_http: bool,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    match args.command {
        Command::Build { folder, output } => build(&folder, output, reporter),
        Command::Push { folder, address, plain_http } => push(&folder, &address, plain_http, reporter),
        Command::Pull { source, folder, choice } => pull(&source, folder, &choice),
        Command::Update { folders, locked, choice } => update(&folders, locked, &choice),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn build(folder: &Path, file: Option<PathBuf>, reporter: Reporter) -> Result<()> {
    let bundle = reporter.accept(Ok(Bundle::build(folder)?))?;
    let file = file.unwrap_or_else(|| format!("{}-{}.tar.gz", bundle.name, bundle.version).into());
    output::write_file(&file, &bundle.archive)?;
    output::remark(format!("wrote {}\n", file.display()));
    output::print([bundle.artifact().digest(), "\n".into()])
}

fn push(folder: &Path, address: &Address, plain_http: bool, reporter: Reporter) -> Result<()> {
    let bundle = reporter.accept(Ok(Bundle::build(folder)?))?;
    for (case, verdict) in
        package::run_cases(folder, &Settings::default(), TestOptions { update: false, strict: reporter.strict })?
    {
        if let Verdict::Failed(report) = verdict {
            bail!("{case} fails, so nothing was pushed:\n{}", report.trim_end());
        }
    }
    let verb = if package::push(&bundle, address, plain_http)? { "pushed to" } else { "is already in" };
    output::remark(format!("{} {} {verb} {address}\n", bundle.name, bundle.version));
    output::print([bundle.artifact().digest(), "\n".into()])
}

fn pull(source: &str, folder: Option<PathBuf>, choice: &Choice) -> Result<()> {
    let address = Address::parse(source).ok();
    let suffix = address.as_ref().and_then(|address| address.suffix.as_deref());
    ensure!(suffix.is_none() || choice.version.is_none(), "give the version once: in the address, or with --version");
    let range = suffix.or(choice.version.as_deref()).unwrap_or("*");
    let (bundle, lock) = package::fetch(
        &address.as_ref().map_or(source.to_owned(), Address::to_string),
        range,
        None,
        choice.plain_http,
    )?;
    let folder = folder.unwrap_or_else(|| Path::new("vendor").join(&bundle.name));
    package::vendor(&bundle, &lock, &folder, choice.force)?;
    output::remark(format!("{}: {}\n", folder.display(), lock.label()));
    Ok(())
}

/// All packages are fetched and checked before any is replaced.
fn update(folders: &[PathBuf], locked: bool, choice: &Choice) -> Result<()> {
    let mut updates = Vec::new();
    for folder in folders.iter().flat_map(|folder| files::folders(folder)) {
        let Some(old) = Lock::read(&folder)? else { continue };
        if !choice.force {
            old.verify(&folder)?;
        }
        let range = choice.version.as_ref().unwrap_or(&old.range);
        let (bundle, lock) =
            package::fetch(&old.source, range, locked.then_some(&old.digest), old.plain_http || choice.plain_http)?;
        let was_replaced = lock.version == old.version && lock.digest != old.digest && old.source.starts_with("oci://");
        ensure!(
            !was_replaced || choice.force,
            "{} {} has changed in the registry since it was locked; to accept that, pass --force",
            old.name,
            old.version
        );
        updates.push((files::tidy(&folder), old.version, bundle, lock));
    }
    updates.first().context("no vendored package was found; use `package pull` first")?;
    for (folder, before, bundle, lock) in updates {
        package::vendor(&bundle, &lock, &Path::new(".").join(&folder), true)?;
        let change =
            if before == lock.version { format!("stays at {before}") } else { format!("{before} -> {}", lock.version) };
        output::remark(format!("{}: {} {change}\n", folder.display(), lock.name));
    }
    Ok(())
}
