//! Kubernetes label selectors. `kube-core` evaluates their expressions and writes them.
//!
//! The reading is ours, because `kube-core` is too lenient for text that a person wrote. It ignores a misspelt field,
//! which would select every object, and it accepts `In` with no values and `Exists` with some.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::{Expression, SelectorExt};
use serde::{Deserialize, Serialize, Serializer};

use super::names;
use crate::data::value::Value;

/// The two parts of a `kube_core::Selector`, which does not let its expressions be inspected by reference.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map")]
struct WrittenSelector {
    #[serde(default)]
    match_labels: BTreeMap<String, String>,
    #[serde(default)]
    match_expressions: Vec<WrittenExpression>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map")]
struct WrittenExpression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: BTreeSet<String>,
}

#[derive(Debug, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl WrittenExpression {
    fn check(self) -> Result<Expression, String> {
        let WrittenExpression { key, operator, values } = self;
        match operator {
            Operator::In | Operator::NotIn if values.is_empty() => {
                Err(format!("the operator {operator:?} on `{key}` needs values"))
            }
            Operator::Exists | Operator::DoesNotExist if !values.is_empty() => {
                Err(format!("the operator {operator:?} on `{key}` takes no values"))
            }
            Operator::In => Ok(Expression::In(key, values)),
            Operator::NotIn => Ok(Expression::NotIn(key, values)),
            Operator::Exists => Ok(Expression::Exists(key)),
            Operator::DoesNotExist => Ok(Expression::DoesNotExist(key)),
        }
    }
}

