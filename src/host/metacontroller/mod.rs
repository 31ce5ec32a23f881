//! Expansion in a cluster: from one Metacontroller request to its response.
//!
//! No state is kept between calls. Requests may be stale or repeated, and any write that a response asks for may be
//! lost. `kept` and `launch` say how an expansion stays whole, and a job runs once, in spite of that.

mod actions;
mod admit;
mod children;
mod compare;
mod conditions;
mod customize;
mod follow;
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
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;

pub use conditions::Reason;
pub use methods::update_method;
pub use request::HookRequest;

use crate::api::config::Config;
use crate::api::definition::Update;
use crate::data::value::{Map, Value};
use crate::diagnostic::{Masked, Secrets};
use crate::expand::definition::{Catalog, Definition};
use observed::Observed;
use reconcile::Reconcile;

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
        let definition = self.definition_of(&request.parent)?;
        let observed = Observed::new(self, definition, request)?;
        let sync = Reconcile::new(self, definition, request, &observed)?;
        let mut plan = match sync.update {
            Update::Always => follow::plan(&sync),
            Update::OnParentChange | Update::Never => kept::plan(&sync),
        };
        methods::pace_replacements(&sync, &mut plan);
        let finished_actions = actions::report(&mut plan, &observed);
        runs::report_failures(&mut plan, &observed, &finished_actions);
        plan.record.reads = customize::late_reads(&sync, &plan);

        let (status, failure) = conditions::status(&plan, &sync, now);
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
