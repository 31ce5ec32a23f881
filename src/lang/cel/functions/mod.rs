//! The functions that expressions may call.
//!
//! Each library is a file with a table. A row gives a function's name, its overloads and its implementation, so adding
//! a function means adding a row. A call is resolved to its row when the expression is compiled.

mod api_server;
mod expander;
mod invocation;
mod json;
mod kro;
mod lists;
mod network;
mod overload;
mod standard;
mod strings;
mod versions;

use std::fmt::Display;

pub use api_server::NamedFormat;

use self::invocation::Invocation;
use self::overload::Overload;
use super::budget::TEXT_BYTES_PER_UNIT;
use super::macros::MACRO_NAMES;
use super::{Budget, Environment, Error, FunctionSet, Result, Val};
use crate::diagnostic::did_you_mean;

type Library = &'static [Function];

/// Every function set has these libraries.
const COMMON_LIBRARIES: &[Library] =
    &[standard::FUNCTIONS, strings::FUNCTIONS, lists::FUNCTIONS, versions::FUNCTIONS, network::FUNCTIONS];
const EXTRA_LIBRARIES: &[Library] =
    &[kro::FUNCTIONS, kro::OMIT, kro::RUNTIME, api_server::FUNCTIONS, expander::FUNCTIONS];

/// These libraries of cel-go have no function in our tables. Knowing their names makes for a clearer error.
const OTHER_PREFIXES: [&str; 3] = ["cel", "math", "regex"];

type Implementation = for<'a> fn(&Invocation<'_, 'a>) -> Result<Val<'a>>;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub overloads: &'static [Overload],
    /// A function without an implementation is run by the `cel` crate.
    implementation: Option<Implementation>,
    /// A lazy function takes lists and maps of the input unconverted, and charges the budget for its own work.
    is_lazy: bool,
    /// The second argument is a regular expression, which is checked at compile time if it is a constant.
    pub takes_pattern: bool,
}

/// Declares a function that is implemented here.
const fn function(name: &'static str, overloads: &'static [Overload], implementation: Implementation) -> Function {
    Function { name, overloads, implementation: Some(implementation), is_lazy: false, takes_pattern: false }
}

/// Declares a function that the `cel` crate implements.
const fn stock_function(name: &'static str, overloads: &'static [Overload]) -> Function {
    Function { name, overloads, implementation: None, is_lazy: false, takes_pattern: false }
}

fn functions_of(environment: &Environment) -> impl Iterator<Item = &'static Function> {
    let extensions = if environment.has_extensions { expander::FUNCTIONS } else { &[] };
    let extra_libraries: &[Library] = match environment.function_set {
        FunctionSet::ApiServer => &[api_server::FUNCTIONS],
        FunctionSet::Kro => &[kro::FUNCTIONS],
        FunctionSet::Template => &[kro::FUNCTIONS, kro::OMIT],
        FunctionSet::Conditions => &[kro::FUNCTIONS, kro::RUNTIME],
    };
    COMMON_LIBRARIES.iter().chain(extra_libraries).copied().flatten().chain(extensions)
}

fn all_functions() -> impl Iterator<Item = &'static Function> {
    COMMON_LIBRARIES.iter().chain(EXTRA_LIBRARIES).copied().flatten()
}

/// Returns whether any function set has the function.
pub fn exists(name: &str) -> bool {
    all_functions().any(|function| function.name == name)
}

/// Returns whether `prefix` names a library, as `base64` does in `base64.encode`.
pub fn is_library(prefix: &str) -> bool {
    let has_prefix = |function: &Function| function.name.split_once('.').is_some_and(|(library, _)| library == prefix);
    OTHER_PREFIXES.contains(&prefix) || all_functions().any(has_prefix)
}

pub fn find(name: &str, environment: &Environment) -> Result<&'static Function> {
    functions_of(environment).find(|function| function.name == name).ok_or_else(|| unavailable(name, environment))
}

/// Explains why the function set has no function of that name.
fn unavailable(name: &str, environment: &Environment) -> Error {
    let is_in = |library: Library| library.iter().any(|function| function.name == name);
    if is_in(kro::OMIT) {
        let hint = "it removes an optional field or list item of a template";
        return Error::new("omit() cannot be used here").with_hint(hint.to_owned());
    }
    if is_in(kro::RUNTIME) {
        return Error::new("`runtime` can be used only in `status.conditions`");
    }
    if is_in(expander::FUNCTIONS) || name == "included" {
        let hint = "only the expressions of an `Expander` have it, and not those of kro or of a validation rule";
        return Error::new(format!("unknown function `{name}`")).with_hint(hint.to_owned());
    }
    // A call with the right number of arguments would have been lowered as a macro.
    if MACRO_NAMES.split_whitespace().any(|macro_name| macro_name == name) {
        return Error::new(format!("`{name}` is called with the wrong number of arguments"));
    }
    let known_names = functions_of(environment).map(|function| function.name).chain(MACRO_NAMES.split_whitespace());
    Error::new(format!("unknown function `{name}`")).with_hint(did_you_mean(name, known_names))
}

impl Function {
    const fn lazy(self) -> Function {
        Function { is_lazy: true, ..self }
    }

    const fn with_pattern(self) -> Function {
        Function { takes_pattern: true, ..self }
    }

    pub fn call<'a>(&self, is_method: bool, mut arguments: Vec<Val<'a>>, budget: &Budget) -> Result<Val<'a>> {
        if !self.is_lazy {
            for argument in &mut arguments {
                *argument = std::mem::replace(argument, Val::Null).force(budget)?;
                budget.charge(traversal_cost(argument))?;
            }
        }
        let invocation = Invocation { function: self, is_method, arguments: &arguments, budget };
        let Some(implementation) = self.implementation else { return invocation.run_in_stock_library() };
        let result = implementation(&invocation)?;
        let result_cost = if self.is_lazy { 0 } else { traversal_cost(&result) };
        budget.charge(result_cost)?;
        Ok(result)
    }

    /// Makes the error for arguments whose types fit none of the overloads.
    pub fn no_overload(&self, is_method: bool, argument_types: &[impl Display]) -> Error {
        let mut forms = Vec::new();
        for overload in self.overloads {
            forms.push(self.describe_call(overload.is_method(), &overload.parameter_types()));
        }
        let error = Error::new(format!("there is no {}", self.describe_call(is_method, argument_types)));
        error.with_hint(format!("it takes {}", forms.join(" or ")))
    }

    /// Writes a call with types in place of arguments, such as `string.split(string, int)`.
    fn describe_call(&self, is_method: bool, argument_types: &[impl Display]) -> String {
        let types: Vec<String> = argument_types.iter().map(ToString::to_string).collect();
        match types.split_first() {
            Some((receiver, rest)) if is_method => format!("{receiver}.{}({})", self.name, rest.join(", ")),
            _ => format!("{}({})", self.name, types.join(", ")),
        }
    }
}

/// Returns what it costs to go through the top level of a value once.
fn traversal_cost(value: &Val<'_>) -> usize {
    match value {
        Val::String(text) => text.len() / TEXT_BYTES_PER_UNIT,
        Val::Bytes(bytes) => bytes.len() / TEXT_BYTES_PER_UNIT,
        Val::List(items) => items.len(),
        Val::Map(entries) => 2 * entries.len(),
        _ => 0,
    }
}
