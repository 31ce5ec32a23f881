//! The Kubernetes objects that run an Action and take its results.

use std::collections::BTreeMap;

use k8s_openapi::Resource;
use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, Job, JobSpec, JobTemplateSpec};
use k8s_openapi::api::core::v1::{
    ConfigMap, ConfigMapVolumeSource, Container, EnvFromSource, EnvVar, EnvVarSource, PodSpec, PodTemplateSpec,
    ResourceRequirements, Secret, SecretEnvSource, SecretKeySelector, ServiceAccount, Volume, VolumeMount,
};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::api::action::{self, Auth, Spec, State, variables};
use crate::api::config::STOCK_IMAGE;
use crate::data::value::{Value, literal};
use crate::k8s::{locked_down_pod, names};

const VOLUME: &str = "action";
const MOUNT_PATH: &str = "/action";
/// The longest name that a CronJob may have.
const MAX_NAME: usize = 52;
const JOB_RETRIES: i32 = 4;
/// The time that a Job gets on top of its runs, for pulling the image and backing off.
const START_UP_SECONDS: u64 = 300;

/// Returns the objects of the Action called `name`. `file` is what the Job reads, and `run` is its hash.
pub fn objects(name: &str, spec: &Spec, file: String, run: &str) -> Vec<Value> {
    // The account and its rights stay from run to run, while each run has a new Job and a new file.
    let stable_name = names::shorten(&format!("{name}-action"), MAX_NAME);
    let run_name = run_name(name, run);
    let mut objects = Vec::new();

    // The results' objects are made here, empty, since the right to create cannot be limited to a name.
    let results_metadata = |object_name: &str| ObjectMeta {
        annotations: Some(BTreeMap::from([(action::NAME.into(), name.into()), (action::WANTED.into(), run.into())])),
        ..named(object_name)
    };
    let results_name = spec.results_name(name);
    objects.push(literal!(ConfigMap { metadata: results_metadata(&results_name), ..Default::default() }));
    let mut rules = vec![right_to_patch::<ConfigMap>(&results_name)];
    if let Some(secret) = &spec.results.secret {
        objects.push(literal!(Secret { metadata: results_metadata(secret), ..Default::default() }));
        rules.push(right_to_patch::<Secret>(secret));
    }

    let account = spec.job.service_account_name.as_ref().unwrap_or(&stable_name);
    if spec.job.service_account_name.is_none() {
        objects.push(literal!(ServiceAccount { metadata: named(account), ..Default::default() }));
    }
    objects.push(literal!(Role { metadata: named(&stable_name), rules: Some(rules) }));
    objects.push(literal!(role_binding(&stable_name, account)));

    objects.push(literal!(ConfigMap {
        metadata: named(&run_name),
        immutable: Some(true),
        data: Some(BTreeMap::from([(action::FILE.into(), file)])),
        ..Default::default()
    }));
    let job = job_spec(spec, account, &run_name, run);
    objects.push(literal!(Job { metadata: named(&run_name), spec: Some(job.clone()), status: None }));
    if let Some(schedule) = &spec.schedule
        && spec.state == State::Present
    {
        objects.push(literal!(cron_job(&run_name, schedule, job)));
    }
    objects
}

/// Returns the name of the Job, and of the ConfigMap that it reads.
pub fn run_name(action: &str, run: &str) -> String {
    format!("{}-{run}", names::shorten(action, MAX_NAME - 1 - run.len()))
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..Default::default() }
}

fn right_to_patch<K: Resource>(name: &str) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![K::GROUP.into()]),
        resources: Some(vec![K::URL_PATH_SEGMENT.into()]),
        resource_names: Some(vec![name.into()]),
        verbs: vec!["get".into(), "patch".into()],
        ..Default::default()
    }
}

