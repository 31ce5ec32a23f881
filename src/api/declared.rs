//! A definition before its logic is compiled: first as a [`Draft`], and then, with its schema checked, as [`Declared`].

use std::sync::Arc;

use super::definition::{DEFAULT_GROUP, Dialect, KindRef, Spec};
use super::library::Library;
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::{Diagnostic, FieldError, Site};
use crate::k8s::{GROUP, Object, Scope};
use crate::lang::schema::Schema;

/// A definition as it was written. Nothing in it has been checked.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The definition's own object, or the config that it is written in.
    pub object: Object,
    /// The path of the definition's `spec` in that object.
    pub base: FieldPath,
    pub dialect: Dialect,
}

impl Draft {
    pub fn of(object: &Object) -> Draft {
        Draft { object: object.clone(), base: FieldPath::of(&["spec"]), dialect: Dialect::of_kind(object.kind()) }
    }

    /// Returns the definitions that are written inside a config, each as a whole object or only as its `spec`.
    pub fn inline(config: &Object) -> impl Iterator<Item = Draft> {
        config.value["spec"]["definitions"].items().iter().enumerate().map(|(index, entry)| {
            let path = FieldPath::of(&["spec", "definitions"]).index(index);
            let base = if entry.get("schema").is_some() { path } else { path.key("spec") };
            Draft { object: config.clone(), base, dialect: Dialect::of_kind(entry["kind"].text()) }
        })
    }

    pub fn spec(&self) -> &Value {
        self.object.value.at(&self.base).unwrap_or(&Value::Null)
    }

    pub fn group(&self) -> &str {
        self.spec()["schema"]["group"].as_str().unwrap_or(DEFAULT_GROUP)
    }

    pub fn kind(&self) -> &str {
        self.spec()["schema"]["kind"].text()
    }

    /// Names what the draft defines, as `Kind.group/version`.
    pub fn kind_and_version(&self) -> String {
        format!("{}.{}/{}", self.kind(), self.group(), self.spec()["schema"]["apiVersion"].text())
    }

    /// Returns the site of the field at `keys` under the definition's `spec`.
    pub fn site(&self, keys: &[&str]) -> Site {
        Site::field(&self.object, self.base.join(&FieldPath::of(keys)))
    }
}

/// The libraries that a definition imports, in its order.
///
/// Compiled parts keep only a path in the definition. So a part of a library gets the path that it would have if the
/// whole library were written in place of its name under `imports`.
#[derive(Clone, Debug, Default)]
pub struct Imports(pub Vec<Library>);

impl Imports {
    /// Returns each library with the path that stands for its `spec`.
    pub fn with_paths<'a>(&'a self, draft: &'a Draft) -> impl Iterator<Item = (&'a Library, FieldPath)> {
        self.0.iter().enumerate().map(|(index, library)| (library, draft.base.key("imports").index(index)))
    }

    /// Returns the object in which a part of the definition is written, and its path there.
    fn resolve<'a>(&'a self, draft: &'a Draft, path: &FieldPath) -> (&'a Object, FieldPath) {
        for (library, stand_in) in self.with_paths(draft) {
            if let Some(inner) = path.below(&stand_in) {
                return (&library.object, FieldPath::of(&["spec"]).join(&inner));
            }
        }
        (&draft.object, path.clone())
    }

    /// Turns a problem in the definition or in one of its libraries into an error at its line.
    pub fn blame(&self, draft: &Draft, problem: FieldError) -> Diagnostic {
        let (object, field) = self.resolve(draft, &problem.field);
        let error = FieldError { field, ..problem }.in_object(object);
        if std::ptr::eq(object, &draft.object) { error } else { error.also("imported here", draft.site(&["imports"])) }
    }
}

/// A kind whose name, scope and schema are known. This is all that an engine sees of a definition.
#[derive(Debug)]
pub struct Declared {
    pub draft: Draft,
    pub spec: Spec,
    pub imports: Imports,
    /// The kinds from whose CRDs the schema borrows a type.
    pub borrowed_kinds: Vec<KindRef>,
    /// The `apiVersion` of a parent, as `group/version`.
    pub api_version: String,
    pub scope: Scope,
    /// The name of the resource in the API.
    pub plural: String,
    /// The schema of a whole parent, as a CRD would hold it.
    pub openapi: Value,
    /// The same schema, compiled.
    pub schema: Arc<Schema>,
}

impl Declared {
    pub fn group(&self) -> &str {
        &self.spec.schema.group
    }

    pub fn kind(&self) -> &str {
        &self.spec.schema.kind
    }

    pub fn dialect(&self) -> Dialect {
        self.draft.dialect
    }

    pub fn is_built_in(&self) -> bool {
        self.group() == GROUP
    }

    /// Returns the site of a path in the definition, which may lead into a library.
    pub fn site_at(&self, path: &FieldPath) -> Site {
        let (object, field) = self.imports.resolve(&self.draft, path);
        Site::field(object, field)
    }

    /// Returns the site where the schema declares a field of the parent.
    pub fn site_of_field(&self, field: &FieldPath) -> Site {
        let base = self.draft.base.key("schema");
        if self.spec.schema.spec.is_some() {
            return Site::field(&self.draft.object, base.join(field));
        }
        let mut path = base.key("openAPIV3Schema");
        for step in field.steps() {
            path = match step {
                Step::Key(key) => path.key("properties").key(key),
                Step::Index(_) => path.key("items"),
            };
        }
        Site::field(&self.draft.object, path)
    }

    /// Returns the path, in the definition's object, of the template of the resource at `index`.
    pub fn template_path(&self, index: usize) -> FieldPath {
        self.draft.base.key("resources").index(index).key("template")
    }
}
