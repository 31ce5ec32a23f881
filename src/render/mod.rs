//! `render`: from files to plain objects.

mod layout;
mod tree;

use std::path::PathBuf;

pub use layout::Rendered;
pub use tree::{is_rendered_tree, write_tree};

use crate::build::{Build, Settings};
use crate::diagnostic::Diagnostics;
use crate::expand::{Child, Fate, assign_roles, replace_earlier_children};
use crate::files;
use crate::object::Object;
use crate::yaml::{self, Layout};

/// The objects of some paths, with the definitions that apply to them.
pub struct Project {
    pub objects: Vec<Object>,
    pub build: Build,
}

/// One object of the output, or the children of one parent.
pub enum Output<'a, T> {
    Untouched(&'a Object),
    Children(T),
}

impl Project {
    pub fn load(paths: &[PathBuf], settings: &Settings, diagnostics: &mut Diagnostics) -> Project {
        Project::of(files::load_all(paths, diagnostics), settings, diagnostics)
    }

    pub fn of(objects: Vec<Object>, settings: &Settings, diagnostics: &mut Diagnostics) -> Project {
        let build = Build::prepare(&objects.iter().collect::<Vec<_>>(), settings, diagnostics);
        Project { objects, build }
    }

    /// What is to be applied, in order. As in kustomize, local configuration is left out.
    pub fn expand<'a, T: Send>(
        &'a self,
        finish: impl Fn(Vec<Child<'a>>) -> T + Sync,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Output<'a, T>> {
        let mut roles = assign_roles(&self.objects, &[], &self.build.catalog, diagnostics);
        replace_earlier_children(&self.objects, &mut roles, false);
        let applied = |_: &Object, mut children: Vec<Child<'a>>| {
            children.retain(|child| !crate::object::is_local_config(&child.value));
            finish(children)
        };
        let fates = self.build.expansion(&self.objects, &roles).run(applied, diagnostics);
        let outputs = self.objects.iter().zip(fates).filter_map(|(object, fate)| match fate {
            Fate::Untouched if !object.is_local_config() => Some(Output::Untouched(object)),
            Fate::Expanded(children) => Some(Output::Children(children)),
            _ => None,
        });
        outputs.collect()
    }

    /// A YAML stream, in pieces.
    pub fn stream(&self, diagnostics: &mut Diagnostics) -> Vec<String> {
        let outputs = self.expand(
            |children| yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document),
            diagnostics,
        );
        let mut pieces: Vec<String> = outputs
            .into_iter()
            .map(|output| match output {
                Output::Children(text) => text,
                Output::Untouched(object) => format!("{}{}", yaml::SEPARATOR, Rendered::untouched(object).text),
            })
            .collect();
        if let Some(first) = pieces.iter_mut().find(|piece| !piece.is_empty()) {
            first.drain(..yaml::SEPARATOR.len());
        }
        pieces
    }

    pub fn rendered(&self, diagnostics: &mut Diagnostics) -> Vec<Rendered> {
        let outputs = self
            .expand(|children| children.into_iter().map(|child| Rendered::made(child.value)).collect(), diagnostics);
        let objects = outputs.into_iter().flat_map(|output| match output {
            Output::Untouched(object) => vec![Rendered::untouched(object)],
            Output::Children(children) => children,
        });
        objects.collect()
    }
}
