//! `package build`, `push`, `pull` and `update`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::output;
use super::output::Reporter;
use crate::app::io::files;
use crate::app::io::registry::Address;
use crate::app::package::{self, Bundle, CaseResult, TestOptions, Verdict};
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
        options: FetchOptions,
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
        options: FetchOptions,
    },
}

#[derive(clap::Args)]
struct FetchOptions {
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
        Command::Build { folder, output } => build(&folder, output, reporter)?,
        Command::Push { folder, address, plain_http } => push(&folder, &address, plain_http, reporter)?,
        Command::Pull { source, folder, options } => pull(&source, folder, &options)?,
        Command::Update { folders, locked, options } => update(&folders, locked, &options)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn build(folder: &Path, file: Option<PathBuf>, reporter: Reporter) -> Result<()> {
    let bundle = reporter.accept(Ok(Bundle::build(folder)?))?;
    let file = file.unwrap_or_else(|| format!("{}-{}.tar.gz", bundle.name, bundle.version).into());
    output::write_file(&file, &bundle.archive)?;
    output::print_to_stderr(format!("wrote {}\n", file.display()));
    output::print([bundle.artifact().digest(), "\n".into()])
}

fn push(folder: &Path, address: &Address, plain_http: bool, reporter: Reporter) -> Result<()> {
    let bundle = reporter.accept(Ok(Bundle::build(folder)?))?;
    let options = TestOptions { update: false, strict: reporter.strict };
    for CaseResult { name, verdict } in package::run_tests(folder, &Settings::default(), options)? {
        if let Verdict::Failed(report) = verdict {
            bail!("{name} fails, so nothing was pushed:\n{}", report.trim_end());
        }
    }
    reporter.accept(package::check_compatibility(&bundle, address, plain_http)?.into_result(()))?;
    let verb = if package::push(&bundle, address, plain_http)? { "pushed to" } else { "is already in" };
    output::print_to_stderr(format!("{} {} {verb} {address}\n", bundle.name, bundle.version));
    output::print([bundle.artifact().digest(), "\n".into()])
}

fn pull(source: &str, folder: Option<PathBuf>, options: &FetchOptions) -> Result<()> {
    // The lock records a registry's address and the version apart. Any other source is the path of an archive.
    let (source, suffix) = match Address::parse(source) {
        Ok(address) => (address.to_string(), address.suffix),
        Err(_) => (source.to_owned(), None),
    };
    let range = match (&suffix, &options.version) {
        (Some(_), Some(_)) => bail!("give the version once: in the address, or with --version"),
        (Some(range), None) | (None, Some(range)) => range,
        (None, None) => "*",
    };
    let (bundle, lock) = package::fetch(&source, range, None, options.plain_http)?;
    let folder = folder.unwrap_or_else(|| Path::new("vendor").join(&bundle.name));
    package::vendor(&bundle, &lock, &folder, options.force)?;
    output::print_to_stderr(format!("{}: {}\n", folder.display(), lock.label()));
    Ok(())
}

/// A package that has been fetched to replace a vendored one.
struct Replacement {
    folder: PathBuf,
    old_version: String,
    bundle: Bundle,
    lock: Lock,
}

/// All packages are fetched and checked before any is replaced.
fn update(roots: &[PathBuf], locked: bool, options: &FetchOptions) -> Result<()> {
    let mut replacements = Vec::new();
    for folder in roots.iter().flat_map(|root| files::folders(root)) {
        if let Some(old_lock) = Lock::read(&folder)? {
            replacements.push(fetch_replacement(&folder, old_lock, locked, options)?);
        }
    }
    ensure!(!replacements.is_empty(), "no vendored package was found; use `package pull` first");

    for Replacement { folder, old_version, bundle, lock } in replacements {
        package::vendor(&bundle, &lock, &Path::new(".").join(&folder), true)?;
        let change = if old_version == lock.version {
            format!("stays at {old_version}")
        } else {
            format!("{old_version} -> {}", lock.version)
        };
        output::print_to_stderr(format!("{}: {} {change}\n", folder.display(), lock.name));
    }
    Ok(())
}

fn fetch_replacement(folder: &Path, old: Lock, locked: bool, options: &FetchOptions) -> Result<Replacement> {
    if !options.force {
        old.verify(folder)?;
    }
    let range = options.version.as_ref().unwrap_or(&old.range);
    let locked_digest = if locked { Some(old.digest.as_str()) } else { None };
    let (bundle, lock) = package::fetch(&old.source, range, locked_digest, old.plain_http || options.plain_http)?;
    let was_overwritten = old.source.starts_with("oci://") && lock.version == old.version && lock.digest != old.digest;
    if was_overwritten && !options.force {
        bail!(
            "{} {} has changed in the registry since it was locked; to accept that, pass --force",
            old.name,
            old.version
        );
    }
    Ok(Replacement { folder: files::tidy(folder), old_version: old.version, bundle, lock })
}
