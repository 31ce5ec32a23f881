//! A value with expressions in it: how it compiles, and how it is filled in.

use super::Leaf;
use super::scan::{Piece, scan};
use crate::api::definition::Dialect;
use crate::data::value::{FieldPath, Map, Str, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Budget, Environment, Error, Slot, Type, Val};

#[derive(Debug)]
pub enum Node {
    /// Shared by every child that has it.
    Constant(Value),
    /// The whole string is one expression, whose type is kept.
    Expression(Leaf),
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
                let entries: Vec<_> = map
                    .entries()
                    .iter()
                    .map(|(key, value)| (self.key(key, &path.key(key)), self.node(value, &path.key(key))))
                    .collect();
                Node::Map {
                    has_computed_keys: entries.iter().any(|(key, _)| !matches!(key, Node::Constant(_))),
                    entries,
                }
            }
            _ => return Node::Constant(value.clone()),
        };
        if node.leaves().is_empty() { Node::Constant(value.clone()) } else { node }
    }

    /// A condition or a list: one expression and nothing else.
    pub fn standalone(&mut self, text: &str, path: FieldPath) -> Option<Leaf> {
        if let Ok([Piece::Code(code)]) = scan(text, self.dialect).as_deref() {
            return self.leaf(code, &path, self.environment.dialect);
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
        let codes: Vec<&str> =
            pieces.iter().filter_map(|piece| if let Piece::Code(code) = piece { Some(*code) } else { None }).collect();
        let code = match codes[..] {
            [code] if pieces.len() == 1 => code.to_owned(),
            // kro joins the parts with `+`, which adds numbers and joins lists.
            [_, ..] if self.dialect == Dialect::Kro && codes.len() == pieces.len() => {
                format!("({})", codes.join(") + ("))
            }
            _ => return self.text(text, &pieces, path),
        };
        self.leaf(&code, path, self.environment.dialect).map_or(Node::Constant(Value::Null), Node::Expression)
    }

    fn text(&mut self, text: &str, pieces: &[Piece<'_>], path: &FieldPath) -> Node {
        if pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
            return Node::Constant(text.into());
        }
        let dialect = if self.environment.dialect == cel::Dialect::Template {
            cel::Dialect::Kro
        } else {
            self.environment.dialect
        };
        let mut parts = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => parts.push(Part::Text((*text).into())),
                Piece::Code(code) => {
                    let Some(leaf) = self.leaf(code, path, dialect) else { continue };
                    match &leaf.expression.result {
                        Type::String | Type::Dyn => {}
                        Type::Int | Type::UInt | Type::Double | Type::Bool if self.dialect == Dialect::Expander => {}
                        other => self.problems.push(not_text(&leaf, &other.to_string()).at(path.clone())),
                    }
                    parts.push(Part::Expression(leaf));
                }
            }
        }
        Node::Text(parts)
    }

    fn leaf(&mut self, code: &str, path: &FieldPath, dialect: cel::Dialect) -> Option<Leaf> {
        let compiled = cel::compile(code, &self.environment.with_dialect(dialect));
        let expression = compiled.map_err(|error| self.problems.push(error.at(path.clone()))).ok()?;
        Some(Leaf { expression, path: path.clone() })
    }
}

fn not_text(leaf: &Leaf, found: &str) -> Error {
    let hint = match found {
        _ if found.starts_with("optional") => "unwrap it with `.orValue(\"\")`",
        _ if found.starts_with("list") || found.starts_with("map") || found == "struct" => {
            "convert it with json.marshal() or join(); to keep its type, leave nothing around `${…}`, not even a final newline"
        }
        _ => "convert it with string()",
    };
    Error::new(format!("`{}` is {found}, which cannot be joined with text", leaf.expression.source()))
        .with_hint(hint.to_owned())
}

impl Node {
    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Node::Constant(_) => Vec::new(),
            Node::Expression(leaf) => vec![leaf],
            Node::Text(parts) => parts
                .iter()
                .filter_map(|part| if let Part::Expression(leaf) = part { Some(leaf) } else { None })
                .collect(),
            Node::List(items) => items.iter().flat_map(Node::leaves).collect(),
            Node::Map { entries, .. } => {
                entries.iter().flat_map(|(key, value)| [key, value]).flat_map(Node::leaves).collect()
            }
        }
    }

    pub fn result(&self) -> Type {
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

/// Fills in nodes, and carries on past a failure so that each one is found.
pub struct Filler<'s, 'a, 'n> {
    pub slots: &'s [Slot<'a>],
    pub budget: &'s Budget,
    pub dialect: Dialect,
    pub failures: Vec<(&'n Leaf, Error)>,
    /// Expressions that gave an empty optional, which becomes null.
    pub empty: Vec<&'n Leaf>,
    /// List items that `omit()` removed.
    pub omitted: Vec<&'n Leaf>,
}

