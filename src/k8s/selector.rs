//! Kubernetes label selectors.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::data::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn parse(selector: &Value) -> Result<Selector, String> {
        let parsed: Selector = serde_json::from_str(&selector.to_string()).map_err(|error| {
            format!("this is not a label selector: {}", error.to_string().split(" at line").next().unwrap_or_default())
        })?;
        for Requirement { key, operator, values } in &parsed.match_expressions {
            let needs_values = matches!(operator, Operator::In | Operator::NotIn);
            if needs_values == values.is_empty() {
                let rule = if needs_values { "needs values" } else { "takes no values" };
                return Err(format!("the operator {operator:?} on `{key}` {rule}"));
            }
        }
        Ok(parsed)
    }

    /// Returns the labels that an object must have to match, each with the values that it may have.
    pub fn required_labels(&self) -> Vec<(&str, BTreeSet<&str>)> {
        let mut labels = Vec::new();
        for (key, value) in &self.match_labels {
            labels.push((key.as_str(), BTreeSet::from([value.as_str()])));
        }
        for requirement in &self.match_expressions {
            if requirement.operator == Operator::In {
                labels.push((requirement.key.as_str(), requirement.values.iter().map(String::as_str).collect()));
            }
        }
        labels
    }

    pub fn matches(&self, object: &Value) -> bool {
        let label = |key: &str| object["metadata"]["labels"][key].as_str();
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|Requirement { key, operator, values }| {
                let is_listed = values.iter().any(|value| label(key) == Some(value));
                match operator {
                    Operator::In => is_listed,
                    Operator::NotIn => !is_listed,
                    Operator::Exists => label(key).is_some(),
                    Operator::DoesNotExist => label(key).is_none(),
                }
            })
    }
}
