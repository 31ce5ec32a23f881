//! Fills in a compiled template with the values of its expressions.

use super::Leaf;
use super::node::{Node, Part, not_text};
use crate::api::definition::Dialect;
use crate::data::value::{Map, Value};
use crate::lang::cel::{self, Budget, Error, Slot, Val};

pub type Failures<'n> = Vec<(&'n Leaf, Error)>;

/// Fills in nodes, and carries on past a failure so that each one is found.
pub struct Filler<'s, 'a, 'n> {
    slots: &'s [Slot<'a>],
    budget: &'s Budget,
    dialect: Dialect,
    pub failures: Failures<'n>,
    /// The expressions that gave an empty optional, which becomes null.
    pub empty: Vec<&'n Leaf>,
    /// The list items that `omit()` removed.
    pub omitted: Vec<&'n Leaf>,
}

impl<'s, 'a, 'n> Filler<'s, 'a, 'n> {
    pub fn new(slots: &'s [Slot<'a>], budget: &'s Budget, dialect: Dialect) -> Self {
        Filler { slots, budget, dialect, failures: Vec::new(), empty: Vec::new(), omitted: Vec::new() }
    }

    /// Evaluates one expression and converts its result. Returns `None` if it has failed, which is recorded.
    pub fn evaluate<T>(&mut self, leaf: &'n Leaf, convert: impl FnOnce(Val<'a>) -> cel::Result<T>) -> Option<T> {
        if self.budget.is_spent() && !self.failures.is_empty() {
            return None;
        }
        match leaf.expression.evaluate(self.slots, self.budget).and_then(convert) {
            Ok(result) => Some(result),
            Err(error) => {
                self.failures.push((leaf, error));
                None
            }
        }
    }

    /// Returns `None` if the node is omitted or has failed. Only `failures` tells the two apart.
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
                if is_empty {
                    self.empty.push(leaf);
                }
                value
            }
            Node::Text(parts) => self.text(parts),
            Node::List(items) => Some(self.list(items)),
            Node::Map { entries, has_computed_keys: true } => Some(self.map_with_computed_keys(entries)),
            Node::Map { entries, has_computed_keys: false } => Some(self.map_with_constant_keys(entries)),
        }
    }

    fn list(&mut self, items: &'n [Node]) -> Value {
        let mut filled = Vec::with_capacity(items.len());
        for item in items {
            if let Some(value) = self.fill(item) {
                filled.push(value);
            } else if let Node::Expression(leaf) = item {
                self.omitted.push(leaf);
            }
        }
        filled.into()
    }

    fn map_with_constant_keys(&mut self, entries: &'n [(Node, Node)]) -> Value {
        // The spare capacity is for the keys that a child's metadata is about to gain.
        let mut filled = Vec::with_capacity(entries.len() + 2);
        for (key, value) in entries {
            if let Node::Constant(Value::String(key)) = key
                && let Some(value) = self.fill(value)
            {
                filled.push((key.clone(), value));
            }
        }
        Map::from_unique(filled).into()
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

    fn text(&mut self, parts: &'n [Part]) -> Option<Value> {
        let earlier_failures = self.failures.len();
        let dialect = self.dialect;
        let budget = self.budget;
        let mut text = String::new();
        for part in parts {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Expression(leaf) => {
                    self.evaluate(leaf, |value| append(&mut text, value, leaf, dialect, budget));
                }
            }
        }
        if self.failures.len() > earlier_failures {
            return None;
        }
        Some(text.into())
    }
}

/// Appends the value of `leaf` to a text. kro joins only strings, while an Expander also joins numbers and booleans.
fn append(text: &mut String, value: Val<'_>, leaf: &Leaf, dialect: Dialect, budget: &Budget) -> cel::Result<()> {
    match value {
        Val::String(piece) => {
            budget.charge_text(piece.len())?;
            text.push_str(&piece);
        }
        Val::Int(_) | Val::UInt(_) | Val::Double(_) | Val::Bool(_) if dialect == Dialect::Expander => {
            text.push_str(&value.into_value(budget)?.unwrap_or_default().to_string());
        }
        other => return Err(not_text(leaf, other.type_name())),
    }
    Ok(())
}
