//! Compiles a definition's variables, resources and status, and reports all that is wrong with them.

use std::collections::HashSet;
use std::sync::Arc;

use super::names::check_name;
use super::node::{Compiler, Node};
use super::order::order;
use super::{FIRST_VARIABLE, Graph, Leaf, Resource, Role, Variable};
use crate::api::declared::Declared;
use crate::api::definition::{self as api, Dialect, KindRef};
use crate::data::value::FieldPath;
use crate::diagnostic::FieldError;
use crate::k8s::Scope;
use crate::lang::cel::{self, Environment, Type};
use crate::lang::schema::Schema;

/// Gives the scope of a group and kind, if it is known.
type ScopeOf<'a> = &'a dyn Fn(&str, &str) -> Option<Scope>;

impl Graph {
    pub fn compile(definition: &Declared, scope_of: ScopeOf<'_>) -> Result<Graph, Vec<FieldError>> {
        let mut environment = Environment::new(cel::FunctionSet::Template);
        environment.declare("schema", parent_type(definition, false));
        // kro has no values. Their slot is still declared, without a name, so that the later slots stay in place.
        let values = if definition.dialect() == Dialect::Kro { "" } else { "values" };
        environment.declare(values, Type::map(Type::Dyn));
        let first_resource = FIRST_VARIABLE + definition.spec.variables.len();
        let mut builder =
            Builder { definition, scope_of, environment, ids: HashSet::new(), problems: Vec::new(), first_resource };

        let variables = builder.variables();
        builder.declare_resources();
        let mut resources = Vec::new();
        for (index, declared) in definition.spec.resources.iter().enumerate() {
            resources.push(builder.resource(index, declared));
        }
        let (status, conditions) = builder.status();
        mark_readers(&mut resources, &[status.leaves(), conditions.leaves()].concat(), first_resource);
        let order = builder.order(&resources);
        if !builder.problems.is_empty() {
            return Err(builder.problems);
        }
        Ok(Graph { variables, resources, order, status, conditions })
    }
}

/// Records on each resource what reads it. `first_resource` is the slot of the first one.
fn mark_readers(resources: &mut [Resource], in_status: &[&Leaf], first_resource: usize) {
    let name = FieldPath::of(&["metadata", "name"]);
    let mut read = HashSet::new();
    let mut read_beyond_name = HashSet::new();
    for (slot, field) in resources.iter().flat_map(Resource::inputs) {
        read.insert(*slot);
        if *field != name {
            read_beyond_name.insert(*slot);
        }
    }
    let read_by_status: HashSet<usize> =
        in_status.iter().flat_map(|leaf| &leaf.expression.inputs).map(|(slot, _)| *slot).collect();
    for (index, resource) in resources.iter_mut().enumerate() {
        let slot = first_resource + index;
        resource.has_dependants = read.contains(&slot);
        resource.counts_for_status = !resource.ready_when.is_empty() || read_by_status.contains(&slot);
        resource.needs_observed = resource.counts_for_status || read_beyond_name.contains(&slot);
    }
}

/// Returns the type of `schema`. Only status conditions see the parent's status, and a cluster-scoped parent has no
/// namespace.
fn parent_type(definition: &Declared, with_status: bool) -> Type {
    if definition.schema.keeps_unknown {
        return Type::Dyn;
    }
    let mut schema = Schema::clone(&definition.schema);
    schema.properties.retain(|(name, _)| name != "status");
    if with_status {
        schema.properties.push(("status".into(), Arc::default()));
        schema.properties.sort_by(|a, b| a.0.cmp(&b.0));
    }
    if definition.scope == Scope::Cluster
        && let Some((_, metadata)) = schema.properties.iter_mut().find(|(name, _)| name == "metadata")
    {
        Arc::make_mut(metadata).properties.retain(|(name, _)| name != "namespace");
    }
    Type::of(&Arc::new(schema))
}

fn is_collection(resource: &api::Resource) -> bool {
    !resource.for_each.is_empty()
        || resource.external_ref.as_ref().is_some_and(|external| external.metadata.selector.is_some())
}

pub(super) struct Builder<'a> {
    pub definition: &'a Declared,
    pub scope_of: ScopeOf<'a>,
    environment: Environment,
    /// The ids of the resources that have been declared.
    ids: HashSet<&'a str>,
    pub problems: Vec<FieldError>,
    /// The slot of the first resource.
    pub first_resource: usize,
}

