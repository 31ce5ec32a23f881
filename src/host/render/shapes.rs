//! The shapes that a command may want its output in: a YAML stream, a tree of files, or plain values.
//! Each is made from an `Output`, so none can exist after an error.

use std::collections::BTreeMap;

use super::{Builds, Project, Rendered};
use crate::data::value::Value;
use crate::data::yaml::{self, Layout};
use crate::diagnostic::{Checked, Diagnostics, Errors};
use crate::expand::{Attempt, Output, Piece};

impl Project {
    /// Keeps the children of each parent as text, which takes far less memory than their values.
    pub fn render_text(&self) -> Result<Checked<Output<'_, String>>, Errors> {
        self.run(|children| yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document)).finish()
    }

    pub fn render_files(&self) -> Result<Checked<Output<'_, Vec<Rendered>>>, Errors> {
        self.run(|children| children.into_iter().map(|child| Rendered::made(child.value)).collect()).finish()
    }

    pub fn render_values(&self) -> Result<Checked<Output<'_, Vec<Value>>>, Errors> {
        self.run(|children| children.into_iter().map(|child| child.value).collect()).finish()
    }

    /// Keeps the objects of each unit apart, in the order of [`Builds::units`], so that two may give the same one.
    pub fn render_values_by_unit(&self) -> Result<Checked<Vec<Output<'_, Vec<Value>>>>, Errors> {
        let mut outputs = Vec::new();
        let mut diagnostics = Diagnostics::default();
        for unit in self.units() {
            let attempt = unit.run(|children| children.into_iter().map(|child| child.value).collect());
            outputs.extend(diagnostics.take_in(attempt.finish()));
        }
        diagnostics.into_result(outputs)
    }
}

/// Returns a YAML stream, in parts.
pub fn to_stream(output: Output<'_, String>) -> Vec<String> {
    let mut parts = Vec::new();
    for piece in output.into_pieces() {
        parts.push(match piece {
            Piece::Object { object, .. } => format!("{}{}", yaml::SEPARATOR, Rendered::untouched(object).text),
            Piece::Children { children, .. } => children,
        });
    }
    if let Some(first) = parts.iter_mut().find(|part| !part.is_empty()) {
        first.drain(..yaml::SEPARATOR.len());
    }
    parts
}

/// Returns a YAML stream in which a comment names each unit before its first object. It is for units that have no
/// parents left, such as the Kustomizations of a cluster.
pub fn to_stream_with_titles(output: Output<'_, String>) -> Vec<String> {
    let mut titles = BTreeMap::new();
    let mut position = 0;
    for ledger in output.ledgers() {
        titles.insert(position, format!("# {}\n", ledger.title().replace(char::is_control, " ")));
        position += ledger.emitted_objects();
    }
    let mut parts = to_stream(output);
    for (position, title) in titles {
        if let Some(part) = parts.get_mut(position) {
            part.insert_str(if position == 0 { 0 } else { yaml::SEPARATOR.len() }, &title);
        }
    }
    parts
}

pub fn to_values(output: Output<'_, Vec<Value>>) -> Vec<Value> {
    values_of(output.pieces())
}

/// Returns what has been made in spite of any error. Only the old side of a `diff` may go on from there.
pub fn values_so_far(attempt: &Attempt<'_, Vec<Value>>) -> Vec<Value> {
    values_of(attempt.pieces())
}

fn values_of(pieces: &[Piece<'_, Vec<Value>>]) -> Vec<Value> {
    let mut values = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Object { object, .. } => values.push(object.value.clone()),
            Piece::Children { children, .. } => values.extend_from_slice(children),
        }
    }
    values
}

/// The whole output of a render, with each object as a file.
pub struct Tree {
    objects: Vec<Rendered>,
}

impl Tree {
    pub fn of(output: Output<'_, Vec<Rendered>>) -> Tree {
        let mut objects = Vec::new();
        for piece in output.into_pieces() {
            match piece {
                Piece::Object { object, .. } => objects.push(Rendered::untouched(object)),
                Piece::Children { children, .. } => objects.extend(children),
            }
        }
        Tree { objects }
    }

    pub fn objects(&self) -> &[Rendered] {
        &self.objects
    }
}
