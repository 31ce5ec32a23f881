//! The text of one input, however it was saved.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// The largest single input that is read.
pub const MAX_INPUT_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub struct SourceText {
    /// What messages call it.
    pub name: String,
    /// UTF-8 with `\n` line ends and no byte order mark.
    pub text: String,
    /// Where it is on disk, if it is a file.
    pub path: Option<PathBuf>,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceText {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<SourceText> {
        Arc::new(SourceText { name: name.into(), text: text.into(), path: None, line_starts: OnceLock::new() })
    }

    /// Accepts UTF-8 and UTF-16, with or without a byte order mark, and any style of line end.
    pub fn decode(name: impl Into<String>, path: Option<PathBuf>, bytes: Vec<u8>) -> Result<Arc<SourceText>, String> {
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(format!("the input is larger than the limit of {} MiB; split it", MAX_INPUT_BYTES >> 20));
        }
        let mut text = match bytes[..] {
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(&bytes, u16::from_be_bytes)?,
            _ => String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
                format!("line {line} is not valid UTF-8; save the file as UTF-8")
            })?,
        };
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        if !text.is_ascii() && text.contains('\u{feff}') {
            // Files joined with `cat` keep their marks, each at the start of a line.
            text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        }
        if let Some(yaml) = json_as_yaml(&text) {
            text = yaml;
        }
        Ok(Arc::new(SourceText { name: name.into(), text, path, line_starts: OnceLock::new() }))
    }

    /// The line number (from 1) of a byte offset, and where that line starts.
    pub fn line_of(&self, offset: usize) -> (usize, usize) {
        let starts = self
            .line_starts
            .get_or_init(|| std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let line = starts.partition_point(|start| *start <= offset);
        (line, starts[line - 1])
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect();
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| "the text is not valid UTF-16; save the file as UTF-8".into())
}

/// Mends the two things that JSON may have and YAML may not: several objects in a row, as `jq`
/// writes them, and surrogate pairs. `None` if the text is not JSON, or has neither.
fn json_as_yaml(text: &str) -> Option<String> {
    let has_pairs = || text.contains("\\ud") || text.contains("\\uD");
    if !text.trim_start().starts_with('{') || !(text.contains("}\n{") || has_pairs()) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut yaml, mut done) = (String::with_capacity(text.len()), 0);
    while values.next().transpose().ok()?.is_some() {
        let value = &text[done..values.byte_offset()];
        let (gap, body) = value.split_at(value.len() - value.trim_start().len());
        let separator = if done == 0 {
            ""
        } else if gap.ends_with('\n') {
            "--- "
        } else {
            "\n--- "
        };
        yaml += &format!("{gap}{separator}{}", join_surrogates(body));
        done = values.byte_offset();
    }
    Some(yaml + "\n")
}

/// JSON writes an emoji as two `\u` escapes; one `\U` escape means the same.
fn join_surrogates(text: &str) -> String {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let pair = |escapes: &str| {
        let units = [unit(escapes).filter(|high| (0xD800..0xDC00).contains(high))?, unit(escapes.get(6..)?)?];
        char::decode_utf16(units).next()?.ok()
    };
    let (mut joined, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find('\\') {
        joined.push_str(&rest[..at]);
        rest = &rest[at..];
        let used = pair(rest).map_or(2, |_| 12);
        match pair(rest) {
            Some(character) => joined.push_str(&format!("\\U{:08X}", u32::from(character))),
            None => joined.push_str(&rest[..used]),
        }
        rest = &rest[used..];
    }
    joined + rest
}
