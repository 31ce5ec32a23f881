//! The libraries that came with the input.

use crate::api::declared::{Draft, Imports};
use crate::api::library::{self, Library};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Site, suggest};
use crate::k8s::Object;
use crate::lang::validate::parse_typed;

#[derive(Default)]
pub struct Libraries {
    valid: Vec<Library>,
    /// The names of those that have errors, which have been reported.
    broken: Vec<String>,
}

impl Libraries {
    pub fn add(&mut self, object: &Object, diagnostics: &mut Diagnostics) {
        match parse_typed::<library::Spec>(&object.value["spec"]) {
            Ok(spec) => self.valid.push(Library { object: object.clone(), spec }),
            Err(problems) => {
                let spec = FieldPath::of(&["spec"]);
                diagnostics.extend(problems.into_iter().map(|problem| problem.under(&spec).in_object(object)));
                self.broken.push(object.value["spec"]["name"].text().to_owned());
            }
        }
    }

    /// Returns `None` if an import cannot be used, which has then been reported.
    pub fn imports_of(&self, draft: &Draft, names: &[String], diagnostics: &mut Diagnostics) -> Option<Imports> {
        let mut imports = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let path = draft.base.key("imports").index(index);
            if names[..index].contains(name) {
                diagnostics.push(FieldError::new(path, format!("`{name}` is imported twice")).in_object(&draft.object));
            } else if !self.broken.contains(name) {
                match self.find(draft, name, path) {
                    Ok(library) => imports.push(library.clone()),
                    Err(error) => diagnostics.push(error),
                }
            }
        }
        if imports.len() == names.len() { Some(Imports(imports)) } else { None }
    }

    /// Two packages may each have a library of one name. The one in the definition's own folder wins.
    fn find(&self, draft: &Draft, name: &str, path: FieldPath) -> Result<&Library, Diagnostic> {
        let mut candidates: Vec<&Library> = self.valid.iter().filter(|library| library.spec.name == name).collect();
        let folder = draft.object.file().and_then(|file| file.parent());
        let is_beside = |library: &&Library| {
            folder.is_some_and(|folder| library.object.file().is_some_and(|file| file.starts_with(folder)))
        };
        if candidates.iter().any(is_beside) {
            candidates.retain(is_beside);
        }
        let Some(first) = candidates.first() else {
            let hint = suggest(name, "libraries", self.valid.iter().map(|library| library.spec.name.as_str()))
                .unwrap_or_else(|| "add its file to the input, beside the definition".to_owned());
            let error = FieldError::new(path, format!("the input has no Library whose `spec.name` is `{name}`"));
            return Err(error.hint(hint).in_object(&draft.object));
        };
        let is_copy = |other: &Library| {
            is_same_spec((&first.object, &first.object.value["spec"]), (&other.object, &other.object.value["spec"]))
        };
        if let Some(other) = candidates.iter().find(|other| !is_copy(other)) {
            let error =
                FieldError::new(path, format!("two different libraries are called `{name}`")).hint("rename one");
            return Err(error
                .in_object(&draft.object)
                .also("one", Site::name_of(&first.object))
                .also("the other", Site::name_of(&other.object)));
        }
        Ok(first)
    }
}

/// Whether two specs, each with the object that holds it, are copies of one.
///
/// kustomize adds blank lines to some folded scalars, so a copy that came through it may differ in those.
pub fn is_same_spec(first: (&Object, &Value), second: (&Object, &Value)) -> bool {
    let on_wire = |object: &Object| object.written.as_ref().is_some_and(|written| written.on_wire);
    let without_blank_lines = |spec: &Value| {
        let text = spec.sorted().to_string();
        text.split("\\n").filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    };
    first.1 == second.1
        || on_wire(first.0) != on_wire(second.0) && without_blank_lines(first.1) == without_blank_lines(second.1)
}
