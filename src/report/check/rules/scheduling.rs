//! The rules of label selectors, and of the fields that say where a pod may run.

use super::field::Field;

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "meta.v1.LabelSelector" => field.get("matchLabels").labels(),
        "meta.v1.LabelSelectorRequirement" => {
            field.get("operator").one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
            check_requirement(field);
            field.get("values").items().iter().for_each(Field::label_value);
        }
        "core.v1.NodeSelector" => {
            for term in field.get("nodeSelectorTerms").require().each("matchExpressions") {
                for values in term.each("values") {
                    values.items().iter().for_each(Field::label_value);
                }
            }
        }
        "core.v1.NodeSelectorTerm" => field.get("matchExpressions").items().iter().for_each(check_requirement),
        "core.v1.PreferredSchedulingTerm" | "core.v1.WeightedPodAffinityTerm" => {
            field.get("weight").require().within(1..=100);
        }
        "core.v1.PodAffinityTerm" => {
            field.get("topologyKey").require().qualified_name();
            field.get("namespaces").items().iter().for_each(Field::dns_label);
        }
        "core.v1.Toleration" => check_toleration(field),
        "core.v1.TopologySpreadConstraint" => {
            field.get("maxSkew").require().at_least(1);
            field.get("topologyKey").require();
            field.get("whenUnsatisfiable").require();
            field.get("minDomains").at_least(1);
            if field.get("whenUnsatisfiable").text() == "ScheduleAnyway" {
                field.get("minDomains").forbid("beside ScheduleAnyway");
            }
        }
        _ => {}
    }
}

fn check_requirement(requirement: &Field<'_>) {
    requirement.get("key").require().qualified_name();
    let values = requirement.get("values");
    match requirement.get("operator").require().text() {
        "In" | "NotIn" => {
            values.require();
        }
        operator @ ("Exists" | "DoesNotExist") => values.forbid(&format!("beside the operator {operator}")),
        "Gt" | "Lt" if values.items().len() != 1 => values.refuse("must have exactly one item for Gt and Lt"),
        _ => {}
    }
}

fn check_toleration(toleration: &Field<'_>) {
    toleration.get("key").qualified_name();
    let operator = toleration.get("operator");
    if operator.text() == "Exists" {
        toleration.get("value").forbid("beside the operator Exists");
    } else if toleration.get("key").is_set() {
        toleration.get("value").label_value();
    } else {
        operator.refuse("must be Exists, since the toleration has no key");
    }
    let effect = toleration.get("effect");
    if effect.text() != "NoExecute" && !effect.has_variable() {
        toleration.get("tolerationSeconds").forbid("unless the effect is NoExecute");
    }
}
