//! The command line. Exit 0 is success, 1 bad input and 2 bad usage.

mod action;
mod check;
mod completions;
mod crd;
mod diff;
mod docs;
mod explain;
mod flux_plugin;
mod function;
mod init;
mod input;
mod install;
mod output;
mod package;
mod publish;
mod render;
mod schema;
mod serve;
mod test;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::diagnostic::{Diagnostic, Diagnostics};

/// Expands your own Kubernetes kinds into ordinary objects.
///
/// With no command it is a KRM function: it reads a ResourceList on stdin and writes one to stdout.
#[derive(Parser)]
#[command(name = "krm-expand", version, max_term_width = 100)]
#[command(after_help = "Example:\n  krm-expand render definitions/ apps/")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Render(render::Args),
    Check(check::Args),
    Test(test::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Init(init::Args),
    Crd(crd::Args),
    Schema(schema::Args),
    Docs(docs::Args),
    Completions(completions::Args),
    Package(package::Args),
    Publish(publish::Args),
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

/// `None` for the function, which is called often enough to be spared the parser's start-up.
fn parse() -> Option<Command> {
    if !flux_plugin::is_active() {
        return (std::env::args_os().len() > 1).then(Cli::parse)?.command;
    }
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.first().is_some_and(|word| word.starts_with("__complete")) {
        std::process::exit(output::print([flux_plugin::complete(Cli::command(), &words[1..])]).is_err().into());
    }
    let matches = Cli::command().bin_name("flux expand").arg_required_else_help(true).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command
}

fn run() -> ExitCode {
    let called = crate::kustomize::stand_in::Called::detect();
    let command = if called.is_none() { parse() } else { None };
    crate::watchdog::start(if command.is_none() { function::give_up } else { give_up });
    let result = match command {
        None => called.transpose().and_then(function::run),
        Some(Command::Render(args)) => render::run(args),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Test(args)) => test::run(args),
        Some(Command::Diff(args)) => diff::run(args),
        Some(Command::Explain(args)) => explain::run(args),
        Some(Command::Init(args)) => init::run(args),
        Some(Command::Crd(args)) => crd::run(args),
        Some(Command::Schema(args)) => schema::run(args),
        Some(Command::Package(args)) => package::run(args),
        Some(Command::Publish(args)) => publish::run(args),
        Some(Command::Serve(args)) => serve::run(args),
        Some(Command::Install(args)) => install::run(args),
        Some(Command::Action(args)) => action::run(args),
        Some(Command::Docs(args)) => docs::run(args),
        Some(Command::Completions(args)) => completions::run(args),
    };
    result.unwrap_or_else(|error| {
        output::report(
            &error.downcast::<Diagnostics>().unwrap_or_else(|error| Diagnostic::error(format!("{error:#}")).into()),
        );
        ExitCode::FAILURE
    })
}

/// Output is written only after all parents have expanded, so there is none yet.
fn give_up(error: Diagnostic) -> ! {
    output::report(&error.into());
    std::process::exit(1)
}
