//! The function table: what each function is called, what it takes, and where it may be used.

mod api_server;
mod kro;
mod lists;
mod network;
mod standard;
mod strings;
mod versions;

use super::{Budget, Dialect, Error, Result, Val, stock};
use crate::diagnostic::did_you_mean;

/// `None` if the arguments fit none of the function's signatures.
type Outcome<'a> = Option<Result<Val<'a>>>;

/// One module runs many functions, and tells them apart by name and arguments.
type Library = for<'a> fn(&str, &[Val<'a>], &Budget) -> Outcome<'a>;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// Such as `string.(string, int) list<string>` for a method and `(int) list<int>` for a function,
    /// with `|` between them. As a result, `same` is the first argument's type and `item` what that holds.
    signatures: &'static str,
}

const fn function(name: &'static str, signatures: &'static str) -> Function {
    Function { name, signatures }
}

pub struct Signature {
    pub member: bool,
    pub parameters: Vec<&'static str>,
    pub result: &'static str,
}

const SHARED: &[&[Function]] =
    &[standard::FUNCTIONS, strings::FUNCTIONS, lists::FUNCTIONS, versions::FUNCTIONS, network::FUNCTIONS];
const LIBRARIES: &[Library] =
    &[standard::call, strings::call, lists::call, kro::call, versions::call, network::call, api_server::call];

fn available(dialect: Dialect) -> impl Iterator<Item = &'static Function> {
    let own: &[&[Function]] = match dialect {
        Dialect::ApiServer => &[api_server::FUNCTIONS],
        Dialect::Kro => &[kro::FUNCTIONS],
        Dialect::Template => &[kro::FUNCTIONS, kro::OMIT],
        Dialect::Conditions => &[kro::FUNCTIONS, kro::RUNTIME],
    };
    SHARED.iter().chain(own).flat_map(|functions| functions.iter())
}

fn all() -> impl Iterator<Item = &'static Function> {
    available(Dialect::Template).chain(kro::RUNTIME).chain(api_server::FUNCTIONS)
}

pub fn exists(name: &str) -> bool {
    all().any(|function| function.name == name)
}

pub fn is_library(prefix: &str) -> bool {
    matches!(prefix, "cel" | "math" | "regex")
        || all().any(|function| function.name.split_once('.').is_some_and(|(own, _)| own == prefix))
}

pub fn find(name: &str, dialect: Dialect) -> Result<&'static Function> {
    available(dialect).find(|function| function.name == name).ok_or_else(|| match name {
        "omit" => Error::new("omit() cannot be used here")
            .with_hint("it removes an optional field or list item of a template".to_owned()),
        _ if name.starts_with("runtime.") && exists(name) => {
            Error::new("`runtime` can be used only in `status.conditions`")
        }
        _ if super::macros::NAMES.split_whitespace().any(|known| known == name) => {
            Error::new(format!("`{name}` is called with the wrong number of arguments"))
        }
        _ => {
            let names = available(dialect).map(|function| function.name).chain(super::macros::NAMES.split_whitespace());
            Error::new(format!("unknown function `{name}`")).with_hint(did_you_mean(name, names))
        }
    })
}

impl Function {
    pub fn signatures(&self) -> impl Iterator<Item = Signature> {
        self.signatures.split('|').filter_map(|text| {
            let (receiver, rest) = text.trim().split_once('(')?;
            let (parameters, result) = rest.split_once(") ")?;
            let receiver = receiver.strip_suffix('.');
            let parameters =
                receiver.into_iter().chain(parameters.split(", ").filter(|name| !name.is_empty())).collect();
            Some(Signature { member: receiver.is_some(), parameters, result })
        })
    }

    pub fn call<'a>(&self, member: bool, mut arguments: Vec<Val<'a>>, budget: &Budget) -> Result<Val<'a>> {
        if !standard::takes_data(self.name) {
            for argument in &mut arguments {
                *argument = std::mem::replace(argument, Val::Null).force(budget)?;
                budget.charge(weight(argument))?;
            }
        }
        if let Some(result) = LIBRARIES.iter().find_map(|library| library(self.name, &arguments, budget)) {
            return result.and_then(|result| {
                budget.charge(if self.name == "dyn" { 0 } else { weight(&result) }).map(|()| result)
            });
        }
        let given: Vec<&str> = arguments.iter().map(Val::type_name).collect();
        let fits = |signature: Signature| signature.parameters == given;
        if self.signatures().any(fits) {
            return stock::call(self.name, member, &arguments, budget);
        }
        Err(self.no_overload(member, given.into_iter().map(str::to_owned).collect()))
    }

    pub fn no_overload(&self, member: bool, given: Vec<String>) -> Error {
        let forms: Vec<String> =
            self.signatures().map(|signature| self.spell(signature.member, &signature.parameters)).collect();
        let given: Vec<&str> = given.iter().map(String::as_str).collect();
        Error::new(format!("there is no {}", self.spell(member, &given)))
            .with_hint(format!("it takes {}", forms.join(" or ")))
    }

    fn spell(&self, member: bool, types: &[&str]) -> String {
        match types.split_first() {
            Some((receiver, rest)) if member => format!("{receiver}.{}({})", self.name, rest.join(", ")),
            _ => format!("{}({})", self.name, types.join(", ")),
        }
    }
}

/// What it costs to go through a value once.
fn weight(value: &Val<'_>) -> usize {
    match value {
        Val::String(text) => text.len() / 8,
        Val::Bytes(bytes) => bytes.len() / 8,
        Val::List(items) => items.len(),
        Val::Map(entries) => 2 * entries.len(),
        _ => 0,
    }
}

fn fail<'a>(message: impl Into<String>) -> Outcome<'a> {
    Some(Err(Error::new(message)))
}
