//! The KRM function: a ResourceList in, a ResourceList out.

mod call;
mod host;
mod kpt;
mod kustomize;
mod resource_list;
mod source_files;
mod subpackages;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use call::prepare;
pub use host::detect as detect_host;
pub use resource_list::ResourceList;
pub use source_files::{Rename, SourceIndex, Steps, is_as_written};

use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Secrets};
use crate::expand::{Files, Form, HostPolicy, Ledger, Output, Session, Settings};
use crate::k8s::{Object, annotations};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Makes every warning an error.
    pub strict: bool,
    /// `render` has started the kustomize that calls, and wants to know what became of each parent.
    pub marks_parents: bool,
}

pub struct Reply {
    /// It is `None` if the input does not tell who is calling.
    pub host: Option<HostPolicy>,
    /// The whole ResourceList, in parts. After an error it has results and no items.
    pub output: Vec<String>,
    pub diagnostics: Diagnostics,
    pub ledgers: Vec<Ledger>,
}

/// The items of a reply, as text in parts.
#[derive(Default)]
struct Items {
    parts: Vec<String>,
    ledgers: Vec<Ledger>,
}

pub fn run(
    source: Result<Arc<SourceText>, Diagnostic>,
    settings: Settings,
    files: &dyn Files,
    options: Options,
) -> Reply {
    let secrets = settings.secrets.clone();
    let list = source.and_then(|source| ResourceList::read(&source));
    let (host, mut result) = match list.and_then(|list| Ok((host::detect(&list)?, list))) {
        Ok((host, list)) => {
            let mut session = prepare("the function", list, host, settings, files);
            if !options.marks_parents {
                verify_packages(&mut session, files);
            }
            (Some(host), transform(&session, options))
        }
        Err(error) => (None, Err(error.into())),
    };
    if options.strict {
        result = result.and_then(Checked::deny_warnings);
    }
    let (items, mut diagnostics) = match result {
        Ok(Checked { value, warnings }) => (value, warnings),
        Err(errors) => (Items::default(), errors.into_diagnostics()),
    };
    source_files::point_at_files(&mut diagnostics, files);
    Reply {
        host,
        output: resource_list::write(items.parts, &diagnostics.masked(&secrets)),
        diagnostics,
        ledgers: items.ledgers,
    }
}

/// kustomize starts a function in the folder that lists it, which may be a package's Component.
fn verify_packages(session: &mut Session, files: &dyn Files) {
    let definitions = session.catalog.definitions().iter().filter_map(|definition| definition.draft.object.file());
    let mut folders: Vec<PathBuf> = definitions.filter_map(Path::parent).map(Path::to_owned).collect();
    if session.policy() == HostPolicy::Kustomize {
        folders.push(PathBuf::from("."));
    }
    let mut diagnostics = Diagnostics::default();
    files.verify_packages(folders, &mut diagnostics);
    session.report(diagnostics);
}

impl Reply {
    /// Returns the ResourceList in one piece, unless there was an error.
    pub fn into_result(self) -> Result<Checked<String>, Errors> {
        self.diagnostics.into_result(self.output.concat())
    }
}

/// Returns the ResourceList for a run that cannot go on.
pub fn failure(diagnostics: &Diagnostics, secrets: &Secrets) -> Vec<String> {
    resource_list::write(Vec::new(), &diagnostics.masked(secrets))
}

fn transform(session: &Session, options: Options) -> Result<Checked<Items>, Errors> {
    if session.policy() == HostPolicy::Kpt {
        let attempt = session.run(|_, children| children.into_iter().map(|child| child.value).collect());
        return Ok(attempt.finish()?.map(|output| Items::of(output, kpt::write_items)));
    }
    let attempt = session.run(|parent, children| kustomize::Children::of(session, parent, children, options));
    Ok(attempt.finish()?.map(|output| Items::of(output, |output| kustomize::write_items(session, output, options))))
}

impl Items {
    fn of<'a, T>(mut output: Output<'a, T>, write: impl FnOnce(Output<'a, T>) -> Vec<String>) -> Items {
        let ledgers = output.take_ledgers();
        Items { parts: write(output), ledgers }
    }
}

/// Writes an input object as an item.
fn write_object(object: &Object, form: Form) -> String {
    let mut text = String::new();
    match form {
        Form::AsWritten | Form::ForNextCall => object.write(Layout::ListItem, &mut text),
        Form::AsLocalConfig => object.write_as_local_config(Layout::ListItem, &mut text),
        Form::WithoutHostAnnotations => {
            yaml::emit(&annotations::without_host_annotations(&object.value), Layout::ListItem, &mut text);
        }
    }
    text
}
