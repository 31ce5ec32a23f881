//! Shows diagnostics to other programs: as JSON, as annotations for GitHub Actions, and as a report for GitLab.

use std::collections::HashMap;

use super::{Diagnostic, Location, Masked, Severity, Shown};
use crate::data::encoding::sha256;
use crate::data::value::{Map, Value, literal};

impl Shown<'_> {
    /// Returns a list with one entry for each diagnostic. A field that is not known is left out.
    pub fn json(&self) -> Masked<Value> {
        self.secrets.made_of_masked(self.iter().map(Diagnostic::json).collect())
    }

    /// Returns one workflow command for each diagnostic. `in_repository` turns a file's name into its path from the
    /// top of the repository, which GitHub needs to find the line.
    pub fn github_annotations(&self, in_repository: impl Fn(&str) -> String) -> Masked {
        let mut commands = String::new();
        for diagnostic in self.in_order() {
            let mut properties = Vec::new();
            if let Some(Location { file: Some(file), position, .. }) = diagnostic.primary_location() {
                properties.push(format!("file={}", escape_property(&in_repository(&file))));
                if let Some((line, column)) = position {
                    properties.push(format!("line={line},col={column}"));
                }
            }
            properties.push("title=krm-expand".to_owned());
            let text = diagnostic.description();
            let command = if diagnostic.severity == Severity::Info { "notice" } else { diagnostic.severity.name() };
            commands += &format!("::{command} {}::{}\n", properties.join(","), escape_data(&text));
        }
        self.secrets.made_of_masked(commands)
    }

    /// Returns a code quality report. `in_repository` is as for [`Shown::github_annotations`].
    pub fn gitlab_code_quality(&self, in_repository: impl Fn(&str) -> String) -> Masked<Value> {
        let mut issues = Vec::new();
        let mut occurrences: HashMap<String, usize> = HashMap::new();
        for diagnostic in self.in_order() {
            // GitLab needs a path and a line, even for a problem that is in no file.
            let (path, line) = match diagnostic.primary_location() {
                Some(Location { file: Some(file), position, .. }) => {
                    (in_repository(&file), position.map_or(1, |(line, _)| line as i64))
                }
                _ => (".".to_owned(), 1),
            };
            // GitLab shows one issue for each fingerprint, and compares them between branches. So two alike must
            // differ, and one that has only moved to another line must not.
            let identity = format!("{path}\n{}", diagnostic.headline());
            let occurrence = occurrences.entry(identity.clone()).or_default();
            *occurrence += 1;
            let fingerprint = sha256(format!("{identity}\n{occurrence}"));
            let severity = match diagnostic.severity {
                Severity::Error => "major",
                Severity::Warning => "minor",
                Severity::Info => "info",
            };
            issues.push(literal!({
                "description": diagnostic.description(),
                "check_name": "krm-expand",
                "fingerprint": fingerprint,
                "severity": severity,
                "location": {"path": path, "lines": {"begin": line}},
            }));
        }
        self.secrets.made_of_masked(issues.into())
    }
}

impl Diagnostic {
    /// Returns all but the primary location, which a forge shows by itself.
    fn description(&self) -> String {
        let mut text = self.headline();
        for (label, site) in &self.related {
            text += &format!("\n{label}: {}", site.locate());
        }
        if let Some(hint) = &self.0.hint {
            text += &format!("\nhint: {hint}");
        }
        text
    }

    fn json(&self) -> Value {
        let mut entry = Map::new();
        entry.insert("severity", self.severity.name());
        entry.insert("message", self.message.as_str());
        if let Some((identity, api_version)) = &self.object {
            let (kind, namespace, name) = (&*identity.kind, &*identity.namespace, &*identity.name);
            entry.insert(
                "object",
                literal!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}),
            );
        }
        if let Some(field) = &self.0.field {
            entry.insert("field", field.as_str());
        }
        if let Some(location) = self.primary_location() {
            add_location(&mut entry, location);
        }
        if let Some(hint) = &self.0.hint {
            entry.insert("hint", hint.as_str());
        }
        if self.count > 1 {
            entry.insert("count", self.count as i64);
        }
        let mut related = Vec::new();
        for (label, site) in &self.related {
            let mut place = Map::new();
            place.insert("label", label.as_str());
            add_location(&mut place, site.locate());
            related.push(Value::from(place));
        }
        entry.insert("related", related);
        entry.into()
    }
}

fn add_location(entry: &mut Map, location: Location) {
    if let Some(file) = location.file {
        entry.insert("file", file);
    }
    if let Some((line, column)) = location.position {
        entry.insert("line", line as i64);
        entry.insert("column", column as i64);
    }
}

/// A line break would end the command, and let the rest of a user's text be read as another.
fn escape_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
