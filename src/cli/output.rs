//! Data goes to stdout, and everything else to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::definition::Definition;
use crate::diagnostic::Diagnostics;
use crate::value::Value;

/// A reader that goes away has got partial output, so that is a failure too.
pub fn print(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = pieces.into_iter().try_for_each(|piece| out.write_all(piece.as_ref().as_bytes()));
    written.and_then(|()| out.flush()).context("cannot write the output")
}

/// Unlike `eprint!`, it does not panic if stderr is closed.
pub fn remark(text: impl AsRef<str>) {
    _ = io::stderr().write_all(text.as_ref().as_bytes());
}

pub fn report(diagnostics: &Diagnostics) {
    remark(diagnostics.in_full(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()));
}

/// Shows the warnings, or fails if there is an error.
pub fn settle(diagnostics: Diagnostics) -> Result<()> {
    if diagnostics.has_errors() {
        return Err(diagnostics.into());
    }
    report(&diagnostics);
    Ok(())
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
        let file = folder.join(definition.group()).join(name);
        write_file(&file, text(definition)).map(|()| remark(format!("wrote {}\n", file.display())))
    })
}
