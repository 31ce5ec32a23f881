//! Estimates the worst-case cost of a validation rule, as the API server does before it accepts a CRD.
//!
//! Where the server's model has more detail than this one, this one gives the lower figure.

use super::expr::{Access, BindingKind, Expr, FunctionCall, Loop, LoopKind, Operands, Operator, Select, SelectKey};
use super::val::Opaque;
use super::{Expression, Val};
use crate::lang::schema::{Kind, Schema};

/// A value without a limit of its own is taken to fill a whole request.
const MAX_REQUEST_BYTES: f64 = 3.0 * 1024.0 * 1024.0;
/// The cost of reading one byte of a string.
const BYTE_COST: f64 = 0.1;

/// Returns the cost of one run of a rule in which `self` and `oldSelf` have this schema.
pub fn estimate_cost(rule: &Expression, schema: &Schema) -> f64 {
    Estimator { root: schema, locals: Vec::new() }.estimate(&rule.root).cost
}

/// Returns how many values of a schema fit in one request.
pub fn most_values(schema: &Schema) -> f64 {
    (MAX_REQUEST_BYTES / (fewest_bytes(schema) + 1.0)).floor()
}

/// Returns the length of the shortest JSON that the schema accepts.
fn fewest_bytes(schema: &Schema) -> f64 {
    match schema.kind {
        Kind::Boolean => 4.0,
        Kind::Integer | Kind::Number | Kind::IntOrString | Kind::Any => 1.0,
        Kind::String | Kind::Array => 2.0,
        Kind::Object => {
            let mut bytes = 2.0;
            for name in &schema.required {
                if let Some(property) = schema.property(name).filter(|property| property.default.is_none()) {
                    bytes += name.len() as f64 + fewest_bytes(property) + 4.0;
                }
            }
            bytes
        }
    }
}

/// Returns the most bytes, items or entries that a value of the schema can have.
fn largest_size(schema: &Schema) -> f64 {
    let limit = schema.max_size.map(|limit| limit as f64);
    match (schema.kind, &schema.items, &schema.additional) {
        (Kind::String, ..) if matches!(schema.format.as_str(), "date" | "date-time" | "duration") => 1.0,
        // A character takes up to four bytes.
        (Kind::String, ..) if let Some(characters) = limit => 4.0 * characters,
        (Kind::String, ..) if !schema.enum_values.is_empty() => {
            schema.enum_values.iter().map(|value| value.text().len()).max().unwrap_or(0) as f64
        }
        (Kind::String, ..) => MAX_REQUEST_BYTES,
        (Kind::Array, Some(items), _) => limit.unwrap_or_else(|| most_values(items)),
        (Kind::Object, _, Some(values)) => limit.unwrap_or_else(|| MAX_REQUEST_BYTES / (fewest_bytes(values) + 6.0)),
        _ => 1.0,
    }
}

/// What is known of an expression and its result.
#[derive(Clone, Copy)]
struct Estimate<'a> {
    cost: f64,
    size: f64,
    schema: Option<&'a Schema>,
}

impl<'a> Estimate<'a> {
    fn scalar(cost: f64) -> Estimate<'a> {
        Estimate { cost, size: 1.0, schema: None }
    }

    fn of_schema(cost: f64, schema: Option<&'a Schema>) -> Estimate<'a> {
        Estimate { cost, size: schema.map_or(1.0, largest_size), schema }
    }

    fn scan_cost(&self) -> f64 {
        (self.size * BYTE_COST).ceil()
    }
}

struct Estimator<'a> {
    root: &'a Schema,
    locals: Vec<Estimate<'a>>,
}

