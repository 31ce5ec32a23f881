//! Lowers the calls that bind a variable or do not evaluate all their arguments.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr as Ast, IdedExpr, LiteralValue, operators};

use super::expr::{Binding, Expr, Loop, LoopKind};
use super::lower::{Lowering, Typed};
use super::{Error, Result, Type};

/// For hints on a misspelt call.
pub const NAMES: &str = "has all exists exists_one existsOne map filter sortBy transformList transformMap \
    transformMapEntry optMap optFlatMap or orValue cel.bind";

impl Lowering<'_> {
    pub fn special_form(&mut self, call: &CallExpr) -> Option<Result<Typed>> {
        let target = call.target.as_deref()?;
        let is = |name: &str| matches!(&target.expr, Ast::Ident(ident) if ident == name);
        let (kind, names, rest) = match (call.func_name.as_str(), &call.args[..]) {
            ("bind", [name, value, body]) if is("cel") => return Some(self.bind(Binding::Plain, name, value, body)),
            ("optMap", [name, body]) => return Some(self.bind(Binding::OptMap, name, target, body)),
            ("optFlatMap", [name, body]) => return Some(self.bind(Binding::OptFlatMap, name, target, body)),
            (name @ ("or" | "orValue"), [other]) => return Some(self.fallback(name, target, other)),
            ("newCondition", [_]) if is("runtime") => return Some(self.function(&with_quoted_keys(call))),
            ("sortBy", [_, _]) => (LoopKind::SortBy, &call.args[..1], &call.args[1..]),
            (name, [_, _, rest @ ..]) => (two_variable_loop(name, rest.len())?, &call.args[..2], rest),
            _ => return None,
        };
        let (body, filter) = rest.split_last()?;
        let names: Result<Vec<&str>> = names.iter().map(variable_name).collect();
        Some(names.and_then(|names| self.lower_loop(kind, target, &names, filter.first(), body)))
    }

    /// Recovers `all`, `exists`, `exists_one`, `map` and `filter` from the folds that the parser
    /// made of them: as folds, the last two would copy their result on every step.
    pub fn standard_loop(&mut self, fold: &ComprehensionExpr) -> Result<Typed> {
        let (filter, step) = match &fold.loop_step.expr {
            Ast::Call(call) if call.func_name == operators::CONDITIONAL => (call.args.first(), call.args.get(1)),
            _ => (None, Some(&fold.loop_step)),
        };
        let operand = step.and_then(|step| match &step.expr {
            Ast::Call(call) => call.args.get(1),
            _ => None,
        });
        let parts = match (&fold.accu_init.expr, operand.map(|operand| &operand.expr)) {
            (Ast::Literal(LiteralValue::Boolean(start)), _) => {
                operand.map(|body| (if *start.inner() { LoopKind::All } else { LoopKind::Exists }, None, body))
            }
            (Ast::Literal(_), _) => filter.map(|body| (LoopKind::ExistsOne, None, body)),
            (_, Some(Ast::List(list))) => list.elements.first().map(|body| (LoopKind::List, filter, body)),
            _ => None,
        };
        let (kind, filter, body) = parts.ok_or_else(|| Error::new("this comprehension is not supported"))?;
        self.lower_loop(kind, &fold.iter_range, &[&fold.iter_var], filter, body)
    }

    fn lower_loop(
        &mut self,
        kind: LoopKind,
        range: &IdedExpr,
        names: &[&str],
        filter: Option<&IdedExpr>,
        body: &IdedExpr,
    ) -> Result<Typed> {
        let (range, of) = self.lower(range)?;
        let types = match (&of, names.len()) {
            (Type::List(_), 1) => [of.inner(), Type::Dyn],
            (Type::List(_), _) => [Type::Int, of.inner()],
            (Type::Map(_) | Type::Struct(_) | Type::Dyn, _) => [Type::Dyn, of.inner()],
            _ => return Err(Error::new(format!("only a list or a map can be looped over, not {of}"))),
        };
        let outer = self.locals.len();
        self.locals.extend(names.iter().map(|name| (*name).into()).zip(types));
        let filter =
            filter.map(|filter| self.lower_as(filter, &Type::Bool, "a filter")).transpose()?.map(|(filter, _)| filter);
        let (body, gives) = match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                self.lower_as(body, &Type::Bool, "a condition")?
            }
            LoopKind::MapEntries => self.lower_as(body, &Type::map(Type::Dyn), "an entry")?,
            _ => self.lower(body)?,
        };
        self.locals.truncate(outer);
        let result = match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Type::Bool,
            LoopKind::List => Type::list(gives),
            LoopKind::Map => Type::map(gives),
            LoopKind::MapEntries => Type::map(gives.inner()),
            LoopKind::SortBy => Type::list(of.inner()),
        };
        Ok((Expr::Loop(Box::new(Loop { kind, range, two_variables: names.len() == 2, filter, body })), result))
    }

    fn bind(&mut self, binding: Binding, name: &IdedExpr, value: &IdedExpr, body: &IdedExpr) -> Result<Typed> {
        let is_plain = binding == Binding::Plain;
        let expected = if is_plain { Type::Dyn } else { Type::optional(Type::Dyn) };
        let (value, of) = self.lower_as(value, &expected, "the receiver of optMap or optFlatMap")?;
        self.locals.push((variable_name(name)?.into(), if is_plain { of } else { of.inner() }));
        let (body, gives) = self.lower(body)?;
        self.locals.pop();
        let result = if binding == Binding::OptMap { Type::optional(gives) } else { gives };
        Ok((Expr::Bind(binding, Box::new([value, body])), result))
    }

    fn fallback(&mut self, name: &str, target: &IdedExpr, other: &IdedExpr) -> Result<Typed> {
        let (first, of) = self
            .lower_as(target, &Type::optional(Type::Dyn), &format!("the receiver of {name}()"))
            .map_err(|error| match error.hint {
                None => error.with_hint("select the field with `.?`, as in `schema.spec.?host`".to_owned()),
                Some(_) => error,
            })?;
        let ((second, otherwise), unwrap) = (self.lower(other)?, name == "orValue");
        let result = if unwrap { of.inner() } else { of }.join(&otherwise);
        Ok((Expr::Fallback { unwrap, operands: Box::new([first, second]) }, result))
    }
}

fn two_variable_loop(name: &str, expressions: usize) -> Option<LoopKind> {
    match (name, expressions) {
        ("all", 1) => Some(LoopKind::All),
        ("exists", 1) => Some(LoopKind::Exists),
        ("existsOne" | "exists_one", 1) => Some(LoopKind::ExistsOne),
        ("transformList", 1 | 2) => Some(LoopKind::List),
        ("transformMap", 1 | 2) => Some(LoopKind::Map),
        ("transformMapEntry", 1 | 2) => Some(LoopKind::MapEntries),
        _ => None,
    }
}

fn variable_name(node: &IdedExpr) -> Result<&str> {
    match &node.expr {
        Ast::Ident(name) => Ok(name),
        _ => Err(Error::new("a loop or binding needs a plain name for its variable")),
    }
}

/// `runtime.newCondition({type: …})` writes its keys without quotes.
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
