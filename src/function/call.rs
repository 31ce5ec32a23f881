//! One call of the function, up to the point where its children are known.

use super::{Host, ResourceList, kpt};
use crate::build::{Build, Settings};
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{Child, Fate, assign_roles, is_support, replace_earlier_children};
use crate::object::{GROUP, Object};
use crate::value::FieldPath;

/// A ResourceList with its config applied and its definitions compiled.
pub struct Call {
    /// The items, then the function config if that is no item itself.
    pub objects: Vec<Object>,
    pub(super) items: usize,
    pub(super) host: Host,
    function_config: Option<Object>,
    /// Which objects belong to a kpt subpackage that runs the function by itself.
    pub(super) foreign: Vec<bool>,
    pub build: Build,
}

impl Call {
    pub fn prepare(list: ResourceList, host: Host, mut settings: Settings, diagnostics: &mut Diagnostics) -> Call {
        let ResourceList { items: mut objects, function_config } = list;
        let items = objects.len();
        match &function_config {
            Some(config) if config.is("", "ConfigMap") => settings.add_values_of(config),
            Some(config) => {
                // An empty config, as a package's Component has, leaves the word to one among the items.
                if config.is(GROUP, config::KIND) && !config.value["spec"].entries().is_empty() {
                    settings.config.get_or_insert_with(|| config.clone());
                }
                let is_item = |item: &Object| {
                    item.kind() == config.kind()
                        && item.identity() == config.identity()
                        && item.value["spec"] == config.value["spec"]
                };
                objects.extend((!objects.iter().any(is_item)).then(|| config.clone()));
            }
            None => {}
        }
        let foreign = if host == Host::Kpt { kpt::foreign_objects(&objects) } else { vec![false; objects.len()] };
        let build = Build::prepare(&kpt::visible_objects(&objects, &foreign), &settings, diagnostics);
        Call { objects, items, host, function_config, foreign, build }
    }

    pub fn expand<'a, T: Send>(
        &'a self,
        finish: impl Fn(&Object, Vec<Child<'a>>) -> T + Sync,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Fate<T>> {
        let mut roles = assign_roles(&self.objects, &self.foreign, &self.build.catalog, diagnostics);
        match self.host {
            Host::Kpt => kpt::replace_children(&self.objects, &self.foreign, &mut roles, diagnostics),
            Host::Kustomize => {}
            Host::None => replace_earlier_children(&self.objects, &mut roles, false),
        }
        diagnostics.extend(self.check_function_config(diagnostics.has_errors()));
        let mut expansion = self.build.expansion(&self.objects, &roles);
        (expansion.allows_twins, expansion.replaces_copies) = (true, self.host != Host::Kustomize);
        expansion.run(finish, diagnostics)
    }

    pub(super) fn is_config(&self, object: &Object) -> bool {
        self.function_config.as_ref().is_some_and(|config| config.identity() == object.identity())
    }

    /// kustomize drops a function's config from its output, so a parent that is used as one and is
    /// not expanded would vanish without a word.
    fn check_function_config(&self, has_errors: bool) -> Option<Diagnostic> {
        let config = self
            .function_config
            .as_ref()
            .filter(|config| !config.is("", "ConfigMap") && !is_support(config) && !has_errors)?;
        if self.build.catalog.get(config.api_version(), config.kind()).is_some() {
            return None;
        }
        let message = format!(
            "the function's config is a {} of {}, which has no definition",
            config.kind(),
            config.api_version()
        );
        let error = Diagnostic::error(message).about(config).at(Site::field(config, FieldPath::of(&["kind"])));
        let error = error.hint("copy the definition to /definitions in the image, or name it in $KRM_EXPAND_DEFINITIONS; to configure the function, use an ExpandConfig");
        let is_generator = self.objects.len() == 1;
        Some(if is_generator || config.value.get("spec").is_some() { error } else { error.into_warning() })
    }
}
