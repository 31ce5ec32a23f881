//! Rewrites the few spellings that are valid YAML but that Flux and kustomize cannot read.

use super::events::{Events, Kind, Stream};
use super::scalar::{old_boolean, resolve};
use crate::data::value::Value;

/// Returns `document` with each `\/` escape as a plain `/`, and with quotes around each key that is no string.
/// All else stays as it is written. `value` is what the document holds.
pub fn make_portable(document: String, value: &Value) -> String {
    if !document.contains("\\/") && !has_untyped_key(value) {
        return document;
    }
    let mut portable = String::with_capacity(document.len());
    let mut copied = 0;
    // For each open collection: `None` for a list, and for a map whether its next node is a key.
    let mut open: Vec<Option<bool>> = Vec::new();
    let mut events = Events::new(&document);
    while let Ok(event) = events.next() {
        let is_key = open.last() == Some(&Some(true));
        if event.kind != Kind::End
            && let Some(Some(expects_key)) = open.last_mut()
        {
            *expects_key = !*expects_key;
        }
        match event.kind {
            Kind::MapStart { .. } => open.push(Some(true)),
            Kind::ListStart { .. } => open.push(None),
            Kind::End => _ = open.pop(),
            Kind::StreamEnd => break,
            Kind::Scalar { plain: true } if is_key && event.tag.is_empty() && is_untyped_key(event.text) => {
                let start = event.span.end - event.text.len();
                portable += &format!("{}\"{}\"", &document[copied..start], event.text);
                copied = event.span.end;
            }
            Kind::Scalar { plain: false } if is_double_quoted(&document[event.span.clone()]) => {
                portable += &document[copied..event.span.start];
                portable += &unescape_slashes(&document[event.span.clone()]);
                copied = event.span.end;
            }
            Kind::Scalar { .. } | Kind::Alias | Kind::DocumentStart | Kind::DocumentEnd => {}
        }
    }
    drop(events);
    portable + &document[copied..]
}

/// Whether kustomize takes this unquoted key for a number, a boolean or null.
fn is_untyped_key(key: &str) -> bool {
    !key.is_empty() && resolve(key).is_some() && old_boolean(key).is_none()
}

fn has_untyped_key(value: &Value) -> bool {
    value.items().iter().any(has_untyped_key)
        || value.entries().iter().any(|(key, value)| is_untyped_key(key) || has_untyped_key(value))
}

/// The text of a scalar begins with its anchor and its tag, if it has them.
fn is_double_quoted(scalar: &str) -> bool {
    scalar.split_whitespace().find(|word| !word.starts_with(['&', '!'])).is_some_and(|word| word.starts_with('"'))
}

fn unescape_slashes(quoted: &str) -> String {
    quoted.split("\\\\").map(|part| part.replace("\\/", "/")).collect::<Vec<_>>().join("\\\\")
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
