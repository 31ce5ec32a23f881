//! Points an error in a generated CRD at the line of the definition that it comes from.

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::{Diagnostic, FieldError, Site};
use crate::expand::definition::Definition;
use crate::lang::validate::schema_path;

/// `definitions` are the versions of the kind, from which `crd` was generated.
pub fn in_definition(error: FieldError, crd: &Value, definitions: &[&Definition]) -> Diagnostic {
    for (index, version) in crd["spec"]["versions"].items().iter().enumerate() {
        let is_its_definition =
            |definition: &&&Definition| definition.spec.schema.api_version == version["name"].text();
        let Some(definition) = definitions.iter().find(is_its_definition) else { continue };
        if let Some(path) = error.field.below(&schema_path(index)) {
            return in_schema(FieldError { field: path, ..error }, definition);
        }
        if let Some(path) = error.field.below(&FieldPath::of(&["spec", "versions"]).index(index)) {
            return under_schema_key(FieldError { field: path, ..error }, definition);
        }
    }
    let in_names = error.field.below(&FieldPath::of(&["spec", "names"]));
    let field = in_names.or(error.field.below(&FieldPath::of(&["spec"]))).unwrap_or_default();
    under_schema_key(FieldError { field, ..error }, definitions[0])
}

/// Places an error whose path starts at the `schema` of the definition.
fn under_schema_key(error: FieldError, definition: &Definition) -> Diagnostic {
    error.under(&definition.draft.base.key("schema")).in_object(&definition.draft.object)
}

/// Places an error whose path starts at the root of the kind's OpenAPI schema.
fn in_schema(error: FieldError, definition: &Definition) -> Diagnostic {
    if definition.spec.schema.open_api_v3_schema.is_some() {
        return under_schema_key(error.under(&FieldPath::of(&["openAPIV3Schema"])), definition);
    }
    // In SimpleSchema, a field is written under its own name, with no keywords around it.
    let mut field = FieldPath::root();
    let mut label = String::new();
    let mut steps = error.field.steps().iter();
    while let Some(Step::Key(keyword)) = steps.next() {
        match keyword.as_str() {
            "properties" if let Some(Step::Key(name)) = steps.next() => {
                field = field.key(name);
                label += &format!(".{name}");
            }
            "items" => label += "[]",
            "additionalProperties" => label += ".*",
            _ => break,
        }
    }
    let draft = &definition.draft;
    let site = Site::field(&draft.object, draft.base.key("schema").join(&field));
    let message = format!("{}: {}", label.trim_start_matches('.'), error.message);
    Diagnostic::error(message).about(&draft.object).at(site).maybe_hint(error.hint)
}
