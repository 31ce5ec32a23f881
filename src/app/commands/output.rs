//! Data goes to stdout, and everything else to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::app::io::stderr;
use crate::app::project::machine::secrets;
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostics, Errors, Masked};
use crate::expand::definition::Definition;
use crate::expand::{Ledger, Output};

/// Prints objects, or other output that holds no value of the input. A report takes [`print_report`].
///
/// A reader that goes away has got partial output, so that is a failure too.
pub fn print(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = pieces.into_iter().try_for_each(|piece| out.write_all(piece.as_ref().as_bytes()));
    written.and_then(|()| out.flush()).context("cannot write the output")
}

pub fn print_report(text: Masked) -> Result<()> {
    print([text.into_inner()])
}

pub fn print_to_stderr(text: impl AsRef<str>) {
    stderr::write(&secrets().mask(text.as_ref()));
}

pub fn report(diagnostics: &Diagnostics) {
    let in_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    stderr::write(&diagnostics.masked(secrets()).in_full(in_colour));
}

/// The flags that every command has. They say how the result of a run is taken.
#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Reporting")]
pub struct Reporter {
    /// Make every warning an error
    #[arg(long, global = true)]
    pub strict: bool,
    /// Tell what was skipped or consumed, and why
    #[arg(long, global = true)]
    pub verbose: bool,
}

impl Reporter {
    /// Under `--strict`, a result with warnings becomes an error.
    pub fn judge<T>(self, result: Result<Checked<T>, Errors>) -> Result<Checked<T>, Errors> {
        if self.strict { result?.deny_warnings() } else { result }
    }

    /// Shows the warnings and returns the value, or fails.
    pub fn accept<T>(self, result: Result<Checked<T>, Errors>) -> Result<T> {
        let checked = self.judge(result)?;
        report(&checked.warnings);
        Ok(checked.value)
    }

    /// Does the same for the output of a render, and shows its ledgers.
    pub fn accept_output<'a, T>(self, result: Result<Checked<Output<'a, T>>, Errors>) -> Result<Output<'a, T>> {
        let output = self.accept(result)?;
        self.show_ledgers(output.ledgers());
        Ok(output)
    }

    pub fn show_ledgers(self, ledgers: &[Ledger]) {
        if self.verbose {
            for ledger in ledgers {
                print_to_stderr(ledger.to_string());
            }
        }
    }
}

pub fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

pub fn write_file(file: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    let written = file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, text));
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// Writes `GROUP/KIND_VERSION.EXTENSION` for each definition.
pub fn write_for_each(
    folder: &Path,
    extension: &str,
    definitions: &[&Definition],
    text: impl Fn(&Definition) -> String,
) -> Result<()> {
    definitions.iter().try_for_each(|definition| {
        let name = format!("{}_{}.{extension}", definition.kind().to_lowercase(), definition.spec.schema.api_version);
        write_reported(&folder.join(definition.group()).join(name), text(definition))
    })
}

pub fn write_reported(file: &Path, text: String) -> Result<()> {
    write_file(file, text).map(|()| print_to_stderr(format!("wrote {}\n", file.display())))
}
