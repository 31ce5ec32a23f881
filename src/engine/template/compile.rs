//! Compiles a definition's variables, resources and status, and reports all that is wrong with them.

use std::collections::HashSet;
use std::sync::Arc;

use super::names::check_name;
use super::node::{Compiler, Node};
use super::order::order;
use super::{FIRST_VARIABLE, Graph, Leaf, Resource, Role, Skips, Variable, views};
use crate::api::declared::Declared;
use crate::api::definition::{self as api, Dialect, KindRef};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::k8s::Scope;
use crate::lang::cel::{self, Environment, Type};
use crate::lang::schema::Schema;

/// Gives the scope of a group and kind, if it is known.
type ScopeOf<'a> = &'a dyn Fn(&str, &str) -> Option<Scope>;

impl Graph {
    pub fn compile(definition: &Declared, scope_of: ScopeOf<'_>) -> Result<Graph, Vec<FieldError>> {
        let mut environment = Environment::new(cel::FunctionSet::Template);
        environment.has_extensions = definition.dialect() == Dialect::Expander;
        environment.declare("schema", parent_type(definition, false));
        // kro has no values. Their slot is still declared, without a name, so that the later slots stay in place.
        let values = if definition.dialect() == Dialect::Kro { "" } else { "values" };
        environment.declare(values, Type::map(Type::Dyn));
        let shared_count: usize = definition.imports.0.iter().map(|library| library.spec.variables.len()).sum();
        let first_resource = FIRST_VARIABLE + shared_count + definition.spec.variables.len();
        let mut builder =
            Builder { definition, scope_of, environment, ids: HashSet::new(), problems: Vec::new(), first_resource };

        let (mut variables, problems_of_shared) = builder.variables();
        let checks = builder.user_checks();
        builder.declare_resources();
        let mut resources = Vec::new();
        for (index, declared) in definition.spec.resources.iter().enumerate() {
            resources.push(builder.resource(index, declared));
        }
        let (status, conditions) = builder.status();
        mark_readers(&mut resources, &[status.leaves(), conditions.leaves()].concat(), first_resource);
        let order = builder.order(&resources);

        let mut leaves = [status.leaves(), conditions.leaves()].concat();
        leaves.extend(resources.iter().flat_map(Resource::leaves));
        leaves.extend(checks.iter().flat_map(|check| check.leaves()));
        let is_read = variables_read_by(&leaves, &variables, shared_count);
        // A library serves kinds with different fields, so a variable need suit only the kinds that read it.
        for (index, mut problems) in problems_of_shared.into_iter().enumerate() {
            if is_read[index] {
                builder.problems.append(&mut problems);
            } else {
                variables[index].value = Node::Constant(Value::Null);
            }
        }
        if !builder.problems.is_empty() {
            return Err(builder.problems);
        }
        let parent_schema = views::with_plain_lists(&definition.schema);
        Ok(Graph { parent_schema, variables, checks, resources, order, status, conditions })
    }
}

/// Returns for each variable whether it is read, be it through other variables. All but the first `shared_count`,
/// which come from libraries, count as read.
fn variables_read_by(leaves: &[&Leaf], variables: &[Variable], shared_count: usize) -> Vec<bool> {
    let mut is_read: Vec<bool> = (0..variables.len()).map(|index| index >= shared_count).collect();
    let mark = |leaves: &[&Leaf], is_read: &mut [bool]| {
        for (slot, _) in leaves.iter().flat_map(|leaf| &leaf.expression.inputs) {
            if let Some(flag) = slot.checked_sub(FIRST_VARIABLE).and_then(|index| is_read.get_mut(index)) {
                *flag = true;
            }
        }
    };
    mark(leaves, &mut is_read);
    // A variable reads only earlier ones.
    for (index, variable) in variables.iter().enumerate().rev() {
        if is_read[index] {
            mark(&variable.value.leaves(), &mut is_read);
        }
    }
    is_read
}

