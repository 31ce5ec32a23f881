//! Compiles and evaluates CEL, with the functions that kro and the API server offer.
//!
//! The `cel` crate parses, and it runs a few standard functions for us (`stock`). We walk the tree ourselves, because
//! that crate's interpreter cannot tell an unknown field from an absent one, iterates over maps in random order, has no
//! cost limit, and checks nothing before it runs.
//!
//! - [`compile`] refuses oversized source (`size`) and parses the rest. It then resolves names and checks types
//!   (`lower`, `macros`, `check`), which gives a tree (`expr`).
//! - [`Expression::evaluate`] walks that tree (`eval`, `loops`, `operators`). It computes with [`Val`], and converts its
//!   input only as far as it reads it (`read`).
//! - Each function is a row in one of the tables under `functions`.

mod budget;
mod check;
mod cost;
mod environment;
mod error;
mod eval;
mod expr;
mod functions;
mod loops;
mod lower;
mod macros;
mod operators;
mod prediction;
mod quantities;
mod read;
mod size;
mod stock;
#[cfg(test)]
mod tests;
mod types;
mod val;

pub use budget::Budget;
pub use cost::{estimate_cost, most_values};
pub use environment::{Environment, FunctionSet};
pub use error::{Error, ErrorKind, Result};
pub use lower::{compile, forbids_any_change, objects_variable};
pub use prediction::predict;
pub use read::Knowledge;
pub use types::Type;
pub use val::Val;

use self::eval::Evaluator;
use self::expr::Expr;
use crate::data::value::{FieldPath, Value};

/// A checked expression, which can run any number of times on any thread.
#[derive(Debug)]
pub struct Expression {
    source: String,
    root: Expr,
    pub result: Type,
    /// The slot of each variable that the expression names, with the fields that it selects from that variable.
    pub inputs: Vec<(usize, FieldPath)>,
    /// The slots of the resources that it passes to `included()`.
    pub asks_about: Vec<usize>,
    /// It calls one of kro's random functions, whose results anyone can work out from the seed.
    pub is_seeded: bool,
    /// Two types that it mixes in a literal or a test for equality. We evaluate that, but the API server refuses it.
    pub mixed_types: Option<(Type, Type)>,
}

/// The value of a variable. A variable that could not be computed fails only the expressions that read it.
pub type Slot<'a> = Result<Val<'a>>;

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Returns true if the expression only selects fields from one variable.
    pub fn is_path(&self) -> bool {
        match &self.root {
            Expr::Slot(_) => true,
            Expr::Select(select) => select.input.is_some(),
            _ => false,
        }
    }

    /// Returns whether the expression names the variable in `slot`.
    pub fn reads(&self, slot: usize) -> bool {
        self.inputs.iter().any(|(input_slot, _)| *input_slot == slot)
    }

    /// Fails if the result can never have the type `expected`.
    pub fn expect(self, expected: &Type) -> Result<Expression> {
        if expected.admits(&self.result) {
            return Ok(self);
        }
        Err(Error::new(format!("`{}` gives {}, where {expected} is needed", self.source, self.result)))
    }

    /// Returns the result as data if following fields is enough to get it, as it is for most expressions. If this
    /// returns `None`, the caller must use [`Expression::evaluate`].
    #[inline]
    pub fn peek(&self, slots: &[Slot<'_>]) -> Option<Value> {
        if let Expr::Slot(slot) = &self.root
            && let Ok(Val::String(text)) = &slots[*slot]
        {
            return Some(text.clone().into());
        }
        read::peek(&self.root, slots)
    }

    /// `slots` holds the value of each variable, in the order in which the [`Environment`] declared them.
    pub fn evaluate<'a>(&self, slots: &[Slot<'a>], budget: &Budget) -> Result<Val<'a>> {
        Evaluator { slots, locals: Vec::new(), budget }.eval(&self.root)
    }
}
