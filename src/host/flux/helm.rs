//! What helm-controller makes of a HelmRelease. Nothing here renders a chart.

use super::{SourceRef, join, namespace_of};
use crate::data::value::{FieldPath, Value};
use crate::k8s::group_of;

pub fn is_release(object: &Value) -> bool {
    object["kind"].text() == "HelmRelease" && group_of(object["apiVersion"].text()) == "helm.toolkit.fluxcd.io"
}

/// Whether a change of `field` has the controller uninstall the release, and install it anew.
pub fn is_uninstalled(before: &Value, after: &Value, field: &FieldPath) -> bool {
    let differs = |of: fn(&Value) -> String| of(before) != of(after);
    match field.to_string().as_str() {
        _ if !is_release(after) => false,
        "spec.releaseName" => differs(release_name),
        "spec.targetNamespace" => differs(release_name) || differs(|it| namespace_at(it, "targetNamespace")),
        "spec.storageNamespace" => differs(|it| namespace_at(it, "storageNamespace")),
        "spec.chart.spec.chart" => {
            // Of a chart in a repository we have only the path, whose end is its name by custom.
            let name = |release: &Value| {
                let chart = release["spec"]["chart"]["spec"]["chart"].text().trim_end_matches('/');
                chart.rsplit('/').next().unwrap_or(chart).to_owned()
            };
            let is_in_place = after["spec"]["upgrade"]["chartNameChangeStrategy"].text() == "InPlaceUpdate";
            !is_in_place && !name(before).is_empty() && !name(after).is_empty() && differs(name)
        }
        _ => false,
    }
}

fn release_name(release: &Value) -> String {
    let (spec, name) = (&release["spec"], release["metadata"]["name"].text());
    match (spec["releaseName"].text(), spec["targetNamespace"].text()) {
        ("", "") => name.to_owned(),
        ("", namespace) => format!("{namespace}-{name}"),
        (given, _) => given.to_owned(),
    }
}

fn namespace_at(release: &Value, field: &str) -> String {
    let given = release["spec"][field].as_str().filter(|namespace| !namespace.is_empty());
    given.unwrap_or(release["metadata"]["namespace"].text()).to_owned()
}

/// A chart that a release takes from a folder of a source.
pub struct ChartInSource {
    pub folder: String,
    /// The release is upgraded at each new revision, rather than at each new version of the chart.
    pub follows_revision: bool,
}

/// `objects` are those of the cluster, among which a `chartRef` is looked for.
pub fn charts_of(release: &Value, objects: &[&Value]) -> Vec<ChartInSource> {
    let reference = &release["spec"]["chartRef"];
    if reference.is_null() {
        return Vec::from_iter(chart_in(&release["spec"]["chart"]["spec"]));
    }
    let wanted = SourceRef::read(reference, release);
    let mut charts = Vec::new();
    for object in objects {
        if object["kind"].text() == "HelmChart" && SourceRef::to(object) == wanted {
            charts.extend(chart_in(&object["spec"]));
        }
        for artifact in
            object["spec"]["artifacts"].items().iter().filter(|_| object["kind"].text() == "ArtifactGenerator")
        {
            if SourceRef::new("ExternalArtifact", namespace_of(object), artifact["name"].text()) != wanted {
                continue;
            }
            for copy in artifact["copy"].items() {
                // The source's alias comes first, and a wildcard may come last.
                let parts = copy["from"].text().split('/').skip(1).take_while(|part| !part.contains('*'));
                let folder = join("", &parts.collect::<Vec<_>>().join("/"));
                charts.extend(folder.map(|folder| ChartInSource { folder, follows_revision: true }));
            }
        }
    }
    charts
}

fn chart_in(spec: &Value) -> Option<ChartInSource> {
    let has_folders = matches!(spec["sourceRef"]["kind"].text(), "GitRepository" | "Bucket");
    let folder = join("", spec["chart"].text()).filter(|_| has_folders)?;
    Some(ChartInSource { folder, follows_revision: spec["reconcileStrategy"].text() == "Revision" })
}
