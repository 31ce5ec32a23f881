//! The functions that an Expander has and kro does not.

use super::json::charge_recursively;
use super::overload::*;
use super::{Function, Invocation, function};
use crate::data::value::Value;
use crate::data::yaml;
use crate::k8s;
use crate::lang::cel::{Error, Knowledge, Result, Val};

pub const FUNCTIONS: &[Function] = &[
    function("strategicMerge", &[global(&[MAP, MAP], DYN), method(MAP, &[MAP], DYN)], strategic_merge).lazy(),
    function("yaml.marshal", &[global(&[DYN], STRING)], marshal).lazy(),
    function("yaml.unmarshal", &[global(&[STRING], DYN)], unmarshal),
];

/// Returns an argument as plain data, having charged for all of it.
fn data(call: &Invocation<'_, '_>, position: usize) -> Result<Value> {
    let value = call.value(position)?.clone().into_value(call.budget)?.unwrap_or_default();
    charge_recursively(&value, call.budget)?;
    Ok(value)
}

fn strategic_merge<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match k8s::strategic_merge(&data(call, 0)?, &data(call, 1)?) {
        Ok(merged) => Ok(Val::read(&merged, None, Knowledge::Whole)),
        Err(reason) => Err(Error::new(format!("strategicMerge(): {reason}"))),
    }
}

/// The keys are sorted, since hosts differ in the order in which they send them.
fn marshal<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = yaml::to_string(&data(call, 0)?.sorted());
    call.budget.charge_text(text.len())?;
    Ok(Val::string(text))
}

fn unmarshal<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    call.budget.charge(text.len())?;
    let value = yaml::read_value(text)
        .map_err(|error| Error::new(format!("yaml.unmarshal() got text that is not YAML: {}", error.message)))?;
    // Aliases can make the value far larger than the text.
    charge_recursively(&value, call.budget)?;
    Ok(Val::read(&value, None, Knowledge::Whole))
}
