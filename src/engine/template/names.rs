//! kro's rules for resource ids and iterator names.

use crate::api::definition::Dialect;
use crate::data::value::FieldPath;
use crate::diagnostic::FieldError;

const RESERVED: &str = "apiVersion context dependency dependencies each externalRef externalReference externalRefs \
    externalReferences graph instance item items kind kro metadata namespace object resource resourcegraphdefinition \
    resourceGraphDefinition resources root runtime schema self serviceAccountName spec status this variables vars \
    version true false null in as break const continue else for function if import let loop package return var void while";

pub fn is_reserved(name: &str, dialect: Dialect) -> bool {
    RESERVED.split_whitespace().any(|word| word == name) || (name == "values" && dialect == Dialect::Expander)
}

/// `is_taken` says whether the name is already in use where this one would be visible.
pub fn check_name(name: &str, is_taken: bool, dialect: Dialect, path: FieldPath) -> Option<FieldError> {
    let is_lower_camel_case = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let message = if !is_lower_camel_case {
        "must be in lowerCamelCase, with letters and digits only"
    } else if is_reserved(name, dialect) {
        "is a reserved word"
    } else if is_taken {
        "is already in use"
    } else {
        return None;
    };
    Some(FieldError::new(path, format!("`{name}` {message}")).hint("choose another name"))
}
