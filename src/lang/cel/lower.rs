//! Lowers the parser's tree to an [`Expr`], and checks names and types on the way.

use cel::common::ast::{CallExpr, EntryExpr, Expr as Ast, IdedExpr, ListExpr, LiteralValue, MapExpr, operators};
use cel::parser::PrattParser;

use super::expr::{Access, Conditional, Element, Expr, FunctionCall, Operands, Operator, Select, SelectKey};
use super::quantities;
use super::size::{self, MAX_DEPTH, MAX_NODES};
use super::val::{Opaque, Pattern};
use super::{Environment, Error, Expression, Result, Type, Val, check, functions};
use crate::data::value::{FieldPath, Str};
use crate::diagnostic::suggest;
use crate::lang::schema::compile_pattern;

/// An expression may use these types as values, as in `type(x) == int`.
const TYPE_NAMES: [&str; 11] =
    ["bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type", "type", "optional_type"];

/// The types whose names have dots, each with the name that a value of it has here.
const QUALIFIED_TYPE_NAMES: [(&str, &str); 4] = [
    ("google.protobuf.Duration", "duration"),
    ("google.protobuf.Timestamp", "timestamp"),
    ("net.CIDR", "cidr"),
    ("net.IP", "ip"),
];

/// A lowered expression, with the type of its result.
pub type Typed = (Expr, Type);

/// Returns the name of the variable behind `objects(kind)`. An environment has that function if it declares the one for "".
pub fn objects_variable(kind: &str) -> String {
    format!("objects({kind})")
}

/// Parses and checks an expression.
pub fn compile(source: &str, environment: &Environment) -> Result<Expression> {
    let source = source.trim();
    let tree = parse(source)?;
    let mut lowering = Lowering {
        environment,
        locals: Vec::new(),
        inputs: Vec::new(),
        asks_about: Vec::new(),
        is_seeded: false,
        mixed_types: None,
        depth: 0,
    };
    let (root, result) = lowering.lower(&tree)?;
    let Lowering { inputs, asks_about, is_seeded, mixed_types, .. } = lowering;
    Ok(Expression { source: source.to_owned(), root, result, inputs, asks_about, is_seeded, mixed_types })
}

/// Returns true if a validation rule is `self == oldSelf`, however it is laid out.
pub fn forbids_any_change(rule: &str) -> bool {
    let Ok(IdedExpr { expr: Ast::Call(call), .. }) = parse(rule.trim()) else { return false };
    let has_operand =
        |name: &str| call.args.iter().any(|operand| matches!(&operand.expr, Ast::Ident(it) if it == name));
    call.func_name == operators::EQUALS && has_operand("self") && has_operand("oldSelf")
}

fn parse(source: &str) -> Result<IdedExpr> {
    size::check(source)?;
    let parser = PrattParser::new()
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true)
        .max_expression_node_count(MAX_NODES);
    parser.parse(source).map_err(|failure| {
        let reason = failure.errors.first().map_or("syntax error", |error| &error.msg);
        Error::new(format!("`{source}` is not valid CEL: {reason}"))
    })
}

pub struct Lowering<'a> {
    environment: &'a Environment,
    /// The variables of the enclosing loops and bindings, outermost first.
    pub locals: Vec<(Str, Type)>,
    /// This becomes [`Expression::inputs`].
    inputs: Vec<(usize, FieldPath)>,
    asks_about: Vec<usize>,
    is_seeded: bool,
    mixed_types: Option<(Type, Type)>,
    depth: usize,
}

