//! The ways in which compiling or evaluating an expression can fail.

use crate::data::value::FieldPath;
use crate::diagnostic::FieldError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// The expression is wrong, or wrong for these values.
    Invalid,
    /// A key or an index is not there.
    Missing,
    /// The expression reads data that only a cluster has.
    Unknown,
    /// The expression reads a resource that has been skipped.
    Skipped,
    /// The budget is spent.
    Limit,
    /// The cause has been reported already.
    Reported,
}

/// The details are boxed, so that the `Result` of every evaluation step stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<ErrorDetails>);

#[derive(Clone, Debug)]
pub struct ErrorDetails {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// The slot of the variable that could not be read, and the path to the field in it.
    pub input: Option<(usize, FieldPath)>,
    /// The words that name the data that only a cluster has, so that a caller can write its own message.
    pub unknown: Option<String>,
}

impl std::ops::Deref for Error {
    type Target = ErrorDetails;

    fn deref(&self) -> &ErrorDetails {
        &self.0
    }
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error::of(ErrorKind::Invalid, message)
    }

    pub fn of(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(ErrorDetails { kind, message: message.into(), hint: None, input: None, unknown: None }))
    }

    /// Says that `subject` is data that only a cluster has.
    pub fn unknown(subject: String) -> Error {
        let mut error = Error::of(ErrorKind::Unknown, format!("{subject} is known only to a cluster"));
        error.0.unknown = Some(subject);
        error
    }

    pub fn with_hint(mut self, hint: impl Into<Option<String>>) -> Error {
        self.0.hint = hint.into();
        self
    }

    pub(super) fn with_input(mut self, input: Option<(usize, FieldPath)>) -> Error {
        self.0.input = input;
        self
    }

    /// Turns this into an error in the field that holds the expression.
    pub fn at(self, field: FieldPath) -> FieldError {
        FieldError::new(field, self.0.message).maybe_hint(self.0.hint)
    }
}
