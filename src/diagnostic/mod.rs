//! Errors and warnings as data: what is wrong, where, and what to do.

mod checked;
mod report;
pub mod secrets;
mod site;

use std::sync::Arc;

pub use checked::{Checked, Errors};
pub use site::{Location, Site};

use crate::data::value::FieldPath;
use crate::data::yaml::{SourceText, SyntaxError};
use crate::k8s::{Identity, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// A fault in some field, found by code that does not know whose field it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldError {
    pub field: FieldPath,
    pub message: String,
    pub hint: Option<String>,
    /// The key is at fault rather than its value.
    pub in_key: bool,
    pub code: Code,
}

/// The kind of a fault, for code that must tell one from another. No decision may rest on a message's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// No caller needs to recognise this fault.
    Other,
    /// The value is not among those that its schema's `enum` lists.
    NotInEnum,
}

impl FieldError {
    pub fn new(field: FieldPath, message: impl Into<String>) -> FieldError {
        FieldError { field, message: message.into(), hint: None, in_key: false, code: Code::Other }
    }

    pub fn with_code(self, code: Code) -> FieldError {
        FieldError { code, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> FieldError {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(self, hint: Option<String>) -> FieldError {
        FieldError { hint, ..self }
    }

    pub fn at_key(self) -> FieldError {
        FieldError { in_key: true, ..self }
    }

    pub fn under(self, base: &FieldPath) -> FieldError {
        FieldError { field: base.join(&self.field), ..self }
    }

    pub fn in_object(self, object: &Object) -> Diagnostic {
        let site = Site::Field { object: object.clone(), field: self.field.clone(), in_key: self.in_key };
        Diagnostic::error(self.message).about(object).field(&self.field).at(site).maybe_hint(self.hint)
    }
}

/// Boxed, so that a `Result` that may hold one stays small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub severity: Severity,
    pub message: String,
    /// The object at fault, and its `apiVersion`.
    pub object: Option<(Identity, String)>,
    pub field: Option<String>,
    pub site: Option<Site>,
    /// Other places that matter, each with the reason.
    pub related: Vec<(String, Site)>,
    pub hint: Option<String>,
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
        let (severity, message) = (Severity::Error, message.into());
        let details =
            Details { severity, message, object: None, field: None, site: None, related: Vec::new(), hint: None };
        Diagnostic(Box::new(details))
    }

    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).into_warning()
    }

    pub fn syntax(source: &Arc<SourceText>, error: SyntaxError) -> Diagnostic {
        let site = Site::Text { source: source.clone(), span: error.offset..error.offset };
        Diagnostic::error(format!("invalid YAML: {}", error.message)).at(site).maybe_hint(error.hint.map(str::to_owned))
    }

    pub fn into_warning(mut self) -> Diagnostic {
        self.severity = Severity::Warning;
        self
    }

    pub fn about(mut self, object: &Object) -> Diagnostic {
        self.object = Some((object.identity(), object.api_version().to_owned()));
        self
    }

    pub fn field(mut self, field: &FieldPath) -> Diagnostic {
        self.0.field = (!field.is_root()).then(|| field.to_string());
        self
    }

    pub fn at(mut self, site: Site) -> Diagnostic {
        self.site = Some(site);
        self
    }

    pub fn also(mut self, reason: impl Into<String>, site: Site) -> Diagnostic {
        self.related.push((reason.into(), site));
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Diagnostic {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Diagnostic {
        self.0.hint = hint;
        self
    }
}

/// Everything that one run has to say, in the order of the input.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn append(&mut self, other: Diagnostics) {
        self.0.extend(other.0);
    }

    pub fn add_problems(&mut self, problems: Vec<FieldError>, object: &Object) {
        self.0.extend(problems.into_iter().map(|problem| problem.in_object(object)));
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Points each site at the object that `find` gives for it: the same one in the user's own file.
    pub fn relocate(&mut self, mut find: impl FnMut(&Object) -> Option<Object>) {
        for Diagnostic(details) in self.0.iter_mut().take(report::MAX_SHOWN) {
            let sites = details.site.iter_mut().chain(details.related.iter_mut().map(|(_, site)| site));
            sites.for_each(|site| site.relocate(&mut find));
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

/// Writes a count with its noun, such as `1 child` or `2 children`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A hint compares a word with every candidate, so with no bound, many errors would take quadratic time.
pub const MAX_CANDIDATES: usize = 1000;

/// A hint that names the candidate closest to `word`, if one is close and there are at most [`MAX_CANDIDATES`].
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let candidates: Vec<&str> = candidates.into_iter().take(MAX_CANDIDATES + 1).collect();
    if candidates.len() > MAX_CANDIDATES {
        return None;
    }
    let lower = word.to_lowercase();
    let near =
        candidates.into_iter().filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= 8);
    let (distance, best) = near.map(|name| (strsim::damerau_levenshtein(&lower, &name.to_lowercase()), name)).min()?;
    (distance <= word.len().div_ceil(3) && distance < word.len()).then(|| format!("did you mean `{best}`?"))
}

/// [`did_you_mean`], or else the candidates themselves.
pub fn suggest<'a>(word: &str, what: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut names: Vec<&str> = candidates.into_iter().take(MAX_CANDIDATES + 1).collect();
    if names.len() > MAX_CANDIDATES {
        return None;
    }
    names.sort_unstable();
    names.dedup();
    did_you_mean(word, names.iter().copied())
        .or_else(|| (1..=20).contains(&names.len()).then(|| format!("the {what} are: {}", names.join(", "))))
}
