//! Builds a kustomization on disk, and expands its parents.

use std::path::Path;

use anyhow::{Context, Result};

use super::program::{Confinement, Options};
use super::run::{self, Run};
use super::shortcut;
use super::survey::Survey;
use super::wrapper::{EditedTop, Steps};
use crate::expand::Settings;

pub struct Built {
    pub survey: Survey,
    pub run: Run,
}

pub fn build(
    directory: &Path,
    edited_top: Option<&EditedTop>,
    settings: &Settings,
    options: &Options,
) -> Result<Built> {
    let survey = Survey::of(directory);
    if options.confinement != Confinement::None {
        survey.functions.refuse_others().context("the sidecar runs no other function, whatever flags it has")?;
    } else if !options.allow_functions {
        survey.functions.refuse_others()?;
    }
    if edited_top.is_none()
        && let Some(run) = shortcut::try_build(directory, &survey, settings, options)?
    {
        return Ok(Built { survey, run });
    }
    let steps = Steps { adds_function: !survey.functions.has_stock, skips_sorting: false, edited_top };
    let run = run::run(directory, &survey, steps, settings, options)?;
    Ok(Built { survey, run })
}
