//! Facts about a program that are read from the syntax trees of all its modules. Comments play no part in them.

use std::collections::{BTreeSet, HashMap, HashSet};

use starlark::codemap::Span;
use starlark::syntax::ast::{
    ArgumentP, AssignP, AssignTargetP, AstArgument, AstExpr, AstLiteral, AstStmt, BinOp, ExprP, StmtP,
};
use starlark::syntax::{AstModule, Dialect};

use super::flow::Flow;
use super::lookups::{Lookups, READ_METHODS, find_argument};
use super::modules::Unit;

#[derive(Debug, Default)]
pub struct Syntax {
    /// The constant keys that are put into a dict, each with the constant values that it gets.
    entries: HashMap<String, HashSet<String>>,
    /// The string literals, apart from those in `load()`.
    strings: BTreeSet<String>,
    /// Those of them that something is compared with.
    compared: BTreeSet<String>,
    /// The keywords of calls, and the string literals that stand where they could become a key.
    possible_keys: HashSet<String>,
    /// The names that follow a dot or are given to `getattr`.
    attributes: HashSet<String>,
    /// Whether `getattr` is given a name that is computed.
    has_computed_attribute: bool,
    decodes_text: bool,
    pub flow: Flow,
    pub lookups: Lookups,
    /// The span of the name of each top-level function of the main module.
    functions: HashMap<String, Span>,
}

impl Syntax {
    /// The main module is the last of `units`.
    pub fn of(units: &[Unit]) -> Syntax {
        let mut reader = Reader::default();
        for unit in units {
            // Only the functions of the last module are wanted.
            reader.syntax.functions.clear();
            reader.read_top_level(unit.tree.statement());
        }
        for unit in units {
            reader.read_statement(unit.tree.statement());
        }
        Syntax { flow: Flow::of(units), lookups: Lookups::of(units), ..reader.syntax }
    }

    /// Whether the program has `{"key": …}` or `dict["key"] = …`.
    pub fn writes_key(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Whether the program has `{"key": "value"}` or `dict["key"] = "value"`.
    pub fn writes_entry(&self, key: &str, value: &str) -> bool {
        self.entries.get(key).is_some_and(|values| values.contains(value))
    }

    /// Whether the program may put `key` into a dict or a struct in any way, such as `dict(key = …)` or
    /// `setdefault("key", …)`. A string that is only compared, looked up or stored as a value does not count.
    pub fn may_write_key(&self, key: &str) -> bool {
        self.possible_keys.contains(key)
    }

    /// Returns the string literals in order.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.strings.iter().map(String::as_str)
    }

    /// Returns the string literals that something is compared with.
    pub fn compared_strings(&self) -> impl Iterator<Item = &str> {
        self.compared.iter().map(String::as_str)
    }

    /// Whether the program may read the attribute `name` of some value. It need not call it.
    pub fn may_use_attribute(&self, name: &str) -> bool {
        self.has_computed_attribute || self.attributes.contains(name)
    }

    /// Whether the program uses `json.decode` or `yaml.decode`, and so may make dicts that its syntax does not show.
    pub fn decodes_text(&self) -> bool {
        self.decodes_text
    }

    pub fn may_read_other_objects(&self) -> bool {
        READ_METHODS.iter().any(|method| self.may_use_attribute(method))
    }

    pub(super) fn span_of_function(&self, name: &str) -> Option<Span> {
        self.functions.get(name).copied()
    }
}

#[derive(Default)]
struct Reader<'a> {
    /// The top-level names that stand for a string, in any of the modules.
    constants: HashMap<&'a str, &'a str>,
    syntax: Syntax,
}

impl<'a> Reader<'a> {
    fn read_top_level(&mut self, statement: &'a AstStmt) {
        match &statement.node {
            StmtP::Statements(statements) => {
                for statement in statements {
                    self.read_top_level(statement);
                }
            }
            StmtP::Assign(AssignP { lhs, rhs, .. }) => {
                if let (AssignTargetP::Identifier(name), Some(text)) = (&lhs.node, self.constant_text(rhs)) {
                    self.constants.insert(&name.node.ident, text);
                }
            }
            StmtP::Def(function) => {
                self.syntax.functions.insert(function.name.node.ident.clone(), function.name.span);
            }
            _ => {}
        }
    }

