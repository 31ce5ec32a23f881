//! The text of one input, however it was saved.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::json_input::json_to_yaml;

/// The largest single input that is read.
pub const MAX_INPUT_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub struct SourceText {
    /// The name by which messages refer to the input.
    pub name: String,
    /// The text has `\n` line ends and no byte order mark.
    pub text: String,
    /// The input's path on disk, if it is a file.
    pub path: Option<PathBuf>,
    pub absolute_path: Option<PathBuf>,
    line_starts: OnceLock<Vec<usize>>,
}

/// Where a file is. Only the absolute path tells whether two files that were named in different ways are neighbours.
pub struct Location {
    pub path: PathBuf,
    pub absolute_path: PathBuf,
}

impl SourceText {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<SourceText> {
        Arc::new(SourceText {
            name: name.into(),
            text: text.into(),
            path: None,
            absolute_path: None,
            line_starts: OnceLock::new(),
        })
    }

    /// Accepts UTF-8, or UTF-16 that starts with a byte order mark, with any style of line end.
    pub fn decode(
        name: impl Into<String>,
        location: Option<Location>,
        bytes: Vec<u8>,
    ) -> Result<Arc<SourceText>, String> {
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(format!("the input is larger than the limit of {} MiB; split it", MAX_INPUT_BYTES >> 20));
        }
        let mut text = decode_bytes(&bytes)?;
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        if !text.is_ascii() && text.contains('\u{feff}') {
            // Files that were joined with `cat` keep their byte order marks, each at the start of a line.
            text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        }
        if let Some(yaml) = json_to_yaml(&text) {
            text = yaml;
        }
        let (path, absolute_path) = location.map(|location| (location.path, location.absolute_path)).unzip();
        Ok(Arc::new(SourceText { name: name.into(), text, path, absolute_path, line_starts: OnceLock::new() }))
    }

    /// Returns the number, from 1, of the line that holds a byte offset, and the offset at which that line starts.
    pub fn line_of(&self, offset: usize) -> (usize, usize) {
        let line_starts = self.line_starts.get_or_init(|| {
            let mut starts = vec![0];
            for (line_end, _) in self.text.match_indices('\n') {
                starts.push(line_end + 1);
            }
            starts
        });
        let line = line_starts.partition_point(|start| *start <= offset);
        (line, line_starts[line - 1])
    }
}

fn decode_bytes(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    // No input may hold a NUL, and the parsers would say only that a control character is not allowed.
    if let Some(offset) = text.find('\0') {
        return Err(format!(
            "line {} has a NUL byte, so this may be UTF-16 without a byte order mark; save the file as UTF-8",
            line_at(offset)
        ));
    }
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(format!("line {} is not valid {}; save the file as UTF-8", line_at(offset), encoding.name()));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "a: 1\nb: é🙂\n";

    fn decode(bytes: impl Into<Vec<u8>>) -> Result<String, String> {
        SourceText::decode("test", None, bytes.into()).map(|source| source.text.clone())
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_selects_the_encoding_and_is_removed() {
        let marked = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
        assert_eq!(decode(utf16(&marked, u16::to_le_bytes)).unwrap(), TEXT);
        assert_eq!(decode(utf16(&marked, u16::to_be_bytes)).unwrap(), TEXT);
        assert_eq!(decode(marked.repeat(2)).unwrap(), TEXT.repeat(2));
    }

    #[test]
    fn utf16_without_a_byte_order_mark_is_named_as_the_likely_cause() {
        for text in ["a: 1\n", TEXT] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let error = decode(utf16(text, to_bytes)).unwrap_err();
                assert!(error.contains("UTF-16 without a byte order mark"), "{error}");
            }
        }
    }

    #[test]
    fn malformed_text_is_refused_with_its_line() {
        assert_eq!(decode(*b"a: 1\nb: caf\xe9\n").unwrap_err(), "line 2 is not valid UTF-8; save the file as UTF-8");
        let mut truncated = utf16("\u{feff}a: 1\nb: 2", u16::to_le_bytes);
        truncated.pop();
        assert_eq!(decode(truncated).unwrap_err(), "line 2 is not valid UTF-16LE; save the file as UTF-8");
    }

    #[test]
    fn a_replacement_character_that_is_really_there_is_kept() {
        assert_eq!(decode("a: \u{fffd}\n").unwrap(), "a: \u{fffd}\n");
    }
}
