//! The rules of the kinds that run pods.

use super::field::{Field, must_differ};
use super::schedule;
use crate::k8s::Selector;

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "apps.v1.DeploymentSpec" => check_deployment(field),
        "apps.v1.ReplicaSetSpec" => check_controller(field),
        "apps.v1.DaemonSetSpec" => check_daemon_set(field),
        "apps.v1.StatefulSetSpec" => check_stateful_set(field),
        "batch.v1.Job" => check_job_selector(&field.get("spec")),
        "batch.v1.JobSpec" => check_job(field),
        "batch.v1.PodFailurePolicyRule" => field.exactly_one(&["onExitCodes", "onPodConditions"]),
        "batch.v1.PodFailurePolicyOnExitCodesRequirement" => must_differ(&field.get("values").require().items()),
        "batch.v1.CronJobSpec" => check_cron_job(field),
        _ => {}
    }
}

/// Checks what all the kinds share that keep pods running.
fn check_controller(spec: &Field<'_>) {
    spec.get("replicas").at_least(0);
    spec.get("minReadySeconds").at_least(0);
    let selector = spec.get("selector");
    selector.require();
    if selector.value.as_map().is_some_and(|terms| terms.is_empty()) {
        selector.refuse("is empty, so it would select every pod");
    }
    check_selects_template(spec);
    let pod = spec.get("template").get("spec");
    pod.get("restartPolicy").one_of(&["Always"]);
    pod.get("activeDeadlineSeconds").forbid("for pods that are kept running");
    let claims = spec.get("volumeClaimTemplates").each("metadata");
    super::pod::check_mounts(&pod, &claims.iter().map(|metadata| metadata.get("name")).collect::<Vec<_>>());
}

fn check_selects_template(spec: &Field<'_>) {
    let (selector, template) = (spec.get("selector"), spec.get("template"));
    let labels = template.get("metadata").get("labels");
    if selector.is_set()
        && !selector.has_variable()
        && !labels.has_variable()
        && Selector::parse(selector.value).is_ok_and(|parsed| !parsed.matches(template.value))
    {
        let hint = "give the template every label that the selector asks for";
        labels.refuse_with_hint(format!("do not match the selector, {}", selector.value), hint);
    }
}

fn check_deployment(spec: &Field<'_>) {
    check_controller(spec);
    spec.get("revisionHistoryLimit").at_least(0);
    let deadline = spec.get("progressDeadlineSeconds");
    if deadline.int().is_some_and(|seconds| seconds <= spec.get("minReadySeconds").int().unwrap_or(0)) {
        deadline.refuse("must be greater than `minReadySeconds`");
    }
    let strategy = spec.get("strategy");
    let rolling = strategy.get("rollingUpdate");
    if strategy.get("type").text() == "Recreate" {
        rolling.forbid("if the type is Recreate");
        return;
    }
    let unavailable = rolling.get("maxUnavailable").count_or_percent(Some(100));
    if rolling.get("maxSurge").count_or_percent(None) == Some(0) && unavailable == Some(0) {
        rolling.refuse("cannot have 0 for both `maxUnavailable` and `maxSurge`");
    }
}

fn check_daemon_set(spec: &Field<'_>) {
    check_controller(spec);
    spec.get("revisionHistoryLimit").at_least(0);
    let strategy = spec.get("updateStrategy");
    if strategy.get("type").text() != "RollingUpdate" {
        return;
    }
    let rolling = strategy.get("rollingUpdate");
    if let Some(unavailable) = rolling.get("maxUnavailable").count_or_percent(Some(100))
        && let Some(surge) = rolling.get("maxSurge").count_or_percent(Some(100))
        && (unavailable == 0) == (surge == 0)
    {
        rolling.refuse("must have 0 for exactly one of `maxUnavailable` and `maxSurge`");
    }
}

fn check_stateful_set(spec: &Field<'_>) {
    check_controller(spec);
    spec.get("serviceName").dns_label();
    spec.get("ordinals").get("start").at_least(0);
    for (_, policy) in spec.get("persistentVolumeClaimRetentionPolicy").entries() {
        policy.one_of(&["Retain", "Delete"]);
    }
    let strategy = spec.get("updateStrategy");
    strategy.get("rollingUpdate").get("partition").at_least(0);
    if strategy.get("type").text() == "OnDelete" {
        strategy.get("rollingUpdate").forbid("if the type is OnDelete");
    }
}

fn check_job(spec: &Field<'_>) {
    for name in [
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
        "ttlSecondsAfterFinished",
    ] {
        spec.get(name).at_least(0);
    }
    if spec.get("completionMode").text() == "Indexed" {
        spec.get("completions").require();
    } else {
        for name in ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"] {
            spec.get(name).forbid("unless the completionMode is Indexed");
        }
    }
    let pod = spec.get("template").get("spec");
    super::pod::check_mounts(&pod, &[]);
    for exit_codes in spec.get("podFailurePolicy").get("rules").each("onExitCodes") {
        if !pod.get("initContainers").is_set() {
            exit_codes.get("containerName").refers_to(&pod.get("containers"), "pod's containers");
        }
    }
    let restart_policy = pod.get("restartPolicy");
    if restart_policy.text() == "Always" {
        restart_policy.refuse("must be set to Never or OnFailure in a Job");
    } else if spec.get("podFailurePolicy").is_set() {
        restart_policy.must_be("Never beside a podFailurePolicy", |policy| policy == "Never");
    }
}

fn check_job_selector(spec: &Field<'_>) {
    if spec.get("manualSelector").is_true() {
        spec.get("selector").require();
        check_selects_template(spec);
        return;
    }
    // The server adds labels with the Job's name to the template, and a selector may ask for those.
    let labels = spec.get("template").get("metadata").get("labels");
    for (key, wanted) in spec.get("selector").get("matchLabels").entries() {
        if !key.ends_with("job-name") && !key.ends_with("controller-uid") && labels.get(key).value != wanted.value {
            wanted.refuse_with_hint("selects none of the Job's pods", "leave out the selector; the server makes one");
        }
    }
}

fn check_cron_job(spec: &Field<'_>) {
    let schedule = spec.get("schedule");
    if schedule.require().is_set()
        && let Err(reason) = schedule::check(schedule.text())
    {
        schedule.refuse(reason);
    }
    let is_zone = |name: &str| name.parse::<chrono_tz::Tz>().is_ok();
    spec.get("timeZone").must_be("the name of a time zone, such as Europe/Paris", is_zone);
    for name in ["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"] {
        spec.get(name).at_least(0);
    }
    let job = spec.get("jobTemplate").get("spec");
    job.get("selector").forbid("in a CronJob");
    if job.get("manualSelector").is_true() {
        job.get("manualSelector").forbid("in a CronJob");
    }
}
