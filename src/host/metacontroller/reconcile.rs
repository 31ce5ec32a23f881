//! What one sync starts from, and what it decides.

use k8s_openapi::jiff::Timestamp;

use super::conditions::{NotReady, Reason};
use super::observed::Observed;
use super::record::{self, KeptPolicy, Record};
use super::{Hook, HookRequest, adoption, runs};
use crate::api::definition::Update;
use crate::data::value::{Map, Value};
use crate::diagnostic::{Masked, Secrets};
use crate::engine::{Cluster, Live, Phase};
use crate::expand::definition::Definition;
use crate::expand::{ParentExpander, ParentResult};
use crate::k8s::{Identity, Object};

pub struct Reconcile<'a> {
    pub hook: &'a Hook<'a>,
    pub definition: &'a Definition,
    pub request: &'a HookRequest<'a>,
    pub observed: &'a Observed<'a>,
    pub parent: Object,
    /// The parent's `status.expansion`, if this hook has served it before.
    pub stored: Option<Record>,
    /// The policy of the parent's kept expansion while that stands, and otherwise the definition's.
    pub update: Update,
    pub now: Timestamp,
    secrets: Secrets,
}

pub struct Plan {
    /// Metacontroller deletes every observed child that is not in this list.
    pub children: Vec<Value>,
    /// The observed children that are left out on purpose, even while all others are kept.
    pub superseded: Vec<Identity>,
    /// The wanted forms of the children that are updated one at a time.
    pub rolling_updates: Vec<Value>,
    /// The part of the status that comes from the definition.
    pub status: Value,
    pub record: Record,
    /// Everything that keeps the parent from being ready.
    pub obstacles: Vec<NotReady>,
    pub resync_after: Option<f64>,
    pub holds_finalizer: bool,
}

impl Plan {
    /// Starts a plan that has no children yet, and that carries the stored record over.
    pub fn new(sync: &Reconcile<'_>) -> Plan {
        let mut record = sync.stored.clone().unwrap_or_default();
        // A frozen record of version 1 stays so until `ticket` has migrated it.
        if !record.is_frozen() {
            record.version = Some(record::VERSION);
            if sync.update != Update::Always {
                record.adopted |= sync.update == Update::Never && adoption::is_adopted(sync);
                record.update = KeptPolicy::of(sync.update);
            }
        }
        runs::update_baselines(sync, &mut record);
        Plan {
            children: Vec::new(),
            superseded: Vec::new(),
            rolling_updates: Vec::new(),
            status: Value::Null,
            record,
            obstacles: Vec::new(),
            resync_after: None,
            holds_finalizer: false,
        }
    }

    pub fn report(&mut self, reason: Reason, message: impl Into<String>) {
        self.obstacles.push(NotReady::new(reason, message));
    }
}

impl<'a> Reconcile<'a> {
    pub fn new(
        hook: &'a Hook<'a>,
        definition: &'a Definition,
        request: &'a HookRequest<'a>,
        observed: &'a Observed<'a>,
        now: Timestamp,
    ) -> Result<Reconcile<'a>, String> {
        let stored = Record::of(&request.parent)?;
        let standing = match &stored {
            Some(record) if record.is_frozen() => record.standing_policy(&request.parent),
            // A run may have been started from the snapshot, though the status does not say so yet.
            Some(record) if record.update == Some(KeptPolicy::Never) && !observed.bookkeeping.is_empty() => {
                Some(Update::Never)
            }
            _ => None,
        };
        Ok(Reconcile {
            hook,
            definition,
            request,
            observed,
            parent: Object::made(request.parent.clone()),
            stored,
            update: standing.unwrap_or(definition.spec.update),
            now,
            secrets: Secrets::default(),
        })
    }

    pub fn metadata(&self) -> &Value {
        &self.parent.value["metadata"]
    }

    /// Returns the generation for which a hook, this one or another, has last written the status.
    pub fn served_generation(&self) -> Option<i64> {
        self.parent.value["status"]["observedGeneration"].as_int().filter(|generation| *generation > 0)
    }

    /// Returns the fields that the definition has put in the status before.
    pub fn earlier_status(&self) -> Map {
        let mut status = self.parent.value["status"].as_map().cloned().unwrap_or_default();
        for key in ["conditions", "expansion", "observedGeneration"] {
            status.remove(key);
        }
        status
    }

    /// This is not the same as finalizing, which also happens when a parent stops matching the controller's selector.
    pub fn is_being_deleted(&self) -> bool {
        !self.metadata()["deletionTimestamp"].is_null()
    }

    pub fn expand(&self, cluster: &dyn Cluster, phase: Phase<'_>) -> ParentResult<'a> {
        let mut result = ParentExpander::new(self.hook.catalog, self.hook.config, cluster, phase)
            .expand(&self.parent, self.definition);
        self.secrets.add_documents(std::mem::take(&mut result.with_secrets));
        result
    }

    /// A message may quote what it could not use, and that may have come from a Secret.
    pub fn mask(&self, message: &str) -> Masked {
        let observed = self.observed.children.iter().chain(&self.observed.related);
        self.secrets
            .add_documents(observed.filter(|it| it.identity.kind == "Secret").map(|secret| secret.whole().clone()));
        self.hook.mask(message, &self.parent.value, &self.secrets)
    }

    pub fn live(&self) -> Live<'a> {
        Live { children: self.observed.children_for_scripts(), finalizing: self.request.finalizing }
    }
}
