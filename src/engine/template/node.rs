//! A value with expressions in it: how it is represented, and how it compiles.

use super::Leaf;
use super::scan::{Piece, scan};
use crate::api::definition::Dialect;
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Environment, Error, Type};

#[derive(Debug)]
pub enum Node {
    /// A value with no expression in it. Every child that has it shares it.
    Constant(Value),
    /// The whole string is one expression, whose type is kept.
    Expression(Leaf),
    /// A string that joins text and expressions.
    Text(Vec<Part>),
    List(Vec<Node>),
    Map {
        entries: Vec<(Node, Node)>,
        has_computed_keys: bool,
    },
}

#[derive(Debug)]
pub enum Part {
    Text(Str),
    Expression(Leaf),
}

pub struct Compiler<'a> {
    pub environment: &'a Environment,
    pub dialect: Dialect,
    pub problems: &'a mut Vec<FieldError>,
}

impl Compiler<'_> {
    pub fn node(&mut self, value: &Value, path: &FieldPath) -> Node {
        let node = match value {
            Value::String(text) if text.contains("${") => return self.string(text, path),
            Value::List(items) => {
                Node::List(items.iter().enumerate().map(|(index, item)| self.node(item, &path.index(index))).collect())
            }
            Value::Map(map) => {
                let mut entries = Vec::with_capacity(map.len());
                for (key, value) in map.entries() {
                    let path = path.key(key);
                    entries.push((self.key(key, &path), self.node(value, &path)));
                }
                let has_computed_keys = entries.iter().any(|(key, _)| !matches!(key, Node::Constant(_)));
                Node::Map { entries, has_computed_keys }
            }
            _ => return Node::Constant(value.clone()),
        };
        if node.leaves().is_empty() { Node::Constant(value.clone()) } else { node }
    }

    /// Compiles a condition or the list of a `forEach`, which must be one expression and nothing else.
    pub fn standalone(&mut self, text: &str, path: FieldPath) -> Option<Leaf> {
        if let Ok([Piece::Code(code)]) = scan(text, self.dialect).as_deref() {
            return self.leaf(code, &path, self.environment.function_set);
        }
        let hint = "write `${…}` with nothing around it; as a block, use `>-` or `|-`";
        self.problems.push(FieldError::new(path, "must be exactly one expression").hint(hint));
        None
    }

    fn key(&mut self, key: &Str, path: &FieldPath) -> Node {
        if self.dialect == Dialect::Kro {
            return Node::Constant(key.clone().into());
        }
        let pieces = self.pieces(key, path);
        self.text(key, &pieces, path)
    }

    fn pieces<'t>(&mut self, text: &'t str, path: &FieldPath) -> Vec<Piece<'t>> {
        scan(text, self.dialect).unwrap_or_else(|message| {
            let hint = "to keep `${VAR}` as text, write `${\"${VAR}\"}`";
            self.problems.push(FieldError::new(path.clone(), message).hint(hint));
            Vec::new()
        })
    }

    fn string(&mut self, text: &str, path: &FieldPath) -> Node {
        let pieces = self.pieces(text, path);
        let mut codes = Vec::new();
        for piece in &pieces {
            if let Piece::Code(code) = piece {
                codes.push(*code);
            }
        }
        let code = match codes[..] {
            [code] if pieces.len() == 1 => code.to_owned(),
            // kro joins the parts with `+`, which adds numbers and joins lists.
            [_, ..] if self.dialect == Dialect::Kro && codes.len() == pieces.len() => {
                format!("({})", codes.join(") + ("))
            }
            _ => return self.text(text, &pieces, path),
        };
        self.leaf(&code, path, self.environment.function_set).map_or(Node::Constant(Value::Null), Node::Expression)
    }

    fn text(&mut self, text: &str, pieces: &[Piece<'_>], path: &FieldPath) -> Node {
        if pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
            return Node::Constant(text.into());
        }
        // A part of a text cannot be omitted, so `omit()` is taken away.
        let functions = if self.environment.function_set == cel::FunctionSet::Template {
            cel::FunctionSet::Kro
        } else {
            self.environment.function_set
        };
        let mut parts = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => parts.push(Part::Text((*text).into())),
                Piece::Code(code) => {
                    let Some(leaf) = self.leaf(code, path, functions) else { continue };
                    match &leaf.expression.result {
                        Type::String | Type::Quantity | Type::Dyn => {}
                        Type::Int | Type::UInt | Type::Double | Type::Bool if self.dialect == Dialect::Expander => {}
                        other => self.problems.push(not_text(&leaf, &other.to_string()).at(path.clone())),
                    }
                    parts.push(Part::Expression(leaf));
                }
            }
        }
        Node::Text(parts)
    }

    fn leaf(&mut self, code: &str, path: &FieldPath, functions: cel::FunctionSet) -> Option<Leaf> {
        match cel::compile(code, &self.environment.with_function_set(functions)) {
            Ok(expression) => Some(Leaf { expression, path: path.clone() }),
            Err(error) => {
                self.problems.push(error.at(path.clone()));
                None
            }
        }
    }
}

/// Returns the error for an expression whose type, called `found`, cannot be part of a text.
pub(super) fn not_text(leaf: &Leaf, found: &str) -> Error {
    let hint = if found.starts_with("optional") {
        "unwrap it with `.orValue(\"\")`"
    } else if found.starts_with("list") || found.starts_with("map") || found == "struct" {
        "convert it with json.marshal() or join(); to keep its type, leave nothing around `${…}`, not even a final newline"
    } else {
        "convert it with string()"
    };
    Error::new(format!("`{}` is {found}, which cannot be joined with text", leaf.expression.source()))
        .with_hint(hint.to_owned())
}

impl Node {
    /// Returns every expression in the node.
    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Node::Constant(_) => Vec::new(),
            Node::Expression(leaf) => vec![leaf],
            Node::Text(parts) => {
                let mut leaves = Vec::new();
                for part in parts {
                    if let Part::Expression(leaf) = part {
                        leaves.push(leaf);
                    }
                }
                leaves
            }
            Node::List(items) => items.iter().flat_map(Node::leaves).collect(),
            Node::Map { entries, .. } => {
                entries.iter().flat_map(|(key, value)| [key, value]).flat_map(Node::leaves).collect()
            }
        }
    }

    pub fn result_type(&self) -> Type {
        match self {
            Node::Expression(leaf) => leaf.expression.result.clone(),
            Node::Text(_) | Node::Constant(Value::String(_)) => Type::String,
            Node::Constant(Value::Int(_)) => Type::Int,
            Node::Constant(Value::Bool(_)) => Type::Bool,
            Node::List(_) | Node::Constant(Value::List(_)) => Type::list(Type::Dyn),
            Node::Map { .. } | Node::Constant(Value::Map(_)) => Type::map(Type::Dyn),
            Node::Constant(_) => Type::Dyn,
        }
    }
}
