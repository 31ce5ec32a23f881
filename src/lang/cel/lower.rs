//! Turns the parser's tree into an [`Expr`], checking names and types on the way.

use cel::common::ast::{CallExpr, EntryExpr, Expr as Ast, IdedExpr, LiteralValue, operators};
use cel::parser::PrattParser;

use super::expr::{Access, Expr, Operator, Select, Selector};
use super::size::{self, MAX_DEPTH, MAX_NODES};
use super::{Environment, Error, Expression, Result, Type, Val, check, functions};
use crate::data::value::{FieldPath, Str};
use crate::diagnostic::suggest;

const TYPE_NAMES: [&str; 11] =
    ["bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type", "type", "optional_type"];

pub type Typed = (Expr, Type);

pub fn compile(source: &str, environment: &Environment) -> Result<Expression> {
    let source = source.trim();
    size::check(source)?;
    let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
    let tree = parser.max_expression_node_count(MAX_NODES).parse(source).map_err(|failure| {
        let reason = failure.errors.first().map_or("syntax error", |error| &error.msg);
        Error::new(format!("`{source}` is not valid CEL: {reason}"))
    })?;
    let mut lowering = Lowering { environment, locals: Vec::new(), inputs: Vec::new(), depth: 0 };
    let (root, result) = lowering.lower(&tree)?;
    Ok(Expression { source: source.to_owned(), root, result, inputs: lowering.inputs })
}

pub struct Lowering<'a> {
    pub environment: &'a Environment,
    pub locals: Vec<(Str, Type)>,
    inputs: Vec<(usize, FieldPath)>,
    depth: usize,
}

