//! Carries out an `Action`.

mod auth;
mod aws;
mod credentials;
mod endpoint;
mod http;
pub mod replay;
mod results;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::api::action::{KIND, Spec, State, variables};
use crate::api::config::Limits;
use crate::app::io::files;
use crate::app::io::net;
use crate::data::value::{Map, Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::diagnostic::{Masked, Secrets};
use crate::engine::starlark::{Modules, Outside, Program};
use crate::expand::definition::action_modules::compile_own;
use crate::k8s::{GROUP, Object};
use endpoint::Endpoint;
use results::Store;

/// The environment variables whose values must never be shown.
const SECRET_VARIABLES: [&str; 4] =
    [variables::TOKEN, variables::CLIENT_SECRET, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// A shorter secret result, such as a user's name, may rightly be part of a public result too.
const MIN_CREDENTIAL_LENGTH: usize = 16;

pub struct Action {
    object: Object,
    spec: Spec,
    program: Program,
}

/// What the module's `apply` or `delete` returned.
#[derive(Default)]
struct Returned {
    results: Map,
    secrets: Map,
}

impl Action {
    /// Compiles the one Action among `objects`. The others may be ConfigMaps of modules.
    pub fn among(objects: &[Object]) -> Result<Action> {
        let actions: Vec<&Object> = objects.iter().filter(|object| object.is(GROUP, KIND)).collect();
        let [object] = actions[..] else { bail!("the file must hold one Action, but has {}", actions.len()) };
        let spec = Spec::of(&object.value).map_err(|errors| {
            let mut diagnostics = Diagnostics::default();
            diagnostics.add_problems(errors, object);
            diagnostics
        })?;
        let modules = Modules {
            file_of: &|object| object.file().map(ToOwned::to_owned),
            read: &|file| if file.is_file() { Some(files::read(file)) } else { None },
            config_maps: objects.iter().filter(|object| Modules::is_module(object)).collect(),
        };
        let program = compile_own(object, &modules, &Limits::default()).map_err(Diagnostics::from)?;
        Ok(Action { object: object.clone(), spec, program })
    }

    /// Returns what to print. Neither that, nor what goes to `log`, nor an error holds a credential.
    pub fn run(&self, is_plan: bool, log: &dyn Fn(Masked)) -> Result<Masked> {
        let secrets = Secrets::default();
        for name in SECRET_VARIABLES {
            if let Ok(value) = std::env::var(name) {
                secrets.add(&value);
            }
        }
        match self.run_unredacted(is_plan, &secrets, &|line| log(secrets.mask(&line))) {
            Ok(text) => Ok(secrets.mask(&text)),
            Err(error) => Err(anyhow!(secrets.mask(&format!("{error:#}")).into_inner())),
        }
    }

    /// Adds each credential that it meets to `secrets`, for the caller to hide.
    fn run_unredacted(&self, is_plan: bool, secrets: &Secrets, log: &dyn Fn(String)) -> Result<String> {
        let runtime = net::runtime()?;
        let store = Store::of_this_job(&self.spec, &self.object.identity(), &runtime)?;
        let earlier_results = match &store {
            Some(store) => store.results(log)?,
            None => literal!({}),
        };
        let before_write = || match &store {
            Some(store) => store.announce_write(),
            None => Ok(()),
        };
        let endpoint = Endpoint::new(&self.spec, is_plan, &runtime, secrets, &before_write, log)?;

        // A plan stops the module with an error, so the plan is looked at before the error is.
        let outcome = self.call_module(&earlier_results, &endpoint);
        if let Some(write) = endpoint.planned_write() {
            return Ok(format!("would {write}\nwhat follows depends on the reply\n"));
        }
        let returned = outcome?;

        for (_, value) in returned.secrets.entries() {
            if value.text().len() >= MIN_CREDENTIAL_LENGTH {
                secrets.add(value.text());
            }
        }
        for (key, value) in returned.results.entries() {
            ensure!(
                !secrets.are_in(value.text()),
                "the result `{key}` holds a credential; return it under \"secrets\""
            );
        }
        if is_plan {
            return Ok("no changes\n".into());
        }
        if let Some(store) = &store {
            store.write(&returned)?;
        } else if !returned.secrets.is_empty() {
            log("the secret results are not shown; only the Job stores them".into());
        }
        Ok(yaml::to_string(&returned.results.into()))
    }

    fn call_module(&self, earlier_results: &Value, outside: &dyn Outside) -> Result<Returned> {
        let function = if self.spec.state == State::Absent { "delete" } else { "apply" };
        ensure!(self.program.defines(function), "the module must define `{function}(input, ctx)`");
        let value = self
            .program
            .act(function, &self.object.identity(), &self.spec.input, earlier_results, outside)
            .map_err(|error| anyhow!(error.one_line()))?;
        let returned = read_returned(&value).with_context(|| format!("the result of `{function}` cannot be used"))?;
        ensure!(
            returned.secrets.is_empty() || self.spec.results.secret.is_some(),
            "`{function}` returned secrets, but `results.secret` names no Secret for them"
        );
        Ok(returned)
    }
}

fn read_returned(value: &Value) -> Result<Returned> {
    ensure!(value.is_null() || value.as_map().is_some(), "it must be a dict or None, but is {}", value.type_name());
    let mut returned = Returned::default();
    for (section, entries) in value.entries() {
        let target = match section.as_str() {
            "results" => &mut returned.results,
            "secrets" => &mut returned.secrets,
            _ => bail!("it may have `results` and `secrets`, but has `{section}`"),
        };
        *target = entries.as_map().cloned().with_context(|| format!("`{section}` must be a dict"))?;
        for (key, entry) in entries.entries() {
            ensure!(entry.as_str().is_some(), "`{key}` in `{section}` must be a string, but is {}", entry.type_name());
        }
    }
    Ok(returned)
}
