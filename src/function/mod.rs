//! The KRM function: a ResourceList in, a ResourceList out.

mod call;
mod host;
mod kpt;
mod kustomize;
mod resource_list;

use std::sync::Arc;

pub use call::Call;
pub use host::{Host, origins, same_object};
pub use resource_list::ResourceList;

use crate::build::Settings;
use crate::config::Parents;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{Child, Fate};
use crate::object::annotations;
use crate::value::Value;
use crate::yaml::{self, Layout, Source};

pub struct Reply {
    pub host: Host,
    /// The whole ResourceList, in pieces. After an error it has results and no items.
    pub output: Vec<String>,
    pub diagnostics: Diagnostics,
}

pub fn run(source: Result<Arc<Source>, Diagnostic>, settings: Settings) -> Reply {
    let mut diagnostics = Diagnostics::default();
    let list = source.and_then(|source| ResourceList::read(&source)).map_err(|error| diagnostics.push(error)).ok();
    let host = list.as_ref().map_or(Host::None, Host::detect);
    let items = list
        .map(|list| transform(&Call::prepare(list, host, settings, &mut diagnostics), &mut diagnostics))
        .unwrap_or_default();
    host::point_at_files(&mut diagnostics);
    Reply { host, output: resource_list::write(items, &diagnostics), diagnostics }
}

pub fn failure(diagnostics: &Diagnostics) -> Vec<String> {
    resource_list::write(Vec::new(), diagnostics)
}

fn transform(call: &Call, diagnostics: &mut Diagnostics) -> Vec<String> {
    let host = call.host;
    let fates = match host {
        Host::Kpt => kpt::place_children(
            &call.objects,
            call.expand(|_, children| values(children).collect::<Vec<_>>().into_iter(), diagnostics),
        ),
        _ => call.expand(|parent, children| emit_items(kustomize::hand_over(parent, values(children))), diagnostics),
    };
    if host == Host::Kpt && !diagnostics.has_errors() {
        diagnostics.extend(kpt::stranded_parents(call, &fates));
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
                if host == Host::Kustomize
                    && call.is_config(object)
                    && call.build.catalog.get(object.api_version(), object.kind()).is_some() =>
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
            Fate::Support
                if host == Host::Kustomize
                    && call.build.holder.as_ref().is_some_and(|holder| holder.value == object.value) =>
            {
                yaml::emit(&kustomize::left_for_the_next_call(object, &call.objects), Layout::ListItem, &mut own);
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

fn values(children: Vec<Child<'_>>) -> impl Iterator<Item = Value> {
    children.into_iter().map(|child| child.value)
}

fn emit_items(children: impl Iterator<Item = Value>) -> String {
    yaml::emit_all(children, Layout::ListItem)
}
