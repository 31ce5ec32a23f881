//! `test`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::app::package::{TestOptions, Verdict, junit, run_cases};

/// Runs the golden and must-fail cases of packages
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand test platform/ --junit report.xml")]
pub struct Args {
    /// Package folders, each with its cases under tests/
    #[arg(default_value = ".", value_name = "PATH")]
    packages: Vec<PathBuf>,
    /// Record what the cases give now as what they must give
    #[arg(long)]
    update: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    options: input::Options,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let (settings, mut results) = (args.options.settings()?, Vec::new());
    for package in &args.packages {
        match run_cases(package, &settings, TestOptions { update: args.update, strict: reporter.strict }) {
            Ok(own) => results.extend(own),
            Err(error) => results.push((
                package.display().to_string(),
                Verdict::Failed(format!("{}\n", format!("{error:#}").trim_end())),
            )),
        }
    }
    if let Some(file) = &args.junit {
        output::write_file(file, junit(&results))?;
    }
    let failed = results.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Failed(_))).count();
    let lines = results.iter().map(|(name, verdict)| match verdict {
        Verdict::Passed => format!("ok      {name}\n"),
        Verdict::Updated => format!("updated {name}\n"),
        Verdict::Failed(report) => format!("FAILED  {name}\n{report}\n"),
    });
    output::print(lines.chain([format!("{} passed, {failed} failed\n", results.len() - failed)]))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
