//! Tells which fields of its input a program may put under a key, from its syntax alone.
//!
//! It follows variables, arguments and results by their names, in any order and across all modules. So it may name too
//! many fields. It may also miss one whose key is computed.

use std::collections::{BTreeSet, HashMap};

use starlark::syntax::ast::{
    ArgumentP, AssignP, AssignTargetP, AstAssignTarget, AstExpr, AstParameter, AstStmt, ClauseP, ExprP, ForClauseP,
    ParameterP, StmtP,
};

use super::modules::Unit;
use super::syntax::{identifier, literal_text};

/// A place that a value can be in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    /// An entry of any dict, the input's included.
    Key(String),
    /// A variable or a parameter. A function's name stands for its result.
    Name(String),
    /// The argument that a function gets at a position.
    Argument(String, usize),
}

/// For each place, the places that its value may come from.
#[derive(Debug, Default)]
pub struct Flow(HashMap<Place, BTreeSet<Place>>);

impl Flow {
    pub fn of(units: &[Unit]) -> Flow {
        let mut flow = Flow::default();
        for statement in units.iter().map(|unit| unit.tree.statement()) {
            flow.read_statement(statement, "");
            statement.node.visit_expr(|expression| flow.read_expression(expression));
        }
        flow
    }

    /// Returns the keys whose values may end up under one of `keys`.
    pub fn keys_that_reach<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Vec<&str> {
        let sources = |place: &Place| self.0.get(place).into_iter().flatten();
        let mut pending: Vec<&Place> = keys.into_iter().flat_map(|key| sources(&Place::Key(key.into()))).collect();
        let mut seen = BTreeSet::new();
        while let Some(place) = pending.pop() {
            // Names are public, and nearly every dict has one.
            let is_name = matches!(place, Place::Key(key) if key == "name" || key == "namespace");
            if !is_name && seen.insert(place) {
                pending.extend(sources(place));
            }
        }
        seen.into_iter()
            .filter_map(|place| if let Place::Key(key) = place { Some(key.as_str()) } else { None })
            .collect()
    }

    fn add(&mut self, place: Place, value: &AstExpr) {
        add_sources(value, self.0.entry(place).or_default());
    }

    fn read_statement(&mut self, statement: &AstStmt, function: &str) {
        match &statement.node {
            StmtP::Assign(AssignP { lhs, rhs, .. }) => self.assign(lhs, rhs),
            StmtP::AssignModify(target, _, value) => self.assign(target, value),
            StmtP::For(each) => self.assign(&each.var, &each.over),
            StmtP::Return(Some(value)) => self.add(Place::Name(function.into()), value),
            StmtP::Def(definition) => {
                let name = &definition.name.node.ident;
                self.read_parameters(name, &definition.params);
                return self.read_statement(&definition.body, name);
            }
            _ => {}
        }
        statement.node.visit_stmt(|inner| self.read_statement(inner, function));
    }

    fn read_parameters(&mut self, function: &str, parameters: &[AstParameter]) {
        for (position, parameter) in parameters.iter().enumerate() {
            if let ParameterP::Normal(name, ..) = &parameter.node {
                let sources = self.0.entry(Place::Name(name.node.ident.clone())).or_default();
                sources.insert(Place::Argument(function.into(), position));
            }
        }
    }

    fn assign(&mut self, target: &AstAssignTarget, value: &AstExpr) {
        match &target.node {
            AssignTargetP::Identifier(name) => self.add(Place::Name(name.node.ident.clone()), value),
            AssignTargetP::Tuple(targets) => targets.iter().for_each(|target| self.assign(target, value)),
            AssignTargetP::Dot(holder, _) => self.put_into(holder, value),
            AssignTargetP::Index(operands) => {
                if let Some(key) = literal_text(&operands.1) {
                    self.add(Place::Key(key.into()), value);
                }
                self.put_into(&operands.0, value);
            }
        }
    }

    /// Notes that `value` becomes a part of the list or the dict that `holder` gives.
    fn put_into(&mut self, holder: &AstExpr, value: &AstExpr) {
        let mut places = BTreeSet::new();
        add_sources(holder, &mut places);
        for place in places {
            self.add(place, value);
        }
    }

    fn read_expression(&mut self, expression: &AstExpr) {
        match &expression.node {
            ExprP::Dict(entries) => {
                let kind = entries.iter().find(|(key, _)| literal_text(key) == Some("kind"));
                let is_other_kind = kind.and_then(|(_, kind)| literal_text(kind)).is_some_and(|kind| kind != "Secret");
                for (key, value) in entries {
                    if let Some(key) = literal_text(key).filter(|key| !(is_other_kind && *key == "data")) {
                        self.add(Place::Key(key.into()), value);
                    }
                }
            }
            ExprP::ListComprehension(_, first, rest) | ExprP::DictComprehension(_, first, rest) => {
                let others =
                    rest.iter().filter_map(|clause| if let ClauseP::For(each) = clause { Some(each) } else { None });
                for ForClauseP { var, over } in [&**first].into_iter().chain(others) {
                    self.assign(var, over);
                }
            }
            ExprP::Call(callee, arguments) => {
                for (position, argument) in arguments.args.iter().enumerate() {
                    if let ArgumentP::Named(name, value) = &argument.node {
                        self.add(Place::Name(name.node.clone()), value);
                        self.add(Place::Key(name.node.clone()), value);
                    } else if let Some(function) = identifier(callee) {
                        self.add(Place::Argument(function.into(), position), argument.node.expr());
                    }
                    if let ExprP::Dot(holder, method) = &callee.node
                        && matches!(method.node.as_str(), "append" | "extend" | "insert" | "setdefault" | "update")
                    {
                        self.put_into(holder, argument.node.expr());
                    }
                }
            }
            _ => {}
        }
        expression.node.visit_expr(|inner| self.read_expression(inner));
    }
}

/// Of a dict from which only one entry is taken, only that entry counts.
fn add_sources(expression: &AstExpr, sources: &mut BTreeSet<Place>) {
    match &expression.node {
        ExprP::Identifier(name) => _ = sources.insert(Place::Name(name.node.ident.clone())),
        ExprP::Dot(_, attribute) => _ = sources.insert(Place::Key(attribute.node.clone())),
        ExprP::Index(operands) => match literal_text(&operands.1) {
            Some(key) => _ = sources.insert(Place::Key(key.into())),
            None => add_sources(&operands.0, sources),
        },
        // A condition only chooses between two values.
        ExprP::If(operands) => [&operands.1, &operands.2].into_iter().for_each(|value| add_sources(value, sources)),
        ExprP::Call(callee, arguments) => {
            let key = arguments.args.first().and_then(|first| literal_text(first.node.expr()));
            match (&callee.node, key) {
                (ExprP::Dot(_, method), Some(key)) if method.node == "get" => {
                    _ = sources.insert(Place::Key(key.into()))
                }
                (ExprP::Dot(receiver, _), _) => add_sources(receiver, sources),
                _ => add_sources(callee, sources),
            }
            arguments.args.iter().for_each(|argument| add_sources(argument.node.expr(), sources));
        }
        other => other.visit_expr(|inner| add_sources(inner, sources)),
    }
}
