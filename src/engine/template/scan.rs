//! Finds the `${…}` in a string.

use crate::api::definition::Dialect;

/// Each `${` that is never closed costs a pass over the rest of the text.
const MAX_UNCLOSED: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Code(&'a str),
}

/// Splits a string into text and code. A `${` that is never closed is text.
pub fn scan(text: &str, dialect: Dialect) -> Result<Vec<Piece<'_>>, &'static str> {
    let mut pieces = Vec::new();
    // The text up to `done` is in `pieces`, and the search for the next `${` starts at `from`.
    let mut done = 0;
    let mut from = 0;
    let mut unclosed = 0;
    while let Some(distance) = text[from..].find("${") {
        let start = from + distance;
        from = start + 2;
        if let Some(length) = code_length(&text.as_bytes()[from..], dialect)? {
            if done < start {
                pieces.push(Piece::Text(&text[done..start]));
            }
            pieces.push(Piece::Code(&text[from..from + length]));
            from += length + 1;
            done = from;
        } else {
            unclosed += 1;
            if unclosed > MAX_UNCLOSED {
                return Err("too many `${` in this text are never closed");
            }
        }
    }
    if done < text.len() {
        pieces.push(Piece::Text(&text[done..]));
    }
    Ok(pieces)
}

/// Returns the offset of the `}` that closes an expression. kro knows only double quotes, so in its dialect a brace
/// in single quotes counts.
fn code_length(code: &[u8], dialect: Dialect) -> Result<Option<usize>, &'static str> {
    let mut depth = 1;
    let mut quote = None;
    let mut escaped = false;
    for (at, &byte) in code.iter().enumerate() {
        match (byte, quote) {
            _ if escaped => escaped = false,
            (b'\\', Some(_)) => escaped = true,
            (_, Some(open)) if byte == open => quote = None,
            (_, Some(_)) => {}
            (b'"', None) => quote = Some(byte),
            (b'\'', None) if dialect == Dialect::Expander => quote = Some(byte),
            (b'{', None) => depth += 1,
            (b'}', None) if depth == 1 => return Ok(Some(at)),
            (b'}', None) => depth -= 1,
            (b'$', None) if code.get(at + 1) == Some(&b'{') && !code[..at].ends_with(b"\"") => {
                return Err("`${` cannot be used inside another expression");
            }
            _ => {}
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::Piece::{Code, Text};
    use super::*;

    #[test]
    fn follows_kro() {
        assert_eq!(
            scan("a${{1: 2}[1]}$b $(c) ${d", Dialect::Kro).unwrap(),
            [Text("a"), Code("{1: 2}[1]"), Text("$b $(c) ${d")]
        );
        assert_eq!(scan(r#"${"${VAR}\"}"}"#, Dialect::Kro).unwrap(), [Code(r#""${VAR}\"}""#)]);
        assert_eq!(scan("$${a}", Dialect::Kro).unwrap(), [Text("$"), Code("a")]);
        assert_eq!(scan("${'}'}", Dialect::Kro).unwrap(), [Code("'"), Text("'}")]);
        assert!(scan("${a + ${b}}", Dialect::Kro).is_err());
    }

    #[test]
    fn only_a_few_openings_may_stay_unclosed() {
        let few = "\"${".repeat(MAX_UNCLOSED);
        assert_eq!(scan(&few, Dialect::Kro).unwrap(), [Text(&few)]);
        assert_eq!(scan(&few.repeat(2), Dialect::Kro), Err("too many `${` in this text are never closed"));
    }

    #[test]
    fn an_expander_knows_single_quotes() {
        assert_eq!(scan(r#"${'${A}"'}"#, Dialect::Expander).unwrap(), [Code(r#"'${A}"'"#)]);
    }
}
