//! Finds what the API server would refuse in a CustomResourceDefinition.

mod rules;
mod structure;

use super::for_resource;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::k8s::names;

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<FieldError>,
    /// What the server probably refuses, though we can only estimate it.
    pub warnings: Vec<FieldError>,
}

impl Findings {
    fn refuse(&mut self, field: FieldPath, message: impl Into<String>, hint: &str) {
        self.errors.push(FieldError::new(field, message).hint(hint));
    }
}

/// Returns the path of the schema of the version at `index` in a CRD.
pub fn schema_path(index: usize) -> FieldPath {
    FieldPath::of(&["spec", "versions"]).index(index).key("schema").key("openAPIV3Schema")
}

pub fn check_crd(crd: &Value) -> Findings {
    let mut findings = Findings::default();
    check_names(crd, &mut findings);
    let versions = crd["spec"]["versions"].items();
    let versions_path = FieldPath::of(&["spec", "versions"]);
    if versions.iter().filter(|version| version["storage"] == Value::Bool(true)).count() != 1 {
        findings.refuse(versions_path.clone(), "must have exactly one stored version", "set `storage: true` on one");
    }
    for (index, version) in versions.iter().enumerate() {
        check_printer_columns(version, &versions_path.index(index), &mut findings);
        let path = schema_path(index);
        let Some(openapi) = crd.at(&path) else {
            findings.refuse(path, "is required", "give each version a schema");
            continue;
        };
        structure::check(openapi, &path, &mut findings);
        rules::check(openapi, &for_resource(openapi, &path, &mut Vec::new()), &path, &mut findings);
    }
    findings
}

fn check_names(crd: &Value, findings: &mut Findings) {
    let group = crd["spec"]["group"].text();
    let names = &crd["spec"]["names"];
    let group_path = FieldPath::of(&["spec", "group"]);
    let is_reserved =
        ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(&format!(".{domain}")));
    if !group.contains('.') || !names::is_dns_subdomain(group) {
        findings.refuse(
            group_path,
            "must be a domain with at least one dot",
            "write one such as `platform.example.com`",
        );
    } else if is_reserved && crd["metadata"]["annotations"].get("api-approved.kubernetes.io").is_none() {
        findings.refuse(group_path, "is reserved for APIs that Kubernetes has approved", "use a domain of your own");
    }

    let names_path = FieldPath::of(&["spec", "names"]);
    let mut words =
        vec![(names_path.key("plural"), &names["plural"]), (names_path.key("singular"), &names["singular"])];
    for list in ["shortNames", "categories"] {
        for (index, word) in names[list].items().iter().enumerate() {
            words.push((names_path.key(list).index(index), word));
        }
    }
    for (path, word) in words {
        let text = word.text();
        let is_valid = names::is_dns_label(text) && text.starts_with(|first: char| first.is_ascii_lowercase());
        if !text.is_empty() && !is_valid {
            let hint = "use lower-case letters, digits and `-`, and start with a letter";
            findings.refuse(path, format!("{word} is not a valid name for a resource"), hint);
        }
    }

    let full_name = format!("{}.{group}", names["plural"].text());
    if crd["metadata"]["name"].text() != full_name {
        let message = format!("must be {full_name}");
        findings.refuse(FieldPath::of(&["metadata", "name"]), message, "a CRD is named by its plural and its group");
    }
}

fn check_printer_columns(version: &Value, path: &FieldPath, findings: &mut Findings) {
    for (index, column) in version["additionalPrinterColumns"].items().iter().enumerate() {
        let path = path.key("additionalPrinterColumns").index(index);
        if !matches!(column["type"].text(), "integer" | "number" | "string" | "boolean" | "date") {
            findings.refuse(
                path.key("type"),
                "is not a type of column",
                "use integer, number, string, boolean or date",
            );
        }
        if !column["jsonPath"].text().starts_with('.') {
            findings.refuse(path.key("jsonPath"), "must start with a dot", "write a path such as `.spec.size`");
        }
    }
}
