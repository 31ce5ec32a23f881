//! Recognises the pieces of a line of plain block YAML.
//!
//! A function that returns `None` has found something that is not so plain. The text may still be valid YAML.

use std::ops::Range;

use super::scalar::is_printable;

/// libyaml accepts a longer key only after a `?`.
const MAX_KEY_LENGTH: usize = 1000;

#[derive(Clone, Copy)]
pub struct Position {
    pub offset: usize,
    pub column: usize,
}

pub struct Scalar {
    /// The span includes the quotes, if there are any.
    pub span: Range<usize>,
    pub is_quoted: bool,
}

/// Returns true if `text` has no character that libyaml refuses, and no line break other than `\n`.
pub fn has_only_ordinary_characters(text: &str) -> bool {
    // This loop has no early exit, so that the compiler can make it check many bytes at a time.
    let mut is_printable_ascii = true;
    for byte in text.bytes() {
        is_printable_ascii &= (b' '..=b'~').contains(&byte) | (byte == b'\n');
    }
    is_printable_ascii || text.chars().all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
}

/// Returns true at white space and at the end of the text.
#[inline]
pub fn is_blank(bytes: &[u8], offset: usize) -> bool {
    matches!(bytes.get(offset), None | Some(b' ' | b'\n' | b'\t'))
}

/// Returns true at the dash that starts a list item.
#[inline]
pub fn is_dash(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset) == Some(&b'-') && is_blank(bytes, offset + 1)
}

#[inline]
pub fn skip_spaces(bytes: &[u8], mut offset: usize) -> usize {
    while bytes.get(offset) == Some(&b' ') {
        offset += 1;
    }
    offset
}

/// Returns the start of the line that holds `offset`.
pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |line_end| line_end + 1)
}

/// Returns the start of the line after the one that holds `offset`, or the end of the text.
pub fn next_line_start(bytes: &[u8], offset: usize) -> usize {
    match bytes[offset..].iter().position(|byte| *byte == b'\n') {
        Some(length) => offset + length + 1,
        None => bytes.len(),
    }
}

/// Skips empty lines, comments and indentation from `line_start` on. The end of the text counts as column 0.
#[inline]
pub fn next_content(bytes: &[u8], mut line_start: usize) -> Position {
    loop {
        let offset = skip_spaces(bytes, line_start);
        match bytes.get(offset) {
            None => return Position { offset, column: 0 },
            Some(b'\n' | b'#') => line_start = next_line_start(bytes, offset),
            Some(_) => return Position { offset, column: offset - line_start },
        }
    }
}

/// Returns the content that follows this line, if the line has at most a comment left after `from`.
#[inline]
pub fn content_after_line(bytes: &[u8], from: usize) -> Option<Position> {
    let offset = skip_spaces(bytes, from);
    match bytes.get(offset) {
        Some(b'\n') => Some(next_content(bytes, offset + 1)),
        Some(b'#') if offset > from => Some(next_content(bytes, next_line_start(bytes, offset))),
        None => Some(next_content(bytes, offset)),
        Some(_) => None,
    }
}

/// Returns the offset of the first white space or colon from `start` on, or the end of the text.
#[inline]
fn word_end(bytes: &[u8], start: usize) -> usize {
    // Nearly every byte of the input passes through here, so eight bytes are tested at once, as one integer.
    // Subtracting n from each byte sets the top bit of the first one that is less than n, and of none before it.
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let bytes_below = |chunk: u64, n: u8| chunk.wrapping_sub(EACH_BYTE * u64::from(n)) & !chunk & (EACH_BYTE * 0x80);
    let mut offset = start;
    while let Some(chunk) = bytes[offset..].first_chunk::<8>() {
        let chunk = u64::from_le_bytes(*chunk);
        let colons_as_zeroes = chunk ^ (EACH_BYTE * u64::from(b':'));
        let found = bytes_below(chunk, b' ' + 1) | bytes_below(colons_as_zeroes, 1);
        if found != 0 {
            return offset + found.trailing_zeros() as usize / 8;
        }
        offset += 8;
    }
    while offset < bytes.len() && bytes[offset] > b' ' && bytes[offset] != b':' {
        offset += 1;
    }
    offset
}

/// Returns the offset of the colon, if a key of one word begins at `start`.
#[inline]
pub fn key_end(bytes: &[u8], start: usize) -> Option<usize> {
    if !bytes.get(start)?.is_ascii_alphanumeric() {
        return None;
    }
    let end = word_end(bytes, start);
    let is_key = bytes.get(end) == Some(&b':') && is_blank(bytes, end + 1) && end - start < MAX_KEY_LENGTH;
    if is_key { Some(end) } else { None }
}

/// Returns the scalar that begins at `start`, if it has no escape and ends on the same line.
#[inline]
pub fn scalar(bytes: &[u8], start: usize) -> Option<Scalar> {
    match *bytes.get(start)? {
        quote @ (b'"' | b'\'') => {
            let length = bytes[start + 1..].iter().position(|byte| *byte == quote || matches!(byte, b'\\' | b'\n'))?;
            let last = start + 1 + length;
            if bytes[last] == quote { Some(Scalar { span: start..last + 1, is_quoted: true }) } else { None }
        }
        b'-' if is_blank(bytes, start + 1) => None,
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'/' | b'.' | b'_' | b'$' | b'~' | 0x80.. => {
            let end = unquoted_scalar_end(bytes, start)?;
            Some(Scalar { span: start..end, is_quoted: false })
        }
        _ => None,
    }
}

#[inline]
fn unquoted_scalar_end(bytes: &[u8], mut offset: usize) -> Option<usize> {
    loop {
        let end = word_end(bytes, offset);
        offset = skip_spaces(bytes, end);
        match bytes.get(offset) {
            None | Some(b'\n' | b'#') => return Some(end),
            Some(b'\t') => return None,
            Some(b':') if is_blank(bytes, offset + 1) => return None,
            Some(b':') => offset += 1,
            Some(_) => {}
        }
    }
}
