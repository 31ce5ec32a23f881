//! Finds the HelmReleases that a changed chart in the repository reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::Cluster;
use crate::app::project::file::{Files, below};
use crate::data::value::Value;
use crate::data::yaml;
use crate::host::flux::{folder_of, helm, join, prefix_of};
use crate::k8s::Identity;
use crate::report::diff::{Notice, Topic};

const CHART_FILE: &str = "Chart.yaml";

impl Cluster {
    pub fn charts_changed_since(&self, old: &Cluster) -> Vec<Notice> {
        let (old_files, files) = (&old.repository.files, &self.repository.files);
        let charts =
            files.keys().filter(|path| path.rsplit('/').next() == Some(CHART_FILE)).map(|path| folder_of(path));
        let changed: BTreeSet<&str> = charts
            .filter(|chart| !chart_at(old_files, chart).is_null() && has_changed(old_files, files, chart))
            .collect();
        if changed.is_empty() {
            return Vec::new();
        }

        // Any Kustomization may have such a release, so all are built.
        let (units, _) = self.units_of(&Vec::from_iter(0..self.units.len()));
        let objects: Vec<&Value> = units.iter().flat_map(|unit| unit.session.objects()).map(|it| &it.value).collect();
        let mut reached: BTreeMap<String, Vec<Identity>> = BTreeMap::new();
        for release in objects.iter().filter(|object| helm::is_release(object)) {
            for chart in helm::charts_of(release, &objects) {
                let Some(folder) = changed.get(chart.folder.as_str()) else { continue };
                let [before, after] = [old_files, files].map(|files| version_of(&chart_at(files, folder)));
                let message = if before != after {
                    format!("the chart {folder} goes from {before} to {after}, which upgrades its releases")
                } else if chart.follows_revision {
                    format!("the chart {folder} changes, which upgrades its releases")
                } else {
                    format!(
                        "the chart {folder} changes but keeps the version {after}, so Flux does not upgrade its releases"
                    )
                };
                reached.entry(message).or_default().push(Identity::of(release));
            }
        }
        let secrets = &self.session().secrets;
        let notice =
            |(message, objects): (String, _)| Notice { topic: Topic::Chart, message: secrets.mask(&message), objects };
        reached.into_iter().map(notice).collect()
    }
}

/// Returns the content of a chart's `Chart.yaml`, or null if there is none that can be read.
fn chart_at(files: &Files, folder: &str) -> Value {
    let text = files.get(&format!("{}{CHART_FILE}", prefix_of(folder))).and_then(|file| file.text().ok());
    text.and_then(|source| yaml::read_value(&source.text).ok()).unwrap_or_default()
}

fn version_of(chart: &Value) -> String {
    chart["version"].as_str().map_or_else(|| chart["version"].to_string(), str::to_owned)
}

/// A chart also changes with those of its dependencies that are in the repository.
fn has_changed(old_files: &Files, files: &Files, chart: &str) -> bool {
    let mut folders = vec![chart.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        let [before, after] =
            [old_files, files].map(|files| below(files, &folder).map(|(path, file)| (path, file.content().ok())));
        if !before.eq(after) {
            return true;
        }
        for dependency in chart_at(files, &folder)["dependencies"].items() {
            let path = dependency["repository"].text().strip_prefix("file://").and_then(|path| join(&folder, path));
            folders.extend(path.filter(|path| !folders.contains(path)));
        }
        next += 1;
    }
    false
}
