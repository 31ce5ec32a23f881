//! Data goes to stdout, and everything else to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result};

use crate::diagnostic::Diagnostics;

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
