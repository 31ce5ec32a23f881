//! The tree of a checked expression, in which names are resolved and macros are recognised.

use cel::common::ast::operators as parser_names;

use super::Val;
use super::functions::Function;
use crate::data::value::{FieldPath, Str};

#[derive(Debug)]
pub enum Expr {
    Constant(Val<'static>),
    /// A variable of the environment.
    Slot(usize),
    /// `included(id)`, with the slot of that resource.
    Included(usize),
    /// A policy's `objects()`: the slot that has the objects of a kind, and the namespace if one is given.
    Objects(usize, Option<Box<Expr>>),
    /// A variable of a loop or of `cel.bind`, counted from the outermost.
    Local(usize),
    Select(Box<Select>),
    List(Vec<Element>),
    /// Each key, with its value.
    Map(Vec<(Expr, Element)>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<Operands>),
    And(Box<Operands>),
    Or(Box<Operands>),
    Conditional(Box<Conditional>),
    Call(FunctionCall),
    /// `left.or(right)`
    OptionalOr(Box<Operands>),
    /// `left.orValue(right)`
    OptionalOrValue(Box<Operands>),
    Bind(Box<Binding>),
    Loop(Box<Loop>),
}

#[derive(Debug)]
pub struct Operands {
    pub left: Expr,
    pub right: Expr,
}

/// An item of a list literal, or a value of a map literal.
#[derive(Debug)]
pub struct Element {
    pub value: Expr,
    /// The element is written with `?`. It is an optional, and is left out if that is empty.
    pub is_optional: bool,
}

/// `condition ? if_true : if_false`
#[derive(Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub if_true: Expr,
    pub if_false: Expr,
}

#[derive(Debug)]
pub struct FunctionCall {
    pub function: &'static Function,
    /// The call is written as `receiver.name(…)`, and the receiver is the first argument.
    pub is_method: bool,
    pub arguments: Vec<Expr>,
}

/// The selection of a field or an item, as in `operand.name` or `operand[index]`.
#[derive(Debug)]
pub struct Select {
    pub operand: Expr,
    pub key: SelectKey,
    pub access: Access,
    /// The selection as a message quotes it.
    pub text: String,
    /// The slot and the path, if the whole selection is a chain of fields from one variable.
    pub input: Option<(usize, FieldPath)>,
}

#[derive(Debug)]
pub enum SelectKey {
    Field {
        name: Str,
        /// The key that the name stands for, if the name uses Kubernetes escapes such as `__dash__`.
        unescaped: Option<Str>,
    },
    Index(Expr),
}

/// What a selection gives if its key is absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// `a.b` fails.
    Required,
    /// `a.?b` gives an empty optional.
    Optional,
    /// `has(a.b)` gives false.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

impl Operator {
    /// The parser writes an operator as a call to a function with a name such as `_+_`.
    pub fn from_parser_name(name: &str) -> Option<Operator> {
        match name {
            parser_names::ADD => Some(Operator::Add),
            parser_names::SUBSTRACT => Some(Operator::Subtract),
            parser_names::MULTIPLY => Some(Operator::Multiply),
            parser_names::DIVIDE => Some(Operator::Divide),
            parser_names::MODULO => Some(Operator::Remainder),
            parser_names::EQUALS => Some(Operator::Equal),
            parser_names::NOT_EQUALS => Some(Operator::NotEqual),
            parser_names::LESS => Some(Operator::Less),
            parser_names::LESS_EQUALS => Some(Operator::LessOrEqual),
            parser_names::GREATER => Some(Operator::Greater),
            parser_names::GREATER_EQUALS => Some(Operator::GreaterOrEqual),
            parser_names::IN => Some(Operator::In),
            _ => None,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
            Operator::Remainder => "%",
            Operator::Equal => "==",
            Operator::NotEqual => "!=",
            Operator::Less => "<",
            Operator::LessOrEqual => "<=",
            Operator::Greater => ">",
            Operator::GreaterOrEqual => ">=",
            Operator::In => "in",
        }
    }
}

/// A binding evaluates `body` with `value` as a new local variable.
#[derive(Debug)]
pub struct Binding {
    pub kind: BindingKind,
    pub value: Expr,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BindingKind {
    /// `cel.bind(name, value, body)`
    Plain,
    /// `value.optMap(name, body)` binds the content of an optional, and wraps the result in one.
    OptMap,
    /// `value.optFlatMap(name, body)` binds the content of an optional, and the body gives one.
    OptFlatMap,
}

/// A comprehension over a list or a map.
#[derive(Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub range: Expr,
    /// The loop binds the index or key first, and then the value.
    pub has_two_variables: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

/// What a loop does with the results of its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// `map` and `filter` are loops of this kind too.
    TransformList,
    TransformMap,
    TransformMapEntry,
    SortBy,
}
