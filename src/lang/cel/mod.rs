//! CEL with kro's function set.
//!
//! The `cel` crate parses, and runs the standard functions that `stock` hands to it. The tree is
//! walked here, because its interpreter cannot tell an unknown field from an absent one, iterates
//! maps in random order, has no cost limit, and checks nothing before it runs.

mod check;
mod environment;
mod eval;
mod expr;
mod functions;
mod loops;
mod lower;
mod macros;
mod operators;
mod read;
mod size;
mod stock;
#[cfg(test)]
mod tests;
mod types;
mod val;

use std::cell::Cell;

pub use environment::Environment;
pub use lower::compile;
pub use read::Knowledge;
pub use types::Type;
pub use val::Val;

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;

/// Which functions an expression may call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Validation rules.
    ApiServer,
    /// Conditions, lists and status: kro's set.
    Kro,
    /// kro's set and `omit()`.
    Template,
    /// kro's set and `runtime`.
    Conditions,
}

/// A checked expression, ready to run any number of times on any thread.
#[derive(Debug)]
pub struct Expression {
    source: String,
    root: expr::Expr,
    pub result: Type,
    /// Each variable that it names, with the fields selected from it.
    pub inputs: Vec<(usize, FieldPath)>,
}

/// A variable that could not be computed fails only the expressions that read it.
pub type Slot<'a> = Result<Val<'a>>;

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it only selects fields from one variable.
    pub fn is_path(&self) -> bool {
        matches!(&self.root, expr::Expr::Slot(_))
            || matches!(&self.root, expr::Expr::Select(select) if select.input.is_some())
    }

    pub fn reads(&self, slot: usize) -> bool {
        self.inputs.iter().any(|(read, _)| *read == slot)
    }

    /// Fails if the result can never be of the type `expected`.
    pub fn expect(self, expected: &Type) -> Result<Expression> {
        if expected.admits(&self.result) {
            return Ok(self);
        }
        Err(Error::new(format!("`{}` gives {}, where {expected} is needed", self.source, self.result)))
    }

    /// The result as data, if it can be had by just following fields. Most expressions are such paths.
    #[inline]
    pub fn peek(&self, slots: &[Slot<'_>]) -> Option<Value> {
        if let expr::Expr::Slot(slot) = &self.root
            && let Ok(Val::String(text)) = &slots[*slot]
        {
            return Some(text.clone().into());
        }
        read::follow(&self.root, slots).map(|(value, _)| value.clone())
    }

    pub fn evaluate<'a>(&self, slots: &[Slot<'a>], budget: &Budget) -> Result<Val<'a>> {
        eval::Evaluator { slots, locals: Vec::new(), budget }.eval(&self.root)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Fault,
    /// A key or index that is not there.
    Missing,
    /// Data that only a cluster has.
    Unknown,
    /// The budget is spent.
    Limit,
    /// The cause has been reported already.
    Reported,
}

#[derive(Clone, Debug)]
pub struct Error(Box<Failure>);

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// The variable and the fields under it whose reading failed.
    pub input: Option<(usize, FieldPath)>,
    /// For data that only a cluster has, the words that name it, so that a caller can write its own message.
    pub unknown: Option<String>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl std::ops::Deref for Error {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error::of(ErrorKind::Fault, message)
    }

    pub fn of(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Failure { kind, message: message.into(), hint: None, input: None, unknown: None }))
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

    fn reading(mut self, input: Option<(usize, FieldPath)>) -> Error {
        self.0.input = input;
        self
    }

    pub fn at(self, field: FieldPath) -> FieldError {
        FieldError::new(field, self.0.message).maybe_hint(self.0.hint)
    }
}

/// Bounds time and memory together: a unit is a step, a list item or eight bytes of text.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    spent: Cell<u64>,
}

impl Budget {
    pub fn new(limit: u64) -> Budget {
        Budget::partly_spent(limit, 0)
    }

    pub fn partly_spent(limit: u64, spent: u64) -> Budget {
        Budget { limit, spent: Cell::new(spent) }
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn charge(&self, units: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(units as u64));
        if self.is_spent() {
            let error = Error::of(ErrorKind::Limit, format!("CEL work passed the limit of {} units", self.limit));
            return Err(
                error.with_hint("simplify the expression, or raise `limits.celCost` in the ExpandConfig".to_owned())
            );
        }
        Ok(())
    }

    pub fn charge_text(&self, bytes: usize) -> Result<()> {
        self.charge(bytes / 8)
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > self.limit
    }
}
