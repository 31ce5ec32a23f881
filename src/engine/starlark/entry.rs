//! The functions that a definition's module may define, and what is made of their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::anyhow;

use super::context::{CallState, Context, NoState, call_with};
use super::convert::{from_starlark, to_starlark};
use super::later_states::later_states;
use super::program::Printed;
use super::{Program, Replay};
use crate::api::config::Config;
use crate::api::declared::Declared;
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Site, did_you_mean};
use crate::engine::phase::FREEZE_HIDES_CHILDREN;
use crate::engine::{ChildOrigin, Live, Outcome, Phase, Request, by_kind_and_name};
use crate::k8s::Identity;

/// The fields that Metacontroller knows in the response of `sync`.
const RESPONSE_FIELDS: [&str; 4] = ["children", "status", "resyncAfterSeconds", "finalized"];

impl Program {
    /// Returns the name of the function that makes the children.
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

    /// Whether this is a ported hook that says itself when its parent is finalized.
    pub fn finalizes(&self) -> bool {
        self.entry() == "sync" && self.syntax().may_write_key("finalized")
    }

    pub fn run(&self, definition: &Declared, request: &Request<'_>) -> Outcome {
        let run = Run { program: self, definition, request };
        let mut outcome = Outcome::default();
        let children = run.children(&mut outcome);
        if request.phase.reports_status() && self.defines("status") {
            run.set_status(&mut outcome);
        }
        if let Some(children) = children
            && !request.phase.is_status_only()
        {
            run.add_children(children, &mut outcome);
        }
        outcome
    }

    /// Calls a ported hook's own `customize(request)`.
    pub fn customize(&self, parent: &Value, controller: Value, config: &Config) -> Result<Value, String> {
        let limits = &config.limits;
        let request = literal!({"controller": controller, "parent": parent, "values": config.values()});
        let response = self.call("customize", &Identity::of(parent), limits, &NoState, |callee, evaluator| {
            let request = to_starlark(&request, evaluator.heap());
            Ok(from_starlark(evaluator.eval_function(callee, &[request], &[])?)?)
        });
        response.map_err(|failure| failure.into_diagnostic().one_line())
    }
}

/// The expansion of one parent. A method that returns `None` after a call has put the reason into the outcome.
struct Run<'a> {
    program: &'a Program,
    definition: &'a Declared,
    request: &'a Request<'a>,
}

