//! A result is whole or it is an error: a value and an error never leave a function together.

use std::fmt;

use super::{Diagnostic, Diagnostics, Severity};

/// A complete result, with the warnings that came up while it was made.
#[derive(Debug)]
pub struct Checked<T> {
    pub value: T,
    pub warnings: Diagnostics,
}

/// Why there is no result. It holds at least one error, and any warnings of the same run.
#[derive(Clone, Debug)]
pub struct Errors(Diagnostics);

impl<T> Checked<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Checked<U> {
        Checked { value: change(self.value), warnings: self.warnings }
    }

    /// Turns every warning into an error, as `--strict` does.
    pub fn deny_warnings(self) -> Result<Checked<T>, Errors> {
        let mut diagnostics = Diagnostics::default();
        for mut warning in self.warnings {
            if warning.severity == Severity::Warning {
                warning.severity = Severity::Error;
            }
            diagnostics.push(warning);
        }
        diagnostics.into_result(self.value)
    }
}

impl Errors {
    pub fn diagnostics(&self) -> &Diagnostics {
        &self.0
    }

    pub fn into_diagnostics(self) -> Diagnostics {
        self.0
    }
}

impl Diagnostics {
    /// Adds the warnings or the errors of a result, and returns its value if it has one.
    pub fn take_in<T>(&mut self, result: Result<Checked<T>, Errors>) -> Option<T> {
        match result {
            Ok(Checked { value, warnings }) => {
                self.append(warnings);
                Some(value)
            }
            Err(errors) => {
                self.append(errors.into_diagnostics());
                None
            }
        }
    }

    /// Returns `value` if there is no error, and discards it if there is one.
    pub fn into_result<T>(self, value: T) -> Result<Checked<T>, Errors> {
        if self.has_errors() { Err(Errors(self)) } else { Ok(Checked { value, warnings: self }) }
    }
}

impl From<Diagnostic> for Errors {
    fn from(mut diagnostic: Diagnostic) -> Errors {
        diagnostic.severity = Severity::Error;
        Errors(diagnostic.into())
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Errors {}