    fn constant_text(&self, expression: &'a AstExpr) -> Option<&'a str> {
        match &expression.node {
            ExprP::Identifier(name) => self.constants.get(name.node.ident.as_str()).copied(),
            _ => literal_text(expression),
        }
    }

    fn read_statement(&mut self, root: &'a AstStmt) {
        self.read_assignments(root);
        // This visits the outermost expressions of all the statements under the root.
        root.node.visit_expr(|expression| self.read_expression(expression));
    }

    fn read_assignments(&mut self, statement: &'a AstStmt) {
        if let StmtP::Assign(AssignP { lhs, rhs, .. }) = &statement.node
            && let AssignTargetP::Index(target) = &lhs.node
        {
            self.add_entry(&target.1, rhs);
        }
        statement.node.visit_stmt(|inner| self.read_assignments(inner));
    }

    fn read_expression(&mut self, expression: &'a AstExpr) {
        if let Some(text) = literal_text(expression) {
            self.syntax.strings.insert(text.to_owned());
            self.syntax.possible_keys.insert(text.to_owned());
            return;
        }
        match &expression.node {
            ExprP::Dict(entries) => {
                for (key, value) in entries {
                    self.add_entry(key, value);
                    self.read_expression(key);
                    self.read_non_key(value);
                }
            }
            ExprP::Index(operands) => {
                self.read_expression(&operands.0);
                self.read_non_key(&operands.1);
            }
            ExprP::Op(left, BinOp::Equal | BinOp::NotEqual | BinOp::In | BinOp::NotIn, right) => {
                for operand in [left, right] {
                    let items = match &operand.node {
                        ExprP::List(items) | ExprP::Tuple(items) => items.iter().collect(),
                        _ => vec![&**operand],
                    };
                    let texts: Vec<&str> = items.into_iter().filter_map(|item| self.constant_text(item)).collect();
                    self.syntax.compared.extend(texts.into_iter().map(str::to_owned));
                }
                self.read_non_key(left);
                self.read_non_key(right);
            }
            ExprP::Dot(operand, attribute) => {
                self.syntax.attributes.insert(attribute.node.clone());
                if attribute.node == "decode" && matches!(identifier(operand), Some("json" | "yaml")) {
                    self.syntax.decodes_text = true;
                }
                self.read_expression(operand);
            }
            ExprP::Call(callee, arguments) => self.read_call(callee, &arguments.args),
            other => other.visit_expr(|inner| self.read_expression(inner)),
        }
    }

    /// Reads an expression in a position where a string literal does not become a key.
    fn read_non_key(&mut self, expression: &'a AstExpr) {
        if let Some(text) = literal_text(expression) {
            self.syntax.strings.insert(text.to_owned());
        } else {
            self.read_expression(expression);
        }
    }

    fn read_call(&mut self, callee: &'a AstExpr, arguments: &'a [AstArgument]) {
        if identifier(callee) == Some("getattr") {
            if let Some(name) = find_argument(arguments, 1, "name").and_then(literal_text) {
                self.syntax.attributes.insert(name.to_owned());
            } else {
                self.syntax.has_computed_attribute = true;
            }
        }

        self.read_expression(callee);
        let is_dict_get = matches!(&callee.node, ExprP::Dot(_, method) if method.node == "get");
        for argument in arguments {
            match &argument.node {
                ArgumentP::Named(keyword, value) => {
                    self.syntax.possible_keys.insert(keyword.node.clone());
                    self.read_expression(value);
                }
                other if is_dict_get => self.read_non_key(other.expr()),
                other => self.read_expression(other.expr()),
            }
        }
    }

    fn add_entry(&mut self, key: &'a AstExpr, value: &'a AstExpr) {
        let Some(key) = self.constant_text(key) else { return };
        let value = self.constant_text(value);
        let values = self.syntax.entries.entry(key.to_owned()).or_default();
        if let Some(value) = value {
            values.insert(value.to_owned());
        }
    }
}

/// Whether `code` is an expression such as `ctx.values["a"]["b"]` or `request["values"]["a"]`.
pub(super) fn selects_from_values(code: &str) -> bool {
    let Ok(tree) = AstModule::parse("", code.to_owned(), &Dialect::Extended) else { return false };
    let mut found = false;
    tree.statement().node.visit_expr(|mut expression| {
        while let ExprP::Index(operands) = &expression.node {
            expression = &operands.0;
            found |= match &expression.node {
                ExprP::Dot(_, attribute) => attribute.node == "values",
                ExprP::Index(inner) => literal_text(&inner.1) == Some("values"),
                _ => identifier(expression) == Some("values"),
            };
        }
    });
    found
}

pub(super) fn literal_text(expression: &AstExpr) -> Option<&str> {
    match &expression.node {
        ExprP::Literal(AstLiteral::String(text)) => Some(&text.node),
        _ => None,
    }
}

pub(super) fn identifier(expression: &AstExpr) -> Option<&str> {
    match &expression.node {
        ExprP::Identifier(name) => Some(&name.node.ident),
        _ => None,
    }
}
