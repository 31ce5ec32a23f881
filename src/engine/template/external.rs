//! Finds the objects that an `externalRef` refers to.

use super::run::{ResourceState, Run};
use super::{Resource, Role};
use crate::api::declared::Declared;
use crate::data::value::{FieldPath, Value};
use crate::engine::{Argument, NoAnswer, Query, ReadSite};
use crate::k8s::{Identity, Selector};
use crate::lang::cel::{Error, ErrorKind, Val};

impl Resource {
    /// Returns what the text of an `externalRef` tells of the objects that it reads.
    pub(super) fn read_site(&self, definition: &Declared) -> ReadSite {
        let metadata = definition.draft.object.value.at(&self.path.key("metadata")).unwrap_or(&Value::Null);
        let argument = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty()).map(argument_in);
        let usual_namespace =
            if self.role == Role::External { Argument::parents_namespace() } else { Argument::Computed };
        ReadSite {
            kind: self.kind.clone(),
            namespace: argument("namespace").unwrap_or(usual_namespace),
            name: argument("name").unwrap_or(Argument::Computed),
        }
    }
}

fn argument_in(text: &str) -> Argument {
    let field_of = |variable: &str| {
        let path = text.strip_prefix("${")?.strip_suffix('}')?.trim().strip_prefix(variable)?;
        FieldPath::parse(path).ok()
    };
    if !text.contains("${") {
        Argument::Literal(text.to_owned())
    } else if let Some(field) = field_of("schema.") {
        Argument::OfParent(field)
    } else if let Some(field) = field_of("values.") {
        Argument::OfValues(field)
    } else {
        Argument::Computed
    }
}

impl<'g> Run<'g, '_> {
    /// Finds one object by its name, by default in the parent's namespace.
    pub(super) fn find_external(&mut self, index: usize) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        let request = self.request;
        let reference = self.fill_reference(index)?;
        let namespace = namespace_of(&reference).unwrap_or(request.namespace());
        let query = Query {
            api_version: &resource.kind.api_version,
            kind: &resource.kind.kind,
            namespace: Some(namespace),
            name: Some(reference["metadata"]["name"].text()),
            selector: None,
        };
        let name_field = resource.path.key("metadata").key("name");
        match request.cluster.find(&query).as_deref() {
            Ok([.., object]) => return Some(self.read_external(resource, object)),
            Ok([]) | Err(NoAnswer::Unknown) => {}
            Err(NoAnswer::Refused(reason)) => {
                self.fail(index, &name_field, &Error::new(reason.clone()));
                return None;
            }
        }

        let wanted = Identity { namespace: namespace.into(), ..Identity::of(&reference) };
        let absence = if request.phase.is_in_cluster() { "is not there yet" } else { "is not in the input" };
        let error = Error::of(ErrorKind::Unknown, format!("`{}` refers to {wanted}, which {absence}", resource.id))
            .with_hint("add that object to the input; mark it local-config if it is not to be applied".to_owned());
        self.fail(index, &name_field, &error);
        None
    }

    /// Finds the objects that a selector matches, by default in all namespaces.
    pub(super) fn find_external_list(&mut self, index: usize) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        let reference = self.fill_reference(index)?;
        let path = resource.path.key("metadata").key("selector");
        let selector = match Selector::parse(&reference["metadata"]["selector"]) {
            Ok(selector) => selector,
            Err(message) => {
                self.fail(index, &path, &Error::new(message));
                return None;
            }
        };
        let query = Query {
            api_version: &resource.kind.api_version,
            kind: &resource.kind.kind,
            namespace: namespace_of(&reference),
            name: None,
            selector: Some(&selector),
        };
        let mut found = match self.request.cluster.find(&query) {
            Ok(found) => found,
            Err(NoAnswer::Refused(reason)) => {
                self.fail(index, &path, &Error::new(reason));
                return None;
            }
            Err(NoAnswer::Unknown) => {
                let message = self.request.phase.describe_unknown(&format!("`{}`", resource.id));
                self.fail(index, &path, &Error::of(ErrorKind::Unknown, message));
                return None;
            }
        };
        if found.is_empty() {
            let error = Error::new(format!(
                "the selector of `{}` matches nothing in the input, though a cluster may hold more",
                resource.id
            ));
            self.outcome.diagnostics.push(self.diagnostic_at(resource, &path, &error).into_warning());
        }
        // kro gets the objects in the order of the API server's keys, in which `a-b/x` comes before `a/x`.
        found.sort_by_cached_key(|object| {
            format!("{}/{}", object["metadata"]["namespace"].text(), object["metadata"]["name"].text())
        });
        Some(Val::list(found.iter().map(|object| self.read_external(resource, object))))
    }

    /// Returns the `externalRef` with its expressions filled in, unless one of them has no value.
    fn fill_reference(&mut self, index: usize) -> Option<Value> {
        let reference = self.fill_body(index, None);
        if self.states[index] != ResourceState::Done || reference.is_none() {
            return None;
        }
        self.has_looked_up.insert(index);
        reference
    }
}

fn namespace_of(reference: &Value) -> Option<&str> {
    reference["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
}