impl Builder<'_> {
    /// Returns the path of the entry of `resources` at `index`.
    fn entry(&self, index: usize) -> FieldPath {
        self.definition.draft.base.key("resources").index(index)
    }

    pub(super) fn fail(&mut self, path: FieldPath, message: impl Into<String>) {
        self.problems.push(FieldError::new(path, message));
    }

    fn compiler<'c>(&'c mut self, environment: &'c Environment) -> Compiler<'c> {
        Compiler { environment, dialect: self.definition.dialect(), problems: &mut self.problems }
    }

    fn variables(&mut self) -> Vec<Variable> {
        let mut variables: Vec<Variable> = Vec::new();
        for (index, variable) in self.definition.spec.variables.iter().enumerate() {
            let path = self.definition.draft.base.key("variables").index(index);
            let name = format!("vars.{}", variable.name);
            if self.environment.find(&name).is_some() {
                self.fail(path.key("name"), format!("`{}` is already in use", variable.name));
            }
            let earlier_problems = self.problems.len();
            let environment = self.environment.clone();
            let node = self.compiler(&environment).node(&variable.value, &path.key("value"));
            // While a clone lives, a declaration copies all the earlier ones.
            drop(environment);
            let value_type = if self.problems.len() == earlier_problems { node.result_type() } else { Type::Dyn };
            self.environment.declare(&name, value_type);
            variables.push(Variable { name: variable.name.as_str().into(), path: path.key("value"), value: node });
        }
        variables
    }

    fn declare_resources(&mut self) {
        for (index, resource) in self.definition.spec.resources.iter().enumerate() {
            let is_taken = !self.ids.insert(&resource.id);
            let path = self.entry(index).key("id");
            if let Some(problem) = check_name(&resource.id, is_taken, self.definition.dialect(), path) {
                self.problems.push(problem);
            }
            self.environment
                .declare(&resource.id, if is_collection(resource) { Type::list(Type::Dyn) } else { Type::Dyn });
        }
    }

    fn resource(&mut self, index: usize, declared: &api::Resource) -> Resource {
        let first_problem = self.problems.len();
        let entry = self.entry(index);
        let role = self.role(&entry, declared);
        let path = entry.key(if role == Role::Child { "template" } else { "externalRef" });
        let written = self.definition.draft.object.value.at(&path).cloned().unwrap_or_default();
        let outer = self.environment.with_function_set(cel::FunctionSet::Kro);
        let include_when = self.conditions(&declared.include_when, &entry.key("includeWhen"), &outer);
        let (for_each, inner) = self.iterators(declared, &entry);
        let ready_when = self.ready_when(index, declared);
        let body = self.compiler(&inner).node(&written, &path);
        let kind = KindRef { api_version: written["apiVersion"].text().into(), kind: written["kind"].text().into() };
        let mut resource = Resource {
            id: declared.id.as_str().into(),
            path,
            body,
            kind,
            role,
            include_when,
            ready_when,
            for_each,
            dependencies: Vec::new(),
            has_dependants: false,
            counts_for_status: false,
            needs_observed: false,
        };
        resource.dependencies = resource.inputs().filter_map(|(slot, _)| self.resource_in(*slot)).collect();
        resource.dependencies.sort_unstable();
        resource.dependencies.dedup();
        if !written.is_null() {
            self.check_object(&resource, &written);
            self.check_identity(&resource, declared, &inner, first_problem);
        }
        resource
    }

    fn resource_in(&self, slot: usize) -> Option<usize> {
        slot.checked_sub(self.first_resource).filter(|index| *index < self.definition.spec.resources.len())
    }

    fn role(&mut self, entry: &FieldPath, declared: &api::Resource) -> Role {
        if declared.template.is_some() == declared.external_ref.is_some() {
            self.fail(entry.key("id"), "a resource needs exactly one of `template` and `externalRef`");
        }
        let Some(external) = &declared.external_ref else { return Role::Child };
        if external.metadata.name.is_some() == external.metadata.selector.is_some() {
            self.fail(entry.key("externalRef").key("metadata"), "needs exactly one of `name` and `selector`");
        }
        if !declared.for_each.is_empty() {
            self.fail(entry.key("forEach"), "cannot be used with `externalRef`; use a selector");
        }
        if external.metadata.selector.is_some() { Role::ExternalList } else { Role::External }
    }

    fn conditions(&mut self, texts: &[String], path: &FieldPath, environment: &Environment) -> Vec<Leaf> {
        let mut compiler = self.compiler(environment);
        let leaves: Vec<Leaf> =
            texts.iter().enumerate().filter_map(|(index, text)| compiler.standalone(text, path.index(index))).collect();
        for Leaf { expression, path } in &leaves {
            if !Type::Bool.admits(&expression.result) && !Type::optional(Type::Bool).admits(&expression.result) {
                self.fail(
                    path.clone(),
                    format!("a condition must be bool, but `{}` is {}", expression.source(), expression.result),
                );
            }
        }
        leaves
    }

    /// Compiles the lists of `forEach`. Returns them with the environment of the template, which also sees their items.
    fn iterators(&mut self, declared: &api::Resource, entry: &FieldPath) -> (Vec<Leaf>, Environment) {
        let outer = self.environment.with_function_set(cel::FunctionSet::Kro);
        let mut inner = self.environment.nested();
        let mut names = HashSet::new();
        let mut lists = Vec::new();
        for (position, dimension) in declared.for_each.iter().enumerate() {
            let path = entry.key("forEach").index(position);
            if dimension.len() != 1 {
                self.fail(path.clone(), "must have exactly one entry, `name: ${list}`");
            }
            for (name, text) in dimension {
                let is_taken = !names.insert(name) || self.ids.contains(name.as_str());
                if let Some(problem) = check_name(name, is_taken, self.definition.dialect(), path.key(name)) {
                    self.problems.push(problem.at_key());
                }
                let list = self.compiler(&outer).standalone(text, path.key(name));
                let list_type = list.as_ref().map_or(Type::Dyn, |list| list.expression.result.clone());
                if !Type::list(Type::Dyn).admits(&list_type) {
                    let hint = "for the keys of a map write `m.map(k, k)`, and for an optional list `.orValue([])`";
                    self.problems.push(
                        FieldError::new(path.key(name), format!("must be a list, but is {list_type}")).hint(hint),
                    );
                }
                inner.declare(name, list_type.inner());
                if let Some(list) = list {
                    lists.push(list);
                }
            }
        }
        (lists, inner)
    }

    fn ready_when(&mut self, index: usize, declared: &api::Resource) -> Vec<Leaf> {
        let mut environment = Environment::new(cel::FunctionSet::Kro);
        environment.declare(if is_collection(declared) { "each" } else { &declared.id }, Type::Dyn);
        self.conditions(&declared.ready_when, &self.entry(index).key("readyWhen"), &environment)
    }

    /// Returns the order in which the resources are made, or reports a cycle.
    fn order(&mut self, resources: &[Resource]) -> Vec<usize> {
        let dependencies: Vec<&[usize]> = resources.iter().map(|resource| resource.dependencies.as_slice()).collect();
        match order(&dependencies) {
            Ok(order) => order,
            Err(cycle) => {
                let ids: Vec<&str> = cycle.iter().map(|index| resources[*index].id.as_str()).collect();
                let message = format!("resources read each other in a cycle: {}", ids.join(" -> "));
                let problem = FieldError::new(self.entry(cycle[0]).key("id"), message);
                self.problems.push(problem.hint("compute the shared value from `schema` instead"));
                Vec::new()
            }
        }
    }

    /// Compiles the fields of the status and its conditions, in that order.
    fn status(&mut self) -> (Node, Node) {
        let path = self.definition.draft.base.key("schema").key("status");
        let mut fields = self.definition.draft.spec()["schema"]["status"].clone();
        let conditions = fields.as_map_mut().and_then(|fields| fields.remove("conditions")).unwrap_or_default();
        let environment = self.environment.with_function_set(cel::FunctionSet::Kro);
        let fields = self.compiler(&environment).node(&fields, &path);
        let mut environment = self.environment.with_function_set(cel::FunctionSet::Conditions).nested();
        environment.declare("schema", parent_type(self.definition, true));
        (fields, self.compiler(&environment).node(&conditions, &path.key("conditions")))
    }
}
