//! Carries out an `Action`.

mod auth;
mod aws;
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
use crate::diagnostic::Diagnostics;
use crate::diagnostic::secrets::Secrets;
use crate::engine::starlark::{Modules, Outside, Program};
use crate::expand::definition::action_modules::compile_own;
use crate::k8s::{GROUP, Object};
use endpoint::Endpoint;
use results::Store;

pub struct Action {
    object: Object,
    spec: Spec,
    program: Program,
}

/// What a module gave back.
#[derive(Default)]
struct Returned {
    results: Map,
    secrets: Map,
}

impl Action {
    /// `objects` are one Action, and perhaps ConfigMaps of modules.
    pub fn among(objects: &[Object]) -> Result<Action> {
        let actions: Vec<&Object> = objects.iter().filter(|object| object.is(GROUP, KIND)).collect();
        let [object] = actions[..] else { bail!("the file must hold one Action, but has {}", actions.len()) };
        let spec = Spec::of(&object.value).map_err(|problems| {
            let mut diagnostics = Diagnostics::default();
            diagnostics.add_problems(problems, object);
            diagnostics
        })?;
        let modules = Modules {
            file_of: &|object| object.file().map(ToOwned::to_owned),
            read: &|file| file.is_file().then(|| files::read(file)),
            config_maps: objects.iter().filter(|object| Modules::is_module(object)).collect(),
        };
        let program = compile_own(object, &modules, &Limits::default()).map_err(Diagnostics::from)?;
        Ok(Action { object: object.clone(), spec, program })
    }

    /// Returns what to print. Neither that, nor what goes to `log`, nor an error holds a credential.
    pub fn run(&self, is_plan: bool, log: &dyn Fn(String)) -> Result<String> {
        let secrets = Secrets::default();
        let names = [variables::TOKEN, variables::CLIENT_SECRET, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        names.into_iter().flat_map(std::env::var).for_each(|value| secrets.add(&value));
        let outcome = self.run_openly(is_plan, &secrets, &|line| log(secrets.hide(&line)));
        outcome.map(|text| secrets.hide(&text)).map_err(|error| anyhow!(secrets.hide(&format!("{error:#}"))))
    }

    fn run_openly(&self, is_plan: bool, secrets: &Secrets, log: &dyn Fn(String)) -> Result<String> {
        let runtime = net::runtime()?;
        let store = Store::of_this_job(&self.spec, &self.object.identity(), &runtime)?;
        let earlier = store.as_ref().map_or_else(|| Ok(literal!({})), Store::results)?;
        let may_write = || store.as_ref().map_or(Ok(()), |store| store.results().map(drop));
        let endpoint = Endpoint::new(&self.spec, is_plan, &runtime, secrets, &may_write, log)?;
        let returned = self.call(&earlier, &endpoint);
        if let Some(change) = endpoint.planned() {
            return Ok(format!("would {change}\nwhat follows depends on the reply\n"));
        }
        let returned = returned?;
        // A short one, such as a user's name, may well be part of a result too.
        returned
            .secrets
            .entries()
            .iter()
            .map(|(_, value)| value.text())
            .filter(|text| text.len() >= 16)
            .for_each(|text| secrets.add(text));
        if let Some((key, _)) = returned.results.entries().iter().find(|(_, value)| secrets.are_in(value.text())) {
            bail!("the result `{key}` holds a credential; return it under \"secrets\"");
        }
        if is_plan {
            return Ok("no changes\n".into());
        }
        match &store {
            Some(store) => store.write(&returned)?,
            None if returned.secrets.entries().is_empty() => {}
            None => log("the secret results are not shown; only the Job stores them".into()),
        }
        Ok(crate::data::yaml::to_string(&returned.results.into()))
    }

    fn call(&self, earlier: &Value, outside: &dyn Outside) -> Result<Returned> {
        let function = if self.spec.state == State::Absent { "delete" } else { "apply" };
        ensure!(self.program.defines(function), "the module must define `{function}(input, ctx)`");
        let value = self
            .program
            .act(function, &self.object.identity(), &self.spec.input, earlier, outside)
            .map_err(|error| anyhow!(error.one_line()))?;
        let returned = read_returned(&value).with_context(|| format!("the result of `{function}` cannot be used"))?;
        ensure!(
            returned.secrets.entries().is_empty() || self.spec.results.secret.is_some(),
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
        if let Some((key, other)) = entries.entries().iter().find(|(_, value)| value.as_str().is_none()) {
            bail!("`{key}` in `{section}` must be a string, but is {}", other.type_name());
        }
    }
    Ok(returned)
}
