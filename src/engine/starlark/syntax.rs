//! Facts about a program that are read from its syntax tree before it runs. Comments play no part in them.

use std::collections::{HashMap, HashSet};

use starlark::syntax::ast::{AssignP, AssignTargetP, AstExpr, AstLiteral, AstStmt, ExprP, StmtP};

use super::modules::Unit;

#[derive(Debug, Default)]
pub struct Syntax {
    /// The constant keys that are put into a dict, each with the constant values that it gets.
    entries: HashMap<String, HashSet<String>>,
}

impl Syntax {
    pub fn of(units: &[Unit]) -> Syntax {
        let mut reader = Reader::default();
        for unit in units {
            reader.read_constants(unit.tree.statement());
        }
        for unit in units {
            reader.read_statement(unit.tree.statement());
        }
        reader.syntax
    }

    /// Whether the program has `{"key": …}` or `dict["key"] = …`.
    pub fn writes_key(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Whether the program has `{"key": "value"}` or `dict["key"] = "value"`.
    pub fn writes_entry(&self, key: &str, value: &str) -> bool {
        self.entries.get(key).is_some_and(|values| values.contains(value))
    }
}

#[derive(Default)]
struct Reader<'a> {
    /// The top-level names that stand for a string, in any of the modules.
    constants: HashMap<&'a str, &'a str>,
    syntax: Syntax,
}

impl<'a> Reader<'a> {
    fn read_constants(&mut self, statement: &'a AstStmt) {
        match &statement.node {
            StmtP::Statements(statements) => {
                for statement in statements {
                    self.read_constants(statement);
                }
            }
            StmtP::Assign(AssignP { lhs, rhs, .. }) => {
                if let (AssignTargetP::Identifier(name), Some(text)) = (&lhs.node, self.constant_text(rhs)) {
                    self.constants.insert(&name.node.ident, text);
                }
            }
            _ => {}
        }
    }

    fn constant_text(&self, expression: &'a AstExpr) -> Option<&'a str> {
        match &expression.node {
            ExprP::Literal(AstLiteral::String(text)) => Some(&text.node),
            ExprP::Identifier(name) => self.constants.get(name.node.ident.as_str()).copied(),
            _ => None,
        }
    }

    fn read_statement(&mut self, root: &'a AstStmt) {
        let mut pending = vec![root];
        while let Some(statement) = pending.pop() {
            if let StmtP::Assign(AssignP { lhs, rhs, .. }) = &statement.node
                && let AssignTargetP::Index(target) = &lhs.node
            {
                self.add_entry(&target.1, rhs);
            }
            statement.node.visit_stmt(|inner| pending.push(inner));
        }
        // This visits the outermost expressions of all the statements under the root.
        root.node.visit_expr(|expression| self.read_expression(expression));
    }

    fn read_expression(&mut self, expression: &'a AstExpr) {
        if let ExprP::Dict(entries) = &expression.node {
            for (key, value) in entries {
                self.add_entry(key, value);
            }
        }
        expression.node.visit_expr(|inner| self.read_expression(inner));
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
