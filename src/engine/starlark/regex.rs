//! Starlark's `re`, which has the common functions of Python's module of that name, for patterns in Go's syntax.

use anyhow::{Result, anyhow, bail};
use regex::{Captures, Regex};
use starlark::environment::GlobalsBuilder;
use starlark::starlark_module;
use starlark::values::list::AllocList;
use starlark::values::tuple::AllocTuple;
use starlark::values::{Heap, Value as Star};

use crate::lang::schema::compile_computed_pattern;

fn compile(pattern: &str) -> Result<Regex> {
    compile_computed_pattern(pattern).map_err(|reason| anyhow!(reason))
}

/// Returns a list of the whole match and then each group, or `None`. A group that took no part is `None` too.
fn groups<'v>(captures: Option<Captures<'_>>, heap: Heap<'v>) -> Star<'v> {
    let Some(captures) = captures else { return Star::new_none() };
    let to_value = |group: Option<regex::Match<'_>>| group.map_or(Star::new_none(), |group| heap.alloc(group.as_str()));
    heap.alloc(AllocList(captures.iter().map(to_value)))
}

/// Rewrites a replacement from Python's form, in which `\1` is a group, to that of the `regex` crate.
fn translate_replacement(replacement: &str, regex: &Regex) -> Result<String> {
    let mut translated = String::new();
    let mut characters = replacement.chars();
    while let Some(character) = characters.next() {
        match character {
            '$' => translated.push_str("$$"),
            '\\' => match characters.next() {
                Some('\\') => translated.push('\\'),
                Some(digit @ '1'..='9') if digit.to_digit(10) < u32::try_from(regex.captures_len()).ok() => {
                    translated.push_str(&format!("${{{digit}}}"));
                }
                _ => bail!(r"in a replacement, `\` must be followed by the number of a group, or by another `\`"),
            },
            other => translated.push(other),
        }
    }
    Ok(translated)
}

#[starlark_module]
pub fn functions(builder: &mut GlobalsBuilder) {
    fn search<'v>(pattern: &str, text: &str, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        Ok(groups(compile(pattern)?.captures(text), heap))
    }

    fn r#match<'v>(pattern: &str, text: &str, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        let at_start = compile(pattern)?.captures(text).filter(|captures| captures.get_match().start() == 0);
        Ok(groups(at_start, heap))
    }

    fn fullmatch<'v>(pattern: &str, text: &str, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        // The pattern is compiled by itself first, so that an error quotes it as it was written.
        compile(pattern)?;
        Ok(groups(compile(&format!(r"\A(?:{pattern})\z"))?.captures(text), heap))
    }

    /// As in Python, an item is the whole match, the only group, or a tuple of the groups.
    fn findall<'v>(pattern: &str, text: &str, heap: Heap<'v>) -> anyhow::Result<Vec<Star<'v>>> {
        let mut found = Vec::new();
        for captures in compile(pattern)?.captures_iter(text) {
            let texts: Vec<&str> = captures.iter().map(|group| group.map_or("", |group| group.as_str())).collect();
            found.push(match texts[..] {
                [text] | [_, text] => heap.alloc(text),
                _ => heap.alloc(AllocTuple(texts[1..].iter().copied())),
            });
        }
        Ok(found)
    }

    fn sub(
        pattern: &str,
        replacement: &str,
        text: &str,
        #[starlark(default = 0)] count: u32,
    ) -> anyhow::Result<String> {
        let regex = compile(pattern)?;
        Ok(regex.replacen(text, count as usize, translate_replacement(replacement, &regex)?).into_owned())
    }

    /// As in Python, the groups of each separator are among the parts.
    fn split<'v>(pattern: &str, text: &str, heap: Heap<'v>) -> anyhow::Result<Vec<Star<'v>>> {
        let mut parts = Vec::new();
        let mut start = 0;
        for captures in compile(pattern)?.captures_iter(text) {
            parts.push(heap.alloc(&text[start..captures.get_match().start()]));
            for group in captures.iter().skip(1) {
                parts.push(group.map_or(Star::new_none(), |group| heap.alloc(group.as_str())));
            }
            start = captures.get_match().end();
        }
        parts.push(heap.alloc(&text[start..]));
        Ok(parts)
    }

    fn escape(text: &str) -> anyhow::Result<String> {
        Ok(regex::escape(text))
    }
}
