//! `${VAR}` substitution as Flux's postBuild does it, which differs from any shell's.

use std::fmt;

use crate::data::value::Value;

pub const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
const MAX_NESTING: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// With the text that Flux cannot parse.
    Syntax(String),
    Unset(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Syntax(text) => write!(out, "`{text}` is not a substitution that Flux can parse"),
            Fault::Unset(name) => write!(out, "the variable `{name}` is not set"),
        }
    }
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn is_disabled(object: &Value) -> bool {
    ["labels", "annotations"].iter().any(|section| object["metadata"][*section][OPT_OUT].text() == "disabled")
}

/// Strict: a variable that is unset and has no default is a fault.
pub fn expand(text: &str, lookup: Lookup<'_>) -> Result<String, Fault> {
    let (mut parser, mut out) = (Parser { rest: text, lookup, depth: 0 }, String::new());
    while let Some(at) = parser.rest.find('$') {
        out.push_str(&parser.rest[..at]);
        parser.rest = &parser.rest[at..];
        if parser.rest.starts_with("${") {
            out.push_str(&parser.substitution()?);
        } else {
            parser.take(&["$$", "$"]);
            out.push('$');
        }
    }
    Ok(out + parser.rest)
}

struct Parser<'a> {
    rest: &'a str,
    lookup: Lookup<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, options: &[&'static str]) -> Option<&'static str> {
        let found = options.iter().find(|option| self.rest.starts_with(**option))?;
        self.rest = &self.rest[found.len()..];
        Some(found)
    }

    fn substitution(&mut self) -> Result<String, Fault> {
        let start = self.rest;
        let syntax = || {
            Fault::Syntax(
                start.split_inclusive(['}', '\n']).next().unwrap_or_default().trim_end().chars().take(60).collect(),
            )
        };
        self.take(&["${"]);
        let counts = self.take(&["#"]).is_some();
        let (name, rest) =
            self.rest.split_at(self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len()));
        self.rest = rest;
        let operators =
            [":=", ":-", ":?", ":+", "=", ":", ",,", ",", "^^", "^", "//", "/#", "/%", "/", "##", "#", "%%", "%"];
        let operator = if counts { "length" } else { self.take(&operators).unwrap_or_default() };
        let has_default = matches!(operator, ":=" | ":-" | ":?" | ":+" | "=");
        self.depth += 1;
        let arguments = if self.depth > MAX_NESTING { None } else { self.arguments(operator, has_default)? };
        self.depth -= 1;
        let arguments = arguments.filter(|_| !name.is_empty() && self.take(&["}"]).is_some()).ok_or_else(syntax)?;
        match (self.lookup)(name) {
            Some(value) if !has_default => Ok(apply(operator, &value, &arguments)),
            value if has_default => Ok(value.filter(|value| !value.is_empty()).unwrap_or_else(|| arguments.concat())),
            _ => Err(Fault::Unset(name.to_owned())),
        }
    }

    /// `None` if they are malformed.
    fn arguments(&mut self, operator: &str, has_default: bool) -> Result<Option<Vec<String>>, Fault> {
        let mut arguments = Vec::new();
        match operator.chars().next() {
            _ if has_default => {
                while let Some(part) = self.argument(&['}'], false)? {
                    arguments.push(Some(part));
                }
            }
            Some(':') => {
                arguments.push(self.argument(&[':', '}'], false)?);
                if self.take(&[":"]).is_some() {
                    arguments.push(self.argument(&['}'], false)?);
                }
            }
            Some('/') => {
                arguments.push(self.argument(&['/'], true)?.filter(|_| self.take(&["/"]).is_some()));
                arguments.extend(self.argument(&['}'], true)?.map(Some));
            }
            Some('#' | '%') => arguments.push(self.argument(&['}'], false)?),
            _ => {}
        }
        Ok(arguments.into_iter().collect())
    }

    /// One nested substitution, or text up to one of `ends`. `None` if there is neither.
    fn argument(&mut self, ends: &[char], escapes: bool) -> Result<Option<String>, Fault> {
        if self.rest.starts_with("${") {
            return self.substitution().map(Some);
        }
        let mut text = String::new();
        while let Some(character) =
            self.rest.chars().next().filter(|c| !ends.contains(c) && !self.rest.starts_with("${"))
        {
            if let Some(escape) = self.take(if escapes { &["\\/", "\\\\", "$$"] } else { &[] }) {
                text.push_str(&escape[1..]);
            } else {
                text.push(character);
                self.rest = &self.rest[character.len_utf8()..];
            }
        }
        Ok((!text.is_empty()).then_some(text))
    }
}

fn apply(operator: &str, value: &str, arguments: &[String]) -> String {
    let (first, second) = (arguments.first().map_or("", String::as_str), arguments.get(1).map(String::as_str));
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let cuts = || value.char_indices().map(|(at, _)| at).chain([value.len()]);
    let mut prefixes = cuts().filter(|at| *at > 0 && glob(first, &value[..*at])).map(|at| &value[at..]);
    let mut suffixes = cuts().filter(|at| *at < value.len() && glob(first, &value[*at..])).map(|at| &value[..at]);
    let changed = match operator {
        "length" => Some(value.len().to_string()),
        "," => Some(head.to_lowercase() + tail),
        "^" => Some(head.to_uppercase() + tail),
        ",," => Some(value.to_lowercase()),
        "^^" => Some(value.to_uppercase()),
        "#" => prefixes.next().map(str::to_owned),
        "##" => prefixes.next_back().map(str::to_owned),
        "%" => suffixes.next_back().map(str::to_owned),
        "%%" => suffixes.next().map(str::to_owned),
        "/" => Some(value.replacen(first, second.unwrap_or_default(), 1)),
        "//" => Some(value.replace(first, second.unwrap_or_default())),
        "/#" => value.strip_prefix(first).zip(second).map(|(rest, new)| format!("{new}{rest}")),
        "/%" => value.strip_suffix(first).zip(second).map(|(rest, new)| format!("{rest}{new}")),
        ":" => substring(value, first, second),
        _ => None,
    };
    changed.unwrap_or_else(|| value.to_owned())
}

/// Counts bytes.
fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start: isize = start.parse().ok()?;
    let start =
        if start < 0 { value.len().saturating_add_signed(start) } else { value.len().min(start.unsigned_abs()) };
    let length: usize = length.map_or(Some(usize::MAX), |length| length.parse().ok())?;
    Some(String::from_utf8_lossy(&value.as_bytes()[start..value.len().min(start.saturating_add(length))]).into_owned())
}

/// `*`, `?` and `[…]`, where `*` also matches `/`.
fn glob(pattern: &str, text: &str) -> bool {
    globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
