//! Brings the status of one ExternalArtifact in line with its source.
//!
//! Each pod of kustomize-controller has a sidecar, and each needs its own copy of the artifact, so there is no leader.
//! The sidecars normally work out the same status, and then only the first one writes it. They can disagree, as in an
//! upgrade or when one cannot download. So each reports an outcome only once, and a failure does not replace another's
//! success. The exception is the sidecar whose kustomize-controller asks for the artifact: it has the last word.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value as Json, json};

use super::alerts::Alerts;
use super::failure::{BACKOFF, Failure};
use super::input::{self, EXTERNAL_ARTIFACT, Input};
use super::job::{Hydrated, Jobs};
use super::metrics::Metrics;
use super::status::{SUCCEEDED, Status};
use super::storage::Storage;
use crate::app::server::log;

/// The API server refuses an event with a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub struct Reconciler {
    client: Client,
    api: Api<DynamicObject>,
    recorder: Recorder,
    alerts: Alerts,
    /// The ExternalArtifacts of the namespace, as the watch has last seen them.
    pub cache: Store<DynamicObject>,
    jobs: Jobs,
    pub storage: Arc<Storage>,
    base_url: String,
    pub metrics: Metrics,
    /// The keys are uids.
    progress: Mutex<HashMap<String, Progress>>,
}

/// What this process remembers of one ExternalArtifact.
#[derive(Default)]
struct Progress {
    last_attempt: Option<Attempt>,
    /// What the status has last been brought in line with.
    reported: Option<Report>,
    /// Is true if this pod's kustomize-controller has asked for the artifact since then.
    is_asked_for: bool,
    api_errors_in_a_row: u32,
}

#[derive(Clone)]
struct Attempt {
    input: Input,
    outcome: Result<Hydrated, Failure>,
    failures_in_a_row: u32,
    retry_at: Option<Instant>,
}

#[derive(Clone, PartialEq)]
struct Report {
    generation: Option<i64>,
    /// It is `None` if the ExternalArtifact leads to no revision of a source.
    input: Option<Input>,
    outcome: Result<Hydrated, Failure>,
}

impl Reconciler {
    pub fn new(
        client: Client,
        namespace: &str,
        cache: Store<DynamicObject>,
        jobs: Jobs,
        alerts: Alerts,
        base_url: String,
        metrics: Metrics,
    ) -> Reconciler {
        let api = input::api_of(&client, namespace, EXTERNAL_ARTIFACT);
        let recorder = Recorder::new(client.clone(), "krm-expand".into());
        let storage = jobs.storage.clone();
        Reconciler {
            client,
            api,
            recorder,
            alerts,
            cache,
            jobs,
            storage,
            base_url,
            metrics,
            progress: Mutex::default(),
        }
    }

    pub async fn reconcile(&self, artifact: &DynamicObject) -> kube::Result<Action> {
        let mut action = Action::await_change();
        if input::is_ours(artifact) {
            action = self.hydrate_and_report(artifact).await?;
            self.with_progress(artifact, |progress| progress.api_errors_in_a_row = 0);
        }
        self.forget_the_unused();
        Ok(action)
    }

    pub fn after_api_error(&self, artifact: &DynamicObject, error: &kube::Error) -> Action {
        let is_conflict = matches!(error, kube::Error::Api(status) if status.code == 409);
        if !is_conflict {
            log::warn("the API server failed", json!({"artifact": artifact.name_any(), "cause": error.to_string()}));
        }
        self.with_progress(artifact, |progress| {
            progress.api_errors_in_a_row += 1;
            Action::requeue(BACKOFF.pause(progress.api_errors_in_a_row - 1))
        })
    }

    pub fn note_request_for(&self, artifact: &DynamicObject) {
        self.with_progress(artifact, |progress| progress.is_asked_for = true);
    }

    async fn hydrate_and_report(&self, artifact: &DynamicObject) -> kube::Result<Action> {
        let generation = artifact.metadata.generation;
        let wanted = Input::read(&self.client, artifact).await?;
        let mut action = Action::await_change();
        let report = match wanted.clone() {
            Err(failure) => Report { generation, input: None, outcome: Err(failure) },
            Ok(input) => {
                let attempt = self.attempt(artifact, &input).await;
                if let Some(time) = attempt.retry_at {
                    action = Action::requeue(time.saturating_duration_since(Instant::now()));
                }
                Report { generation, input: Some(input), outcome: attempt.outcome }
            }
        };

        if self.new_status(artifact, &report).is_some() {
            // Hydrating takes time. The object is read before the source, so that if another sidecar reports a newer
            // revision after this check, the API server refuses our write.
            let Some(latest) = self.api.get_opt(&artifact.name_any()).await? else { return Ok(action) };
            let is_same = latest.uid() == artifact.uid() && latest.metadata.generation == generation;
            if !is_same || !input::is_ours(&latest) || Input::read(&self.client, &latest).await? != wanted {
                return Ok(Action::requeue(Duration::ZERO));
            }
            if let Some(status) = self.new_status(&latest, &report) {
                self.write_status(latest, status, report.input.as_ref()).await?;
            }
        }
        self.with_progress(artifact, |progress| {
            progress.reported = Some(report);
            progress.is_asked_for = false;
        });
        Ok(action)
    }

