//! From paths to the objects that are to be applied.

mod layout;
mod project;
mod trace;
mod tree;

pub use layout::Rendered;
pub use project::Project;
pub use tree::{INDEX, files_of, index_text, is_rendered_tree, parse_index, write_tree};

use crate::diagnostic::Diagnostics;
use crate::expand::{Child, Fate, assign_roles, replace_earlier_children};
use crate::object::{Object, is_local_config};
use crate::value::Value;
use crate::yaml::{self, Layout};

/// One object of the output, or the children of one parent.
pub enum Output<'a, T> {
    Untouched(&'a Object),
    Children(T),
}

/// An object of the output, traced back to the definition that made it, if one did.
pub struct Traced<'a> {
    pub object: Object,
    pub child: Option<Child<'a>>,
}

impl Project {
    /// What is to be applied, in order. As in kustomize, local configuration is left out.
    fn expand<'a, T: Send>(
        &'a self,
        finish: impl Fn(Vec<Child<'a>>) -> T + Sync,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Output<'a, T>> {
        let mut roles = assign_roles(&self.objects, &self.is_built, &self.build.catalog, diagnostics);
        replace_earlier_children(&self.objects, &mut roles, false);
        let applied = |_: &Object, mut children: Vec<Child<'a>>| {
            children.retain(|child| !is_local_config(&child.value));
            finish(children)
        };
        let mut expansion = self.build.expansion(&self.objects, &roles);
        expansion.allows_twins = self.allows_twins;
        let outputs =
            self.objects.iter().zip(expansion.run(applied, diagnostics)).filter_map(|(object, fate)| match fate {
                Fate::Untouched if !object.is_local_config() => Some(Output::Untouched(object)),
                Fate::Expanded(children) => Some(Output::Children(children)),
                _ => None,
            });
        outputs.collect()
    }

    /// A YAML stream, in pieces.
    pub fn stream(&self, diagnostics: &mut Diagnostics) -> Vec<String> {
        let emit =
            |children: Vec<Child<'_>>| yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document);
        let pieces = self.expand(emit, diagnostics).into_iter().map(|output| match output {
            Output::Children(text) => text,
            Output::Untouched(object) => format!("{}{}", yaml::SEPARATOR, Rendered::untouched(object).text),
        });
        let mut pieces: Vec<String> = pieces.collect();
        if let Some(first) = pieces.iter_mut().find(|piece| !piece.is_empty()) {
            first.drain(..yaml::SEPARATOR.len());
        }
        pieces
    }

    fn flatten<'a, T: Send>(
        &'a self,
        made: impl Fn(Child<'a>) -> T + Sync,
        untouched: impl Fn(&Object) -> T,
        diagnostics: &mut Diagnostics,
    ) -> Vec<T> {
        let outputs = self.expand(|children| children.into_iter().map(&made).collect(), diagnostics).into_iter();
        let objects = outputs.flat_map(|output| match output {
            Output::Untouched(object) => vec![untouched(object)],
            Output::Children(children) => children,
        });
        objects.collect()
    }

    pub fn rendered(&self, diagnostics: &mut Diagnostics) -> Vec<Rendered> {
        self.flatten(|child| Rendered::made(child.value), Rendered::untouched, diagnostics)
    }

    pub fn values(&self, diagnostics: &mut Diagnostics) -> Vec<Value> {
        self.flatten(|child| child.value, |object| object.value.clone(), diagnostics)
    }

    pub fn traced(&self, diagnostics: &mut Diagnostics) -> Vec<Traced<'_>> {
        let fates = self.calls.iter().flat_map(|call| call.expand(|_, children| children, &mut Diagnostics::default()));
        let made_in_kustomize = trace::Index::of(
            fates.flat_map(|fate| if let Fate::Expanded(children) = fate { children } else { Vec::new() }),
        );

        let untouched = |object: &Object| Traced { object: object.clone(), child: made_in_kustomize.origin_of(object) };
        self.flatten(
            |child| Traced { object: Object::made(child.value.clone()), child: Some(child) },
            untouched,
            diagnostics,
        )
    }
}
