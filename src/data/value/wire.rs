//! Reads the JSON of hook requests, which is most of a sync's work, with half of the instructions that `serde_json` takes.

use std::collections::HashSet;

use wide::u8x16;

use super::skip::length_of_collection;
use super::{MAX_DEPTH, Map, Str, Value};

/// `is_unwanted` gets each key with the entries before it and its depth. A list or map at such a key is left
/// out. A key that comes twice is an error. An error is the offset of the fault.
pub fn read_json(text: &str, is_unwanted: impl FnMut(&Str, &[(Str, Value)], usize) -> bool) -> Result<Value, usize> {
    let mut reader = Reader { text, at: 0, entries: Vec::with_capacity(64), unescaped: Vec::new(), is_unwanted };
    reader.value(0).filter(|_| reader.peek().is_none()).ok_or(reader.at)
}

struct Reader<'a, F> {
    text: &'a str,
    at: usize,
    /// Those so far of every open map.
    entries: Vec<(Str, Value)>,
    unescaped: Vec<u8>,
    is_unwanted: F,
}

impl<F: FnMut(&Str, &[(Str, Value)], usize) -> bool> Reader<'_, F> {
    /// The next byte that is no white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn takes(&mut self, byte: u8) -> bool {
        let is_there = self.text.as_bytes().get(self.at) == Some(&byte) || self.peek() == Some(byte);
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
        let (first, mut has_more) = (self.entries.len(), !self.takes(b'}'));
        while has_more {
            self.takes(b'"').then_some(())?;
            let key = self.string().filter(|_| self.takes(b':'))?;
            if (self.is_unwanted)(&key, &self.entries[first..], depth) && matches!(self.peek()?, b'{' | b'[') {
                self.at += length_of_collection(&self.text.as_bytes()[self.at..])?;
            } else {
                let value = self.value(depth + 1)?;
                self.entries.push((key, value));
            }
            has_more = self.takes(b',');
            (has_more || self.takes(b'}')).then_some(())?;
        }
        let entries = self.entries.split_off(first);
        let lengths = entries.iter().fold(0_u64, |seen, (key, _)| seen | 1 << (key.len() % 64));
        let is_unique = match entries.len() {
            size if size == lengths.count_ones() as usize => true,
            ..24 => (1..entries.len()).all(|index| entries[..index].iter().all(|(key, _)| *key != entries[index].0)),
            size => entries.iter().map(|(key, _)| key).collect::<HashSet<_>>().len() == size,
        };
        is_unique.then(|| Map::from_unique(entries).into())
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Str> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        for (count, part) in rest.as_bytes().as_chunks().0.iter().map(|part| u8x16::from_array(*part)).enumerate() {
            let is = |byte| part.simd_eq(u8x16::splat(byte));
            let found = (is(b'"') | is(b'\\') | part.min(u8x16::splat(0x1f)).simd_eq(part)).to_bitmask();
            if found != 0 {
                let length = 16 * count + found.trailing_zeros() as usize;
                if rest.as_bytes()[length] != b'"' {
                    break;
                }
                self.at += length + 1;
                return Some(Str::new(&rest[..length]));
            }
        }
        self.escaped(start)
    }

    #[inline(never)]
    fn escaped(&mut self, start: usize) -> Option<Str> {
        self.unescaped.clear();
        let (mut rest, mut is_simple) = (self.text.as_bytes()[start..].iter(), true);
        loop {
            match *rest.next()? {
                b'"' => break,
                b'\\' => {
                    // These two stand for themselves.
                    let escaped = *rest.next()?;
                    is_simple &= matches!(escaped, b'"' | b'\\');
                    self.unescaped.push(escaped);
                }
                ..b' ' => return None,
                byte => self.unescaped.push(byte),
            }
        }
        self.at = self.text.len() - rest.len();
        if is_simple {
            str::from_utf8(&self.unescaped).ok().map(Str::new)
        } else {
            serde_json::from_str::<String>(&self.text[start - 1..self.at]).ok().map(Str::from)
        }
    }
}
