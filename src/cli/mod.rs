//! The command line. Exit 0 is success, 1 bad input and 2 bad usage.

mod function;
mod input;
mod output;
mod render;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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

fn run() -> ExitCode {
    let command = if std::env::args_os().len() > 1 { Cli::parse().command } else { None };
    crate::allocator::on_exhaustion(if command.is_none() { function::give_up } else { give_up });
    let result = match command {
        None => function::run(),
        Some(Command::Render(args)) => render::run(args),
    };
    result.unwrap_or_else(|error| {
        output::report(
            &error.downcast::<Diagnostics>().unwrap_or_else(|error| Diagnostic::error(format!("{error:#}")).into()),
        );
        ExitCode::FAILURE
    })
}

fn exhaustion(message: String) -> Diagnostics {
    Diagnostic::error(message)
        .hint("look for a value that keeps doubling, or raise `limits.starlarkMib` in the ExpandConfig")
        .into()
}

/// Output is written only after all parents have expanded, so there is none yet.
fn give_up(message: String) -> ! {
    output::report(&exhaustion(message));
    std::process::exit(1)
}
