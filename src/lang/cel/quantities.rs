//! Lets a field that holds a quantity stand wherever a function or a comparison needs one.

use super::expr::{Expr, FunctionCall, Operands, Operator};
use super::functions::{self, Function};
use super::lower::Typed;
use super::{Environment, Result, Type, Val};

const PARSED: Type = Type::Opaque("quantity");

/// Returns the arguments with each quantity field in the form that the function takes.
pub fn for_call(
    function: &Function,
    arguments: Vec<Expr>,
    types: Vec<Type>,
    environment: &Environment,
) -> Result<(Vec<Expr>, Vec<Type>)> {
    let takes_parsed = |position: usize| {
        let mut parameters = function.overloads.iter().filter_map(|it| it.parameter_types().into_iter().nth(position));
        parameters.any(|parameter| matches!(parameter, Type::Opaque("quantity")))
    };
    let mut converted = Vec::new();
    for (position, (argument, its_type)) in arguments.into_iter().zip(types).enumerate() {
        converted.push(match its_type {
            Type::Quantity if takes_parsed(position) => (parse((argument, its_type), environment)?, PARSED),
            // A field of an object with no schema may hold a whole number too.
            Type::Quantity | Type::Dyn if function.name == "quantity" && environment.has_extensions => {
                (call("string", vec![argument], environment)?, Type::String)
            }
            Type::Quantity if function.name == "isQuantity" => {
                (call("string", vec![argument], environment)?, Type::String)
            }
            _ => (argument, its_type),
        });
    }
    Ok(converted.into_iter().unzip())
}

/// Whether an operator is to compare amounts. A field is equal to a text only if it is written that way.
pub fn are_compared(operator: Operator, left: &Type, right: &Type) -> bool {
    let is_amount = |operand: &Type| matches!(operand, Type::Quantity | Type::Opaque("quantity"));
    let may_be_amount = |operand: &Type| is_amount(operand) || operand.is_number() || Type::String.admits(operand);
    let has_field = matches!(left, Type::Quantity) || matches!(right, Type::Quantity);
    match operator {
        Operator::Equal | Operator::NotEqual => has_field && is_amount(left) && is_amount(right),
        Operator::Less | Operator::LessOrEqual | Operator::Greater | Operator::GreaterOrEqual => {
            has_field && may_be_amount(left) && may_be_amount(right)
        }
        _ => false,
    }
}

pub fn compare(operator: Operator, [left, right]: [Typed; 2], environment: &Environment) -> Result<Typed> {
    let order = call("compareTo", vec![parse(left, environment)?, parse(right, environment)?], environment)?;
    Ok((Expr::Binary(operator, Box::new(Operands { left: order, right: Expr::Constant(Val::Int(0)) })), Type::Bool))
}

fn parse((operand, its_type): Typed, environment: &Environment) -> Result<Expr> {
    if matches!(its_type, Type::Opaque(_)) {
        return Ok(operand);
    }
    call("quantity", vec![call("string", vec![operand], environment)?], environment)
}

fn call(name: &str, arguments: Vec<Expr>, environment: &Environment) -> Result<Expr> {
    let function = functions::find(name, environment)?;
    Ok(Expr::Call(FunctionCall { function, is_method: arguments.len() > 1, arguments }))
}
