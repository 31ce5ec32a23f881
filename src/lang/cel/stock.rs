//! Calls a function of the `cel` crate's standard and string libraries.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, IdedExpr};
use cel::objects::Key as StockKey;
use cel::{Context, Env, Value as Stock};

use super::val::Key;
use super::{Budget, Error, Result, Val};

/// Crossing over takes about as long as this many steps.
const CALL_COST: usize = 40;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the string library fits the standard one");
    Arc::new(env)
});

pub fn call<'a>(name: &str, member: bool, arguments: &[Val<'_>], budget: &Budget) -> Result<Val<'a>> {
    budget.charge(CALL_COST)?;
    let mut context = Context::with_env(ENV.clone());
    let mut args = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        context.add_variable_from_value(format!("a{index}"), export(argument, budget)?);
        args.push(IdedExpr { id: 0, expr: Expr::Ident(format!("a{index}")) });
    }
    let target = member.then(|| Box::new(args.remove(0)));
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args }) };
    import(context.resolve(&call).map_err(|error| Error::new(error.to_string()))?)
}

fn export(value: &Val<'_>, budget: &Budget) -> Result<Stock> {
    budget.charge(1)?;
    Ok(match value.clone().force(budget)? {
        Val::Null => Stock::Null,
        Val::Bool(flag) => Stock::Bool(flag),
        Val::Int(number) => Stock::Int(number),
        Val::UInt(number) => Stock::UInt(number),
        Val::Double(number) => Stock::Float(number),
        Val::String(text) => budget.charge_text(text.len()).map(|()| text.as_str().into())?,
        Val::Bytes(bytes) => budget.charge_text(bytes.len()).map(|()| Stock::Bytes(Arc::new(bytes.to_vec())))?,
        Val::Duration(duration) => Stock::Duration(duration),
        Val::Timestamp(time) => Stock::Timestamp(time),
        Val::Type(name) => name.into(),
        Val::List(items) => {
            Stock::List(Arc::new(items.iter().map(|item| export(item, budget)).collect::<Result<_>>()?))
        }
        Val::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| Ok((export_key(key), export(value, budget)?)));
            entries.collect::<Result<HashMap<StockKey, Stock>>>()?.into()
        }
        other => return Err(Error::new(format!("{} cannot be used here", other.type_name()))),
    })
}

fn export_key(key: &Key) -> StockKey {
    match key {
        Key::Bool(flag) => StockKey::Bool(*flag),
        Key::Int(number) => StockKey::Int(*number),
        Key::UInt(number) => StockKey::Uint(*number),
        Key::String(text) => text.as_str().into(),
    }
}

pub(super) fn import<'a>(value: Stock) -> Result<Val<'a>> {
    Ok(match value {
        Stock::Null => Val::Null,
        Stock::Bool(flag) => Val::Bool(flag),
        Stock::Int(number) => Val::Int(number),
        Stock::UInt(number) => Val::UInt(number),
        Stock::Float(number) => Val::Double(number),
        Stock::String(text) => Val::string(text.as_str()),
        Stock::Bytes(bytes) => Val::Bytes(bytes.as_slice().into()),
        Stock::Duration(duration) => Val::Duration(duration),
        Stock::Timestamp(time) => Val::Timestamp(time),
        Stock::List(items) => Val::list(items.iter().cloned().map(import).collect::<Result<Vec<_>>>()?),
        other => return Err(Error::new(format!("unexpected result {other:?}"))),
    })
}