impl Lowering<'_> {
    pub fn lower(&mut self, node: &IdedExpr) -> Result<Typed> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(size::too_deep());
        }
        let typed = match &node.expr {
            Ast::Literal(literal) => Ok(constant(literal)),
            Ast::Ident(name) => self.identifier(name),
            Ast::Select(select) => {
                self.field(&select.operand, &select.field, if select.test { Access::Test } else { Access::Required })
            }
            Ast::List(list) => self.list(&list.elements, &list.optional_indices),
            Ast::Map(map) => self.map(map.entries.iter().map(|entry| &entry.expr)),
            Ast::Call(call) => self.call(call),
            Ast::Comprehension(comprehension) => self.standard_loop(comprehension),
            Ast::Struct(_) | Ast::Unspecified => Err(Error::new("messages cannot be built here; write a map")),
        };
        self.depth -= 1;
        typed
    }

    pub fn lower_as(&mut self, node: &IdedExpr, expected: &Type, role: &str) -> Result<Typed> {
        let (expr, found) = self.lower(node)?;
        if !expected.admits(&found) {
            return Err(Error::new(format!("{role} must be {expected}, but is {found}")));
        }
        Ok((expr, found))
    }

    fn variable(&mut self, name: &str) -> Option<Typed> {
        let (slot, of) = self.environment.find(name)?;
        self.inputs.push((*slot, FieldPath::root()));
        Some((Expr::Slot(*slot), of.clone()))
    }

    fn identifier(&mut self, name: &str) -> Result<Typed> {
        if let Some(index) = self.locals.iter().rposition(|(local, _)| local == name) {
            return Ok((Expr::Local(index), self.locals[index].1.clone()));
        }
        let type_name = || {
            TYPE_NAMES
                .iter()
                .find(|known| **known == name)
                .map(|name| (Expr::Constant(Val::Type(name)), Type::Opaque("type")))
        };
        self.variable(name).or_else(type_name).ok_or_else(|| self.unknown_name(name))
    }

    fn unknown_name(&self, name: &str) -> Error {
        let names = self.environment.names().chain(self.locals.iter().map(|(name, _)| name.as_str()));
        let hint = if name.chars().all(|character| !character.is_lowercase()) {
            Some(format!("to keep `${{{name}}}` as text, write `${{\"${{{name}}}\"}}`"))
        } else {
            suggest(name, "names here", names.filter(|name| !name.is_empty()))
        };
        Error::new(format!("unknown name `{name}`")).with_hint(hint)
    }

    fn field(&mut self, operand: &IdedExpr, name: &str, access: Access) -> Result<Typed> {
        if let Ast::Ident(prefix) = &operand.expr
            && prefix == "vars"
            && access == Access::Required
            && self.locals.iter().all(|(local, _)| local != prefix)
        {
            let name = format!("vars.{name}");
            return self.variable(&name).ok_or_else(|| self.unknown_name(&name));
        }
        let (expr, of) = self.lower(operand)?;
        let (unescaped, text) = (check::unescape(name), format!("{}.{name}", describe(operand)));
        let result = check::field(&of, name, unescaped.as_deref(), &text)?;
        Ok(self.select((expr, of), Selector::Field(name.into(), unescaped), access, text, result))
    }

    fn index(&mut self, operand: &IdedExpr, index: &IdedExpr, access: Access) -> Result<Typed> {
        let ((expr, of), (key, key_type)) = (self.lower(operand)?, self.lower(index)?);
        let text = format!("{}[{}]", describe(operand), describe(index));
        let (key, result) = match key {
            Expr::Constant(Val::String(name)) => {
                let result = check::field(&of, &name, None, &text)?;
                (Selector::Field(name, None), result)
            }
            key => (Selector::Index(key), check::index(&of, &key_type)?),
        };
        Ok(self.select((expr, of), key, access, text, result))
    }

    fn select(&mut self, (operand, of): Typed, key: Selector, access: Access, text: String, result: Type) -> Typed {
        let base = match &operand {
            Expr::Slot(slot) => Some((*slot, FieldPath::root())),
            Expr::Select(inner) => inner.input.clone(),
            _ => None,
        };
        let input = match (base, &key) {
            (Some((slot, path)), Selector::Field(name, _)) => Some((slot, path.key(name))),
            _ => None,
        };
        if let (Some(input), Some(last)) = (&input, self.inputs.last_mut()) {
            *last = input.clone();
        }
        let result = match access {
            Access::Test => Type::Bool,
            _ if access == Access::Optional || matches!(of, Type::Optional(_)) => Type::optional(result),
            _ => result,
        };
        (Expr::Select(Box::new(Select { operand, key, access, text, input })), result)
    }

    fn element(&mut self, node: &IdedExpr, is_optional: bool) -> Result<Typed> {
        if !is_optional {
            return self.lower(node);
        }
        let (expr, of) = self.lower_as(node, &Type::optional(Type::Dyn), "an element written with `?`")?;
        Ok((expr, of.inner()))
    }

    fn list(&mut self, elements: &[IdedExpr], optional: &[usize]) -> Result<Typed> {
        let (mut items, mut types) = (Vec::new(), Vec::new());
        for (index, element) in elements.iter().enumerate() {
            let (expr, of) = self.element(element, optional.contains(&index))?;
            items.push((expr, optional.contains(&index)));
            types.push(of);
        }
        Ok((Expr::List(items), Type::list(Type::join_all(types))))
    }

    fn map<'e>(&mut self, source: impl Iterator<Item = &'e EntryExpr>) -> Result<Typed> {
        let (mut entries, mut types) = (Vec::new(), Vec::new());
        for entry in source {
            let EntryExpr::MapEntry(entry) = entry else { continue };
            let ((key, _), (value, of)) = (self.lower(&entry.key)?, self.element(&entry.value, entry.optional)?);
            entries.push((key, value, entry.optional));
            types.push(of);
        }
        Ok((Expr::Map(entries), Type::map(Type::join_all(types))))
    }

    fn call(&mut self, call: &CallExpr) -> Result<Typed> {
        let name = call.func_name.as_str();
        let condition =
            |lowering: &mut Self, node| Ok::<_, Error>(lowering.lower_as(node, &Type::Bool, "a condition")?.0);
        match (name, &call.args[..]) {
            (operators::INDEX, [operand, index]) => self.index(operand, index, Access::Required),
            (operators::OPT_INDEX, [operand, index]) => self.index(operand, index, Access::Optional),
            (operators::OPT_SELECT, [operand, IdedExpr { expr: Ast::Literal(LiteralValue::String(field)), .. }]) => {
                self.field(operand, field.inner(), Access::Optional)
            }
            (operators::LOGICAL_NOT, [operand]) => Ok((Expr::Not(Box::new(condition(self, operand)?)), Type::Bool)),
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => {
                let operands = Box::new([condition(self, left)?, condition(self, right)?]);
                Ok((Expr::Logic(name == operators::LOGICAL_OR, operands), Type::Bool))
            }
            (operators::CONDITIONAL, [test, then, otherwise]) => {
                let (test, (then, a), (otherwise, b)) =
                    (condition(self, test)?, self.lower(then)?, self.lower(otherwise)?);
                Ok((Expr::Conditional(Box::new([test, then, otherwise])), a.join(&b)))
            }
            (operators::NEGATE, [operand]) => self.lower(operand).map(|(expr, of)| (Expr::Negate(Box::new(expr)), of)),
            (_, [left, right]) if let Some((operator, _)) = Operator::ALL.iter().find(|(_, spelt)| *spelt == name) => {
                let ((left, a), (right, b)) = (self.lower(left)?, self.lower(right)?);
                Ok((Expr::Binary(*operator, Box::new([left, right])), check::binary(*operator, &a, &b)?))
            }
            _ => self.special_form(call).unwrap_or_else(|| self.function(call)),
        }
    }

    /// A library's prefix wins over a variable of the same name, as in `random.seededInt`.
    pub fn function(&mut self, call: &CallExpr) -> Result<Typed> {
        let dialect = self.environment.dialect;
        let prefix = call.target.as_deref().and_then(|target| match &target.expr {
            Ast::Ident(prefix) => Some(prefix.as_str()),
            _ => None,
        });
        let is_variable =
            |name: &str| self.environment.find(name).is_some() || self.locals.iter().any(|(local, _)| local == name);
        let qualified = prefix.map(|prefix| (prefix, format!("{prefix}.{}", call.func_name)));
        let (name, target) = match qualified {
            Some((prefix, name))
                if functions::exists(&name) || functions::is_library(prefix) && !is_variable(prefix) =>
            {
                (name, None)
            }
            _ => (call.func_name.clone(), call.target.as_deref()),
        };
        let function = functions::find(&name, dialect)?;
        let typed = target.into_iter().chain(&call.args).map(|argument| self.lower(argument));
        let (arguments, types): (Vec<Expr>, Vec<Type>) = typed.collect::<Result<Vec<Typed>>>()?.into_iter().unzip();
        let result = check::call(function, target.is_some(), &types)?;
        if let ("matches" | "find" | "findAll", Some(Expr::Constant(Val::String(pattern)))) =
            (function.name, arguments.get(1))
        {
            crate::lang::schema::compile_pattern(pattern).map_err(Error::new)?;
        }
        Ok((Expr::Call { function, member: target.is_some(), arguments }, result))
    }
}

