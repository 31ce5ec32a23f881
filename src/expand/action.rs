//! What an `Action` expands into: a Job named by its content, and all that the Job needs.

use super::child::Lineage;
use crate::api::action::{self, DeletionPolicy, Spec, State, variables};
use crate::api::config::STOCK_IMAGE;
use crate::api::definition::Update;
use crate::data::encoding;
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, FieldError};
use crate::engine::starlark::{Modules, Program};
use crate::engine::{ChildOrigin, Outcome, Request};
use crate::expand::definition::{Catalog, action_modules};
use crate::k8s::{API_VERSION, Identity, Object, annotations, locked_down_pod, names};

const RBAC: &str = "rbac.authorization.k8s.io";
const MOUNT: &str = "/action";
/// A CronJob's name has at most 52 characters, and ours end in a dash and a hash.
const MAX_STEM: usize = 41;
const HASH_LENGTH: usize = 10;
const JOB_RETRIES: u64 = 4;

pub fn expand(catalog: &Catalog, lineage: &Lineage<'_>, request: &Request<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    if let Err(errors) = fill(catalog, lineage, request, &mut outcome) {
        outcome.diagnostics.extend(errors);
    }
    outcome
}

fn fill(
    catalog: &Catalog,
    lineage: &Lineage<'_>,
    request: &Request<'_>,
    outcome: &mut Outcome,
) -> Result<(), Vec<Diagnostic>> {
    let action = request.parent;
    let refuse =
        |field: &str, message: &str| vec![FieldError::new(FieldPath::of(&["spec", field]), message).in_object(action)];
    let mut spec = Spec::of(&action.value)
        .map_err(|problems| problems.into_iter().map(|problem| problem.in_object(action)).collect::<Vec<_>>())?;
    let deletes = spec.deletion_policy == DeletionPolicy::Delete;
    if deletes && lineage.chain().any(|above| above.definition.spec.update != Update::Always) {
        return Err(refuse(
            "deletionPolicy",
            "needs `update: Always`, since a kept expansion cannot gain a delete Job",
        ));
    }
    if lineage.is_made_once() {
        let problem = FieldError::new(
            FieldPath::of(&["kind"]),
            "cannot come from a Build kind with `update: Never`, whose results Flux would not update",
        );
        return Err(vec![problem.in_object(action)]);
    }
    // Finalize is also called for a parent that only stops matching its controller's selector.
    let is_deleted = !lineage.root().value["metadata"]["deletionTimestamp"].is_null();
    let is_finalizing = deletes && is_deleted && request.phase.is_finalizing();
    if is_finalizing {
        spec.state = State::Absent;
    }

    let inline;
    let program = match (&lineage.above, &spec.starlark.file) {
        (None, _) => {
            let written = Object { value: lineage.given.clone(), written: action.written.clone() };
            let Some(program) = catalog.action_modules.get(&action_modules::key_of(&written)) else {
                return Err(refuse("starlark", "has no module that can be used"));
            };
            program
        }
        (Some((_, above)), Some(file)) if spec.starlark.source.is_none() => {
            let message = "names a module that was not loaded; write the name in the definition as a constant";
            above.definition.action_modules.get(file).ok_or_else(|| refuse("starlark", message))?
        }
        _ => {
            let nowhere = Modules { file_of: &|_| None, read: &|_| None, config_maps: Vec::new() };
            inline = action_modules::compile_own(action, &nowhere, request.limits).map_err(|error| vec![error])?;
            &inline
        }
    };
    let missing = [("apply", spec.state == State::Present), ("delete", deletes || spec.state == State::Absent)]
        .into_iter()
        .find(|(function, is_needed)| *is_needed && !program.defines(function));
    if let Some((function, _)) = missing {
        return Err(refuse("starlark", &format!("must define `{function}(input, ctx)`")));
    }

    let file = job_file(action, &spec, program).map_err(|message| refuse("starlark", &message))?;
    let run = encoding::sha256(format!("{file}{STOCK_IMAGE}"))[..HASH_LENGTH].to_owned();
    for mut child in objects(action.name(), &spec, &file, &run) {
        request.set_namespace(&mut child).map_err(|problem| vec![problem.in_object(action)])?;
        // Not the results' own mark, which may be that of an earlier delete with the same content.
        if is_finalizing && child["kind"].text() == "Job" {
            let seen = request.cluster.observed(&Identity::of(&child)).unwrap_or_default();
            outcome.holds_finalizer = seen["status"]["succeeded"].as_int().unwrap_or(0) == 0;
        }
        outcome.children.push((child, ChildOrigin::Script));
    }
    Ok(())
}

