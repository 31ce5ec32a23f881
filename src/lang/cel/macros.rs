//! Lowers macros, which are the calls that bind a variable or do not evaluate all their arguments.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr as Ast, IdedExpr, LiteralValue, operators};

use super::expr::{Binding, BindingKind, Expr, Loop, LoopKind, Operands};
use super::lower::{Lowering, Typed, as_identifier};
use super::{Error, Result, Type};

/// The names of all macros, for the hint on a misspelt call.
pub const MACRO_NAMES: &str = "has all exists exists_one existsOne map filter sortBy transformList transformMap \
    transformMapEntry optMap optFlatMap or orValue cel.bind";

/// The parts of a loop in the parser's tree.
struct LoopSyntax<'t> {
    kind: LoopKind,
    range: &'t IdedExpr,
    variables: Vec<&'t str>,
    filter: Option<&'t IdedExpr>,
    body: &'t IdedExpr,
}

impl Lowering<'_> {
    /// Lowers a call that is no operator. The parser has already expanded the standard macros, but not these.
    pub fn lower_macro_or_function(&mut self, call: &CallExpr) -> Result<Typed> {
        let Some(target) = call.target.as_deref() else { return self.lower_function_call(call) };
        match (call.func_name.as_str(), &call.args[..]) {
            ("bind", [variable, value, body]) if as_identifier(target) == Some("cel") => {
                self.lower_binding(BindingKind::Plain, variable, value, body)
            }
            ("optMap", [variable, body]) => self.lower_binding(BindingKind::OptMap, variable, target, body),
            ("optFlatMap", [variable, body]) => self.lower_binding(BindingKind::OptFlatMap, variable, target, body),
            ("or", [fallback]) => self.lower_or(target, fallback),
            ("orValue", [fallback]) => self.lower_or_value(target, fallback),
            ("newCondition", [_]) if as_identifier(target) == Some("runtime") => {
                self.lower_function_call(&with_quoted_keys(call))
            }
            _ => match extension_loop(call, target)? {
                Some(syntax) => self.lower_loop(&syntax),
                None => self.lower_function_call(call),
            },
        }
    }

    pub fn lower_standard_loop(&mut self, fold: &ComprehensionExpr) -> Result<Typed> {
        match standard_loop(fold) {
            Some(syntax) => self.lower_loop(&syntax),
            None => Err(Error::new("this comprehension is not supported")),
        }
    }

    fn lower_loop(&mut self, syntax: &LoopSyntax<'_>) -> Result<Typed> {
        let (range, range_type) = self.lower(syntax.range)?;
        let has_two_variables = syntax.variables.len() == 2;
        let variable_types = match &range_type {
            Type::List(_) if has_two_variables => vec![Type::Int, range_type.inner()],
            Type::List(_) => vec![range_type.inner()],
            Type::Map(_) | Type::Struct(_) | Type::Dyn => vec![Type::Dyn, range_type.inner()],
            _ => return Err(Error::new(format!("only a list or a map can be looped over, not {range_type}"))),
        };

        let outer_count = self.locals.len();
        for (name, variable_type) in syntax.variables.iter().zip(variable_types) {
            self.locals.push(((*name).into(), variable_type));
        }
        let mut filter = None;
        if let Some(node) = syntax.filter {
            let (condition, _) = self.lower_as(node, &Type::Bool, "a filter")?;
            filter = Some(condition);
        }
        let (body, body_type) = match syntax.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                self.lower_as(syntax.body, &Type::Bool, "a condition")?
            }
            LoopKind::TransformMapEntry => self.lower_as(syntax.body, &Type::map(Type::Dyn), "an entry")?,
            LoopKind::TransformList | LoopKind::TransformMap | LoopKind::SortBy => self.lower(syntax.body)?,
        };
        self.locals.truncate(outer_count);

        let result = match syntax.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Type::Bool,
            LoopKind::TransformList => Type::list(body_type),
            LoopKind::TransformMap => Type::map(body_type),
            LoopKind::TransformMapEntry => Type::map(body_type.inner()),
            LoopKind::SortBy => Type::list(range_type.inner()),
        };
        Ok((Expr::Loop(Box::new(Loop { kind: syntax.kind, range, has_two_variables, filter, body })), result))
    }

    fn lower_binding(
        &mut self,
        kind: BindingKind,
        variable: &IdedExpr,
        value: &IdedExpr,
        body: &IdedExpr,
    ) -> Result<Typed> {
        let (value, variable_type) = if kind == BindingKind::Plain {
            self.lower(value)?
        } else {
            let description = "the receiver of optMap or optFlatMap";
            let (value, optional_type) = self.lower_as(value, &Type::optional(Type::Dyn), description)?;
            (value, optional_type.inner())
        };
        self.locals.push((variable_name(variable)?.into(), variable_type));
        let (body, body_type) = self.lower(body)?;
        self.locals.pop();
        let result = if kind == BindingKind::OptMap { Type::optional(body_type) } else { body_type };
        Ok((Expr::Bind(Box::new(Binding { kind, value, body })), result))
    }

    fn lower_or(&mut self, receiver: &IdedExpr, fallback: &IdedExpr) -> Result<Typed> {
        let (left, optional_type) = self.lower_optional_receiver(receiver, "the receiver of or()")?;
        let (right, fallback_type) = self.lower(fallback)?;
        Ok((Expr::OptionalOr(Box::new(Operands { left, right })), optional_type.join(&fallback_type)))
    }

    fn lower_or_value(&mut self, receiver: &IdedExpr, fallback: &IdedExpr) -> Result<Typed> {
        let (left, optional_type) = self.lower_optional_receiver(receiver, "the receiver of orValue()")?;
        let (right, fallback_type) = self.lower(fallback)?;
        Ok((Expr::OptionalOrValue(Box::new(Operands { left, right })), optional_type.inner().join(&fallback_type)))
    }

    fn lower_optional_receiver(&mut self, receiver: &IdedExpr, description: &str) -> Result<Typed> {
        match self.lower_as(receiver, &Type::optional(Type::Dyn), description) {
            Err(error) if error.hint.is_none() => {
                Err(error.with_hint("select the field with `.?`, as in `schema.spec.?host`".to_owned()))
            }
            result => result,
        }
    }
}