/// Binds the Role called `name` to the account.
fn role_binding(name: &str, account: &str) -> RoleBinding {
    let subject = Subject { kind: ServiceAccount::KIND.into(), name: account.into(), ..Default::default() };
    RoleBinding {
        metadata: named(name),
        role_ref: RoleRef { api_group: Role::GROUP.into(), kind: Role::KIND.into(), name: name.into() },
        subjects: Some(vec![subject]),
    }
}

fn cron_job(name: &str, schedule: &str, job: JobSpec) -> CronJob {
    let spec = CronJobSpec {
        schedule: schedule.into(),
        concurrency_policy: Some("Forbid".into()),
        successful_jobs_history_limit: Some(1),
        job_template: JobTemplateSpec { metadata: None, spec: Some(job) },
        ..Default::default()
    };
    CronJob { metadata: named(name), spec: Some(spec), status: None }
}

fn job_spec(spec: &Spec, account: &str, config_map: &str, run: &str) -> JobSpec {
    let volume = Volume {
        name: VOLUME.into(),
        config_map: Some(ConfigMapVolumeSource { name: config_map.into(), ..Default::default() }),
        ..Default::default()
    };
    let pod = PodSpec {
        restart_policy: Some("Never".into()),
        service_account_name: Some(account.into()),
        automount_service_account_token: Some(true),
        volumes: Some(vec![volume]),
        ..locked_down_pod(container(spec, run))
    };
    // Without a deadline, a pod that cannot start would never show as a failure.
    let attempts = JOB_RETRIES as u64 + 1;
    let deadline = attempts * spec.deadline_seconds() + START_UP_SECONDS;
    JobSpec {
        backoff_limit: Some(JOB_RETRIES),
        active_deadline_seconds: Some(deadline as i64),
        template: PodTemplateSpec { metadata: None, spec: Some(pod) },
        ..Default::default()
    }
}

fn container(spec: &Spec, run: &str) -> Container {
    let amount = |resource: &str, quantity: &str| (resource.to_owned(), Quantity(quantity.into()));
    let resources = ResourceRequirements {
        requests: Some(BTreeMap::from([amount("cpu", "10m"), amount("memory", "32Mi")])),
        limits: Some(BTreeMap::from([amount("memory", "256Mi")])),
        ..Default::default()
    };
    let mount =
        VolumeMount { name: VOLUME.into(), mount_path: MOUNT_PATH.into(), read_only: Some(true), ..Default::default() };
    let mut container = Container {
        name: "action".into(),
        image: Some(spec.job.image.as_deref().unwrap_or(STOCK_IMAGE).into()),
        args: Some(vec!["action".into(), "run".into(), format!("{MOUNT_PATH}/{}", action::FILE)]),
        env: Some(environment(&spec.endpoint.auth, run)),
        resources: Some(resources),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        volume_mounts: Some(vec![mount]),
        ..Default::default()
    };
    if let Some(aws) = &spec.endpoint.auth.aws
        && let Some(secret) = &aws.secret
    {
        let secret_ref = SecretEnvSource { name: secret.clone(), optional: None };
        container.env_from = Some(vec![EnvFromSource { secret_ref: Some(secret_ref), ..Default::default() }]);
    }
    container
}

fn environment(auth: &Auth, run: &str) -> Vec<EnvVar> {
    let mut environment = vec![EnvVar { name: variables::RUN.into(), value: Some(run.into()), value_from: None }];
    if let Some(bearer) = &auth.bearer {
        environment.push(from_secret(variables::TOKEN, &bearer.secret, "token"));
    }
    if let Some(oauth2) = &auth.oauth2 {
        environment.push(from_secret(variables::CLIENT_ID, &oauth2.secret, "clientId"));
        environment.push(from_secret(variables::CLIENT_SECRET, &oauth2.secret, "clientSecret"));
    }
    environment
}

fn from_secret(variable: &str, secret: &str, key: &str) -> EnvVar {
    let selector = SecretKeySelector { name: secret.into(), key: key.into(), optional: None };
    let source = EnvVarSource { secret_key_ref: Some(selector), ..Default::default() };
    EnvVar { name: variable.into(), value: None, value_from: Some(source) }
}
