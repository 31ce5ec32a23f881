//! Writes block-style YAML in which a string stays a string for every reader.

use std::fmt::Write as _;

use super::scalar::{is_printable, is_safe_plain};
use crate::data::value::{Str, Value};

/// A longer key must be introduced with `?`, since readers look only 1,024 characters ahead.
const MAX_SIMPLE_KEY: usize = 1000;

/// The line that separates two documents.
pub const SEPARATOR: &str = "---\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// The value starts at the left margin, without a `---`.
    Document,
    /// The value is an item of a list whose dashes are at the left margin.
    ListItem,
}

/// Appends `value` to `out`.
pub fn emit(value: &Value, layout: Layout, out: &mut String) {
    match layout {
        Layout::Document => write_node(value, 0, out),
        Layout::ListItem => write_list(std::slice::from_ref(value), 0, out),
    }
}

/// Returns the text of all the values. As documents, each one follows a [`SEPARATOR`].
pub fn emit_all(values: impl Iterator<Item = Value>, layout: Layout) -> String {
    let mut out = String::with_capacity(4096);
    for value in values {
        if layout == Layout::Document {
            out.push_str(SEPARATOR);
        }
        emit(&value, layout, &mut out);
    }
    // A run keeps one such text for each parent until its end, so the result is a copy with no spare capacity.
    out.as_str().to_owned()
}

/// Returns the documents with a [`SEPARATOR`] between them, and none before the first.
pub fn to_stream(documents: impl Iterator<Item = Value>) -> String {
    let text = emit_all(documents, Layout::Document);
    text.strip_prefix(SEPARATOR).unwrap_or(&text).to_owned()
}

/// Returns `value` as one document.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    emit(value, Layout::Document, &mut out);
    out
}

/// Writes a node whose first line is already indented, and ends its last line.
fn write_node(value: &Value, indent: usize, out: &mut String) {
    match value {
        Value::String(text) => write_string(text, indent, out),
        Value::Map(map) if map.is_empty() => out.push_str("{}\n"),
        Value::Map(map) => write_map(map.entries(), indent, out),
        Value::List(items) if items.is_empty() => out.push_str("[]\n"),
        Value::List(items) => write_list(items, indent, out),
        Value::Null => out.push_str("null\n"),
        Value::Bool(true) => out.push_str("true\n"),
        Value::Bool(false) => out.push_str("false\n"),
        Value::Int(number) => {
            out.push_str(itoa::Buffer::new().format(*number));
            out.push('\n');
        }
        Value::Float(number) => {
            write_float(*number, out);
            out.push('\n');
        }
    }
}

fn write_map(entries: &[(Str, Value)], indent: usize, out: &mut String) {
    for (position, (key, value)) in entries.iter().enumerate() {
        if position > 0 {
            write_indent(indent, out);
        }
        write_key(key, indent, out);
        match value {
            Value::String(text) => {
                out.push_str(": ");
                write_string(text, indent + 2, out);
            }
            Value::Map(map) if !map.is_empty() => {
                out.push_str(":\n");
                write_indent(indent + 2, out);
                write_map(map.entries(), indent + 2, out);
            }
            Value::List(items) if !items.is_empty() => {
                out.push_str(":\n");
                write_indent(indent, out);
                write_list(items, indent, out);
            }
            _ => {
                out.push_str(": ");
                write_node(value, indent + 2, out);
            }
        }
    }
}

#[inline]
fn write_key(key: &str, indent: usize, out: &mut String) {
    let start = out.len();
    if is_safe_plain(key) {
        out.push_str(key);
    } else {
        write_quoted(key, out);
    }
    if out.len() - start > MAX_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        write_indent(indent, out);
    }
}

fn write_list(items: &[Value], indent: usize, out: &mut String) {
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            write_indent(indent, out);
        }
        out.push_str("- ");
        write_node(item, indent + 2, out);
    }
}

/// Appends `width` spaces. It appends a fixed number and removes the excess, because that needs no call to `memcpy`.
#[inline]
fn write_indent(width: usize, out: &mut String) {
    const SPACES: &str = "                ";
    let end = out.len() + width;
    while out.len() < end {
        out.push_str(SPACES);
    }
    out.truncate(end);
}

/// Writes a float with a point and a signed exponent, which YAML 1.1 readers need in order to see a number.
fn write_float(number: f64, out: &mut String) {
    if number.is_nan() {
        out.push_str(".nan");
        return;
    }
    if number.is_infinite() {
        out.push_str(if number > 0.0 { ".inf" } else { "-.inf" });
        return;
    }
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            let point = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with('-') { "" } else { "+" };
            out.push_str(&format!("{digits}{point}e{sign}{exponent}"));
        }
        None => out.push_str(&text),
    }
}

/// Writes a string in the plainest style that keeps its meaning, and ends its last line.
#[inline]
fn write_string(text: &str, indent: usize, out: &mut String) {
    if is_safe_plain(text) {
        out.push_str(text);
        out.push('\n');
    } else if suits_literal_block(text) {
        write_literal_block(text, indent.max(2), out);
    } else {
        write_quoted(text, out);
        out.push('\n');
    }
}

/// Returns true for text of several lines that a `|` block can hold with neither an indentation indicator nor `+`.
fn suits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
}

fn write_literal_block(text: &str, indent: usize, out: &mut String) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.split_terminator('\n') {
        if !line.is_empty() {
            write_indent(indent, out);
        }
        out.push_str(line);
        out.push('\n');
    }
}

/// Writes a string in double quotes, on one line.
fn write_quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '\r' => out.push_str("\\r"),
            _ if is_printable(character) => out.push(character),
            _ => {
                // Writing to a `String` cannot fail.
                let _ = write!(out, "\\u{:04X}", u32::from(character));
            }
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;
    use crate::data::yaml::read_with_libyaml;

    #[test]
    fn each_string_gets_the_plainest_style_that_keeps_it() {
        let value = literal!({"name": "web", "on": "no", "80": "1.0", "text": "a\nb\n", "list": [{}, [], 1e21, null]});
        let expected =
            "name: web\n\"on\": \"no\"\n\"80\": \"1.0\"\ntext: |\n  a\n  b\nlist:\n- {}\n- []\n- 1.0e+21\n- null\n";
        assert_eq!(to_string(&value), expected);
    }

    #[test]
    fn any_character_at_any_position_of_a_key_or_value_reads_back() {
        let mut texts = vec!["k".repeat(MAX_SIMPLE_KEY + 100)];
        for c in '\0'..='\u{100}' {
            texts.extend([format!("{c}"), format!("{c}abcdef"), format!("abc{c}def"), format!("abcdef{c}")]);
        }
        for text in texts {
            let value = literal!({&text: text});
            assert_eq!(read_with_libyaml(&to_string(&value)).unwrap()[0].root.value, value);
        }
    }
}
