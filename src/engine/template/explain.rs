//! Which expressions make a field, and what each of them reads.

use super::{FIRST_VARIABLE, Graph, Leaf, PARENT, Role, VALUES};
use crate::data::value::{FieldPath, Step};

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
    /// The expressions at, above or under `field` in the template of the resource at `index`.
    pub fn explain(&self, index: usize, field: &FieldPath) -> Vec<Reading<'_>> {
        let resource = &self.resources[index];
        self.readings(resource.body.leaves(), &resource.path.join(field), index, MAX_HOPS)
    }

    fn readings<'a>(
        &'a self,
        leaves: Vec<&'a Leaf>,
        path: &FieldPath,
        resource: usize,
        hops: usize,
    ) -> Vec<Reading<'a>> {
        let relevant = leaves
            .into_iter()
            .filter(|leaf| hops > 0 && (leaf.path.below(path).is_some() || path.below(&leaf.path).is_some()));
        let reading = |leaf: &'a Leaf| {
            let mut read = leaf.expression.inputs.clone();
            // A lone path hands on a whole map, of which only the wanted part matters.
            if let ([(_, field)], Some(rest), true) = (&mut read[..], path.below(&leaf.path), leaf.expression.is_path())
            {
                *field = field.join(&rest);
            }
            read.sort();
            read.dedup();
            Reading {
                leaf,
                inputs: read.into_iter().map(|(slot, field)| self.input(slot, field, resource, hops - 1)).collect(),
            }
        };
        relevant.map(reading).collect()
    }

    fn input(&self, slot: usize, field: FieldPath, resource: usize, hops: usize) -> Input<'_> {
        let written = |name: &str, base: &FieldPath, leaves, resource| {
            let dot = if matches!(field.steps().first(), Some(Step::Key(_))) && !field.to_string().starts_with('[') {
                "."
            } else {
                ""
            };
            let path = base.join(&field);
            Input::Written {
                name: format!("{name}{dot}{field}"),
                readings: self.readings(leaves, &path, resource, hops),
                path,
            }
        };
        match (slot, slot.checked_sub(self.first_resource())) {
            (PARENT, _) => Input::Parent(field),
            (VALUES, _) => Input::Value(field),
            (_, None) => {
                let variable = &self.variables[slot - FIRST_VARIABLE];
                written(&format!("vars.{}", variable.name), &variable.path, variable.value.leaves(), resource)
            }
            (_, Some(index)) if let Some(sibling) = self.resources.get(index) => match sibling.role {
                Role::Child => written(&sibling.id, &sibling.path, sibling.body.leaves(), index),
                _ => Input::Written {
                    name: format!("{}, read from the input", sibling.id),
                    path: sibling.path.clone(),
                    readings: Vec::new(),
                },
            },
            (_, Some(index)) => {
                let list = &self.resources[resource].for_each[index - self.resources.len()];
                let name = list.path.steps().last().cloned().into_iter().collect::<FieldPath>();
                let readings = self.readings(vec![list], &list.path, resource, hops);
                Input::Written { name: format!("{name}, an item of forEach"), path: list.path.clone(), readings }
            }
        }
    }
}
