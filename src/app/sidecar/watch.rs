//! Watches the ExternalArtifacts and the sources of one namespace.

use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use kube::Client;
use kube::api::DynamicObject;
use kube::runtime::{Controller, WatchStreamExt, controller, watcher};
use serde_json::json;
use tokio::sync::mpsc;

use super::input::{EXTERNAL_ARTIFACT, SOURCE_KINDS, api_of, resource_of};
use super::reconcile::Reconciler;
use crate::app::server::{Readiness, log};

/// Has every ExternalArtifact reconciled. There are few of them, and that costs one read for each that is up to date.
#[derive(Clone)]
pub struct Trigger(mpsc::Sender<()>);

impl Trigger {
    pub fn fire(&self) {
        // If the channel is full, a reconcile is due already.
        _ = self.0.try_send(());
    }
}

pub fn controller(client: &Client, namespace: &str) -> (Controller<DynamicObject>, Trigger) {
    let (sender, mut receiver) = mpsc::channel(1);
    let trigger = Trigger(sender);
    // Each kind has a watch with a back-off of its own, so that one whose CRD is missing does not delay the others.
    for kind in SOURCE_KINDS {
        tokio::spawn(watch_sources(client.clone(), namespace.to_owned(), kind, trigger.clone()));
    }
    let artifacts = api_of(client, namespace, EXTERNAL_ARTIFACT);
    let controller = Controller::new_with(artifacts, watcher::Config::default(), resource_of(EXTERNAL_ARTIFACT))
        .reconcile_all_on(stream::poll_fn(move |context| receiver.poll_recv(context)));
    (controller, trigger)
}

async fn watch_sources(client: Client, namespace: String, kind: &'static str, trigger: Trigger) {
    let mut events = pin!(watcher(api_of(&client, &namespace, kind), watcher::Config::default()).default_backoff());
    let mut is_failing = false;
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => {}
            Ok(watcher::Event::InitDone | watcher::Event::Apply(_) | watcher::Event::Delete(_)) => {
                is_failing = false;
                trigger.fire();
            }
            Err(_) if is_failing => {}
            Err(error) => {
                is_failing = true;
                log::warn("cannot watch a kind; trying again", json!({"kind": kind, "cause": error.to_string()}));
            }
        }
    }
}

/// Reconciles for as long as it is polled. The sidecar is ready once it has listed the ExternalArtifacts.
pub async fn run(controller: Controller<DynamicObject>, reconciler: Arc<Reconciler>, readiness: Readiness) {
    let cache = controller.store();
    let results = controller.run(
        |artifact, reconciler| async move { reconciler.reconcile(&artifact).await },
        |artifact, error, reconciler| reconciler.after_api_error(&artifact, error),
        reconciler,
    );
    let reconcile_all = results.for_each(async |result| {
        if let Err(controller::Error::QueueError(error)) = result {
            log::warn("cannot watch ExternalArtifacts; trying again", json!({"cause": error.to_string()}));
        }
    });
    let become_ready = async { readiness.set(cache.wait_until_ready().await.is_ok()) };
    tokio::join!(reconcile_all, become_ready);
}
