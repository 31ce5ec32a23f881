//! What a changed field means to a cluster, and what of it may be shown.

use super::label::{Label, Part};
use super::stored::Versions;
use super::{Change, Difference, immutable};
use crate::data::value::Value;
use crate::diagnostic::secrets::{DocumentSecrets, MASK};
use crate::host::flux::{helm, pruning};
use crate::k8s::group_of;

/// `secrets` are those of the old and the new version.
pub(super) fn describe(difference: &Difference, versions: &Versions<'_>, secrets: &[DocumentSecrets<'_>; 2]) -> Change {
    let Versions { written_after, before, after, .. } = versions;
    let Difference { path, old, new, .. } = difference;
    // An item of a list may have moved, so each version has a say in whether a value is secret.
    let [old_secrets, new_secrets] = secrets;
    let shown = |value: &Value| new_secrets.mask_at(path, &old_secrets.mask_at(path, value));
    let (mut old, mut new) = (old.as_ref().map(shown), new.as_ref().map(shown));
    // The two values differ only in what is masked, so the rest would make them look the same.
    if old == new {
        [old, new] = [old, new].map(|value| value.map(|value| value.map(|_| MASK.into())));
    }
    let replaces = before["metadata"]["name"] != after["metadata"]["name"];
    let skipped = !replaces && pruning::is_never_updated(written_after);
    Change {
        kind: after["kind"].text().to_owned(),
        field: shorten(&difference.label, after),
        old,
        new,
        restarts: !skipped && restarts_pods(&difference.label, after),
        immutable: !skipped && !replaces && immutable::is_refused(difference, versions),
        replaces,
        uninstalls: !skipped && helm::is_uninstalled(before, after, path),
        skipped,
    }
}

fn restarts_pods(label: &Label, object: &Value) -> bool {
    let is_workload = matches!(
        (group_of(object["apiVersion"].text()), object["kind"].text()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout")
    );
    let spec = &object["spec"];
    let is_held_back = spec["updateStrategy"]["type"].text() == "OnDelete" || spec["paused"] == Value::Bool(true);
    is_workload && label.is_under("spec.template") && !is_held_back
}

/// Leaves out the path that leads to a container. The container's name stays only if the pod has several.
fn shorten(label: &Label, object: &Value) -> String {
    let Some([container, field @ ..]) = label.below("spec.template.spec.containers") else { return label.to_string() };
    let field = match field {
        [] => return label.to_string(),
        [Part::Key(key), inside @ ..] if key == "resources" && !inside.is_empty() => inside,
        _ => field,
    };
    let mut parts = Vec::new();
    if object["spec"]["template"]["spec"]["containers"].items().len() > 1 {
        parts.extend([Part::Key("containers".into()), container.clone()]);
    }
    parts.extend_from_slice(field);
    Label(parts).to_string()
}
