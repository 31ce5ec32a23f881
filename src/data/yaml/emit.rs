//! Writes block-style YAML in which a string stays a string for every reader.

use std::fmt::Write as _;

use super::scalar::{is_printable, is_safe_plain};
use crate::data::value::{Str, Value};

/// A longer key must be introduced with `?`, since readers look only 1,024 characters ahead.
const MAX_SIMPLE_KEY: usize = 1000;

pub const SEPARATOR: &str = "---\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// At the left margin, without a `---`.
    Document,
    /// As an item of a list whose dashes are at the left margin.
    ListItem,
}

pub fn emit(value: &Value, layout: Layout, out: &mut String) {
    match layout {
        Layout::Document => node(value, 0, out),
        Layout::ListItem => list(std::slice::from_ref(value), 0, out),
    }
}

/// Each value in turn; as documents, each after a [`SEPARATOR`]. The text has no spare capacity.
pub fn emit_all(values: impl Iterator<Item = Value>, layout: Layout) -> String {
    let mut out = String::with_capacity(4096);
    for value in values {
        out.push_str(if layout == Layout::Document { SEPARATOR } else { "" });
        emit(&value, layout, &mut out);
    }
    out.as_str().to_owned()
}

pub fn to_stream(documents: impl Iterator<Item = Value>) -> String {
    let text = emit_all(documents, Layout::Document);
    text.strip_prefix(SEPARATOR).unwrap_or(&text).to_owned()
}

pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    emit(value, Layout::Document, &mut out);
    out
}

/// Writes a node whose first line is already indented, and ends its last line.
fn node(value: &Value, indent: usize, out: &mut String) {
    match value {
        Value::Map(entries) if !entries.is_empty() => return map(entries.entries(), indent, out),
        Value::List(items) if !items.is_empty() => return list(items, indent, out),
        Value::String(text) if is_plain(text) => text.push_to(out),
        Value::String(text) if suits_a_block(text) => return block(text, indent.max(2), out),
        Value::String(text) => quoted(text, out),
        Value::Map(_) => out.push_str("{}"),
        Value::List(_) => out.push_str("[]"),
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Value::Float(number) => float(*number, out),
    }
    out.push('\n');
}

#[inline(always)]
fn is_plain(text: &Str) -> bool {
    text.is_word() || is_safe_plain(text)
}

fn map(entries: &[(Str, Value)], indent: usize, out: &mut String) {
    for (position, (key, value)) in entries.iter().enumerate() {
        if position > 0 {
            pad(indent, out);
        }
        if key.len() <= MAX_SIMPLE_KEY && key.is_word() {
            key.push_to(out);
        } else {
            unusual_key(key, indent, out);
        }
        match value {
            Value::Map(entries) if !entries.is_empty() => {
                out.push_str(":\n");
                pad(indent + 2, out);
                map(entries.entries(), indent + 2, out);
            }
            Value::List(items) if !items.is_empty() => {
                out.push_str(":\n");
                pad(indent, out);
                list(items, indent, out);
            }
            Value::String(text) if text.is_word() => {
                out.push_str(": ");
                text.push_to(out);
                out.push('\n');
            }
            scalar => {
                out.push_str(": ");
                node(scalar, indent + 2, out);
            }
        }
    }
}

#[cold]
fn unusual_key(key: &Str, indent: usize, out: &mut String) {
    let start = out.len();
    if is_plain(key) {
        out.push_str(key);
    } else {
        quoted(key, out);
    }
    if out.len() - start > MAX_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(indent, out);
    }
}

fn list(items: &[Value], indent: usize, out: &mut String) {
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            pad(indent, out);
        }
        out.push_str("- ");
        node(item, indent + 2, out);
    }
}

/// A copy of fixed size needs no call.
#[inline]
fn pad(width: usize, out: &mut String) {
    let end = out.len() + width;
    out.push_str("                ");
    while out.len() < end {
        out.push_str("                ");
    }
    out.truncate(end);
}

/// YAML 1.1 readers need a point and a signed exponent to see a number.
fn float(number: f64, out: &mut String) {
    let text = format!("{number:?}");
    match text.split_once('e') {
        _ if number.is_nan() => out.push_str(".nan"),
        _ if number.is_infinite() => out.push_str(if number > 0.0 { ".inf" } else { "-.inf" }),
        Some((digits, exponent)) => {
            let point = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with('-') { "" } else { "+" };
            out.push_str(&format!("{digits}{point}e{sign}{exponent}"));
        }
        None => out.push_str(&text),
    }
}

/// Text of several lines that needs neither an indentation nor a keep indicator.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
}

fn block(text: &str, indent: usize, out: &mut String) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.split_terminator('\n') {
        if !line.is_empty() {
            pad(indent, out);
        }
        out.push_str(line);
        out.push('\n');
    }
}

fn quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '\r' => out.push_str("\\r"),
            _ if is_printable(character) => out.push(character),
            _ => _ = write!(out, "\\u{:04X}", u32::from(character)),
        }
    }
    out.push('"');
}
