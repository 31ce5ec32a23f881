//! What must be known of a kustomization on disk before kustomize runs, and to make sense of its errors.

use std::path::{Path, PathBuf};

use super::functions::Functions;
use super::program::NO_LOAD_RESTRICTOR;
use crate::app::project::kustomization::add_secrets_of;
use crate::app::project::kustomization::{self, Action, Listed, Plan};
use crate::diagnostic::Secrets;
use crate::k8s::Object;

pub struct Survey {
    pub plan: Plan,
    pub functions: Functions,
}

impl Survey {
    pub fn of(directory: &Path) -> Survey {
        let plan = kustomization::read_from_disk(directory);
        let mut functions = Functions { hidden: plan.hidden_parts.clone(), ..Functions::default() };
        for (_, config) in &plan.plugins {
            functions.add(config);
        }
        Survey { plan, functions }
    }

    /// Returns the objects of the resource and function files, before any patch.
    pub fn sources(&self) -> impl Iterator<Item = &Object> {
        self.plan.sources()
    }

    /// Returns the real path of the folder of each kustomization.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.plan.layers.iter().filter_map(|layer| Path::new(&layer.folder).canonicalize().ok())
    }

    /// Whether kustomize may come back to an object at the very end of the build, as it does to mend references to
    /// generated or prefixed names.
    pub fn has_late_steps(&self) -> bool {
        let is_done_at_once = |action: &Action| {
            matches!(action, Action::Namespace(_) | Action::Decoration | Action::Images | Action::Replicas(_))
                || matches!(action, Action::Patch(_) | Action::Replacement(_))
        };
        !self.plan.hidden_parts.is_empty()
            || !self.plan.plugins.is_empty()
            || self.adds_build_metadata()
            || !self.plan.steps.iter().all(|step| is_done_at_once(&step.action))
    }

    pub fn adds_build_metadata(&self) -> bool {
        !self.plan.top()["buildMetadata"].items().is_empty()
    }

    /// A message from kustomize may quote a whole object, so this must come before one is shown.
    pub fn declare_secrets(&self, secrets: &Secrets) {
        secrets.add_documents(self.sources().map(|source| source.value.clone()));
        for layer in &self.plan.layers {
            let read = |entry: &str| {
                let input =
                    layer.inputs.iter().find(|input| input.path.ends_with(entry.trim_start_matches(['.', '/'])))?;
                Some(String::from_utf8_lossy(input.file.content().ok()?).into_owned())
            };
            add_secrets_of(vec![layer.fields.clone()], read, secrets);
        }
    }

    /// Returns a hint for a build that has failed, if the load restrictor is on and refuses one of its files.
    pub fn hint_at_load_restrictor(&self, flags: &[String]) -> Option<String> {
        if flags.iter().any(|flag| flag.ends_with("LoadRestrictionsNone")) {
            return None;
        }
        for layer in &self.plan.layers {
            let real_folder = Path::new(&layer.folder).canonicalize().ok()?;
            let mut inputs: Vec<_> = layer.inputs.iter().collect();
            for entry in &layer.entries {
                if let Listed::File(input, _) = &entry.listed {
                    inputs.push(input);
                }
            }
            // Like kustomize, this follows symbolic links.
            let is_outside =
                |path: &str| Path::new(path).canonicalize().is_ok_and(|real| !real.starts_with(&real_folder));
            if let Some(input) = inputs.iter().find(|input| is_outside(&input.path)) {
                return Some(format!(
                    "kustomize refuses {}, since it is outside {}; to allow that, as Flux does, pass \
                     --kustomize-flag={NO_LOAD_RESTRICTOR}",
                    input.file.name(),
                    layer.folder
                ));
            }
        }
        None
    }
}