/// Reads one term of a selector in kubectl's syntax.
fn parse_term(term: &str) -> Option<Expression> {
    let (key, operator, values) = if let Some((start, list)) = term.split_once('(') {
        let values = list.strip_suffix(')')?.split(',').collect();
        match start.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => (key, Operator::In, values),
            [key, "notin"] => (key, Operator::NotIn, values),
            _ => return None,
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let values: BTreeSet<String> = values.iter().map(|value| value.trim().to_owned()).collect();
    if !names::is_qualified_name(key.trim()) || !values.iter().all(|value| names::is_label_value(value)) {
        return None;
    }
    WrittenExpression { key: key.trim().to_owned(), operator, values }.check().ok()
}

impl Selector {
    /// Parses a selector as `kubectl --selector` takes it.
    pub fn parse_text(text: &str) -> Result<Selector, String> {
        let mut is_in_list = false;
        let is_separator = |character: char| {
            match character {
                '(' => is_in_list = true,
                ')' => is_in_list = false,
                _ => {}
            }
            character == ',' && !is_in_list
        };
        let mut selector = Selector::default();
        for term in text.split(is_separator) {
            let invalid =
                || format!("`{term}` is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY");
            selector.match_expressions.push(parse_term(term.trim()).ok_or_else(invalid)?);
        }
        Ok(selector)
    }

    pub fn parse(selector: &Value) -> Result<Selector, String> {
        let written: WrittenSelector = serde_json::to_value(selector)
            .and_then(serde_json::from_value)
            .map_err(|error| format!("this is not a label selector: {error}"))?;
        let mut match_expressions = Vec::new();
        for expression in written.match_expressions {
            match_expressions.push(expression.check()?);
        }
        Ok(Selector { match_labels: written.match_labels, match_expressions })
    }

    /// Returns the labels that an object must have to match, each with the values that it may have.
    pub fn required_labels(&self) -> Vec<(&str, BTreeSet<&str>)> {
        let mut labels = Vec::new();
        for (key, value) in &self.match_labels {
            labels.push((key.as_str(), BTreeSet::from([value.as_str()])));
        }
        for expression in &self.match_expressions {
            if let Expression::In(key, values) = expression {
                labels.push((key.as_str(), values.iter().map(String::as_str).collect()));
            }
        }
        labels
    }

    pub fn matches(&self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        if !self.match_labels.iter().all(|(key, value)| labels[key].as_str() == Some(value)) {
            return false;
        }
        // `kube-core` needs a copy of the labels, which most selectors can do without.
        if self.match_expressions.is_empty() {
            return true;
        }
        let mut copied_labels = BTreeMap::new();
        for (key, value) in labels.entries() {
            if let Some(text) = value.as_str() {
                copied_labels.insert(key.to_string(), text.to_owned());
            }
        }
        self.match_expressions.iter().all(|expression| expression.matches(&copied_labels))
    }
}

/// A selector is written as Kubernetes' `LabelSelector`.
impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut selector = kube_core::Selector::from_iter(self.match_labels.clone());
        selector.extend(self.match_expressions.clone());
        LabelSelector::from(selector).serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    fn with_expression(operator: &str, values: &[&str]) -> Result<Selector, String> {
        Selector::parse(&literal!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}))
    }

    #[test]
    fn each_operator_selects_as_in_kubernetes() {
        let labels = [literal!({"tier": "web"}), literal!({"tier": "db"}), Value::Null];
        let objects = labels.map(|labels| literal!({"metadata": {"labels": labels}}));
        for (selector, expected) in [
            (with_expression("In", &["web", "api"]), [true, false, false]),
            (with_expression("NotIn", &["web"]), [false, true, true]),
            (with_expression("Exists", &[]), [true, true, false]),
            (with_expression("DoesNotExist", &[]), [false, false, true]),
            (Selector::parse(&literal!({"matchLabels": {"tier": "db"}})), [false, true, false]),
            (Selector::parse(&literal!({})), [true, true, true]),
        ] {
            let selector = selector.unwrap();
            assert_eq!(objects.each_ref().map(|object| selector.matches(object)), expected, "{selector:?}");
        }
    }

    #[test]
    fn kubectls_syntax_gives_the_same_selector_as_the_fields() {
        for (text, operator, values) in [
            ("tier=web", "In", &["web"][..]),
            (" tier == web ", "In", &["web"]),
            ("tier=", "In", &[""]),
            ("tier!=web", "NotIn", &["web"]),
            ("tier in (web, api)", "In", &["api", "web"]),
            ("tier notin(web)", "NotIn", &["web"]),
            ("tier", "Exists", &[]),
            ("!tier", "DoesNotExist", &[]),
        ] {
            assert_eq!(Selector::parse_text(text), with_expression(operator, values), "{text}");
        }
        assert_eq!(Selector::parse_text("team=a,tier in (web,db),!legacy").unwrap().match_expressions.len(), 3);
        for text in ["", "a,", "a b", "a in (b", "a among (b)", "a=b=c", "!a=b", "a>1"] {
            assert!(Selector::parse_text(text).unwrap_err().contains("is none of"), "{text}");
        }
    }

    #[test]
    fn what_kube_core_would_let_through_is_refused() {
        assert_eq!(with_expression("In", &[]).unwrap_err(), "the operator In on `tier` needs values");
        assert_eq!(with_expression("Exists", &["a"]).unwrap_err(), "the operator Exists on `tier` takes no values");
        let error = Selector::parse(&literal!({"matchLabel": {"a": "b"}})).unwrap_err();
        assert!(error.starts_with("this is not a label selector: unknown field `matchLabel`"), "{error}");
    }

    #[test]
    fn a_selector_is_written_back_whole_and_knows_its_required_labels() {
        let written = literal!({
            "matchLabels": {"app": "shop"},
            "matchExpressions": [
                {"key": "tier", "operator": "In", "values": ["api", "web"]},
                {"key": "legacy", "operator": "DoesNotExist"},
            ],
        });
        let selector = Selector::parse(&written).unwrap();
        assert_eq!(literal!(selector), written);
        assert_eq!(selector.required_labels(), [("app", ["shop"].into()), ("tier", ["api", "web"].into())]);
    }
}
