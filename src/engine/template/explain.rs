//! Which expressions make a field, and what each of them reads.

use super::{FIRST_VARIABLE, Graph, Leaf, PARENT, Role, VALUES};
use crate::data::value::FieldPath;

/// An expression, and all that it reads.
pub struct Reading<'a> {
    pub leaf: &'a Leaf,
    pub inputs: Vec<Input<'a>>,
}

pub enum Input<'a> {
    Parent(FieldPath),
    Value(FieldPath),
    /// Something that the definition itself writes at `path`, with the expressions that it has there.
    Written {
        name: String,
        path: FieldPath,
        readings: Vec<Reading<'a>>,
    },
}

/// How far to follow variables and siblings into each other.
const MAX_HOPS: usize = 6;

impl Graph {
    /// Returns the expressions at, above or under `field` in the template of the resource at `index`.
    pub fn explain(&self, index: usize, field: &FieldPath) -> Vec<Reading<'_>> {
        let resource = &self.resources[index];
        self.readings(resource.body.leaves(), &resource.path.join(field), index, MAX_HOPS)
    }

    /// Explains those of `leaves` that are at, above or under `path`. They see the iterators of `resource`.
    fn readings<'a>(
        &'a self,
        leaves: Vec<&'a Leaf>,
        path: &FieldPath,
        resource: usize,
        hops: usize,
    ) -> Vec<Reading<'a>> {
        let mut readings = Vec::new();
        if hops == 0 {
            return readings;
        }
        for leaf in leaves {
            let wanted_part = path.below(&leaf.path);
            if wanted_part.is_none() && leaf.path.below(path).is_none() {
                continue;
            }
            let mut reads = leaf.expression.inputs.clone();
            // A lone path hands on a whole map, of which only the wanted part matters.
            if leaf.expression.is_path()
                && let [(_, field)] = &mut reads[..]
                && let Some(wanted_part) = wanted_part
            {
                *field = field.join(&wanted_part);
            }
            reads.sort();
            reads.dedup();
            let inputs = reads.into_iter().map(|(slot, field)| self.input(slot, field, resource, hops - 1)).collect();
            readings.push(Reading { leaf, inputs });
        }
        readings
    }

    /// Explains `field` of whatever is in `slot`.
    fn input(&self, slot: usize, field: FieldPath, resource: usize, hops: usize) -> Input<'_> {
        if slot == PARENT {
            return Input::Parent(field);
        }
        if slot == VALUES {
            return Input::Value(field);
        }
        if slot < self.first_resource() {
            let variable = &self.variables[slot - FIRST_VARIABLE];
            let path = variable.path.join(&field);
            let readings = self.readings(variable.value.leaves(), &path, resource, hops);
            return Input::Written { name: select(&format!("vars.{}", variable.name), &field), path, readings };
        }
        if let Some(index) = self.resource_in(slot) {
            let sibling = &self.resources[index];
            if sibling.role != Role::Child {
                let name = format!("{}, read from the input", sibling.id);
                return Input::Written { name, path: sibling.path.clone(), readings: Vec::new() };
            }
            let path = sibling.path.join(&field);
            let readings = self.readings(sibling.body.leaves(), &path, index, hops);
            return Input::Written { name: select(&sibling.id, &field), path, readings };
        }
        let first_iterator = self.first_resource() + self.resources.len();
        let list = &self.resources[resource].for_each[slot - first_iterator];
        let iterator: FieldPath = list.path.steps().last().cloned().into_iter().collect();
        let readings = self.readings(vec![list], &list.path, resource, hops);
        Input::Written { name: format!("{iterator}, an item of forEach"), path: list.path.clone(), readings }
    }
}

/// Writes the selection of `field` from `name`, such as `service.spec` or `pods[0]`.
fn select(name: &str, field: &FieldPath) -> String {
    let text = field.to_string();
    if field.is_root() || text.starts_with('[') { format!("{name}{text}") } else { format!("{name}.{text}") }
}
