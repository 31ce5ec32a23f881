//! The command line. Exit 0 is success, 1 bad input and 2 bad usage.

mod action;
mod argocd;
mod check;
mod cluster;
mod completions;
mod crd;
mod diff;
mod docs;
mod explain;
mod flux_plugin;
mod function;
mod hydrate;
mod import;
mod init;
mod input;
mod install;
mod migrate;
mod output;
mod package;
mod publish;
#[cfg(test)]
mod reference;
mod render;
mod schema;
mod serve;
mod sidecar;
mod signatures;
mod test;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::diagnostic::{Diagnostic, Diagnostics, Errors};

/// Expands your own Kubernetes kinds into ordinary objects.
///
/// With no command it is a KRM function: it reads a ResourceList on stdin and writes one to stdout.
#[derive(Default, Parser)]
#[command(name = "krm-expand", version, max_term_width = 100)]
#[command(after_help = "Example:\n  krm-expand render definitions/ apps/")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    reporter: output::Reporter,
}

#[derive(Subcommand)]
enum Command {
    Render(render::Args),
    Hydrate(hydrate::Args),
    Check(check::Args),
    Test(test::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Init(init::Args),
    Import(import::Args),
    Migrate(migrate::Args),
    Crd(crd::Args),
    Schema(schema::Args),
    Docs(docs::Args),
    Completions(completions::Args),
    Package(package::Args),
    Publish(publish::Args),
    Sidecar(sidecar::Args),
    /// The sidecar starts this for each hydration. It is not for users, and may change.
    #[command(hide = true)]
    SidecarWorker {
        task: String,
    },
    Argocd(argocd::Args),
    Serve(serve::Args),
    Install(install::Args),
    Action(action::Args),
}

/// Runs the `krm-expand` command with this process's arguments and streams.
pub fn main() -> ExitCode {
    // The main thread's stack may be too small for the deepest input that the limits admit.
    let worker = std::thread::Builder::new().stack_size(crate::expand::STACK_BYTES).spawn(run);
    match worker {
        Ok(worker) => worker.join().unwrap_or(ExitCode::FAILURE),
        Err(_) => run(),
    }
}

fn parse() -> Cli {
    if !flux_plugin::is_active() {
        // The function is called often enough to be spared the parser's start-up.
        return if std::env::args_os().len() > 1 { Cli::parse() } else { Cli::default() };
    }
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.first().is_some_and(|word| word.starts_with("__complete")) {
        std::process::exit(output::print([flux_plugin::complete(Cli::command(), &words[1..])]).is_err().into());
    }
    let matches = Cli::command().bin_name("flux expand").arg_required_else_help(true).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn run() -> ExitCode {
    let called = crate::app::project::kustomize::Called::detect();
    let Cli { command, reporter } = if called.is_none() { parse() } else { Cli::default() };
    crate::app::watchdog::start(if command.is_none() { function::give_up } else { give_up });
    let result = match command {
        None => called.transpose().and_then(|called| function::run(called, reporter)),
        Some(Command::Render(args)) => render::run(args, reporter),
        Some(Command::Hydrate(args)) => hydrate::run(args, reporter),
        Some(Command::Check(args)) => check::run(args, reporter),
        Some(Command::Test(args)) => test::run(args, reporter),
        Some(Command::Diff(args)) => diff::run(args, reporter),
        Some(Command::Explain(args)) => explain::run(args, reporter),
        Some(Command::Init(args)) => init::run(args),
        Some(Command::Import(args)) => import::run(args),
        Some(Command::Migrate(args)) => migrate::run(args),
        Some(Command::Crd(args)) => crd::run(args, reporter),
        Some(Command::Schema(args)) => schema::run(args, reporter),
        Some(Command::Package(args)) => package::run(args, reporter),
        Some(Command::Publish(args)) => publish::run(args, reporter),
        Some(Command::Sidecar(args)) => sidecar::run(args),
        Some(Command::SidecarWorker { task }) => crate::app::sidecar::worker::run(&task),
        Some(Command::Argocd(_)) => argocd::run(reporter),
        Some(Command::Serve(args)) => serve::run(args, reporter),
        Some(Command::Install(args)) => install::run(args, reporter),
        Some(Command::Action(args)) => action::run(args),
        Some(Command::Docs(args)) => docs::run(args, reporter),
        Some(Command::Completions(args)) => completions::run(args),
    };
    result.unwrap_or_else(|error| {
        output::report(&diagnostics_of(error));
        ExitCode::FAILURE
    })
}

fn diagnostics_of(error: anyhow::Error) -> Diagnostics {
    if let Some(errors) = error.downcast_ref::<Errors>() {
        return errors.diagnostics().clone();
    }
    error.downcast().unwrap_or_else(|error| Diagnostic::error(format!("{error:#}")).into())
}

/// Output is written only after all parents have expanded, so there is none yet.
fn give_up(error: Diagnostic) -> ! {
    output::report(&error.into());
    std::process::exit(1)
}
