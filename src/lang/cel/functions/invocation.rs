//! One call of a function, as its implementation sees it.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Function, NamedFormat};
use crate::data::value::Str;
use crate::k8s::Quantity;
use crate::lang::cel::val::{Entries, Opaque};
use crate::lang::cel::{Budget, Error, Result, Val, stock};
use crate::lang::schema::Url;

/// The number of arguments was checked at compile time, but the type of a `dyn` argument was not. So each accessor
/// takes the index of an argument, and fails with [`Invocation::no_overload`] if it has another type.
pub struct Invocation<'i, 'a> {
    pub function: &'i Function,
    pub is_method: bool,
    /// The receiver of a method is the first argument.
    pub arguments: &'i [Val<'a>],
    pub budget: &'i Budget,
}

impl<'i, 'a> Invocation<'i, 'a> {
    #[cold]
    pub fn no_overload(&self) -> Error {
        let argument_types: Vec<&str> = self.arguments.iter().map(Val::type_name).collect();
        self.function.no_overload(self.is_method, &argument_types)
    }

    /// Has the `cel` crate run the function, if the arguments fit one of the overloads that we declare.
    pub fn run_in_stock_library(&self) -> Result<Val<'a>> {
        if !self.function.overloads.iter().any(|overload| overload.accepts(self.arguments)) {
            return Err(self.no_overload());
        }
        stock::call(self.function.name, self.is_method, self.arguments, self.budget)
    }

    /// Returns whether the call has an argument at `index`, for functions whose last parameter may be left out.
    pub fn has_argument(&self, index: usize) -> bool {
        index < self.arguments.len()
    }

    /// Returns an argument that may have any type.
    pub fn value(&self, index: usize) -> Result<&'i Val<'a>> {
        self.arguments.get(index).ok_or_else(|| self.no_overload())
    }

    pub fn bool(&self, index: usize) -> Result<bool> {
        match self.value(index)? {
            Val::Bool(flag) => Ok(*flag),
            _ => Err(self.no_overload()),
        }
    }

    pub fn int(&self, index: usize) -> Result<i64> {
        match self.value(index)? {
            Val::Int(number) => Ok(*number),
            _ => Err(self.no_overload()),
        }
    }

    pub fn string(&self, index: usize) -> Result<&'i Str> {
        match self.value(index)? {
            Val::String(text) => Ok(text),
            _ => Err(self.no_overload()),
        }
    }

    /// Works like [`Invocation::string`], for callers that need only the text.
    pub fn text(&self, index: usize) -> Result<&'i str> {
        Ok(self.string(index)?.as_str())
    }

    pub fn bytes(&self, index: usize) -> Result<&'i [u8]> {
        match self.value(index)? {
            Val::Bytes(bytes) => Ok(bytes),
            _ => Err(self.no_overload()),
        }
    }

    pub fn list(&self, index: usize) -> Result<&'i [Val<'a>]> {
        match self.value(index)? {
            Val::List(items) => Ok(items),
            _ => Err(self.no_overload()),
        }
    }

    pub fn map(&self, index: usize) -> Result<&'i Entries<'a>> {
        match self.value(index)? {
            Val::Map(entries) => Ok(entries),
            _ => Err(self.no_overload()),
        }
    }

    pub fn optional(&self, index: usize) -> Result<Option<&'i Val<'a>>> {
        match self.value(index)? {
            Val::Optional(content) => Ok(content.as_deref()),
            _ => Err(self.no_overload()),
        }
    }

    pub fn opaque(&self, index: usize) -> Result<&'i Opaque> {
        match self.value(index)? {
            Val::Opaque(opaque) => Ok(opaque),
            _ => Err(self.no_overload()),
        }
    }

    pub fn quantity(&self, index: usize) -> Result<Quantity> {
        match self.opaque(index)? {
            Opaque::Quantity(quantity) => Ok(*quantity),
            _ => Err(self.no_overload()),
        }
    }

    pub fn semver(&self, index: usize) -> Result<&'i semver::Version> {
        match self.opaque(index)? {
            Opaque::Semver(version) => Ok(version),
            _ => Err(self.no_overload()),
        }
    }

    pub fn url(&self, index: usize) -> Result<&'i Url> {
        match self.opaque(index)? {
            Opaque::Url(url) => Ok(url),
            _ => Err(self.no_overload()),
        }
    }

    pub fn ip(&self, index: usize) -> Result<IpAddr> {
        match self.opaque(index)? {
            Opaque::Ip(address) => Ok(*address),
            _ => Err(self.no_overload()),
        }
    }

    pub fn cidr(&self, index: usize) -> Result<IpNet> {
        match self.opaque(index)? {
            Opaque::Cidr(range) => Ok(*range),
            _ => Err(self.no_overload()),
        }
    }

    pub fn format(&self, index: usize) -> Result<NamedFormat> {
        match self.opaque(index)? {
            Opaque::Format(format) => Ok(*format),
            _ => Err(self.no_overload()),
        }
    }
}
