//! Rewrites the few spellings that are valid YAML but that Flux and kustomize cannot read.

use super::events::{EventKind, LibyamlParser, Parser};
use super::scalar::{old_boolean, resolve};
use crate::data::value::Value;

/// What the next node in an open collection is.
#[derive(Clone, Copy, PartialEq)]
enum NextNode {
    ListItem,
    Key,
    MapValue,
}

/// Returns `document` with each `\/` escape as a plain `/`, and with quotes around each key that is not a string.
/// Everything else stays as it is written. `value` is what the document holds.
pub fn make_portable(document: String, value: &Value) -> String {
    if !document.contains("\\/") && !has_non_string_key(value) {
        return document;
    }
    let mut portable = String::with_capacity(document.len());
    let mut copied = 0;
    let mut open_collections: Vec<NextNode> = Vec::new();
    let mut parser = LibyamlParser::new(&document);
    while let Ok(event) = parser.next_event() {
        let is_key = open_collections.last() == Some(&NextNode::Key);
        if let Some(next) = open_collections.last_mut() {
            *next = match next {
                NextNode::ListItem => NextNode::ListItem,
                NextNode::Key => NextNode::MapValue,
                NextNode::MapValue => NextNode::Key,
            };
        }
        match event.kind {
            EventKind::MapStart { .. } => open_collections.push(NextNode::Key),
            EventKind::ListStart { .. } => open_collections.push(NextNode::ListItem),
            EventKind::CollectionEnd => {
                open_collections.pop();
            }
            EventKind::StreamEnd => break,
            EventKind::Scalar { plain: true } if is_key && event.tag.is_empty() && is_non_string_key(event.text) => {
                let start = event.span.end - event.text.len();
                portable += &format!("{}\"{}\"", &document[copied..start], event.text);
                copied = event.span.end;
            }
            EventKind::Scalar { plain: false } if is_double_quoted(&document[event.span.clone()]) => {
                portable += &document[copied..event.span.start];
                portable += &unescape_slashes(&document[event.span.clone()]);
                copied = event.span.end;
            }
            EventKind::Scalar { .. } | EventKind::Alias | EventKind::DocumentStart | EventKind::DocumentEnd => {}
        }
    }
    portable + &document[copied..]
}

/// Returns true if kustomize takes this unquoted key for a number, a boolean or null.
fn is_non_string_key(key: &str) -> bool {
    !key.is_empty() && resolve(key).is_some() && old_boolean(key).is_none()
}

fn has_non_string_key(value: &Value) -> bool {
    value.items().iter().any(has_non_string_key)
        || value.entries().iter().any(|(key, value)| is_non_string_key(key) || has_non_string_key(value))
}

/// Returns true if the text of a scalar starts with a double quote, after its anchor and its tag if it has them.
fn is_double_quoted(scalar: &str) -> bool {
    let first_word = scalar.split_whitespace().find(|word| !word.starts_with(['&', '!']));
    first_word.is_some_and(|word| word.starts_with('"'))
}

/// Replaces each `\/` by `/`. The text is first split at escaped backslashes, which start no escape of their own.
fn unescape_slashes(quoted: &str) -> String {
    let parts: Vec<String> = quoted.split("\\\\").map(|part| part.replace("\\/", "/")).collect();
    parts.join("\\\\")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::yaml::read_value;

    #[test]
    fn only_what_go_cannot_read_is_changed() {
        let written = "# a\\/b\n80: \"a\\/b \\\\/ \\\\\\/\"\nlist: [{1.5: x, true: 'a\\/b'}, 80]\non: a\\/b\ntext: |\n  \"a\\/b\"\n";
        let wanted = "# a\\/b\n\"80\": \"a/b \\\\/ \\\\/\"\nlist: [{\"1.5\": x, \"true\": 'a\\/b'}, 80]\non: a\\/b\ntext: |\n  \"a\\/b\"\n";
        let value = read_value(written).unwrap();
        assert_eq!(make_portable(written.to_owned(), &value), wanted);
        assert_eq!(read_value(wanted).unwrap(), value);
    }
}