impl<'a> Estimator<'a> {
    fn estimate(&mut self, expr: &Expr) -> Estimate<'a> {
        match expr {
            Expr::Constant(Val::String(text)) => Estimate { cost: 0.0, size: text.len() as f64, schema: None },
            Expr::Constant(Val::Opaque(opaque)) if let Opaque::Pattern(pattern) = &**opaque => {
                Estimate { cost: 0.0, size: pattern.0.as_str().len() as f64, schema: None }
            }
            Expr::Constant(_) | Expr::Included(_) | Expr::Objects(..) => Estimate::scalar(0.0),
            Expr::Slot(_) => Estimate::of_schema(1.0, Some(self.root)),
            Expr::Local(index) => Estimate { cost: 1.0, ..self.locals[*index] },
            Expr::Select(select) => self.select(select),
            Expr::List(elements) => {
                let cost: f64 = elements.iter().map(|element| self.estimate(&element.value).cost).sum();
                Estimate { cost: 10.0 + cost, size: elements.len() as f64, schema: None }
            }
            Expr::Map(_) => Estimate::scalar(30.0),
            Expr::Not(operand) | Expr::Negate(operand) => Estimate::scalar(1.0 + self.estimate(operand).cost),
            Expr::Binary(operator, operands) => self.binary(*operator, operands),
            Expr::And(operands) | Expr::Or(operands) | Expr::OptionalOr(operands) | Expr::OptionalOrValue(operands) => {
                Estimate::scalar(self.estimate(&operands.left).cost + self.estimate(&operands.right).cost)
            }
            Expr::Conditional(choice) => {
                let dearer_branch = self.estimate(&choice.if_true).cost.max(self.estimate(&choice.if_false).cost);
                Estimate::scalar(self.estimate(&choice.condition).cost + dearer_branch)
            }
            Expr::Call(call) => self.call(call),
            Expr::Bind(binding) => {
                let value = self.estimate(&binding.value);
                self.locals.push(if binding.kind == BindingKind::Plain { value } else { Estimate::scalar(0.0) });
                let body = self.estimate(&binding.body);
                self.locals.pop();
                Estimate { cost: value.cost + body.cost, ..body }
            }
            Expr::Loop(comprehension) => self.comprehension(comprehension),
        }
    }

    fn select(&mut self, select: &Select) -> Estimate<'a> {
        let operand = self.estimate(&select.operand);
        let (own_cost, selected) = match (&select.key, operand.schema) {
            (SelectKey::Field { name, .. }, Some(schema)) => (1.0, schema.child(name)),
            (SelectKey::Field { .. }, None) => (1.0, None),
            (SelectKey::Index(index), schema) => {
                let member = schema.and_then(|schema| schema.items.as_ref().or(schema.additional.as_ref()));
                (1.0 + self.estimate(index).cost, member)
            }
        };
        if select.access == Access::Test {
            return Estimate::scalar(operand.cost);
        }
        Estimate::of_schema(operand.cost + own_cost, selected.map(|schema| &**schema))
    }

    fn binary(&mut self, operator: Operator, operands: &Operands) -> Estimate<'a> {
        let left = self.estimate(&operands.left);
        let right = self.estimate(&operands.right);
        let own_cost = match operator {
            Operator::In if right.schema.is_none_or(|schema| schema.kind == Kind::Array) => right.size,
            Operator::Equal | Operator::NotEqual => left.scan_cost().min(right.scan_cost()),
            _ => 1.0,
        };
        Estimate::scalar(left.cost + right.cost + own_cost)
    }

    fn call(&mut self, call: &FunctionCall) -> Estimate<'a> {
        let arguments: Vec<Estimate<'a>> = call.arguments.iter().map(|argument| self.estimate(argument)).collect();
        let cost: f64 = arguments.iter().map(|argument| argument.cost).sum();
        match (call.function.name, &arguments[..]) {
            ("matches" | "find" | "findAll", [text, pattern, ..]) => {
                Estimate::scalar(cost + text.scan_cost() * (pattern.size / 4.0).ceil())
            }
            ("contains", [text, part]) => Estimate::scalar(cost + text.scan_cost() * part.scan_cost()),
            ("startsWith" | "endsWith", [_, part]) => Estimate::scalar(cost + part.scan_cost()),
            ("lowerAscii" | "upperAscii" | "trim" | "substring" | "replace" | "split", [text, ..]) => {
                Estimate { cost: cost + text.scan_cost(), size: text.size, schema: None }
            }
            ("quantity" | "isQuantity" | "url" | "ip" | "isIP" | "cidr" | "isCIDR", [text]) => {
                Estimate::scalar(cost + text.scan_cost())
            }
            ("isSorted" | "sum" | "min" | "max", [list]) => Estimate::scalar(cost + list.size),
            _ => Estimate::scalar(cost + 1.0),
        }
    }

    fn comprehension(&mut self, comprehension: &Loop) -> Estimate<'a> {
        let range = self.estimate(&comprehension.range);
        let items = range.schema.and_then(|schema| schema.items.as_deref());
        let outer_count = self.locals.len();
        if comprehension.has_two_variables {
            let values = range.schema.and_then(|schema| schema.additional.as_deref());
            self.locals.extend([Estimate::scalar(0.0), Estimate::of_schema(0.0, items.or(values))]);
        } else {
            self.locals.push(Estimate::of_schema(0.0, items));
        }
        let filter_cost = comprehension.filter.as_ref().map_or(0.0, |filter| self.estimate(filter).cost);
        let body_cost = self.estimate(&comprehension.body).cost;
        self.locals.truncate(outer_count);

        // Each step also updates the result, and a step that collects items makes a list to do so.
        let (step_cost, size) = match comprehension.kind {
            LoopKind::All | LoopKind::Exists => (3.0, 1.0),
            LoopKind::TransformList => (12.0, range.size),
            _ => (2.0, 1.0),
        };
        Estimate { cost: range.cost + range.size * (step_cost + filter_cost + body_cost), size, schema: None }
    }
}
