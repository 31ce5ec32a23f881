//! The functions that the browser playground calls. They take text and return text.
//!
//! Only `run_function` is meant for other programs. The others serve our own page, and may change with it.

mod download;
mod notes;
mod progress;
mod workspace;

use wasm_bindgen::prelude::wasm_bindgen;

use self::notes::Notes;
use self::workspace::Workspace;
use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Secrets, Shown};
use crate::expand::{NoFiles, Settings};
use crate::host::function;
use crate::host::render::{Builds, Origins, Project, to_stream};
use crate::k8s::{Object, Written};
use crate::lang::manifest;
use crate::report::diff::{Comparison, Detail, Knowledge};
use crate::report::explain::Explanation;
use crate::report::{check, describe};

/// Runs the KRM function, and returns the ResourceList that the command would print. After an error, that has
/// `results` and no `items`.
#[wasm_bindgen]
pub fn run_function(resource_list: &str) -> String {
    let source = SourceText::decode("<stdin>", None, resource_list.into())
        .map_err(|reason| Diagnostic::error(format!("cannot read <stdin>: {reason}")));
    function::run(source, Settings::default(), &NoFiles, function::Options::default()).output.concat()
}

/// Does what `render` and `check` do. The JSON has the `output`, which is null after an error, and the `diagnostics`.
/// Its `notes` and its `coverage` tell what was not expanded or not checked.
#[wasm_bindgen]
pub fn render(files: &str) -> String {
    let project = Workspace::read(files).into_project();
    let attempt = project.run(|children| children);
    let traced = Origins::of([]).trace(attempt.pieces());
    let attempt = attempt
        .map_children(|children| yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document));
    let (output, mut diagnostics) = split(attempt.finish());
    let mut notes = Notes::default();
    if let Some(output) = &output {
        // The check repeats the warnings of the render.
        let summary;
        (summary, diagnostics) = split(check::check(&project, &check::Options::default()));
        notes = Notes::of(project.plain(), output.ledgers(), &traced, &summary.unwrap_or_default());
    }
    let output = output.map(|output| to_stream(output).concat());
    let coverage = notes.coverage();
    let [diagnostics, notes] = [diagnostics, notes.messages].map(|list| shown(list, &project).json());
    literal!({"output": output, "diagnostics": diagnostics, "notes": notes, "coverage": coverage}).to_string()
}

/// Does what `crd` does, and returns the YAML or the errors.
#[wasm_bindgen]
pub fn crd(files: &str) -> String {
    let project = Workspace::read(files).into_project();
    let catalogs: Vec<_> = project.catalogs();
    match project.check_definitions().and_then(|_| describe::crds(&project.definitions(), &catalogs)) {
        Ok(crds) => yaml::to_stream(crds.value.into_iter()),
        Err(errors) => {
            shown(errors.into_diagnostics(), &project).in_lines().lines().map(|line| format!("# {line}\n")).collect()
        }
    }
}

/// Does what `diff` does with two outputs.
#[wasm_bindgen]
pub fn diff(old_output: &str, new_output: &str) -> String {
    let [old, new] = [old_output, new_output].map(values_in_output);
    Comparison::of_objects(&old, &new, Knowledge { schemas: &|_| None, secrets: &Secrets::default() })
        .text(Detail::Full)
        .into_inner()
}

/// Does what `explain` does for the field on a line of the output. Returns nothing if the line has no object.
#[wasm_bindgen]
pub fn explain(files: &str, line: usize) -> Option<String> {
    let project = Workspace::read(files).into_project();
    let (position, field) = field_on_line(&project, line)?;
    let output = project.run(|children| children).finish().ok()?.value;
    let traced = Origins::of([]).trace(output.pieces());
    Some(Explanation::of(&project, traced.get(position)?, Some(&field).filter(|field| !field.is_root())).into_inner())
}

/// Masks the diagnostics, and gives each the hint that a visitor can follow.
fn shown(mut diagnostics: Diagnostics, project: &Project) -> Shown<'_> {
    for diagnostic in diagnostics.iter_mut() {
        if let Some(hint) = diagnostic.hint_in_browser.take() {
            diagnostic.hint = Some(hint);
        }
    }
    diagnostics.masked(project.secrets())
}

fn split<T>(result: Result<Checked<T>, Errors>) -> (Option<T>, Diagnostics) {
    match result {
        Ok(Checked { value, warnings }) => (Some(value), warnings),
        Err(errors) => (None, errors.into_diagnostics()),
    }
}

fn read_output(text: &str) -> Vec<Object> {
    manifest::load(&SourceText::new("output", text), &mut Diagnostics::default())
}

fn values_in_output(text: &str) -> Vec<Value> {
    read_output(text).into_iter().map(|object| object.value).collect()
}

/// Returns the position of the object that the output has on a line, and the field there.
fn field_on_line(project: &Project, line: usize) -> Option<(usize, FieldPath)> {
    let text = to_stream(project.render_text().ok()?.value).concat();
    let line_end: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let objects = read_output(&text);
    let starts_in_time =
        |object: &Object| object.written.as_ref().is_some_and(|written| written.region.content < line_end);
    let position = objects.iter().rposition(starts_in_time)?;
    let object = &objects[position];
    Some((position, last_field_before(line_end, &object.value, FieldPath::root(), object.written.as_ref()?)))
}

/// Returns the innermost field at or under `path` that starts before `offset`.
fn last_field_before(offset: usize, value: &Value, path: FieldPath, written: &Written) -> FieldPath {
    let fields = value.entries().iter().map(|(key, field)| (path.key(key), field));
    let items = value.items().iter().enumerate().map(|(index, item)| (path.index(index), item));
    match fields.chain(items).rfind(|(inner, _)| written.span_of(inner, true).start < offset) {
        Some((inner, member)) => last_field_before(offset, member, inner, written),
        None => path,
    }
}
