//! The patterns of a `.sourceignore` file. They look like git's, but source-controller reads them in its own way.

/// One line of such a file.
pub struct Pattern {
    /// It lets a path in again.
    pub is_negated: bool,
    is_for_folders: bool,
    /// A pattern with no slash has one part, which may match at any depth.
    parts: Vec<Part>,
}

enum Part {
    /// It stands before the slash that a pattern starts with.
    Empty,
    AnyFolders,
    /// It has `**` among other letters, and so matches only in a pattern with no slash.
    Mixed(Option<Vec<Token>>),
    Literal(String),
    Suffix(String),
    /// It is `None` if it is malformed.
    Glob(Option<Vec<Token>>),
}

enum Token {
    AnyText,
    /// One letter that is in one of the ranges, or else in none of them.
    Letter {
        ranges: Vec<(char, char)>,
        is_negated: bool,
    },
}

impl Pattern {
    /// Returns `None` for a comment or a blank line.
    pub fn parse(line: &str) -> Option<Pattern> {
        if line.starts_with('#') || line.trim().is_empty() {
            return None;
        }
        let text = line.strip_prefix('!').unwrap_or(line);
        let text = if text.ends_with("\\ ") { text } else { text.trim_end_matches(' ') };
        let parts = text.strip_suffix('/').unwrap_or(text).split('/').map(Part::parse).collect();
        Some(Pattern { is_negated: line.starts_with('!'), is_for_folders: text.ends_with('/'), parts })
    }

    /// Whether it matches a path or a folder above it. `path` starts from the folder that the pattern's file is in.
    pub fn matches(&self, path: &[&str], is_folder: bool) -> bool {
        let matched_length = match &self.parts[..] {
            [only] => path.iter().position(|name| only.matches(name)).map(|position| position + 1),
            _ => self.match_from_top(path),
        };
        matched_length.is_some_and(|length| length < path.len() || is_folder || !self.is_for_folders)
    }

    /// Returns how many parts of the path the pattern takes. After `**` the first fit counts, whatever follows.
    fn match_from_top(&self, path: &[&str]) -> Option<usize> {
        let mut length = 0;
        let mut may_skip = false;
        for part in &self.parts {
            match part {
                Part::Empty => may_skip = false,
                Part::AnyFolders => may_skip = true,
                Part::Mixed(_) => return None,
                Part::Literal(_) | Part::Suffix(_) | Part::Glob(_) => {
                    let reach = if std::mem::take(&mut may_skip) { path.len() } else { 1 };
                    length += path[length..].iter().take(reach).position(|name| part.matches(name))? + 1;
                }
            }
        }
        if length > 0 { Some(length) } else { None }
    }
}

impl Part {
    fn parse(text: &str) -> Part {
        let is_plain = |text: &str| !text.contains(['*', '?', '[', '\\']);
        match text {
            "" => Part::Empty,
            "**" => Part::AnyFolders,
            _ if text.contains("**") => Part::Mixed(tokens(text)),
            _ if is_plain(text) => Part::Literal(text.to_owned()),
            _ if text.strip_prefix('*').is_some_and(is_plain) => Part::Suffix(text[1..].to_owned()),
            _ => Part::Glob(tokens(text)),
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Part::Empty | Part::Mixed(None) | Part::Glob(None) => false,
            Part::AnyFolders => true,
            Part::Literal(text) => name == text,
            Part::Suffix(text) => name.ends_with(text),
            Part::Mixed(Some(tokens)) | Part::Glob(Some(tokens)) => matches_tokens(tokens, name),
        }
    }
}

/// Reads the syntax of Go's `filepath.Match`. Unlike the usual globs, it has no braces, and only `^` negates a class.
fn tokens(text: &str) -> Option<Vec<Token>> {
    let only = |letter: char| Token::Letter { ranges: vec![(letter, letter)], is_negated: false };
    let mut letters = text.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(letter) = letters.next() {
        tokens.push(match letter {
            '*' => Token::AnyText,
            '?' => Token::Letter { ranges: Vec::new(), is_negated: true },
            '\\' => only(letters.next()?),
            '[' => {
                let is_negated = letters.next_if_eq(&'^').is_some();
                let mut ranges = Vec::new();
                while ranges.is_empty() || letters.next_if_eq(&']').is_none() {
                    let low = letter_of_class(&mut letters)?;
                    let high = if letters.next_if_eq(&'-').is_some() { letter_of_class(&mut letters)? } else { low };
                    ranges.push((low, high));
                }
                Token::Letter { ranges, is_negated }
            }
            _ => only(letter),
        });
    }
    Some(tokens)
}

fn letter_of_class(letters: &mut impl Iterator<Item = char>) -> Option<char> {
    match letters.next()? {
        '-' | ']' => None,
        '\\' => letters.next(),
        letter => Some(letter),
    }
}

fn matches_tokens(tokens: &[Token], name: &str) -> bool {
    let letters: Vec<char> = name.chars().collect();
    // Each entry tells whether the tokens so far can take that many letters.
    let mut can_take = vec![false; letters.len() + 1];
    can_take[0] = true;
    for token in tokens {
        let mut next = vec![false; can_take.len()];
        for count in 0..next.len() {
            next[count] = match token {
                Token::AnyText => can_take[count] || count > 0 && next[count - 1],
                Token::Letter { ranges, is_negated } if count > 0 && can_take[count - 1] => {
                    ranges.iter().any(|(low, high)| (low..=high).contains(&&letters[count - 1])) != *is_negated
                }
                Token::Letter { .. } => false,
            };
        }
        can_take = next;
    }
    can_take[letters.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str) -> bool {
        Pattern::parse(pattern).unwrap().matches(&path.split('/').collect::<Vec<_>>(), false)
    }

    #[test]
    fn patterns_match_as_in_source_controller() {
        for (pattern, path) in [
            ("*.md", "apps/README.md"),
            ("drafts/", "apps/drafts/a.yaml"),
            ("/apps", "apps/a.yaml"),
            ("apps/**", "apps/a/b.yaml"),
            ("**/b/*.yaml", "a/b/c.yaml"),
            ("[^a]?b*.yaml  ", "xyb.yaml"),
            ("[!a].yaml", "a.yaml"),
            ("a**b", "x/ab"),
            ("{a,b}", "{a,b}"),
            ("\\#a", "#a"),
        ] {
            assert!(matches(pattern, path), "{pattern} {path}");
        }
        for (pattern, path) in [
            ("drafts/", "apps/drafts"),
            ("/apps", "x/apps/a.yaml"),
            ("/**", "a.yaml"),
            ("apps/**.yaml", "apps/a.yaml"),
            ("**/a/b.yaml", "a/a/b.yaml"),
            ("*.{md,yaml}", "a.yaml"),
            ("[!a].yaml", "b.yaml"),
            ("[a", "a"),
        ] {
            assert!(!matches(pattern, path), "{pattern} {path}");
        }
    }
}
