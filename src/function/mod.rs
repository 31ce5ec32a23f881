//! The KRM function: a ResourceList in, a ResourceList out.

mod host;
mod kpt;
mod kustomize;
mod resource_list;

use std::sync::Arc;

pub use host::Host;
pub use resource_list::ResourceList;

use crate::build::{Build, Settings};
use crate::config::{self, Parents};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{Child, Fate, Role, assign_roles, is_support, replace_earlier_children};
use crate::object::{GROUP, Object, annotations};
use crate::value::{FieldPath, Value};
use crate::yaml::{self, Layout, Source};

pub struct Reply {
    pub host: Host,
    /// The whole ResourceList, in pieces. After an error it has results and no items.
    pub output: Vec<String>,
    pub diagnostics: Diagnostics,
}

pub fn run(source: Result<Arc<Source>, Diagnostic>) -> Reply {
    let mut diagnostics = Diagnostics::default();
    let list = source.and_then(|source| ResourceList::read(&source)).map_err(|error| diagnostics.push(error)).ok();
    let host = list.as_ref().map_or(Host::None, Host::detect);
    let items = list.map(|list| transform(list, host, &mut diagnostics)).unwrap_or_default();
    host::point_at_files(&mut diagnostics);
    Reply { host, output: resource_list::write(items, &diagnostics), diagnostics }
}

pub fn failure(diagnostics: &Diagnostics) -> Vec<String> {
    resource_list::write(Vec::new(), diagnostics)
}

/// A ResourceList with its config applied and its definitions compiled.
pub struct Call {
    /// The items, then the function config if that is no item itself.
    pub objects: Vec<Object>,
    items: usize,
    function_config: Option<Object>,
    /// Which objects belong to a kpt subpackage that runs the function by itself.
    foreign: Vec<bool>,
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
        Call { objects, items, function_config, foreign, build }
    }

    pub fn roles(&self, host: Host, diagnostics: &mut Diagnostics) -> Vec<Role<'_>> {
        let mut roles = assign_roles(&self.objects, &self.foreign, &self.build.catalog, diagnostics);
        match host {
            Host::Kpt => kpt::replace_children(&self.objects, &self.foreign, &mut roles, diagnostics),
            Host::Kustomize => {}
            Host::None => replace_earlier_children(&self.objects, &mut roles, false),
        }
        diagnostics.extend(self.check_function_config(diagnostics.has_errors()));
        roles
    }

    fn is_config(&self, object: &Object) -> bool {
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

fn transform(list: ResourceList, host: Host, diagnostics: &mut Diagnostics) -> Vec<String> {
    let call = Call::prepare(list, host, Settings::default(), diagnostics);
    let roles = call.roles(host, diagnostics);
    let mut expansion = call.build.expansion(&call.objects, &roles);
    (expansion.allows_twins, expansion.replaces_copies) = (true, host != Host::Kustomize);
    let fates = match host {
        Host::Kpt => kpt::place_children(&call.objects, expansion.run(|_, children| values(children), diagnostics)),
        _ => expansion.run(|parent, children| emit_items(kustomize::hand_over(parent, values(children))), diagnostics),
    };
    if host == Host::Kpt && !diagnostics.has_errors() {
        diagnostics.extend(kpt::stranded_parents(&call, &fates));
    }
    if diagnostics.has_errors() {
        return Vec::new();
    }
    let keeps =
        call.build.config.parents == Parents::Keep || call.build.config.parents == Parents::Auto && host == Host::Kpt;
    let mut pieces = Vec::new();
    for (index, (object, fate)) in call.objects.iter().zip(fates).enumerate() {
        let mut own = String::new();
        match &fate {
            // kustomize marked the parent as configuration, but it is bound for the cluster.
            Fate::Untouched
                if host == Host::Kustomize && call.is_config(object) && matches!(roles[index], Role::Parent(_)) =>
            {
                yaml::emit(&annotations::without_host_annotations(&object.value), Layout::ListItem, &mut own);
            }
            _ if index >= call.items => {}
            Fate::Untouched => object.write(Layout::ListItem, &mut own),
            // kustomize refuses two objects with one identity, even if one is local configuration.
            Fate::Observed if host != Host::Kpt => {}
            Fate::Support | Fate::Observed | Fate::Expanded(_) if keeps => {
                object.write_as_local_config(Layout::ListItem, &mut own)
            }
            _ => {}
        }
        pieces.extend((!own.is_empty()).then_some(own));
        if let Fate::Expanded(children) = fate {
            pieces.push(children);
        }
    }
    pieces
}

fn values(children: Vec<Child<'_>>) -> impl Iterator<Item = Value> + use<> {
    children.into_iter().map(|child| child.value).collect::<Vec<_>>().into_iter()
}

fn emit_items(children: impl Iterator<Item = Value>) -> String {
    yaml::emit_all(children, Layout::ListItem)
}
