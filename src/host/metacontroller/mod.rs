//! Expansion in a cluster: from one Metacontroller request to its response. No state is kept
//! between calls, and nothing is changed by one.

mod actions;
mod children;
mod conditions;
mod customize;
mod kept;
mod observed;
mod request;
#[cfg(test)]
mod simulation;
mod snapshot;
#[cfg(test)]
mod tests;

pub use children::is_run_once;
pub use customize::customize;
pub use request::HookRequest;

use crate::api::config::Config;
use crate::api::definition::Update;
use crate::data::value::{Map, Value};
use crate::diagnostic::{Diagnostics, Severity};
use crate::engine::{Cluster, Live, Phase};
use crate::expand::definition::{Catalog, Definition};
use crate::expand::{ParentExpander, ParentOutcome, ParentResult};
use crate::k8s::Object;
use conditions::NotReady;
use observed::Observed;

/// What the server has loaded, and how it was told to behave.
pub struct Hook<'a> {
    pub catalog: &'a Catalog,
    pub config: &'a Config,
    /// Where the snapshots of cluster-scoped parents go.
    pub snapshot_namespace: &'a str,
    pub max_child_bytes: usize,
}

pub struct Response {
    pub body: Value,
    /// The reason of a failure, which unlike its message never quotes any data.
    pub failure: Option<&'static str>,
}

/// What one sync has decided.
#[derive(Default)]
struct Plan {
    children: Vec<Value>,
    /// From the definition.
    status: Value,
    /// Ours, kept under `status.expansion`.
    record: Map,
    trouble: Option<NotReady>,
    resync_after: Option<f64>,
    holds_finalizer: bool,
    returns_observed: bool,
}

struct Reconcile<'a> {
    hook: &'a Hook<'a>,
    definition: &'a Definition,
    update: Update,
    parent: Object,
    observed: &'a Observed<'a>,
    finalizing: bool,
}

impl Hook<'_> {
    fn definition_of(&self, parent: &Value) -> Result<&Definition, String> {
        let (api_version, kind) = (parent["apiVersion"].text(), parent["kind"].text());
        if parent["metadata"]["uid"].text().is_empty() {
            return Err("the request has no parent with a uid".into());
        }
        self.catalog.get(api_version, kind).ok_or_else(|| format!("{kind} of {api_version} has no definition here"))
    }

    /// Serves finalize too. After an `Err`, which must not be answered with 200, Metacontroller
    /// changes nothing. `now` is for conditions that change.
    /// `Ok(None)` asks for the same request, not abridged.
    pub fn sync(&self, request: &HookRequest, now: &dyn Fn() -> String) -> Result<Option<Response>, String> {
        let definition = self.definition_of(&request.parent)?;
        let observed = Observed::new(self, definition, request)?;
        let update = kept::recorded_update(&request.parent).unwrap_or(definition.spec.update);
        let sync = Reconcile {
            hook: self,
            definition,
            update,
            parent: Object::made(request.parent.clone()),
            observed: &observed,
            finalizing: request.finalizing,
        };
        let mut plan = match update {
            Update::Always => sync.follow(),
            _ => kept::plan(&sync),
        };
        if plan.returns_observed && request.is_abridged {
            return Ok(None);
        }
        // A scheduled run may have made good a first one that failed.
        let finished = actions::report(&mut plan, &observed);
        let unfinished =
            plan.children.iter().filter(|child| !finished.iter().any(|run| actions::is_of_run(child, run)));
        plan.trouble = conditions::failed_child(unfinished, &observed)
            .or(plan.trouble.take())
            .or_else(|| conditions::missing_child(&plan.children, &observed));
        let failure = plan.trouble.as_ref().filter(|trouble| trouble.is_failure).map(|trouble| trouble.reason);
        let mut body = Map::new();
        body.insert("status", conditions::status(&plan, &request.parent, &observed, now));
        body.insert("children", plan.children);
        if let Some(seconds) = plan.resync_after {
            body.insert("resyncAfterSeconds", Value::number(seconds));
        }
        if request.finalizing {
            body.insert("finalized", !plan.holds_finalizer);
        }
        Ok(Some(Response { body: body.into(), failure }))
    }
}

impl<'a> Reconcile<'a> {
    /// Finalize is also called for a parent that merely stops matching the controller's selector.
    fn is_being_deleted(&self) -> bool {
        !self.parent.value["metadata"]["deletionTimestamp"].is_null()
    }

    fn expand(&self, cluster: &dyn Cluster, phase: Phase<'_>) -> ParentResult<'a> {
        ParentExpander::new(self.hook.catalog, self.hook.config, cluster, phase).expand(&self.parent, self.definition)
    }

    fn live(&self) -> Live<'a> {
        Live { children: &self.observed.children, finalizing: self.finalizing }
    }

    /// The children follow the current definition.
    fn follow(&self) -> Plan {
        let ParentResult { outcome, diagnostics, live, .. } = self.expand(self.observed, Phase::Sync(self.live()));
        let mut plan = Plan {
            status: live.status.clone(),
            resync_after: live.resync_after,
            holds_finalizer: live.holds_finalizer,
            ..Plan::default()
        };
        let admitted = match outcome {
            ParentOutcome::Expanded(children) => {
                plan.trouble = conditions::unready(&live);
                children::admit(self, &children)
            }
            ParentOutcome::Waiting { ready, blocked } => {
                plan.trouble = Some(conditions::waiting(&blocked));
                children::admit(self, &ready)
            }
            ParentOutcome::Failed | ParentOutcome::LeftForCluster => Err(failure(&diagnostics)),
        };
        match admitted {
            Ok(children) => {
                plan.children = children;
                plan.record.insert("definition", self.hook.catalog.digest_of(self.definition));
                // An Action that has run, and now cannot be worked out, may have something to delete.
                plan.holds_finalizer |= live.is_blocked && self.observed.all().any(actions::takes_results);
            }
            Err(trouble) => {
                plan.record = self.parent.value["status"]["expansion"].as_map().cloned().unwrap_or_default();
                plan.trouble = Some(trouble);
                plan.holds_finalizer = self.hook.catalog.needs_finalizer(self.definition);
            }
        }
        // A child that is waiting, or whose expansion failed, is still wanted. Left out, it would be deleted.
        if live.is_blocked || plan.trouble.as_ref().is_some_and(|trouble| trouble.is_failure) {
            children::keep_the_rest(&mut plan.children, self.observed.all(), |_| true);
            plan.returns_observed = true;
        }
        plan
    }
}

fn failure(diagnostics: &Diagnostics) -> NotReady {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let messages: Vec<String> = errors.map(|error| error.one_line()).collect();
    NotReady::failure("ExpansionFailed", messages.join("; "))
}
