//! Refuses source that would overflow the stack of Starlark's recursive parser and compiler.

const MAX_NESTING: usize = 1000;

/// The offset at which the syntax tree might get too deep. Every bracket, operator, `elif` and
/// level of indentation may add a level; a comma or the end of a statement ends a chain.
pub fn too_deep(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut open, mut depth, mut branches, mut at) = (Vec::new(), 0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let mut length = 1;
        match byte {
            b'#' => length = rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()),
            b'"' | b'\'' => length = string_length(rest),
            b'\\' => length = 2,
            b'(' | b'[' | b'{' => {
                depth += 1;
                open.push(depth);
            }
            b')' | b']' | b'}' => depth = open.pop().unwrap_or(0),
            b',' => depth = open.last().copied().unwrap_or(0),
            b'\n' if open.is_empty() => {
                let indentation = rest[1..].iter().take_while(|byte| **byte == b' ').count();
                branches = if rest[1..].starts_with(b"def ") { 0 } else { branches };
                depth = indentation;
            }
            _ if byte.is_ascii_alphanumeric() || byte == b'_' => {
                length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
                branches += usize::from(&rest[..length] == b"elif");
                depth += usize::from(
                    [&b"not"[..], b"and", b"or", b"if", b"for", b"in", b"lambda"].contains(&&rest[..length]),
                );
            }
            _ => depth += usize::from(byte.is_ascii_punctuation()),
        }
        if depth + branches > MAX_NESTING {
            return Some(at);
        }
        at += length;
    }
    None
}

fn string_length(text: &[u8]) -> usize {
    let quote = if text.starts_with(&[text[0]; 3]) { &text[..3] } else { &text[..1] };
    let mut at = quote.len();
    while at < text.len() && !text[at..].starts_with(quote) {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + quote.len()
}
