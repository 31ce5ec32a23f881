//! The pieces of a line of plain block YAML. `None` means only that it is not that plain.

use std::ops::Range;

use super::scalar::is_printable;

/// libyaml takes no longer key without a `?`.
const MAX_KEY: usize = 1000;

#[derive(Clone, Copy)]
pub struct Place {
    pub at: usize,
    pub column: usize,
}

pub struct Scalar {
    pub span: Range<usize>,
    pub is_quoted: bool,
}

/// It has no character that libyaml refuses, and no line break but `\n`.
pub fn is_ordinary(text: &str) -> bool {
    // With no early exit, this runs on many bytes at a time.
    text.bytes().fold(true, |so_far, byte| so_far & ((byte.wrapping_sub(b' ') < 0x5f) | (byte == b'\n')))
        || text.chars().all(|letter| is_printable(letter) || matches!(letter, '\n' | '\t'))
}

#[inline]
pub fn is_blank(bytes: &[u8], at: usize) -> bool {
    matches!(bytes.get(at), None | Some(b' ' | b'\n' | b'\t'))
}

#[inline]
pub fn is_dash(bytes: &[u8], at: usize) -> bool {
    bytes.get(at) == Some(&b'-') && is_blank(bytes, at + 1)
}

#[inline]
pub fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

/// The start of the next line.
pub fn line_end(bytes: &[u8], at: usize) -> usize {
    bytes[at..].iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |length| at + length + 1)
}

/// The first thing that is no comment, from the line at `start` on. The end of the text is at column 0.
#[inline]
pub fn next_content(bytes: &[u8], mut start: usize) -> Place {
    loop {
        let at = skip_spaces(bytes, start);
        match bytes.get(at) {
            None => return Place { at, column: 0 },
            Some(b'\n' | b'#') => start = line_end(bytes, at),
            Some(_) => return Place { at, column: at - start },
        }
    }
}

/// The next content, if this line has at most a comment left.
#[inline]
pub fn after_line(bytes: &[u8], from: usize) -> Option<Place> {
    let at = skip_spaces(bytes, from);
    match bytes.get(at) {
        Some(b'\n') => Some(next_content(bytes, at + 1)),
        Some(b'#') if at > from => Some(next_content(bytes, line_end(bytes, at))),
        None => Some(next_content(bytes, at)),
        Some(_) => None,
    }
}

/// The first blank or colon.
#[inline]
fn word_end(bytes: &[u8], at: usize) -> usize {
    const EACH: u64 = u64::MAX / 255;
    let (words, rest) = bytes[at..].as_chunks::<8>();
    for (count, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // The lowest byte whose top bit is set here is the first such.
        let found =
            (word.wrapping_sub(EACH * 0x21) | (word ^ (EACH * 0x3a)).wrapping_sub(EACH)) & !word & (EACH * 0x80);
        if found != 0 {
            return at + count * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    bytes.len() - rest.len() + rest.iter().position(|byte| *byte <= b' ' || *byte == b':').unwrap_or(rest.len())
}

/// The colon after a key of one word.
#[inline]
pub fn key_end(bytes: &[u8], at: usize) -> Option<usize> {
    let end = bytes.get(at).filter(|first| first.is_ascii_alphanumeric()).map(|_| word_end(bytes, at))?;
    (bytes.get(end) == Some(&b':') && is_blank(bytes, end + 1) && end - at < MAX_KEY).then_some(end)
}

/// One on a single line, with no escape.
#[inline]
pub fn scalar(bytes: &[u8], at: usize) -> Option<Scalar> {
    match *bytes.get(at)? {
        quote @ (b'"' | b'\'') => {
            let close =
                at + 1 + bytes[at + 1..].iter().position(|byte| *byte == quote || matches!(byte, b'\\' | b'\n'))?;
            (bytes[close] == quote).then_some(Scalar { span: at..close + 1, is_quoted: true })
        }
        b'-' if is_blank(bytes, at + 1) => None,
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'/' | b'.' | b'_' | b'$' | b'~' | 0x80.. => {
            plain_end(bytes, at).map(|end| Scalar { span: at..end, is_quoted: false })
        }
        _ => None,
    }
}

#[inline]
fn plain_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let end = word_end(bytes, at);
        at = skip_spaces(bytes, end);
        match bytes.get(at) {
            None | Some(b'\n' | b'#') => return Some(end),
            Some(b'\t') => return None,
            Some(b':') if is_blank(bytes, at + 1) => return None,
            Some(b':') => at += 1,
            Some(_) => {}
        }
    }
}
