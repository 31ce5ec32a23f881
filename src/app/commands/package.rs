//! `package build`, `push`, `pull` and `update`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::output;
use super::output::Reporter;
use super::signatures::{SignOptions, VerifyOptions};
use crate::app::io::files;
use crate::app::io::registry::{Address, Signer, Signing};
use crate::app::package::{self, Bundle, CaseResult, TestOptions, Verdict};
use crate::app::project::Lock;
use crate::diagnostic::{Diagnostic, Diagnostics};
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
        #[command(flatten)]
        sign: SignOptions,
    },
    /// Vendors a package as a kustomize Component, with a lock
    #[command(
        after_help = "Example:\n  krm-expand package pull oci://registry.example.com/kinds/platform packages/platform --version ^1.4"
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
    #[command(flatten)]
    verify: VerifyOptions,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    match args.command {
        Command::Build { folder, output } => build(&folder, output, reporter)?,
        Command::Push { folder, address, plain_http, sign } => {
            push(&folder, &address, plain_http, sign.signing().as_ref(), reporter)?
        }
        Command::Pull { source, folder, options } => pull(&source, folder, &options, reporter)?,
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

fn push(
    folder: &Path,
    address: &Address,
    plain_http: bool,
    signing: Option<&Signing>,
    reporter: Reporter,
) -> Result<()> {
    let bundle = reporter.accept(Ok(Bundle::build(folder)?))?;
    let options = TestOptions { update: false, strict: reporter.strict };
    for CaseResult { name, verdict } in package::run_tests(folder, &Settings::default(), options)? {
        if let Verdict::Failed(report) = verdict {
            bail!("{name} fails, so nothing was pushed:\n{}", report.trim_end());
        }
    }
    reporter.accept(package::check_compatibility(&bundle, address, plain_http)?.into_result(()))?;
    let verb = if package::push(&bundle, address, plain_http, signing)? { "pushed to" } else { "is already in" };
    let signed = if signing.is_some() { ", and signed" } else { "" };
    output::print_to_stderr(format!("{} {} {verb} {address}{signed}\n", bundle.name, bundle.version));
    output::print([bundle.artifact().digest(), "\n".into()])
}

fn pull(source: &str, folder: Option<PathBuf>, options: &FetchOptions, reporter: Reporter) -> Result<()> {
    let given_signer = options.verify.signer()?;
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
    let (bundle, mut lock) = package::fetch(&source, range, None, options.plain_http)?;
    let folder = folder.unwrap_or_else(|| Path::new("vendor").join(&bundle.name));
    let signer = match given_signer {
        Some(signer) => Some(signer),
        None => remembered_signer(&folder, options.force, reporter)?,
    };
    if let Some(signer) = signer {
        package::verify_signature(&mut lock, signer)?;
    }
    package::vendor(&bundle, &lock, &folder, options.force)?;
    output::print_to_stderr(format!("{}: {}{}\n", folder.display(), lock.label(), signature_note(&lock)));
    Ok(())
}

/// Returns the signer of the copy that a pull will replace. Not even `--force` forgets one that can be read.
fn remembered_signer(folder: &Path, force: bool, reporter: Reporter) -> Result<Option<Signer>> {
    match Lock::read(folder) {
        Ok(lock) => Ok(lock.and_then(|lock| lock.signer().cloned())),
        Err(_) if force => {
            let message = format!("the lock in {} cannot be read, so no signature is verified", folder.display());
            let hint = "if it named a signer, pull again with --verify-key or --verify-identity";
            reporter.accept(Diagnostics::from(Diagnostic::warning(message).hint(hint)).into_result(None))
        }
        Err(error) => Err(error),
    }
}

fn signature_note(lock: &Lock) -> &'static str {
    if lock.signer().is_some() { ", signature verified" } else { "" }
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
    let given_signer = options.verify.signer()?;
    let mut replacements = Vec::new();
    for folder in roots.iter().flat_map(|root| files::folders(root)) {
        if let Some(old_lock) = Lock::read(&folder)? {
            let signer = given_signer.as_ref().or(old_lock.signer()).cloned();
            let mut replacement = fetch_replacement(&folder, old_lock, locked, options)?;
            if let Some(signer) = signer {
                package::verify_signature(&mut replacement.lock, signer)
                    .with_context(|| replacement.folder.display().to_string())?;
            }
            replacements.push(replacement);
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
        output::print_to_stderr(format!("{}: {} {change}{}\n", folder.display(), lock.name, signature_note(&lock)));
    }
    Ok(())
}

fn fetch_replacement(folder: &Path, old: Lock, locked: bool, options: &FetchOptions) -> Result<Replacement> {
    if !options.force {
        old.verify_all(folder)?;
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