impl Lowering<'_> {
    pub fn lower(&mut self, node: &IdedExpr) -> Result<Typed> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(size::too_deep());
        }
        let typed = match &node.expr {
            Ast::Literal(literal) => Ok(lower_literal(literal)),
            Ast::Ident(name) => self.lower_identifier(name),
            Ast::Select(select) => {
                let access = if select.test { Access::Test } else { Access::Required };
                self.lower_field(&select.operand, &select.field, access)
            }
            Ast::List(list) => self.lower_list(list),
            Ast::Map(map) => self.lower_map(map),
            Ast::Call(call) => self.lower_call(call),
            Ast::Comprehension(fold) => self.lower_standard_loop(fold),
            Ast::Struct(_) | Ast::Unspecified => Err(Error::new("messages cannot be built here; write a map")),
        };
        self.depth -= 1;
        match typed {
            // To kro and to the API server, such a field is only a string or an integer.
            Ok((expr, Type::Quantity)) if !self.environment.has_extensions => Ok((expr, Type::Dyn)),
            other => other,
        }
    }

    /// Lowers a node that must have the type `expected`. The error calls the node by `description`.
    pub fn lower_as(&mut self, node: &IdedExpr, expected: &Type, description: &str) -> Result<Typed> {
        let (expr, found) = self.lower(node)?;
        if !expected.admits(&found) {
            return Err(Error::new(format!("{description} must be {expected}, but is {found}")));
        }
        Ok((expr, found))
    }

    fn lower_condition(&mut self, node: &IdedExpr) -> Result<Expr> {
        let (condition, _) = self.lower_as(node, &Type::Bool, "a condition")?;
        Ok(condition)
    }

    /// Returns the index of the innermost local variable of that name.
    fn find_local(&self, name: &str) -> Option<usize> {
        self.locals.iter().rposition(|(local, _)| local == name)
    }

    /// Lowers a variable of the environment, and records that the expression reads it.
    fn lower_variable(&mut self, name: &str) -> Option<Typed> {
        let (slot, variable_type) = self.environment.find(name)?;
        self.inputs.push((*slot, FieldPath::root()));
        Some((Expr::Slot(*slot), variable_type.clone()))
    }

    fn lower_identifier(&mut self, name: &str) -> Result<Typed> {
        if let Some(index) = self.find_local(name) {
            let (_, local_type) = &self.locals[index];
            return Ok((Expr::Local(index), local_type.clone()));
        }
        if let Some(variable) = self.lower_variable(name) {
            return Ok(variable);
        }
        if let Some(type_name) = TYPE_NAMES.into_iter().find(|type_name| *type_name == name) {
            return Ok((Expr::Constant(Val::Type(type_name)), Type::Opaque("type")));
        }
        Err(self.unknown_name(name))
    }

    fn unknown_name(&self, name: &str) -> Error {
        let error = Error::new(format!("unknown name `{name}`"));
        // A name in capitals is probably meant for a shell or for Flux.
        if !name.chars().any(char::is_lowercase) {
            return error.with_hint(format!("to keep `${{{name}}}` as text, write `${{\"${{{name}}}\"}}`"));
        }
        let names = self.environment.names().chain(self.locals.iter().map(|(local, _)| local.as_str()));
        error.with_hint(suggest(name, "names here", names.filter(|name| !name.is_empty())))
    }

    fn lower_field(&mut self, operand: &IdedExpr, name: &str, access: Access) -> Result<Typed> {
        // `vars.app` is a variable by itself, and not a field of a variable called `vars`.
        if as_identifier(operand) == Some("vars") && access == Access::Required && self.find_local("vars").is_none() {
            let variable = format!("vars.{name}");
            return self.lower_variable(&variable).ok_or_else(|| self.unknown_name(&variable));
        }
        let (operand_expr, operand_type) = match self.lower(operand) {
            Ok(typed) => typed,
            Err(error) => return qualified_type(operand, name).ok_or(error),
        };
        let text = format!("{}.{name}", describe_path(operand));
        let unescaped = check::unescape(name);
        let field_type = check::field(&operand_type, name, unescaped.as_deref(), &text)?;
        let select = self.select(operand_expr, SelectKey::Field { name: name.into(), unescaped }, access, text);
        Ok((select, check::selection(&operand_type, access, field_type)))
    }

    fn lower_index(&mut self, operand: &IdedExpr, index: &IdedExpr, access: Access) -> Result<Typed> {
        let (operand_expr, operand_type) = self.lower(operand)?;
        let (index_expr, index_type) = self.lower(index)?;
        let text = format!("{}[{}]", describe_path(operand), describe_path(index));
        let (key, item_type) = match index_expr {
            // `a["b"]` is checked like `a.b`.
            Expr::Constant(Val::String(name)) => {
                let field_type = check::field(&operand_type, &name, None, &text)?;
                (SelectKey::Field { name, unescaped: None }, field_type)
            }
            computed => (SelectKey::Index(computed), check::index(&operand_type, &index_type)?),
        };
        let select = self.select(operand_expr, key, access, text);
        Ok((select, check::selection(&operand_type, access, item_type)))
    }

    /// Builds a selection. If it continues a chain of fields from a variable, the recorded input grows by that field.
    fn select(&mut self, operand: Expr, key: SelectKey, access: Access, text: String) -> Expr {
        let operand_input = match &operand {
            Expr::Slot(slot) => Some((*slot, FieldPath::root())),
            Expr::Select(inner) => inner.input.clone(),
            _ => None,
        };
        let mut input = None;
        if let Some((slot, operand_path)) = operand_input
            && let SelectKey::Field { name, .. } = &key
        {
            let path = operand_path.key(name);
            // The operand has just been lowered, so its input is the last one.
            if let Some(last_input) = self.inputs.last_mut() {
                *last_input = (slot, path.clone());
            }
            input = Some((slot, path));
        }
        Expr::Select(Box::new(Select { operand, key, access, text, input }))
    }

    fn lower_element(&mut self, node: &IdedExpr, is_optional: bool) -> Result<(Element, Type)> {
        if is_optional {
            let (value, optional) = self.lower_as(node, &Type::optional(Type::Dyn), "an element written with `?`")?;
            return Ok((Element { value, is_optional }, optional.inner()));
        }
        let (value, value_type) = self.lower(node)?;
        Ok((Element { value, is_optional }, value_type))
    }

    fn lower_list(&mut self, list: &ListExpr) -> Result<Typed> {
        let mut elements = Vec::new();
        let mut element_types = Vec::new();
        for (index, node) in list.elements.iter().enumerate() {
            let (element, element_type) = self.lower_element(node, list.optional_indices.contains(&index))?;
            elements.push(element);
            element_types.push(element_type);
        }
        self.note_mixed_types(&element_types);
        Ok((Expr::List(elements), Type::list(Type::join_all(element_types))))
    }

    fn lower_map(&mut self, map: &MapExpr) -> Result<Typed> {
        let mut entries = Vec::new();
        let mut value_types = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let (key, _) = self.lower(&entry.key)?;
            let (value, value_type) = self.lower_element(&entry.value, entry.optional)?;
            entries.push((key, value));
            value_types.push(value_type);
        }
        self.note_mixed_types(&value_types);
        Ok((Expr::Map(entries), Type::map(Type::join_all(value_types))))
    }

    fn note_mixed_types(&mut self, types: &[Type]) {
        if let Some(first) = types.first()
            && let Some(other) = types.iter().find(|other| !first.admits(other))
        {
            self.mixed_types = Some((first.clone(), other.clone()));
        }
    }

    /// The parser writes operators, macros and function calls all as calls.
    fn lower_call(&mut self, call: &CallExpr) -> Result<Typed> {
        match (call.func_name.as_str(), &call.args[..]) {
            (operators::INDEX, [operand, index]) => self.lower_index(operand, index, Access::Required),
            (operators::OPT_INDEX, [operand, index]) => self.lower_index(operand, index, Access::Optional),
            (operators::OPT_SELECT, [operand, field]) if let Ast::Literal(LiteralValue::String(name)) = &field.expr => {
                self.lower_field(operand, name.inner(), Access::Optional)
            }
            (operators::LOGICAL_NOT, [operand]) => {
                Ok((Expr::Not(Box::new(self.lower_condition(operand)?)), Type::Bool))
            }
            (operators::LOGICAL_AND, [left, right]) => Ok((Expr::And(self.lower_conditions(left, right)?), Type::Bool)),
            (operators::LOGICAL_OR, [left, right]) => Ok((Expr::Or(self.lower_conditions(left, right)?), Type::Bool)),
            (operators::CONDITIONAL, [condition, if_true, if_false]) => {
                self.lower_conditional(condition, if_true, if_false)
            }
            (operators::NEGATE, [operand]) => {
                let (operand, operand_type) = self.lower(operand)?;
                Ok((Expr::Negate(Box::new(operand)), operand_type))
            }
            (name, [left, right]) if let Some(operator) = Operator::from_parser_name(name) => {
                self.lower_binary(operator, left, right)
            }
            ("included", arguments) if self.environment.has_extensions => self.lower_included(arguments),
            ("objects", arguments) if let Some((untyped, _)) = self.environment.find(&objects_variable("")) => {
                self.lower_objects(arguments, *untyped)
            }
            _ => self.lower_macro_or_function(call),
        }
    }

    /// Lowers a policy's `objects(KIND[, NAMESPACE])`. It counts as a read of the field KIND in the slot `untyped`, which
    /// also serves a kind that has no variable yet.
    fn lower_objects(&mut self, arguments: &[IdedExpr], untyped: usize) -> Result<Typed> {
        let [IdedExpr { expr: Ast::Literal(LiteralValue::String(kind)), .. }, rest @ ..] = arguments else {
            return Err(Error::new("objects() takes a kind in quotes, as in objects(\"Deployment.apps\")"));
        };
        let namespace = match rest {
            [] => None,
            [namespace] => match self.lower(namespace)? {
                (namespace, Type::String | Type::Dyn) => Some(Box::new(namespace)),
                (_, other) => return Err(Error::new(format!("a namespace must be a string, but is {other}"))),
            },
            _ => return Err(Error::new("objects() takes a kind, and at most one namespace")),
        };
        self.inputs.push((untyped, FieldPath::of(&[kind.inner()])));
        let declared = self.environment.find(&objects_variable(kind.inner())).cloned();
        let (slot, item) = declared.unwrap_or((untyped, Type::Dyn));
        Ok((Expr::Objects(slot, namespace), Type::list(item)))
    }

    /// Lowers `included(id)`. The id may also be written as a string.
    fn lower_included(&mut self, arguments: &[IdedExpr]) -> Result<Typed> {
        let id = match arguments {
            [IdedExpr { expr: Ast::Ident(id), .. }] if self.find_local(id).is_none() => id.as_str(),
            [IdedExpr { expr: Ast::Literal(LiteralValue::String(id)), .. }] => id.inner(),
            _ => return Err(Error::new("included() takes the id of one resource")),
        };
        let (slot, _) = self.environment.find(id).ok_or_else(|| self.unknown_name(id))?;
        if !self.environment.resource_slots.contains(slot) {
            return Err(Error::new(format!(
                "included() cannot ask about `{id}` here; it takes the id of another resource"
            )));
        }
        // This counts as a read of the name, which orders the two resources and needs nothing from a cluster.
        self.inputs.push((*slot, FieldPath::of(&["metadata", "name"])));
        self.asks_about.push(*slot);
        Ok((Expr::Included(*slot), Type::Bool))
    }

    fn lower_conditions(&mut self, left: &IdedExpr, right: &IdedExpr) -> Result<Box<Operands>> {
        Ok(Box::new(Operands { left: self.lower_condition(left)?, right: self.lower_condition(right)? }))
    }

    fn lower_conditional(&mut self, condition: &IdedExpr, if_true: &IdedExpr, if_false: &IdedExpr) -> Result<Typed> {
        let condition = self.lower_condition(condition)?;
        let (if_true, true_type) = self.lower(if_true)?;
        let (if_false, false_type) = self.lower(if_false)?;
        Ok((Expr::Conditional(Box::new(Conditional { condition, if_true, if_false })), true_type.join(&false_type)))
    }

    fn lower_binary(&mut self, operator: Operator, left: &IdedExpr, right: &IdedExpr) -> Result<Typed> {
        let (left, left_type) = self.lower(left)?;
        let (right, right_type) = self.lower(right)?;
        if quantities::are_compared(operator, &left_type, &right_type) {
            return quantities::compare(operator, [(left, left_type), (right, right_type)], self.environment);
        }
        let result = check::binary(operator, &left_type, &right_type)?;
        match operator {
            Operator::Equal | Operator::NotEqual if left_type.is_number() && right_type.is_number() => {
                self.note_mixed_types(&[left_type, right_type]);
            }
            Operator::In if matches!(right_type, Type::List(_)) => {
                self.note_mixed_types(&[left_type, right_type.inner()])
            }
            _ => {}
        }
        Ok((Expr::Binary(operator, Box::new(Operands { left, right })), result))
    }

    pub fn lower_function_call(&mut self, call: &CallExpr) -> Result<Typed> {
        let (name, receiver) = match self.qualified_name(call) {
            Some(qualified_name) => (qualified_name, None),
            None => (call.func_name.clone(), call.target.as_deref()),
        };
        let function = functions::find(&name, self.environment)?;
        let mut arguments = Vec::new();
        let mut argument_types = Vec::new();
        let mixed_types_before = self.mixed_types.clone();
        for node in receiver.into_iter().chain(&call.args) {
            let (argument, argument_type) = self.lower(node)?;
            arguments.push(argument);
            argument_types.push(argument_type);
        }
        // The list that `format` takes may mix types everywhere.
        if name == "format" {
            self.mixed_types = mixed_types_before;
        }
        let is_method = receiver.is_some();
        (arguments, argument_types) = quantities::for_call(function, arguments, argument_types, self.environment)?;
        let result = check::call(function, is_method, &argument_types)?;
        if function.takes_pattern
            && let Some(Expr::Constant(Val::String(pattern))) = arguments.get(1)
        {
            let regex = compile_pattern(pattern).map_err(Error::new)?;
            arguments[1] = Expr::Constant(Val::opaque(Opaque::Pattern(Pattern(regex))));
        }
        self.is_seeded |= matches!(function.name, "random.seededString" | "random.seededInt");
        if name == "sum" {
            arguments = arguments.into_iter().map(|list| starting_at_zero(list, &result)).collect();
        }
        Ok((Expr::Call(FunctionCall { function, is_method, arguments }), result))
    }

    /// The parser reads `random.seededInt(…)` as a method of a variable called `random`. If that prefix is a library,
    /// this returns the function's full name. A function that exists wins over a variable with its library's name.
    fn qualified_name(&self, call: &CallExpr) -> Option<String> {
        let prefix = as_identifier(call.target.as_deref()?)?;
        let name = format!("{prefix}.{}", call.func_name);
        let is_variable = self.environment.find(prefix).is_some() || self.find_local(prefix).is_some();
        if functions::exists(&name) || (functions::is_library(prefix) && !is_variable) { Some(name) } else { None }
    }
}

