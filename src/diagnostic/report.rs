//! Shows diagnostics: in full for a terminal, and on one line for hosts that show little.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Diagnostic, Diagnostics, Location, Severity};

/// Past this many, diagnostics take a line each.
const MAX_IN_FULL: usize = 50;
/// Past this many, they are only counted.
pub const MAX_SHOWN: usize = 1000;

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

impl Diagnostic {
    /// The object, the field and the message.
    pub fn headline(&self) -> String {
        let object = self.object.as_ref().map(|(identity, _)| identity.to_string());
        object.into_iter().chain(self.0.field.clone()).chain([self.message.clone()]).collect::<Vec<_>>().join(": ")
    }

    /// The places and the hint, to follow a message on the same line.
    pub fn trailer(&self) -> String {
        let site = self.site.iter().map(|site| site.locate()).filter(|location| self.adds_something(location));
        let related = self.related.iter().map(|(reason, site)| format!("{reason}: {}", site.locate()));
        let places: Vec<String> = site.map(|location| location.to_string()).chain(related).collect();
        let places = if places.is_empty() { String::new() } else { format!(" [{}]", places.join("; ")) };
        places + &self.0.hint.as_ref().map(|hint| format!(" (hint: {hint})")).unwrap_or_default()
    }

    pub fn one_line(&self) -> String {
        format!("{}{}", self.headline(), self.trailer()).replace('\n', " ")
    }

    /// A location with no file only repeats the headline, unless it is in another object.
    fn adds_something(&self, location: &Location) -> bool {
        let is_in = |(identity, _): &(_, _)| location.address.split(',').next() == Some(&format!("{identity}"));
        location.file.is_some() || !self.object.as_ref().is_some_and(is_in)
    }

    fn in_full(&self, renderer: &Renderer) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.headline()));
        let primary = self.site.iter().map(|site| ("", site.locate())).filter(|(_, at)| self.adds_something(at));
        let places = primary.chain(self.related.iter().map(|(reason, site)| (reason.as_str(), site.locate())));
        let mut notes = Vec::new();
        for (reason, location) in places {
            match (&location.excerpt, location.position) {
                (Some((text, span)), Some((line, _))) => {
                    let mark = match reason {
                        "" => AnnotationKind::Primary.span(span.clone()),
                        _ => AnnotationKind::Context.span(span.clone()).label(reason),
                    };
                    let snippet = Snippet::source(text.clone()).line_start(line).path(location.file.clone());
                    group = group.element(snippet.annotation(mark));
                }
                _ if reason.is_empty() => notes.push(format!("in {location}")),
                _ => notes.push(format!("{reason}: {location}")),
            }
        }
        group = group.elements(notes.into_iter().map(|note| Level::NOTE.message(note)));
        group = group.elements(self.0.hint.iter().map(|hint| Level::HELP.with_name("hint").message(hint)));
        renderer.render(&[group])
    }
}

impl Diagnostics {
    /// Errors come first, since a host may cut the rest.
    pub fn shown(&self) -> impl Iterator<Item = &Diagnostic> {
        let of = |severity| self.iter().filter(move |diagnostic| diagnostic.severity == severity);
        of(Severity::Error).chain(of(Severity::Warning)).take(MAX_SHOWN)
    }

    pub fn in_full(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut text = String::new();
        for (position, diagnostic) in self.shown().enumerate() {
            if position < MAX_IN_FULL {
                text += &format!("{}{}\n", if position > 0 { "\n" } else { "" }, diagnostic.in_full(&renderer));
            } else {
                text += &line(diagnostic);
            }
        }
        text += &self.rest();
        if self.errors() > 1 {
            text += &format!("\n{} errors\n", self.errors());
        }
        text
    }

    fn rest(&self) -> String {
        self.iter().len().checked_sub(MAX_SHOWN + 1).map(|more| format!("and {} more\n", more + 1)).unwrap_or_default()
    }

    pub fn in_lines(&self) -> String {
        self.shown().map(line).collect::<String>() + &self.rest()
    }
}

fn line(diagnostic: &Diagnostic) -> String {
    format!("{}: {}\n", diagnostic.severity.name(), diagnostic.one_line())
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.in_full(false))
    }
}

impl std::error::Error for Diagnostics {}
