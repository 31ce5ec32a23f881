//! Tells whether a field of a child comes from the definition alone, with no data in it.

use super::node::Node;
use super::{FIRST_VARIABLE, Graph};
use crate::data::value::Value;

impl Graph {
    /// Whether the template of the resource at `index` fixes the value at the end of `keys`.
    pub fn has_constant_value(&self, index: usize, keys: &[&str]) -> bool {
        node_at(&self.resources[index].body, keys).is_some_and(|(node, _)| self.is_constant(node))
    }

    /// Whether that template writes the last of `keys` itself, whatever its value is.
    pub fn has_constant_key(&self, index: usize, keys: &[&str]) -> bool {
        node_at(&self.resources[index].body, keys).is_some_and(|(node, rest)| rest.is_empty() || self.is_constant(node))
    }

    /// An expression is constant if it reads nothing but variables that are.
    fn is_constant(&self, node: &Node) -> bool {
        let mut is_visited = vec![false; self.variables.len()];
        let mut pending = node.leaves();
        while let Some(leaf) = pending.pop() {
            for (slot, _) in &leaf.expression.inputs {
                if !(FIRST_VARIABLE..self.first_resource()).contains(slot) {
                    return false;
                }
                let variable = slot - FIRST_VARIABLE;
                if !is_visited[variable] {
                    is_visited[variable] = true;
                    pending.extend(self.variables[variable].value.leaves());
                }
            }
        }
        true
    }
}

/// Follows `keys` through the maps of a template. Returns the node where that ends, and the keys that are left.
fn node_at<'n, 'k>(node: &'n Node, keys: &'k [&'k str]) -> Option<(&'n Node, &'k [&'k str])> {
    let (Node::Map { entries, .. }, [key, rest @ ..]) = (node, keys) else { return Some((node, keys)) };
    for (name, value) in entries {
        if matches!(name, Node::Constant(Value::String(name)) if name == *key) {
            return node_at(value, rest);
        }
    }
    None
}
