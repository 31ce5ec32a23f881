//! The template engine: kro's resource graph, with `${CEL}` in YAML.

mod checks;
mod compile;
mod conformance;
mod constants;
mod explain;
mod external;
mod failures;
mod fill;
mod names;
mod node;
mod order;
mod policy_check;
mod run;
mod scan;
mod skips;
mod status;
mod user_checks;
mod views;

use crate::api::declared::Declared;
use crate::api::definition::KindRef;
use crate::data::value::{FieldPath, Str};
use crate::engine::ReadSite;
use crate::lang::cel::Expression;
use crate::lang::schema::Schema;
pub use explain::{Input, Reading};
pub use names::is_reserved;
use node::Node;
pub use policy_check::PolicyCheck;
use skips::Skips;
use user_checks::UserCheck;

// The CEL environment has a slot for the parent and one for the values. Then come the slots of the variables, of the
// resources, and of any iterators.
pub const PARENT: usize = 0;
pub const VALUES: usize = 1;
const FIRST_VARIABLE: usize = 2;

/// A definition's compiled templates.
#[derive(Debug)]
pub struct Graph {
    /// The parent's schema, as expressions see it.
    parent_schema: Schema,
    /// The variables of the libraries come first, and then the definition's own.
    variables: Vec<Variable>,
    checks: Vec<UserCheck>,
    /// The resources, in the order of their declaration.
    resources: Vec<Resource>,
    /// Indices of `resources`, each after those that it reads.
    order: Vec<usize>,
    /// The fields of the parent's status, apart from the conditions.
    status: Node,
    /// The conditions, which see the parent with its status in one more slot.
    conditions: Node,
}

#[derive(Debug)]
struct Variable {
    name: Str,
    /// The path of its value in the definition's object.
    path: FieldPath,
    value: Node,
}

#[derive(Debug)]
struct Resource {
    id: Str,
    /// The path of its template or `externalRef` in the definition's object.
    path: FieldPath,
    body: Node,
    kind: KindRef,
    role: Role,
    include_when: Vec<Leaf>,
    ready_when: Vec<Leaf>,
    for_each: Vec<Leaf>,
    /// The indices of the resources that this one reads.
    dependencies: Vec<usize>,
    skips: Skips,
    has_dependants: bool,
    /// Whether its `readyWhen` or the parent's status reads it.
    counts_for_status: bool,
    /// Whether something reads more of it than its name, which the template itself gives.
    needs_observed: bool,
    /// Whether something reads a part of it that a cluster may store otherwise than it is written.
    needs_prediction: bool,
    /// What CEL must know of its kind.
    schema: Option<Schema>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Child,
    /// An `externalRef` by name.
    External,
    /// An `externalRef` by selector.
    ExternalList,
}

/// One expression, and where it is in the definition's object.
#[derive(Debug)]
pub struct Leaf {
    pub expression: Expression,
    pub path: FieldPath,
}

impl Resource {
    /// Returns each expression that is evaluated to make this resource.
    fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.body.leaves().into_iter().chain(&self.include_when).chain(&self.for_each)
    }

    /// Returns each slot that is read to make this resource, with the fields selected from it.
    fn inputs(&self) -> impl Iterator<Item = &(usize, FieldPath)> {
        self.leaves().flat_map(|leaf| &leaf.expression.inputs)
    }
}

impl Graph {
    fn first_resource(&self) -> usize {
        FIRST_VARIABLE + self.variables.len()
    }

    /// Returns the index of the resource that a slot stands for, if it stands for one.
    fn resource_in(&self, slot: usize) -> Option<usize> {
        slot.checked_sub(self.first_resource()).filter(|index| *index < self.resources.len())
    }

    pub fn child_kinds(&self) -> impl Iterator<Item = &KindRef> {
        self.resources.iter().filter(|resource| resource.role == Role::Child).map(|resource| &resource.kind)
    }

    pub fn read_sites(&self, definition: &Declared) -> Vec<ReadSite> {
        let references = self.resources.iter().filter(|resource| resource.role != Role::Child);
        references.map(|resource| resource.read_site(definition)).collect()
    }

    /// Returns the kinds of the resources that are read as the cluster has them.
    pub fn observed_kinds(&self) -> impl Iterator<Item = &KindRef> {
        self.resources.iter().filter(|resource| resource.needs_observed).map(|resource| &resource.kind)
    }

    /// Returns the id of the resource that was declared at `index`.
    pub fn id(&self, index: usize) -> &str {
        &self.resources[index].id
    }
}
