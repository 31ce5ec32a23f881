//! Shows diagnostics: in full for a terminal, and on one line for hosts that show little.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Diagnostic, Diagnostics, Location, Masked, Secrets, Severity, repeats};

/// Diagnostics beyond this number take one line each.
const MAX_IN_FULL: usize = 50;
/// Diagnostics beyond this number are only counted.
pub const MAX_SHOWN: usize = 1000;
const MAX_OTHER_PLACES: usize = 5;

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

impl Diagnostic {
    /// Returns the object, the field and the message, with colons between them.
    pub fn headline(&self) -> String {
        let mut headline = String::new();
        if let Some((identity, _)) = &self.object {
            headline += &format!("{identity}: ");
        }
        if let Some(field) = &self.0.field {
            headline += &format!("{field}: ");
        }
        headline += &self.message;
        if self.count > 1 && self.severity != Severity::Error {
            headline += &format!(" ({} times)", self.count);
        }
        headline
    }

    /// Returns the locations and the hint, to follow a message on the same line.
    pub fn trailer(&self) -> String {
        let mut locations = Vec::new();
        if let Some(location) = self.primary_location() {
            locations.push(location.to_string());
        }
        for (label, site) in &self.related {
            locations.push(format!("{label}: {}", site.locate()));
        }
        let mut trailer = String::new();
        if !locations.is_empty() {
            trailer += &format!(" [{}]", locations.join("; "));
        }
        if let Some(hint) = &self.0.hint {
            trailer += &format!(" (hint: {hint})");
        }
        trailer
    }

    pub fn one_line(&self) -> String {
        format!("{}{}", self.headline(), self.trailer()).replace('\n', " ")
    }

    /// Returns the location of the site, unless it would only repeat the headline. It does so if it has no file and
    /// is in the object that the headline names.
    pub(super) fn primary_location(&self) -> Option<Location> {
        let location = self.site.as_ref()?.locate();
        if location.file.is_none()
            && let Some((subject, _)) = &self.object
            && let Some((located, _)) = &location.address
            && located == subject
        {
            return None;
        }
        Some(location)
    }

    /// `alike` are the warnings that say the same of other objects or fields.
    fn in_full(&self, alike: &[&Diagnostic], renderer: &Renderer, secrets: &Secrets) -> String {
        // The primary location is the one with no label.
        let mut locations = Vec::new();
        if let Some(location) = self.primary_location() {
            locations.push(("", location));
        }
        for (label, site) in &self.related {
            locations.push((label.as_str(), site.locate()));
        }

        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.headline()));
        let mut without_excerpt = Vec::new();
        for (label, location) in locations {
            if let (Some((text, span)), Some((line, _))) = (&location.excerpt(secrets), location.position) {
                let underline = if label.is_empty() {
                    AnnotationKind::Primary.span(span.clone())
                } else {
                    AnnotationKind::Context.span(span.clone()).label(label)
                };
                let snippet = Snippet::source(text.clone()).line_start(line).path(location.file.clone());
                group = group.element(snippet.annotation(underline));
            } else if label.is_empty() {
                without_excerpt.push(format!("in {location}"));
            } else {
                without_excerpt.push(format!("{label}: {location}"));
            }
        }
        for note in without_excerpt.into_iter().chain(other_places(alike)) {
            group = group.element(Level::NOTE.message(note));
        }
        if let Some(hint) = &self.0.hint {
            group = group.element(Level::HELP.with_name("hint").message(hint));
        }
        renderer.render(&[group])
    }

    fn line_with_severity(&self) -> String {
        format!("{}: {}\n", self.severity.name(), self.one_line())
    }
}

fn other_places(alike: &[&Diagnostic]) -> Option<String> {
    let place = |warning: &&Diagnostic| match warning.primary_location() {
        Some(location) => location.to_string(),
        None => warning.object.as_ref().map(|(identity, _)| identity.to_string()).unwrap_or_default(),
    };
    let places: Vec<String> = alike.iter().take(MAX_OTHER_PLACES).map(place).collect();
    let rest = if alike.len() > places.len() { ", …" } else { "" };
    (!alike.is_empty()).then(|| format!("the same holds in {} more places: {}{rest}", alike.len(), places.join(", ")))
}

/// Diagnostics whose messages and hints are masked. Only these can be written in any form.
pub struct Shown<'s> {
    pub(super) all: Diagnostics,
    pub(super) secrets: &'s Secrets,
}

impl Diagnostics {
    pub fn masked<'s>(&self, secrets: &'s Secrets) -> Shown<'s> {
        let sites = self.iter().filter_map(|diagnostic| diagnostic.site.as_ref());
        secrets.add_documents(sites.filter_map(|site| Some(site.object()?.value.clone())));
        let mut all = repeats::count_equal(self.clone());
        for diagnostic in all.iter_mut() {
            diagnostic.message = secrets.mask(&diagnostic.message).into_inner();
            diagnostic.0.hint = diagnostic.0.hint.as_deref().map(|hint| secrets.mask(hint).into_inner());
        }
        Shown { all, secrets }
    }
}

impl Shown<'_> {
    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.all.iter()
    }

    pub fn into_list(self) -> Vec<Masked<Diagnostic>> {
        self.all.into_iter().map(|diagnostic| self.secrets.made_of_masked(diagnostic)).collect()
    }

    /// Errors come first, since a host may cut the text short.
    fn by_severity(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<&Diagnostic> = self.iter().collect();
        sorted.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
        sorted
    }

    /// Returns the diagnostics to show.
    pub fn in_order(&self) -> impl Iterator<Item = &Diagnostic> {
        self.by_severity().into_iter().take(MAX_SHOWN)
    }

    /// Returns the text for a terminal, with excerpts of the input. What scripts have printed comes first.
    pub fn in_full(&self, colour: bool) -> Masked {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let (printed, problems): (Vec<_>, Vec<_>) =
            self.by_severity().into_iter().partition(|diagnostic| diagnostic.severity == Severity::Info);
        let mut text: String = printed.iter().take(MAX_SHOWN).map(|line| line.line_with_severity()).collect();
        text += &count_of_hidden(printed.len());
        let folded = repeats::fold_alike(&problems);
        for (position, (diagnostic, alike)) in folded.iter().take(MAX_SHOWN).enumerate() {
            if position >= MAX_IN_FULL {
                text += &diagnostic.line_with_severity();
                text.extend(other_places(alike).map(|note| format!("  {note}\n")));
                continue;
            }
            if position > 0 {
                text.push('\n');
            }
            text += &diagnostic.in_full(alike, &renderer, self.secrets);
            text.push('\n');
        }
        text += &count_of_hidden(folded.len());
        if self.all.errors() > 1 {
            text += &format!("\n{} errors\n", self.all.errors());
        }
        self.secrets.made_of_masked(text)
    }

    /// Returns one line for each diagnostic.
    pub fn in_lines(&self) -> Masked {
        let lines: String = self.in_order().map(Diagnostic::line_with_severity).collect();
        self.secrets.made_of_masked(lines + &count_of_hidden(self.iter().len()))
    }
}

/// Returns a line that counts the diagnostics that are not shown, or `""` if all are shown.
fn count_of_hidden(total: usize) -> String {
    if total > MAX_SHOWN { format!("and {} more\n", total - MAX_SHOWN) } else { String::new() }
}

/// This knows only the secrets of the objects that the diagnostics point at, so the text must still be masked.
impl fmt::Display for Diagnostics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.masked(&Secrets::default()).in_full(false))
    }
}

impl std::error::Error for Diagnostics {}
