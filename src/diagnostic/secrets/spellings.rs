//! All the ways in which a text may spell the secret values.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::MASK;
use crate::data::encoding::url_escape;

/// A shorter value would match by chance, so it is masked only where a message quotes it.
const MIN_LENGTH: usize = 4;
/// A shorter word or number is masked only where it stands alone.
const MIN_LENGTH_INSIDE_WORD: usize = 8;
/// A longer value is a file, most of whose short pieces are common words.
const MAX_PASSWORD_LENGTH: usize = 64;
/// A message shows at most this much of a value that it cuts short.
const MAX_QUOTED_LENGTH: usize = 512;

pub struct Spellings {
    all: BTreeSet<String>,
    matcher: AhoCorasick,
}

impl Spellings {
    pub fn of<'a>(values: impl Iterator<Item = &'a String>) -> Spellings {
        let mut all = BTreeSet::new();
        for value in values {
            all.extend([format!("{value:?}"), format!("({value:?})"), format!("({value})")]);
            if value.len() < MIN_LENGTH {
                all.extend([format!("`{value}`"), format!("but is {value}")]);
                continue;
            }
            all.extend([value.clone(), value.escape_debug().to_string(), url_escape(value), STANDARD.encode(value)]);
            all.extend(inside_base64(value));
            // However else a value is escaped, the pieces between the escapes stay as they are.
            for piece in value.split(may_be_escaped).map(str::trim).filter(|piece| piece.len() >= MIN_LENGTH) {
                if value.len() <= MAX_PASSWORD_LENGTH || piece.len() >= MIN_LENGTH_INSIDE_WORD && !is_word(piece) {
                    all.insert(piece.to_owned());
                }
            }
        }
        let matcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&all);
        Spellings { matcher: matcher.expect("the limit on the input keeps the automaton small enough"), all }
    }

    pub fn is_short_value(&self, text: &str) -> bool {
        text.len() < MIN_LENGTH && self.all.contains(&format!("{text:?}"))
    }

    pub fn mask(&self, text: &str) -> String {
        let mut spans: Vec<Range<usize>> =
            self.matcher.find_overlapping_iter(text).map(|found| found.range()).collect();
        spans.retain(|span| !is_part_of_longer_word(text, span));
        for (end, ellipsis) in text.match_indices('…').chain(text.match_indices("...")) {
            spans.extend(self.start_of_cut_value(&text[..end]).map(|start| start..end + ellipsis.len()));
        }
        spans.sort_by_key(|span| span.start);

        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for span in spans {
            if span.start > copied || masked.is_empty() {
                masked.push_str(&text[copied..span.start]);
                masked.push_str(if text[span.clone()].starts_with("but is ") { "but is " } else { "" });
                masked.push_str(MASK);
            }
            copied = copied.max(span.end);
        }
        masked + &text[copied..]
    }

    /// If `text` ends in the first part of a value, returns the offset at which that part starts.
    fn start_of_cut_value(&self, text: &str) -> Option<usize> {
        let starts = text.len().saturating_sub(MAX_QUOTED_LENGTH)..(text.len() + 1).saturating_sub(MIN_LENGTH);
        starts.filter(|start| text.is_char_boundary(*start)).find(|start| {
            let tail = &text[*start..];
            self.all.range(tail.to_owned()..).next().is_some_and(|spelling| spelling.starts_with(tail))
        })
    }
}

/// Returns the part of a longer text's base64 that depends on `value` alone, for each of its three alignments.
fn inside_base64(value: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for skipped in (0..3).filter(|_| value.len() >= MIN_LENGTH_INSIDE_WORD) {
        let bytes = &value.as_bytes()[skipped..];
        parts.push(STANDARD.encode(&bytes[..bytes.len() / 3 * 3]));
    }
    parts
}

fn may_be_escaped(character: char) -> bool {
    !matches!(character, ' '..='~') || matches!(character, '"' | '\'' | '\\')
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic()) || text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_part_of_longer_word(text: &str, span: &Range<usize>) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
    let found = &text[span.clone()];
    let goes_on = text[span.end..].starts_with(is_in_word);
    let is_short_word = found.len() < MIN_LENGTH_INSIDE_WORD && is_word(found);
    is_short_word && (goes_on || text[..span.start].ends_with(is_in_word)) || found.starts_with("but is ") && goes_on
}
