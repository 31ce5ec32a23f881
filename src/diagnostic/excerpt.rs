//! The line of a file that a diagnostic quotes, unless that could show a secret.

use std::ops::Range;

use super::secrets::{is_code, is_definition};
use super::{Location, Secrets};
use crate::k8s::{Object, secret};

/// How much of a long line is shown on each side of a site, in bytes.
const REACH: usize = 100;
/// A document that has one of these may hold secrets, whatever the definitions say.
const TELLING_KINDS: [&str; 2] = ["Secret", "ExpandConfig"];
const TELLING_KEYS: [&str; 2] = ["secretGenerator", "stringData"];

impl Location {
    /// Returns the text of the line, and the part of it to underline.
    pub(super) fn excerpt(&self, secrets: &Secrets) -> Option<(String, Range<usize>)> {
        let (source, span) = self.text.as_ref()?;
        let text = &source.text;
        let (_, line_start) = source.line_of(span.start);
        let first = text.floor_char_boundary(span.start.saturating_sub(REACH).max(line_start));
        let within_reach = &text[first..text.floor_char_boundary(span.start + REACH)];
        let shown = first..first + within_reach.find('\n').unwrap_or(within_reach.len());

        // The whole line is judged, since the excerpt may cut a secret in two.
        let line = text[line_start..].lines().next().unwrap_or_default();
        let is_hidden = match &self.object {
            Some(object) => shows_secret_field(object, &shown, secrets) || has_secret_key(line, Some(object), secrets),
            None => may_be_in_secret(text, span.start, secrets) || has_secret_key(line, None, secrets),
        };
        if is_hidden || secrets.are_in(line) {
            return None;
        }
        let excerpt = &text[shown.clone()];
        Some((excerpt.to_owned(), span.start - shown.start..excerpt.floor_char_boundary(span.end - shown.start)))
    }
}

fn shows_secret_field(object: &Object, shown: &Range<usize>, secrets: &Secrets) -> bool {
    let Some(written) = &object.written else { return false };
    let is_shown = secret::scalars_at(&object.value, &secrets.fields_of(&object.value)).iter().any(|(path, value)| {
        let span = written.span_of(path, false);
        !is_code(&object.value, value) && span.start <= shown.end && shown.start <= span.end
    });
    // Several objects may share one line of JSON.
    let shows_neighbour = shown.start < written.region.range.start || shown.end > written.region.range.end;
    is_shown
        || secret::is_secret(&object.value)
        || shows_neighbour && may_be_in_secret(&written.source.text, shown.start, secrets)
}

/// A patch, or a parent with a misspelt kind, has secret fields though its kind does not say so.
fn has_secret_key(line: &str, object: Option<&Object>, secrets: &Secrets) -> bool {
    let (_, keys) = secrets.telling_words();
    let is_in_pointer = |key: &str| {
        line.split([' ', ',', '"', '\'', '}']).any(|word| word.contains('/') && word.split('/').any(|part| part == key))
    };
    !object.is_some_and(|object| is_definition(&object.value))
        && keys.iter().any(|key| values_of(line, key).next().is_some() || is_in_pointer(key))
}

/// Whether the document around `offset` may hold a secret. This serves where the text could not be parsed, so only its
/// words can tell.
fn may_be_in_secret(text: &str, offset: usize, secrets: &Secrets) -> bool {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let document = &text[before.rfind("\n---").unwrap_or(0)..before.len() + after.find("\n---").unwrap_or(after.len())];
    let (kinds, _) = secrets.telling_words();
    let mut written_kinds = values_of(document, "kind");
    TELLING_KEYS.iter().any(|key| values_of(document, key).next().is_some())
        || written_kinds.any(|kind| TELLING_KINDS.contains(&kind) || kinds.iter().any(|other| other == kind))
}

/// Returns the first word after each place where `text` has `key` as a key.
fn values_of<'t>(text: &'t str, key: &'t str) -> impl Iterator<Item = &'t str> {
    let is_padding = |character: char| matches!(character, ' ' | '"' | '\'');
    text.match_indices(key).filter_map(move |(start, _)| {
        let value = text[start + key.len()..].trim_start_matches(is_padding).strip_prefix(':')?;
        value.trim_start_matches(is_padding).split(|character: char| !character.is_alphanumeric()).next()
    })
}
