//! Prepares JSON input for the YAML reader.
//!
//! JSON is read as YAML, so that it gets the same positions, checks and verbatim copying. Two things that JSON tools
//! write are not YAML: several objects in a row, as `jq` prints them, and a character that is escaped as a surrogate
//! pair. `serde_json` reads both, and they are replaced where they stand, so that line numbers stay right.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

/// The length of a surrogate pair such as `\ud83d\ude00`.
const PAIR_LENGTH: usize = 12;

/// Returns the same data as YAML, or `None` if `text` is not a sequence of JSON values that starts with an object.
pub fn json_to_yaml(text: &str) -> Option<String> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut yaml = String::new();
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut copied = 0;
    while let Some(value) = values.next() {
        if value.is_err() {
            return None;
        }
        let mut json = &text[copied..values.byte_offset()];
        if copied > 0 {
            // The document marker must start a line. It shares that line with the value.
            let space_before = &json[..json.len() - json.trim_start().len()];
            match space_before.rfind('\n') {
                Some(line_end) => {
                    yaml.push_str(&json[..=line_end]);
                    json = &json[line_end + 1..];
                }
                None => yaml.push('\n'),
            }
            yaml.push_str("--- ");
        }
        copy_without_surrogates(json, &mut yaml);
        copied = values.byte_offset();
    }
    yaml.push_str(&text[copied..]);
    Some(yaml)
}

/// Appends valid JSON, with each surrogate pair replaced by YAML's escape for the same character.
fn copy_without_surrogates(json: &str, out: &mut String) {
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        out.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        if let Some(character) = leading_surrogate_pair(rest) {
            out.push_str(&format!("\\U{:08X}", u32::from(character)));
            rest = &rest[PAIR_LENGTH..];
        } else {
            // The escaped character is copied too, because it may be a backslash. If this is half of a pair, the
            // YAML reader reports that, with its position.
            out.push_str(&rest[..2]);
            rest = &rest[2..];
        }
    }
    out.push_str(rest);
}

fn leading_surrogate_pair(text: &str) -> Option<char> {
    if !text.starts_with("\\ud") && !text.starts_with("\\uD") {
        return None;
    }
    serde_json::from_str(&format!("\"{}\"", text.get(..PAIR_LENGTH)?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::{Value, literal};
    use crate::data::yaml::read;

    fn values(json: &str) -> Vec<Value> {
        let documents = read(&json_to_yaml(json).unwrap()).unwrap();
        documents.into_iter().map(|document| document.root.value).collect()
    }

    #[test]
    fn ordinary_json_is_unchanged_and_yaml_is_left_alone() {
        let json = "\n{\n\t\"a\": [1.50, \"\\u00e9 \\\" }\\n{\"]\n}\n\n";
        assert_eq!(json_to_yaml(json).unwrap(), json);
        for yaml in ["a: 1\n", "{a: 1}\n", "{\"a\": 1}\n---\n{\"a\": 2}\n"] {
            assert_eq!(json_to_yaml(yaml), None);
        }
    }

    #[test]
    fn objects_in_a_row_become_documents() {
        for gap in ["\n", "\n\n", "\n  ", " ", "\t", ""] {
            assert_eq!(values(&format!(r#"{{"a": 1}}{gap}{{"b": 2}}"#)), [literal!({"a": 1}), literal!({"b": 2})]);
        }
    }

    #[test]
    fn surrogate_pairs_are_read_in_keys_and_values() {
        let json = r#"{"\uD83D\uDE00": "\ud83d\ude00 \"\u0085\u007f\n", "path": "c:\\udp"}"#;
        assert_eq!(values(json), [literal!({"😀": "😀 \"\u{85}\u{7f}\n", "path": "c:\\udp"})]);
    }

    #[test]
    fn errors_keep_their_line() {
        for mistake in [r#""b": 3"#, r#""c": "\ud83d""#] {
            let json = format!("{{\n\"a\": \"\\ud83d\\ude00\"\n}}\n\n {{\n\"b\": 2,\n{mistake}\n}}\n");
            let yaml = json_to_yaml(&json).unwrap();
            let error = read(&yaml).unwrap_err();
            assert_eq!(yaml[..error.offset].matches('\n').count() + 1, 7, "{}", error.message);
        }
    }
}
