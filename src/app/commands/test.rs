//! `test`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::app::package::{CaseResult, TestOptions, Verdict, count_failures, junit, run_tests};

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
    let settings = args.options.settings()?;
    let options = TestOptions { update: args.update, strict: reporter.strict };
    let mut results = Vec::new();
    for package in &args.packages {
        match run_tests(package, &settings, options) {
            Ok(package_results) => results.extend(package_results),
            // A package that does not load counts as one failed case, so the other packages still run.
            Err(error) => {
                let report = format!("{error:#}").trim_end().to_owned() + "\n";
                results.push(CaseResult { name: package.display().to_string(), verdict: Verdict::Failed(report) });
            }
        }
    }
    for result in &mut results {
        if let Verdict::Failed(report) = &mut result.verdict {
            *report = settings.secrets.mask(report).into_inner();
        }
    }
    if let Some(file) = &args.junit {
        output::write_file(file, junit(&results))?;
    }

    let mut lines = Vec::new();
    for CaseResult { name, verdict } in &results {
        lines.push(match verdict {
            Verdict::Passed => format!("ok      {name}\n"),
            Verdict::Updated => format!("updated {name}\n"),
            Verdict::Failed(report) => format!("FAILED  {name}\n{report}\n"),
        });
    }
    let failed = count_failures(&results);
    lines.push(format!("{} passed, {failed} failed\n", results.len() - failed));
    output::print_report(settings.secrets.made_of_masked(lines.concat()))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
