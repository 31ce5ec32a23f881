//! What a changed field means to a cluster, and what of it may be shown.

use super::stored::Versions;
use super::{Change, Difference, immutable, is_under};
use crate::data::value::Value;
use crate::k8s::{group_of, secret};

pub(super) fn describe(difference: &Difference, versions: &Versions<'_>) -> Change {
    let Versions { written_before, written_after, before, after, .. } = versions;
    // An item of a list may have moved, so the other version too decides whether a value is secret.
    let is_secret =
        secret::is_data(written_before, &difference.path) || secret::is_data(written_after, &difference.path);
    let shown = |value: &Value| {
        if is_secret { secret::MASK.into() } else { secret::shown(written_after, &difference.path, value) }
    };
    let replaces = before["metadata"]["name"] != after["metadata"]["name"];
    Change {
        kind: after["kind"].text().to_owned(),
        field: shorten(&difference.label, after),
        old: difference.old.as_ref().map(shown),
        new: difference.new.as_ref().map(shown),
        restarts: restarts_pods(&difference.label, after),
        immutable: !replaces && immutable::is_refused(difference, versions),
        replaces,
    }
}

fn restarts_pods(label: &str, object: &Value) -> bool {
    let is_workload = matches!(
        (group_of(object["apiVersion"].text()), object["kind"].text()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout")
    );
    let spec = &object["spec"];
    let is_held_back = spec["updateStrategy"]["type"].text() == "OnDelete" || spec["paused"] == Value::Bool(true);
    is_workload && is_under(label, "spec.template") && !is_held_back
}

/// Leaves out the path that leads to a container. The container's name stays only if the pod has several.
fn shorten(label: &str, object: &Value) -> String {
    let Some(rest) = label.strip_prefix("spec.template.spec.containers[") else { return label.to_owned() };
    let Some((container, field)) = rest.split_once("].") else { return label.to_owned() };
    let field = field.strip_prefix("resources.").unwrap_or(field);
    if object["spec"]["template"]["spec"]["containers"].items().len() > 1 {
        format!("containers[{container}].{field}")
    } else {
        field.to_owned()
    }
}
