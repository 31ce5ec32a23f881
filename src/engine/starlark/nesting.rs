//! Refuses source that would overflow the stack of Starlark's recursive parser and compiler.

const MAX_NESTING: usize = 1000;

/// The words that add a level to the syntax tree, as an operator does.
const NESTING_WORDS: [&[u8]; 7] = [b"not", b"and", b"or", b"if", b"for", b"in", b"lambda"];

/// Returns the offset at which the syntax tree might get too deep. Every bracket, operator, `elif` and level of
/// indentation may add a level. A comma or the end of a statement ends a chain of operators.
pub fn too_deep(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    // This holds the depth inside each bracket that is open.
    let mut brackets = Vec::new();
    let mut depth = 0;
    let mut elifs = 0;
    let mut offset = 0;
    while let Some(&byte) = bytes.get(offset) {
        let rest = &bytes[offset..];
        let mut length = 1;
        match byte {
            b'#' => length = rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()),
            b'"' | b'\'' => length = string_length(rest),
            b'\\' => length = 2,
            b'(' | b'[' | b'{' => {
                depth += 1;
                brackets.push(depth);
            }
            b')' | b']' | b'}' => depth = brackets.pop().unwrap_or(0),
            b',' => depth = brackets.last().copied().unwrap_or(0),
            b'\n' if brackets.is_empty() => {
                let next_line = &rest[1..];
                depth = next_line.iter().take_while(|byte| **byte == b' ').count();
                if next_line.starts_with(b"def ") {
                    elifs = 0;
                }
            }
            _ if is_in_word(byte) => {
                length = rest.iter().take_while(|byte| is_in_word(**byte)).count();
                let word = &rest[..length];
                if word == b"elif" {
                    elifs += 1;
                } else if NESTING_WORDS.contains(&word) {
                    depth += 1;
                }
            }
            _ if byte.is_ascii_punctuation() => depth += 1,
            _ => {}
        }
        if depth + elifs > MAX_NESTING {
            return Some(offset);
        }
        offset += length;
    }
    None
}

/// Returns the length of the string literal that `text` starts with, its quotes included.
fn string_length(text: &[u8]) -> usize {
    let quote = if text.starts_with(&[text[0]; 3]) { &text[..3] } else { &text[..1] };
    let mut at = quote.len();
    while at < text.len() && !text[at..].starts_with(quote) {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + quote.len()
}
