//! Substitutes `${VAR}` as Flux's postBuild does, which differs from every shell.

use std::fmt;

use crate::data::value::Value;

/// Flux leaves an object alone if it has this label or annotation with the value `disabled`.
pub const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
const MAX_NESTING: usize = 32;
const MAX_QUOTED_CHARACTERS: usize = 60;

#[derive(Debug, PartialEq)]
pub enum SubstitutionError {
    /// Flux cannot parse this text.
    Syntax(String),
    /// The variable of this name has neither a value nor a default.
    Unset(String),
}

impl fmt::Display for SubstitutionError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SubstitutionError::Syntax(text) => write!(out, "`{text}` is not a substitution that Flux can parse"),
            SubstitutionError::Unset(name) => write!(out, "the variable `{name}` is not set"),
        }
    }
}

type Result<T> = std::result::Result<T, SubstitutionError>;

/// A function that returns the value of a variable.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What a substitution does with the value of its variable.
#[derive(Clone, Copy, PartialEq)]
enum Operator {
    /// `${name}` leaves the value as it is.
    Plain,
    /// `${#name}` counts its bytes.
    Length,
    /// Flux reads `:?` and `:+` as defaults too, unlike a shell.
    Default,
    Substring,
    LowerFirst,
    LowerAll,
    UpperFirst,
    UpperAll,
    ReplaceFirst,
    ReplaceAll,
    ReplacePrefix,
    ReplaceSuffix,
    TrimShortestPrefix,
    TrimLongestPrefix,
    TrimShortestSuffix,
    TrimLongestSuffix,
}

/// The operators that may follow a name. Each comes before any shorter one that it starts with.
const OPERATORS: [(&str, Operator); 18] = [
    (":=", Operator::Default),
    (":-", Operator::Default),
    (":?", Operator::Default),
    (":+", Operator::Default),
    ("=", Operator::Default),
    (":", Operator::Substring),
    (",,", Operator::LowerAll),
    (",", Operator::LowerFirst),
    ("^^", Operator::UpperAll),
    ("^", Operator::UpperFirst),
    ("//", Operator::ReplaceAll),
    ("/#", Operator::ReplacePrefix),
    ("/%", Operator::ReplaceSuffix),
    ("/", Operator::ReplaceFirst),
    ("##", Operator::TrimLongestPrefix),
    ("#", Operator::TrimShortestPrefix),
    ("%%", Operator::TrimLongestSuffix),
    ("%", Operator::TrimShortestSuffix),
];

/// In the arguments of a replacement, each of these stands for its second character.
const REPLACEMENT_ESCAPES: &[&str] = &["\\/", "\\\\", "$$"];

/// Returns whether the object opts out of substitution.
pub fn is_disabled(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata["labels"][OPT_OUT].text() == "disabled" || metadata["annotations"][OPT_OUT].text() == "disabled"
}

/// Returns the names of the variables that `text` reads, up to its first mistake.
pub fn variables_in(text: &str) -> Vec<String> {
    let names = std::cell::RefCell::new(Vec::new());
    _ = expand(text, &|name| {
        names.borrow_mut().push(name.to_owned());
        Some(String::new())
    });
    names.into_inner()
}

/// Replaces every substitution in `text`. As in Flux's strict mode, a variable with no value and no default is an error.
pub fn expand(text: &str, variables: Variables<'_>) -> Result<String> {
    let mut parser = Parser { rest: text, variables, depth: 0 };
    let mut expanded = String::new();
    while let Some(dollar) = parser.rest.find('$') {
        expanded.push_str(&parser.rest[..dollar]);
        parser.rest = &parser.rest[dollar..];
        if parser.rest.starts_with("${") {
            expanded.push_str(&parser.substitution()?);
        } else {
            // Both `$$` and a lone `$` stand for one dollar sign.
            if !parser.consume("$$") {
                parser.consume("$");
            }
            expanded.push('$');
        }
    }
    expanded.push_str(parser.rest);
    Ok(expanded)
}