/// Recovers a standard macro from the fold that the parser made of it. Evaluated as folds, `map` and `filter` would
/// copy their result on every step. The folds are these:
///
/// | Macro | Start | Step |
/// |---|---|---|
/// | `all` | `true` | `result && body` |
/// | `exists` | `false` | `result \|\| body` |
/// | `exists_one` | `0` | `body ? result + 1 : result` |
/// | `map` | `[]` | `result + [body]` |
/// | `filter`, and `map` with a filter | `[]` | `filter ? result + [body] : result` |
fn standard_loop(fold: &ComprehensionExpr) -> Option<LoopSyntax<'_>> {
    let mut guard = None;
    let mut step = &fold.loop_step;
    if let Ast::Call(call) = &step.expr
        && call.func_name == operators::CONDITIONAL
    {
        guard = call.args.first();
        step = call.args.get(1)?;
    }
    let Ast::Call(step) = &step.expr else { return None };
    let right_operand = step.args.get(1)?;

    let syntax = |kind, filter, body| LoopSyntax {
        kind,
        range: &fold.iter_range,
        variables: vec![&fold.iter_var],
        filter,
        body,
    };
    match (&fold.accu_init.expr, &right_operand.expr) {
        (Ast::Literal(LiteralValue::Boolean(start)), _) => {
            let kind = if *start.inner() { LoopKind::All } else { LoopKind::Exists };
            Some(syntax(kind, None, right_operand))
        }
        (Ast::Literal(_), _) => Some(syntax(LoopKind::ExistsOne, None, guard?)),
        (_, Ast::List(list)) => Some(syntax(LoopKind::TransformList, guard, list.elements.first()?)),
        _ => None,
    }
}

/// Recognises `sortBy` and the loops with two variables. Returns `None` for any other call.
fn extension_loop<'t>(call: &'t CallExpr, range: &'t IdedExpr) -> Result<Option<LoopSyntax<'t>>> {
    let (kind, variable_count) = match (call.func_name.as_str(), call.args.len()) {
        ("sortBy", 2) => (LoopKind::SortBy, 1),
        ("all", 3) => (LoopKind::All, 2),
        ("exists", 3) => (LoopKind::Exists, 2),
        ("existsOne" | "exists_one", 3) => (LoopKind::ExistsOne, 2),
        ("transformList", 3 | 4) => (LoopKind::TransformList, 2),
        ("transformMap", 3 | 4) => (LoopKind::TransformMap, 2),
        ("transformMapEntry", 3 | 4) => (LoopKind::TransformMapEntry, 2),
        _ => return Ok(None),
    };
    let (variables, expressions) = call.args.split_at(variable_count);
    let variables = variables.iter().map(variable_name).collect::<Result<_>>()?;
    let (filter, body) = match expressions {
        [filter, body] => (Some(filter), body),
        _ => (None, &expressions[0]),
    };
    Ok(Some(LoopSyntax { kind, range, variables, filter, body }))
}

fn variable_name(node: &IdedExpr) -> Result<&str> {
    as_identifier(node).ok_or_else(|| Error::new("a loop or binding needs a plain name for its variable"))
}

/// Turns the bare keys of `runtime.newCondition({type: …})` into strings.
fn with_quoted_keys(call: &CallExpr) -> CallExpr {
    let mut call = call.clone();
    if let Some(IdedExpr { expr: Ast::Map(map), .. }) = call.args.first_mut() {
        for entry in &mut map.entries {
            if let EntryExpr::MapEntry(entry) = &mut entry.expr
                && let Ast::Ident(name) = &entry.key.expr
            {
                entry.key.expr = Ast::Literal(LiteralValue::String(name.clone().into()));
            }
        }
    }
    call
}
