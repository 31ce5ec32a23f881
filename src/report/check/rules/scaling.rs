//! The rules of autoscalers, quotas and disruption budgets.

use super::field::Field;

/// Each type of metric, with the field that describes it.
const METRIC_SOURCES: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "autoscaling.v1.HorizontalPodAutoscalerSpec" | "autoscaling.v2.HorizontalPodAutoscalerSpec" => {
            // A feature gate allows a minimum of 0, and only with a metric that does not come from the pods.
            let is_from_outside = |metric: &Field<'_>| matches!(metric.text(), "Object" | "External");
            let may_be_zero = field.get("metrics").each("type").iter().any(is_from_outside);
            field.get("minReplicas").at_least(if may_be_zero { 0 } else { 1 });
            field.get("maxReplicas").require().at_least(field.get("minReplicas").int().unwrap_or(1).max(1));
            field.get("targetCPUUtilizationPercentage").at_least(1);
            let target = field.get("scaleTargetRef");
            if target.is_set() && target.get("kind").text() != "ReplicationController" {
                target.get("apiVersion").require().must_be("a group and a version", |text| text.contains('/'));
            }
        }
        "autoscaling.v1.CrossVersionObjectReference" | "autoscaling.v2.CrossVersionObjectReference" => {
            field.get("kind").require().path_segment();
            field.get("name").require().path_segment();
        }
        "autoscaling.v2.MetricSpec" => check_metric(field),
        "autoscaling.v2.MetricIdentifier" => field.get("name").require().path_segment(),
        "autoscaling.v2.ResourceMetricSource" | "autoscaling.v2.ContainerResourceMetricSource" => {
            field.get("name").require();
            field.get("target").exactly_one(&["averageUtilization", "averageValue"]);
        }
        "autoscaling.v2.PodsMetricSource" => {
            field.get("target").get("averageValue").require();
        }
        "autoscaling.v2.ExternalMetricSource" => field.get("target").exactly_one(&["value", "averageValue"]),
        "autoscaling.v2.MetricTarget" => check_target(field),
        "autoscaling.v2.HPAScalingRules" => {
            field.get("stabilizationWindowSeconds").within(0..=3600);
            field.get("selectPolicy").one_of(&["Max", "Min", "Disabled"]);
        }
        "autoscaling.v2.HPAScalingPolicy" => {
            field.get("type").require().one_of(&["Pods", "Percent"]);
            field.get("value").require().at_least(1);
            field.get("periodSeconds").require().within(1..=1800);
        }
        "core.v1.ResourceQuotaSpec" => {
            for (_, amount) in field.get("hard").entries() {
                amount.not_negative();
            }
        }
        "policy.v1.PodDisruptionBudgetSpec" => {
            field.get("minAvailable").count_or_percent(Some(100));
            field.get("maxUnavailable").count_or_percent(Some(100));
            if field.get("minAvailable").is_set() {
                field.get("maxUnavailable").forbid("beside minAvailable");
            }
        }
        _ => {}
    }
}

fn check_metric(metric: &Field<'_>) {
    let metric_type = metric.get("type");
    metric_type.require().one_of(&METRIC_SOURCES.map(|(name, _)| name));
    let Some((_, own_source)) = METRIC_SOURCES.iter().find(|(name, _)| *name == metric_type.text()) else { return };
    metric.get(own_source).require();
    for (_, source) in METRIC_SOURCES.iter().filter(|(_, source)| source != own_source) {
        metric.get(source).forbid(&format!("for a metric of the type {}", metric_type.text()));
    }
}

fn check_target(target: &Field<'_>) {
    target.get("type").require().one_of(&["Utilization", "Value", "AverageValue"]);
    target.get("averageUtilization").at_least(1);
    for amount in [target.get("value"), target.get("averageValue")] {
        if amount.quantity().is_some_and(|quantity| quantity.sign() <= 0) {
            amount.refuse("must be above zero");
        }
    }
}