struct Parser<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
    variables: Variables<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Skips `prefix` and returns true if the text continues with it.
    fn consume(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Reads one `${…}` and returns what it expands to.
    fn substitution(&mut self) -> Result<String> {
        let start = self.rest;
        self.consume("${");
        let is_length = self.consume("#");
        let name = self.name();
        let operator = if is_length { Operator::Length } else { self.operator() };

        if self.depth >= MAX_NESTING {
            return Err(syntax_error(start));
        }
        self.depth += 1;
        let arguments = self.arguments(operator)?;
        self.depth -= 1;
        let Some(arguments) = arguments else { return Err(syntax_error(start)) };
        if name.is_empty() || !self.consume("}") {
            return Err(syntax_error(start));
        }

        match (self.variables)(name) {
            Some(value) => Ok(apply(operator, &value, &arguments)),
            None if operator == Operator::Default => Ok(arguments.concat()),
            None => Err(SubstitutionError::Unset(name.to_owned())),
        }
    }

    fn name(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        name
    }

    fn operator(&mut self) -> Operator {
        for (symbol, operator) in OPERATORS {
            if self.consume(symbol) {
                return operator;
            }
        }
        Operator::Plain
    }

    /// Reads the arguments that `operator` takes. Returns `None` if they are malformed.
    fn arguments(&mut self, operator: Operator) -> Result<Option<Vec<String>>> {
        use Operator::*;
        let mut arguments = Vec::new();
        match operator {
            Plain | Length | LowerFirst | LowerAll | UpperFirst | UpperAll => {}
            // A default may mix text and nested substitutions, and each part is one argument.
            Default => {
                while let Some(part) = self.argument(&['}'], &[])? {
                    arguments.push(part);
                }
            }
            Substring => {
                let Some(start) = self.argument(&[':', '}'], &[])? else { return Ok(None) };
                arguments.push(start);
                if self.consume(":") {
                    let Some(length) = self.argument(&['}'], &[])? else { return Ok(None) };
                    arguments.push(length);
                }
            }
            ReplaceFirst | ReplaceAll | ReplacePrefix | ReplaceSuffix => {
                let Some(pattern) = self.argument(&['/'], REPLACEMENT_ESCAPES)? else { return Ok(None) };
                arguments.push(pattern);
                if !self.consume("/") {
                    return Ok(None);
                }
                if let Some(replacement) = self.argument(&['}'], REPLACEMENT_ESCAPES)? {
                    arguments.push(replacement);
                }
            }
            TrimShortestPrefix | TrimLongestPrefix | TrimShortestSuffix | TrimLongestSuffix => {
                let Some(pattern) = self.argument(&['}'], &[])? else { return Ok(None) };
                arguments.push(pattern);
            }
        }
        Ok(Some(arguments))
    }

    /// Reads one nested substitution, or text up to one of `terminators`. Returns `None` if there is neither.
    fn argument(&mut self, terminators: &[char], escapes: &[&str]) -> Result<Option<String>> {
        if self.rest.starts_with("${") {
            return Ok(Some(self.substitution()?));
        }
        let mut text = String::new();
        while let Some(character) = self.rest.chars().next() {
            if terminators.contains(&character) || self.rest.starts_with("${") {
                break;
            }
            if let Some(escape) = escapes.iter().find(|escape| self.rest.starts_with(**escape)) {
                text.push_str(&escape[1..]);
                self.consume(escape);
            } else {
                text.push(character);
                self.rest = &self.rest[character.len_utf8()..];
            }
        }
        Ok(if text.is_empty() { None } else { Some(text) })
    }
}

/// Makes an error that quotes the substitution at the start of `text`.
fn syntax_error(text: &str) -> SubstitutionError {
    let substitution = text.split_inclusive(['}', '\n']).next().unwrap_or_default();
    SubstitutionError::Syntax(substitution.trim_end().chars().take(MAX_QUOTED_CHARACTERS).collect())
}

fn apply(operator: Operator, value: &str, arguments: &[String]) -> String {
    let first = arguments.first().map_or("", String::as_str);
    let second = arguments.get(1).map(String::as_str);
    let (initial, after_initial) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    match operator {
        Operator::Default if value.is_empty() => arguments.concat(),
        Operator::Plain | Operator::Default => value.to_owned(),
        Operator::Length => value.len().to_string(),
        Operator::Substring => substring(value, first, second).unwrap_or_else(|| value.to_owned()),
        Operator::LowerFirst => initial.to_lowercase() + after_initial,
        Operator::LowerAll => value.to_lowercase(),
        Operator::UpperFirst => initial.to_uppercase() + after_initial,
        Operator::UpperAll => value.to_uppercase(),
        Operator::ReplaceFirst => value.replacen(first, second.unwrap_or_default(), 1),
        Operator::ReplaceAll => value.replace(first, second.unwrap_or_default()),
        Operator::ReplacePrefix => match (value.strip_prefix(first), second) {
            (Some(rest), Some(replacement)) => format!("{replacement}{rest}"),
            _ => value.to_owned(),
        },
        Operator::ReplaceSuffix => match (value.strip_suffix(first), second) {
            (Some(rest), Some(replacement)) => format!("{rest}{replacement}"),
            _ => value.to_owned(),
        },
        Operator::TrimShortestPrefix => value[prefix_ends(value, first).next().unwrap_or(0)..].to_owned(),
        Operator::TrimLongestPrefix => value[prefix_ends(value, first).next_back().unwrap_or(0)..].to_owned(),
        Operator::TrimShortestSuffix => {
            value[..suffix_starts(value, first).next_back().unwrap_or(value.len())].to_owned()
        }
        Operator::TrimLongestSuffix => value[..suffix_starts(value, first).next().unwrap_or(value.len())].to_owned(),
    }
}

/// Returns, in ascending order, the offset at which each non-empty prefix that matches `pattern` ends.
fn prefix_ends(value: &str, pattern: &str) -> impl DoubleEndedIterator<Item = usize> {
    let ends = value.char_indices().map(|(offset, character)| offset + character.len_utf8());
    ends.filter(move |end| matches_glob(pattern, &value[..*end]))
}

/// Returns, in ascending order, the offset at which each non-empty suffix that matches `pattern` starts.
fn suffix_starts(value: &str, pattern: &str) -> impl DoubleEndedIterator<Item = usize> {
    let starts = value.char_indices().map(|(offset, _)| offset);
    starts.filter(move |start| matches_glob(pattern, &value[*start..]))
}

/// Cuts by bytes, and a negative start counts from the end. Returns `None` if an argument is not a number.
fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start: isize = start.parse().ok()?;
    let start =
        if start < 0 { value.len().saturating_add_signed(start) } else { value.len().min(start.unsigned_abs()) };
    let end = match length {
        Some(length) => value.len().min(start.saturating_add(length.parse().ok()?)),
        None => value.len(),
    };
    Some(String::from_utf8_lossy(&value.as_bytes()[start..end]).into_owned())
}

/// A pattern may use `*`, `?` and `[…]`, and `*` also matches `/`.
fn matches_glob(pattern: &str, text: &str) -> bool {
    globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
