//! Reads the JSON of hook requests, which is most of a sync's work, in half of `serde_json`'s time.

use std::collections::HashSet;

use super::{MAX_DEPTH, Map, Str, Value};

/// `is_unwanted` gets each key with the entries before it. The value of such a key is left out, and only its
/// brackets and quotes are checked. A key that comes twice is an error. An error is the offset of the fault.
pub fn read_json(text: &str, is_unwanted: impl Fn(&Str, &[(Str, Value)], usize) -> bool) -> Result<Value, usize> {
    let mut reader = Reader { text, at: 0, entries: Vec::with_capacity(64), unescaped: String::new(), is_unwanted };
    reader.value(0).filter(|_| reader.peek().is_none()).ok_or(reader.at)
}

struct Reader<'a, F> {
    text: &'a str,
    at: usize,
    /// Those so far of every open map.
    entries: Vec<(Str, Value)>,
    unescaped: String,
    is_unwanted: F,
}

impl<F: Fn(&Str, &[(Str, Value)], usize) -> bool> Reader<'_, F> {
    /// The next byte that is no white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn takes(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Option<Value> {
        if self.takes(b'"') { self.string().map(Value::String) } else { self.other(depth) }
    }

    fn other(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            None
        } else if self.takes(b'{') {
            self.map(depth)
        } else if self.takes(b'[') {
            let mut items = Vec::new();
            while !self.takes(b']') {
                (items.is_empty() || self.takes(b',')).then_some(())?;
                items.push(self.value(depth + 1)?);
            }
            Some(items.into())
        } else {
            let rest = &self.text[self.at..];
            let word = &rest[..rest
                .bytes()
                .position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte))
                .unwrap_or(rest.len())];
            self.at += word.len();
            let whole = word.parse().ok().filter(|_| matches!(word.as_bytes(), [b'1'..=b'9', ..]));
            whole.map(Value::Int).or_else(|| serde_json::from_str(word).ok())
        }
    }

    #[inline(always)]
    fn map(&mut self, depth: usize) -> Option<Value> {
        let (first, mut is_first) = (self.entries.len(), true);
        while !self.takes(b'}') {
            ((std::mem::take(&mut is_first) || self.takes(b',')) && self.takes(b'"')).then_some(())?;
            let key = self.string().filter(|_| self.takes(b':'))?;
            if (self.is_unwanted)(&key, &self.entries[first..], depth) && matches!(self.peek()?, b'{' | b'[') {
                self.skip()?;
            } else {
                let value = self.value(depth + 1)?;
                self.entries.push((key, value));
            }
        }
        let entries = self.entries.split_off(first);
        let is_unique = match entries.len() {
            ..24 => (1..entries.len()).all(|index| entries[..index].iter().all(|(key, _)| *key != entries[index].0)),
            size => entries.iter().map(|(key, _)| key).collect::<HashSet<_>>().len() == size,
        };
        is_unique.then(|| Map::from_unique(entries).into())
    }

    /// Moves past the next quote, backslash or control character, and returns it.
    #[inline(always)]
    fn run(&mut self) -> Option<u8> {
        const EACH: u64 = u64::MAX / 255;
        let bytes = self.text.as_bytes();
        while let Some(word) = bytes.get(self.at..)?.first_chunk().map(|word| u64::from_le_bytes(*word)) {
            // Flipping this bit puts the quote, and only it, among the controls. The lowest top bit marks the first.
            let found = ((word ^ (EACH * 2)).wrapping_sub(EACH * 0x21) | (word ^ (EACH * 0x5c)).wrapping_sub(EACH))
                & !word
                & (EACH * 0x80);
            if found != 0 {
                self.at += found.trailing_zeros() as usize / 8 + 1;
                return Some(bytes[self.at - 1]);
            }
            self.at += 8;
        }
        self.at += bytes[self.at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))? + 1;
        Some(bytes[self.at - 1])
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Str> {
        let start = self.at;
        if self.run()? == b'"' { Some(Str::new(&self.text[start..self.at - 1])) } else { self.escaped(start) }
    }

    fn escaped(&mut self, start: usize) -> Option<Str> {
        let (mut from, mut stop, mut is_simple) = (start, self.text.as_bytes()[self.at - 1], true);
        self.unescaped.clear();
        while stop == b'\\' {
            self.unescaped.push_str(&self.text[from..self.at - 1]);
            // The escaped character starts the next piece, which is right for these two.
            is_simple &= matches!(self.text.as_bytes().get(self.at)?, b'"' | b'\\');
            from = self.at;
            self.at += 1;
            stop = self.run()?;
        }
        self.unescaped.push_str(&self.text[from..self.at - 1]);
        match (stop, is_simple) {
            (b'"', true) => Some(Str::new(&self.unescaped)),
            (b'"', false) => serde_json::from_str::<String>(&self.text[start - 1..self.at]).ok().map(Str::from),
            _ => None,
        }
    }

    fn skip(&mut self) -> Option<()> {
        let mut depth = 0;
        loop {
            self.at += 1;
            match *self.text.as_bytes().get(self.at - 1)? {
                b'"' => {
                    while self.run()? != b'"' {
                        self.at += 1;
                    }
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Some(()),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
    }
}
