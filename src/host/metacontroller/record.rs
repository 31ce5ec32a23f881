//! What the hook stores in a parent's `status.expansion`.
//!
//! This is a stored format. Version 2 has no `uids` or `lists`. Version 1 also has no `version`, `outcomes`, `baselines` or `reads`, and its `started` lists
//! only the runs that a sync had seen.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::trial::Rule;
use crate::api::definition::Update;
use crate::data::value::Value;

pub const VERSION: u32 = 3;
/// A new value of this annotation asks for a fresh expansion.
pub const REFRESH: &str = "krm-expand.dev/refresh";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The policy under which the expansion is kept. It is absent under `Always`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<KeptPolicy>,
    /// The digest of the definition that made the children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    /// The name of the snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_digest: Option<String>,
    /// The parent's generation when the snapshot was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The value of the refresh annotation at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<String>,
    /// Whether the parent's runs were started elsewhere.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// Under `Never`, the runs that are never asked for again. Each is named as in `Job shop/nightly`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub started: BTreeSet<String>,
    /// Under `Never`, the uid with which each run was first seen. Only that object is ever released.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uids: BTreeMap<String, String>,
    /// Under `Never`, how each run was seen to end.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outcomes: BTreeMap<String, Outcome>,
    /// For each run that lacks our annotation, the digest of what was asked for when the hook first saw it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub baselines: BTreeMap<String, String>,
    /// The look-ups that the trial run of customize does not reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lists: Option<ListRules>,
}

/// The rules for lists that customize gives, for a parent that reads any.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListRules {
    pub digest: String,
    pub generation: Option<i64>,
    /// Until this Unix time, Metacontroller may still follow earlier rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_until: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum KeptPolicy {
    OnParentChange,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The run succeeded, but did not meet its `readyWhen`.
    NotReady,
}

impl KeptPolicy {
    pub fn of(update: Update) -> Option<KeptPolicy> {
        match update {
            Update::Always => None,
            Update::OnParentChange => Some(KeptPolicy::OnParentChange),
            Update::Never => Some(KeptPolicy::Never),
        }
    }
}

impl Record {
    /// Returns `None` for a parent that this hook has never served.
    pub fn of(parent: &Value) -> Result<Option<Record>, String> {
        let stored = &parent["status"]["expansion"];
        if stored.is_null() {
            return Ok(None);
        }
        match serde_json::from_str::<Record>(&stored.to_string()) {
            Ok(record) if record.version.unwrap_or(1) <= VERSION => Ok(Some(record)),
            // Another hook may have had a field of that name.
            Err(_) if stored["snapshotDigest"].is_null() && stored["definition"].is_null() => Ok(None),
            _ => Err("the parent's status.expansion is damaged, or of a newer format; upgrade the hook".into()),
        }
    }

    /// Whether it names a snapshot, which is then the only one that children may come from.
    pub fn is_frozen(&self) -> bool {
        self.snapshot_digest.is_some()
    }

    /// Returns the policy under which the parent's expansion was kept, while that expansion stands. It holds even if
    /// the definition's own policy has changed since.
    pub fn standing_policy(&self, parent: &Value) -> Option<Update> {
        if !self.is_frozen() {
            return None;
        }
        let metadata = &parent["metadata"];
        let update = if self.update == Some(KeptPolicy::Never) { Update::Never } else { Update::OnParentChange };
        let refresh = metadata["annotations"][REFRESH].text();
        // Removing the annotation asks for nothing.
        let is_refreshed = !refresh.is_empty() && self.refresh.as_deref() != Some(refresh);
        let is_edited = update == Update::OnParentChange && self.generation != metadata["generation"].as_int();
        if (is_refreshed || is_edited) && metadata["deletionTimestamp"].is_null() { None } else { Some(update) }
    }
}
