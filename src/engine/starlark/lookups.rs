//! Finds the calls of `ctx.lookup` and `ctx.list` in a program, and tells which of them a trial run may have missed.

use std::collections::HashMap;

use starlark::codemap::Span;
use starlark::syntax::ast::{
    ArgumentP, AssignP, AssignTargetP, AstArgument, AstAssignTarget, AstExpr, AstStmt, ExprP, StmtP,
};

use super::modules::Unit;
use super::syntax::{identifier, literal_text};
use crate::api::definition::KindRef;
use crate::data::value::FieldPath;
use crate::engine::{Argument, ReadSite};

/// The methods of `ctx` that read other objects. Each takes an `apiVersion` and a `kind` first.
pub const READ_METHODS: [&str; 2] = ["lookup", "list"];
/// Variables are followed through this many assignments, which also ends a cycle.
const MAX_ASSIGNMENTS: usize = 8;

/// The calls whose kind the text tells.
#[derive(Debug, Default)]
pub struct Lookups(Vec<(ReadSite, Place)>);

/// Where in the program a call is.
#[derive(Clone, Copy, Debug)]
enum Place {
    /// It is in `expand`, has this span, and is made at most once.
    Expand(Span),
    /// It is in `expand`, inside a loop or a conditional expression with this span.
    Loop(Span),
    Status,
    Elsewhere,
}

impl Lookups {
    /// The main module is the last of `units`.
    pub fn of(units: &[Unit]) -> Lookups {
        let mut finder = Finder::default();
        for unit in units {
            finder.read_variables(unit.tree.statement());
        }
        for (index, unit) in units.iter().enumerate() {
            finder.read_statement(unit.tree.statement(), Place::Elsewhere, index + 1 == units.len());
        }
        Lookups(finder.found)
    }

    pub fn all(&self) -> impl Iterator<Item = &ReadSite> {
        self.0.iter().map(|(site, _)| site)
    }

    /// Returns the calls that a trial run of `expand` may not have made. `stop` is where in `expand` it has failed.
    pub fn missed(&self, stop: Option<Span>) -> Vec<ReadSite> {
        let mut missed = Vec::new();
        for (site, place) in &self.0 {
            let is_missed = match (place, stop) {
                (Place::Status, _) => true,
                (_, None) => false,
                (Place::Expand(call), Some(stop)) => stop.end() < call.end(),
                (Place::Loop(whole), Some(stop)) => stop.begin() < whole.end(),
                (Place::Elsewhere, Some(_)) => true,
            };
            if is_missed {
                missed.push(site.clone());
            }
        }
        missed
    }
}

#[derive(Default)]
struct Finder<'a> {
    /// What each variable is given, in any function. `None` stands for a value that the text does not show.
    variables: HashMap<&'a str, Vec<Option<&'a AstExpr>>>,
    /// The name of the first parameter of `expand`.
    parent: Option<&'a str>,
    found: Vec<(ReadSite, Place)>,
}

impl<'a> Finder<'a> {
    fn read_variables(&mut self, statement: &'a AstStmt) {
        match &statement.node {
            StmtP::Assign(AssignP { lhs, rhs, .. }) => self.assign(lhs, Some(rhs)),
            StmtP::AssignModify(target, ..) => self.assign(target, None),
            StmtP::For(each) => self.assign(&each.var, None),
            StmtP::Def(function) => {
                let names: Vec<&str> =
                    function.params.iter().filter_map(|it| Some(it.ident()?.ident.as_str())).collect();
                if function.name.ident == "expand" {
                    self.parent = names.first().copied();
                }
                for name in names {
                    self.variables.entry(name).or_default().push(None);
                }
            }
            _ => {}
        }
        statement.node.visit_stmt(|inner| self.read_variables(inner));
    }

    fn assign(&mut self, target: &'a AstAssignTarget, value: Option<&'a AstExpr>) {
        match &target.node {
            AssignTargetP::Identifier(name) => self.variables.entry(&name.ident).or_default().push(value),
            AssignTargetP::Tuple(targets) => {
                for (index, target) in targets.iter().enumerate() {
                    match value.map(|value| &value.node) {
                        Some(ExprP::Tuple(items)) => self.assign(target, items.get(index)),
                        _ => self.assign(target, None),
                    }
                }
            }
            AssignTargetP::Index(_) | AssignTargetP::Dot(..) => {}
        }
    }

