//! `Action`: the built-in kind that stands for calls to an outside API.

use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Script;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::k8s::names;
use crate::lang::validate::parse_typed;

pub const KIND: &str = "Action";
/// The key of the ConfigMap that the Job reads.
pub const FILE: &str = "action.yaml";
/// This annotation on the objects that take the results names the only run that may write to them.
pub const WANTED: &str = "krm-expand.dev/action-wanted";
/// This annotation on the same objects names the last run that finished.
pub const DONE: &str = "krm-expand.dev/action-done";
/// This annotation on the ConfigMap names a run that writes, and the seconds that one of its requests may take.
pub const WRITING: &str = "krm-expand.dev/action-writing";
/// This annotation on the same objects holds the Action's name.
pub const NAME: &str = "krm-expand.dev/action";

/// The names of the Job's environment variables.
pub mod variables {
    pub const RUN: &str = "KRM_EXPAND_RUN";
    pub const TOKEN: &str = "KRM_EXPAND_TOKEN";
    pub const CLIENT_ID: &str = "KRM_EXPAND_CLIENT_ID";
    pub const CLIENT_SECRET: &str = "KRM_EXPAND_CLIENT_SECRET";
}

/// Calls to an outside API, made by a Job.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// A module that defines `apply(input, ctx)` and `delete(input, ctx)`.
    pub starlark: Script,
    /// The data that the module is given. It is stored in a ConfigMap, so it must hold no secret.
    #[serde(default)]
    pub input: Value,
    pub endpoint: Endpoint,
    #[serde(default)]
    pub state: State,
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// When to run again and repair drift, as for a CronJob.
    pub schedule: Option<String>,
    #[serde(default)]
    pub results: Results,
    #[serde(default)]
    pub job: Job,
}

/// The only place that requests and credentials go to.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Endpoint {
    /// The base URL, with no user, query or fragment. The module's paths are added to it.
    #[schemars(regex(pattern = r"^https?://[^/?#@\s]+(/[^?#\s]*)?$"))]
    pub url: String,
    /// PEM certificates to trust, in place of the public ones.
    pub ca: Option<String>,
    /// The time limit of one request, in seconds. Default: 30.
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: Option<u64>,
    /// How often a failed request is tried again. Default: 5.
    #[schemars(range(min = 0, max = 20))]
    pub retries: Option<u32>,
    #[serde(default)]
    pub auth: Auth,
}

/// How requests are authenticated. Give at most one of the methods.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    pub bearer: Option<Bearer>,
    pub oauth2: Option<OAuth2>,
    pub aws: Option<Aws>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bearer {
    /// A Secret with the key `token`.
    pub secret: String,
}

/// The client credentials grant.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuth2 {
    /// A Secret with the keys `clientId` and `clientSecret`.
    pub secret: String,
    /// The path of the token endpoint, under the endpoint's URL.
    #[schemars(regex(pattern = "^/"))]
    pub token_path: String,
    pub scope: Option<String>,
}

/// Signature Version 4, with the standard credential chain.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    pub service: String,
    pub region: String,
    /// A Secret of `AWS_*` variables, where there is no workload identity.
    pub secret: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub enum State {
    /// The Job calls `apply`.
    #[default]
    Present,
    /// The Job calls `delete`.
    Absent,
}

/// What the deletion of a live parent does.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// The deletion leaves the outside API as it is.
    #[default]
    Retain,
    /// The deletion waits for a Job that calls `delete`.
    Delete,
}

/// The objects that take what the module returns. The Action makes them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Results {
    /// The name of the ConfigMap. Default: the Action's name and `-results`.
    pub config_map: Option<String>,
    pub secret: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Job {
    /// An image of krm-expand.
    pub image: Option<String>,
    /// An existing account, such as one with a workload identity. By default the Action makes its own.
    pub service_account_name: Option<String>,
    /// The time limit of one run in seconds, waiting included. Default: 1,800.
    #[schemars(range(min = 1, max = 86400))]
    pub deadline_seconds: Option<u64>,
}

impl Endpoint {
    pub fn timeout_seconds(&self) -> u64 {
        self.timeout_seconds.unwrap_or(30)
    }
}

impl Auth {
    /// Returns the name of the Secret that holds the credentials.
    fn secret(&self) -> Option<&str> {
        if let Some(bearer) = &self.bearer {
            return Some(&bearer.secret);
        }
        if let Some(oauth2) = &self.oauth2 {
            return Some(&oauth2.secret);
        }
        self.aws.as_ref()?.secret.as_deref()
    }
}

impl Spec {
    /// Parses and checks the `spec` of a whole Action.
    pub fn of(action: &Value) -> Result<Spec, Vec<FieldError>> {
        let base = FieldPath::of(&["spec"]);
        let spec = parse_typed::<Spec>(&action["spec"])
            .map_err(|problems| problems.into_iter().map(|problem| problem.under(&base)).collect::<Vec<_>>())?;
        let Auth { bearer, oauth2, aws } = &spec.endpoint.auth;
        if usize::from(bearer.is_some()) + usize::from(oauth2.is_some()) + usize::from(aws.is_some()) > 1 {
            let message = "must have only one of `bearer`, `oauth2` and `aws`";
            return Err(vec![FieldError::new(base.key("endpoint").key("auth"), message)]);
        }
        if spec.results.secret.is_some() && spec.results.secret.as_deref() == spec.endpoint.auth.secret() {
            let message = "must not be the Secret of the credentials, since each run replaces all its keys";
            return Err(vec![FieldError::new(base.key("results").key("secret"), message)]);
        }
        Ok(spec)
    }

    /// Returns the name of the ConfigMap that takes the results of the Action called `action`.
    pub fn results_name(&self, action: &str) -> String {
        self.results.config_map.clone().unwrap_or_else(|| names::shorten(&format!("{action}-results"), 63))
    }

    pub fn deadline_seconds(&self) -> u64 {
        self.job.deadline_seconds.unwrap_or(1800)
    }
}
