//! Calls a function of the `cel` crate's own (stock) libraries, converting the arguments and the result.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr as Ast, IdedExpr};
use cel::objects::Key as StockKey;
use cel::{Context, Env, Value as StockValue};

use super::val::MapKey;
use super::{Budget, Error, Result, Val};

/// A call into the crate takes about as long as this many evaluation steps.
const CALL_COST: usize = 40;

static STOCK_LIBRARIES: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the string library fits the standard one");
    Arc::new(env)
});

/// The crate evaluates only whole expressions, so this binds the arguments to variables and evaluates a call on them.
pub fn call<'a>(name: &str, is_method: bool, arguments: &[Val<'_>], budget: &Budget) -> Result<Val<'a>> {
    budget.charge(CALL_COST)?;
    let mut context = Context::with_env(STOCK_LIBRARIES.clone());
    let mut variables = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        context.add_variable_from_value(format!("a{index}"), to_stock(argument, budget)?);
        variables.push(IdedExpr { id: 0, expr: Ast::Ident(format!("a{index}")) });
    }
    let target = if is_method { Some(Box::new(variables.remove(0))) } else { None };
    let call = IdedExpr { id: 0, expr: Ast::Call(CallExpr { func_name: name.to_owned(), target, args: variables }) };
    let result = context.resolve(&call).map_err(|error| Error::new(error.to_string()))?;
    from_stock(result)
}

fn to_stock(value: &Val<'_>, budget: &Budget) -> Result<StockValue> {
    budget.charge(1)?;
    let converted = match value.clone().force(budget)? {
        Val::Null => StockValue::Null,
        Val::Bool(flag) => StockValue::Bool(flag),
        Val::Int(number) => StockValue::Int(number),
        Val::UInt(number) => StockValue::UInt(number),
        Val::Double(number) => StockValue::Float(number),
        Val::String(text) => {
            budget.charge_text(text.len())?;
            text.as_str().into()
        }
        Val::Bytes(bytes) => {
            budget.charge_text(bytes.len())?;
            StockValue::Bytes(Arc::new(bytes.to_vec()))
        }
        Val::Duration(duration) => StockValue::Duration(duration),
        Val::Timestamp(time) => StockValue::Timestamp(time),
        Val::Type(name) => name.into(),
        Val::List(items) => {
            let items = items.iter().map(|item| to_stock(item, budget)).collect::<Result<_>>()?;
            StockValue::List(Arc::new(items))
        }
        Val::Map(entries) => {
            let mut map = HashMap::new();
            for (key, value) in entries.iter() {
                map.insert(to_stock_key(key), to_stock(value, budget)?);
            }
            map.into()
        }
        other => return Err(Error::new(format!("{} cannot be used here", other.type_name()))),
    };
    Ok(converted)
}

fn to_stock_key(key: &MapKey) -> StockKey {
    match key {
        MapKey::Bool(flag) => StockKey::Bool(*flag),
        MapKey::Int(number) => StockKey::Int(*number),
        MapKey::UInt(number) => StockKey::Uint(*number),
        MapKey::String(text) => text.as_str().into(),
    }
}

pub(super) fn from_stock<'a>(value: StockValue) -> Result<Val<'a>> {
    let converted = match value {
        StockValue::Null => Val::Null,
        StockValue::Bool(flag) => Val::Bool(flag),
        StockValue::Int(number) => Val::Int(number),
        StockValue::UInt(number) => Val::UInt(number),
        StockValue::Float(number) => Val::Double(number),
        StockValue::String(text) => Val::string(text.as_str()),
        StockValue::Bytes(bytes) => Val::Bytes(bytes.as_slice().into()),
        StockValue::Duration(duration) => Val::Duration(duration),
        StockValue::Timestamp(time) => Val::Timestamp(time),
        StockValue::List(items) => Val::list(items.iter().cloned().map(from_stock).collect::<Result<Vec<_>>>()?),
        other => return Err(Error::new(format!("unexpected result {other:?}"))),
    };
    Ok(converted)
}
