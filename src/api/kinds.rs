//! krm-expand's own kinds, and the JSON Schemas that editors use for them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{action, config, definition, library, policy};
use crate::data::value::{Value, literal};
use crate::k8s::API_VERSION;
use crate::lang::validate::{Envelope, json_schema};

pub const PACKAGE: &str = "Package";

/// Names a folder of definitions and gives it a version.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Package {
    /// A semantic version, such as `1.4.0` or `2.0.0-rc.1`.
    pub version: String,
    pub description: Option<String>,
}

/// One of our kinds, with the function that generates its schema.
pub struct Kind {
    pub name: &'static str,
    generate: fn() -> Value,
}

pub const ALL: &[Kind] = &[
    Kind { name: definition::KIND, generate: json_schema::<Envelope<definition::Spec>> },
    Kind { name: library::KIND, generate: json_schema::<Envelope<library::Spec>> },
    Kind { name: policy::KIND, generate: json_schema::<Envelope<policy::Spec>> },
    Kind { name: config::KIND, generate: json_schema::<Envelope<config::Config>> },
    Kind { name: action::KIND, generate: json_schema::<Envelope<action::Spec>> },
    Kind { name: PACKAGE, generate: json_schema::<Envelope<Package>> },
];

impl Kind {
    pub fn json_schema(&self) -> Value {
        let mut schema = (self.generate)();
        schema.make_map().remove("description");
        schema.deep_merge(&literal!({
            "title": self.name,
            "properties": {"apiVersion": {"const": API_VERSION}, "kind": {"const": self.name}},
        }));
        schema
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn published_schemas_are_current() {
        for kind in ALL {
            let file = format!("{}/fn-config/schemas/{}.json", env!("CARGO_MANIFEST_DIR"), kind.name.to_lowercase());
            let generated = serde_json::to_string_pretty(&kind.json_schema()).unwrap() + "\n";
            if std::env::var_os("UPDATE").is_some() {
                std::fs::write(&file, &generated).unwrap();
            }
            assert_eq!(std::fs::read_to_string(&file).unwrap(), generated, "run the tests with UPDATE=1");
        }
    }
}