/// The Action with its modules, as `action run` reads them.
fn job_file(action: &Object, spec: &Spec, program: &Program) -> Result<String, String> {
    let mut own = literal!({"apiVersion": API_VERSION, "kind": action::KIND, "metadata": {"name": action.name()}, "spec": action.value["spec"]});
    own.map_at(&["spec"]).insert("state", if spec.state == State::Absent { "Absent" } else { "Present" });
    if let Some(namespace) = action.value["metadata"].get("namespace") {
        own.map_at(&["metadata"]).insert("namespace", namespace.clone());
    }
    let mut data = Map::new();
    for (key, text) in program.shared_modules() {
        if data.get(key).is_some_and(|other| other.text() != text) {
            return Err(format!("loads two different modules called `{key}`; rename one"));
        }
        data.insert(key, text);
    }
    let labels = literal!({annotations::MODULES_LABEL: "true"});
    let modules = literal!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "modules", "labels": labels}, "data": Value::from(data)});
    Ok(yaml::to_stream([own.sorted(), modules.sorted()].into_iter()))
}

fn objects(action: &str, spec: &Spec, file: &str, run: &str) -> Vec<Value> {
    let object = |api_version: &str, kind: &str, name: &str, body: Value| {
        let mut object = literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        object.deep_merge(&body);
        object
    };
    let (stable, hashed) =
        (names::shorten(&format!("{action}-action"), 52), format!("{}-{run}", names::shorten(action, MAX_STEM)));
    let (mut objects, mut rules) = (Vec::new(), Vec::new());
    // They are made here, empty, since the right to create cannot be limited to a name.
    let targets = [("ConfigMap", Some(spec.results_name(action))), ("Secret", spec.results.secret.clone())];
    for (kind, name) in targets.into_iter().filter_map(|(kind, name)| Some((kind, name?))) {
        objects.push(object(
            "v1",
            kind,
            &name,
            literal!({"metadata": {"annotations": {action::NAME: action, action::WANTED: run}}}),
        ));
        rules.push(literal!({"apiGroups": [""], "resources": [names::plural(&kind.to_lowercase())], "resourceNames": [name], "verbs": ["get", "patch"]}));
    }
    let account = spec.job.service_account_name.as_ref().unwrap_or(&stable);
    if spec.job.service_account_name.is_none() {
        objects.push(object("v1", "ServiceAccount", account, literal!({})));
    }
    let subject = literal!({"kind": "ServiceAccount", "name": account});
    let binding = literal!({"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": stable}, "subjects": [subject]});
    let job = job_spec(spec, account, &hashed, run);
    objects.extend([
        object(&format!("{RBAC}/v1"), "Role", &stable, literal!({"rules": rules})),
        object(&format!("{RBAC}/v1"), "RoleBinding", &stable, binding),
        object("v1", "ConfigMap", &hashed, literal!({"immutable": true, "data": {action::FILE: file}})),
        object("batch/v1", "Job", &hashed, literal!({"spec": job})),
    ]);
    if let Some(schedule) = spec.schedule.as_ref().filter(|_| spec.state == State::Present) {
        let repeat = literal!({"schedule": schedule, "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 1, "jobTemplate": {"spec": job}});
        objects.push(object("batch/v1", "CronJob", &hashed, literal!({"spec": repeat})));
    }
    objects
}

fn job_spec(spec: &Spec, account: &str, config_map: &str, run: &str) -> Value {
    let auth = &spec.endpoint.auth;
    let from = |name: &str, secret: &str, key: &str| literal!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}});
    let mut env = vec![literal!({"name": variables::RUN, "value": run})];
    env.extend(auth.bearer.iter().map(|bearer| from(variables::TOKEN, &bearer.secret, "token")));
    for oauth2 in auth.oauth2.iter() {
        env.push(from(variables::CLIENT_ID, &oauth2.secret, "clientId"));
        env.push(from(variables::CLIENT_SECRET, &oauth2.secret, "clientSecret"));
    }
    let mut container = literal!({
        "name": "action",
        "image": spec.job.image.as_deref().unwrap_or(STOCK_IMAGE),
        "args": ["action", "run", format!("{MOUNT}/{}", action::FILE)],
        "env": env,
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "action", "mountPath": MOUNT, "readOnly": true}],
    });
    if let Some(secret) = auth.aws.as_ref().and_then(|aws| aws.secret.as_ref()) {
        container.make_map().insert("envFrom", literal!([{"secretRef": {"name": secret}}]));
    }
    let mut pod = locked_down_pod(container);
    pod.deep_merge(&literal!({
        "restartPolicy": "Never",
        "serviceAccountName": account,
        "automountServiceAccountToken": true,
        "volumes": [{"name": "action", "configMap": {"name": config_map}}],
    }));
    // Without a deadline, a pod that cannot start would never show as a failure.
    let deadline = (JOB_RETRIES + 1) * spec.deadline_seconds() + 300;
    literal!({"backoffLimit": JOB_RETRIES, "activeDeadlineSeconds": deadline, "template": {"spec": pod}})
}
