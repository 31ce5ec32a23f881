//! The functions and plugins that a kustomization names, and whether they may run.

use std::path::Path;

use anyhow::{Result, bail};

use crate::api::config::is_stock_image;
use crate::app::project::machine::DEFINITIONS_VARIABLE;
use crate::data::value::Value;
use crate::data::yaml;
use crate::k8s::{Object, annotations};

#[derive(Default)]
pub struct Functions {
    /// The stock function is named, by its image or as an exec function.
    pub has_stock: bool,
    pub has_stock_exec: bool,
    pub(super) has_builtin_plugin: bool,
    /// A description of each function that is not ours.
    pub others: Vec<String>,
    /// A description of each part of the build whose functions cannot be known beforehand.
    pub hidden: Vec<String>,
}

impl Functions {
    /// Notes what an entry of `generators`, `transformers` or `validators` will run.
    pub fn add(&mut self, config: &Object) {
        let file = config.written.as_ref().map_or("", |written| &written.source.name);
        let specs = function_specs(config);
        if config.api_version() == "builtin" {
            self.has_builtin_plugin = true;
        } else if specs.is_empty() {
            self.others.push(format!("the plugin {} in {file}", config.identity()));
        }
        for spec in specs {
            let image = spec["container"]["image"].text();
            if !image.is_empty() && is_stock_image(image) {
                self.has_stock = true;
            } else if image.is_empty() && is_stock_exec(&spec["exec"]) {
                self.has_stock = true;
                self.has_stock_exec = true;
            } else {
                self.others.push(format!("`{image}{}` in {file}", spec["exec"]["path"].text()));
            }
        }
    }

    pub fn are_all_stock(&self) -> bool {
        self.others.is_empty() && self.hidden.is_empty() && !self.has_builtin_plugin
    }

    /// Fails if kustomize could start any program but ours.
    pub fn refuse_others(&self) -> Result<()> {
        if let Some(other) = self.others.first() {
            bail!("{other} is not the stock krm-expand function; pass --allow-functions to let it run");
        }
        if self.has_stock_exec
            && let Some(hidden) = self.hidden.first()
        {
            bail!(
                "{hidden} could name any program, and exec functions are needed here; \
                 pass --allow-functions, or name krm-expand by its image"
            );
        }
        Ok(())
    }
}

/// kustomize looks for a config's function in three places.
fn function_specs(config: &Object) -> Vec<Value> {
    let mut specs = Vec::new();
    for key in [annotations::FUNCTION, "config.k8s.io/function"] {
        if let Some(text) = config.annotation(key) {
            specs.push(yaml::read_value(text).unwrap_or_default());
        }
    }
    if let Some(spec) = config.value["metadata"].get("configFn") {
        specs.push(spec.clone());
    }
    specs
}

/// Arguments or other variables could make even this program do something else.
fn is_stock_exec(exec: &Value) -> bool {
    let path = exec["path"].text();
    let names_definitions = |variable: &Value| variable.text().starts_with(&format!("{DEFINITIONS_VARIABLE}="));
    (path == "krm-expand" || is_this_program(Path::new(path)))
        && exec["args"].items().is_empty()
        && exec["envs"].items().iter().all(names_definitions)
}

fn is_this_program(path: &Path) -> bool {
    path.is_absolute() && path.canonicalize().ok() == std::env::current_exe().ok()
}
