//! Errors and warnings as data: what is wrong, where, and what to do.

mod checked;
mod excerpt;
mod machine;
mod repeats;
mod report;
pub mod secrets;
mod site;
mod wording;

use std::sync::Arc;

pub use checked::{Checked, Errors};
pub use report::Shown;
pub use secrets::{Masked, Secrets};
pub use site::{Location, Site};
pub use wording::{MAX_CANDIDATES, counted, did_you_mean, suggest};

use crate::data::value::FieldPath;
use crate::data::yaml::{SourceText, SyntaxError};
use crate::k8s::{Identity, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// It is a line that a script has printed. Not even `--strict` minds it.
    Info,
    Warning,
    Error,
}

/// An error in a field, found by code that does not know which object the field belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldError {
    pub field: FieldPath,
    pub message: String,
    pub hint: Option<String>,
    /// See [`Details::hint_in_browser`].
    pub hint_in_browser: Option<String>,
    /// This is true if the error is in the key rather than in its value.
    pub in_key: bool,
    pub code: Code,
}

/// The kind of an error, for code that must tell one from another. No decision may rest on a message's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// No caller needs to recognise this error.
    Other,
    /// The value is not among those that its schema's `enum` lists.
    NotInEnum,
    /// A field that must be set is not.
    Required,
    /// A map has none of the fields of which it needs one.
    Empty,
    /// The schema has no such field.
    UnknownField,
    /// The value has another type than the schema gives.
    WrongType,
    /// An integer is too large for the field of a built-in kind.
    Overflow,
}

impl FieldError {
    pub fn new(field: FieldPath, message: impl Into<String>) -> FieldError {
        FieldError {
            field,
            message: message.into(),
            hint: None,
            hint_in_browser: None,
            in_key: false,
            code: Code::Other,
        }
    }

    pub fn with_code(self, code: Code) -> FieldError {
        FieldError { code, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> FieldError {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(self, hint: Option<String>) -> FieldError {
        FieldError { hint, hint_in_browser: None, ..self }
    }

    pub fn in_browser(self, hint: impl Into<String>) -> FieldError {
        FieldError { hint_in_browser: Some(hint.into()), ..self }
    }

    /// Points the error at the key rather than at its value.
    pub fn at_key(self) -> FieldError {
        FieldError { in_key: true, ..self }
    }

    /// Puts `base` in front of the error's field.
    pub fn under(self, base: &FieldPath) -> FieldError {
        FieldError { field: base.join(&self.field), ..self }
    }

    /// Makes a diagnostic of the error, now that its object is known.
    pub fn in_object(self, object: &Object) -> Diagnostic {
        let FieldError { field, message, hint, hint_in_browser, in_key, .. } = self;
        let site = Site::Field { object: object.clone(), field: field.clone(), in_key };
        let mut error = Diagnostic::error(message).about(object).field(&field).at(site).maybe_hint(hint);
        error.hint_in_browser = hint_in_browser;
        error
    }
}

/// One error or warning. Its details are boxed, so that a `Result` that may hold one stays small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub severity: Severity,
    pub message: String,
    /// The object that the message is about, and its `apiVersion`.
    pub object: Option<(Identity, String)>,
    pub field: Option<String>,
    pub site: Option<Site>,
    /// Other sites that bear on the message, each with a label that says how.
    pub related: Vec<(String, Site)>,
    pub hint: Option<String>,
    /// What the playground shows in place of a hint that needs a flag, a command or a disk.
    pub hint_in_browser: Option<String>,
    /// How often it came up. Repeats are counted when diagnostics are shown.
    pub count: usize,
}

impl std::ops::Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(Details {
            severity: Severity::Error,
            message: message.into(),
            object: None,
            field: None,
            site: None,
            related: Vec::new(),
            hint: None,
            hint_in_browser: None,
            count: 1,
        }))
    }

    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).into_warning()
    }

    pub fn info(message: impl Into<String>) -> Diagnostic {
        let mut info = Diagnostic::error(message);
        info.severity = Severity::Info;
        info
    }

    pub fn syntax(source: &Arc<SourceText>, error: SyntaxError) -> Diagnostic {
        let site = Site::Text { source: source.clone(), span: error.offset..error.offset };
        Diagnostic::error(format!("invalid YAML: {}", error.message)).at(site).maybe_hint(error.hint.map(str::to_owned))
    }

    pub fn into_warning(mut self) -> Diagnostic {
        self.severity = self.severity.min(Severity::Warning);
        self
    }

    /// Names the object that the message is about.
    pub fn about(mut self, object: &Object) -> Diagnostic {
        self.object = Some((object.identity(), object.api_version().to_owned()));
        self
    }

    /// Names the field that the message is about.
    pub fn field(mut self, field: &FieldPath) -> Diagnostic {
        self.0.field = if field.is_root() { None } else { Some(field.to_string()) };
        self
    }

    /// Sets the site that the message points at.
    pub fn at(mut self, site: Site) -> Diagnostic {
        self.site = Some(site);
        self
    }

    /// Adds a related site, with a label that says how it is related.
    pub fn also(mut self, label: impl Into<String>, site: Site) -> Diagnostic {
        self.related.push((label.into(), site));
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Diagnostic {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Diagnostic {
        self.0.hint = hint;
        self.hint_in_browser = None;
        self
    }

    /// Gives the hint another wording for the playground.
    pub fn in_browser(mut self, hint: impl Into<String>) -> Diagnostic {
        self.hint_in_browser = Some(hint.into());
        self
    }
}

/// All the errors and warnings of one run, in the order of the input.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn append(&mut self, other: Diagnostics) {
        self.0.extend(other.0);
    }

    /// Adds errors that were found in the fields of `object`.
    pub fn add_problems(&mut self, errors: Vec<FieldError>, object: &Object) {
        for error in errors {
            self.push(error.in_object(object));
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, Diagnostic> {
        self.0.iter_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the number of errors. Warnings are not counted.
    pub fn errors(&self) -> usize {
        self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Moves each site from an object that a host sent to the same object in the user's file, which `find` returns.
    pub fn relocate(&mut self, mut find: impl FnMut(&Object) -> Option<Object>) {
        self.move_sites(|site| site.relocate(&mut find));
    }

    /// Lets `change` move each site that may be shown.
    pub fn move_sites(&mut self, mut change: impl FnMut(&mut Site)) {
        // Errors are shown first, however many warnings come before them.
        let (errors, others): (Vec<_>, Vec<_>) = self.0.iter_mut().partition(|it| it.severity == Severity::Error);
        let shown = errors.into_iter().take(report::MAX_SHOWN).chain(others.into_iter().take(report::MAX_SHOWN));
        for Diagnostic(details) in shown {
            details.site.iter_mut().chain(details.related.iter_mut().map(|(_, site)| site)).for_each(&mut change);
        }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}
