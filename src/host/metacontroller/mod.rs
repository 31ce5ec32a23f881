//! Expansion in a cluster: from one Metacontroller request to its response.
//!
//! No state is kept between calls. Requests may be stale or repeated, and any write that a response asks for may be
//! lost. `state` and `launch` say how an expansion stays whole, and a job runs once, in spite of that.

mod actions;
mod admit;
mod adoption;
mod children;
mod compare;
mod conditions;
mod customize;
mod follow;
mod gate;
mod kept;
mod launch;
mod methods;
mod observed;
mod reconcile;
mod record;
mod request;
mod resource_ids;
mod runs;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod ticket;
mod trial;
mod untouched;

use k8s_openapi::jiff::Timestamp;

pub use conditions::{Reason, default_status};
pub use methods::controllers_method;
pub use request::HookRequest;

use crate::api::config::Config;
use crate::data::value::{Map, Value, literal};
use crate::diagnostic::{Masked, Secrets};
use crate::expand::definition::{Catalog, Definition};
use conditions::NotReady;
use observed::Observed;
use reconcile::{Plan, Reconcile};
use state::State;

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
    pub failure: Option<Reason>,
}

impl Hook<'_> {
    /// Answers a sync or finalize call. `now` is the time for conditions that change.
    ///
    /// An `Err` must not be answered with 200, so that Metacontroller changes nothing.
    pub fn sync(&self, request: &HookRequest<'_>, now: Timestamp) -> Result<Response, String> {
        self.respond(request, now, |sync, plan| {
            take_next_step(sync, plan);
            methods::pace_changes(sync, plan);
            plan.record.reads = customize::late_reads(sync, plan);
        })
    }

    /// Answers for a parent that must not be expanded: its children stay as they are, and its status gives the cause.
    pub fn refuse(&self, request: &HookRequest<'_>, now: Timestamp, cause: &str) -> Result<Response, String> {
        self.respond(request, now, |sync, plan| {
            plan.holds_finalizer = self.catalog.needs_finalizer(sync.definition);
            pause(sync, plan, NotReady::new(Reason::ExpansionFailed, cause));
        })
    }

    fn respond(
        &self,
        request: &HookRequest<'_>,
        now: Timestamp,
        decide: impl FnOnce(&Reconcile<'_>, &mut Plan),
    ) -> Result<Response, String> {
        let definition = self.definition_of(&request.parent)?;
        let observed = Observed::new(self, definition, request, now)?;
        let sync = Reconcile::new(self, definition, request, &observed, now)?;
        let mut plan = Plan::new(&sync);
        decide(&sync, &mut plan);
        let finished_actions = actions::report(&sync, &mut plan);
        runs::report_failures(&mut plan, &observed, &finished_actions);
        plan.record.lists = observed.list_rules().or_else(|| sync.stored.as_ref()?.lists.clone());

        let (status, failure) = conditions::status(&plan, &sync);
        request.check_readable()?;
        let mut body = Map::new();
        body.insert("status", status);
        body.insert("children", plan.children);
        if let Some(seconds) = plan.resync_after {
            body.insert("resyncAfterSeconds", Value::number(seconds));
        }
        if request.finalizing {
            body.insert("finalized", !plan.holds_finalizer);
        }
        Ok(Response { body: body.into(), failure })
    }

    /// Answers a customize call.
    pub fn customize(&self, request: &HookRequest<'_>) -> Result<Value, Masked> {
        let answer = self.definition_of(&request.parent).and_then(|it| customize::answer(self, it, request));
        answer.map_err(|message| self.mask(&message, &request.parent, &Secrets::default()))
    }

    /// Answers a customize call for a parent that must not be expanded, so that a sync follows and can say so.
    ///
    /// A ported hook would take an empty answer for the truth while it is cached, so that gets an error.
    pub fn customize_nothing(&self, request: &HookRequest<'_>, cause: &str) -> Result<Value, Masked> {
        match self.definition_of(&request.parent) {
            Ok(definition) if definition.customizer().is_none() => Ok(literal!({"relatedResources": []})),
            _ => Err(self.mask(cause, &request.parent, &Secrets::default())),
        }
    }

    fn mask(&self, message: &str, parent: &Value, secrets: &Secrets) -> Masked {
        self.catalog.declare_secrets(secrets, &self.config.values);
        secrets.add_documents([parent.clone()]);
        secrets.mask(message)
    }

    fn definition_of(&self, parent: &Value) -> Result<&Definition, String> {
        if parent["metadata"]["uid"].text().is_empty() {
            return Err("the request has no parent with a uid".into());
        }
        let api_version = parent["apiVersion"].text();
        let kind = parent["kind"].text();
        self.catalog.get(api_version, kind).ok_or_else(|| format!("{kind} of {api_version} has no definition here"))
    }
}

fn take_next_step(sync: &Reconcile<'_>, plan: &mut Plan) {
    let obstacle = match State::of(sync, &plan.record) {
        State::Following => return follow::serve(sync, plan),
        State::Storing(name) => kept::store(sync, plan, &name).unwrap_or_else(|failure| failure),
        State::CreatingLoneRun(stored) => kept::create_lone_run(sync, plan, &stored),
        State::RecordingLoneRun(stored) => {
            kept::record(sync, plan, &stored);
            return kept::serve(sync, plan, &stored);
        }
        State::Restarting(earlier_runs) => {
            plan.superseded = earlier_runs;
            NotReady::new(Reason::Restarting, "the earlier run is being deleted")
        }
        State::Recording(stored) => {
            kept::record(sync, plan, &stored);
            NotReady::new(Reason::Freezing, "the expansion is being recorded")
        }
        State::Serving(stored) => return kept::serve(sync, plan, &stored),
        State::Stopped(cause) => cause,
    };
    pause(sync, plan, obstacle);
}

/// Leaves the status, and every child that the plan has not decided on, as they are.
fn pause(sync: &Reconcile<'_>, plan: &mut Plan, obstacle: NotReady) {
    children::keep_all_others(plan, sync.observed);
    plan.status = sync.earlier_status().into();
    plan.obstacles.push(obstacle);
}