fn constant(literal: &LiteralValue) -> Typed {
    let (value, of) = match literal {
        LiteralValue::Null => (Val::Null, Type::Null),
        LiteralValue::Boolean(flag) => (Val::Bool(*flag.inner()), Type::Bool),
        LiteralValue::Int(number) => (Val::Int(*number.inner()), Type::Int),
        LiteralValue::UInt(number) => (Val::UInt(*number.inner()), Type::UInt),
        LiteralValue::Double(number) => (Val::Double(*number.inner()), Type::Double),
        LiteralValue::String(text) => (Val::string(text.inner()), Type::String),
        LiteralValue::Bytes(bytes) => (Val::Bytes(bytes.inner().into()), Type::Bytes),
    };
    (Expr::Constant(value), of)
}

/// A path as it was written, with `…` for any part that is more than a path.
fn describe(mut node: &IdedExpr) -> String {
    let mut tail = String::new();
    loop {
        let (step, operand) = match &node.expr {
            Ast::Ident(name) => return format!("{name}{tail}"),
            Ast::Literal(LiteralValue::Int(number)) => return format!("{}{tail}", number.inner()),
            Ast::Literal(LiteralValue::String(text)) => return format!("{:?}{tail}", text.inner()),
            Ast::Select(select) => (format!(".{}", select.field), &*select.operand),
            Ast::Call(CallExpr { func_name, args, .. }) => match (func_name.as_str(), &args[..]) {
                (operators::OPT_SELECT, [operand, field]) => {
                    (format!(".{}", describe(field).trim_matches('"')), operand)
                }
                (operators::INDEX | operators::OPT_INDEX, [operand, index]) => {
                    (format!("[{}]", describe(index)), operand)
                }
                _ => return format!("…{tail}"),
            },
            _ => return format!("…{tail}"),
        };
        (tail, node) = (step + &tail, operand);
    }
}
