//! The results that other Rust programs get. They wrap the inner types, which can then change freely.

use std::fmt;

use crate::diagnostic::{self, Diagnostics, Location, Masked, Secrets};

/// A whole result, with the warnings that came up while it was made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked<T> {
    /// The result.
    pub value: T,
    /// The warnings, in the order of the input.
    pub warnings: Vec<Diagnostic>,
}

/// Why there is no result. It prints as the command would print it, with excerpts of the input.
pub struct Errors {
    all: Vec<Diagnostic>,
    text: Masked,
}

/// One error or warning. It prints on one line.
#[derive(Clone)]
pub struct Diagnostic(Masked<diagnostic::Diagnostic>);

/// Turns a result of the core into its public form.
pub(crate) fn publish<T>(
    result: Result<diagnostic::Checked<T>, diagnostic::Errors>,
    secrets: &Secrets,
) -> Result<Checked<T>, Errors> {
    let list =
        |diagnostics: &Diagnostics| diagnostics.masked(secrets).into_list().into_iter().map(Diagnostic).collect();
    match result {
        Ok(checked) => Ok(Checked { value: checked.value, warnings: list(&checked.warnings) }),
        Err(errors) => {
            Err(Errors { all: list(errors.diagnostics()), text: errors.diagnostics().masked(secrets).in_full(false) })
        }
    }
}

impl Errors {
    /// Returns every error of the run, of which there is at least one, and its warnings.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.all.clone()
    }
}

impl Diagnostic {
    /// Returns true for an error, and false for a warning.
    pub fn is_error(&self) -> bool {
        self.0.severity == diagnostic::Severity::Error
    }

    /// Returns what is wrong, after the object and the field that it concerns. A later release may reword it.
    pub fn message(&self) -> String {
        self.0.headline()
    }

    /// Returns the path of the field, such as `spec.ports[0].name`, if the diagnostic concerns one.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// Returns what to try, if there is a suggestion.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Returns the name of the file that the diagnostic points into, if it is known.
    pub fn file(&self) -> Option<String> {
        self.location()?.file
    }

    /// Returns the line and the column in that file, both counted from 1, if they are known.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.location()?.position
    }

    fn location(&self) -> Option<Location> {
        Some(self.0.site.as_ref()?.locate())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.0.severity.name(), self.0.one_line())
    }
}

/// The inner type holds whole input files, which may hold secrets, so this prints only what `Display` does.
impl fmt::Debug for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl fmt::Debug for Errors {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.diagnostics()).finish()
    }
}

impl std::error::Error for Errors {}
