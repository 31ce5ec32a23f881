//! Regular expressions as Go reads them.

use regex::{Regex, RegexBuilder};

const MAX_COMPILED_BYTES: usize = 4 << 20;

pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(&from_re2(pattern)).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        let reason = error.to_string();
        let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{pattern:?} is not a valid RE2 pattern: {reason}")
    })
}

/// Rewrites what the two dialects read differently: in Go `\d`, `\w`, `\s` and `\b` are ASCII,
/// classes neither nest nor have operators, and a brace that starts no repetition is a brace.
fn from_re2(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(character) = rest.chars().next() {
        let mut used = character.len_utf8();
        match character {
            '\\' => used = escape(rest, in_class, &mut out),
            '[' if in_class && rest.starts_with("[:") && rest.contains(":]") => {
                used = rest.find(":]").map_or(1, |at| at + 2);
                out.push_str(&rest[..used]);
            }
            '[' | '&' | '~' if in_class => out.push_str(&format!("\\{character}")),
            '-' if in_class && out.ends_with('-') => out.push_str("\\-"),
            '[' => {
                in_class = true;
                used =
                    ["[^]", "[^", "[]"].iter().find(|start| rest.starts_with(**start)).map_or(1, |start| start.len());
                out.push_str(&rest[..used]);
            }
            '{' if !in_class && !starts_repetition(rest) => out.push_str("\\{"),
            _ => {
                in_class &= character != ']';
                out.push(character);
            }
        }
        rest = &rest[used..];
    }
    out
}

/// Translates the escape at the start of `rest`, and returns its length.
fn escape(rest: &str, in_class: bool, out: &mut String) -> usize {
    let escaped = rest[1..].chars().next();
    let mut used = 1 + escaped.map_or(0, char::len_utf8);
    match escaped {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some(boundary @ ('b' | 'B')) if !in_class => out.push_str(&format!("(?-u:\\{boundary})")),
        Some(bracket @ ('<' | '>')) => out.push(bracket),
        Some('Q') => {
            let literal = rest[2..].split("\\E").next().unwrap_or_default();
            out.push_str(&regex::escape(literal));
            return (literal.len() + 4).min(rest.len());
        }
        Some('p' | 'P' | 'x') if rest[2..].starts_with('{') => {
            used = rest.find('}').map_or(used, |at| at + 1);
            out.push_str(&rest[..used]);
        }
        _ => out.push_str(&rest[..used]),
    }
    if in_class && matches!(escaped, Some('d' | 'D' | 'w' | 'W' | 's' | 'S')) && rest[used..].starts_with('-') {
        out.push_str("\\-");
        used += 1;
    }
    used
}

fn starts_repetition(rest: &str) -> bool {
    rest[1..].split_once('}').is_some_and(|(counts, _)| {
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_go() {
        let cases = [
            (r"^\d+$", "٣", false),
            (r"^\w+$", "é", false),
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^[a[]+$", "a[", true),
            (r"^[a&&b]+$", "&", true),
            (r"^{a}$", "{a}", true),
            (r"^a{2,3}$", "aa", true),
            (r"^\Q1.+\E$", "1.+", true),
            (r"^[[:alpha:]]\p{Greek}\<$", "aλ<", true),
            (r"^[]a]$", "]", true),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(compile_pattern(pattern).unwrap().is_match(text), expected, "{pattern}");
        }
        assert!(compile_pattern("(?=a)").unwrap_err().contains("look-around"));
    }
}
