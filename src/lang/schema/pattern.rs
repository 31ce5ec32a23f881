//! Compiles regular expressions so that they match what they match in Go.

use regex::{Regex, RegexBuilder};

/// A repeated Unicode class is large here, though not in Go. This admits one with Go's highest count, 1,000.
const MAX_WRITTEN_BYTES: usize = 256 << 20;
const MAX_COMPUTED_BYTES: usize = 4 << 20;

/// Compiles a pattern of a definition, in Go's RE2 syntax. The error is a message for the user.
pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    compile(pattern, MAX_WRITTEN_BYTES)
}

/// Compiles a pattern that is known only while a parent expands. It may come from the parent, so its limit is lower.
pub fn compile_computed_pattern(pattern: &str) -> Result<Regex, String> {
    compile(pattern, MAX_COMPUTED_BYTES)
}

fn compile(pattern: &str, max_bytes: usize) -> Result<Regex, String> {
    RegexBuilder::new(&translate_re2(pattern)).size_limit(max_bytes).build().map_err(|error| {
        // The full error quotes the translated pattern, which the user did not write. Its last line gives the reason.
        let description = error.to_string();
        let reason = description.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{pattern:?} is not a valid RE2 pattern: {reason}")
    })
}

/// Rewrites what Go and the `regex` crate read differently. In Go, `\d`, `\w`, `\s` and `\b` are ASCII only,
/// character classes neither nest nor have operators, and a brace that starts no repetition is a literal brace.
fn translate_re2(pattern: &str) -> String {
    let mut translated = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '\\' => length = translate_escape(rest, in_class, &mut translated),
            // A named class such as `[:alpha:]` is copied whole.
            '[' if in_class
                && rest.starts_with("[:")
                && let Some(end) = rest.find(":]") =>
            {
                length = end + 2;
                translated.push_str(&rest[..length]);
            }
            // Inside a class, the `regex` crate would read `[` as nesting, and `&&`, `~~` and `--` as operators.
            '[' | '&' | '~' if in_class => {
                translated.push('\\');
                translated.push(character);
            }
            '-' if in_class && translated.ends_with('-') => translated.push_str("\\-"),
            '[' => {
                in_class = true;
                length = class_opening(rest).len();
                translated.push_str(&rest[..length]);
            }
            ']' => {
                in_class = false;
                translated.push(character);
            }
            '{' if !in_class && !starts_repetition(rest) => translated.push_str("\\{"),
            _ => translated.push(character),
        }
        rest = &rest[length..];
    }
    translated
}

/// Returns the text that opens the class at the start of `rest`. A `]` that comes first in a class does not close it.
fn class_opening(rest: &str) -> &'static str {
    ["[^]", "[^", "[]"].into_iter().find(|opening| rest.starts_with(opening)).unwrap_or("[")
}

/// Translates the escape at the start of `rest`, and returns the number of bytes that it read.
fn translate_escape(rest: &str, in_class: bool, translated: &mut String) -> usize {
    let Some(escaped) = rest[1..].chars().next() else {
        translated.push('\\');
        return 1;
    };
    let mut length = 1 + escaped.len_utf8();
    if let Some(class) = ascii_class(escaped) {
        translated.push_str(class);
        // In `[\w-.]`, Go reads the dash as a literal and not as a range.
        if in_class && rest[length..].starts_with('-') {
            translated.push_str("\\-");
            length += 1;
        }
        return length;
    }
    match escaped {
        'b' | 'B' if !in_class => translated.push_str(&format!("(?-u:\\{escaped})")),
        // The `regex` crate would read `\<` and `\>` as word boundaries.
        '<' | '>' => translated.push(escaped),
        // Everything between `\Q` and `\E` is literal text.
        'Q' => {
            let literal = rest[2..].split("\\E").next().unwrap_or_default();
            translated.push_str(&regex::escape(literal));
            length = rest.len().min("\\Q".len() + literal.len() + "\\E".len());
        }
        // The braces of `\p{Greek}` and `\x{41}` belong to the escape.
        'p' | 'P' | 'x' if rest[2..].starts_with('{') => {
            if let Some(end) = rest.find('}') {
                length = end + 1;
            }
            translated.push_str(&rest[..length]);
        }
        _ => translated.push_str(&rest[..length]),
    }
    length
}

/// Returns the ASCII class that Go means by an escape such as `\d`.
fn ascii_class(escaped: char) -> Option<&'static str> {
    match escaped {
        'd' => Some("[0-9]"),
        'D' => Some("[^0-9]"),
        'w' => Some("[0-9A-Za-z_]"),
        'W' => Some("[^0-9A-Za-z_]"),
        's' => Some(r"[\t\n\f\r ]"),
        'S' => Some(r"[^\t\n\f\r ]"),
        _ => None,
    }
}

/// Returns whether `rest` starts with `{n}`, `{n,}` or `{n,m}`.
fn starts_repetition(rest: &str) -> bool {
    let Some((counts, _)) = rest[1..].split_once('}') else { return false };
    let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
    !min.is_empty() && min.bytes().chain(max.bytes()).all(|byte| byte.is_ascii_digit())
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