pub fn as_identifier(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Ast::Ident(name) => Some(name),
        _ => None,
    }
}

/// Reads `operand.name` as the name of a type, such as `net.IP`.
fn qualified_type(operand: &IdedExpr, name: &str) -> Option<Typed> {
    let prefix = match &operand.expr {
        Ast::Select(select) => format!("{}.{}", as_identifier(&select.operand)?, select.field),
        _ => as_identifier(operand)?.to_owned(),
    };
    let (_, type_name) = QUALIFIED_TYPE_NAMES.iter().find(|(written, _)| *written == format!("{prefix}.{name}"))?;
    Some((Expr::Constant(Val::Type(type_name)), Type::Opaque("type")))
}

/// Puts a zero of the items' type in front of a list, so that the sum has that type even if the list is empty.
fn starting_at_zero(list: Expr, item_type: &Type) -> Expr {
    let zero = match item_type {
        Type::UInt => Val::UInt(0),
        Type::Double => Val::Double(0.0),
        Type::Duration => Val::Duration(chrono::TimeDelta::zero()),
        _ => return list,
    };
    Expr::Binary(Operator::Add, Box::new(Operands { left: Expr::Constant(Val::list([zero])), right: list }))
}

fn lower_literal(literal: &LiteralValue) -> Typed {
    let (value, value_type) = match literal {
        LiteralValue::Null => (Val::Null, Type::Null),
        LiteralValue::Boolean(flag) => (Val::Bool(*flag.inner()), Type::Bool),
        LiteralValue::Int(number) => (Val::Int(*number.inner()), Type::Int),
        LiteralValue::UInt(number) => (Val::UInt(*number.inner()), Type::UInt),
        LiteralValue::Double(number) => (Val::Double(*number.inner()), Type::Double),
        LiteralValue::String(text) => (Val::string(text.inner()), Type::String),
        LiteralValue::Bytes(bytes) => (Val::Bytes(bytes.inner().into()), Type::Bytes),
    };
    (Expr::Constant(value), value_type)
}

/// Returns a path as it was written, with `…` for any part that is more than a path. The node has been lowered, so
/// it is at most `MAX_DEPTH` deep.
fn describe_path(node: &IdedExpr) -> String {
    match &node.expr {
        Ast::Ident(name) => name.clone(),
        Ast::Literal(LiteralValue::Int(number)) => number.inner().to_string(),
        Ast::Literal(LiteralValue::String(text)) => format!("{:?}", text.inner()),
        Ast::Select(select) => format!("{}.{}", describe_path(&select.operand), select.field),
        Ast::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
            (operators::OPT_SELECT, [operand, field]) => {
                format!("{}.{}", describe_path(operand), describe_path(field).trim_matches('"'))
            }
            (operators::INDEX | operators::OPT_INDEX, [operand, index]) => {
                format!("{}[{}]", describe_path(operand), describe_path(index))
            }
            _ => "…".to_owned(),
        },
        _ => "…".to_owned(),
    }
}
