//! What Argo CD tells a plugin about an Application.

use std::collections::{BTreeMap, BTreeSet};
use std::env::VarError;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use crate::app::commands::input::is_value_key;

#[derive(Default)]
pub struct Application {
    /// The namespace of the destination.
    pub namespace: Option<String>,
    pub config: Option<PathBuf>,
    pub values: Vec<(String, String)>,
    /// Each is `API_VERSION/KIND`. The set is empty if there is no destination, as under the source hydrator.
    pub served_kinds: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    map: Option<BTreeMap<String, String>>,
    array: Option<Vec<String>>,
}

impl Application {
    pub fn from_environment() -> Result<Application> {
        let mut application = Application { namespace: variable("ARGOCD_APP_NAMESPACE")?, ..Application::default() };
        if let Some(list) = variable("KUBE_API_VERSIONS")? {
            application.served_kinds = list.split(',').map(str::to_owned).collect();
        }
        let mut names = BTreeSet::new();
        for parameter in parameters()? {
            ensure!(names.insert(parameter.name.clone()), "the parameter {:?} is given twice", parameter.name);
            application.take(parameter)?;
        }
        Ok(application)
    }

    fn take(&mut self, Parameter { name, string, map, array }: Parameter) -> Result<()> {
        match name.as_str() {
            "config" => {
                ensure!(map.is_none() && array.is_none(), "the parameter `config` must be a string");
                self.config = string.filter(|file| !file.is_empty()).map(PathBuf::from);
            }
            "values" => {
                ensure!(string.is_none() && array.is_none(), "the parameter `values` must be a map");
                for (key, value) in map.unwrap_or_default() {
                    ensure!(is_value_key(&key), "the key {key:?} of the parameter `values` has an empty part");
                    self.values.push((key, value));
                }
            }
            _ => bail!("there is no parameter {name:?}; the plugin takes `config` and `values`"),
        }
        Ok(())
    }
}

fn parameters() -> Result<Vec<Parameter>> {
    let Some(json) = variable("ARGOCD_APP_PARAMETERS")? else { return Ok(Vec::new()) };
    // Argo CD writes `null` if there are none.
    match serde_json::from_str::<Option<Vec<Parameter>>>(&json) {
        Ok(parameters) => Ok(parameters.unwrap_or_default()),
        // The reader's own message may quote a value, which may be secret.
        Err(error) => bail!(
            "ARGOCD_APP_PARAMETERS is not a JSON list of named strings, maps of strings and arrays, at column {}",
            error.column()
        ),
    }
}

/// Argo CD sets a variable to the empty string if it has no value for it.
fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("{name} is not valid UTF-8"),
    }
}