    /// Returns the last attempt if it still stands, and otherwise hydrates.
    async fn attempt(&self, artifact: &DynamicObject, input: &Input) -> Attempt {
        let last = self.with_progress(artifact, |progress| progress.last_attempt.clone());
        let mut earlier_failures = 0;
        if let Some(last) = last.filter(|last| last.input.has_same_files(input)) {
            let stands = match &last.outcome {
                Ok(hydrated) => self.storage.has(&hydrated.archive.digest),
                Err(_) => last.retry_at.is_none_or(|time| Instant::now() < time && last.input == *input),
            };
            if stands {
                return last;
            }
            earlier_failures = last.failures_in_a_row;
        }

        let start = Instant::now();
        let outcome = self.jobs.run(input, Status::of(artifact)).await;
        let reason = outcome.as_ref().map_or_else(|failure| failure.reason.as_str(), |_| SUCCEEDED);
        self.metrics.count_hydration(reason, start.elapsed());
        let fields = json!({"artifact": input.target.name, "revision": input.revision, "reason": reason});
        let mut attempt = Attempt { input: input.clone(), outcome, failures_in_a_row: 0, retry_at: None };
        match &attempt.outcome {
            Ok(_) => log::info("hydrated", fields),
            Err(failure) => {
                log::warn("cannot hydrate; the status has the details", fields);
                attempt.failures_in_a_row = earlier_failures + 1;
                attempt.retry_at = failure.reason.retry_after(earlier_failures).map(|wait| Instant::now() + wait);
            }
        }
        self.with_progress(artifact, |progress| progress.last_attempt = Some(attempt.clone()));
        attempt
    }

    /// Returns the status to write, or `None` if the present one is right or is another sidecar's to keep.
    fn new_status(&self, artifact: &DynamicObject, report: &Report) -> Option<Json> {
        let status = Status::of(artifact);
        let now = Time(Timestamp::now());
        let wanted = match (&report.input, &report.outcome) {
            (Some(input), Ok(hydrated)) => status.after_success(input, hydrated, &self.base_url, &now),
            (input, Err(failure)) => status.after_failure(input.as_ref(), failure, &now),
            (None, Ok(_)) => return None,
        };
        let (is_news, is_asked_for) = self
            .with_progress(artifact, |progress| (progress.reported.as_ref() != Some(report), progress.is_asked_for));
        let has_this_input = report.input.as_ref().is_some_and(|input| status.has_artifact_of(input));
        let may_write = match report.outcome {
            Ok(_) => is_news || !has_this_input,
            Err(_) if status.is_ready() => !has_this_input,
            Err(_) => is_news,
        };
        if wanted != *status.json() && (may_write || is_asked_for || status.ready().is_null()) {
            Some(wanted)
        } else {
            None
        }
    }

    async fn write_status(&self, mut artifact: DynamicObject, status: Json, input: Option<&Input>) -> kube::Result<()> {
        artifact.data["status"] = status;
        let written = self.api.replace_status(&artifact.name_any(), &PostParams::default(), &artifact).await?;

        self.alerts.post(&written, input.map(|input| input.revision.as_str()));
        let status = Status::of(&written);
        let message = status.ready()["message"].as_str().unwrap_or_default();
        let event = Event {
            type_: if status.is_ready() { EventType::Normal } else { EventType::Warning },
            reason: status.ready()["reason"].as_str().unwrap_or_default().to_owned(),
            note: Some(message[..message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            // The recorder counts events with the same action as repeats of the first, whatever their notes are.
            action: format!("Hydrate {}", written.resource_version().unwrap_or_default()),
            secondary: None,
        };
        let reference = written.object_ref(&input::resource_of(EXTERNAL_ARTIFACT));
        if let Err(error) = self.recorder.publish(&event, &reference).await {
            log::warn("cannot record an event", json!({"artifact": written.name_any(), "cause": error.to_string()}));
        }
        Ok(())
    }

    /// Drops what is remembered of objects that are gone, and the old archives that no longer fit.
    fn forget_the_unused(&self) {
        let ours: Vec<Arc<DynamicObject>> =
            self.cache.state().into_iter().filter(|object| input::is_ours(object)).collect();
        let mut progress = self.lock_progress();
        progress.retain(|uid, _| ours.iter().any(|object| object.metadata.uid.as_ref() == Some(uid)));

        let mut in_use: HashSet<String> = HashSet::new();
        in_use.extend(ours.iter().filter_map(|object| Status::of(object).digest().map(str::to_owned)));
        for attempt in progress.values().filter_map(|progress| progress.last_attempt.as_ref()) {
            if let Ok(hydrated) = &attempt.outcome {
                in_use.insert(hydrated.archive.digest.clone());
            }
        }
        self.metrics.set_not_ready(ours.iter().filter(|object| !Status::of(object).is_ready()).count());
        match self.storage.collect_garbage(&in_use) {
            Ok(bytes) => self.metrics.set_storage_bytes(bytes),
            Err(error) => log::warn("cannot remove old artifacts", json!({"cause": error.to_string()})),
        }
    }

    fn with_progress<T>(&self, artifact: &DynamicObject, work: impl FnOnce(&mut Progress) -> T) -> T {
        work(self.lock_progress().entry(artifact.uid().unwrap_or_default()).or_default())
    }

    fn lock_progress(&self) -> MutexGuard<'_, HashMap<String, Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
