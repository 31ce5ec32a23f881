//! Finds the `${…}` in a string.

use crate::api::definition::Dialect;

/// Each `${` that is never closed costs a pass over the rest of the text.
const MAX_UNCLOSED: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Code(&'a str),
}

/// An unterminated `${` is text. kro knows only double quotes, so in its dialect a brace in single
/// quotes counts.
pub fn scan(text: &str, dialect: Dialect) -> Result<Vec<Piece<'_>>, &'static str> {
    let (mut pieces, mut done, mut from) = (Vec::new(), 0, 0);
    let mut unclosed = 0;
    while let Some(start) = text[from..].find("${").map(|at| from + at) {
        from = start + 2;
        if let Some(length) = code_length(&text.as_bytes()[from..], dialect)? {
            pieces.extend((done < start).then(|| Piece::Text(&text[done..start])));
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
    pieces.extend((done < text.len()).then(|| Piece::Text(&text[done..])));
    Ok(pieces)
}

fn code_length(code: &[u8], dialect: Dialect) -> Result<Option<usize>, &'static str> {
    let (mut depth, mut quote, mut escaped) = (1, None, false);
    for (at, &byte) in code.iter().enumerate() {
        match (byte, quote) {
            _ if escaped => escaped = false,
            (b'\\', Some(_)) => escaped = true,
            (_, Some(open)) => quote = (byte != open).then_some(open),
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
