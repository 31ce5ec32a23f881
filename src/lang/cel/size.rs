//! Refuses source that is far past the limits before the parser sees it. The parser bounds only brackets: a long
//! chain of operators overflows the stack, and each macro past the limit costs it a pass over the source.

use super::{Error, Result};

pub const MAX_DEPTH: usize = 250;
pub const MAX_NODES: usize = 10_000;
/// Counting operators overstates the depth, so this bound is loose. Lowering checks the exact depth.
const MAX_ESTIMATED_DEPTH: usize = 10_000;
/// The parser expands these macros itself.
const MACROS: [&[u8]; 7] = [b"has", b"all", b"exists", b"exists_one", b"existsOne", b"map", b"filter"];

pub fn too_deep() -> Error {
    Error::new(format!("the expression nests deeper than the limit of {MAX_DEPTH}"))
}

/// The state of the scan between a pair of brackets, or outside all brackets.
#[derive(Default)]
struct BracketLevel {
    /// The depth at which each item starts.
    start: usize,
    /// The number of `?` in the current item. Each nests all that follows it.
    conditionals: usize,
    /// The greatest depth that any item has reached.
    deepest: usize,
}

/// Estimates the depth of the tree and counts the macros in one pass over the tokens.
pub fn check(source: &str) -> Result<()> {
    let mut rest = source.as_bytes();
    let mut outer_levels = Vec::new();
    let mut level = BracketLevel::default();
    let mut depth = 0;
    let mut macro_count = 0;
    while let Some(&byte) = rest.first() {
        let (token, after_token) = rest.split_at(token_length(rest));
        match byte {
            b'(' | b'[' | b'{' => {
                depth += 1;
                outer_levels.push(level);
                level = BracketLevel { start: depth, ..BracketLevel::default() };
            }
            b')' | b']' | b'}' => {
                depth = level.deepest;
                level = outer_levels.pop().unwrap_or_default();
            }
            b',' => {
                level.conditionals = 0;
                depth = level.start;
            }
            // The parser makes a balanced tree of a chain of `&&` or `||`.
            b'&' | b'|' => depth = level.start + level.conditionals,
            b'?' => {
                level.conditionals += 1;
                depth += 1;
            }
            b'.' | b'+' | b'-' | b'*' | b'/' | b'%' | b'<' | b'>' | b'=' | b'!' if token.len() == 1 => depth += 1,
            _ if token == b"in" => depth += 1,
            _ if MACROS.contains(&token) && after_token.trim_ascii_start().starts_with(b"(") => macro_count += 1,
            _ => {}
        }
        level.deepest = level.deepest.max(depth);
        if depth > MAX_ESTIMATED_DEPTH {
            return Err(too_deep());
        }
        if macro_count > MAX_NODES {
            return Err(Error::new(format!("the expression has more than the limit of {MAX_NODES} macros")));
        }
        rest = after_token;
    }
    Ok(())
}

/// Returns the length of the string, comment or word that `text` starts with, and 1 for anything else.
fn token_length(text: &[u8]) -> usize {
    let word_length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    let (prefix, rest) = text.split_at(word_length);
    if matches!(rest.first(), Some(b'"' | b'\'')) {
        let is_raw = prefix.len() <= 2 && prefix.to_ascii_lowercase().contains(&b'r');
        word_length + string_length(rest, is_raw)
    } else if text.starts_with(b"//") {
        text.iter().position(|byte| *byte == b'\n').unwrap_or(text.len())
    } else {
        word_length.max(1)
    }
}

/// Returns the length of the string that `text` starts with, including its single or triple quotes.
fn string_length(text: &[u8], is_raw: bool) -> usize {
    let quote = if text.starts_with(&[text[0]; 3]) { &text[..3] } else { &text[..1] };
    let mut offset = quote.len();
    while offset < text.len() && !text[offset..].starts_with(quote) {
        let is_escape = text[offset] == b'\\' && !is_raw;
        offset += if is_escape { 2 } else { 1 };
    }
    text.len().min(offset + quote.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn width_and_text_are_not_depth() {
        let signs = "?.+([".repeat(MAX_ESTIMATED_DEPTH);
        for source in [
            format!("[{}]", "a.?b ? -1.5 : f(c), ".repeat(MAX_ESTIMATED_DEPTH)),
            "a.b == 1 || ".repeat(MAX_ESTIMATED_DEPTH) + "true",
            format!(r#"'\'{signs}' + r'\' + "{signs}" + ''' ' {signs}''' // {signs}"#),
        ] {
            assert!(check(&source).is_ok(), "{}", &source[..40]);
        }
    }
}