impl Run<'_> {
    /// Returns what the entry function gives as the children.
    fn children(&self, outcome: &mut Outcome) -> Option<Value> {
        let phase = self.request.phase;
        if self.program.entry() == "expand" {
            if phase.is_status_only() {
                return None;
            }
            return self.invoke("expand", &self.request.parent.value, outcome);
        }
        match phase.live() {
            Some(live) => self.sync_in_cluster(live, outcome),
            None => self.sync_only_once(outcome),
        }
    }

    fn add_children(&self, children: Value, outcome: &mut Outcome) {
        let Value::List(children) = children else {
            let entry = self.program.entry();
            let message = format!("the children must be a list of dicts, but `{entry}` gave {}", children.type_name());
            outcome.diagnostics.push(self.error_in_entry(message).hint("return `[]` for no children"));
            return;
        };
        for (position, mut child) in Arc::unwrap_or_clone(children).into_iter().enumerate() {
            match self.request.set_namespace(&mut child) {
                Ok(()) => outcome.children.push((child, ChildOrigin::Script(position))),
                Err(problem) => {
                    let message = format!("child {}: {} {}", Identity::of(&child), problem.field, problem.message);
                    outcome.diagnostics.push(self.error_in_entry(message).maybe_hint(problem.hint));
                }
            }
        }
    }

    /// Calls `status`. If that fails the parent is not ready, but its children are still made.
    fn set_status(&self, outcome: &mut Outcome) {
        let mut attempt = Outcome::default();
        outcome.status = self.invoke("status", &self.request.parent.value, &mut attempt).unwrap_or_default();
        if outcome.status.is_null() {
            for diagnostic in attempt.diagnostics.iter() {
                outcome.unready.push(format!("status(): {}", diagnostic.message));
            }
        }
    }

    fn sync_in_cluster(&self, live: Live<'_>, outcome: &mut Outcome) -> Option<Value> {
        let response = self.sync(live.children, outcome)?;
        outcome.status = response["status"].clone();
        outcome.resync_after = response["resyncAfterSeconds"].as_f64();
        if live.finalizing {
            outcome.holds_finalizer = match response.get("finalized") {
                Some(finalized) => *finalized != Value::Bool(true),
                // To Metacontroller a missing answer means "not yet". A hook that never answers has nothing to finish.
                None => self.program.finalizes(),
            };
        }
        Some(response["children"].clone())
    }

    /// Calls `sync` where no later sync will follow. A hook may hold children back until others exist, so one that
    /// answers differently once it sees its own children cannot be used.
    fn sync_only_once(&self, outcome: &mut Outcome) -> Option<Value> {
        let first = self.sync(&[], outcome)?;
        let mut created = first["children"].items().to_vec();
        for child in &mut created {
            // A wrong namespace is reported later, when the children are added.
            _ = self.request.set_namespace(child);
            child.deep_merge(&literal!({"metadata": {"uid": "unknown", "generation": 1}, "status": {}}));
        }
        let mut trial = Outcome::default();
        let second = self.sync(&created, &mut trial);
        if second.is_some_and(|second| second["children"] == first["children"])
            && !self.depends_on_status(&created, &first["children"])
        {
            return Some(first["children"].clone());
        }

        let message = if let Some(error) = trial.diagnostics.iter().next() {
            format!("`sync` fails once it sees its own children, so it may have more: {}", error.message)
        } else if matches!(self.request.phase, Phase::Freeze) {
            format!("the children of `sync` depend on the observed ones; {FREEZE_HIDES_CHILDREN}")
        } else {
            "the children of `sync` depend on the observed ones, which are known only to a cluster".to_owned()
        };
        let hint = "return all children at once, or make the kind `mode: Live`";
        outcome.blocked.push(self.error_in_entry(message).hint(hint));
        None
    }

    /// Whether `sync` gives other children once its own have a status.
    fn depends_on_status(&self, created: &[Value], children: &Value) -> bool {
        later_states(created, self.program.syntax()).any(|observed| {
            self.sync(&observed, &mut Outcome::default()).is_some_and(|later| later["children"] != *children)
        })
    }

    /// Calls `sync` with a request like Metacontroller's, and returns its response.
    fn sync(&self, observed: &[Value], outcome: &mut Outcome) -> Option<Value> {
        let request = self.request;
        let mut argument = literal!({"finalizing": request.phase.is_finalizing()});
        let fields = argument.make_map();
        fields.insert("controller", request.cluster.controller());
        fields.insert("parent", request.parent.value.clone());
        fields.insert("children", self.group_children(observed));
        fields.insert("related", request.cluster.related());
        fields.insert("values", request.values.clone());

        let mut response = self.invoke("sync", &argument, outcome)?;
        let unknown_field = response.entries().iter().find(|(key, _)| !RESPONSE_FIELDS.contains(&key.as_str()));
        let message = match unknown_field {
            Some((key, _)) => format!("the response of `sync` has the unknown field `{key}`"),
            None if response.entries().is_empty() => "the response of `sync` is empty, or is no dict".to_owned(),
            None => {
                // Metacontroller takes a missing list for an empty one.
                if response["children"].is_null() {
                    response.make_map().insert("children", literal!([]));
                }
                return Some(response);
            }
        };
        outcome.diagnostics.push(self.error_in_entry(message).hint("return {\"children\": [...], \"status\": {...}}"));
        None
    }

    fn group_children(&self, children: &[Value]) -> Value {
        let groups = self.definition.spec.child_kinds.iter().map(|it| format!("{}.{}", it.kind, it.api_version));
        by_kind_and_name(groups, children.iter(), &self.request.parent.value)
    }

    /// Returns the value of `ctx.observed`, if the phase has one and the program may read it.
    fn observed(&self) -> Option<Value> {
        let live = self.request.phase.live()?;
        if self.program.syntax().may_use_attribute("observed") {
            Some(self.group_children(live.children))
        } else {
            None
        }
    }

    /// Calls `function` with `argument`. Every function but `sync` also gets a `ctx`.
    fn invoke(&self, function: &str, argument: &Value, outcome: &mut Outcome) -> Option<Value> {
        let request = self.request;
        let (state, printed) = (CallState::of(request), Printed::default());
        let missed_observed = Arc::new(AtomicBool::new(false));
        let parent = request.parent.identity();
        let context = (function != "sync").then(|| Context {
            values: request.values.clone(),
            observed: self.observed(),
            missed_observed: missed_observed.clone(),
        });
        let result =
            self.program.call_printing(function, &parent, request.limits, (&state, &printed), |callee, eval| {
                let result = call_with(callee, argument, context.clone(), eval)?;
                Ok(from_starlark(result)
                    .map_err(|error| anyhow!("the result of `{function}` cannot be used: {error}"))?)
            });
        for line in printed.0.take() {
            outcome.diagnostics.push(Diagnostic::info(line).about(request.parent));
        }
        if function == self.program.entry() {
            let answers = state.answers.take();
            outcome.replay = Some(Replay::new(argument.clone(), context, answers, *request.limits));
        }
        for message in state.warnings.take() {
            outcome.diagnostics.push(self.about_parent(Diagnostic::warning(message)));
        }

        if matches!(request.phase, Phase::Customize) {
            let stop = result.as_ref().err().and_then(|failure| failure.stop);
            outcome.missed_reads = self.program.syntax().lookups.missed(stop);
        }

        let mut error = match result {
            Ok(_) if state.is_blocked.get() => self.about_parent(Diagnostic::error("a trial has no objects to read")),
            Ok(value) => return Some(value),
            Err(mut failure) => {
                let lacks_namespace = request.namespace().is_empty() && !request.is_cluster_scoped();
                let (missing_key, reads_values) = (failure.missing_key.take(), failure.reads_values);
                let error = self.about_parent(failure.into_related("in Starlark"));
                match missing_key.as_deref() {
                    Some("namespace") if lacks_namespace => error.hint(crate::engine::NAMESPACE_HINT),
                    Some(key) => with_hint_for_value(error, key, request.values, reads_values),
                    None => error,
                }
            }
        };
        let missed_observed = missed_observed.load(Ordering::Relaxed);
        if missed_observed {
            error.message = request.phase.describe_unobserved("`ctx.observed`");
        }
        if missed_observed || state.is_blocked.get() {
            let hint = "add the object to the input and read it with ctx.lookup(), or make the kind `mode: Live`";
            outcome.blocked.push(error.hint(hint));
        } else {
            outcome.diagnostics.push(error);
        }
        None
    }

    fn about_parent(&self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.about(self.request.parent).at(Site::name_of(self.request.parent))
    }

    /// Returns an error of the parent that also points at the entry function.
    fn error_in_entry(&self, message: String) -> Diagnostic {
        let error = self.about_parent(Diagnostic::error(message));
        match self.program.site_of(self.program.entry()) {
            Some(site) => error.also("in this function", site),
            None => error,
        }
    }
}

/// Adds advice for a key that a dict did not have, if it seems to be one of the config's values.
fn with_hint_for_value(error: Diagnostic, key: &str, values: &Value, reads_values: bool) -> Diagnostic {
    let mut keys = Vec::new();
    let mut pending = vec![values];
    while let Some(map) = pending.pop() {
        keys.extend(map.entries().iter().map(|(key, _)| key.as_str()).filter(|other| *other != key));
        pending.extend(map.entries().iter().map(|(_, inner)| inner));
    }
    match did_you_mean(key, keys) {
        Some(question) => error.hint(format!("the config's `values` have a key like it; {question}")),
        None if reads_values => error
            .hint("give it under `values` in the config or with --set, or read it with .get()")
            .in_browser("give it under `values` in the config, or read it with .get()"),
        None => error,
    }
}
