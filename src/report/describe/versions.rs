//! Checks that the versions of a CRD can do without conversion.
//!
//! Without it, the API server changes only an object's `apiVersion`, and then erases each field that the schema of the
//! new version does not have.

use crate::api::definition::Mode;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::definition::Definition;

const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

pub fn check(crd: &Value, definitions: &[&Definition], diagnostics: &mut Diagnostics) {
    if crd["spec"]["conversion"]["strategy"].text() == "Webhook" {
        return;
    }
    let versions = crd["spec"]["versions"].items();
    let Some(stored) = versions.iter().find(|version| version["storage"] == Value::Bool(true)) else { return };
    let kind = crd["spec"]["names"]["kind"].text();
    let stored_name = stored["name"].text();
    for version in versions {
        let name = version["name"].text();
        if name == stored_name || version["served"] == Value::Bool(false) {
            continue;
        }
        let definition = definitions.iter().find(|definition| definition.spec.schema.api_version == name);
        let draft = &definition.unwrap_or(&definitions[0]).draft;
        let at_version =
            |diagnostic: Diagnostic| diagnostic.about(&draft.object).at(draft.site(&["schema", "apiVersion"]));

        if let Some(fields) = lost_fields(schema_of(version), schema_of(stored)) {
            let error =
                Diagnostic::error(format!("{kind} is stored as {stored_name}, which would lose {fields} of {name}"));
            let hint = "there is no conversion: give both versions these fields with one type, or define a new kind";
            diagnostics.push(at_version(error).hint(hint));
        } else if let Some(fields) = lost_fields(schema_of(stored), schema_of(version)) {
            let warning =
                Diagnostic::warning(format!("an update of a {kind} through {name} erases {fields} of {stored_name}"));
            diagnostics.push(
                at_version(warning).hint(format!("add these fields to {name}, or update only through {stored_name}")),
            );
        }
    }
}

/// Whether a version stays out of a generated CRD, in which `stored` could not hold its fields. That is so for a
/// deprecated version that expands at build time, since its parents need not reach a cluster. If a cluster does hold
/// some, its API server refuses a CRD that lacks their version, so nothing is erased.
pub fn is_left_out(version: &Definition, stored: &Definition, diagnostics: &mut Diagnostics) -> bool {
    if version.spec.schema.deprecated.is_none() || version.spec.mode != Mode::Build {
        return false;
    }
    let Some(fields) = lost_fields(&version.openapi, &stored.openapi) else { return false };
    let message = format!(
        "the CRD of {} leaves out the deprecated {}, since {} cannot hold {fields}",
        version.kind(),
        version.spec.schema.api_version,
        stored.spec.schema.api_version
    );
    let site = version.draft.site(&["schema", "apiVersion"]);
    diagnostics.push(Diagnostic::warning(message).about(&version.draft.object).at(site));
    true
}

fn schema_of(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

/// Lists the fields of the version `from` that the version `to` cannot hold. The hook rewrites the status, so that
/// does not count.
fn lost_fields(from: &Value, to: &Value) -> Option<String> {
    let mut schema = from.clone();
    for key in ["apiVersion", "kind", "metadata", "status"] {
        schema.map_at(&["properties"]).remove(key);
    }
    let mut lost = Vec::new();
    collect_lost(&schema, to, &FieldPath::root(), &mut lost);
    let names: Vec<String> = lost.iter().map(|field| format!("`{field}`")).collect();
    if names.is_empty() { None } else { Some(names.join(", ")) }
}

fn collect_lost(from: &Value, to: &Value, path: &FieldPath, lost: &mut Vec<FieldPath>) {
    let keeps_unknown = |schema: &Value| schema[PRESERVE_UNKNOWN] == Value::Bool(true);
    let is_same_type = match (from["type"].text(), to["type"].text()) {
        (_, "") | ("integer", "number") => true,
        (from, to) => from == to,
    };
    if to.is_null() || !is_same_type || keeps_unknown(from) && !keeps_unknown(to) {
        return lost.push(path.clone());
    }
    let mut compare = |from: &Value, to_field: &Value, path: FieldPath| {
        if !(from.is_null() || to_field.is_null() && keeps_unknown(to)) {
            collect_lost(from, to_field, &path, lost);
        }
    };
    for (key, field) in from["properties"].entries() {
        compare(field, to["properties"].get(key).unwrap_or(&to["additionalProperties"]), path.key(key));
    }
    compare(&from["additionalProperties"], &to["additionalProperties"], path.clone());
    compare(&from["items"], &to["items"], path.index(0));
}
