//! A text in which some words are variables, as `shop` is in `shop-settings`.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Text(String),
    /// It is the word at this position of a list.
    Variable(usize),
}

impl Pattern {
    /// Finds each of `words` wherever it is not part of a longer word. Of two that start alike, the longer one counts.
    pub fn of(text: &str, words: &[Option<String>]) -> Pattern {
        let mut parts = Vec::new();
        let (mut copied, mut at) = (0, 0);
        while let Some(letter) = text[at..].chars().next() {
            let mut found: Option<(usize, usize)> = None;
            for (number, word) in words.iter().enumerate().filter(|_| !text[..at].ends_with(char::is_alphanumeric)) {
                let word = word.as_deref().unwrap_or_default();
                let is_here =
                    text[at..].strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
                if is_here && word.len() > found.map_or(0, |(_, length)| length) {
                    found = Some((number, word.len()));
                }
            }
            let Some((number, length)) = found else {
                at += letter.len_utf8();
                continue;
            };
            parts.extend((copied < at).then(|| Part::Text(text[copied..at].to_owned())));
            parts.push(Part::Variable(number));
            at += length;
            copied = at;
        }
        parts.extend((copied < at).then(|| Part::Text(text[copied..].to_owned())));
        Pattern(parts)
    }

    /// A word that is missing is left out.
    pub fn render(&self, words: &[Option<String>]) -> String {
        let mut text = String::new();
        for part in &self.0 {
            text += match part {
                Part::Text(piece) => piece,
                Part::Variable(number) => words[*number].as_deref().unwrap_or_default(),
            };
        }
        text
    }

    /// Whether it gives `text` with these words, none of which may be missing.
    pub fn gives(&self, text: &str, words: &[Option<String>]) -> bool {
        self.variables().all(|number| words[number].is_some()) && self.render(words) == text
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|part| if let Part::Variable(number) = part { Some(*number) } else { None })
    }
}