/// Records on each resource what reads it. `first_resource` is the slot of the first one.
fn mark_readers(resources: &mut [Resource], in_status: &[&Leaf], first_resource: usize) {
    let name = FieldPath::of(&["metadata", "name"]);
    let mut read = HashSet::new();
    let mut read_beyond_name = HashSet::new();
    let mut read_as_stored = HashSet::new();
    for (slot, field) in resources.iter().flat_map(Resource::inputs) {
        read.insert(*slot);
        if *field != name {
            read_beyond_name.insert(*slot);
        }
        if !is_stored_as_written(field) {
            read_as_stored.insert(*slot);
        }
    }
    let read_by_status: HashSet<usize> =
        in_status.iter().flat_map(|leaf| &leaf.expression.inputs).map(|(slot, _)| *slot).collect();
    for (index, resource) in resources.iter_mut().enumerate() {
        let slot = first_resource + index;
        resource.has_dependants = read.contains(&slot);
        resource.counts_for_status = !resource.ready_when.is_empty() || read_by_status.contains(&slot);
        resource.needs_observed = resource.counts_for_status || read_beyond_name.contains(&slot);
        resource.needs_prediction = resource.counts_for_status || read_as_stored.contains(&slot);
        if resource.needs_prediction {
            resource.schema = views::schema_of_kind(&resource.kind);
        }
    }
}

/// These are the fields that are read most, and predicting an object for them would only take time.
fn is_stored_as_written(field: &FieldPath) -> bool {
    const FIELDS: [&[&str]; 4] = [
        &["metadata", "name"],
        &["metadata", "namespace"],
        &["metadata", "labels"],
        &["spec", "selector", "matchLabels"],
    ];
    FIELDS.iter().any(|keys| field.below(&FieldPath::of(keys)).is_some())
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
    pub environment: Environment,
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

    pub(super) fn compiler<'c>(&'c mut self, environment: &'c Environment) -> Compiler<'c> {
        Compiler { environment, dialect: self.definition.dialect(), problems: &mut self.problems }
    }

    /// Compiles the libraries' variables and then the definition's. The problems of the former are returned apart.
    fn variables(&mut self) -> (Vec<Variable>, Vec<Vec<FieldError>>) {
        let definition = self.definition;
        let mut variables = Vec::new();
        let mut problems_of_shared = Vec::new();
        for (library, base) in definition.imports.with_paths(&definition.draft) {
            for (index, declared) in library.spec.variables.iter().enumerate() {
                let (variable, problems) = self.variable(declared, &base.key("variables").index(index));
                variables.push(variable);
                problems_of_shared.push(problems);
            }
        }
        for (index, declared) in definition.spec.variables.iter().enumerate() {
            let (variable, mut problems) =
                self.variable(declared, &definition.draft.base.key("variables").index(index));
            variables.push(variable);
            self.problems.append(&mut problems);
        }
        (variables, problems_of_shared)
    }

    /// Declares a variable, and returns it with the problems in its value.
    fn variable(&mut self, declared: &api::Variable, path: &FieldPath) -> (Variable, Vec<FieldError>) {
        let name = format!("vars.{}", declared.name);
        if self.environment.find(&name).is_some() {
            self.fail(path.key("name"), format!("`{}` is already in use", declared.name));
        }
        let mut problems = Vec::new();
        let dialect = self.definition.dialect();
        let mut compiler = Compiler { environment: &self.environment, dialect, problems: &mut problems };
        let node = compiler.node(&declared.value, &path.key("value"));
        self.environment.declare(&name, if problems.is_empty() { node.result_type() } else { Type::Dyn });
        (Variable { name: declared.name.as_str().into(), path: path.key("value"), value: node }, problems)
    }

    fn declare_resources(&mut self) {
        self.environment.resource_slots =
            self.first_resource..self.first_resource + self.definition.spec.resources.len();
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
            skips: Skips::default(),
            has_dependants: false,
            counts_for_status: false,
            needs_observed: false,
            needs_prediction: false,
            schema: None,
        };
        resource.dependencies = resource.inputs().filter_map(|(slot, _)| self.resource_in(*slot)).collect();
        resource.dependencies.sort_unstable();
        resource.dependencies.dedup();
        resource.skips = self.skips_of(&resource);
        if !written.is_null() {
            self.check_object(&resource, &written);
            self.check_identity(&resource, declared, &inner, first_problem);
        }
        resource
    }

    pub(super) fn resource_in(&self, slot: usize) -> Option<usize> {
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
        environment.has_extensions = self.environment.has_extensions;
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
