//! The rules for the type, name and namespace of a resource, as far as the definition alone shows them.

use super::compile::Builder;
use super::{Resource, Role};
use crate::api::definition::{self as api, Dialect};
use crate::data::value::Value;
use crate::diagnostic::FieldError;
use crate::k8s::{Scope, group_of};
use crate::lang::cel::{self, Environment};

impl Builder<'_> {
    /// `written` is the resource's template or `externalRef`.
    pub(super) fn check_object(&mut self, resource: &Resource, written: &Value) {
        for key in ["apiVersion", "kind"] {
            let text = written[key].text();
            if text.is_empty() || text.contains("${") {
                self.fail(resource.path.key(key), "must be given, as plain text without an expression");
            }
        }
        let dialect = self.definition.dialect();
        let metadata = &written["metadata"];
        let has_computed_metadata = dialect == Dialect::Expander && metadata.text().starts_with("${");
        if resource.role != Role::Child || has_computed_metadata {
            return;
        }
        self.check_name_and_namespace(resource, metadata);
        if dialect == Dialect::Kro {
            self.check_kro_restrictions(resource);
        }
    }

    fn check_name_and_namespace(&mut self, resource: &Resource, metadata: &Value) {
        let path = resource.path.key("metadata");
        if metadata["name"].is_null() {
            let problem = FieldError::new(path.key("name"), "is required");
            self.problems.push(problem.hint("every child needs a name; `generateName` is not enough"));
        }
        let kind = &resource.kind.kind;
        let scope = (self.scope_of)(group_of(&resource.kind.api_version), kind);
        let has_namespace = metadata.get("namespace").is_some();
        if has_namespace && scope == Some(Scope::Cluster) {
            self.fail(path.key("namespace"), format!("must not be set, since {kind} is cluster-scoped"));
        }
        if !has_namespace && scope == Some(Scope::Namespaced) && self.definition.scope == Scope::Cluster {
            let message = "must be set, since the parent is cluster-scoped and has no namespace to give";
            self.fail(path.key("namespace"), message);
        }
    }

    fn check_kro_restrictions(&mut self, resource: &Resource) {
        let path = resource.path.key("metadata");
        if resource.kind.kind == "CustomResourceDefinition" {
            for leaf in resource.body.leaves() {
                if leaf.path.below(&path).is_none() {
                    let message = "in a CustomResourceDefinition, kro allows expressions only under `metadata`";
                    self.fail(leaf.path.clone(), message);
                }
            }
        }
    }

    /// A name cannot be omitted, and must tell the children of a collection apart. The resource's own
    /// problems start at `first_problem`.
    pub(super) fn check_identity(
        &mut self,
        resource: &Resource,
        declared: &api::Resource,
        environment: &Environment,
        first_problem: usize,
    ) {
        let metadata = resource.path.key("metadata");
        let name = metadata.key("name");
        let namespace = metadata.key("namespace");
        let mut leaves = resource.body.leaves();
        leaves.retain(|leaf| [&name, &namespace, &metadata].contains(&&leaf.path));
        for leaf in leaves.iter().filter(|leaf| leaf.path == name) {
            let without_omit =
                cel::compile(leaf.expression.source(), &environment.with_function_set(cel::FunctionSet::Kro));
            if let Err(error) = without_omit {
                self.problems.push(error.at(name.clone()));
            }
        }
        if self.problems[first_problem..].iter().any(|problem| problem.field.below(&metadata).is_some()) {
            return;
        }
        let first_iterator = self.first_resource + self.definition.spec.resources.len();
        for (offset, iterator) in declared.for_each.iter().flat_map(|dimension| dimension.keys()).enumerate() {
            if !leaves.iter().any(|leaf| leaf.expression.reads(first_iterator + offset)) {
                let problem = FieldError::new(
                    name.clone(),
                    format!("does not use `{iterator}`, so the children would share one name"),
                );
                self.problems.push(problem.hint("use every forEach variable in the name or the namespace"));
            }
        }
    }
}
