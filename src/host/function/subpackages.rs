//! Under `kpt fn render`, the root's pipeline also gets the objects of its subpackages.
//!
//! A subpackage whose own pipeline runs the function is left to that run, with its own definitions and values.
//! kpt does that run before the root's or, top-down, after it. So nothing here depends on what the other run has
//! left behind. It depends on whether that run has the definition, since then it expands each parent or fails.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::api::config::{Unknowns, image_name, is_stock_image};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::definition::{Definition, Draft, is_definition};
use crate::expand::{Item, Origin, Session, is_config, is_support};
use crate::k8s::Object;
use crate::k8s::annotations::{PACKAGE_PATH, PATH};

/// On a root Kptfile, it makes kpt render a package before its subpackages.
const TOP_DOWN: &str = "kpt.dev/bfs-rendering";

#[derive(Default)]
pub struct Packages {
    /// The subpackages that run the function, by their folder.
    subpackages: HashMap<PathBuf, Subpackage>,
    is_top_down: bool,
}

#[derive(Default)]
struct Subpackage {
    /// The kinds that it holds a definition for, as `Kind.group/version`.
    defined_kinds: HashSet<String>,
    /// Whether its run may have definitions that cannot be seen from here, in its own image or in `paths`.
    may_have_others: bool,
}

impl Packages {
    /// Finds the subpackages, and marks their objects and the configs that the root's steps name.
    pub fn assign_origins(items: &mut [Item]) -> Packages {
        let mut packages = Packages::default();
        let kptfiles: Vec<Object> =
            items.iter().filter(|item| item.object.is("kpt.dev", "Kptfile")).map(|item| item.object.clone()).collect();
        let root = kptfiles.iter().filter_map(package_of).min_by_key(|folder| folder.as_os_str().len());
        let support_files: HashSet<(Option<&Path>, &str)> = items
            .iter()
            .filter(|item| is_support(&item.object))
            .filter_map(|item| Some((package_of(&item.object), item.object.annotation(PATH)?)))
            .collect();

        let mut step_configs = HashSet::new();
        for kptfile in &kptfiles {
            let package = package_of(kptfile);
            for step in kptfile.value["pipeline"]["mutators"].items() {
                let config_path = step["configPath"].text().trim_start_matches("./");
                let (image, command) = (step["image"].text(), step["exec"].text());
                let runs_function =
                    is_named_after_us(image, command) || support_files.contains(&(package, config_path));
                match package {
                    Some(folder) if runs_function && package != root => {
                        let subpackage = packages.subpackages.entry(folder.to_owned()).or_default();
                        subpackage.may_have_others |= !is_stock_image(image) && command != "krm-expand";
                    }
                    _ => _ = step_configs.insert(config_path),
                }
            }
            packages.is_top_down |= package == root && kptfile.annotation(TOP_DOWN) == Some("true");
        }

        for item in items {
            if packages.owner_of(&item.object).is_some() {
                item.origin = Origin::Subpackage;
                packages.add_definitions_of(&item.object);
            } else if is_config(&item.object)
                && item.object.annotation(PATH).is_some_and(|path| step_configs.contains(path))
            {
                item.origin = Origin::ConfigOfOtherStep;
            }
        }
        packages
    }

    /// Returns the innermost subpackage that holds an object and runs the function.
    fn owner_of(&self, object: &Object) -> Option<&Subpackage> {
        package_of(object)?.ancestors().find_map(|folder| self.subpackages.get(folder))
    }

    /// A definition serves its own package and every package above it.
    fn add_definitions_of(&mut self, object: &Object) {
        let mut drafts = Vec::new();
        if is_definition(object) {
            drafts.push(Draft::of(object));
        } else if is_config(object) {
            drafts.extend(Draft::inline(object));
        } else {
            return;
        }
        for folder in package_of(object).into_iter().flat_map(Path::ancestors) {
            if let Some(subpackage) = self.subpackages.get_mut(folder) {
                subpackage.defined_kinds.extend(drafts.iter().map(Draft::kind_and_version));
                subpackage.may_have_others |= !object.value["spec"]["paths"].items().is_empty();
            }
        }
    }
}

/// A Kptfile tells no more of a step than its image or its command. A team's own image or script counts if it has our
/// name in its own, but not if only its registry, folder or tag has.
fn is_named_after_us(image: &str, command: &str) -> bool {
    let programs = command.split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word));
    programs.chain([image_name(image)]).any(|name| name.contains("krm-expand"))
}

fn package_of(object: &Object) -> Option<&Path> {
    object.annotation(PACKAGE_PATH).map(Path::new)
}

/// Reports the parents in subpackages that no run expands. `installed` are the program's own definitions.
pub fn check_parents(session: &Session, packages: &Packages, installed: &[PathBuf]) -> Diagnostics {
    let is_installed = |definition: &Definition| {
        let file = definition.draft.object.file();
        definition.is_built_in() || file.is_some_and(|file| installed.iter().any(|path| file.starts_with(path)))
    };
    let mut findings = Diagnostics::default();
    for Item { object: parent, .. } in session.items() {
        let (Some(subpackage), Some(definition)) = (packages.owner_of(parent), session.definition_of(parent)) else {
            continue;
        };
        if !session.expands(definition) {
            continue;
        }
        let error = Diagnostic::error("was not expanded by its subpackage's own pipeline")
            .about(parent)
            .at(Site::name_of(parent))
            .hint("give the subpackage the definition, or remove the function from its Kptfile");
        // A run that has expanded a parent leaves it marked as local configuration.
        let looks_missed =
            !packages.is_top_down && !parent.is_local_config() && session.config.unknowns == Unknowns::Fail;
        if subpackage.defined_kinds.contains(&definition.draft.kind_and_version()) || is_installed(definition) {
            if looks_missed {
                let warning =
                    Diagnostic::warning("is left to its subpackage's own pipeline, which has not expanded it yet");
                findings.push(warning.about(parent).at(Site::name_of(parent)));
            }
        } else if !subpackage.may_have_others || looks_missed {
            findings.push(error);
        } else {
            let message = "has its definition outside its subpackage, whose own pipeline may not know the kind";
            let hint = "put the definition in the subpackage, or remove the function from its Kptfile";
            findings.push(Diagnostic::warning(message).about(parent).at(Site::name_of(parent)).hint(hint));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::is_named_after_us;

    #[test]
    fn only_the_name_of_an_image_or_a_program_counts() {
        assert!(is_named_after_us("registry.example.com:5000/team/krm-expand-platform@sha256:00", ""));
        assert!(is_named_after_us("", "sh ./scripts/krm-expand.sh"));
        assert!(!is_named_after_us("registry.example.com/krm-expand/set-labels:for-krm-expand", ""));
        assert!(!is_named_after_us("", "/opt/krm-expand/bin/set-labels"));
    }
}
