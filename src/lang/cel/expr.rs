//! The checked form of an expression: names resolved, macros recognised.

use super::Val;
use super::functions::Function;
use crate::data::value::{FieldPath, Str};

#[derive(Debug)]
pub enum Expr {
    Constant(Val<'static>),
    Slot(usize),
    /// A loop or `cel.bind` variable, counted from the outermost.
    Local(usize),
    Select(Box<Select>),
    /// Each item, and whether it is written `?item`.
    List(Vec<(Expr, bool)>),
    Map(Vec<(Expr, Expr, bool)>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// `||` if the deciding value is true, `&&` if it is false.
    Logic(bool, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    Call {
        function: &'static Function,
        member: bool,
        arguments: Vec<Expr>,
    },
    /// `a.or(b)`, or with `unwrap`, `a.orValue(b)`.
    Fallback {
        unwrap: bool,
        operands: Box<[Expr; 2]>,
    },
    /// Evaluates the second with the first as a new local.
    Bind(Binding, Box<[Expr; 2]>),
    Loop(Box<Loop>),
}

#[derive(Debug)]
pub struct Select {
    pub operand: Expr,
    pub key: Selector,
    pub access: Access,
    /// The selection as a message quotes it.
    pub text: String,
    pub input: Option<(usize, FieldPath)>,
}

#[derive(Debug)]
pub enum Selector {
    /// With the key that the name stands for, if it uses Kubernetes escapes such as `__dash__`.
    Field(Str, Option<Str>),
    Index(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Required,
    Optional,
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
    /// Each with its name in the parser's tree.
    pub const ALL: [(Operator, &'static str); 12] = [
        (Operator::Add, "_+_"),
        (Operator::Subtract, "_-_"),
        (Operator::Multiply, "_*_"),
        (Operator::Divide, "_/_"),
        (Operator::Remainder, "_%_"),
        (Operator::Equal, "_==_"),
        (Operator::NotEqual, "_!=_"),
        (Operator::Less, "_<_"),
        (Operator::LessOrEqual, "_<=_"),
        (Operator::Greater, "_>_"),
        (Operator::GreaterOrEqual, "_>=_"),
        (Operator::In, "@in"),
    ];

    pub fn symbol(self) -> &'static str {
        Operator::ALL[self as usize].1.trim_matches(['_', '@'])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    Plain,
    OptMap,
    OptFlatMap,
}

#[derive(Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub range: Expr,
    /// Binds the index or key, and then the value.
    pub two_variables: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntries,
    SortBy,
}