    fn read_statement(&mut self, statement: &'a AstStmt, outer: Place, is_main_level: bool) {
        let place = match (&statement.node, outer) {
            (StmtP::Def(function), _) if is_main_level && function.name.ident == "expand" => {
                Place::Expand(statement.span)
            }
            (StmtP::Def(function), _) if is_main_level && function.name.ident == "status" => Place::Status,
            (StmtP::Def(_), Place::Expand(_) | Place::Loop(_)) => Place::Elsewhere,
            (StmtP::For(_), Place::Expand(_)) => Place::Loop(statement.span),
            _ => outer,
        };
        let is_main_level = is_main_level && matches!(statement.node, StmtP::Statements(_));
        match &statement.node {
            StmtP::For(each) => self.read_expression(&each.over, outer),
            StmtP::If(condition, _) | StmtP::IfElse(condition, _) => self.read_expression(condition, place),
            StmtP::Statements(_) | StmtP::Def(_) => {}
            other => other.visit_expr(|expression| self.read_expression(expression, place)),
        }
        statement.node.visit_stmt(|inner| self.read_statement(inner, place, is_main_level));
    }

    fn read_expression(&mut self, expression: &'a AstExpr, outer: Place) {
        let place = match (&expression.node, outer) {
            (ExprP::Lambda(_), Place::Expand(_) | Place::Loop(_)) => Place::Elsewhere,
            (ExprP::ListComprehension(..) | ExprP::DictComprehension(..) | ExprP::If(_), Place::Expand(_)) => {
                Place::Loop(expression.span)
            }
            (_, Place::Expand(_)) => Place::Expand(expression.span),
            _ => outer,
        };
        if let ExprP::Call(callee, arguments) = &expression.node
            && let Some(site) = self.site_of(callee, &arguments.args)
        {
            self.found.push((site, place));
        }
        expression.node.visit_expr(|inner| self.read_expression(inner, place));
    }

    fn site_of(&self, callee: &'a AstExpr, arguments: &'a [AstArgument]) -> Option<ReadSite> {
        let ExprP::Dot(_, method) = &self.value_of(callee).node else { return None };
        let given = |position, keyword| Some(self.argument(find_argument(arguments, position, keyword)?, 0));
        let (name, namespace) = match method.as_str() {
            "lookup" => (given(2, "name")?, given(3, "namespace")),
            "list" => (Argument::Computed, given(2, "namespace")),
            _ => return None,
        };
        let (Argument::Literal(api_version), Argument::Literal(kind)) = (given(0, "apiVersion")?, given(1, "kind")?)
        else {
            return None;
        };
        let namespace = namespace.unwrap_or_else(Argument::parents_namespace);
        Some(ReadSite { kind: KindRef { api_version, kind }, namespace, name })
    }

    /// Returns what a variable stands for, if it is assigned only once, and otherwise the expression itself.
    fn value_of(&self, expression: &'a AstExpr) -> &'a AstExpr {
        match identifier(expression).and_then(|name| self.variables.get(name)).map(Vec::as_slice) {
            Some([Some(value)]) => value,
            _ => expression,
        }
    }

    fn argument(&self, expression: &'a AstExpr, depth: usize) -> Argument {
        if let Some(text) = literal_text(expression) {
            return Argument::Literal(text.to_owned());
        }
        match &expression.node {
            ExprP::Identifier(name) if self.parent == Some(name.ident.as_str()) => {
                Argument::OfParent(FieldPath::root())
            }
            ExprP::Identifier(_) if depth < MAX_ASSIGNMENTS => self.argument(self.value_of(expression), depth + 1),
            ExprP::Dot(_, attribute) if attribute.node == "values" => Argument::OfValues(FieldPath::root()),
            ExprP::Index(operands) => match (self.argument(&operands.0, depth), literal_text(&operands.1)) {
                (Argument::OfParent(field), Some(key)) => Argument::OfParent(field.key(key)),
                (Argument::OfValues(field), Some(key)) => Argument::OfValues(field.key(key)),
                _ => Argument::Computed,
            },
            _ => Argument::Computed,
        }
    }
}

/// Returns the argument at `position` or with `keyword`.
pub fn find_argument<'a>(arguments: &'a [AstArgument], position: usize, keyword: &str) -> Option<&'a AstExpr> {
    for (index, argument) in arguments.iter().enumerate() {
        match &argument.node {
            ArgumentP::Positional(value) if index == position => return Some(value),
            ArgumentP::Named(name, value) if name.node == keyword => return Some(value),
            _ => {}
        }
    }
    None
}