impl<'s, 'a, 'n> Filler<'s, 'a, 'n> {
    pub fn new(slots: &'s [Slot<'a>], budget: &'s Budget, dialect: Dialect) -> Self {
        Filler { slots, budget, dialect, failures: Vec::new(), empty: Vec::new(), omitted: Vec::new() }
    }

    pub fn evaluate<T>(&mut self, leaf: &'n Leaf, convert: impl FnOnce(Val<'a>) -> cel::Result<T>) -> Option<T> {
        if self.budget.is_spent() && !self.failures.is_empty() {
            return None;
        }
        let result = leaf.expression.evaluate(self.slots, self.budget).and_then(convert);
        result.map_err(|error| self.failures.push((leaf, error))).ok()
    }

    /// `None` for what is omitted or has failed.
    #[inline(always)]
    pub fn fill(&mut self, node: &'n Node) -> Option<Value> {
        match node {
            Node::Constant(value) => Some(value.clone()),
            Node::Expression(leaf) if let Some(value) = leaf.expression.peek(self.slots) => Some(value),
            _ => self.compute(node),
        }
    }

    #[inline(never)]
    fn compute(&mut self, node: &'n Node) -> Option<Value> {
        match node {
            Node::Constant(value) => Some(value.clone()),
            Node::Expression(leaf) => {
                let budget = self.budget;
                let (is_empty, value) =
                    self.evaluate(leaf, |value| Ok((matches!(value, Val::Optional(None)), value.into_value(budget)?)))?;
                self.empty.extend(is_empty.then_some(leaf));
                value
            }
            Node::Text(parts) => self.text(parts),
            Node::List(items) => {
                let mut filled = Vec::with_capacity(items.len());
                filled.extend(items.iter().filter_map(|item| self.item(item)));
                Some(filled.into())
            }
            Node::Map { entries, has_computed_keys: true } => Some(self.map_with_computed_keys(entries)),
            Node::Map { entries, has_computed_keys: false } => {
                // With room to spare, since a child's metadata is about to gain keys.
                let mut filled = Vec::with_capacity(entries.len() + 2);
                for (key, value) in entries {
                    if let Node::Constant(Value::String(key)) = key
                        && let Some(value) = self.fill(value)
                    {
                        filled.push((key.clone(), value));
                    }
                }
                Some(Map::from_unique(filled).into())
            }
        }
    }

    fn map_with_computed_keys(&mut self, entries: &'n [(Node, Node)]) -> Value {
        let mut filled = Map::new();
        // A constant key that comes out twice is blamed on the first computed one.
        let first_computed = entries.iter().flat_map(|(key, _)| key.leaves()).next();
        for (key_node, value_node) in entries {
            let key = self.fill(key_node);
            let value = self.fill(value_node);
            let (Some(Value::String(key)), Some(value)) = (key, value) else { continue };
            if filled.get(&key).is_none() {
                filled.insert(&key, value);
            } else if let Some(culprit) = key_node.leaves().first().copied().or(first_computed) {
                self.failures.push((culprit, Error::new(format!("the key {:?} comes out twice", key.as_str()))));
            }
        }
        filled.into()
    }

    fn item(&mut self, node: &'n Node) -> Option<Value> {
        let value = self.fill(node);
        if let (None, Node::Expression(leaf)) = (&value, node) {
            self.omitted.push(leaf);
        }
        value
    }

    fn text(&mut self, parts: &'n [Part]) -> Option<Value> {
        let (mut text, failures, dialect, budget) = (String::new(), self.failures.len(), self.dialect, self.budget);
        for part in parts {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Expression(leaf) => {
                    _ = self.evaluate(leaf, |value| {
                        match value {
                            Val::String(piece) => budget.charge_text(piece.len()).map(|()| text.push_str(&piece))?,
                            Val::Int(_) | Val::UInt(_) | Val::Double(_) | Val::Bool(_)
                                if dialect == Dialect::Expander =>
                            {
                                text.push_str(&value.into_value(budget)?.unwrap_or_default().to_string());
                            }
                            other => return Err(not_text(leaf, other.type_name())),
                        }
                        Ok(())
                    })
                }
            }
        }
        (self.failures.len() == failures).then(|| text.into())
    }
}
