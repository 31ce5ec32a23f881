//! The functions that a definition's module may define, and what is made of their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Program;
use super::context::{Context, NoState, State};
use super::convert::{from_starlark, to_starlark};
use crate::api::config::Limits;
use crate::api::declared::Declared;
use crate::api::definition::KindRef;
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Site};
use crate::engine::phase::FREEZE_HIDES_CHILDREN;
use crate::engine::{ChildOrigin, Outcome, Phase, Request, by_kind_and_name};
use crate::k8s::Identity;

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

    pub fn run(&self, definition: &Declared, request: &Request<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        let is_kept = request.phase.is_status_only();
        let children = match (self.entry(), request.phase.live()) {
            ("expand", _) if is_kept => None,
            ("expand", _) => self.invoke("expand", &request.parent.value, definition, request, &mut outcome),
            (_, None) => self.sync_once_for_all(definition, request, &mut outcome),
            (_, Some(live)) => self.sync(definition, live.children, request, &mut outcome).map(|response| {
                (outcome.status, outcome.resync_after) =
                    (response["status"].clone(), response["resyncAfterSeconds"].as_f64());
                outcome.holds_finalizer =
                    live.finalizing && self.mentions("finalized") && response["finalized"] != Value::Bool(true);
                response["children"].clone()
            }),
        };
        if request.phase.reports_status() && self.defines("status") {
            // A status that cannot be worked out yet must not keep the children from being made.
            let mut aside = Outcome::default();
            outcome.status =
                self.invoke("status", &request.parent.value, definition, request, &mut aside).unwrap_or_default();
            outcome.unready.extend(
                aside
                    .diagnostics
                    .iter()
                    .filter(|_| outcome.status.is_null())
                    .map(|error| format!("status(): {}", error.message)),
            );
        }
        match children.filter(|_| !is_kept) {
            Some(Value::List(children)) => {
                for mut child in Arc::unwrap_or_clone(children) {
                    match request.place(&mut child) {
                        Ok(()) => outcome.children.push((child, ChildOrigin::Script)),
                        Err(problem) => {
                            let message =
                                format!("child {}: {} {}", Identity::of(&child), problem.field, problem.message);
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

    /// The kinds in calls such as `.lookup("v1", "ConfigMap", …)`.
    pub fn read_kinds(&self) -> Vec<KindRef> {
        let calls = self
            .sources()
            .flat_map(|source| [".lookup(", ".list("].into_iter().flat_map(|call| source.text.split(call).skip(1)));
        let kind = |arguments: &str| match arguments.splitn(5, ['"', '\'']).collect::<Vec<_>>()[..] {
            [before, api_version, between, kind, _] if before.trim().is_empty() && between.trim() == "," => {
                Some(KindRef { api_version: api_version.into(), kind: kind.into() })
            }
            _ => None,
        };
        calls.filter_map(kind).collect()
    }

    /// A ported hook's own `customize(request)`.
    pub fn customize(&self, parent: &Value, limits: &Limits) -> Result<Value, String> {
        let response = self.call("customize", &Identity::of(parent), limits, &NoState, |callee, evaluator| {
            let request = to_starlark(&literal!({"controller": {}, "parent": parent}), evaluator.heap());
            Ok(from_starlark(evaluator.eval_function(callee, &[request], &[])?)?)
        });
        response.map_err(|failure| failure.into_diagnostic("").one_line())
    }

    fn fault(&self, message: String, request: &Request<'_>) -> Diagnostic {
        let error = Diagnostic::error(message).about(request.parent).at(Site::name_of(request.parent));
        self.site_of(self.entry()).into_iter().fold(error, |error, site| error.also("in this function", site))
    }

    /// Calls `function` with `argument` and, unless it is `sync`, a context. `None` if that failed.
    fn invoke(
        &self,
        function: &str,
        argument: &Value,
        definition: &Declared,
        request: &Request<'_>,
        outcome: &mut Outcome,
    ) -> Option<Value> {
        let state = State { request, warnings: Default::default(), is_blocked: false.into() };
        let read_observed = Arc::new(AtomicBool::new(false));
        let result = self.call(function, &request.parent.identity(), request.limits, &state, |callee, evaluator| {
            let observed =
                request.phase.live().filter(|_| self.mentions(".observed")).map(|live| {
                    by_kind_and_name(&definition.spec.child_kinds, live.children, request.is_cluster_scoped())
                });
            let observed = observed.ok_or_else(|| request.phase.describe_unobserved("`ctx.observed`"));
            let context = Context { values: request.values.clone(), observed, read_observed: read_observed.clone() };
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
        if state.is_blocked.get() || read_observed.load(Ordering::Relaxed) && request.phase.live().is_none() {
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
    fn sync_once_for_all(&self, definition: &Declared, request: &Request<'_>, outcome: &mut Outcome) -> Option<Value> {
        let first = self.sync(definition, &[], request, outcome)?;
        let mut seen = first["children"].items().to_vec();
        let from_server = literal!({"metadata": {"uid": "unknown", "generation": 1}, "status": {}});
        for child in &mut seen {
            _ = request.place(child);
            child.deep_merge(&from_server);
        }
        let mut trial = Outcome::default();
        let second = self.sync(definition, &seen, request, &mut trial);
        if second.is_none_or(|second| second["children"] != first["children"]) {
            let message = match trial.diagnostics.iter().next() {
                Some(error) => {
                    format!("`sync` fails once it sees its own children, so it may have more: {}", error.message)
                }
                None if matches!(request.phase, Phase::Freeze) => {
                    format!("the children of `sync` depend on the observed ones; {FREEZE_HIDES_CHILDREN}")
                }
                None => "the children of `sync` depend on the observed ones, which are known only to a cluster".into(),
            };
            let error = self.fault(message, request);
            outcome.blocked.push(error.hint("return all children at once, or make the kind `mode: Live`"));
            return None;
        }
        Some(first["children"].clone())
    }

    fn sync(
        &self,
        definition: &Declared,
        observed: &[Value],
        request: &Request<'_>,
        outcome: &mut Outcome,
    ) -> Option<Value> {
        let children = by_kind_and_name(&definition.spec.child_kinds, observed, request.is_cluster_scoped());
        let mut argument = literal!({"controller": {}, "finalizing": request.phase.is_finalizing()});
        let related = by_kind_and_name(&[], request.cluster.related(), request.is_cluster_scoped());
        for (key, value) in [
            ("parent", &request.parent.value),
            ("children", &children),
            ("related", &related),
            ("values", request.values),
        ] {
            argument.make_map().insert(key, value.clone());
        }
        let response = self.invoke("sync", &argument, definition, request, outcome)?;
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
