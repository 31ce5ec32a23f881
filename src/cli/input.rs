//! The arguments that say what to expand, and with which settings.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::build::Settings;
use crate::diagnostic::Diagnostics;
use crate::object::GROUP;
use crate::{config, files};

#[derive(clap::Args)]
pub struct Options {
    /// An ExpandConfig to use in place of any in the input
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A value for the definitions; dots in the key nest
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The namespace of parents that have none
    #[arg(short, long)]
    namespace: Option<String>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.split('.').any(str::is_empty)).ok_or("write it as key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Options {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings =
            Settings { config: None, values: self.set.clone(), default_namespace: self.namespace.clone() };
        if let Some(file) = &self.config {
            let mut diagnostics = Diagnostics::default();
            let mut objects = files::load(file, &mut diagnostics);
            super::output::settle(diagnostics)?;
            match objects.pop().filter(|_| objects.is_empty()) {
                Some(object) if object.is(GROUP, config::KIND) => settings.config = Some(object),
                Some(object) if object.is("", "ConfigMap") => settings.add_values_of(&object),
                _ => bail!("{} must hold exactly one ExpandConfig or ConfigMap", file.display()),
            }
        }
        Ok(settings)
    }
}
