//! Patterns in which `*` stands for any text, and nothing else is special.

pub fn matches(pattern: &str, text: &str) -> bool {
    matches_parts(&pattern.split('*').collect::<Vec<_>>(), text)
}

/// Whether `text` is these parts in order, with any text between them.
pub fn matches_parts(parts: &[&str], text: &str) -> bool {
    let [first, middle @ .., last] = parts else { return parts == [text] };
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for part in middle {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text) in [("*", ""), ("data", "data"), ("pr-*", "pr-12"), ("a*b*c", "abxbc")] {
            assert!(super::matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("data", "data2"), ("a*a", "a"), ("pr-*", "xpr-1"), ("a*b*c", "ac")] {
            assert!(!super::matches(pattern, text), "{pattern}");
        }
    }
}
