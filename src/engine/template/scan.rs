//! Finds the `${…}` in a string.

use crate::api::definition::Dialect;

/// Each `${` that is never closed costs a pass over the rest of the text.
const MAX_UNCLOSED: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Code(&'a str),
}

/// Splits a string into text and code. In kro's dialect, a `${` that is never closed is text.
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
        } else if dialect == Dialect::Expander {
            return Err(
                "a `${` is never closed; look for a missing `}` or quote, or for the text itself write `${\"${\"}`",
            );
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

/// Returns the offset of the `}` that closes an expression.
fn code_length(code: &[u8], dialect: Dialect) -> Result<Option<usize>, &'static str> {
    let mut depth = 1;
    let mut at = 0;
    while let Some(&byte) = code.get(at) {
        match byte {
            // kro knows only double quotes, so in its dialect a brace in single quotes counts.
            b'"' | b'\'' if byte == b'"' || dialect == Dialect::Expander => {
                let Some(end) = string_end(code, at, dialect) else { return Ok(None) };
                at = end;
                continue;
            }
            b'{' => depth += 1,
            b'}' if depth == 1 => return Ok(Some(at)),
            b'}' => depth -= 1,
            b'$' if code.get(at + 1) == Some(&b'{') && !code[..at].ends_with(b"\"") => {
                return Err("`${` cannot be used inside another expression");
            }
            _ => {}
        }
        at += 1;
    }
    Ok(None)
}

/// Returns the offset after the string that starts at `start`. An Expander also knows triple quotes and raw strings.
fn string_end(code: &[u8], start: usize, dialect: Dialect) -> Option<usize> {
    let is_expander = dialect == Dialect::Expander;
    let triple = [code[start]; 3];
    let quote = if is_expander && code[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let is_raw = is_expander && matches!(code[..start], [.., b'r' | b'R']);
    let mut at = start + quote.len();
    while !code.get(at..)?.starts_with(quote) {
        at += if *code.get(at)? == b'\\' && !is_raw { 2 } else { 1 };
    }
    Some(at + quote.len())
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
    fn an_expander_refuses_an_expression_without_an_end() {
        for text in ["${a", "${'a}", "${{a}", "${a} ${\"}"] {
            assert!(scan(text, Dialect::Expander).unwrap_err().contains("never closed"), "{text}");
        }
    }

    #[test]
    fn an_expander_knows_all_of_cels_quotes() {
        assert_eq!(scan(r"${'''it's}''' + r'\'}", Dialect::Expander).unwrap(), [Code(r"'''it's}''' + r'\'")]);
        assert_eq!(scan(r#"${'${A}"'}"#, Dialect::Expander).unwrap(), [Code(r#"'${A}"'"#)]);
    }
}
