//! The functions that a definition's module may define, and what is made of their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Program;
use super::context::{Context, State};
use super::convert::{from_starlark, to_starlark};
use crate::definition::Definition;
use crate::diagnostic::{Diagnostic, Site};
use crate::engine::{Outcome, Request, Source, by_kind_and_name};
use crate::value::{Value, literal};

const RESPONSE_FIELDS: [&str; 4] = ["children", "status", "resyncAfterSeconds", "finalized"];

impl Program {
    /// The function that makes the children.
    pub fn entry(&self) -> &'static str {
        if self.defines("expand") { "expand" } else { "sync" }
    }

    pub fn check_entry(&self) -> Result<(), Diagnostic> {
        if self.defines("expand") != self.defines("sync") {
            return Ok(());
        }
        let mut error =
            Diagnostic::error("the module must define exactly one of `expand(parent, ctx)` and `sync(request)`");
        error.site = self.site_of("expand");
        Err(error)
    }

    pub fn run(&self, definition: &Definition, request: &Request<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        let children = match self.entry() {
            "expand" => self.invoke("expand", &request.parent.value, request, &mut outcome),
            _ => self.sync_once_for_all(definition, request, &mut outcome),
        };
        match children {
            Some(Value::List(children)) => {
                for mut child in Arc::unwrap_or_clone(children) {
                    match request.place(&mut child) {
                        Ok(()) => outcome.children.push((child, Source::Script)),
                        Err(problem) => {
                            let message = format!(
                                "child {}: {} {}",
                                crate::object::Identity::of(&child),
                                problem.field,
                                problem.message
                            );
                            outcome.diagnostics.push(self.fault(message, request).maybe_hint(problem.hint));
                        }
                    }
                }
            }
            Some(other) => {
                let error = self.fault(
                    format!("the children must be a list of dicts, but `{}` gave {}", self.entry(), other.type_name()),
                    request,
                );
                outcome.diagnostics.push(error.hint("return `[]` for no children"));
            }
            None => {}
        }
        outcome
    }

    fn fault(&self, message: String, request: &Request<'_>) -> Diagnostic {
        let error = Diagnostic::error(message).about(request.parent).at(Site::name_of(request.parent));
        self.site_of(self.entry()).into_iter().fold(error, |error, site| error.also("in this function", site))
    }

    /// Calls `function` with `argument` and, unless it is `sync`, a context. `None` if that failed.
    fn invoke(&self, function: &str, argument: &Value, request: &Request<'_>, outcome: &mut Outcome) -> Option<Value> {
        let state = State { request, warnings: Default::default(), is_blocked: false.into() };
        let read_observed = Arc::new(AtomicBool::new(false));
        let result = self.call(function, &request.parent.identity(), request.limits, &state, |callee, evaluator| {
            let context =
                Context { values: request.values.clone(), observed: None, read_observed: read_observed.clone() };
            let arguments = [to_starlark(argument, evaluator.heap()), evaluator.heap().alloc(context)];
            let result = evaluator.eval_function(callee, &arguments[..if function == "sync" { 1 } else { 2 }], &[])?;
            Ok(from_starlark(result)
                .map_err(|error| anyhow::anyhow!("the result of `{function}` cannot be used: {error}"))?)
        });
        let of_parent = |diagnostic: Diagnostic| diagnostic.about(request.parent).at(Site::name_of(request.parent));
        outcome
            .diagnostics
            .extend(state.warnings.take().into_iter().map(|message| of_parent(Diagnostic::warning(message))));
        let error = match result {
            Ok(value) => return Some(value),
            Err(failure) => of_parent(failure.into_diagnostic("in Starlark")),
        };
        if state.is_blocked.get() || read_observed.load(Ordering::Relaxed) {
            outcome.blocked.push(
                error.hint("add the object to the input and read it with ctx.lookup(), or make the kind `mode: Live`"),
            );
        } else {
            outcome.diagnostics.push(error);
        }
        None
    }

    /// A hook may hold children back until others exist. At build time there is no later sync, so
    /// one that answers differently once it sees its own children cannot be used.
    fn sync_once_for_all(
        &self,
        definition: &Definition,
        request: &Request<'_>,
        outcome: &mut Outcome,
    ) -> Option<Value> {
        let first = self.sync(definition, &[], request, outcome)?;
        let mut seen = first["children"].items().to_vec();
        seen.iter_mut().for_each(|child| _ = request.place(child));
        let second = self.sync(definition, &seen, request, &mut Outcome::default());
        if second.is_some_and(|second| second["children"] != first["children"]) {
            let error = self.fault(
                "the children of `sync` depend on the observed ones, which are known only to a cluster".into(),
                request,
            );
            outcome.blocked.push(error.hint("return all children at once, or make the kind `mode: Live`"));
            return None;
        }
        Some(first["children"].clone())
    }

    fn sync(
        &self,
        definition: &Definition,
        observed: &[Value],
        request: &Request<'_>,
        outcome: &mut Outcome,
    ) -> Option<Value> {
        let children = by_kind_and_name(&definition.spec.child_kinds, observed, request.is_cluster_scoped());
        let mut argument = literal!({"controller": {}, "related": {}, "finalizing": false});
        for (key, value) in [("parent", &request.parent.value), ("children", &children), ("values", request.values)] {
            argument.map_at(&[]).insert(key, value.clone());
        }
        let response = self.invoke("sync", &argument, request, outcome)?;
        let stray = response.entries().iter().find(|(key, _)| !RESPONSE_FIELDS.contains(&key.as_str()));
        if stray.is_none() && response.get("children").is_some() {
            return Some(response);
        }
        let fault = stray.map_or("has no `children`".to_owned(), |(key, _)| format!("has the unknown field `{key}`"));
        outcome.diagnostics.push(
            self.fault(format!("the response of `sync` {fault}"), request)
                .hint("return {\"children\": [...], \"status\": {...}}"),
        );
        None
    }
}
